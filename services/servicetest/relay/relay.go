// Package relay stands for the network between some processes and a server, so that a test can read their traffic,
// hold it up or break it.
package relay

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
)

// Tap is shown each piece of traffic before it is passed on, from many goroutines. It may hold the piece up, or
// return false to break the connection instead. The opening and the end of a connection are news too, and are shown
// as empty pieces.
type Tap func(piece []byte) (pass bool)

// Relay passes connections on to one server.
type Relay struct {
	// Address is the one on loopback that clients dial.
	Address string

	toServer, toClient atomic.Pointer[Tap]
	// clients holds the open connections, as keys.
	clients sync.Map
}

// Open relays to a server until ctx ends.
func Open(ctx context.Context, network, server string) (*Relay, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("open a relay to %s: %w", server, err)
	}

	context.AfterFunc(ctx, func() { _ = listener.Close() })

	r := &Relay{Address: listener.Addr().String()}
	r.Tap(nil, nil)

	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}

			go r.connect(ctx, client, network, server)
		}
	}()

	return r, nil
}

// Tap replaces the taps. Nil passes everything.
func (r *Relay) Tap(toServer, toClient Tap) {
	r.toServer.Store(&toServer)
	r.toClient.Store(&toClient)
}

// Cut breaks every open connection. New ones can be made at once.
func (r *Relay) Cut() {
	for client := range r.clients.Range {
		_ = client.(net.Conn).Close()
	}
}

// IsInUse reports whether any connection is open.
func (r *Relay) IsInUse() bool {
	for range r.clients.Range {
		return true
	}

	return false
}

func (r *Relay) connect(ctx context.Context, client net.Conn, network, address string) {
	defer client.Close()

	r.clients.Store(client, nil)
	defer r.clients.Delete(client)

	if !passes(&r.toServer, nil) {
		return
	}

	if server, err := new(net.Dialer).DialContext(ctx, network, address); err == nil {
		go forward(server, client, &r.toClient)

		forward(client, server, &r.toServer)
	}
}

func forward(from, to net.Conn, tap *atomic.Pointer[Tap]) {
	defer from.Close()
	defer to.Close()

	for buffer := make([]byte, 64<<10); ; {
		size, err := from.Read(buffer)
		if !passes(tap, buffer[:size]) || err != nil {
			return
		}

		if _, err := to.Write(buffer[:size]); err != nil {
			return
		}
	}
}

func passes(tap *atomic.Pointer[Tap], piece []byte) bool {
	pass := *tap.Load()

	return pass == nil || pass(piece)
}
