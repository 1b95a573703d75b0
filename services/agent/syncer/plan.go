package syncer

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/cluster"
	"github.com/decklog/decklog/services/agent/health"
	"github.com/decklog/decklog/services/agent/manifest"
)

var phases = []manifest.Hook{manifest.PreSync, manifest.Sync, manifest.PostSync, manifest.SyncFail}

// kindOrder puts what is referred to before what refers to it, as Helm and Argo CD do. Any other kind comes last.
var kindOrder = []string{
	"Namespace", "NetworkPolicy", "ResourceQuota", "LimitRange", "PodSecurityPolicy", "PodDisruptionBudget",
	"ServiceAccount", "Secret", "ConfigMap", "StorageClass", "PersistentVolume", "PersistentVolumeClaim",
	"CustomResourceDefinition", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding", "Service",
	"DaemonSet", "Pod", "ReplicationController", "ReplicaSet", "Deployment", "HorizontalPodAutoscaler", "StatefulSet",
	"Job", "CronJob", "IngressClass", "Ingress", "APIService",
}

// turn is a wave of a phase.
type turn struct {
	phase manifest.Hook
	wave  int
}

func (t turn) compare(other turn) int {
	return cmp.Or(slices.Index(phases, t.phase)-slices.Index(phases, other.phase), cmp.Compare(t.wave, other.wave))
}

// task is one object to apply or to prune. A hook makes a task for each of its phases.
type task struct {
	turn

	key manifest.Key
	// desired is nil for a prune.
	desired, live *manifest.Object
	hook, inSync  bool
	// options override those of the sync.
	options *cluster.ApplyOptions
}

func (t *task) isPrune() bool { return t.desired == nil }

func (t *task) object() *manifest.Object { return cmp.Or(t.desired, t.live) }

func (t *task) rank() int {
	if rank := slices.Index(kindOrder, t.key.Kind); rank >= 0 {
		return rank
	}

	return len(kindOrder)
}

func sortTasks(tasks []*task) {
	slices.SortStableFunc(tasks, func(a, b *task) int {
		return cmp.Or(a.compare(b.turn), cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.key.Kind, b.key.Kind),
			cmp.Compare(a.key.Name, b.key.Name))
	})
}

// plan returns the tasks of a sync in order, and the results for the extra objects that it leaves alone.
func (s *step) plan() (tasks []*task, skipped []message.ResourceResult, err error) {
	if s.runsHooks() {
		if tasks, err = s.hookTasks(phases...); err != nil {
			return nil, nil, err
		}
	}

	inUse := s.namespacesInUse()

	for _, resource := range s.Resources {
		if resource.Hook || !s.selects(resource.Key) || resource.Desired == nil && !s.owns(resource.Live) {
			continue
		}

		t := &task{key: resource.Key, desired: resource.Desired, live: resource.Live}
		t.turn, t.inSync = turn{manifest.Sync, manifest.Wave(t.object())}, !t.isPrune() && resource.InSync()

		if reason := s.whySpared(t, inUse); reason != "" {
			skipped = append(skipped, t.result(pruneSkipped, argocd.PhaseSucceeded, "ignored ("+reason+")"))
		} else {
			tasks = append(tasks, t)
		}
	}

	s.orderPrunes(tasks)
	hoistPrerequisites(tasks)
	sortTasks(tasks)
	s.adoptRenamed(tasks)
	s.recogniseRenamed(tasks)

	return tasks, skipped, nil
}

// Drift returns the resources that a job's sync would change. It leaves out what the sync would spare and what is already
// on its way out, or else an application that heals itself would sync for ever.
func Drift(job *Job) (drifted []manifest.Key) {
	s := newStep(job, nil)
	inUse := s.namespacesInUse()

	for _, resource := range job.Resources {
		t := &task{key: resource.Key, desired: resource.Desired, live: resource.Live}
		if !resource.InSync() && s.whySpared(t, inUse) == "" && (!t.isPrune() || t.live.GetDeletionTimestamp() == nil) {
			drifted = append(drifted, t.key)
		}
	}

	return drifted
}

func (s *step) namespacesInUse() map[string]bool {
	inUse := map[string]bool{}

	for _, resource := range s.Resources {
		if resource.Desired != nil || s.option("Prune", resource.Live) == "false" {
			inUse[resource.Key.Namespace] = true
		}
	}

	return inUse
}

func (s *step) whySpared(t *task, inUse map[string]bool) string {
	switch {
	case !t.isPrune():
		return ""
	case !s.Operation.Prune:
		return "requires pruning"
	case s.option("Prune", t.live) == "false", t.key.GroupKind == manifest.Definition:
		return "no prune"
	case t.key.GroupKind == manifest.Namespace && inUse[t.key.Name]:
		return "the application still has resources in it"
	case s.housesOthers(t.key):
		return "another application has resources in it"
	default:
		return ""
	}
}

// orderPrunes has what was made last go first: the waves that have prunes trade places. PruneLast follows all others.
func (s *step) orderPrunes(tasks []*task) {
	pruning, last := map[int]bool{}, 0

	for _, t := range tasks {
		if t.phase == manifest.Sync {
			last = max(last, t.wave)
		}

		if t.isPrune() {
			pruning[t.wave] = true
		}
	}

	waves := slices.Sorted(maps.Keys(pruning))

	for _, t := range tasks {
		if !t.isPrune() {
			continue
		}

		place, _ := slices.BinarySearch(waves, t.wave)
		if place = len(waves) - 1 - place; s.isSet("PruneLast", t.live) {
			t.wave = last + 1 + place
		} else {
			t.wave = waves[place]
		}
	}
}

// prerequisite is a namespace, or else a kind.
type prerequisite struct {
	namespace string
	kind      schema.GroupKind
}

// provides is zero for most tasks.
func (t *task) provides() prerequisite {
	switch {
	case t.isPrune():
		return prerequisite{}
	case t.key.GroupKind == manifest.Namespace:
		return prerequisite{namespace: t.key.Name}
	case t.key.GroupKind == manifest.Definition:
		group, _, _ := unstructured.NestedString(t.desired.Object, "spec", "group")
		kind, _, _ := unstructured.NestedString(t.desired.Object, "spec", "names", "kind")

		return prerequisite{kind: schema.GroupKind{Group: group, Kind: kind}}
	default:
		return prerequisite{}
	}
}

func providersIn(tasks []*task) map[prerequisite]*task {
	providers := map[prerequisite]*task{}

	for _, t := range tasks {
		if provided := t.provides(); provided != (prerequisite{}) {
			providers[provided] = t
		}
	}

	return providers
}

// hoistPrerequisites moves a namespace or a definition up to the first wave that needs it. A hook stays where it was put.
func hoistPrerequisites(tasks []*task) {
	providers := providersIn(tasks)

	for _, t := range tasks {
		for _, needed := range []prerequisite{{namespace: t.key.Namespace}, {kind: t.key.GroupKind}} {
			if provider := providers[needed]; provider != nil && !provider.hook && !t.isPrune() && t.compare(provider.turn) < 0 {
				provider.turn = t.turn
			}
		}
	}
}

// pending returns the tasks that are still to do. What ApplyOutOfSyncOnly leaves out is kept while a later wave should wait
// for it: it may be in sync only because a step that was never reported has just applied it.
func (s *step) pending(tasks []*task) (pending []*task) {
	var last *task

	for _, t := range slices.Backward(tasks) {
		switch {
		case s.find(t) != nil:
		case !s.leavesOut(t):
			if pending = append(pending, t); last == nil && t.phase != manifest.SyncFail {
				last = t
			}
		case last != nil && t.turn != last.turn && statusOf(t.live).Status == health.Progressing:
			pending = append(pending, t)
		}
	}

	slices.Reverse(pending)

	return pending
}

func (s *step) leavesOut(t *task) bool { return t.inSync && s.isSet("ApplyOutOfSyncOnly", t.desired) }
