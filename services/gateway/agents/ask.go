package agents

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/events/lease"
	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/services/gateway/pipeline/share"
)

// ErrNoAgent means that no agent serves a control namespace just now, and that none was asked.
var ErrNoAgent = errors.New("no agent serves the control namespace")

const (
	// patience is the longest that any question waits. A caller's context may end it sooner.
	patience = 3 * time.Minute

	// The questions in flight on one gateway, and their bytes, are shared among the control namespaces.
	maxQuestions    = 1000
	maxAnswersBytes = 4 * link.MaxAnswerBytes
)

var (
	errBusy     = apierrors.NewTooManyRequests("too many questions are waiting for an answer", 1)
	errHungUp   = apierrors.NewServiceUnavailable("the agent's connection ended before it had answered")
	errNoAnswer = apierrors.NewTimeoutError("the agent or builder did not answer in time", 0)
	// The agent has done what it was asked, so this must not invite a repeat.
	errNoRoom = apierrors.NewServiceUnavailable("the gateway has no room for the answer just now")

	errQuestionTooLarge = apierrors.NewRequestEntityTooLargeError(
		fmt.Sprintf("a question to an agent may take %d bytes", link.MaxQuestionBytes))
	errAnswerTooLarge = apierrors.NewRequestEntityTooLargeError(
		fmt.Sprintf("an agent's answer may take %d bytes", link.MaxAnswerBytes))
)

// inquiry is a question between two gateways.
type inquiry struct {
	Question link.Question
	// Seen is a position that the agent's state must have reached first.
	Seen events.Position
}

// Ask puts a question to the agent of a control namespace, whichever gateway it is connected to. The agent answers from
// a state at least as new as any that this gateway has shown. Its refusals come back as API errors.
func (s *Switchboard) Ask(ctx context.Context, controlNamespace string, question link.Question) (jsontext.Value, error) {
	held, served := s.roster.Load().leases[controlNamespace]
	if !served {
		return nil, ErrNoAgent
	}

	return s.ask(ctx, held, controlNamespace, question)
}

// ask puts a question to the holder of a lease, out of someone's share.
func (s *Switchboard) ask(
	ctx context.Context, held lease.Lease, sharer string, question link.Question,
) (jsontext.Value, error) {
	if len(question.Request) > link.MaxQuestionBytes {
		return nil, errQuestionTooLarge
	}

	var place, room share.Hold

	defer place.Release()
	defer room.Release()

	if !place.Cover(s.questions, sharer, 1) || !room.Cover(s.answerBytes, sharer, len(question.Request)) {
		return nil, errBusy
	}

	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()

	var reply jsontext.Value

	err := s.bus.Ask(s.whileOn(ctx, held.Namespace, held.Line), held.Line,
		link.Encode(inquiry{question, s.store.Current().Position}), func(part []byte) (bool, error) {
			answer, err := link.Decode[link.Answer](part)

			switch reply = append(reply, answer.Part...); {
			case err != nil:
				return false, err
			case answer.Refusal != nil:
				return true, refusalIn(answer.Refusal)
			case len(reply) > link.MaxAnswerBytes:
				return false, errAnswerTooLarge
			case !room.Cover(s.answerBytes, sharer, len(reply)):
				return false, errNoRoom
			default:
				return answer.Last, nil
			}
		})
	if err != nil {
		return nil, explain(err)
	}

	// Dialects trust decklog's own JSON, and an agent's is not that.
	if len(reply) > 0 && !reply.IsValid(jsontext.AllowDuplicateNames(true)) {
		return nil, errGarbled
	}

	return reply, nil
}

// whileOn ends early if the lease leaves a line, as it does when the gateway that had that line has died.
func (s *Switchboard) whileOn(ctx context.Context, controlNamespace, line string) context.Context {
	ctx, cancel := context.WithCancelCause(ctx)

	go func() {
		defer cancel(errHungUp)

		for now := s.roster.Load(); now.leases[controlNamespace].Line == line; now = s.roster.Load() {
			select {
			case <-now.changed:
			case <-ctx.Done():
				return
			}
		}
	}()

	return ctx
}

var errGarbled = apierrors.NewServiceUnavailable("the agent's answer cannot be read")

func refusalIn(status []byte) error {
	var refusal apierrors.StatusError

	const beyondCodes = 600

	if json.Unmarshal(status, &refusal.ErrStatus) != nil ||
		refusal.ErrStatus.Code < http.StatusBadRequest || refusal.ErrStatus.Code >= beyondCodes {
		return errGarbled
	}

	return &refusal
}

func explain(err error) error {
	switch {
	case errors.Is(err, bus.ErrLineDead):
		return ErrNoAgent
	case errors.Is(err, bus.ErrAnswerBroken):
		return apierrors.NewServiceUnavailable(err.Error())
	case errors.Is(err, context.DeadlineExceeded):
		return errNoAnswer
	default:
		return err
	}
}
