package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/decklog/decklog/events/seal"
)

var (
	// ErrLineDead means that no gateway has the line that a question was for.
	ErrLineDead = errors.New("the agent's connection has ended")
	// ErrAnswerBroken means that NATS has lost part of an answer.
	ErrAnswerBroken = errors.New("part of the agent's answer was lost")
)

// The prefixes are followed by names that a gateway has made, and so by one token of a subject.
const (
	leasesSubject   = "decklog.agents.leases"
	questionsPrefix = "decklog.agents.questions."
	answersPrefix   = "decklog.agents.answers."

	// answerBacklog is how much of one answer may wait for its asker.
	answerBacklog = 128 << 20
)

// Query is a question on its way to the gateway that has an agent's line.
type Query struct {
	ID       string
	Deadline time.Time
	// Body is empty if the asker has given up.
	Body []byte
}

// Reply is one part of an answer on its way back.
type Reply struct {
	Index int
	Body  []byte
}

// AnnounceLeases tells gateways that an agent has come or gone. They also poll, so a lost announcement only delays them.
func (b *Bus) AnnounceLeases() { _ = b.connection.Publish(leasesSubject, nil) }

// Leases delivers those announcements until ctx ends. A slow receiver gets one delivery for many.
func (b *Bus) Leases(ctx context.Context) <-chan struct{} { return b.hints(ctx, leasesSubject) }

// Ask sends a question down a line, and hands each part of the answer to take until that has had the last.
func (b *Bus) Ask(ctx context.Context, line string, question []byte, take func(part []byte) (last bool, err error)) error {
	query := Query{ID: rand.Text(), Body: question}
	query.Deadline, _ = ctx.Deadline()

	answers, err := b.connection.SubscribeSync(answersPrefix + query.ID)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	defer answers.Unsubscribe() //nolint:errcheck // it fails only once the bus is closed

	_ = answers.SetPendingLimits(-1, answerBacklog) // likewise

	if err := publishSealed(b, questionsPrefix+line, answers.Subject, query); err != nil {
		return err
	}

	if err = b.collect(ctx, answers, take); err != nil {
		_ = publishSealed(b, questionsPrefix+line, "", Query{ID: query.ID}) // the deadline ends it otherwise
	}

	return err
}

func (b *Bus) collect(ctx context.Context, answers *nats.Subscription, take func([]byte) (bool, error)) error {
	for index := 0; ; index++ {
		message, err := answers.NextMsgWithContext(ctx)

		switch {
		case errors.Is(err, nats.ErrNoResponders):
			return ErrLineDead
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil:
			return ErrAnswerBroken
		}

		reply, err := seal.Unmarshal[Reply](b.key, message.Data, []byte(answers.Subject))
		if err != nil || reply.Index != index {
			return ErrAnswerBroken
		}

		if last, err := take(reply.Body); last || err != nil {
			return err
		}
	}
}

// Queries hands receive the questions for a line, in order, until ctx ends.
func (b *Bus) Queries(ctx context.Context, line string, receive func(Query)) {
	subscription, err := b.connection.Subscribe(questionsPrefix+line, func(message *nats.Msg) {
		if query, err := seal.Unmarshal[Query](b.key, message.Data, []byte(message.Subject)); err == nil {
			receive(query)
		}
	})
	if err == nil { // it fails only once the bus is closed
		context.AfterFunc(ctx, func() { _ = subscription.Unsubscribe() })
	}
}

// Answer sends part of the answer to a query.
func (b *Bus) Answer(query string, reply Reply) error {
	return publishSealed(b, answersPrefix+query, "", reply)
}

// publishSealed binds a message to its subject, so that it cannot be passed off on another.
func publishSealed[Message any](b *Bus, subject, replyTo string, message Message) error {
	sealed, err := seal.Marshal(b.key, message, []byte(subject))
	if err != nil {
		return err
	}

	if err := b.connection.PublishMsg(&nats.Msg{Subject: subject, Reply: replyTo, Data: sealed}); err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}

	return nil
}
