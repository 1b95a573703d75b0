package feed_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/services/decklog/local/localtest"
	"github.com/decklog/decklog/services/feed"
	"github.com/decklog/decklog/services/servicetest"
)

func TestMain(m *testing.M) { localtest.Main(m) }

const configMaps = "POST /api/v1/namespaces/default/configmaps"

// outsider is a consumer that has nothing but NATS, beside a server to write to.
type outsider struct {
	*servicetest.Gateway

	cluster   *servicetest.Cluster
	jetStream jetstream.JetStream
}

func newOutsider(t *testing.T) outsider {
	t.Helper()

	cluster := servicetest.New(t)
	cluster.Handler()

	connection, err := nats.Connect(cluster.NATSURL)
	servicetest.Check(t, err)
	t.Cleanup(connection.Close)

	jetStream, err := jetstream.New(connection)
	servicetest.Check(t, err)

	return outsider{cluster.Gateway(), cluster, jetStream}
}

func (o outsider) catchUp(t *testing.T) error {
	t.Helper()

	return feed.CatchUp(t.Context(), feed.Config{Log: o.Log, Bus: o.Bus})
}

func (o outsider) stream(t *testing.T) jetstream.Stream {
	t.Helper()

	stream, err := o.jetStream.Stream(t.Context(), bus.FeedStream)
	servicetest.Check(t, err)

	return stream
}

// expectLog waits for the stream to hold the log from its nth event on, and returns those messages.
func (o outsider) expectLog(t *testing.T, nth int) (all string) {
	t.Helper()

	consumer, err := o.stream(t).OrderedConsumer(t.Context(), jetstream.OrderedConsumerConfig{})
	servicetest.Check(t, err)

	messages, err := consumer.Messages()
	servicetest.Check(t, err)

	defer messages.Stop()

	var seen strings.Builder

	for i, event := range o.Events(t, 0)[nth-1:] {
		message, err := messages.Next(jetstream.NextContext(t.Context()))
		servicetest.Check(t, err)

		metadata, err := message.Metadata()
		servicetest.Check(t, err)

		if gjson.GetBytes(message.Data(), "position").Raw != event.Position.String() || metadata.Sequence.Stream != uint64(nth+i) {
			t.Fatalf("message %d, which should be event %d, is %s", metadata.Sequence.Stream, event.Position, message.Data())
		}

		fmt.Fprintf(&seen, "%s %s\n", message.Subject(), message.Data())
	}

	return seen.String()
}

func TestFeedsSideBySidePublishEachEventOnceInOrder(t *testing.T) {
	t.Parallel()

	o := newOutsider(t)
	servicetest.Check(t, o.catchUp(t))

	for range 3 {
		o.cluster.Start(func(ctx context.Context, p *servicetest.Process) error {
			return feed.Run(ctx, feed.Config{Log: p.Log, Bus: p.Bus})
		})
	}

	servicetest.Concurrently(t, 8, func(writer int) {
		for i := range 40 {
			o.Expect(t, http.StatusCreated, configMaps, servicetest.Named(fmt.Sprint("map-", writer, "-", i)))
		}
	})
	o.Expect(t, http.StatusCreated, configMaps, `{"metadata":{"name":"open"},"data":{"a":"in plain sight"}}`)
	o.Expect(t, http.StatusCreated, "POST /api/v1/namespaces/default/secrets",
		`{"metadata":{"name":"closed","annotations":{"a":"under seal"}},"stringData":{"a":"under seal"}}`)

	seen := o.expectLog(t, 1)

	for text, want := range map[string]bool{
		"in plain sight": true, `"name":"closed"`: true, "decklog.feed.secrets.default ": true,
		"decklog.feed.clusterroles_rbac_authorization_k8s_io._ ": true,

		"under seal": false, "dW5kZXIgc2Vhb": false, "$argon2": false, "$2a$": false, o.Token: false,
	} {
		if strings.Contains(seen, text) != want {
			t.Errorf("%q is in the feed: %t", text, !want)
		}
	}
}

func TestAnEmptiedFeedGoesOnAndALostOneStartsAgain(t *testing.T) {
	t.Parallel()

	o := newOutsider(t)
	servicetest.Check(t, o.catchUp(t))
	servicetest.Check(t, o.stream(t).Purge(t.Context()))

	o.Expect(t, http.StatusCreated, configMaps, servicetest.Named("a"))
	servicetest.Check(t, o.catchUp(t))
	o.expectLog(t, len(o.Events(t, 0)))

	servicetest.Check(t, o.jetStream.DeleteStream(t.Context(), bus.FeedStream))
	servicetest.Check(t, o.catchUp(t))
	o.expectLog(t, 1)
}

func TestAFeedOfAnotherHistoryIsNotExtended(t *testing.T) {
	t.Parallel()

	o, other := newOutsider(t), newOutsider(t)
	servicetest.Check(t, o.catchUp(t))

	if err := feed.CatchUp(t.Context(), feed.Config{Log: other.Log, Bus: o.Bus}); !errors.Is(err, feed.ErrDiverged) {
		t.Errorf("got %v", err)
	}
}

func TestAnErasureTakesTheCopiesOutOfTheFeed(t *testing.T) {
	t.Parallel()

	for _, denyDelete := range []bool{false, true} {
		o := newOutsider(t)
		_, err := o.jetStream.CreateStream(t.Context(),
			jetstream.StreamConfig{Name: bus.FeedStream, Subjects: []string{"decklog.feed.>"}, DenyDelete: denyDelete})
		servicetest.Check(t, err)

		o.Expect(t, http.StatusCreated, configMaps, `{"metadata":{"name":"other"},"data":{"k":"harmless"}}`)
		o.Expect(t, http.StatusCreated, configMaps, `{"metadata":{"name":"leaky"},"data":{"k":"hunter2"}}`)
		servicetest.Check(t, o.catchUp(t))

		for _, value := range []string{"hunter3", "rotated"} {
			o.Expect(t, http.StatusOK, "PATCH /api/v1/namespaces/default/configmaps/leaky", `{"data":{"k":"`+value+`"}}`)
		}

		o.Expect(t, http.StatusOK, "POST /history/v1/erase?kind=cm&namespace=default&name=leaky&confirm=leaky", "")
		servicetest.Check(t, o.catchUp(t))

		var held []string

		for stream, i := o.stream(t), len(o.Events(t, 0))-4; i <= len(o.Events(t, 0)); i++ {
			if message, err := stream.GetMsg(t.Context(), uint64(i)); err == nil {
				held = append(held, gjson.GetBytes(message.Data, "[name,object.data.k,object.spec.name]|@reverse|0").Str)
			}
		}

		want := "harmless leaky rotated leaky"
		if denyDelete {
			want = "harmless hunter2 leaky rotated leaky"
		}

		if got := strings.Join(held, " "); got != want {
			t.Errorf("with denyDelete %v the stream holds %q, want %q", denyDelete, got, want)
		}
	}
}
