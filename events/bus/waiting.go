package bus

import (
	"log/slog"
	"sync"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/seal"
)

const (
	maxCommandsInFlight = 2048
	maxBytesInFlight    = 64 << 20
)

func (b *Bus) receiveOutcomes(message *nats.Msg) {
	replies, err := seal.Unmarshal[[]reply](b.key, message.Data, outcomeContext)
	if err != nil {
		slog.Warn("dropped unreadable outcomes", "error", err)

		return
	}

	b.waiting.deliver(replies)
}

// waitingRoom matches outcomes to the commands in flight, and bounds those.
type waitingRoom struct {
	mutex   sync.Mutex
	answers map[uuid.UUID]chan reply
	bytes   int
}

func (w *waitingRoom) enter(command *events.Command) (<-chan reply, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()

	if len(w.answers) >= maxCommandsInFlight || w.bytes+len(command.Payload) > maxBytesInFlight {
		return nil, ErrOverloaded
	}

	if w.answers == nil {
		w.answers = map[uuid.UUID]chan reply{}
	}

	answer := make(chan reply, 1)
	w.answers[command.ID] = answer
	w.bytes += len(command.Payload)

	return answer, nil
}

func (w *waitingRoom) leave(command *events.Command) {
	w.mutex.Lock()
	defer w.mutex.Unlock()

	delete(w.answers, command.ID)
	w.bytes -= len(command.Payload)
}

func (w *waitingRoom) deliver(replies []reply) {
	w.mutex.Lock()
	defer w.mutex.Unlock()

	for _, answer := range replies {
		select {
		case w.answers[answer.Outcome.Command] <- answer:
		default: // answered already, or no longer awaited
		}
	}
}
