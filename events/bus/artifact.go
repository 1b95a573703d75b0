package bus

import (
	"context"

	"github.com/nats-io/nats.go"
)

// artifactsPrefix is followed by a uid, which the server has made, and so is one token of a subject.
const artifactsPrefix = "decklog.artifacts."

// AnnounceAppend tells followers that an artifact of the object with this uid has grown. They also poll, so a lost
// announcement only delays them.
func (b *Bus) AnnounceAppend(uid string) { _ = b.connection.Publish(artifactsPrefix+uid, nil) }

// Appends delivers what is announced for a uid until ctx ends. A slow receiver gets one delivery for many.
func (b *Bus) Appends(ctx context.Context, uid string) <-chan struct{} {
	return b.hints(ctx, artifactsPrefix+uid)
}

func (b *Bus) hints(ctx context.Context, subject string) <-chan struct{} {
	hints := make(chan struct{}, 1)

	subscription, err := b.connection.Subscribe(subject, func(*nats.Msg) {
		select {
		case hints <- struct{}{}:
		default:
		}
	})
	if err == nil { // it fails only once the bus is closed
		context.AfterFunc(ctx, func() { _ = subscription.Unsubscribe() })
	}

	return hints
}
