package core

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
	"github.com/decklog/decklog/kinds/workload"
)

func replicationControllerKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: corev1.SchemeGroupVersion.WithKind("ReplicationController"),
		Plural:           "replicationcontrollers",
		OrphansByDefault: true,
		ShortNames:       []string{"rc"},
		Categories:       []string{"all"},
		Namespaced:       true,
		Schema: typed.New(typed.Rules[corev1.ReplicationController]{
			Default: defaultReplicationController, Prepare: keepRollout, Validate: validateReplicationController,
		}),
		Generational:   kinds.SpecChanged,
		HasStatus:      true,
		StatusMetadata: kinds.BookkeepingAndLabels,
		Scale:          workload.Scale(workload.PlainSelector),
		Artifacts:      map[string]kinds.Artifact{kinds.LogArtifact: {MaxBytes: kinds.MaxLogBytes, InParts: true}},
		Fields:         kinds.OwnPaths("status.replicas"),
		Columns: append([]kinds.Column{
			kinds.NameColumn(),
			workload.CountColumn("Desired", "The pods that are wanted.", "spec.replicas"),
			workload.CountColumn("Current", "The pods that exist.", "status.replicas"),
			workload.CountColumn("Ready", "The pods that are ready.", "status.readyReplicas"),
			kinds.AgeColumn(),
		}, workload.TemplateColumns(workload.SelectorCell)...),
	}
}

func defaultReplicationController(controller *corev1.ReplicationController) {
	spec := &controller.Spec
	typed.Fill(&spec.Replicas, new(int32(1)))

	if spec.Template == nil {
		return
	}

	if len(spec.Selector) == 0 {
		spec.Selector = spec.Template.Labels
	}

	if len(controller.Labels) == 0 {
		controller.Labels = maps.Clone(spec.Template.Labels)
	}

	workload.DefaultTemplate(spec.Template)
}

// keepRollout ignores what a client writes in the annotation from which the log takes the causes of a rollout's steps.
func keepRollout(ctx kinds.Context, controller, old *corev1.ReplicationController) field.ErrorList {
	if ctx.Command().Action == events.Reconcile {
		return nil
	}

	const name = workload.RolloutAnnotation

	if delete(controller.Annotations, name); old != nil && old.Annotations[name] != "" {
		metav1.SetMetaDataAnnotation(&controller.ObjectMeta, name, old.Annotations[name])
	}

	return nil
}

func validateReplicationController(controller, _ *corev1.ReplicationController) field.ErrorList {
	spec, status, path := &controller.Spec, &controller.Status, field.NewPath("spec")

	template := field.ErrorList{field.Required(path.Child("template"), "")}
	if spec.Template != nil {
		template = workload.ValidateTemplate(path.Child("template"), spec.Template,
			labels.SelectorFromValidatedSet(spec.Selector))
	}

	counts := workload.Counts{
		ObservedGeneration: status.ObservedGeneration,
		Replicas:           status.Replicas,
		Ready:              status.ReadyReplicas,
		Available:          status.AvailableReplicas,
		Subsets:            map[string]int32{"fullyLabeledReplicas": status.FullyLabeledReplicas},
	}

	return slices.Concat(
		typed.NonNegative(path.Child("minReadySeconds"), spec.MinReadySeconds),
		typed.Required(path.Child("selector"), len(spec.Selector)),
		typed.NonNegative(path.Child("replicas"), ptr.Deref(spec.Replicas, 0)),
		template,
		counts.Validate(field.NewPath("status")),
	)
}
