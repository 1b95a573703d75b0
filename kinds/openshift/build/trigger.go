package build

import (
	"cmp"
	"slices"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/kinds/typed"
)

// maxPruned is how many builds of each outcome one step deletes.
const maxPruned = 100

// watch is one image trigger of a config.
type watch struct {
	// from has its namespace filled in.
	from   corev1.ObjectReference
	paused bool
	// last is the image that the latest build saw there. The status holds it, since a restore or an apply leaves
	// that alone. The trigger's own field, where objects from 2015 have it, counts until then.
	last buildv1.ImageChangeTriggerStatus
	// current is the image that the build being made takes from there, if any.
	current string
}

func watchesOf(config *buildv1.BuildConfig) (watches []watch) {
	for _, trigger := range config.Spec.Triggers {
		if trigger.Type != buildv1.ImageChangeBuildTriggerType {
			continue
		}

		from := watchedBy(config, trigger.ImageChange)
		if from == nil || from.Kind != image.StreamTag {
			continue
		}

		tag := buildv1.ImageStreamTagReference{Namespace: cmp.Or(from.Namespace, config.Namespace), Name: from.Name}
		found := watch{
			from:   corev1.ObjectReference{Kind: image.StreamTag, Namespace: tag.Namespace, Name: tag.Name},
			paused: trigger.ImageChange.Paused,
			last:   buildv1.ImageChangeTriggerStatus{From: tag, LastTriggeredImageID: trigger.ImageChange.LastTriggeredImageID},
		}

		for _, recorded := range config.Status.ImageChangeTriggers {
			if recorded.From == tag {
				found.last = recorded
			}
		}

		watches = append(watches, found)
	}

	return watches
}

// watchedBy returns the image that a trigger names, or else the strategy's, if any.
func watchedBy(config *buildv1.BuildConfig, trigger *buildv1.ImageChangeTrigger) *corev1.ObjectReference {
	return cmp.Or(trigger.From, strategyOf(&config.Spec.CommonSpec).from)
}

// isOn reports whether a reference made in a namespace is to the watched tag.
func (w *watch) isOn(namespace string, reference *corev1.ObjectReference) bool {
	return reference != nil && cmp.Or(reference.Kind, image.StreamTag) == image.StreamTag &&
		cmp.Or(reference.Namespace, namespace) == w.from.Namespace && reference.Name == w.from.Name
}

func streamTerms(namespace string, references []*corev1.ObjectReference) (terms []kinds.Term) {
	for _, reference := range references {
		if reference == nil {
			continue
		}

		if stream, named := image.StreamOf(namespace, *reference); named {
			terms = append(terms, image.FollowerTerm(stream))
		}
	}

	return terms
}

// configTerms has a config's inputs among its streams, since a trigger that is due waits for those.
func configTerms(record *kinds.Record) []kinds.Term {
	return streamTerms(record.Key.Namespace, imagesOf(typed.Read[buildv1.BuildConfig](record)))
}

// imagesOf returns what a config builds from, and what it watches.
func imagesOf(config *buildv1.BuildConfig) []*corev1.ObjectReference {
	references := inputsOf(&config.Spec.CommonSpec)

	for _, watch := range watchesOf(config) {
		references = append(references, &watch.from)
	}

	return references
}

// stepConfig starts the build that a config's triggers call for, or else deletes those beyond its history limits.
func stepConfig(tx kinds.Transaction, record *kinds.Record) error {
	config := typed.Read[buildv1.BuildConfig](record)

	if causes, why := dueCauses(tx, config); len(causes) > 0 && canStartAlone(tx, config) {
		tx.Explain(why)

		return instantiate(tx, record, &buildv1.BuildRequest{TriggeredBy: causes})
	}

	tx.Explain("The build is beyond its config's history limit.")

	if err := prune(tx, succeeded, record.Key, config.Spec.SuccessfulBuildsHistoryLimit); err != nil {
		return err
	}

	return prune(tx, failed, record.Key, config.Spec.FailedBuildsHistoryLimit)
}

// dueCauses returns the triggers that have something new. One build answers them all.
func dueCauses(view kinds.View, config *buildv1.BuildConfig) (causes []buildv1.BuildTriggerCause, why string) {
	for _, watch := range watchesOf(config) {
		current, err := image.Follow(view, &config.ObjectMeta, watch.from)
		if err != nil || watch.paused || current == watch.last.LastTriggeredImageID {
			continue
		}

		why = cmp.Or(why, "The image "+watch.from.Name+" changed.")
		causes = append(causes, buildv1.BuildTriggerCause{
			Message: "Image change", ImageChangeBuild: &buildv1.ImageChangeCause{ImageID: current, FromRef: &watch.from},
		})
	}

	isConfigChange := func(trigger buildv1.BuildTriggerPolicy) bool {
		return trigger.Type == buildv1.ConfigChangeBuildTriggerType
	}

	if causes == nil && config.Status.LastVersion == 0 && slices.ContainsFunc(config.Spec.Triggers, isConfigChange) {
		return []buildv1.BuildTriggerCause{{Message: "Build configuration change"}}, "The config has had no build yet."
	}

	return causes, why
}

// canStartAlone reports whether a config has all that a build needs, with nobody there to upload or to be refused.
func canStartAlone(view kinds.View, config *buildv1.BuildConfig) bool {
	spec := config.Spec.CommonSpec.DeepCopy()

	return checkOpen(config) == nil && takeBinary(spec, nil) == nil && pinInputs(view, config, spec, nil) == nil
}

// prune deletes a group's oldest builds, down to a limit if there is one.
func prune(tx kinds.Transaction, ended group, config events.Key, limit *int32) error {
	if limit == nil {
		return nil
	}

	builds := slices.SortedFunc(ended.of(tx, config), entry.compare)

	for _, build := range builds[:min(max(0, len(builds)-int(*limit)), maxPruned)] {
		if err := tx.Delete(build.key); err != nil {
			return err
		}
	}

	return nil
}
