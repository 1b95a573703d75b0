package route

import (
	"cmp"
	"slices"
	"strings"
	"time"

	routev1 "github.com/openshift/api/route/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/attachment"
)

const (
	hostPath = "spec.host"
	// hostChanged dates the claim of a route that has changed its host, so that an old route cannot take a younger one's.
	hostChanged = "decklog.io/host-changed"
)

// claim is what a route asks for.
type claim struct {
	key                events.Key
	host, domain, path string
	isWildcard         bool

	// Times are in whole seconds. Within one, whoever was admitted stays so, and otherwise the log decides.
	since      string
	isAdmitted bool
	position   events.Position
}

func claimOf(record *kinds.Record) *claim {
	return kinds.Derived(record, func(record *kinds.Record) *claim {
		host := record.Get(hostPath).Str
		entry := record.Get(`status.ingress.#(routerName=="` + attachment.RouterName + `")`)

		return &claim{
			key: record.Key, host: host, domain: Domain(host), path: cmp.Or(record.Get("spec.path").Str, "/"),
			isWildcard: record.Get("spec.wildcardPolicy").Str == string(routev1.WildcardPolicySubdomain),
			since: cmp.Or(record.Get("metadata.annotations."+strings.ReplaceAll(hostChanged, ".", `\.`)).Str,
				record.Get("metadata.creationTimestamp").Str),
			isAdmitted: entry.Get("host").Str == host && entry.Get("conditions.0.status").Str == "True",
			position:   record.Position,
		}
	})
}

// Domain returns what follows a host's first label. A wildcard route claims every host that has the same.
func Domain(host string) string {
	_, domain, _ := strings.Cut(host, ".")

	return domain
}

func byAge(a, b *claim) int {
	switch {
	case a.since != b.since:
		return strings.Compare(a.since, b.since)
	case a.isAdmitted == b.isAdmitted:
		return cmp.Compare(a.position, b.position)
	case a.isAdmitted:
		return -1
	default:
		return 1
	}
}

func (c *claim) isOlderRivalOf(other *claim) bool {
	return c.key.Namespace != other.key.Namespace && byAge(c, other) < 0
}

// dateClaim keeps [hostChanged] the server's own, whatever a client sends.
func dateClaim(ctx kinds.Context, route, old *routev1.Route) {
	switch delete(route.Annotations, hostChanged); {
	case old == nil:
	case route.Spec.Host != old.Spec.Host:
		metav1.SetMetaDataAnnotation(&route.ObjectMeta, hostChanged, ctx.Now().Format(time.RFC3339))
	case old.Annotations[hostChanged] != "":
		metav1.SetMetaDataAnnotation(&route.ObjectMeta, hostChanged, old.Annotations[hostChanged])
	}
}

func domainTerm(domain string) kinds.Term   { return kinds.FieldTerm("domain", domain) }
func wildcardTerm(domain string) kinds.Term { return kinds.FieldTerm("wildcard", domain) }

func domainTerms(record *kinds.Record) []kinds.Term {
	domain := Domain(record.Get(hostPath).Str)
	if record.Get("spec.wildcardPolicy").Str == string(routev1.WildcardPolicySubdomain) {
		return []kinds.Term{wildcardTerm(domain)}
	}

	return []kinds.Term{domainTerm(domain)}
}

func claimsWith(view kinds.View, term kinds.Term) (claims []*claim) {
	for record := range view.Scan(kinds.Query{Scope: events.Scope{Resource: Routes}, Term: term}) {
		if found := claimOf(record); found.host != "" {
			claims = append(claims, found)
		}
	}

	slices.SortFunc(claims, byAge)

	return claims
}

// wildcardsOver returns the wildcard claims that hold in a domain, oldest first. They are all one project's: the first
// that was allowed one, and that came before every other project's hosts there.
func wildcardsOver(view kinds.View, domain string) []*claim {
	wildcards := slices.DeleteFunc(claimsWith(view, wildcardTerm(domain)), func(c *claim) bool {
		found, attached := attachment.Of(view, c.key.Namespace)

		return !attached || !found.Spec.Allow.WildcardRoutes
	})
	if len(wildcards) == 0 {
		return nil
	}

	hosts := claimsWith(view, domainTerm(domain))

	for _, first := range wildcards {
		if !slices.ContainsFunc(hosts, func(host *claim) bool { return host.isOlderRivalOf(first) }) {
			return slices.DeleteFunc(wildcards, func(c *claim) bool { return c.key.Namespace != first.key.Namespace })
		}
	}

	return nil
}

// contenders returns the claims that hold the same host or subdomain as one, oldest first. A host is its oldest claim's
// project's, with every path.
func (c *claim) contenders(view kinds.View) []*claim {
	wildcards := wildcardsOver(view, c.domain)
	if c.isWildcard {
		return wildcards
	}

	return slices.DeleteFunc(claimsWith(view, kinds.FieldTerm(hostPath, c.host)), func(other *claim) bool {
		return other.isWildcard || len(wildcards) > 0 && wildcards[0].isOlderRivalOf(other)
	})
}

// rivals returns the routes whose admission a change of one may change, among those of attached projects.
func rivals(view kinds.View, changed *kinds.Record) (keys []events.Key) {
	c := claimOf(changed)

	others := claimsWith(view, wildcardTerm(c.domain))
	if c.isWildcard {
		others = append(others, claimsWith(view, domainTerm(c.domain))...)
	} else if c.host != "" {
		others = append(others, claimsWith(view, kinds.FieldTerm(hostPath, c.host))...)
	}

	for _, other := range others {
		if view.Get(attachment.Key(other.key.Namespace)) != nil {
			keys = append(keys, other.key)
		}
	}

	return keys
}
