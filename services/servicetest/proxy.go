package servicetest

import (
	"context"
	"net/url"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/decklog/decklog/services/servicetest/relay"
)

// ProxyPostgres returns a copy of the cluster whose processes reach Postgres through the proxy.
func (c *Cluster) ProxyPostgres() (*Cluster, *relay.Relay) {
	c.tb.Helper()

	config, err := pgconn.ParseConfig(c.DatabaseURL)
	Check(c.tb, err)

	proxy := c.proxy(pgconn.NetworkAddress(config.Host, config.Port))
	proxied := *c
	proxied.DatabaseURL = (&url.URL{
		Scheme: "postgres", User: url.User(config.User), Host: proxy.Address, Path: config.Database,
		RawQuery: "sslmode=disable",
	}).String()

	return &proxied, proxy
}

// ProxyNATS returns a copy of the cluster whose processes reach NATS through the proxy.
func (c *Cluster) ProxyNATS() (*Cluster, *relay.Relay) {
	c.tb.Helper()

	proxy := c.proxy("tcp", strings.TrimPrefix(c.NATSURL, "nats://"))
	proxied := *c
	proxied.NATSURL = "nats://" + proxy.Address

	return &proxied, proxy
}

func (c *Cluster) proxy(network, server string) *relay.Relay {
	c.tb.Helper()

	// Processes still connect while the test cleans up.
	ctx, stop := context.WithCancel(context.WithoutCancel(c.tb.Context()))
	c.tb.Cleanup(stop)

	proxy, err := relay.Open(ctx, network, server)
	Check(c.tb, err)

	return proxy
}
