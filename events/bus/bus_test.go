package bus_test

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/events/seal"
	"github.com/decklog/decklog/services/decklog/local/localtest"
)

const (
	// patience bounds a wait that should end far sooner.
	patience = time.Minute

	stream, commands = "DECKLOG_COMMANDS", "decklog.commands"
)

func check(t *testing.T, err error) {
	t.Helper()

	if err != nil {
		t.Fatal(err)
	}
}

func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()

	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatal("nothing arrived")

		return *new(T)
	}
}

// network is a NATS server, and the key that its users share.
type network struct {
	*localtest.Broker

	key *seal.Key
}

func newNetwork(t *testing.T) *network {
	t.Helper()

	key, err := seal.Parse(seal.Generate())
	check(t, err)

	return &network{localtest.NATS(t), key}
}

func (n *network) connect(t *testing.T, options ...nats.Option) *bus.Bus {
	t.Helper()

	connected, err := bus.Connect(n.URL, n.key, options...)
	check(t, err)
	t.Cleanup(connected.Close)

	return connected
}

// operator connects without the key.
func (n *network) operator(t *testing.T) jetstream.JetStream {
	t.Helper()

	connection, err := nats.Connect(n.URL)
	check(t, err)
	t.Cleanup(connection.Close)

	jetStream, err := jetstream.New(connection)
	check(t, err)

	return jetStream
}

// consume starts a handler that leaves the answering to the test.
func (n *network) consume(t *testing.T) (*bus.Bus, <-chan *bus.Delivery) {
	t.Helper()

	var (
		handler    = n.connect(t)
		deliveries = make(chan *bus.Delivery, 1<<14)
		running    sync.WaitGroup
	)

	running.Go(func() { handler.Consume(t.Context(), func(delivery *bus.Delivery) { deliveries <- delivery }) })
	t.Cleanup(running.Wait)

	return handler, deliveries
}

// echo answers a command with its own payload.
func echo(delivery *bus.Delivery) bus.Answer {
	return bus.Answer{Delivery: delivery, Outcome: &events.Outcome{Command: delivery.Command.ID, Preview: delivery.Command.Payload}}
}

func newCommand(payload []byte) *events.Command {
	command := events.Command{Action: events.Create, Payload: payload}.Issued(time.Now())
	command.Deadline = command.Time.Add(patience)

	return command
}

// submit delivers nil once the command has been echoed.
func submit(ctx context.Context, sender *bus.Bus, command *events.Command) <-chan error {
	done := make(chan error, 1)

	go func() {
		outcome, err := sender.Submit(ctx, command)
		if err == nil && (outcome.Command != command.ID || !bytes.Equal(outcome.Preview, command.Payload)) {
			err = errors.New("the outcome is that of another command")
		}

		done <- err
	}()

	return done
}

// awaitDistinct returns one delivery each of count commands.
func awaitDistinct(t *testing.T, deliveries <-chan *bus.Delivery, count int) (answers []bus.Answer) {
	t.Helper()

	for seen := map[[16]byte]bool{}; len(answers) < count; {
		if delivery := receive(t, deliveries); !seen[delivery.Command.ID] {
			seen[delivery.Command.ID], answers = true, append(answers, echo(delivery))
		}
	}

	return answers
}

func TestEachSenderGetsItsOwnOutcomesHoweverLarge(t *testing.T) {
	t.Parallel()

	network := newNetwork(t)
	handler, deliveries := network.consume(t)

	pending := make([]<-chan error, 0, 6)

	// Each sender's outcomes together are more than one message can hold.
	for range 2 {
		sender := network.connect(t)
		for range 3 {
			pending = append(pending, submit(t.Context(), sender, newCommand(bytes.Repeat([]byte{byte(len(pending))}, 3<<20))))
		}
	}

	handler.Reply(awaitDistinct(t, deliveries, len(pending)))

	for _, done := range pending {
		check(t, receive(t, done))
	}
}

func TestCommandWaitsForAHandler(t *testing.T) {
	t.Parallel()

	network, command := newNetwork(t), newCommand([]byte("early"))

	operator := network.operator(t).Conn()
	published, err := operator.SubscribeSync(commands)
	check(t, err)
	check(t, operator.Flush())

	done := submit(t.Context(), network.connect(t), command)

	_, err = published.NextMsg(patience)
	check(t, err)

	handler, deliveries := network.consume(t)

	delivery := receive(t, deliveries)
	if diff := cmp.Diff(command, delivery.Command); diff != "" {
		t.Errorf("-sent +delivered:\n%s", diff)
	}

	handler.Reply([]bus.Answer{echo(delivery)})
	check(t, receive(t, done))
}

func TestOutcomeIsUnknownWithoutAHandler(t *testing.T) {
	t.Parallel()

	sender, command := newNetwork(t).connect(t), newCommand(nil)
	check(t, sender.Ready(t.Context()))

	command.Deadline = time.Now().Add(300 * time.Millisecond)

	if err := receive(t, submit(t.Context(), sender, command)); !errors.Is(err, bus.ErrUnknownOutcome) ||
		!errors.Is(err, context.DeadlineExceeded) || time.Now().Before(command.Deadline) {
		t.Errorf("got %v, want ErrUnknownOutcome at the deadline", err)
	}
}

func TestCommandsInFlightAreBounded(t *testing.T) {
	t.Parallel()

	for name, limit := range map[string]struct{ commands, payloadBytes int }{
		"by count": {2048, 1},
		"by bytes": {21, 3 << 20},
	} {
		t.Run(name, func(t *testing.T) {
			network, payload := newNetwork(t), make([]byte, limit.payloadBytes)
			handler, deliveries := network.consume(t)
			sender := network.connect(t)
			check(t, sender.Ready(t.Context()))

			ctx, giveUp := context.WithCancel(t.Context())
			defer giveUp()

			results := make(chan error, limit.commands+1)
			for range limit.commands + 1 {
				go func() { results <- <-submit(ctx, sender, newCommand(payload)) }()
			}

			if err := receive(t, results); !errors.Is(err, bus.ErrOverloaded) {
				t.Fatalf("one command too many: got %v, want ErrOverloaded", err)
			}

			giveUp()

			for range limit.commands {
				if err := receive(t, results); !errors.Is(err, bus.ErrUnknownOutcome) {
					t.Fatalf("an abandoned command: got %v, want ErrUnknownOutcome", err)
				}
			}

			for done := submit(t.Context(), sender, newCommand(payload)); ; {
				select {
				case delivery := <-deliveries:
					handler.Reply([]bus.Answer{echo(delivery)})
				case err := <-done:
					check(t, err)

					return
				}
			}
		})
	}
}

func TestFullQueueIsOverload(t *testing.T) {
	t.Parallel()

	network := newNetwork(t)

	_, err := network.operator(t).CreateStream(t.Context(), jetstream.StreamConfig{
		Name: stream, Subjects: []string{commands}, Retention: jetstream.WorkQueuePolicy,
		Storage: jetstream.MemoryStorage, Discard: jetstream.DiscardNew, MaxBytes: 1024,
	})
	check(t, err)

	sender := network.connect(t)
	check(t, sender.Ready(t.Context()))

	if err := receive(t, submit(t.Context(), sender, newCommand(make([]byte, 2048)))); !errors.Is(err, bus.ErrOverloaded) {
		t.Errorf("got %v, want ErrOverloaded", err)
	}
}

func TestUnreadableCommandsAreDiscarded(t *testing.T) {
	t.Parallel()

	network := newNetwork(t)
	sender, operator := network.connect(t), network.operator(t)
	check(t, sender.Ready(t.Context()))

	terminated, err := operator.Conn().SubscribeSync("$JS.EVENT.ADVISORY.CONSUMER.MSG_TERMINATED.>")
	check(t, err)

	stranger, err := seal.Parse(seal.Generate())
	check(t, err)

	forged, err := seal.Marshal(stranger, struct{ Command *events.Command }{newCommand(nil)}, []byte("command"))
	check(t, err)

	empty, err := seal.Marshal(network.key, struct{ Sender string }{"someone"}, []byte("command"))
	check(t, err)

	unreadable := [][]byte{nil, []byte("noise"), forged, empty, network.key.Seal([]byte("not CBOR"), []byte("command"))}
	for _, message := range unreadable {
		_, err := operator.Publish(t.Context(), commands, message)
		check(t, err)
	}

	_, deliveries := network.consume(t)
	command := newCommand(nil)
	submit(t.Context(), sender, command)

	if diff := cmp.Diff(command, receive(t, deliveries).Command); diff != "" {
		t.Fatalf("-the only readable command +the first delivered:\n%s", diff)
	}

	for range unreadable {
		_, err := terminated.NextMsg(patience)
		check(t, err)
	}
}

func TestAnnouncedHeadsArriveInOrder(t *testing.T) {
	t.Parallel()

	connected := newNetwork(t).connect(t)
	heads := connected.Heads(t.Context())

	for head := range events.Position(100) {
		connected.Announce(head + 1)
	}

	for last := events.Position(0); last < 100; {
		head := receive(t, heads)
		if head <= last {
			t.Fatalf("head %d came after %d", head, last)
		}

		last = head
	}
}
