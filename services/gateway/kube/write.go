package kube

import (
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/engine"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/kinds/refuse"
	"github.com/decklog/decklog/services/gateway/imports"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// The last of each needs a Go type.
var (
	objectTypes = []string{document.JSON, document.YAML, document.Protobuf}
	patchTypes  = []string{
		string(types.JSONPatchType), string(types.MergePatchType), string(types.ApplyYAMLPatchType),
		string(types.StrategicMergePatchType),
	}
	// Fields are owned under their group's version, so an apply takes the group's path.
	legacyPatchTypes = []string{
		string(types.JSONPatchType), string(types.MergePatchType), string(types.StrategicMergePatchType),
	}
)

func (r *request) create() error {
	return r.write(events.Create, objectTypes, "CreateOptions", func(options *metav1.PatchOptions, _ string) field.ErrorList {
		return metav1validation.ValidateCreateOptions(&metav1.CreateOptions{
			DryRun: options.DryRun, FieldManager: options.FieldManager, FieldValidation: options.FieldValidation,
		})
	})
}

func (r *request) replace() error {
	return r.write(events.Replace, objectTypes, "UpdateOptions", func(options *metav1.PatchOptions, _ string) field.ErrorList {
		return metav1validation.ValidateUpdateOptions(&metav1.UpdateOptions{
			DryRun: options.DryRun, FieldManager: options.FieldManager, FieldValidation: options.FieldValidation,
		})
	})
}

func (r *request) patch() error {
	accepted := patchTypes
	if r.legacy {
		accepted = legacyPatchTypes
	}

	return r.write(events.Patch, accepted, "PatchOptions", func(options *metav1.PatchOptions, as string) field.ErrorList {
		return metav1validation.ValidatePatchOptions(options, types.PatchType(as))
	})
}

// write sends the body on as a command. A patch's options include those of the other writes.
func (r *request) write(
	action events.Action, accepted []string, optionsKind string, validate func(*metav1.PatchOptions, string) field.ErrorList,
) error {
	if err := r.authorizeWrite(action); err != nil {
		return err
	}

	form, err := r.negotiate(false)
	if err != nil {
		return err
	}

	mediaType, body, err := r.Body()
	if err != nil {
		return err
	}

	if r.subresource != kinds.ScaleSubresource && r.kind.Schema.New() == nil {
		accepted = accepted[:len(accepted)-1]
	}

	if err := checkMediaType(mediaType, accepted); err != nil {
		return err
	}

	var options metav1.PatchOptions

	query := r.QueryParams()
	if err := metav1.Convert_url_Values_To_v1_PatchOptions(&query, &options, nil); err != nil {
		return apierrors.NewBadRequest(err.Error())
	}

	if err := invalidOptions(optionsKind, validate(&options, mediaType)); err != nil {
		return err
	}

	result, err := r.submit(events.Command{
		Action: action, Target: r.key, MediaType: mediaType, Payload: body,
		Options: events.Options{
			DryRun: len(options.DryRun) > 0, Force: options.Force != nil && *options.Force,
			FieldManager: options.FieldManager, FieldValidation: options.FieldValidation,
		},
	})
	if err != nil {
		return err
	}

	if len(result.Records) == 0 { // a request that found nothing to do
		return r.NoContent(http.StatusNoContent)
	}

	code, record := http.StatusOK, result.Records[0]
	if result.Created || action == events.Create {
		code = http.StatusCreated
	}

	switch resource := record.Key.Resource; resource {
	case "":
		return r.sendAnswer(form, code, record.JSON)
	case r.key.Resource:
	default: // a request is answered with what it asked for
		form.kind = r.Store.Registry().Must(resource)
	}

	return r.sendObject(form, code, record)
}

// authorizeWrite refuses before the body is read.
func (r *request) authorizeWrite(action events.Action) error {
	return engine.Authorize(r.Reader(), r.kind, &events.Command{Action: action, Target: r.key, Subresource: r.subresource})
}

func (r *request) submit(command events.Command) (pipeline.Result, error) {
	command.Subresource, command.Legacy = r.subresource, r.legacy

	result, err := r.Submit(r.kind, command)
	if err == nil && r.key.Resource == image.Imports {
		result, err = imports.Complete(r.Call, r.kind, command.Options, result)
	}

	if r.kind.Sealed && command.Action != events.Create && command.Action != events.Replace {
		// The reply holds more than the caller sent, and so can a refusal that quotes what a patch has moved.
		r.Audit(r.Request().Context(), "read secrets", "verb", command.Action, "name", r.key.Name)
	}

	for _, warning := range result.Warnings {
		r.Warn(warning)
	}

	return result, err
}

// CheckObjectType returns the 415 for a media type in which no object can be sent, or nil.
func CheckObjectType(mediaType string) error { return checkMediaType(mediaType, objectTypes) }

func checkMediaType(mediaType string, accepted []string) error {
	if slices.Contains(accepted, mediaType) {
		return nil
	}

	return refuse.With(http.StatusUnsupportedMediaType, metav1.StatusReasonUnsupportedMediaType,
		"the body of the request was in an unknown format - accepted media types include: "+strings.Join(accepted, ", "))
}

func invalidOptions(kind string, problems field.ErrorList) error {
	if len(problems) == 0 {
		return nil
	}

	return apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: kind}, "", problems)
}
