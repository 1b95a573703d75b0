package bus_test

import (
	"errors"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/events/seal"
)

// startCluster returns three nodes with no leader yet.
func startCluster(t *testing.T) (nodes []*server.Server) {
	t.Helper()

	// A node insists on a route, so the first must know its own port beforehand.
	spare, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	check(t, spare.Close())

	for i, port := range []int{spare.Addr().(*net.TCPAddr).Port, server.RANDOM_PORT, server.RANDOM_PORT} {
		node, err := server.NewServer(&server.Options{
			ServerName: fmt.Sprint("node-", i), Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true,
			JetStream: true, StoreDir: t.TempDir(), MaxPayload: bus.MaxPayload,
			Cluster: server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: port},
			Routes:  server.RoutesFromStr("nats://" + spare.Addr().String()),
		})
		check(t, err)
		node.Start()
		t.Cleanup(func() { node.Shutdown(); node.WaitForShutdown() })

		nodes = append(nodes, node)
	}

	return nodes
}

// awaitFeedEnd outlasts an election.
func awaitFeedEnd(t *testing.T, publisher *bus.Bus) bus.FeedEnd {
	t.Helper()

	for giveUp, retry := time.Now().Add(patience), time.Tick(100*time.Millisecond); ; <-retry {
		if end, err := publisher.FeedEnd(t.Context()); err == nil || time.Now().After(giveUp) {
			check(t, err)

			return end
		}
	}
}

func TestTheFeedOutlivesTheNodeThatLeadsIt(t *testing.T) {
	t.Parallel()

	key, err := seal.Parse(seal.Generate())
	check(t, err)

	nodes := startCluster(t)
	publisher, err := bus.Connect(nodes[0].ClientURL(), key)
	check(t, err)
	t.Cleanup(publisher.Close)

	messages := make([]bus.FeedMessage, 500)
	for i := range messages {
		messages[i] = bus.FeedMessage{Key: events.Key{Resource: "configmaps"}, Data: fmt.Append(nil, i+1)}
	}

	check(t, publisher.ExtendFeed(t.Context(), awaitFeedEnd(t, publisher).Count, messages))

	if err := publisher.ExtendFeed(t.Context(), 0, messages[:3]); !errors.Is(err, bus.ErrFeedMoved) {
		t.Errorf("a publisher that is behind got %v", err)
	}

	for _, node := range nodes {
		if node.JetStreamIsStreamLeader(server.DEFAULT_GLOBAL_ACCOUNT, bus.FeedStream) {
			node.Shutdown()

			break
		}
	}

	if end := awaitFeedEnd(t, publisher); end.Count != 500 || string(end.Last) != "500" {
		t.Errorf("the feed has taken %d, and ends with %q", end.Count, end.Last)
	}
}
