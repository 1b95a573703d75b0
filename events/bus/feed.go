package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/decklog/decklog/events"
)

const (
	// FeedStream holds the feed. Its Nth message is the log's Nth event.
	FeedStream = "DECKLOG_FEED"

	feedPrefix = "decklog.feed."
	feedBytes  = 1 << 30
)

// ErrFeedMoved means that the feed no longer ends where its publisher thought: another has added to it, or it is new.
var ErrFeedMoved = errors.New("the feed has moved")

// ErrFeedKeeps means that the stream has been set to refuse the removal of messages.
var ErrFeedKeeps = errors.New("the stream " + FeedStream + " denies deletes")

// FeedEnd is where the feed stands.
type FeedEnd struct {
	// Count is how many messages it has ever taken.
	Count uint64
	// Last is the latest of them, or nil if it no longer holds that.
	Last []byte
}

// FeedMessage is an event as consumers get it.
type FeedMessage struct {
	Key  events.Key
	Data []byte
}

// FeedEnd returns where the feed stands, and creates its stream if there is none. One that an operator has made
// or tuned is left as it is.
func (b *Bus) FeedEnd(ctx context.Context) (FeedEnd, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	stream, err := b.jetStream.Stream(ctx, FeedStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = b.createStream(ctx, jetstream.StreamConfig{
			Name: FeedStream, Subjects: []string{feedPrefix + ">"}, MaxBytes: feedBytes, Discard: jetstream.DiscardOld,
		})
	}

	if err != nil {
		return FeedEnd{}, fmt.Errorf("open the stream %s: %w", FeedStream, err)
	}

	end := FeedEnd{Count: stream.CachedInfo().State.LastSeq}
	if end.Count == 0 {
		return end, nil
	}

	switch last, err := stream.GetMsg(ctx, end.Count); {
	case err == nil:
		end.Last = last.Data
	case !errors.Is(err, jetstream.ErrMsgNotFound):
		return FeedEnd{}, fmt.Errorf("read the end of the stream %s: %w", FeedStream, err)
	}

	return end, nil
}

// ExtendFeed adds messages to a feed that has taken count. NATS accepts each only in its own place, so any number
// of publishers leave no gap and no repeat.
func (b *Bus) ExtendFeed(ctx context.Context, count uint64, messages []FeedMessage) error {
	pending := make([]jetstream.PubAckFuture, len(messages))

	for i, message := range messages {
		var err error

		pending[i], err = b.jetStream.PublishMsgAsync(&nats.Msg{Subject: feedSubject(message.Key), Data: message.Data},
			jetstream.WithExpectLastSequence(count+uint64(i)), jetstream.WithRetryAttempts(0))
		if err != nil {
			return fmt.Errorf("publish to the feed: %w", err)
		}
	}

	for _, future := range pending {
		select {
		case <-future.Ok():
		case err := <-future.Err():
			refusal, ok := errors.AsType[*jetstream.APIError](err)
			if ok && refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence {
				return ErrFeedMoved
			}

			return fmt.Errorf("publish to the feed: %w", err)
		case <-ctx.Done():
			return ctx.Err()
		}
	}

	return nil
}

// ScrubFeed removes and overwrites the messages that carry a body which an erasure covers. It reads all the messages
// of the object's subject up to there.
func (b *Bus) ScrubFeed(ctx context.Context, erasure *events.Erasure) error {
	stream, err := b.jetStream.Stream(ctx, FeedStream)
	if err != nil {
		return fmt.Errorf("open the stream %s: %w", FeedStream, err)
	}

	if stream.CachedInfo().Config.DenyDelete {
		return ErrFeedKeeps
	}

	for next := uint64(1); ; {
		message, err := stream.GetMsg(ctx, next, jetstream.WithGetMsgSubject(feedSubject(erasure.Key)))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read the stream %s: %w", FeedStream, err)
		}

		var event events.Event
		if err := json.Unmarshal(message.Data, &event); err != nil {
			return fmt.Errorf("read message %d of the stream %s: %w", message.Sequence, FeedStream, err)
		}

		if event.Position > erasure.Through() {
			return nil
		}

		if next = message.Sequence + 1; !event.Sealed && event.ErasedBy == 0 && erasure.Covers(event.Key, event.Position) {
			if err := stream.SecureDeleteMsg(ctx, message.Sequence); err != nil {
				return fmt.Errorf("remove message %d of the stream %s: %w", message.Sequence, FeedStream, err)
			}
		}
	}
}

// feedSubject leaves out the object's name, which can be any text. Resources and namespaces are DNS names, in
// which no underscore or wildcard occurs.
func feedSubject(key events.Key) string {
	return feedPrefix + strings.ReplaceAll(key.Resource, ".", "_") + "." + cmp.Or(key.Namespace, "_")
}
