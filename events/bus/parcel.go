package bus

import (
	"fmt"
	"runtime"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/decklog/decklog/events/failpoint"
	"github.com/decklog/decklog/events/seal"
)

// A parcel takes no more letters once it has this many, or they have this size.
const (
	parcelLetters = 32
	parcelBytes   = 256 << 10
)

// parcel is one message of the queue: the commands that were ready at the same time. Nothing waits for one to fill.
type parcel struct {
	letters []letter
	bytes   int

	// failed is closed once the queue is known not to have taken the parcel, or has not said that it has.
	failed chan struct{}
	// unsent is why it never left this process, and refusal what went wrong if it did.
	unsent, refusal error
}

// size counts whatever a request's body can give. The limit on headers keeps the rest of a full parcel well below
// [MaxPayload].
func (l letter) size() int {
	command, options := l.Command, &l.Command.Options

	return len(command.Payload) + len(command.Target.Namespace) + len(command.Target.Name) + len(options.Particular) +
		len(options.FieldManager) + len(options.LabelSelector) + len(options.FieldSelector)
}

func (p *parcel) takes(next letter) bool {
	return p != nil && len(p.letters) < parcelLetters && p.bytes+next.size() <= parcelBytes
}

// outbox holds the parcel that is about to leave.
type outbox struct {
	mutex sync.Mutex
	open  *parcel
}

// post puts a letter on its way, and returns the parcel that it travels in.
func (b *Bus) post(sent letter) *parcel {
	b.outbox.mutex.Lock()
	defer b.outbox.mutex.Unlock()

	open := b.outbox.open
	if !open.takes(sent) {
		open = &parcel{failed: make(chan struct{})}
		b.outbox.open = open

		go b.publish(open)
	}

	open.letters, open.bytes = append(open.letters, sent), open.bytes+sent.size()

	return open
}

func (b *Bus) publish(p *parcel) {
	// Requests are let go together by the look-up of the head. Those that can run now join the parcel.
	runtime.Gosched()

	b.outbox.mutex.Lock()
	if b.outbox.open == p {
		b.outbox.open = nil
	}
	b.outbox.mutex.Unlock()

	var queued jetstream.PubAckFuture

	if queued, p.unsent = b.enqueue(p.letters); p.unsent == nil {
		failpoint.Reach(failpoint.Sent)

		select {
		case <-queued.Ok():
			return
		case p.refusal = <-queued.Err():
		}
	}

	close(p.failed)
}

func (b *Bus) enqueue(letters []letter) (jetstream.PubAckFuture, error) {
	message, err := seal.Marshal(b.key, letters, commandContext)
	if err != nil {
		return nil, err
	}

	queued, err := b.jetStream.PublishAsync(commandsSubject, message, jetstream.WithRetryAttempts(0))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}

	return queued, nil
}

const errCodeStreamFull jetstream.ErrorCode = 10077

// certainFailure is nil for a parcel that has failed, and yet may reach a handler.
func (p *parcel) certainFailure() error {
	if hasCode(p.refusal, errCodeStreamFull) {
		return ErrOverloaded
	}

	return p.unsent
}
