// Package bus carries commands to handlers over NATS JetStream, and outcomes and new heads back.
//
// Nothing here is a record. Whoever sends a command sends it again until it is answered, and the log sees to it
// that it takes effect once, so losing everything in NATS costs retries and nothing else.
//
//	decklog.commands      a work queue in memory; each message is some commands with their sender's name, sealed
//	decklog.resends       one of them again, to every handler, if the queue has not got it answered
//	decklog.outcomes.NAME the sealed outcomes of one batch, for one sender
//	decklog.head          the log's new head, as a decimal; only a hint that there is something to read
//	decklog.handlers      nothing; a roll call, which each handler that could take a command answers
//	decklog.artifacts.UID nothing; only a hint that an artifact of that object has grown
//	decklog.agents.>      hints that a lease has moved; sealed questions for an agent, and the parts of its answers
//	decklog.feed.>        if a feed runs, a copy of the log for outsiders, less what is sealed
//
// Sealing keeps secrets off the bus, and means that access to NATS is not enough to act as a user.
package bus

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/seal"
)

// ErrUnavailable means that NATS cannot be used just now. A command that fails with it was not sent.
var ErrUnavailable = errors.New("the message bus is unavailable")

var errNotConnected = errors.New("not connected to NATS")

const (
	streamName      = "DECKLOG_COMMANDS"
	commandsSubject = "decklog.commands"
	resendsSubject  = "decklog.resends"
	outcomesPrefix  = "decklog.outcomes."
	headSubject     = "decklog.head"

	// MaxPayload is the message size that the NATS server must accept.
	MaxPayload  = 8 << 20
	streamBytes = 256 << 20

	clusterReplicas = 3

	reconnectWait = 250 * time.Millisecond
	// A server that hangs is given up when the third ping is due with two unanswered.
	pingInterval   = 750 * time.Millisecond
	requestTimeout = 2 * time.Second

	errCodeNoLeader     jetstream.ErrorCode = 10008
	errCodeNotClustered jetstream.ErrorCode = 10074
)

var (
	commandContext = []byte("command")
	outcomeContext = []byte("outcomes")
)

// Bus is a connection to NATS. It is safe for concurrent use.
type Bus struct {
	connection *nats.Conn
	jetStream  jetstream.JetStream
	key        *seal.Key
	// name is where handlers send the outcomes of this connection's commands.
	name    string
	waiting waitingRoom
	outbox  outbox
	// lastPassage is that of the command last answered by way of the queue.
	lastPassage atomic.Pointer[passage]
}

// letter is a command as it travels.
type letter struct {
	Command *events.Command
	Sender  string
	Trace   string `cbor:",omitempty"`
}

// reply is an outcome as it travels.
type reply struct {
	Outcome *events.Outcome
	// Bypassed says that the copy which was answered came past the queue.
	Bypassed bool `cbor:",omitempty"`
}

// Connect returns at once, whether or not NATS is up, and keeps reconnecting for as long as it is open.
func Connect(url string, key *seal.Key, options ...nats.Option) (*Bus, error) {
	connection, err := nats.Connect(url, append([]nats.Option{
		nats.Name("decklog"),
		nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(reconnectWait),
		nats.PingInterval(pingInterval),
		// Publishing while disconnected must fail, not be sent late.
		nats.ReconnectBufSize(-1),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			slog.Warn("NATS reported an error", "error", err)
		}),
	}, options...)...)
	if err != nil {
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}

	bus := &Bus{connection: connection, key: key, name: rand.Text()}

	bus.jetStream, err = jetstream.New(connection, jetstream.WithPublishAsyncTimeout(requestTimeout))
	if err == nil {
		_, err = connection.Subscribe(outcomesPrefix+bus.name, bus.receiveOutcomes)
	}

	if err == nil && connection.IsConnected() {
		err = bus.checkPayloadLimit()
	}

	if err != nil {
		connection.Close()

		return nil, fmt.Errorf("connect to NATS: %w", err)
	}

	return bus, nil
}

// Ready reports whether commands can be sent, and creates their stream if NATS has lost it. They can be while
// the stream waits for an election, since they are then sent past it.
func (b *Bus) Ready(ctx context.Context) error {
	if !b.connection.IsConnected() {
		return fmt.Errorf("%w: %w", ErrUnavailable, cmp.Or(b.connection.LastError(), errNotConnected))
	}

	err := b.checkPayloadLimit()
	if err == nil {
		err = b.ensureStream(ctx)
	}

	if errors.Is(err, context.DeadlineExceeded) || hasCode(err, errCodeNoLeader) {
		err = b.connection.FlushTimeout(requestTimeout)
	}

	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}

	return nil
}

// ensureStream leaves a stream that an operator has made or tuned as it is.
func (b *Bus) ensureStream(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	if _, err := b.jetStream.Stream(ctx, streamName); !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}

	_, err := b.createStream(ctx, jetstream.StreamConfig{
		Name:      streamName,
		Subjects:  []string{commandsSubject},
		Retention: jetstream.WorkQueuePolicy,
		Storage:   jetstream.MemoryStorage,
		Discard:   jetstream.DiscardNew,
		MaxBytes:  streamBytes,
		MaxAge:    2 * events.Lifetime,
	})
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return nil
	}

	return err
}

// createStream makes one that outlives a node, if NATS is a cluster.
func (b *Bus) createStream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	config.Replicas = clusterReplicas

	stream, err := b.jetStream.CreateStream(ctx, config)
	if !hasCode(err, errCodeNotClustered) {
		return stream, err
	}

	config.Replicas = 1

	return b.jetStream.CreateStream(ctx, config)
}

func hasCode(err error, code jetstream.ErrorCode) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)

	return ok && refusal.ErrorCode == code
}

func (b *Bus) checkPayloadLimit() error {
	if limit := b.connection.MaxPayload(); limit < MaxPayload {
		return fmt.Errorf("the server accepts messages of %d bytes; set its max_payload to 8MB", limit)
	}

	return nil
}

// Close sends what is buffered, and disconnects.
func (b *Bus) Close() { b.connection.Close() }
