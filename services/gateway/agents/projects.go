package agents

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/artifact"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/kinds/openshift/attachment"
	"github.com/decklog/decklog/kinds/openshift/deploy/task"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// admitCarrier returns an object, if the caller is the agent that acts and is sent it because of an attachment.
func (s *Switchboard) admitCarrier(call *pipeline.Call, key events.Key) (*kinds.Kind, *kinds.Record, error) {
	control, err := s.admitActor(call)
	if err != nil {
		return nil, nil, err
	}

	kind, record := s.store.Registry().Must(key.Resource), call.Snapshot.Get(key)
	if record == nil || !attachment.IsSent(call.Snapshot, control, record) {
		return nil, nil, apierrors.NewNotFound(kind.GroupResource(), key.Name)
	}

	return kind, record, nil
}

func (s *Switchboard) reportProject(call *pipeline.Call) error {
	kind, record, err := s.admitCarrier(call, attachment.Key(call.Segment("project")))
	if err != nil {
		return err
	}

	return submitReport(call, kind, attachment.Reported, record.Key)
}

// appendTaskLog takes a part of the output of the task that a controller asks for. A repeat is harmless.
func (s *Switchboard) appendTaskLog(call *pipeline.Call) error {
	kind, record, err := s.admitCarrier(call,
		events.Key{Resource: attachment.Controllers, Namespace: call.Segment("project"), Name: call.Segment("name")})
	if err != nil {
		return err
	}

	name := call.Segment("task")

	request, asked := task.Asked(kinds.Parsed[corev1.ReplicationController](record))
	if !asked || request.Name(record.Key.Name) != name || record.UID != call.QueryParam("uid") {
		return apierrors.NewNotFound(corev1.Resource("pods"), name)
	}

	_, data, err := call.Body()
	if err != nil {
		return err
	}

	offset, err := strconv.ParseInt(call.QueryParam("offset"), 10, 64)
	if err != nil || offset < 0 || offset > kinds.MaxLogBytes-int64(len(data)) {
		return apierrors.NewBadRequest(fmt.Sprintf("a log needs an offset, and may hold %d bytes", kinds.MaxLogBytes))
	}

	owner := artifact.Owner{Key: record.Key, UID: record.UID}

	_, err = s.artifacts.Append(call.Request().Context(), owner, task.LogArtifact(name), offset, data)
	if errors.Is(err, artifact.ErrGap) || errors.Is(err, artifact.ErrDiffers) || errors.Is(err, artifact.ErrTooManyChunks) {
		return apierrors.NewConflict(kind.GroupResource(), record.Key.Name, err)
	} else if err != nil {
		return err
	}

	s.bus.AnnounceAppend(record.UID)

	return call.JSON(http.StatusOK, link.Receipt{})
}
