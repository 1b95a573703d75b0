package deploy

import (
	"strings"

	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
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
func isBlank(image string) bool { return strings.TrimSpace(image) == "" }
