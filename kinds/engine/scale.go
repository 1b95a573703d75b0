package engine

import (
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

// scaleKind is never stored. A write to the scale subresource is decided on a Scale, and carried over.
var scaleKind = &kinds.Kind{
	GroupVersionKind: autoscalingv1.SchemeGroupVersion.WithKind("Scale"),
	Plural:           "scales",
	Namespaced:       true,
	Schema:           typed.New(typed.Rules[autoscalingv1.Scale]{Merging: managedfields.NewDeducedTypeConverter}),
}

func (t *transaction) scale(kind *kinds.Kind, old *kinds.Object) error {
	current, err := kind.Scale.Of(old)
	if err != nil {
		return err
	}

	owners := replicaOwners(kind, old)
	if current.ManagedFields, err = owners.ToSubresource(); err != nil {
		return err
	}

	wanted, err := t.propose(scaleKind, current)
	if err != nil {
		return err
	}

	replicas, _, err := unstructured.NestedInt64(wanted.Content, "spec", "replicas")
	if err != nil {
		return err
	}

	problems := apivalidation.ValidateNonnegativeField(replicas, field.NewPath("spec", "replicas"))
	if err := invalid(scaleKind, old.Name, problems); err != nil {
		return err
	}

	object := old.Clone()
	object.Content = runtime.DeepCopyJSON(old.Content)

	if wanted.ResourceVersion != "" {
		object.ResourceVersion = wanted.ResourceVersion
	}

	if err := unstructured.SetNestedField(object.Content, replicas, kind.Scale.SpecReplicas...); err != nil {
		return apierrors.NewBadRequest(err.Error())
	}

	if object.ManagedFields, err = owners.ToParent(wanted.ManagedFields); err != nil {
		return err
	}

	return t.admitChange(kind, object, old, events.Scaled)
}

// replicaOwners translates ownership of the replica count between an object and its Scale.
func replicaOwners(kind *kinds.Kind, object *kinds.Object) *managedfields.ScaleHandler {
	path := make(fieldpath.Path, len(kind.Scale.SpecReplicas))
	for i, name := range kind.Scale.SpecReplicas {
		path[i].FieldName = &name
	}

	// Entries of a version that is not listed would be dropped.
	paths := managedfields.ResourcePathMappings{kind.APIVersion(): path}
	for _, entry := range object.ManagedFields {
		paths[entry.APIVersion] = path
	}

	return managedfields.NewScaleHandler(object.ManagedFields, kind.GroupVersion(), paths)
}
