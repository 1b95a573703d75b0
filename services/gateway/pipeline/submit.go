package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/engine"
)

const reasonHeader = "Decklog-Reason"

// Submit sends a command to a kind as the caller, and waits for it. A refusal is returned as an API error,
// together with the result, which may hold warnings.
func (c *Call) Submit(kind *kinds.Kind, command events.Command) (Result, error) {
	ctx := c.Request().Context()

	if err := engine.Authorize(c.Reader(), kind, &command); err != nil {
		return Result{}, err
	}

	command.Version = kind.Version

	if err := c.sign(&command); err != nil {
		return Result{}, err
	}

	if command.Options.FieldManager == "" {
		command.Options.FieldManager = managerOf(c.Request().UserAgent())
	}

	outcome, err := c.decide(ctx, kind, command.Issued(time.Now()))
	if err != nil {
		return Result{}, err
	}

	result := Result{Outcome: *outcome}
	if outcome.Refusal != nil {
		return result, outcome.Err()
	}

	switch result.Records, err = c.records(ctx, kind, outcome, command.Options.DryRun); {
	case err == nil:
		return result, nil
	case outcome.Repeated && events.AsErased(err) != nil:
		return result, errRepeatErased
	default:
		return result, errUnreadable
	}
}

// sign makes a command the caller's. A reason that the caller gives takes the place of the command's own.
func (c *Call) sign(command *events.Command) error {
	command.Credential, command.Reason = c.credential, cmp.Or(c.Request().Header.Get(reasonHeader), command.Reason)
	if len(command.Reason) > events.MaxReasonBytes || !utf8.ValidString(command.Reason) {
		return apierrors.NewBadRequest(
			fmt.Sprintf("the %s header must be UTF-8 text of at most %d bytes", reasonHeader, events.MaxReasonBytes))
	}

	return nil
}

func (c *Call) decide(ctx context.Context, kind *kinds.Kind, command *events.Command) (*events.Outcome, error) {
	if action := kind.Action(command.Action, command.Subresource); action != nil && action.ReadOnly {
		decision := engine.Decide(c.Store.Registry(), command, c.Snapshot)

		return &decision.Outcome, decision.Fault
	}

	return c.Dispatch(ctx, command)
}

// Dispatch sends a command that is complete, out of the call's share and under its idempotency key, if it has one.
func (c *Call) Dispatch(ctx context.Context, command *events.Command) (outcome *events.Outcome, err error) {
	// A small request can stand for a large command, and a small command for work on a large object.
	if err := c.ticket.coverBody(len(command.Payload)); err != nil {
		return nil, err
	}

	if target := c.Store.Current().Get(command.Target); target != nil {
		if err := c.ticket.coverReply(len(target.JSON)); err != nil {
			return nil, err
		}
	}

	if command.Receipt, err = c.receiptFor(command); err != nil {
		return nil, err
	}

	if !c.deadline.IsZero() && c.deadline.Before(command.Deadline) {
		command.Deadline = c.deadline
	}

	command.Share, c.ticket.wrote = c.ticket.holder, true

	if outcome, err = c.bus.Submit(ctx, command); err == nil && outcome.Repeated {
		c.Response().Header().Set(replayedHeader, "true")
	} else if errors.Is(err, bus.ErrOverloaded) {
		refusals.WithLabelValues("writes").Inc()
	}

	return outcome, err
}

// SubmitAcross sends a command that is to no one kind, and leaves it to the handler to authorize. A refusal is in
// the outcome.
func (c *Call) SubmitAcross(ctx context.Context, command events.Command) (*events.Outcome, error) {
	if err := c.sign(&command); err != nil {
		return nil, err
	}

	return c.Dispatch(ctx, command.Issued(time.Now()))
}

// Rehearse returns what such a command would come to in the call's snapshot, and sends nothing.
func (c *Call) Rehearse(command events.Command) (*engine.Decision, error) {
	if err := c.sign(&command); err != nil {
		return nil, err
	}

	decision := engine.Decide(c.Store.Registry(), command.Issued(time.Now()), c.Snapshot)

	return decision, decision.Fault
}

// NotAfter keeps the call's commands from being admitted once Postgres's clock has passed a time.
func (c *Call) NotAfter(deadline time.Time) { c.deadline = deadline }

// managerOf names a field manager after the program in a User-Agent.
func managerOf(userAgent string) string {
	program, _, _ := strings.Cut(userAgent, "/")
	program = events.Clip(program, metav1validation.FieldManagerMaxLength)

	return strings.Map(func(character rune) rune {
		if unicode.IsPrint(character) {
			return character
		}

		return -1
	}, program)
}
