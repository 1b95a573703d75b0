package deploy

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/image"
)

type imageTrigger = appsv1.DeploymentTriggerImageChangeParams

func imageTriggers(config *appsv1.DeploymentConfig) (triggers []*imageTrigger) {
	for _, trigger := range config.Spec.Triggers {
		if trigger.Type == appsv1.DeploymentTriggerOnImageChange && trigger.ImageChangeParams != nil {
			triggers = append(triggers, trigger.ImageChangeParams)
		}
	}

	return triggers
}

// tagOf is what makes a trigger the same one in another version of its config.
func tagOf(trigger *imageTrigger) string { return trigger.From.Namespace + "/" + trigger.From.Name }

// lastImages maps each tag that a config follows to the image that it last took from there, if any.
func lastImages(config *appsv1.DeploymentConfig) map[string]string {
	images := map[string]string{}
	if config == nil {
		return images
	}

	for _, trigger := range imageTriggers(config) {
		images[tagOf(trigger)] = cmp.Or(images[tagOf(trigger)], trigger.LastTriggeredImage)
	}

	return images
}

// containersOf returns the containers of a template by name, those that initialize it included.
func containersOf(template *corev1.PodTemplateSpec) map[string]*corev1.Container {
	byName := map[string]*corev1.Container{}
	if template == nil {
		return byName
	}

	for _, list := range [][]corev1.Container{template.Spec.InitContainers, template.Spec.Containers} {
		for i := range list {
			byName[list[i].Name] = &list[i]
		}
	}

	return byName
}

// isBlank allows for the single space that manifests use to get past a check for a missing image.
func isBlank(pullSpec string) bool { return strings.TrimSpace(pullSpec) == "" }

// takeImage puts an image in a trigger's containers, and reports whether that changed the config.
func takeImage(config *appsv1.DeploymentConfig, trigger *imageTrigger, pullSpec string) bool {
	changed, containers := trigger.LastTriggeredImage != pullSpec, containersOf(config.Spec.Template)
	trigger.LastTriggeredImage = pullSpec

	for _, name := range trigger.ContainerNames {
		if container := containers[name]; container != nil && container.Image != pullSpec {
			container.Image, changed = pullSpec, true
		}
	}

	return changed
}

// awaited returns a trigger without whose image nothing can be rolled out, or nil. Before the first version, that
// is any that has not fired, since what its containers name until then is a placeholder.
func awaited(config *appsv1.DeploymentConfig) *imageTrigger {
	containers := containersOf(config.Spec.Template)
	lacksImage := func(name string) bool { return containers[name] != nil && isBlank(containers[name].Image) }

	for _, trigger := range imageTriggers(config) {
		if trigger.LastTriggeredImage == "" &&
			(config.Status.LatestVersion == 0 || slices.ContainsFunc(trigger.ContainerNames, lacksImage)) {
			return trigger
		}
	}

	return nil
}

// followedStreams indexes a config by the streams of its triggers.
func followedStreams(record *kinds.Record) (terms []kinds.Term) {
	for _, from := range record.Get("spec.triggers.#.imageChangeParams.from").Array() {
		tag := corev1.ObjectReference{Kind: from.Get("kind").Str, Namespace: from.Get("namespace").Str, Name: from.Get("name").Str}

		if stream, ok := image.StreamOf(record.Key.Namespace, tag); ok {
			terms = append(terms, image.FollowerTerm(stream))
		}
	}

	return terms
}
