package deploy

import (
	"fmt"
	"slices"

	appsv1 "github.com/openshift/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/kinds/typed"
	"github.com/decklog/decklog/kinds/workload"
)

// maxTriggers bounds the streams that each step reads.
const maxTriggers = 100

func validateConfig(config, _ *appsv1.DeploymentConfig) field.ErrorList {
	spec, path := &config.Spec, field.NewPath("spec")
	timeout := timeoutOf(&spec.Strategy)

	return slices.Concat(
		typed.If(len(spec.Triggers) > maxTriggers, field.TooMany(path.Child("triggers"), len(spec.Triggers), maxTriggers)),
		typed.Each(path.Child("triggers"), spec.Triggers, validateTrigger),
		validateStrategy(path.Child("strategy"), &spec.Strategy),
		typed.NonNegative(path.Child("replicas"), spec.Replicas),
		typed.NonNegative(path.Child("revisionHistoryLimit"), ptr.Deref(spec.RevisionHistoryLimit, 0)),
		typed.NonNegative(path.Child("minReadySeconds"), spec.MinReadySeconds),
		typed.If(timeout > 0 && int64(spec.MinReadySeconds) >= timeout, field.Invalid(path.Child("minReadySeconds"),
			spec.MinReadySeconds, fmt.Sprintf("must be less than the strategy's timeout of %d seconds", timeout))),
		typed.Required(path.Child("selector"), len(spec.Selector)),
		validateTemplate(path.Child("template"), config),
		validateStatus(field.NewPath("status"), &config.Status),
	)
}

// validateTemplate lets a container go without an image if a trigger is to fill that in.
func validateTemplate(path *field.Path, config *appsv1.DeploymentConfig) field.ErrorList {
	if config.Spec.Template == nil {
		return field.ErrorList{field.Required(path, "")}
	}

	template := podTemplateOf(config)
	containers := containersOf(template)

	for _, container := range containers {
		if isBlank(container.Image) {
			container.Image = ""
		}
	}

	for _, trigger := range imageTriggers(config) {
		for _, name := range trigger.ContainerNames {
			if container := containers[name]; container != nil {
				container.Image = "triggered"
			}
		}
	}

	return workload.ValidateTemplate(path, template, labels.SelectorFromValidatedSet(config.Spec.Selector))
}

func validateTrigger(path *field.Path, trigger *appsv1.DeploymentTriggerPolicy) field.ErrorList {
	params, paramsPath := trigger.ImageChangeParams, path.Child("imageChangeParams")

	switch {
	case trigger.Type != appsv1.DeploymentTriggerOnImageChange:
		return validateChoice(path.Child("type"), trigger.Type,
			appsv1.DeploymentTriggerOnConfigChange, appsv1.DeploymentTriggerOnImageChange)
	case params == nil:
		return field.ErrorList{field.Required(paramsPath, "")}
	default:
		return slices.Concat(
			image.ValidateReference(paramsPath.Child("from"), &params.From, image.StreamTag),
			typed.Required(paramsPath.Child("containerNames"), len(params.ContainerNames)),
		)
	}
}

func validateChoice[T ~string](path *field.Path, value T, allowed ...T) field.ErrorList {
	return append(typed.Required(path, value), typed.OneOf(path, value, allowed...)...)
}

func validateStrategy(path *field.Path, strategy *appsv1.DeploymentStrategy) field.ErrorList {
	return slices.Concat(
		typed.OneOf(path.Child("type"), strategy.Type,
			appsv1.DeploymentStrategyTypeCustom, appsv1.DeploymentStrategyTypeRecreate, appsv1.DeploymentStrategyTypeRolling),
		validateCustom(path.Child("customParams"), strategy),
		typed.IfSet(path.Child("rollingParams"), strategy.RollingParams, validateRolling),
		typed.IfSet(path.Child("recreateParams"), strategy.RecreateParams, validateRecreate),
		workload.ValidateResources(path.Child("resources"), &strategy.Resources),
		metavalidation.ValidateLabels(strategy.Labels, path.Child("labels")),
		apivalidation.ValidateAnnotations(strategy.Annotations, path.Child("annotations")),
		typed.IfSet(path.Child("activeDeadlineSeconds"), strategy.ActiveDeadlineSeconds, validateSeconds),
	)
}

// validateCustom asks for an image under the Custom strategy only: the others may just add to their own deployer.
func validateCustom(path *field.Path, strategy *appsv1.DeploymentStrategy) field.ErrorList {
	params := ptr.Deref(strategy.CustomParams, appsv1.CustomDeploymentStrategyParams{})

	return slices.Concat(
		typed.If(strategy.Type == appsv1.DeploymentStrategyTypeCustom && params.Image == "",
			field.Required(path.Child("image"), "the Custom strategy runs this image")),
		typed.Each(path.Child("environment"), params.Environment, workload.ValidateVariable),
	)
}

func validateRolling(path *field.Path, params *appsv1.RollingDeploymentStrategyParams) field.ErrorList {
	return slices.Concat(
		validateSeconds(path.Child("intervalSeconds"), params.IntervalSeconds),
		validateSeconds(path.Child("updatePeriodSeconds"), params.UpdatePeriodSeconds),
		validateSeconds(path.Child("timeoutSeconds"), params.TimeoutSeconds),
		workload.ValidatePace(path, params.MaxUnavailable, params.MaxSurge),
		typed.IfSet(path.Child("pre"), params.Pre, validateHook),
		typed.IfSet(path.Child("post"), params.Post, validateHook),
	)
}

func validateRecreate(path *field.Path, params *appsv1.RecreateDeploymentStrategyParams) field.ErrorList {
	return slices.Concat(
		validateSeconds(path.Child("timeoutSeconds"), params.TimeoutSeconds),
		typed.IfSet(path.Child("pre"), params.Pre, validateHook),
		typed.IfSet(path.Child("mid"), params.Mid, validateHook),
		typed.IfSet(path.Child("post"), params.Post, validateHook),
	)
}

func validateSeconds(path *field.Path, seconds *int64) field.ErrorList {
	return typed.If(*seconds < 1, field.Invalid(path, *seconds, "must be greater than 0"))
}

// timeoutOf returns how long a strategy waits for pods, or zero if that is up to a custom deployer.
func timeoutOf(strategy *appsv1.DeploymentStrategy) int64 {
	switch strategy.Type {
	case appsv1.DeploymentStrategyTypeRolling:
		return *strategy.RollingParams.TimeoutSeconds
	case appsv1.DeploymentStrategyTypeRecreate:
		return *strategy.RecreateParams.TimeoutSeconds
	default:
		return 0
	}
}

func validateHook(path *field.Path, hook *appsv1.LifecycleHook) field.ErrorList {
	runs, tags := hook.ExecNewPod != nil, len(hook.TagImages) > 0

	return slices.Concat(
		validateChoice(path.Child("failurePolicy"), hook.FailurePolicy, appsv1.LifecycleHookFailurePolicyAbort,
			appsv1.LifecycleHookFailurePolicyIgnore, appsv1.LifecycleHookFailurePolicyRetry),
		typed.If(!runs && !tags, field.Required(path.Child("execNewPod"), "a hook needs either this or tagImages")),
		typed.If(runs && tags, field.Forbidden(path.Child("tagImages"), "may not be set together with execNewPod")),
		typed.IfSet(path.Child("execNewPod"), hook.ExecNewPod, validateHookPod),
		typed.Each(path.Child("tagImages"), hook.TagImages, validateHookTag),
	)
}

func validateHookPod(path *field.Path, pod *appsv1.ExecNewPodHook) field.ErrorList {
	return slices.Concat(
		typed.Required(path.Child("command"), len(pod.Command)),
		typed.Required(path.Child("containerName"), pod.ContainerName),
		typed.Each(path.Child("env"), pod.Env, workload.ValidateVariable),
		typed.Each(path.Child("volumes"), pod.Volumes, func(path *field.Path, name *string) field.ErrorList {
			return typed.Required(path, *name)
		}),
	)
}

func validateHookTag(path *field.Path, tag *appsv1.TagImageHook) field.ErrorList {
	return slices.Concat(
		typed.Required(path.Child("containerName"), tag.ContainerName),
		image.ValidateReference(path.Child("to"), &tag.To, image.StreamTag),
	)
}

func validateStatus(path *field.Path, status *appsv1.DeploymentConfigStatus) field.ErrorList {
	counts := workload.Counts{
		ObservedGeneration: status.ObservedGeneration,
		Replicas:           status.Replicas,
		Ready:              status.ReadyReplicas,
		Available:          status.AvailableReplicas,
		Subsets:            map[string]int32{"updatedReplicas": status.UpdatedReplicas},
	}

	return append(counts.Validate(path), typed.NonNegative(path.Child("unavailableReplicas"), status.UnavailableReplicas)...)
}

// advise points out what is valid and yet will not work.
func advise(config *appsv1.DeploymentConfig) (warnings []string) {
	if len(controllerName(config.Name, config.Status.LatestVersion+1)) > content.LabelValueMaxLength {
		warnings = append(warnings, fmt.Sprintf("metadata.name: too long to roll out, since NAME-VERSION "+
			"becomes a label, which holds %d characters", content.LabelValueMaxLength))
	}

	if template := config.Spec.Template; template != nil && template.Spec.ActiveDeadlineSeconds != nil {
		warnings = append(warnings, "spec.template.spec.activeDeadlineSeconds: has no effect on pods that are always restarted")
	}

	if strategy := &config.Spec.Strategy; strategy.Type != appsv1.DeploymentStrategyTypeCustom && strategy.CustomParams != nil {
		warnings = append(warnings, "spec.strategy.customParams: has no effect unless the type is Custom")
	}

	containers := containersOf(config.Spec.Template)

	for _, trigger := range imageTriggers(config) {
		for _, name := range trigger.ContainerNames {
			if containers[name] == nil {
				warnings = append(warnings, fmt.Sprintf("the trigger on %s names no container of the template: %q",
					trigger.From.Name, name))
			}
		}
	}

	return warnings
}
