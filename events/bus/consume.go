package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/failpoint"
	"github.com/decklog/decklog/events/seal"
)

const (
	consumerName = "handlers"
	// ackWait is how long a command stays with a handler that has died.
	ackWait       = 5 * time.Second
	maxAckPending = 16384

	prefetchMessages = 512
	prefetchBytes    = 2 * MaxPayload
	pullExpiry       = 4 * time.Second
)

// Delivery is one copy of a command, taken from the queue. There may be others, here or at another handler.
type Delivery struct {
	Command *events.Command
	// Trace is the sender's span as a W3C traceparent, if it has one.
	Trace string

	sender string
	// queued is nil for a copy that came past the queue.
	queued *queuedParcel
}

// StandFor has a delivery's answer take a later copy, which is dropped, off the queue.
func (d *Delivery) StandFor(dropped *Delivery) { d.queued = cmp.Or(d.queued, dropped.queued) }

// queuedParcel stays on the queue until each of its commands has been answered.
type queuedParcel struct {
	message    jetstream.Msg
	unanswered atomic.Int64
}

// Answer pairs a delivery with its outcome.
type Answer struct {
	Delivery *Delivery
	Outcome  *events.Outcome
}

// Consume passes commands to handle, from two goroutines, until ctx ends and those already fetched are passed on.
// It outlasts any NATS outage, and creates the queue again if that was lost.
func (b *Bus) Consume(ctx context.Context, handle func(*Delivery)) {
	resends, err := b.connection.Subscribe(resendsSubject, func(message *nats.Msg) {
		b.unpack(message.Data, nil, handle)
	})
	if err == nil { // these fail only once the bus is closed
		_ = resends.SetPendingLimits(prefetchMessages, prefetchBytes)

		context.AfterFunc(ctx, func() { _ = resends.Unsubscribe() })
	}

	reconnected := b.connection.StatusChanged(nats.CONNECTED)
	defer b.connection.RemoveStatusListener(reconnected)

	var reported string

	for ctx.Err() == nil {
		err := b.consume(ctx, reconnected, handle)
		if err == nil {
			reported = ""

			continue
		}

		if err.Error() != reported {
			reported = err.Error()
			slog.WarnContext(ctx, "cannot take commands; will keep trying", "error", err)
		}

		select {
		case <-time.After(reconnectWait):
		case <-ctx.Done():
		}
	}
}

// consume runs until ctx ends or there is reason to think that the queue may be gone.
func (b *Bus) consume(ctx context.Context, reconnected <-chan nats.Status, handle func(*Delivery)) error {
	consumer, err := b.consumer(ctx)
	if err != nil {
		return err
	}

	failed := make(chan error, 1)

	consuming, err := consumer.Consume(
		func(message jetstream.Msg) {
			if !b.unpack(message.Data(), &queuedParcel{message: message}, handle) {
				_ = message.Term()
			}
		},
		jetstream.PullMaxMessagesWithBytesLimit(prefetchMessages, prefetchBytes),
		jetstream.PullExpiry(pullExpiry),
		jetstream.ConsumeErrHandler(func(_ jetstream.ConsumeContext, err error) {
			select {
			case failed <- err:
			default:
			}
		}),
	)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}

	closed := consuming.Closed()

	select {
	case <-ctx.Done():
	case <-reconnected:
	case err = <-failed:
	case <-closed:
		err = errors.New("the subscription to the queue ended")
	}

	consuming.Drain()

	select {
	case <-closed:
	case <-time.After(requestTimeout): // draining needs the server
		consuming.Stop()
	}

	return err
}

func (b *Bus) consumer(ctx context.Context) (jetstream.Consumer, error) {
	if err := b.Ready(ctx); err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	consumer, err := b.jetStream.CreateOrUpdateConsumer(ctx, streamName, jetstream.ConsumerConfig{
		Durable:       consumerName,
		AckPolicy:     jetstream.AckExplicitPolicy,
		AckWait:       ackWait,
		MaxAckPending: maxAckPending,
	})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}

	return consumer, nil
}

// unpack passes on the commands of a message, and reports whether it holds any under this key.
func (b *Bus) unpack(message []byte, queued *queuedParcel, handle func(*Delivery)) bool {
	isBlank := func(opened letter) bool { return opened.Command == nil }

	letters, err := seal.Unmarshal[[]letter](b.key, message, commandContext)
	if err == nil && (len(letters) == 0 || slices.ContainsFunc(letters, isBlank)) {
		err = errors.New("the message holds no command")
	}

	if err != nil {
		slog.Warn("discarded an unreadable command", "error", err)

		return false
	}

	if queued != nil {
		queued.unanswered.Store(int64(len(letters)))
	}

	for _, opened := range letters {
		handle(&Delivery{Command: opened.Command, Trace: opened.Trace, sender: opened.Sender, queued: queued})
	}

	return true
}

// Reply sends each sender its outcomes together, and takes the commands off the queue. It reports no failure:
// a sender that hears nothing asks again.
func (b *Bus) Reply(answers []Answer) {
	bySender := map[string][]reply{}

	for _, answer := range answers {
		sender := answer.Delivery.sender
		bySender[sender] = append(bySender[sender], reply{Outcome: answer.Outcome, Bypassed: answer.Delivery.queued == nil})
	}

	failpoint.Reach(failpoint.BeforeReply)

	for sender, outcomes := range bySender {
		b.sendOutcomes(sender, outcomes)
	}

	failpoint.Reach(failpoint.BeforeAck)

	for _, answer := range answers {
		if queued := answer.Delivery.queued; queued != nil && queued.unanswered.Add(-1) == 0 {
			_ = queued.message.Ack()
		}
	}

	failpoint.Reach(failpoint.AfterAck)
}

func (b *Bus) sendOutcomes(sender string, outcomes []reply) {
	message, err := seal.Marshal(b.key, outcomes, outcomeContext)
	if err == nil {
		err = b.connection.Publish(outcomesPrefix+sender, message)
	}

	if half := len(outcomes) / 2; errors.Is(err, nats.ErrMaxPayload) && half > 0 {
		b.sendOutcomes(sender, outcomes[:half])
		b.sendOutcomes(sender, outcomes[half:])
	} else if err != nil {
		slog.Warn("could not send outcomes", "count", len(outcomes), "error", err)
	}
}
