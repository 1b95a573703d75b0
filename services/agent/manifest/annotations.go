package manifest

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/decklog/decklog/kinds/argocd"
)

const argoPrefix = "argocd.argoproj.io/"

// Hook is a moment at which an object is created.
type Hook string

// The hooks. Skip marks an object that is never applied.
const (
	PreSync    Hook = "PreSync"
	Sync       Hook = "Sync"
	PostSync   Hook = "PostSync"
	SyncFail   Hook = "SyncFail"
	Skip       Hook = "Skip"
	PreDelete  Hook = "PreDelete"
	PostDelete Hook = "PostDelete"
)

var helmHooks = map[string]Hook{
	"pre-install": PreSync, "pre-upgrade": PreSync, "post-install": PostSync, "post-upgrade": PostSync,
	"pre-delete": PreDelete, "post-delete": PostDelete,
}

// Hooks returns the hooks of an object, or none for an ordinary one. Helm's count unless it has Argo CD's. One whose
// moment never comes here, such as a chart's test, is skipped.
func Hooks(object *Object) (hooks []Hook) {
	named := listAt(object, argoPrefix+"hook")
	for _, name := range named {
		if hook := Hook(name); slices.Contains([]Hook{PreSync, Sync, PostSync, SyncFail, Skip, PreDelete, PostDelete}, hook) {
			hooks = append(hooks, hook)
		}
	}

	if named == nil {
		// Helm 2 marked its definitions so, and they are ordinary objects.
		named = slices.DeleteFunc(listAt(object, "helm.sh/hook"), func(name string) bool { return name == "crd-install" })

		for _, name := range named {
			if hook, known := helmHooks[name]; known {
				hooks = append(hooks, hook)
			}
		}
	}

	if len(hooks) == 0 && len(named) > 0 {
		return []Hook{Skip}
	}

	slices.Sort(hooks)

	return slices.Compact(hooks)
}

// DeletePolicy is a moment at which a hook is deleted.
type DeletePolicy string

// The policies.
const (
	BeforeHookCreation DeletePolicy = "BeforeHookCreation"
	HookSucceeded      DeletePolicy = "HookSucceeded"
	HookFailed         DeletePolicy = "HookFailed"
)

var helmPolicies = map[string]DeletePolicy{
	"before-hook-creation": BeforeHookCreation, "hook-succeeded": HookSucceeded, "hook-failed": HookFailed,
}

// HasDeletePolicy reports whether a hook names a policy, in Argo CD's way or Helm's. To name none is to name the first.
func HasDeletePolicy(hook *Object, policy DeletePolicy) bool {
	var policies []DeletePolicy

	for helms, known := range helmPolicies {
		if slices.Contains(listAt(hook, argoPrefix+"hook-delete-policy"), string(known)) ||
			slices.Contains(listAt(hook, "helm.sh/hook-delete-policy"), helms) {
			policies = append(policies, known)
		}
	}

	return slices.Contains(policies, policy) || policies == nil && policy == BeforeHookCreation
}

// Wave returns the wave in which an object is synced. One that is no number is zero.
func Wave(object *Object) int {
	wave, _ := strconv.Atoi(strings.TrimSpace(
		cmp.Or(Annotation(object, argoPrefix+"sync-wave"), Annotation(object, "helm.sh/hook-weight"))))

	return wave
}

// Options returns an object's own sync options, such as "Prune=false".
func Options(object *Object) []string { return listAt(object, argoPrefix+"sync-options") }

// CompareOptions returns those for comparing it, such as "IgnoreExtraneous".
func CompareOptions(object *Object) []string { return listAt(object, argoPrefix+"compare-options") }

func listAt(object *Object, annotation string) []string {
	return argocd.SplitList(Annotation(object, annotation))
}
