package deploy_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/openshift/deploy/task"
	"github.com/decklog/decklog/kinds/openshift/image"
)

const (
	succeeded = corev1.PodSucceeded
	failed    = corev1.PodFailed
)

func podHook(policy string) string {
	return fmt.Sprintf(`{"failurePolicy":%q,"execNewPod":{"command":["migrate"]}}`, policy)
}

// second returns a cluster that has begun a second version, which alone has a strategy.
func second(t *testing.T, strategy string) *cluster {
	t.Helper()

	c := attached(t, "")
	c.Must(c.Patch(web, `{"spec":{"strategy":`+strategy+`}}`))
	c.setImage("shop:2")
	c.lingering = true
	c.run(time.Minute)

	return c
}

func TestRecreateRunsEachHookInItsPlace(t *testing.T) {
	c := second(t, fmt.Sprintf(`{"type":"Recreate","recreateParams":{"pre":%[1]s,"mid":%[1]s,"post":%[1]s}}`, podHook("Abort")))
	c.setScale(3)
	c.run(time.Hour) // a hook has no timeout
	c.has("web-1 Complete 3 shop:1", "web-2 Running 0 shop:2")

	c.finish("web-2-hook-pre", succeeded)
	c.wants("") // the old pods are still terminating

	c.lingering = false
	c.run(0)
	c.has("web-1 Complete 0 shop:1", "web-2 Running 0 shop:2")
	c.finish("web-2-hook-mid", succeeded)
	c.has("web-1 Complete 0 shop:1", "web-2 Running 3 shop:2")
	c.finish("web-2-hook-post", succeeded)
	c.has("web-1 Complete 0 shop:1", "web-2 Complete 3 shop:2")
	c.says(
		"--> pre: Running hook pod web-2-hook-pre ...", "[log.web-2-hook-pre]", "--> pre: Success",
		"--> Scaling web-1 down to zero",
		"--> mid: Running hook pod web-2-hook-mid ...", "[log.web-2-hook-mid]", "--> mid: Success",
		"--> Scaling web-2 to 1 first, to see that it starts", "--> Scaling web-2 to 3",
		"--> post: Running hook pod web-2-hook-post ...", "[log.web-2-hook-post]", "--> post: Success", "--> Success")
}

func TestAnAbortedPostHookGoesBackAndARetryHasANewPod(t *testing.T) {
	c := second(t, `{"rollingParams":{"post":`+podHook("Abort")+`}}`)
	c.keepsWithin(2, 3)
	c.finish("web-2-hook-post", failed)
	c.failedBecause("the post hook failed: exit code 3")
	c.has("web-1 Complete 2 shop:1", "web-2 Failed 0 shop:2")

	c.retry(2)
	c.run(time.Minute)
	c.finish("web-2-hook-post-2", succeeded)
	c.has("web-1 Complete 0 shop:1", "web-2 Complete 2 shop:2")
}

func TestAnIgnoredFailureLetsTheRolloutGoOn(t *testing.T) {
	c := second(t, `{"rollingParams":{"pre":`+podHook("Ignore")+`}}`)
	c.finish("web-2-hook-pre", failed)
	c.run(time.Minute)
	c.has("web-1 Complete 0 shop:1", "web-2 Complete 2 shop:2")
}

func TestARetriedHookBacksOffUntilTheDeadline(t *testing.T) {
	c := second(t, `{"activeDeadlineSeconds":3600,"rollingParams":{"pre":`+podHook("Retry")+`}}`)
	name := "web-2-hook-pre"

	for attempt, seconds := range []int{10, 20, 40, 80, 160, 300, 300} {
		c.finish(name, failed)
		c.run(time.Duration(seconds-1) * time.Second)
		c.wants("")
		c.run(time.Second)

		name = fmt.Sprint("web-2-hook-pre-", attempt+2)
	}

	c.wants(name)
	c.run(time.Hour)
	c.wants("")
	c.failedBecause("still running the pre hook at the deadline of 3600 seconds")
}

func TestTheLogSaysWhyAHookHasNotStarted(t *testing.T) {
	c := second(t, `{"rollingParams":{"pre":`+podHook("Abort")+`}}`)
	rc := c.read("web-2")
	task.Record(rc, "web-2-hook-pre", task.Progress{Phase: corev1.PodPending, Message: "cannot pull"})
	c.putStatus(rc)
	c.run(time.Hour)
	c.says("--> pre: Running hook pod web-2-hook-pre ...", "Waiting: cannot pull", "[log.web-2-hook-pre]")

	c.run(5 * time.Hour)
	c.failedBecause("still running the pre hook at the deadline of 21600 seconds: cannot pull")
}

func TestCancellingStopsAHook(t *testing.T) {
	c := second(t, `{"rollingParams":{"pre":`+podHook("Retry")+`}}`)
	c.edit(controller(2), annotate("cancelled", "true"))
	c.wants("")
	c.has("web-1 Complete 2 shop:1", "web-2 Failed 0 shop:2")
}

func TestAHookOnAMissingContainerFails(t *testing.T) {
	c := second(t, `{"rollingParams":{"pre":{"failurePolicy":"Abort","execNewPod":{"containerName":"db","command":["x"]}}}}`)
	c.failedBecause(`the pre hook failed: the template has no container "db"`)
}

func tagHook(namespace string, tags ...string) string {
	images := make([]string, 0, len(tags))
	for _, tag := range tags {
		images = append(images, fmt.Sprintf(`{"to":{"kind":"ImageStreamTag","namespace":%q,"name":"app:%s"}}`, namespace, tag))
	}

	return `{"failurePolicy":"Abort","tagImages":[` + strings.Join(images, ",") + "]}"
}

func TestHooksTagImages(t *testing.T) {
	c := attached(t, "")
	c.setScale(0) // so that both hooks come in one step
	c.run(time.Minute)
	c.Must(c.Patch(web, `{"spec":{"strategy":{"rollingParams":{"pre":`+tagHook("", "a", "b")+`,"post":`+tagHook("", "c")+`}}}}`))

	for _, pullSpec := range []string{"shop:2", "shop:3"} {
		c.setImage(pullSpec)
		c.run(time.Minute)
		c.shows(events.Key{Resource: image.Streams, Namespace: "default", Name: "app"},
			"status.tags.#.tag", `["a","b","c"]`, "status.tags.#.items.0.dockerImageReference", fmt.Sprintf("[%[1]q,%[1]q,%[1]q]", pullSpec))
		c.shows(web, progress+"reason", "NewReplicationControllerAvailable")
	}
}

func TestAHooksTagHasTheIDOfAnImageFromAStream(t *testing.T) {
	id := "sha256:" + strings.Repeat("a", 64)
	c := attached(t, "")
	c.Must(c.Create(image.Streams, "default", "metadata: {name: built}"))
	c.Must(c.Create("imagestreammappings.image.openshift.io", "default", fmt.Sprintf(
		`{metadata: {name: built}, tag: latest, image: {metadata: {name: %q}, dockerImageReference: "example.com/shop@%[1]s"}}`, id)))
	c.Must(c.Patch(web, `{"spec":{"strategy":{"rollingParams":{"pre":`+tagHook("", "live")+`}},"triggers":[{"type":"ImageChange",
		"imageChangeParams":{"automatic":true,"containerNames":["web"],"from":{"name":"built:latest"}}}]}}`))
	c.run(time.Minute)
	c.shows(events.Key{Resource: image.Streams, Namespace: "default", Name: "app"},
		"status.tags.0.items.0.image", id, "status.tags.0.items.0.dockerImageReference", "example.com/shop@"+id)
}

func TestTaggingInAnotherProjectTakesItsPermission(t *testing.T) {
	c := attached(t, "")
	c.Must(c.Create("namespaces", "", "{metadata: {name: prod}}"))
	c.Must(c.Patch(web, `{"spec":{"strategy":{"rollingParams":{"pre":`+tagHook("prod", "live")+`}}}}`))
	c.setImage("shop:2")
	c.run(time.Minute)

	stream := events.Key{Resource: image.Streams, Namespace: "prod", Name: "app"}
	if c.has("web-1 Complete 2 shop:1", "web-2 Failed 0 shop:2"); c.Get(stream) != nil {
		t.Fatal("the hook wrote to a project that had not let it")
	}

	c.Must(c.Create("rolebindings.rbac.authorization.k8s.io", "prod", `{metadata: {name: promote},
		roleRef: {kind: ClusterRole, name: edit}, subjects: [{kind: ServiceAccount, namespace: default, name: deployer}]}`))
	c.retry(2)
	c.run(time.Minute)
	c.shows(stream, "spec.tags.0.from.name", "shop:2")
}

func TestACustomDeployerHasTheScaleWhileItRuns(t *testing.T) {
	for phase, want := range map[corev1.PodPhase][]string{
		succeeded: {"web-1 Complete 0 shop:1", "web-2 Complete 2 shop:2"},
		failed:    {"web-1 Complete 2 shop:1", "web-2 Failed 0 shop:2"},
	} {
		c := second(t, `{"type":"Custom","customParams":{"image":"deployer:1"}}`)
		if scales := c.wants("web-2-deploy").Scales; !slices.Equal(scales, []string{"web-2", "web-1"}) {
			t.Errorf("it may scale %q", scales)
		}

		c.copies["web-1"].scale, c.copies["web-2"].scale = 1, 1
		c.run(time.Hour)
		c.shows(web, "status.replicas", "2", "status.updatedReplicas", "1")

		c.keepsWithin(2, 4)
		c.finish("web-2-deploy", phase)
		c.has(want...)

		if task.IsLent(c.read("web-1")) || task.IsLent(c.read("web-2")) {
			t.Error("the scale has not been taken back")
		}
	}
}
