package local

import (
	"net"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func TestEmbeddedNATSCarriesLargeMessagesWithoutAPort(t *testing.T) {
	t.Parallel()
	broker, err := StartNATS(t.TempDir())
	check(t, err)
	defer broker.Stop()
	if address := broker.server.Addr(); address != nil {
		t.Errorf("it listens on %s", address)
	}

	conn, err := nats.Connect("", broker.InProcess())
	check(t, err)
	defer conn.Close()
	streams, err := jetstream.New(conn)
	check(t, err)
	_, err = streams.CreateStream(t.Context(), jetstream.StreamConfig{
		Name: "large", Storage: jetstream.MemoryStorage, MaxBytes: 256 << 20,
	})
	check(t, err)
	_, err = streams.Publish(t.Context(), "large", make([]byte, 8<<20))
	check(t, err)
}

func TestATakenPortIsAnError(t *testing.T) {
	t.Parallel()
	first, err := ListenNATS(t.TempDir(), 0)
	check(t, err)
	defer first.Stop()
	address, ok := first.server.Addr().(*net.TCPAddr)
	if !ok {
		t.Fatal("it does not listen on TCP")
	}
	if second, err := ListenNATS(t.TempDir(), address.Port); err == nil {
		second.Stop()
		t.Error("two servers started on one port")
	}
}
