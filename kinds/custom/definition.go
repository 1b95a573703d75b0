// Package custom declares CustomResourceDefinition, and makes kinds of the definitions that users store.
package custom

import (
	"slices"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/client/applyconfiguration"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	mergetypes "sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/typed"
)

type (
	definition = apiextensionsv1.CustomResourceDefinition
	condition  = apiextensionsv1.CustomResourceDefinitionCondition
)

const (
	definitionsResource = "customresourcedefinitions.apiextensions.k8s.io"
	groupPath           = "spec.group"
)

var definitionName = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")

// Kinds returns CustomResourceDefinition.
func Kinds() []*kinds.Kind {
	return []*kinds.Kind{{
		GroupVersionKind: definitionName,
		Plural:           "customresourcedefinitions",
		ShortNames:       []string{"crd", "crds"},
		Categories:       []string{"api-extensions"},
		Schema: typed.New(typed.Rules[definition]{
			AnyFinalizer: true,
			Default:      apiextensionsv1.SetObjectDefaults_CustomResourceDefinition,
			Prepare:      admitDefinition,
			Merging:      newMergeConverter,
		}),
		Generational: kinds.ContentChanged,
		HasStatus:    true,
		Indexed:      []string{groupPath},
		Columns: []kinds.Column{kinds.NameColumn(), {
			TableColumnDefinition: metav1.TableColumnDefinition{
				Name: "Created At", Type: "date", Description: "When the definition was created.",
			},
			Cell: func(record *kinds.Record, _ time.Time) document.Value {
				return record.Get("metadata.creationTimestamp").Str
			},
		}},
		RequiresVersion: true,
		Container: &kinds.Container{
			Contents:  func(name string) events.Scope { return events.Scope{Resource: name} },
			Terminate: terminateDefinition,
		},
		Defines: declaredKinds,
	}}
}

// admitDefinition establishes a definition in the write that stores it. There is nothing to wait for: whoever
// can read the definition serves its kinds.
func admitDefinition(ctx kinds.Context, crd, old *definition) field.ErrorList {
	storage, err := apihelpers.GetCRDStorageVersion(crd)
	if err == nil && !apihelpers.IsStoredVersion(crd, storage) {
		crd.Status.StoredVersions = append(crd.Status.StoredVersions, storage)
	}

	if problems := validateDefinition(ctx, crd, old); len(problems) > 0 {
		return problems
	}

	crd.Status.AcceptedNames = crd.Spec.Names
	affirm(ctx, crd, apiextensionsv1.NamesAccepted, "NoConflicts", "no conflicts found")
	affirm(ctx, crd, apiextensionsv1.Established, "InitialNamesAccepted", "the initial names have been accepted")

	return nil
}

func terminateDefinition(ctx kinds.Context, object *kinds.Object) error {
	crd, err := typed.Load[definition](object)
	if err != nil {
		return err
	}

	affirm(ctx, crd, apiextensionsv1.Terminating, "InstanceDeletionPending", "its objects are being deleted")

	return typed.Store(object, crd)
}

// affirm makes a condition true, unless it is already.
func affirm(
	ctx kinds.Context, crd *definition, name apiextensionsv1.CustomResourceDefinitionConditionType, reason, message string,
) {
	if apihelpers.IsCRDConditionTrue(crd, name) {
		return
	}

	others := slices.DeleteFunc(crd.Status.Conditions, func(c condition) bool { return c.Type == name })
	crd.Status.Conditions = append(others, condition{ //nolint:gocritic // others is the same list
		Type: name, Status: apiextensionsv1.ConditionTrue, Reason: reason, Message: message,
		LastTransitionTime: metav1.NewTime(ctx.Now()),
	})
}

// mergeConverter knows how a definition merges. The converter within goes by the kind that an object states,
// which an empty Go value does not.
type mergeConverter struct{ managedfields.TypeConverter }

func newMergeConverter() managedfields.TypeConverter {
	scheme := runtime.NewScheme()
	utilruntime.Must(apiextensionsv1.AddToScheme(scheme))

	return mergeConverter{applyconfiguration.NewTypeConverter(scheme)}
}

func (c mergeConverter) ObjectToTyped(
	object runtime.Object, options ...mergetypes.ValidationOptions,
) (*mergetypes.TypedValue, error) {
	object.GetObjectKind().SetGroupVersionKind(definitionName)

	return c.TypeConverter.ObjectToTyped(object, options...)
}
