package bus

import (
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/seal"
	"github.com/decklog/decklog/services/decklog/local/localtest"
)

// acknowledged counts what would be said of a message to NATS.
type acknowledged struct {
	jetstream.Msg

	times int
}

func (a *acknowledged) Ack() error {
	a.times++

	return nil
}

func TestAParcelStaysQueuedUntilItsLastCommandIsAnswered(t *testing.T) {
	key, err := seal.Parse(seal.Generate())
	if err != nil {
		t.Fatal(err)
	}

	handler, err := Connect(localtest.NATS(t).URL, key)
	if err != nil {
		t.Fatal(err)
	}
	defer handler.Close()

	sent := letter{Command: &events.Command{}, Sender: "gateway"}

	packed, err := seal.Marshal(key, []letter{sent, sent, sent}, commandContext)
	if err != nil {
		t.Fatal(err)
	}

	var (
		message acknowledged
		answers []Answer
	)

	handler.unpack(packed, &queuedParcel{message: &message}, func(delivery *Delivery) {
		answers = append(answers, Answer{Delivery: delivery, Outcome: &events.Outcome{}})
	})

	if handler.Reply(answers[:2]); len(answers) != 3 || message.times != 0 {
		t.Fatalf("with two of %d commands answered, the parcel was acknowledged %d times", len(answers), message.times)
	}

	// The last has been overtaken by a copy that came past the queue.
	resent := Answer{Delivery: &Delivery{}, Outcome: &events.Outcome{}}
	resent.Delivery.StandFor(answers[2].Delivery)

	if handler.Reply([]Answer{resent}); message.times != 1 {
		t.Fatalf("with all answered, it was acknowledged %d times", message.times)
	}
}

// A sync has a small payload, and the application that it was worked out from in its options. Over gRPC, a name is as
// long as a body may be.
func TestLargeOptionsAndNamesCountTowardsAParcel(t *testing.T) {
	others, large := &parcel{letters: []letter{{Command: &events.Command{}}}}, strings.Repeat("x", MaxPayload/4)

	for _, command := range []events.Command{{Options: events.Options{Particular: large}}, {Target: events.Key{Name: large}}} {
		if others.takes(letter{Command: &command}) {
			t.Error("a parcel takes a letter of which four would be more than NATS accepts")
		}
	}

	if !others.takes(letter{Command: &events.Command{Payload: []byte("{}")}}) {
		t.Error("it takes no small one either")
	}
}
