package localtest

import (
	"net/url"
	"strconv"
	"testing"

	"github.com/decklog/decklog/services/decklog/local"
)

// Broker is a JetStream server on a loopback port. It belongs to one test,
// which may stop and start it.
type Broker struct {
	// URL stays the same across restarts.
	URL string

	t       testing.TB
	port    int
	running *local.NATS
}

// NATS starts a broker that is stopped when the test ends.
func NATS(t testing.TB) *Broker {
	t.Helper()
	broker := &Broker{t: t}
	broker.Start()
	t.Cleanup(broker.Stop)

	broker.URL = broker.running.URL()
	address, err := url.Parse(broker.URL)
	check(t, "parse the NATS URL", err)
	broker.port, err = strconv.Atoi(address.Port())
	check(t, "parse the NATS port", err)
	return broker
}

// Start brings the broker back on the same port with all its data wiped. It
// does nothing if the broker is running.
func (b *Broker) Start() {
	b.t.Helper()
	if b.running != nil {
		return
	}
	var err error
	b.running, err = local.ListenNATS(b.t.TempDir(), b.port)
	check(b.t, "start NATS", err)
}

// Stop drops every client. It does nothing if the broker is stopped.
func (b *Broker) Stop() {
	if b.running != nil {
		b.running.Stop()
		b.running = nil
	}
}
