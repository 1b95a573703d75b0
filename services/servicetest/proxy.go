package servicetest

import (
	"net"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"
)

// Tap is shown each piece of traffic before it is passed on, from many goroutines. It may hold the piece up, or
// return false to break the connection instead.
type Tap func(piece []byte) (pass bool)

// Proxy stands between some processes and a server.
type Proxy struct {
	toServer, toClient atomic.Pointer[Tap]
}

// Tap replaces the taps. Nil passes everything.
func (p *Proxy) Tap(toServer, toClient Tap) {
	p.toServer.Store(&toServer)
	p.toClient.Store(&toClient)
}

// ProxyPostgres returns a copy of the cluster whose processes reach Postgres through the proxy.
func (c *Cluster) ProxyPostgres() (*Cluster, *Proxy) {
	c.tb.Helper()

	config, err := pgconn.ParseConfig(c.DatabaseURL)
	Check(c.tb, err)

	proxy, address := c.proxy(pgconn.NetworkAddress(config.Host, config.Port))
	proxied := *c
	proxied.DatabaseURL = (&url.URL{
		Scheme: "postgres", User: url.User(config.User), Host: address, Path: config.Database, RawQuery: "sslmode=disable",
	}).String()

	return &proxied, proxy
}

// ProxyNATS returns a copy of the cluster whose processes reach NATS through the proxy.
func (c *Cluster) ProxyNATS() (*Cluster, *Proxy) {
	c.tb.Helper()

	proxy, address := c.proxy("tcp", strings.TrimPrefix(c.NATSURL, "nats://"))
	proxied := *c
	proxied.NATSURL = "nats://" + address

	return &proxied, proxy
}

func (c *Cluster) proxy(network, target string) (proxy *Proxy, address string) {
	c.tb.Helper()

	listener, err := new(net.ListenConfig).Listen(c.tb.Context(), "tcp", "127.0.0.1:0")
	Check(c.tb, err)
	c.tb.Cleanup(func() { _ = listener.Close() })

	proxy = &Proxy{}
	proxy.Tap(nil, nil)

	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}

			server, err := net.Dial(network, target) //nolint:noctx // processes still connect while the test cleans up
			if err != nil {
				_ = client.Close()

				continue
			}

			go relay(client, server, &proxy.toServer)
			go relay(server, client, &proxy.toClient)
		}
	}()

	return proxy, listener.Addr().String()
}

func relay(from, to net.Conn, tap *atomic.Pointer[Tap]) {
	defer from.Close()
	defer to.Close()

	for buffer := make([]byte, 64<<10); ; {
		size, err := from.Read(buffer)
		if pass := *tap.Load(); err != nil || pass != nil && !pass(buffer[:size]) {
			return
		}

		if _, err := to.Write(buffer[:size]); err != nil {
			return
		}
	}
}
