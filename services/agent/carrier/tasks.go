package carrier

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/deploy/task"
	"github.com/decklog/decklog/services/agent/health"
	"github.com/decklog/decklog/services/agent/manifest"
)

// taskFinalizer makes a task run once. Its pod cannot vanish before decklog has recorded its end, so an agent that finds
// neither the pod nor any progress knows that the pod was never made.
const taskFinalizer = "decklog.io/task"

// chore is a task on its way.
type chore struct {
	name     string
	recorded task.Progress
	// objects are what the pod runs as, if that is its own, and then the pod. There are none if it is refused.
	objects []*manifest.Object
	needs   []need
	refusal string
}

func (c *cargo) choresOf(controller *corev1.ReplicationController) (chores []*chore) {
	wanted, err := task.Wanted(controller)
	if request, _ := task.Asked(controller); err != nil {
		return []*chore{{name: request.Name(controller.Name), refusal: err.Error()}}
	}

	for _, asked := range wanted {
		made := c.chore(&asked, string(controller.UID))
		made.recorded = task.ProgressOf(controller, asked.Name)
		chores = append(chores, made)
	}

	return chores
}

func (c *cargo) chore(asked *task.Task, source string) *chore {
	made, pod := &chore{name: asked.Name}, &asked.Pod
	if made.refusal = c.vetPod(&pod.ObjectMeta, &pod.Spec); made.refusal != "" {
		return made
	}

	for _, name := range asked.Scales {
		made.needs = append(made.needs, need{key: c.key(controllerKind, name), isOptional: true, isPrivate: true})
	}

	if access := asked.Access(c.to.Spec.Namespace); access == nil {
		made.needs = append(made.needs, c.seat(&pod.Spec)...)
	} else {
		made.objects = []*manifest.Object{
			objectOf("v1", accountKind, &access.Account), objectOf(access.Role.APIVersion, access.Role.Kind, &access.Role),
			objectOf(access.Binding.APIVersion, access.Binding.Kind, &access.Binding),
		}

		// The account is its own, and the images are pulled as the project's pods pull theirs.
		pulling := corev1.PodSpec{ImagePullSecrets: pod.Spec.ImagePullSecrets}
		c.seat(&pulling)
		pod.Spec.ImagePullSecrets = pulling.ImagePullSecrets
	}

	pod.Namespace, pod.Finalizers = c.to.Spec.Namespace, []string{taskFinalizer}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, sourceAnnotation, source)
	made.needs, made.objects = append(made.needs, c.needsOf(&pod.Spec)...), append(made.objects, objectOf("v1", podKind, pod))

	return made
}

func (t *turn) runChores(ctx context.Context, controller *item) error {
	var failures []error

	for _, chore := range controller.chores {
		if chore.recorded.Ended() {
			continue
		}

		progress, err := t.advance(ctx, controller.record, chore)
		if failures = append(failures, err); progress.Phase != "" {
			controller.seen.Tasks = map[string]task.Progress{chore.name: progress}
		}
	}

	return errors.Join(failures...)
}

func failed(why string) task.Progress {
	return task.Progress{Phase: corev1.PodFailed, Message: tidy(why)}
}

// advance makes a task's pod if it has never had one, and returns its progress, or none if there is nothing to say.
func (t *turn) advance(ctx context.Context, controller *kinds.Record, c *chore) (task.Progress, error) {
	key := t.key(podKind, c.name)
	foreign, missing := t.check(c.needs)

	switch live := t.live[key]; {
	case c.refusal != "":
		return failed(c.refusal), nil
	case t.isOurs(live) && manifest.Annotation(live, sourceAnnotation) != controller.UID:
		// It ran for an earlier controller of the name. Its going wakes the project.
		t.stopFollowing(func(pod string) bool { return pod == c.name })

		return task.Progress{}, t.remove(ctx, key)
	case t.isOurs(live):
	case c.recorded.Phase != "":
		return failed("its pod has been deleted"), nil
	case foreign != "":
		return failed(foreign), nil
	default:
		if err := t.start(ctx, c); err != nil && isRefusal(err) {
			return failed(err.Error()), nil
		} else if err != nil {
			return task.Progress{}, fmt.Errorf("start the task %s: %w", c.name, err)
		}
	}

	return t.watch(ctx, controller, key, missing), nil
}

func (t *turn) start(ctx context.Context, c *chore) error {
	for _, object := range c.objects {
		key := manifest.KeyOf(object)

		if live := t.live[key]; t.isOurs(live) {
			continue
		} else if live != nil {
			return fmt.Errorf("the namespace has a %s named %s that is not the project's", key.Kind, key.Name)
		}

		if err := t.tracker.Track(object, t.instance, key.Namespace); err != nil {
			return err
		}

		created, err := t.cluster.Create(ctx, object)
		if err != nil {
			return err
		}

		t.live[key] = created
	}

	return nil
}

// watch returns a pod's progress. By the time that it says the pod has ended, all of its log has been uploaded.
func (t *turn) watch(ctx context.Context, controller *kinds.Record, key manifest.Key, missing string) task.Progress {
	live := t.live[key].DeepCopy()
	live.SetDeletionTimestamp(nil)

	pod := valueOf[corev1.Pod](t.live[key])
	progress := task.Progress{Phase: cmp.Or(pod.Status.Phase, corev1.PodPending), Message: health.Of(live).Message}

	switch {
	case hasEnded(pod):
		if !t.follow(ctx, controller, key, true) {
			return task.Progress{}
		}
	case pod.DeletionTimestamp != nil && pod.Spec.NodeName == "":
		return failed("its pod has been deleted")
	case progress.Phase == corev1.PodRunning:
		t.follow(ctx, controller, key, false)
	default:
		progress.Message = cmp.Or(missing, waitsFor(pod), progress.Message)
	}

	progress.Message = tidy(progress.Message)

	return progress
}

func waitsFor(pod *corev1.Pod) string {
	for _, container := range pod.Status.ContainerStatuses {
		if waiting := container.State.Waiting; waiting != nil && waiting.Message != "" {
			return waiting.Message
		}
	}

	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return condition.Message
		}
	}

	return ""
}

// releaseTasks lets go of the pods whose end decklog has recorded.
func (t *turn) releaseTasks(ctx context.Context, items []*item) error {
	var failures []error

	for _, i := range items {
		for _, chore := range i.chores {
			if live := t.live[t.key(podKind, chore.name)]; chore.recorded.Ended() && t.isOurs(live) {
				failures = append(failures, t.cluster.Release(ctx, live, taskFinalizer, ""))
			}
		}
	}

	return errors.Join(failures...)
}
