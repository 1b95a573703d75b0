package bus

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
)

// ErrNoHandler means that no handler says that it could take a command just now.
var ErrNoHandler = errors.New("no handler is taking commands")

// Every handler hears a roll call, so one that has stalled hides none of the others.
const rollCallSubject = "decklog.handlers"

// Attend answers each roll call for which able returns nil, until ctx ends.
func (b *Bus) Attend(ctx context.Context, able func() error) {
	subscription, err := b.connection.Subscribe(rollCallSubject, func(call *nats.Msg) {
		if able() == nil {
			_ = call.Respond(nil) // the caller takes silence for absence
		}
	})
	if err == nil { // it fails only once the bus is closed
		context.AfterFunc(ctx, func() { _ = subscription.Unsubscribe() })
	}
}

// CallRoll returns nil as soon as one handler has answered.
func (b *Bus) CallRoll(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	if _, err := b.connection.RequestWithContext(ctx, rollCallSubject, nil); err != nil {
		return fmt.Errorf("%w: %w", ErrNoHandler, err)
	}

	return nil
}
