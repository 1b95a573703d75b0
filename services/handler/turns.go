package handler

import (
	"context"
	"sync"

	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"

	"github.com/decklog/decklog/events/bus"
)

// Beyond these, commands are left on the bus. They are more than a gateway lets one user have in flight.
const (
	maxWaitingCommands = 4096
	maxWaitingBytes    = 64 << 20
)

// turns holds the commands that are yet to be decided, and hands them out to one sender after another. So whoever
// sends few waits for one command of each other sender, however many and however costly theirs are.
type turns struct {
	room *semaphore.Weighted
	// ready has a token for each command that waits.
	ready chan struct{}

	mutex sync.Mutex
	// order lists the senders that have commands waiting, the next to be served first.
	order   []string
	waiting map[string][]*bus.Delivery
	byID    map[uuid.UUID]*bus.Delivery
}

func newTurns() *turns {
	return &turns{
		room: semaphore.NewWeighted(maxWaitingBytes), ready: make(chan struct{}, maxWaitingCommands),
		waiting: map[string][]*bus.Delivery{}, byID: map[uuid.UUID]*bus.Delivery{},
	}
}

// weightOf is at least a command's part of the room, which bounds their number too.
func weightOf(delivery *bus.Delivery) int64 {
	return int64(max(len(delivery.Command.Payload), maxWaitingBytes/maxWaitingCommands))
}

// add waits for room. It drops the command if ctx ends first, or if a copy is waiting: one that waits long is sent again.
func (t *turns) add(ctx context.Context, delivery *bus.Delivery) {
	if t.room.Acquire(ctx, weightOf(delivery)) != nil {
		return
	}

	t.mutex.Lock()
	defer t.mutex.Unlock()

	if earlier := t.byID[delivery.Command.ID]; earlier != nil {
		earlier.StandFor(delivery)
		t.room.Release(weightOf(delivery))

		return
	}

	sender := delivery.Command.Share
	if len(t.waiting[sender]) == 0 {
		t.order = append(t.order, sender)
	}

	t.waiting[sender], t.byID[delivery.Command.ID] = append(t.waiting[sender], delivery), delivery
	t.ready <- struct{}{} // the room that was taken is room here too
}

// next returns the command whose turn it is, to a caller that has taken a token from ready.
func (t *turns) next() *bus.Delivery {
	t.mutex.Lock()
	defer t.mutex.Unlock()

	sender := t.order[0]
	queue := t.waiting[sender]
	delivery := queue[0]

	if t.order, queue[0] = t.order[1:], nil; len(queue) == 1 {
		delete(t.waiting, sender)
	} else {
		t.order, t.waiting[sender] = append(t.order, sender), queue[1:]
	}

	delete(t.byID, delivery.Command.ID)
	t.room.Release(weightOf(delivery))

	return delivery
}
