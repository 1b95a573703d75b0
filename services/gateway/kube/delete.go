package kube

import (
	"fmt"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/types"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/refuse"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

func (r *request) delete() error {
	action := events.Delete
	if r.key.Name == "" {
		action = events.DeleteCollection
	}

	if err := r.authorizeWrite(action); err != nil {
		return err
	}

	form, err := r.negotiate(r.key.Name == "")
	if err != nil {
		return err
	}

	options, err := r.deleteOptions()
	if err != nil {
		return err
	}

	command := events.Command{Action: action, Target: r.key, Options: events.Options{DryRun: len(options.DryRun) > 0}}
	if command.Payload, err = document.Encode(options); err != nil {
		return err
	}

	if r.key.Name == "" {
		return r.deleteCollection(form, command)
	}

	result, err := r.submit(command)
	if err != nil {
		return err
	}

	record := result.Records[0]
	if !result.Removed || r.kind.DeleteReturnsObject {
		return r.sendObject(form, http.StatusOK, record)
	}

	return r.sendSuccess(form, &metav1.StatusDetails{
		Name: r.key.Name, Group: r.kind.Group, Kind: r.kind.Plural, UID: types.UID(record.Get("metadata.uid").Str),
	})
}

// deleteCollection sends one command after another, each going on where the last stopped.
func (r *request) deleteCollection(form *form, step events.Command) error {
	step.Options.LabelSelector, step.Options.FieldSelector = r.QueryParam("labelSelector"), r.QueryParam("fieldSelector")

	var deleted []*kinds.Record

	for {
		result, err := r.submit(step)
		if err != nil && len(deleted) > 0 && !step.Options.DryRun {
			return cutShort(pipeline.Status(r.Request().Context(), err), len(deleted))
		} else if err != nil {
			return err
		}

		if deleted = append(deleted, result.Records...); !result.More {
			return r.sendList(form, metav1.ListMeta{ResourceVersion: r.Snapshot.Position.String()}, deleted)
		}

		step.Target = deleted[len(deleted)-1].Key
	}
}

// cutShort words the failure of a later step. The request has written something, so it carries no delay to wait.
func cutShort(step metav1.Status, deleted int) error {
	return refuse.With(step.Code, step.Reason, fmt.Sprintf("%d of the objects were deleted, and then a step failed: %s",
		deleted, strings.TrimSuffix(step.Message, pipeline.NothingWritten)))
}

// deleteOptions reads the body, or the query if there is none. A dry run that either asks for is honoured.
func (r *request) deleteOptions() (*metav1.DeleteOptions, error) {
	mediaType, body, err := r.Body()
	if err != nil {
		return nil, err
	}

	var options metav1.DeleteOptions

	query := r.QueryParams()

	if len(body) == 0 {
		err = metav1.Convert_url_Values_To_v1_DeleteOptions(&query, &options, nil)
	} else if err = CheckObjectType(mediaType); err != nil {
		return nil, err
	} else {
		err = decodeDeleteOptions(mediaType, body, &options)
		options.DryRun = append(options.DryRun, query["dryRun"]...)
	}

	if err != nil {
		return nil, apierrors.NewBadRequest("invalid delete options: " + err.Error())
	}

	if err := invalidOptions("DeleteOptions", metav1validation.ValidateDeleteOptions(&options)); err != nil {
		return nil, err
	}

	if orphan := options.OrphanDependents; orphan != nil { //nolint:staticcheck // deprecated, and still in the API
		if options.PropagationPolicy = new(metav1.DeletePropagationBackground); *orphan {
			options.PropagationPolicy = new(metav1.DeletePropagationOrphan)
		}
	}

	return &options, nil
}

func decodeDeleteOptions(mediaType string, body []byte, options *metav1.DeleteOptions) error {
	parsed, err := document.Parse(mediaType, body, &metav1.DeleteOptions{})
	if err != nil {
		return err
	}

	tree, err := parsed.Tree()
	if err == nil {
		_, err = kinds.Unmarshal(tree, options)
	}

	return err
}
