package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "github.com/openshift/api/apps/v1"
	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/deploy/task"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/typed"
)

// A hook is tried again as a kubelet restarts a container: after 10 seconds, doubling to 5 minutes.
const (
	firstBackOff = 10
	lastBackOff  = 300
	doublings    = 5
)

// deployerAccount is the service account with whose rights a hook tags images in other projects.
const deployerAccount = "deployer"

// runHook returns an error if the hook's policy makes its failure the rollout's.
func (d *deployer) runHook(role task.Role) (done bool, err error) {
	hook := task.Hook(d.strategy, role)
	if hook == nil {
		return true, nil
	}

	if !d.hasCome(d.course.NotBefore) {
		return false, nil
	}

	if hook.ExecNewPod == nil {
		done, err = d.tagImages(hook.TagImages)
	} else if done, err = d.runTask(task.Request{Role: role}, "Running hook pod"); done {
		d.sayf("%s: Success", d.course.Stage)
	}

	if err == nil {
		return done, nil
	}

	d.note(HookFailed)

	switch hook.FailurePolicy {
	case appsv1.LifecycleHookFailurePolicyIgnore:
		d.sayf("%s: Failed, which its policy ignores: %v", d.course.Stage, err)

		return true, nil
	case appsv1.LifecycleHookFailurePolicyRetry:
		wait := min(int64(firstBackOff)<<min(d.course.Failures, doublings), lastBackOff)
		d.course.Failures, d.course.NotBefore = d.course.Failures+1, d.now.plus(wait)
		d.sayf("%s: Failed, and will be tried again in %d seconds: %v", d.course.Stage, wait, err)

		return false, nil
	default:
		return false, fmt.Errorf("the %s hook failed: %w", d.course.Stage, err)
	}
}

// runTask asks for a pod, and then waits for its end. An error is the pod's failure.
func (d *deployer) runTask(request task.Request, announcement string) (done bool, err error) {
	controller := d.controller()

	asked, ok := task.Asked(controller)
	if !ok || asked.Role != request.Role || asked.Attempt != d.course.Attempts[request.Role] {
		return false, d.ask(request, announcement)
	}

	progress := task.ProgressOf(controller, asked.Name(d.name()))
	if !progress.Ended() {
		if progress.Phase == corev1.PodPending {
			d.explainWait(progress.Message)
		}

		return false, nil
	}

	task.Dismiss(controller)

	if progress.Phase == corev1.PodFailed {
		return false, errors.New(cmp.Or(progress.Message, "its pod did not succeed"))
	}

	d.note(HookSucceeded)

	return true, nil
}

func (d *deployer) ask(request task.Request, announcement string) error {
	if d.course.Attempts == nil {
		d.course.Attempts = map[task.Role]int{}
	}

	d.course.Attempts[request.Role]++
	request.Attempt = d.course.Attempts[request.Role]
	task.Ask(d.controller(), request)

	if _, err := task.Wanted(d.controller()); err != nil {
		task.Dismiss(d.controller())

		return err
	}

	name := request.Name(d.name())
	line := fmt.Sprintf("--> %s: %s %s ...", d.course.Stage, announcement, name)
	d.course.write(logBytes, entry{At: d.now, Line: line, Task: name})
	d.course.Explained = false
	d.note(PodRequested)

	return nil
}

func (v *version) dismissTask() {
	if v.pods().hasTask || v.edited != nil {
		task.Dismiss(v.controller())
		v.note(RolloutProgressed)
	}
}

// tagImages points tags at the images of the version's containers. A command writes an object only once, so it writes
// each stream's tags together, and leaves a stream that an earlier hook of this step has written to the next step.
func (d *deployer) tagImages(hooks []appsv1.TagImageHook) (done bool, err error) {
	containers, streams := containersOf(d.controller().Spec.Template), map[events.Key][]imagev1.TagReference{}

	var order []events.Key

	for _, hook := range hooks {
		stream, _ := image.StreamOf(d.config.Namespace, hook.To)
		_, tag, _ := strings.Cut(hook.To.Name, ":")

		container := containers[hook.ContainerName]
		if container == nil {
			return false, fmt.Errorf("the template has no container %.63q", hook.ContainerName)
		}

		if err := d.mayTag(stream, hook.To.Name); err != nil {
			return false, err
		}

		if written := d.tx.Get(stream); written != nil && written.Position == 0 {
			return false, nil
		}

		if streams[stream] == nil {
			order = append(order, stream)
		}

		streams[stream] = append(streams[stream], imagev1.TagReference{Name: tag, From: d.originOf(container.Image)})
	}

	for _, stream := range order {
		if err := typed.Put(d.tx, stream, image.Tagged, func(s *imagev1.ImageStream) { setTags(s, streams[stream]) }); err != nil {
			return false, err
		}

		for _, tag := range streams[stream] {
			d.sayf("%s: Tagged %q into %s/%s:%s", d.course.Stage, tag.From.Name, stream.Namespace, stream.Name, tag.Name)
		}
	}

	d.note(HookSucceeded)

	return true, nil
}

// originOf names an image in a stream of the config's that has it, if one does. The tag then has its id and metadata at
// once. A bare pull spec would wait for an import, which has no login for the installation's registry.
func (d *deployer) originOf(pullSpec string) *corev1.ObjectReference {
	var tags []corev1.ObjectReference

	if pushedTo, isOurs := image.StreamAt(d.tx, pullSpec); isOurs {
		tags = append(tags, pushedTo)
	}

	for _, trigger := range imageTriggers(d.config) {
		tags = append(tags, trigger.From)
	}

	_, id, _ := strings.Cut(pullSpec, "@")

	for _, tag := range tags {
		stream, _ := image.StreamOf(d.config.Namespace, tag)
		origin := corev1.ObjectReference{Kind: image.StreamImage, Namespace: stream.Namespace, Name: stream.Name + "@" + id}

		if found, err := image.Follow(d.tx, &d.config.ObjectMeta, origin); err == nil && strings.HasSuffix(found, "@"+id) {
			return &origin
		}
	}

	return &corev1.ObjectReference{Kind: image.DockerImage, Name: pullSpec}
}

// mayTag answers the same whether or not another project has such a stream.
func (d *deployer) mayTag(stream events.Key, tag string) error {
	if stream.Namespace == d.config.Namespace {
		return nil
	}

	account := rbac.Named(d.tx, rbac.ServiceAccountName(d.config.Namespace, deployerAccount))

	return rbac.Authorize(kinds.ReadAs(account, d.tx), kinds.Access{
		Verb: "update", Group: imagev1.GroupName, Resource: "imagestreamtags", Namespace: stream.Namespace, Name: tag,
	})
}

// setTags keeps all else that a tag says. A generation of zero moves it even if a push has moved it since it last said so.
func setTags(stream *imagev1.ImageStream, tags []imagev1.TagReference) {
	for _, tag := range tags {
		i := slices.IndexFunc(stream.Spec.Tags, func(present imagev1.TagReference) bool { return present.Name == tag.Name })
		if i < 0 {
			i, stream.Spec.Tags = len(stream.Spec.Tags), append(stream.Spec.Tags, tag)
		}

		stream.Spec.Tags[i].From, stream.Spec.Tags[i].Generation = tag.From, new(int64(0))
	}
}
