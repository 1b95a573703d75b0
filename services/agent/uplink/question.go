package uplink

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/argocd/link"
)

// maxRefusalBytes lets a refusal fit into one message, however its text is escaped.
const maxRefusalBytes = 32 << 10

// Question is something that a gateway waits to be told.
type Question struct {
	link.Question

	ctx    context.Context //nolint:containedctx // as a request has one
	answer func(jsontext.Value, error)
}

// Context ends when the asker has given up, when the line or the tenure has ended, or once there is an answer.
func (q *Question) Context() context.Context { return q.ctx }

// Answer sends the reply, or else the error. An API error reaches the asker as such, and any other as a 500 with its text.
func (q *Question) Answer(reply jsontext.Value, err error) { q.answer(reply, err) }

func (l *line) ask(connected context.Context, asked *link.Asked) {
	ctx, cancel := context.WithTimeout(connected, asked.Patience)
	unhook := context.AfterFunc(l.ctx, cancel) //nolint:contextcheck // the tenure is a second parent

	l.asked.Store(asked.ID, cancel)
	context.AfterFunc(ctx, func() {
		unhook()
		l.asked.Delete(asked.ID)
	})

	question := &Question{Question: asked.Question, ctx: ctx, answer: func(reply jsontext.Value, err error) {
		defer cancel()

		if len(reply) > link.MaxAnswerBytes {
			err = apierrors.NewRequestEntityTooLargeError(
				fmt.Sprintf("the answer takes %d bytes, and an agent's may take %d", len(reply), link.MaxAnswerBytes))
		}

		if err != nil {
			_ = l.send(connected, link.Up{Answer: &link.Answer{ID: asked.ID, Refusal: statusOf(err)}}) // listen notices

			return
		}

		for last := false; !last && ctx.Err() == nil; {
			part := reply[:min(len(reply), link.PartBytes)]
			reply = reply[len(part):]
			last = len(reply) == 0

			if l.send(connected, link.Up{Answer: &link.Answer{ID: asked.ID, Part: part, Last: last}}) != nil {
				return
			}
		}
	}}

	go func() {
		select {
		case l.questions <- question:
		case <-ctx.Done():
		}
	}()
}

func statusOf(err error) []byte {
	status := metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusInternalServerError, Reason: metav1.StatusReasonInternalError,
		Message: err.Error(),
	}

	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status = refusal.ErrStatus
	}

	encoded, _ := json.Marshal(&status, jsontext.AllowInvalidUTF8(true)) // nothing else in a Status can fail
	if len(encoded) > maxRefusalBytes {
		status.Message, status.Details = status.Message[:min(len(status.Message), maxRefusalBytes)], nil
		encoded, _ = json.Marshal(&status, jsontext.AllowInvalidUTF8(true))
	}

	return encoded
}
