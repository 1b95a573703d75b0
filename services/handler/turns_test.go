package handler

import (
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/bus"
)

func TestSendersTakeTurns(t *testing.T) {
	t.Parallel()

	queue := newTurns()
	for _, name := range []string{"a1", "a2", "a3", "a4", "b1", "a2", "c1", "b2"} {
		queue.add(t.Context(), &bus.Delivery{Command: &events.Command{
			ID: uuid.NewSHA1(uuid.Nil, []byte(name)), Share: name[:1], Reason: name,
		}})
	}

	var got strings.Builder

	for len(queue.ready) > 0 {
		<-queue.ready
		got.WriteString(queue.next().Command.Reason)
	}

	if want := "a1b1c1a2b2a3a4"; got.String() != want || len(queue.waiting) > 0 || !queue.room.TryAcquire(maxWaitingBytes) {
		t.Errorf("got %s, want %s and nothing left", &got, want)
	}
}
