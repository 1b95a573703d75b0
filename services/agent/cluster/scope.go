package cluster

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/manifest"
)

const (
	exclusionsKey = "resource.exclusions"
	inclusionsKey = "resource.inclusions"
)

// kindRule is an entry of resource.exclusions or resource.inclusions. A list that is empty matches everything.
type kindRule struct {
	APIGroups []string `json:"apiGroups"`
	Kinds     []string `json:"kinds"`
	Clusters  []string `json:"clusters"`
}

// noisy kinds are many, change often and are seldom deployed. One is watched only once an application has such an object.
var noisy = []kindRule{
	{APIGroups: []string{"", "events.k8s.io", "discovery.k8s.io"}, Kinds: []string{"Event", "Endpoints", "EndpointSlice"}},
	{APIGroups: []string{"", "networking.k8s.io"}, Kinds: []string{"Node", "IPAddress"}},
	{APIGroups: []string{"coordination.k8s.io", "metrics.k8s.io", "wgpolicyk8s.io", "reports.kyverno.io"}},
	{APIGroups: []string{"certificates.k8s.io", "cert-manager.io"}, Kinds: []string{"Certificate*Request"}},
	{APIGroups: []string{"cilium.io"}, Kinds: []string{"CiliumIdentity", "CiliumEndpoint*"}},
	{APIGroups: []string{"kyverno.io"}, Kinds: []string{"*Report", "UpdateRequest"}},
	{APIGroups: []string{"oauth.openshift.io"}, Kinds: []string{"*Token"}},
	{APIGroups: []string{"image.openshift.io"}, Kinds: []string{"Image"}},
}

func matchesAny(globs []string, text string) bool {
	return len(globs) == 0 || slices.ContainsFunc(globs, func(glob string) bool { return argocd.Matches(glob, text) })
}

func covers(rules []kindRule, kind schema.GroupKind) bool {
	return slices.ContainsFunc(rules, func(rule kindRule) bool {
		return matchesAny(rule.APIGroups, kind.Group) && matchesAny(rule.Kinds, kind.Kind)
	})
}

// scope is the part of a cluster that the agent concerns itself with.
type scope struct {
	// namespaces is empty for all of them.
	namespaces         []string
	clusterResources   bool
	excluded, included []kindRule
}

func scopeOf(registered *message.Cluster, settings map[string]string) (scope, error) {
	s := scope{namespaces: registered.Namespaces}
	s.clusterResources = registered.ClusterResources || len(s.namespaces) == 0

	for key, rules := range map[string]*[]kindRule{exclusionsKey: &s.excluded, inclusionsKey: &s.included} {
		if err := yaml.Unmarshal([]byte(settings[key]), rules); err != nil {
			return s, fmt.Errorf("argocd-cm: %s: %w", key, err)
		}

		*rules = slices.DeleteFunc(*rules, func(rule kindRule) bool { return !matchesAny(rule.Clusters, registered.Server) })
	}

	return s, nil
}

// Excludes reports whether argocd-cm tells the agent to leave a kind alone.
func (s *scope) Excludes(kind schema.GroupKind) bool {
	return covers(s.excluded, kind) || len(s.included) > 0 && !covers(s.included, kind)
}

// reaches returns why an object is out of scope, or nil.
func (s *scope) reaches(key manifest.Key) error {
	switch {
	case s.Excludes(key.GroupKind):
		return fmt.Errorf("%s %q is of a kind that argocd-cm excludes", key.Kind, key.Name)
	case key.Namespace == "" && !s.clusterResources:
		return fmt.Errorf("%s %q is cluster-scoped, and the cluster is registered without clusterResources", key.Kind, key.Name)
	case key.Namespace != "" && len(s.namespaces) > 0 && !slices.Contains(s.namespaces, key.Namespace):
		return fmt.Errorf("%s %q is in namespace %q, which the cluster is not registered for", key.Kind, key.Name, key.Namespace)
	default:
		return nil
	}
}

// places returns the namespaces in which a kind is watched. The empty one stands for the whole cluster.
func (s *scope) places(namespaced bool) []string {
	switch {
	case namespaced && len(s.namespaces) > 0:
		return s.namespaces
	case s.clusterResources:
		return []string{""}
	default:
		return nil
	}
}
