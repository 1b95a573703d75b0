package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/failpoint"
	"github.com/decklog/decklog/events/seal"
	"github.com/decklog/decklog/events/telemetry"
)

var (
	// ErrOverloaded means that too much is in flight. The command was not sent.
	ErrOverloaded = errors.New("too many writes are in flight")
	// ErrUnknownOutcome means that the command was sent and not answered. It may or may not have taken effect.
	ErrUnknownOutcome = errors.New("the write may or may not have taken effect")
)

// minResend is how long a command may go unanswered before it is sent again. Later waits are half its age.
const minResend = time.Second

// Submit sends a command and waits for its outcome, at most until its deadline.
func (b *Bus) Submit(ctx context.Context, command *events.Command) (outcome *events.Outcome, err error) {
	ctx, span := observeSending(ctx, command)
	defer func() { observeOutcome(ctx, span, command, outcome, err) }()

	answer, err := b.waiting.enter(command)
	if err != nil {
		return nil, err
	}
	defer b.waiting.leave(command)

	return b.await(ctx, letter{Command: command, Sender: b.name, Trace: telemetry.Parent(ctx)}, answer)
}

// await publishes a command to the queue, and waits for its outcome.
//
// One that seems lost is sent again, past the queue and to every handler. The queue may be electing a
// leader, which takes NATS 4 to 9 seconds, or it may give this copy too to a handler that has stalled.
func (b *Bus) await(ctx context.Context, posted letter, answer <-chan reply) (*events.Outcome, error) {
	carrier, deadline := b.post(posted), posted.Command.Deadline
	failed, sent, resent, cutOff := carrier.failed, time.Now(), false, false

	timer := time.NewTimer(min(minResend, time.Until(deadline)))
	defer timer.Stop()

	for {
		select {
		case got := <-answer:
			// One that was sent again counts too. Otherwise a queue that is slow would go on looking broken for as long
			// as the copies kept it slow.
			if !got.Bypassed {
				b.lastPassage.Store(&passage{sent: sent, answered: time.Now()})
			}

			failpoint.Reach(failpoint.Answered)

			return got.Outcome, nil
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: %w", ErrUnknownOutcome, ctx.Err())
		case <-failed:
			if failed = nil; carrier.certainFailure() != nil && !resent {
				return nil, carrier.certainFailure()
			}
		case <-timer.C:
		}

		if !time.Now().Before(deadline) {
			return nil, fmt.Errorf("%w: no handler answered in time: %w", ErrUnknownOutcome, context.DeadlineExceeded)
		}

		if !b.isWorkingUpTo(sent) {
			// A process that is short of CPU can miss its pings. It has connected again by the next try.
			err := b.resend(posted)
			if err != nil && cutOff {
				// The cause must not be matched: the first copy may have got through.
				return nil, fmt.Errorf("%w: %s: %s", ErrUnknownOutcome, ErrUnavailable.Error(), errNotConnected.Error())
			}

			resent, cutOff = resent || err == nil, err != nil
		}

		timer.Reset(min(max(minResend, time.Since(sent)/2), time.Until(deadline)))
	}
}

func (b *Bus) resend(posted letter) error {
	message, err := seal.Marshal(b.key, []letter{posted}, commandContext)
	if err != nil {
		return err
	}

	return b.connection.Publish(resendsSubject, message)
}

// passage is a command's way through the queue, from its sending to its outcome.
type passage struct{ sent, answered time.Time }

// isWorkingUpTo reports whether commands are being answered that have waited long, and were sent before a given
// time. Then the queue is slow rather than broken, and copies would only add to the handlers' work.
func (b *Bus) isWorkingUpTo(sent time.Time) bool {
	last := b.lastPassage.Load()

	return last != nil && last.sent.Before(sent) && last.answered.Sub(sent) > minResend/2 &&
		time.Since(last.answered) < minResend
}
