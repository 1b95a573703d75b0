package bus

import (
	"context"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/decklog/decklog/events"
)

// Announce tells followers that the log has grown. They also poll, so a lost announcement only delays them.
func (b *Bus) Announce(head events.Position) {
	_ = b.connection.Publish(headSubject, []byte(head.String()))
}

// Heads delivers announced heads until ctx ends. A slow receiver gets only the latest.
func (b *Bus) Heads(ctx context.Context) <-chan events.Position {
	heads := make(chan events.Position, 1)

	subscription, err := b.connection.Subscribe(headSubject, func(message *nats.Msg) {
		head, err := strconv.ParseInt(string(message.Data), 10, 64)
		if err != nil {
			return
		}

		select {
		case <-heads:
		default:
		}

		heads <- events.Position(head)
	})
	if err == nil { // it fails only once the bus is closed
		context.AfterFunc(ctx, func() { _ = subscription.Unsubscribe() })
	}

	return heads
}

// Pace says how often [Bus.Pursue] takes a step.
type Pace struct {
	// Poll is the longest wait for an announcement, and Pause then lets more events gather.
	Poll, Pause time.Duration
}

// Pursue calls step at once, and again whenever the log may have grown, until ctx ends.
func (b *Bus) Pursue(ctx context.Context, pace Pace, step func()) {
	for heads := b.Heads(ctx); ; {
		step()

		select {
		case <-heads:
		case <-time.After(pace.Poll):
		case <-ctx.Done():
		}

		select {
		case <-time.After(pace.Pause):
		case <-ctx.Done():
			return
		}
	}
}
