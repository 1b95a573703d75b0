//go:build linux

package main

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
)

// tap is shown each piece of traffic before it is passed on, from many goroutines. It may hold the piece up, or
// return false to break the connection instead.
type tap func(piece []byte) (pass bool)

// link is the network between one process and one server.
type link struct {
	address string

	tap atomic.Pointer[tap]
	// connections holds the open ones, as keys.
	connections sync.Map
}

// newLink relays to a server until ctx ends.
func newLink(ctx context.Context, server string) (*link, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("open a link to %s: %w", server, err)
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })

	l := &link{address: listener.Addr().String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go l.connect(ctx, client, server)
		}
	}()
	return l, nil
}

func (l *link) connect(ctx context.Context, client net.Conn, address string) {
	defer client.Close()
	l.connections.Store(client, nil)
	defer l.connections.Delete(client)

	if !l.passes(nil) {
		return
	}
	if server, err := new(net.Dialer).DialContext(ctx, "tcp", address); err == nil {
		go l.relay(server, client)
		l.relay(client, server)
	}
}

func (l *link) relay(from, to net.Conn) {
	defer from.Close()
	defer to.Close()

	for buffer := make([]byte, 64<<10); ; {
		// The end of a connection is news too, which a silent link keeps back.
		size, err := from.Read(buffer)
		if !l.passes(buffer[:size]) || err != nil {
			return
		}
		if _, err := to.Write(buffer[:size]); err != nil {
			return
		}
	}
}

func (l *link) passes(piece []byte) bool {
	pass := l.tap.Load()
	return pass == nil || (*pass)(piece)
}

func (l *link) isInUse() bool {
	for range l.connections.Range {
		return true
	}
	return false
}

// links fail together.
type links []*link

func (ls links) addresses() []string {
	addresses := make([]string, len(ls))
	for i, l := range ls {
		addresses[i] = l.address
	}
	return addresses
}

// cut breaks every open connection. New ones can be made at once.
func (ls links) cut() {
	for _, l := range ls {
		for connection := range l.connections.Range {
			_ = connection.(net.Conn).Close()
		}
	}
}

func (ls links) intercept(with tap) (restore func()) {
	for _, l := range ls {
		l.tap.Store(&with)
	}
	return func() {
		for _, l := range ls {
			l.tap.Store(nil)
		}
	}
}

// silence passes nothing, and tells neither end. What was held back is then delivered late, or lost.
func (ls links) silence(deliver bool) (restore func()) {
	over := make(chan struct{})
	remove := ls.intercept(func([]byte) bool {
		<-over
		return deliver
	})
	return sync.OnceFunc(func() {
		remove()
		close(over)
	})
}
