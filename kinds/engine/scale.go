package engine

import (
	"cmp"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

// ScaleKind is never stored. A write to the scale subresource is decided on a Scale, and carried over.
var ScaleKind = &kinds.Kind{
	GroupVersionKind: autoscalingv1.SchemeGroupVersion.WithKind("Scale"),
	Plural:           "scales",
	Namespaced:       true,
	Schema:           typed.New(typed.Rules[autoscalingv1.Scale]{}),
	Columns: []kinds.Column{
		kinds.NameColumn(),
		kinds.IntegerColumn("Desired", "How many replicas are wanted.",
			func(record *kinds.Record) int64 { return record.Get("spec.replicas").Int() }),
		kinds.IntegerColumn("Available", "How many there are.",
			func(record *kinds.Record) int64 { return record.Get("status.replicas").Int() }),
		kinds.AgeColumn(),
	},
}

// payloadKind returns what the payload of a write to an object of a kind is.
func (t *transaction) payloadKind(kind *kinds.Kind) *kinds.Kind {
	if t.command.Subresource == kinds.ScaleSubresource {
		return ScaleKind
	}

	return cmp.Or(kind.Requests[t.command.Subresource], kind)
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

	wanted, err := t.propose(kind, current)
	if err != nil {
		return err
	}

	replicas, _, err := unstructured.NestedInt64(wanted.Content, "spec", "replicas")
	if err != nil {
		return err
	}

	// A custom kind's own schema has the first word on its counts.
	if replicas < 0 && kind.Schema.New() != nil {
		return invalid(ScaleKind, old.Name, typed.NonNegative(field.NewPath("spec", "replicas"), replicas))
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
