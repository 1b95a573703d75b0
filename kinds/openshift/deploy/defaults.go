package deploy

import (
	"maps"
	"strings"

	appsv1 "github.com/openshift/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/kinds/typed"
	"github.com/decklog/decklog/kinds/workload"
)

const (
	defaultTimeoutSeconds  = 600
	defaultDeadlineSeconds = 6 * 60 * 60
)

func defaultConfig(config *appsv1.DeploymentConfig) {
	spec := &config.Spec

	// An empty list asks for no triggers, and stays.
	if spec.Triggers == nil {
		spec.Triggers = appsv1.DeploymentTriggerPolicies{{Type: appsv1.DeploymentTriggerOnConfigChange}}
	}

	for _, trigger := range imageTriggers(config) {
		defaultImageTrigger(trigger)
	}

	defaultStrategy(&spec.Strategy)

	if spec.Template == nil {
		return
	}

	if len(spec.Selector) == 0 {
		spec.Selector = maps.Clone(spec.Template.Labels)
	}

	workload.DefaultTemplate(spec.Template)

	if containers := spec.Template.Spec.Containers; len(containers) == 1 {
		for _, hook := range hooksOf(&spec.Strategy) {
			defaultHook(hook, containers[0].Name)
		}
	}
}

func defaultImageTrigger(trigger *imageTrigger) {
	from := &trigger.From

	// Manifests of 2015 name a whole stream, under either of the names that it has had.
	if from.Kind == "ImageStream" || from.Kind == "ImageRepository" {
		if from.Kind = image.StreamTag; from.Name != "" && !strings.Contains(from.Name, ":") {
			from.Name += ":latest"
		}
	}

	typed.Fill(&from.Kind, image.StreamTag)
}

func defaultStrategy(strategy *appsv1.DeploymentStrategy) {
	typed.Fill(&strategy.Type, appsv1.DeploymentStrategyTypeRolling)
	typed.Fill(&strategy.ActiveDeadlineSeconds, new(int64(defaultDeadlineSeconds)))
	workload.RoundQuantities(strategy.Resources.Limits, strategy.Resources.Requests)

	if strategy.Type == appsv1.DeploymentStrategyTypeRolling {
		typed.Fill(&strategy.RollingParams, &appsv1.RollingDeploymentStrategyParams{})
	}

	if strategy.Type == appsv1.DeploymentStrategyTypeRecreate {
		typed.Fill(&strategy.RecreateParams, &appsv1.RecreateDeploymentStrategyParams{})
	}

	if rolling := strategy.RollingParams; rolling != nil {
		typed.Fill(&rolling.IntervalSeconds, new(int64(1)))
		typed.Fill(&rolling.UpdatePeriodSeconds, new(int64(1)))
		typed.Fill(&rolling.TimeoutSeconds, new(int64(defaultTimeoutSeconds)))
		typed.Fill(&rolling.MaxUnavailable, new(intstr.FromString("25%")))
		typed.Fill(&rolling.MaxSurge, new(intstr.FromString("25%")))
	}

	if recreate := strategy.RecreateParams; recreate != nil {
		typed.Fill(&recreate.TimeoutSeconds, new(int64(defaultTimeoutSeconds)))
	}
}

func defaultHook(hook *appsv1.LifecycleHook, onlyContainer string) {
	if hook == nil {
		return
	}

	if hook.ExecNewPod != nil {
		typed.Fill(&hook.ExecNewPod.ContainerName, onlyContainer)
	}

	for i := range hook.TagImages {
		typed.Fill(&hook.TagImages[i].ContainerName, onlyContainer)
	}
}

// hooksOf returns each of a strategy's hooks, or nil for one that is not set.
func hooksOf(strategy *appsv1.DeploymentStrategy) (hooks []*appsv1.LifecycleHook) {
	if rolling := strategy.RollingParams; rolling != nil {
		hooks = append(hooks, rolling.Pre, rolling.Post)
	}

	if recreate := strategy.RecreateParams; recreate != nil {
		hooks = append(hooks, recreate.Pre, recreate.Mid, recreate.Post)
	}

	return hooks
}
