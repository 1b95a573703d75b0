package deploy

import (
	"slices"

	appsv1 "github.com/openshift/api/apps/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/image"
)

// The cause of a version that someone asked for, and the words that `oc rollout history` shows for each cause.
const (
	manual = "Manual"

	manualChange = "manual change"
	configChange = "config change"
	imageChange  = "image change"
)

// fireTriggers changes a config as its triggers call for, and returns why, or nothing if it is unchanged. The stream
// is the last that brought an image, if any did.
func fireTriggers(
	view kinds.View, config *appsv1.DeploymentConfig, versions history,
) (intent events.Type, stream *kinds.Record) {
	if config.Spec.Paused {
		return "", nil
	}

	var moved []*imageTrigger

	for _, trigger := range imageTriggers(config) {
		if !followsByItself(config, trigger) {
			continue
		}

		// A tag that has no image yet is waited for. One that has lost its image, or is now closed, changes nothing.
		pullSpec, err := image.Follow(view, &config.ObjectMeta, trigger.From)
		if err == nil && pullSpec != trigger.LastTriggeredImage {
			takeImage(config, trigger, pullSpec)
			intent, moved = ImageResolved, append(moved, trigger)

			key, _ := image.StreamOf(config.Namespace, trigger.From)
			if found := view.Get(key); stream == nil || found.Position > stream.Position {
				stream = found
			}
		}
	}

	details := dueRollout(config, versions, moved)
	if details == nil {
		return intent, stream
	}

	beginVersion(view, config, details)

	if len(moved) > 0 {
		return ImageTriggered, stream
	}

	return ConfigTriggered, nil
}

// dueRollout returns why a config needs a new version now that some triggers have brought new images, or nil if it
// does not. A template that has just been rolled out is never rolled out again, however it came to be.
func dueRollout(config *appsv1.DeploymentConfig, versions history, moved []*imageTrigger) *appsv1.DeploymentDetails {
	if len(moved) == 0 && !hasConfigTrigger(config) || awaited(config) != nil {
		return nil
	}

	// A version that has no ReplicationController yet is about to get one, of the template as it is now.
	if number := config.Status.LatestVersion; number > 0 {
		if latest := versions.find(number); latest == nil || latest.hasTemplateOf(config) {
			return nil
		}
	}

	return detailsOf(moved)
}

// followsByItself is also true of a manual trigger when the first version is due, since that needs every image.
func followsByItself(config *appsv1.DeploymentConfig, trigger *imageTrigger) bool {
	return trigger.Automatic || config.Status.LatestVersion == 0 && hasConfigTrigger(config)
}

func hasConfigTrigger(config *appsv1.DeploymentConfig) bool {
	return slices.ContainsFunc(config.Spec.Triggers, func(trigger appsv1.DeploymentTriggerPolicy) bool {
		return trigger.Type == appsv1.DeploymentTriggerOnConfigChange
	})
}

// detailsOf puts a version down to the triggers that brought new images, or else to a change of the config.
func detailsOf(moved []*imageTrigger) *appsv1.DeploymentDetails {
	if len(moved) == 0 {
		return because(appsv1.DeploymentTriggerOnConfigChange, configChange)
	}

	details := &appsv1.DeploymentDetails{Message: imageChange}

	for _, trigger := range moved {
		details.Causes = append(details.Causes, appsv1.DeploymentCause{
			Type: appsv1.DeploymentTriggerOnImageChange, ImageTrigger: &appsv1.DeploymentCauseImageTrigger{From: trigger.From},
		})
	}

	return details
}

func because(cause appsv1.DeploymentTriggerType, message string) *appsv1.DeploymentDetails {
	return &appsv1.DeploymentDetails{Message: message, Causes: []appsv1.DeploymentCause{{Type: cause}}}
}

// beginVersion raises latestVersion. It passes over the versions that an earlier config of the same name left
// behind, whose ReplicationControllers are not this one's to replace.
func beginVersion(view kinds.View, config *appsv1.DeploymentConfig, details *appsv1.DeploymentDetails) {
	status := &config.Status

	for record := range view.Scan(controllersWith(config, kinds.LabelTerm(configLabel, config.Name))) {
		if name, number := splitName(record.Key.Name); name == config.Name {
			status.LatestVersion = max(status.LatestVersion, number)
		}
	}

	status.LatestVersion++
	status.Details = details
}
