package bus_test

import (
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/decklog/decklog/events/bus"
)

// signalOn returns a connection handler, and the channel on which it reports.
func signalOn() (nats.ConnHandler, <-chan struct{}) {
	happened := make(chan struct{}, 16)

	return func(*nats.Conn) { happened <- struct{}{} }, happened
}

func TestNothingIsSentWhileNATSIsStopped(t *testing.T) {
	t.Parallel()

	network := newNetwork(t)
	onLoss, lost := signalOn()
	onReturn, returned := signalOn()
	sender := network.connect(t,
		nats.DisconnectErrHandler(func(connection *nats.Conn, _ error) { onLoss(connection) }), nats.ReconnectHandler(onReturn))

	network.Stop()
	receive(t, lost)

	for _, err := range []error{sender.Ready(t.Context()), receive(t, submit(t.Context(), sender, newCommand([]byte("refused"))))} {
		if !errors.Is(err, bus.ErrUnavailable) || errors.Is(err, bus.ErrUnknownOutcome) {
			t.Errorf("got %v, want only ErrUnavailable", err)
		}
	}

	network.Start()
	receive(t, returned)

	handler, deliveries := network.consume(t)
	done := submit(t.Context(), sender, newCommand([]byte("later")))

	delivery := receive(t, deliveries)
	if payload := string(delivery.Command.Payload); payload != "later" {
		t.Fatalf("the %s command was sent after all", payload)
	}

	handler.Reply([]bus.Answer{echo(delivery)})
	check(t, receive(t, done))
}

func TestCommandInFlightWhenNATSStopsHasAnUnknownOutcome(t *testing.T) {
	t.Parallel()

	network := newNetwork(t)
	_, deliveries := network.consume(t)
	done := submit(t.Context(), network.connect(t), newCommand(nil))

	receive(t, deliveries)
	network.Stop()

	// ErrUnavailable would promise that nothing was written.
	if err := receive(t, done); !errors.Is(err, bus.ErrUnknownOutcome) || errors.Is(err, bus.ErrUnavailable) {
		t.Errorf("got %v, want only ErrUnknownOutcome", err)
	}
}

func TestProcessesMayStartBeforeNATS(t *testing.T) {
	t.Parallel()

	network := newNetwork(t)
	network.Stop()

	onConnect, connected := signalOn()
	sender := network.connect(t, nats.ConnectHandler(onConnect))
	handler, deliveries := network.consume(t)

	network.Start()
	receive(t, connected)

	done := submit(t.Context(), sender, newCommand(nil))
	handler.Reply(awaitDistinct(t, deliveries, 1))
	check(t, receive(t, done))
}

// roundTrip has a new command answered, and passes over whatever is delivered again.
func roundTrip(t *testing.T, sender, handler *bus.Bus, deliveries <-chan *bus.Delivery) {
	t.Helper()

	command := newCommand(nil)
	done := submit(t.Context(), sender, command)

	delivery := receive(t, deliveries)
	for delivery.Command.ID != command.ID {
		delivery = receive(t, deliveries)
	}

	handler.Reply([]bus.Answer{echo(delivery)})
	check(t, receive(t, done))
}

func TestHandlerOutlastsAWipe(t *testing.T) {
	t.Parallel()

	network := newNetwork(t)
	handler, deliveries := network.consume(t)
	onReturn, returned := signalOn()
	sender := network.connect(t, nats.ReconnectHandler(onReturn))

	for range 3 {
		roundTrip(t, sender, handler, deliveries)

		network.Stop()
		network.Start()
		receive(t, returned)
	}
}

func TestCommandLostWithItsQueueIsSentAgain(t *testing.T) {
	t.Parallel()

	network := newNetwork(t)
	handler, deliveries := network.consume(t)

	// With no queue yet, the command would go past it at once.
	sender := network.connect(t)
	check(t, sender.Ready(t.Context()))

	done := submit(t.Context(), sender, newCommand(nil))
	lost := receive(t, deliveries)

	check(t, network.operator(t).DeleteStream(t.Context(), stream))

	again := receive(t, deliveries)
	if again.Command.ID != lost.Command.ID {
		t.Errorf("command %s was sent again as %s", lost.Command.ID, again.Command.ID)
	}

	handler.Reply([]bus.Answer{echo(again)})
	check(t, receive(t, done))
}

// To its senders, a queue that is electing a leader is one that delivers nothing.
func TestCommandGoesPastAQueueThatDeliversNothing(t *testing.T) {
	t.Parallel()

	network := newNetwork(t)
	handler, deliveries := network.consume(t)
	sender := network.connect(t)
	check(t, sender.Ready(t.Context()))

	roundTrip(t, sender, handler, deliveries)

	_, err := network.operator(t).PauseConsumer(t.Context(), stream, "handlers", time.Now().Add(time.Hour))
	check(t, err)

	roundTrip(t, sender, handler, deliveries)
}

func TestCommandHeldByAStalledHandlerReachesEveryOther(t *testing.T) {
	t.Parallel()

	network := newNetwork(t)
	_, stalled := network.consume(t)
	sender := network.connect(t)
	check(t, sender.Ready(t.Context()))

	done := submit(t.Context(), sender, newCommand(nil))

	receive(t, stalled)

	// With the consumer paused, the queue cannot be what hands the command on.
	_, err := network.operator(t).PauseConsumer(t.Context(), stream, "handlers", time.Now().Add(time.Hour))
	check(t, err)

	_, bystander := network.consume(t)
	handler, deliveries := network.consume(t)

	receive(t, bystander)
	handler.Reply(awaitDistinct(t, deliveries, 1))
	check(t, receive(t, done))
}

func TestASlowQueueIsToldFromABrokenOneAfterResends(t *testing.T) {
	t.Parallel()

	for answered, want := range map[string]bool{"the queue's copy": true, "the resend": false} {
		network := newNetwork(t)
		handler, deliveries := network.consume(t)
		sender := network.connect(t)
		check(t, sender.Ready(t.Context()))

		done := submit(t.Context(), sender, newCommand(nil))

		copies := map[bool]*bus.Delivery{}
		for len(copies) < 2 {
			delivery := receive(t, deliveries)
			copies[delivery.IsQueued()] = delivery
		}

		handler.Reply([]bus.Answer{echo(copies[want])})

		if check(t, receive(t, done)); sender.HasSeenTheQueueWork() != want {
			t.Errorf("once %s is answered, the queue counts as working: %t", answered, !want)
		}
	}
}
