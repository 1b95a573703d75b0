package engine

import (
	"errors"
	"fmt"
	"net/http"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
)

const maxPatchOperations = 10_000

//nolint:gochecknoinits // the library takes this limit no other way
func init() {
	// Without it, a few dozen copy operations would double an object until memory ran out.
	jsonpatch.AccumulatedCopySizeLimit = document.MaxBytes
}

// Patched applies a JSON, merge or strategic merge patch.
func (t *transaction) Patched(kind *kinds.Kind, old *kinds.Object) (*kinds.Object, error) {
	patch, err := document.ParseJSON(t.command.Payload)
	if err != nil {
		return nil, apierrors.NewBadRequest("error decoding patch: " + err.Error())
	}

	if t.command.Legacy {
		if old, err = t.registry.Legacy().Show(kind, old); err != nil {
			return nil, err
		}
	}

	result := document.Document{Duplicates: patch.Duplicates}

	if types.PatchType(t.command.MediaType) == types.JSONPatchType {
		result.Value, err = applyOperations(old, patch)
	} else {
		result.Value, err = t.merge(kind, old, patch)
	}

	if err != nil {
		return nil, err
	}

	object, err := t.read(kind, result)
	if apierrors.IsInvalid(err) {
		return nil, err
	} else if err != nil {
		return nil, invalid(kind, old.Name, field.ErrorList{
			field.Invalid(field.NewPath("patch"), field.OmitValueType{}, err.Error()),
		})
	}

	return object, t.place(kind, object)
}

// merge works on a tree without managedFields. A result that has none keeps those of the old object.
func (t *transaction) merge(kind *kinds.Kind, old *kinds.Object, patch document.Document) (document.Value, error) {
	changes, err := patch.Tree()
	if err != nil {
		return nil, apierrors.NewBadRequest("error decoding patch: " + err.Error())
	}

	original, err := old.Tree()
	if err != nil {
		return nil, err
	}

	if types.PatchType(t.command.MediaType) == types.MergePatchType {
		return document.Merge(original, changes), nil
	}

	strategies, err := t.mergeStrategies(kind)
	if err != nil {
		return nil, apierrors.NewBadRequest("the strategic merge patch does not apply: " + err.Error())
	}

	if mergeWork(original, changes, strategies) > maxMergedEntries*maxMergedEntries {
		return nil, errTooMuchToMerge
	}

	merged, err := tolerate(func() (strategicpatch.JSONMap, error) {
		return strategicpatch.StrategicMergeMapPatchUsingLookupPatchMeta(runtime.DeepCopyJSON(original), changes, strategies)
	})
	if err != nil {
		return nil, apierrors.NewBadRequest("the strategic merge patch does not apply: " + err.Error())
	}

	return document.Tree(merged), nil
}

func (t *transaction) mergeStrategies(kind *kinds.Kind) (strategicpatch.LookupPatchMeta, error) {
	strategies, err := strategicpatch.NewPatchMetaFromStruct(kind.Schema.New())
	if legacy := t.registry.Legacy(); legacy != nil {
		return legacy.Merging(strategies), err
	}

	return strategies, err
}

func applyOperations(old *kinds.Object, patch document.Document) (document.Value, error) {
	encoded, err := document.Encode(patch.Value)
	if err != nil {
		return nil, err
	}

	operations, err := jsonpatch.DecodePatch(encoded)
	if err != nil {
		return nil, apierrors.NewBadRequest("a JSON patch must be a list of operations: " + err.Error())
	}

	if len(operations) > maxPatchOperations {
		return nil, apierrors.NewRequestEntityTooLargeError(
			fmt.Sprintf("a JSON patch may have %d operations, and this has %d", maxPatchOperations, len(operations)))
	}

	original, err := old.JSON()
	if err == nil {
		err = checkOperationWork(old, patch.Value, operations, len(original)+len(encoded))
	}

	if err != nil {
		return nil, err
	}

	var result document.Document

	patched, err := tolerate(func() ([]byte, error) { return operations.Apply(original) })
	if err == nil {
		result, err = document.ParseJSON(patched)
	}

	if err != nil {
		return nil, &apierrors.StatusError{ErrStatus: metav1.Status{
			Status: metav1.StatusFailure, Code: http.StatusUnprocessableEntity, Reason: metav1.StatusReasonInvalid,
			Message: "the JSON patch does not apply: " + err.Error(), Details: &metav1.StatusDetails{},
		}}
	}

	return result.Value, nil
}

// tolerate runs one of the patch libraries, which panic on some malformed patches. That is the patch's fault.
func tolerate[T any](apply func() (T, error)) (result T, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("it is malformed: a value is missing, or a key is not a string or a number")
		}
	}()

	return apply()
}
