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

	tb      testing.TB
	port    int
	running *local.NATS
}

// NATS starts a broker that is stopped when the test ends.
func NATS(tb testing.TB) *Broker {
	tb.Helper()
	broker := &Broker{tb: tb}
	broker.Start()
	tb.Cleanup(broker.Stop)

	broker.URL = broker.running.URL()
	address, err := url.Parse(broker.URL)
	check(tb, "parse the NATS URL", err)
	broker.port, err = strconv.Atoi(address.Port())
	check(tb, "parse the NATS port", err)
	return broker
}

// Start brings the broker back on the same port with all its data wiped. It
// does nothing if the broker is running.
func (b *Broker) Start() {
	b.tb.Helper()
	if b.running != nil {
		return
	}
	var err error
	b.running, err = local.ListenNATS(b.tb.TempDir(), b.port)
	check(b.tb, "start NATS", err)
}

// Stop drops every client. It does nothing if the broker is stopped.
func (b *Broker) Stop() {
	if b.running != nil {
		b.running.Stop()
		b.running = nil
	}
}
