package route

import (
	"fmt"
	"regexp"
	"slices"

	routev1 "github.com/openshift/api/route/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/attachment"
	"github.com/decklog/decklog/kinds/typed"
)

// Why a route is not admitted. The first two are the words of OpenShift's router.
const (
	HostTaken   = "HostAlreadyClaimed"
	notAllowed  = "RouteNotAdmitted"
	unsupported = "NotSupportedByIngress"
)

// plainPath has nothing that an ingress controller could take for a pattern, or for its own configuration.
var plainPath = regexp.MustCompile(`^[A-Za-z0-9/._~%@:=,-]*$`)

var admitter = &kinds.Reconciler{
	Actor: "system:route-controller",
	Step:  admit,
	Wakes: map[string]func(kinds.View, *kinds.Record) []events.Key{Routes: rivals, attachment.Attachments: ofAttachment},
}

func ofAttachment(view kinds.View, changed *kinds.Record) (keys []events.Key) {
	for record := range view.Scan(kinds.Query{Scope: events.Scope{Resource: Routes, Namespace: changed.Key.Name}}) {
		keys = append(keys, record.Key)
	}

	return keys
}

// admit keeps decklog's entry in a route's status. A route of a project that is not attached has none.
func admit(tx kinds.Transaction, record *kinds.Record) error {
	found, attached := attachment.Of(tx, record.Key.Namespace)
	if !attached && !record.Get("status.ingress.0").Exists() {
		return nil
	}

	route := typed.Read[routev1.Route](record)
	before := attachment.Admission(route)

	var entries []routev1.RouteIngress

	if attached {
		verdict := judge(tx, claimOf(record), route, found)
		if isFor(before, route) && before.Conditions[0].Status == verdict.Status &&
			before.Conditions[0].Reason == verdict.Reason && before.Conditions[0].Message == verdict.Message {
			return nil
		}

		entries = []routev1.RouteIngress{{
			RouterName: attachment.RouterName, Host: route.Spec.Host, WildcardPolicy: route.Spec.WildcardPolicy,
			Conditions: []routev1.RouteIngressCondition{verdict},
		}}
	} else if before == nil {
		return nil
	}

	route.Status.Ingress = slices.Concat(entries, slices.DeleteFunc(route.Status.Ingress,
		func(entry routev1.RouteIngress) bool { return entry.RouterName == attachment.RouterName }))

	kind := tx.Registry().Must(Routes)

	old, err := kind.Decode(record)
	if err != nil {
		return err
	}

	// What woke it may be another project's route, which its members must not be led to.
	tx.Continue(record)

	return tx.Amend(kind, typed.Object(route), old, events.Observed)
}

func isFor(entry *routev1.RouteIngress, route *routev1.Route) bool {
	return entry != nil && entry.Host == route.Spec.Host
}

func judge(ctx kinds.Context, own *claim, route *routev1.Route, to *attachment.Attachment) routev1.RouteIngressCondition {
	verdict := routev1.RouteIngressCondition{
		Type: routev1.RouteAdmitted, Status: corev1.ConditionFalse, LastTransitionTime: new(metav1.NewTime(ctx.Now())),
	}

	if verdict.Reason, verdict.Message = objection(route, to); verdict.Reason != "" {
		return verdict
	}

	if verdict.Message = own.conflict(ctx); verdict.Message != "" {
		verdict.Reason = HostTaken
	} else {
		verdict.Status, verdict.Message = corev1.ConditionTrue, ignored(route, to)
	}

	return verdict
}

// conflict says what keeps a claim from holding, and names nothing of another project.
func (c *claim) conflict(view kinds.View) string {
	holders := c.contenders(view)

	switch foreign := len(holders) == 0 || holders[0].key.Namespace != c.key.Namespace; {
	case foreign && c.isWildcard:
		return "an older route of another project has a host in *." + c.domain
	case foreign:
		return "an older route of another project has the host " + c.host
	}

	first := holders[slices.IndexFunc(holders, func(other *claim) bool {
		return other.key.Namespace == c.key.Namespace && other.path == c.path
	})]
	if first.key != c.key {
		return fmt.Sprintf("route %s has the same host and path, and is older", first.key.Name)
	}

	return ""
}

// objection says why a route cannot become an Ingress, whatever other routes there are.
func objection(route *routev1.Route, to *attachment.Attachment) (reason, message string) {
	spec := &route.Spec

	switch backends := Backends(spec); {
	case spec.WildcardPolicy == routev1.WildcardPolicySubdomain && !to.Spec.Allow.WildcardRoutes:
		return notAllowed, "the project's attachment does not allow wildcard routes"
	case spec.Host == "":
		return unsupported, "an Ingress needs a whole host: set spec.host in place of spec.subdomain"
	case spec.TLS != nil && spec.TLS.Termination != routev1.TLSTerminationEdge:
		return unsupported, fmt.Sprintf("an Ingress ends TLS at the edge, and has no %s termination", spec.TLS.Termination)
	case len(backends) == 0:
		return unsupported, "every backend has the weight 0"
	case len(backends) > 1:
		return unsupported, "an Ingress cannot share requests between Services: give all but one the weight 0"
	case spec.HTTPHeaders != nil && len(spec.HTTPHeaders.Actions.Request)+len(spec.HTTPHeaders.Actions.Response) > 0:
		return unsupported, "an Ingress cannot set or delete headers"
	case losesFilter(route, to):
		return unsupported, "an Ingress has no list of allowed addresses, and would be open to all: remove that annotation"
	case !plainPath.MatchString(spec.Path):
		return unsupported, "the path may hold only letters, digits and /._~%@:=,-"
	default:
		return "", ""
	}
}

// Backends names the Services that get some of a route's requests.
func Backends(spec *routev1.RouteSpec) (names []string) {
	for _, backend := range append([]routev1.RouteTargetReference{spec.To}, spec.AlternateBackends...) {
		if ptr.Deref(backend.Weight, defaultWeight) > 0 && !slices.Contains(names, backend.Name) {
			names = append(names, backend.Name)
		}
	}

	return names
}

// Verdict returns a route's Admitted condition, or nil if decklog has yet to judge the route as it now stands.
func Verdict(route *routev1.Route, to *attachment.Attachment) *routev1.RouteIngressCondition {
	entry := attachment.Admission(route)
	if !isFor(entry, route) {
		return nil
	}

	if reason, _ := objection(route, to); reason != "" && entry.Conditions[0].Status == corev1.ConditionTrue {
		return nil
	}

	return &entry.Conditions[0]
}
