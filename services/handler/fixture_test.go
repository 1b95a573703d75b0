package handler_test

import (
	"bytes"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"k8s.io/apimachinery/pkg/types"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/decklog/local/localtest"
	"github.com/decklog/decklog/services/servicetest"
	"github.com/decklog/decklog/services/servicetest/relay"
)

func TestMain(m *testing.M) { localtest.Main(m) }

func configMap(name string) events.Key {
	return events.Key{Resource: "configmaps", Namespace: "default", Name: name}
}

func issue(action events.Action, target events.Key, mediaType, payload string) *events.Command {
	command := events.Command{
		Action: action, Target: target, MediaType: mediaType, Payload: []byte(payload),
		Actor: events.Actor{Name: "tester"}, Options: events.Options{FieldManager: "test"},
	}.Issued(time.Now())
	command.Deadline = command.Time.Add(servicetest.Patience)

	return command
}

func create(key events.Key) *events.Command {
	return issue(events.Create, events.Key{Resource: key.Resource, Namespace: key.Namespace}, document.JSON, servicetest.Named(key.Name))
}

func mergePatch(key events.Key, patch string) *events.Command {
	return issue(events.Patch, key, string(types.MergePatchType), patch)
}

func remove(key events.Key) *events.Command { return issue(events.Delete, key, "", "") }

// submit returns a command's outcome. If there is none the test fails but goes on, so any goroutine may call it.
func submit(t *testing.T, sender *servicetest.Process, command *events.Command) *events.Outcome {
	t.Helper()

	outcome, err := sender.Bus.Submit(t.Context(), command)
	if err != nil {
		t.Errorf("%s %+v: %v", command.Action, command.Target, err)

		return &events.Outcome{}
	}

	return outcome
}

func code(outcome *events.Outcome) int {
	if outcome.Refusal != nil {
		return int(outcome.Refusal.Code)
	}

	return http.StatusOK
}

func expect(t *testing.T, sender *servicetest.Process, want int, command *events.Command) *events.Outcome {
	t.Helper()

	outcome := submit(t, sender, command)
	if code(outcome) != want {
		t.Errorf("%s %+v: got %d, want %d: %+v", command.Action, command.Target, code(outcome), want, outcome.Refusal)
	}

	return outcome
}

func eventsOf(t *testing.T, reader *servicetest.Process, command *events.Command) (written []events.Event) {
	t.Helper()

	for _, event := range reader.Events(t, 0) {
		if event.Command == command.ID {
			written = append(written, event)
		}
	}

	return written
}

// isCommit recognises Postgres's report that a transaction has committed.
func isCommit(piece []byte) bool { return bytes.Contains(piece, []byte("COMMIT\x00")) }

// slowHandler is a handler whose commits the test can hold up, so that commands pile up behind them.
type slowHandler struct {
	*servicetest.Process

	cluster  *servicetest.Cluster
	postgres *relay.Relay
}

func startSlowHandler(cluster *servicetest.Cluster) *slowHandler {
	proxied, proxy := cluster.ProxyPostgres()

	return &slowHandler{Process: proxied.Handler(), cluster: cluster, postgres: proxy}
}

// together has each command decided before the one ahead of it is committed, and as a rule in the same batch.
func (h *slowHandler) together(t *testing.T, commands ...*events.Command) []*events.Outcome {
	t.Helper()

	observer, err := nats.Connect(h.cluster.NATSURL)
	servicetest.Check(t, err)

	defer observer.Close()

	var (
		held, released = make(chan struct{}), make(chan struct{})
		hold           = sync.OnceFunc(func() { close(held); <-released })
		release        = sync.OnceFunc(func() { close(released) })
		outcomes       = make([]*events.Outcome, len(commands))
		sending        sync.WaitGroup
	)

	defer sending.Wait()
	defer release()

	senders := make([]*servicetest.Process, len(commands)+1)
	for i := range senders {
		senders[i] = h.cluster.Bystander()
	}

	h.postgres.Tap(nil, func(piece []byte) bool {
		if isCommit(piece) {
			hold()
		}

		return true
	})

	sending.Go(func() { expect(t, senders[len(commands)], http.StatusNotFound, remove(configMap("nothing"))) })
	servicetest.Receive(t, held)

	published, err := observer.SubscribeSync("decklog.commands")
	servicetest.Check(t, err)
	servicetest.Check(t, observer.Flush())

	for i, command := range commands {
		sending.Go(func() { outcomes[i] = submit(t, senders[i], command) })

		_, err := published.NextMsg(servicetest.Patience)
		servicetest.Check(t, err)
	}

	// This round trip follows the commands down the handler's own connection.
	servicetest.Check(t, h.Bus.Ready(t.Context()))
	release()
	sending.Wait()

	return outcomes
}
