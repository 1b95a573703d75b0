package syncer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/manifest"
)

// What became of a write. How the object has fared since is in a result's HookPhase, whether it is a hook or not.
const (
	synced       = "Synced"
	syncFailed   = "SyncFailed"
	pruned       = "Pruned"
	pruneSkipped = "PruneSkipped"
)

// Argo CD's messages, which scripts look for.
const (
	allTasksRun  = "successfully synced (all tasks run)"
	noMoreTasks  = "successfully synced (no more tasks)"
	tasksRunning = "one or more tasks are running"
	tasksInvalid = "one or more synchronization tasks are not valid"
	tasksFailed  = "one or more synchronization tasks completed unsuccessfully"
	applyFailed  = "one or more objects failed to apply"
)

// maxReasons bounds the failures that an operation's message repeats from its results.
const maxReasons = 10

// resultID tells apart the runs of a hook that has several phases.
type resultID struct {
	manifest.Key

	hookType string
}

// results are in the order in which their tasks were first run.
type results struct {
	list   []message.ResourceResult
	places map[resultID]int
}

func resultsFrom(done []message.ResourceResult) results {
	r := results{places: map[resultID]int{}}
	r.record(done...)

	return r
}

func keyOf(result *message.ResourceResult) manifest.Key {
	return manifest.Key{
		GroupKind: schema.GroupKind{Group: result.Group, Kind: result.Kind}, Namespace: result.Namespace, Name: result.Name,
	}
}

func (r *results) record(outcomes ...message.ResourceResult) {
	for _, result := range outcomes {
		id := resultID{keyOf(&result), result.HookType}

		if place, known := r.places[id]; known {
			r.list[place] = result
		} else {
			r.places[id], r.list = len(r.list), append(r.list, result)
		}
	}
}

func (r *results) find(t *task) *message.ResourceResult {
	if place, known := r.places[resultID{t.key, t.hookType()}]; known {
		return &r.list[place]
	}

	return nil
}

func (r *results) of(tasks []*task) (found []message.ResourceResult) {
	for _, t := range tasks {
		if result := r.find(t); result != nil {
			found = append(found, *result)
		}
	}

	return found
}

func isHook(result message.ResourceResult) bool { return result.HookType != "" }

func isRunning(result message.ResourceResult) bool { return result.HookPhase == argocd.PhaseRunning }

func isFailure(result message.ResourceResult) bool {
	return result.HookPhase == argocd.PhaseFailed || result.HookPhase == argocd.PhaseError
}

func (r *results) hasHooks() bool { return slices.ContainsFunc(r.list, isHook) }

func (r *results) hasFailed() bool { return slices.ContainsFunc(r.list, isFailure) }

// failure returns the message for a sync that has failed, or nothing.
func (r *results) failure() string {
	failed, _ := split(r.list, isFailure)
	if len(failed) == 0 {
		return ""
	}

	handlers, causes := split(failed, func(result message.ResourceResult) bool {
		return result.HookType == string(manifest.SyncFail)
	})

	text := tasksFailed
	if slices.ContainsFunc(causes, isRefusal) {
		text = applyFailed
	}

	if text += ", reason: " + reasonsOf(causes); len(handlers) > 0 {
		text += "\none or more SyncFail hooks failed, reason: " + reasonsOf(handlers)
	}

	return text
}

func isRefusal(result message.ResourceResult) bool {
	return result.Status == syncFailed && result.HookPhase == argocd.PhaseFailed
}

func reasonsOf(failed []message.ResourceResult) string {
	var reasons []string

	for _, result := range failed {
		reason := cmp.Or(result.Message, "failed")
		if result.Status != syncFailed {
			reason = nameOf(&result) + ": " + reason
		}

		if len(reasons) < maxReasons && !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
	}

	return strings.Join(reasons, "; ")
}

func nameOf(result *message.ResourceResult) string {
	return result.Group + "/" + result.Kind + "/" + result.Name
}

// waitingFor names the first of the results that is awaited, a hook before others, or nothing.
func waitingFor(outcomes []message.ResourceResult) string {
	running, ended := split(outcomes, isRunning)
	hooks, ordinary := split(running, isHook)
	leaving, _ := split(ended, func(result message.ResourceResult) bool { return result.Status == pruned })

	switch {
	case len(hooks) > 0:
		return waiting("completion of hook", append(hooks, ordinary...))
	case len(ordinary) > 0:
		return waiting("healthy state of", ordinary)
	default:
		return waiting("deletion of", leaving)
	}
}

func waiting(what string, awaited []message.ResourceResult) string {
	if len(awaited) == 0 {
		return ""
	}

	text := "waiting for " + what + " " + nameOf(&awaited[0])

	switch _, ordinary := split(awaited, isHook); {
	case len(awaited) == 1:
		return text
	case len(ordinary) == 0:
		return fmt.Sprintf("%s and %d more hooks", text, len(awaited)-1)
	default:
		return fmt.Sprintf("%s and %d more resources", text, len(awaited)-1)
	}
}

func (t *task) hookType() string {
	if t.hook {
		return string(t.phase)
	}

	return ""
}

func (t *task) result(status, phase, text string) message.ResourceResult {
	return message.ResourceResult{
		Group: t.key.Group, Version: t.object().GroupVersionKind().Version, Kind: t.key.Kind,
		Namespace: t.key.Namespace, Name: t.key.Name, Images: imagesOf(t.object()),
		Status: status, Message: text, HookType: t.hookType(), HookPhase: phase, SyncPhase: string(t.phase),
	}
}

func (t *task) refused(err error) message.ResourceResult {
	return t.result(syncFailed, argocd.PhaseFailed, err.Error())
}

func imagesOf(object *manifest.Object) (images []string) {
	for _, path := range []string{"spec", "spec.template.spec", "spec.jobTemplate.spec.template.spec"} {
		held, _, _ := unstructured.NestedFieldNoCopy(object.Object, strings.Split(path+".containers", ".")...)
		containers, _ := held.([]any)

		for _, container := range containers {
			fields, _ := container.(map[string]any)
			if image, named := fields["image"].(string); named {
				images = append(images, image)
			}
		}
	}

	return images
}
