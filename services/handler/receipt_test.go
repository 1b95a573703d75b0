package handler_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/services/servicetest"
)

func TestALateCommandLeavesItsReceiptToTheRepeat(t *testing.T) {
	t.Parallel()

	cluster := servicetest.New(t)
	sender, receipt := cluster.Handler(), &events.Receipt{ID: uuid.New()}
	attempt := func() *events.Command {
		command := create(configMap("once"))
		command.Receipt = receipt

		return command
	}

	// This is too little for a commit. The sender may or may not hear so before it gives up.
	late := attempt()
	late.Deadline = time.Now().Add(300 * time.Millisecond)

	if outcome, err := sender.Bus.Submit(t.Context(), late); err == nil && code(outcome) != http.StatusGatewayTimeout {
		t.Fatalf("the late command got %+v", outcome)
	}

	command := attempt()
	first, second := expect(t, sender, http.StatusOK, command), expect(t, sender, http.StatusOK, attempt())

	if first.Repeated || !second.Repeated || second.Through != first.Through {
		t.Errorf("got %+v and then %+v", first, second)
	}

	if copied := expect(t, sender, http.StatusOK, command); copied.Repeated {
		t.Error("a second copy of the first command was taken for a repeat")
	}
}
