package discovery

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	apidiscovery "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"

	"github.com/decklog/decklog/kinds"
)

// describeGroups returns the aggregated form, from which all others are derived, of the groups that are wanted.
// Groups keep the order of their first kinds: clients resolve an ambiguous name to the earliest group, and no
// custom kind may take a name from a built-in one.
func describeGroups(served []*kinds.Kind, wanted func(group string) bool) []apidiscovery.APIGroupDiscovery {
	groups, byGroup := []apidiscovery.APIGroupDiscovery{}, map[string][]*kinds.Kind{}

	for _, kind := range served {
		if !wanted(kind.Group) {
			continue
		}

		if byGroup[kind.Group] == nil {
			groups = append(groups, apidiscovery.APIGroupDiscovery{ObjectMeta: metav1.ObjectMeta{Name: kind.Group}})
		}

		byGroup[kind.Group] = append(byGroup[kind.Group], kind)
	}

	for i := range groups {
		groups[i].Versions = describeVersions(byGroup[groups[i].Name])
	}

	return groups
}

// describeVersions puts the preferred version first. It reorders members.
func describeVersions(members []*kinds.Kind) (versions []apidiscovery.APIVersionDiscovery) {
	slices.SortFunc(members, func(a, b *kinds.Kind) int {
		if a.Version != b.Version {
			return version.CompareKubeAwareVersionStrings(b.Version, a.Version)
		}

		return strings.Compare(a.Plural, b.Plural)
	})

	for i, kind := range members {
		if i == 0 || kind.Version != members[i-1].Version {
			versions = append(versions,
				apidiscovery.APIVersionDiscovery{Version: kind.Version, Freshness: apidiscovery.DiscoveryFreshnessCurrent})
		}

		current := &versions[len(versions)-1]
		current.Resources = append(current.Resources, describeResource(kind))
	}

	return versions
}

func describeResource(kind *kinds.Kind) apidiscovery.APIResourceDiscovery {
	scope := apidiscovery.ScopeCluster
	if kind.Namespaced {
		scope = apidiscovery.ScopeNamespace
	}

	return apidiscovery.APIResourceDiscovery{
		Resource:         kind.Plural,
		SingularResource: kind.Singular,
		ResponseKind:     new(metav1.GroupVersionKind(kind.GroupVersionKind)),
		Scope:            scope,
		Verbs:            kind.Verbs(),
		ShortNames:       kind.ShortNames,
		Categories:       kind.Categories,
		Subresources:     Subresources(kind),
	}
}

// Subresources lists what is served below each of a kind's objects.
func Subresources(kind *kinds.Kind) (subresources []apidiscovery.APISubresourceDiscovery) {
	add := func(name string, shows metav1.GroupVersionKind) {
		verbs := slices.DeleteFunc([]string{"create", "get", "patch", "update"},
			func(verb string) bool { return !kind.Offers(verb, name) })
		subresources = append(subresources, apidiscovery.APISubresourceDiscovery{
			Subresource: name, ResponseKind: &shows, Verbs: verbs,
		})
	}

	if kind.Scale != nil {
		add("scale", metav1.GroupVersionKind{Group: "autoscaling", Version: "v1", Kind: "Scale"})
	}

	if kind.HasStatus {
		add("status", metav1.GroupVersionKind(kind.GroupVersionKind))
	}

	for _, name := range slices.Sorted(maps.Keys(kind.Requests)) {
		add(name, metav1.GroupVersionKind(kind.Requests[name].GroupVersionKind))
	}

	endpoints := kind.AllEndpoints()

	for _, name := range slices.Sorted(maps.Keys(endpoints)) {
		shows := metav1.GroupVersionKind(kind.GroupVersion().WithKind(cmp.Or(endpoints[name].Kind, kind.Kind)))
		subresources = append(subresources, apidiscovery.APISubresourceDiscovery{
			Subresource: name, ResponseKind: &shows, Verbs: endpoints[name].Verbs,
		})
	}

	return subresources
}
