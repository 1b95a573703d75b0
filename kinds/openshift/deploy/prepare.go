package deploy

import (
	"cmp"
	"fmt"
	"maps"

	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/kinds/typed"
)

const defaultHistoryLimit = 10

func prepareConfig(ctx kinds.Context, config, old *appsv1.DeploymentConfig) field.ErrorList {
	command := ctx.Command()

	tags := make([]*corev1.ObjectReference, 0, len(config.Spec.Triggers))

	for _, trigger := range imageTriggers(config) {
		typed.Fill(&trigger.From.Namespace, config.Namespace)
		tags = append(tags, &trigger.From)
	}

	if old == nil {
		image.KeepSponsors(ctx, &config.ObjectMeta, nil, tags)
		prepareNew(command, config)

		return nil
	}

	image.KeepSponsors(ctx, &config.ObjectMeta, &old.ObjectMeta, tags)

	// The rest is for what clients write. A step, or a request posted to the config, knows what it is doing.
	if command.Action == events.Reconcile || command.Action == events.Create {
		return nil
	}

	keepTriggeredImages(ctx, config, old)

	// A client of the old paths does not know of the limit, and so does not mean to lift it.
	if command.Legacy {
		typed.Fill(&config.Spec.RevisionHistoryLimit, old.Spec.RevisionHistoryLimit)
	} else if old.Spec.RevisionHistoryLimit != nil {
		typed.Fill(&config.Spec.RevisionHistoryLimit, new(int32(defaultHistoryLimit)))
	}

	rise := config.Status.LatestVersion - old.Status.LatestVersion

	return typed.If(rise != 0 && rise != 1, field.Invalid(field.NewPath("status", "latestVersion"),
		config.Status.LatestVersion, fmt.Sprintf("must stay at %d or rise by exactly one", old.Status.LatestVersion)))
}

// prepareNew forgets what a manifest that was exported from elsewhere says has happened there.
func prepareNew(command *events.Command, config *appsv1.DeploymentConfig) {
	if command.Action == events.Restore {
		config.Status = versionStatus(config)

		return
	}

	config.Status = appsv1.DeploymentConfigStatus{}

	for _, trigger := range imageTriggers(config) {
		trigger.LastTriggeredImage = ""
	}

	if !command.Legacy {
		typed.Fill(&config.Spec.RevisionHistoryLimit, new(int32(defaultHistoryLimit)))
	}
}

// versionStatus is the part of a status that says which version is the latest and why, and nothing of its rollout.
func versionStatus(config *appsv1.DeploymentConfig) appsv1.DeploymentConfigStatus {
	return appsv1.DeploymentConfigStatus{LatestVersion: config.Status.LatestVersion, Details: config.Status.Details}
}

// keepTriggeredImages is what makes applying a manifest again change nothing. A write that leaves out a trigger's
// lastTriggeredImage does not know that it has fired, so its images for those containers are only placeholders.
func keepTriggeredImages(ctx kinds.Context, config, old *appsv1.DeploymentConfig) {
	containers, fired, held := containersOf(config.Spec.Template), lastImages(old), heldImages(old)

	for _, trigger := range imageTriggers(config) {
		unaware := trigger.LastTriggeredImage == ""
		if typed.Fill(&trigger.LastTriggeredImage, fired[tagOf(trigger)]); trigger.LastTriggeredImage == "" {
			continue
		}

		for _, name := range trigger.ContainerNames {
			container, kept := containers[name], held[follower{name, tagOf(trigger)}]
			joins := kept == "" && trigger.Automatic

			if container == nil || !unaware && !joins && !isBlank(container.Image) {
				continue
			}

			if kept = cmp.Or(kept, trigger.LastTriggeredImage); !isBlank(container.Image) && container.Image != kept {
				ctx.Warn(fmt.Sprintf("container %q follows the tag %s, so its image is %q", name, trigger.From.Name, kept))
			}

			container.Image = kept
		}
	}
}

type follower struct{ container, tag string }

// heldImages returns the image of each container whose trigger has fired.
func heldImages(config *appsv1.DeploymentConfig) map[follower]string {
	containers, images := containersOf(config.Spec.Template), map[follower]string{}

	for _, trigger := range imageTriggers(config) {
		for _, name := range trigger.ContainerNames {
			if container := containers[name]; container != nil && trigger.LastTriggeredImage != "" {
				images[follower{name, tagOf(trigger)}] = container.Image
			}
		}
	}

	return images
}

// raiseVersion lets a write to the object itself start a rollout, as clients did before there was a subresource
// for that. Any other number is what a manifest happens to hold, except on the old paths, which refused it.
func raiseVersion(command *events.Command, sentStatus, storedStatus document.Tree) document.Tree {
	sent, stored := versionIn(sentStatus), versionIn(storedStatus)
	if sent == stored || sent != stored+1 && (!command.Legacy || sent == 0) {
		return storedStatus
	}

	status := maps.Clone(storedStatus)
	status["latestVersion"], status["details"] = sent, sentStatus["details"]

	// Details that came along with the rest of the object are those of the version before.
	if status["details"] == nil || document.Equal(status["details"], storedStatus["details"]) {
		status["details"] = document.Tree{"message": manualChange, "causes": []document.Value{document.Tree{"type": manual}}}
	}

	return status
}

func versionIn(status document.Value) int64 {
	fields, _ := status.(document.Tree)
	version, _ := fields["latestVersion"].(int64)

	return version
}

func startsGeneration(object, old *kinds.Object) bool {
	return !document.Equal(object.Content["spec"], old.Content["spec"]) ||
		versionIn(object.Content["status"]) != versionIn(old.Content["status"])
}

// guardTriggers asks about the tags that a write adds. Triggers then fire for as long as [image.Follow] lets them.
func guardTriggers(ctx kinds.Context, _ *kinds.Kind, object, oldObject *kinds.Object) error {
	config, err := typed.Load[appsv1.DeploymentConfig](object)
	if err != nil {
		return err
	}

	old, err := typed.Load[appsv1.DeploymentConfig](oldObject)
	if err != nil {
		return err
	}

	followed := lastImages(old)

	for _, trigger := range imageTriggers(config) {
		if _, known := followed[tagOf(trigger)]; known {
			continue
		}

		if err := image.AuthorizeUse(ctx, config.Namespace, trigger.From); err != nil {
			return err
		}
	}

	return nil
}
