package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/failpoint"
	"github.com/decklog/decklog/events/seal"
)

var (
	// ErrOverloaded means that too much is in flight. The command was not sent.
	ErrOverloaded = errors.New("too many writes are in flight")
	// ErrUnknownOutcome means that the command was sent and not answered. It may or may not have taken effect.
	ErrUnknownOutcome = errors.New("the write may or may not have taken effect")
)

const (
	maxCommandsInFlight = 2048
	maxBytesInFlight    = 64 << 20
	// firstResend is how long a command may go unanswered before it is sent again. The wait doubles each time.
	firstResend = 2 * time.Second

	errCodeStreamFull jetstream.ErrorCode = 10077
)

// Submit sends a command and waits for its outcome, at most until its deadline.
func (b *Bus) Submit(ctx context.Context, command *events.Command) (*events.Outcome, error) {
	answer, err := b.waiting.enter(command)
	if err != nil {
		return nil, err
	}
	defer b.waiting.leave(command)

	message, err := seal.Marshal(b.key, letter{Command: command, Sender: b.name}, commandContext)
	if err != nil {
		return nil, err
	}

	for wait := firstResend; ; wait *= 2 {
		outcome, err := b.attempt(ctx, message, answer, min(wait, time.Until(command.Deadline)))
		if errors.Is(err, jetstream.ErrNoStreamResponse) {
			// NATS has lost the stream, so nothing took this message.
			if err = b.Ready(ctx); err == nil {
				outcome, err = b.attempt(ctx, message, answer, min(wait, time.Until(command.Deadline)))
			}
		}

		switch {
		case outcome != nil:
			failpoint.Reach(failpoint.Answered)

			return outcome, nil
		case err != nil && wait == firstResend:
			return nil, err
		case err != nil:
			// The cause must not be matched: the first attempt may have got through.
			return nil, fmt.Errorf("%w: %s", ErrUnknownOutcome, err.Error())
		case ctx.Err() != nil:
			return nil, fmt.Errorf("%w: %w", ErrUnknownOutcome, ctx.Err())
		case !time.Now().Before(command.Deadline):
			return nil, fmt.Errorf("%w: no handler answered in time: %w", ErrUnknownOutcome, context.DeadlineExceeded)
		}
	}
}

// attempt publishes the message once, and waits. An error means that this copy certainly reached no handler;
// with neither an error nor an outcome, it may have.
func (b *Bus) attempt(
	ctx context.Context, message []byte, answer <-chan *events.Outcome, wait time.Duration,
) (*events.Outcome, error) {
	stored, err := b.jetStream.PublishAsync(commandsSubject, message, jetstream.WithRetryAttempts(0))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}

	failpoint.Reach(failpoint.Sent)

	timer := time.NewTimer(wait)
	defer timer.Stop()

	for {
		select {
		case outcome := <-answer:
			return outcome, nil
		case err := <-stored.Err():
			if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.ErrorCode == errCodeStreamFull {
				return nil, ErrOverloaded
			}

			if errors.Is(err, jetstream.ErrNoStreamResponse) {
				return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
			}
		case <-timer.C:
			return nil, nil //nolint:nilnil // silence is neither
		case <-ctx.Done():
			return nil, nil //nolint:nilnil // silence is neither
		}
	}
}

func (b *Bus) receiveOutcomes(message *nats.Msg) {
	outcomes, err := seal.Unmarshal[[]*events.Outcome](b.key, message.Data, outcomeContext)
	if err != nil {
		slog.Warn("dropped unreadable outcomes", "error", err)

		return
	}

	b.waiting.deliver(outcomes)
}

// waitingRoom matches outcomes to the commands in flight, and bounds those.
type waitingRoom struct {
	mutex   sync.Mutex
	answers map[uuid.UUID]chan *events.Outcome
	bytes   int
}

func (w *waitingRoom) enter(command *events.Command) (<-chan *events.Outcome, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()

	if len(w.answers) >= maxCommandsInFlight || w.bytes+len(command.Payload) > maxBytesInFlight {
		return nil, ErrOverloaded
	}

	if w.answers == nil {
		w.answers = map[uuid.UUID]chan *events.Outcome{}
	}

	answer := make(chan *events.Outcome, 1)
	w.answers[command.ID] = answer
	w.bytes += len(command.Payload)

	return answer, nil
}

func (w *waitingRoom) leave(command *events.Command) {
	w.mutex.Lock()
	defer w.mutex.Unlock()

	delete(w.answers, command.ID)
	w.bytes -= len(command.Payload)
}

func (w *waitingRoom) deliver(outcomes []*events.Outcome) {
	w.mutex.Lock()
	defer w.mutex.Unlock()

	for _, outcome := range outcomes {
		select {
		case w.answers[outcome.Command] <- outcome:
		default: // answered already, or no longer awaited
		}
	}
}
