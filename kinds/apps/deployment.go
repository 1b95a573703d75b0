package apps

import (
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/attachment"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/kinds/typed"
	"github.com/decklog/decklog/kinds/workload"
)

func deploymentKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: appsv1.SchemeGroupVersion.WithKind("Deployment"),
		Plural:           "deployments",
		ShortNames:       []string{"deploy"},
		Categories:       []string{"all"},
		Namespaced:       true,
		Schema: deploymentSchema{
			Schema:    typed.New(typed.Rules[appsv1.Deployment]{Default: defaultDeployment, Validate: validateDeployment}),
			following: typed.New(typed.Rules[appsv1.Deployment]{Prepare: prepareDeployment, Validate: validateDeployment}),
		},
		// Annotations count because a Deployment's controller hands them on to its ReplicaSets.
		Generational: func(object, old *kinds.Object) bool {
			return kinds.ContentChanged(object, old) || !maps.Equal(object.Annotations, old.Annotations)
		},
		HasStatus:      true,
		StatusMetadata: kinds.Bookkeeping,
		Scale:          workload.Scale(scaleSelector),
		Index:          followedStreams,
		Reconciler: &kinds.Reconciler{
			Actor: "system:image-trigger-controller", Step: followTags,
			Wakes: map[string]func(kinds.View, *kinds.Record) []events.Key{image.Streams: image.FollowersAmong(deployments)},
		},
		Columns: append([]kinds.Column{
			kinds.NameColumn(),
			kinds.StringColumn("Ready", "The pods that are ready, of those wanted.", func(record *kinds.Record) string {
				return fmt.Sprintf("%d/%d", record.Get("status.readyReplicas").Int(), record.Get("spec.replicas").Int())
			}),
			workload.CountColumn("Up-to-date", "The pods of the current template.", "status.updatedReplicas").DeclaredAsString(),
			workload.CountColumn("Available", "The pods that are available.", "status.availableReplicas").DeclaredAsString(),
			kinds.AgeColumn(),
		}, workload.TemplateColumns(selectorCell)...),
	}
}

func scaleSelector(object *kinds.Object) string {
	deployment, err := typed.Load[appsv1.Deployment](object)
	if err != nil {
		return ""
	}

	return metav1.FormatLabelSelector(deployment.Spec.Selector)
}

func selectorCell(record *kinds.Record) string {
	var selector metav1.LabelSelector
	if err := json.Unmarshal([]byte(record.Get("spec.selector").Raw), &selector); err != nil {
		return "<invalid>"
	}

	return metav1.FormatLabelSelector(&selector)
}

func defaultDeployment(deployment *appsv1.Deployment) {
	spec := &deployment.Spec

	typed.Fill(&spec.Replicas, new(int32(1)))
	typed.Fill(&spec.RevisionHistoryLimit, new(int32(10)))
	typed.Fill(&spec.ProgressDeadlineSeconds, new(int32(600)))
	typed.Fill(&spec.Strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)

	if spec.Strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		typed.Fill(&spec.Strategy.RollingUpdate, &appsv1.RollingUpdateDeployment{})
		typed.Fill(&spec.Strategy.RollingUpdate.MaxUnavailable, new(intstr.FromString("25%")))
		typed.Fill(&spec.Strategy.RollingUpdate.MaxSurge, new(intstr.FromString("25%")))
	}

	workload.DefaultTemplate(&spec.Template)
}

// warnIfAttached speaks up where pods are expected, since oc and today's templates make Deployments unless told otherwise.
func warnIfAttached(ctx kinds.Context, project string) {
	if _, attached := attachment.Of(ctx, project); attached {
		ctx.Warn("Deployments are not carried to the project's cluster, so this one starts no pods: " +
			"use a DeploymentConfig, as `oc new-app --as-deployment-config` does")
	}
}

func validateDeployment(deployment, old *appsv1.Deployment) field.ErrorList {
	spec, path := &deployment.Spec, field.NewPath("spec")
	selector, problems := parseSelector(path.Child("selector"), spec.Selector)

	if old != nil {
		problems = append(problems,
			apivalidation.ValidateImmutableField(spec.Selector, old.Spec.Selector, path.Child("selector"))...)
	}

	deadline := ptr.Deref(spec.ProgressDeadlineSeconds, 0)

	return slices.Concat(
		typed.NonNegative(path.Child("replicas"), ptr.Deref(spec.Replicas, 0)),
		problems,
		workload.ValidateTemplate(path.Child("template"), &spec.Template, selector),
		validateStrategy(path.Child("strategy"), &spec.Strategy),
		typed.NonNegative(path.Child("minReadySeconds"), spec.MinReadySeconds),
		typed.NonNegative(path.Child("revisionHistoryLimit"), ptr.Deref(spec.RevisionHistoryLimit, 0)),
		typed.If(deadline <= spec.MinReadySeconds,
			field.Invalid(path.Child("progressDeadlineSeconds"), deadline, "must be greater than minReadySeconds")),
		validateStatus(field.NewPath("status"), &deployment.Status),
	)
}

// parseSelector returns a selector that matches anything in place of a malformed one, so that it is reported once.
func parseSelector(path *field.Path, stated *metav1.LabelSelector) (labels.Selector, field.ErrorList) {
	if stated == nil {
		return labels.Nothing(), field.ErrorList{field.Required(path, "")}
	}

	problems := metavalidation.ValidateLabelSelector(stated, metavalidation.LabelSelectorValidationOptions{}, path)

	selector, err := metav1.LabelSelectorAsSelector(stated)
	if err != nil {
		return labels.Everything(), append(problems, field.Invalid(path, stated, "invalid label selector"))
	}

	return selector, append(problems,
		typed.If(selector.Empty(), field.Invalid(path, stated, "empty selector is invalid for deployment"))...)
}

func validateStrategy(path *field.Path, strategy *appsv1.DeploymentStrategy) field.ErrorList {
	rolling := path.Child("rollingUpdate")

	switch strategy.Type {
	case appsv1.RecreateDeploymentStrategyType:
		return typed.If(strategy.RollingUpdate != nil,
			field.Forbidden(rolling, "may not be specified when strategy `type` is 'Recreate'"))
	case appsv1.RollingUpdateDeploymentStrategyType:
		return workload.ValidatePace(rolling, strategy.RollingUpdate.MaxUnavailable, strategy.RollingUpdate.MaxSurge)
	default:
		return typed.OneOf(path, strategy.Type,
			appsv1.RecreateDeploymentStrategyType, appsv1.RollingUpdateDeploymentStrategyType)
	}
}

func validateStatus(path *field.Path, status *appsv1.DeploymentStatus) field.ErrorList {
	counts := workload.Counts{
		ObservedGeneration: status.ObservedGeneration,
		Replicas:           status.Replicas,
		Ready:              status.ReadyReplicas,
		Available:          status.AvailableReplicas,
		Subsets:            map[string]int32{"updatedReplicas": status.UpdatedReplicas},
	}

	return append(counts.Validate(path), typed.NonNegative(path.Child("unavailableReplicas"), status.UnavailableReplicas)...)
}
