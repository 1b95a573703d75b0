//go:build linux

package main

import (
	"sync"

	"github.com/decklog/decklog/services/servicetest/relay"
)

// links fail together. Each is the network between one process and one server.
type links []*relay.Relay

func (ls links) addresses() []string {
	addresses := make([]string, len(ls))
	for i, l := range ls {
		addresses[i] = l.Address
	}
	return addresses
}

// cut breaks every open connection. New ones can be made at once.
func (ls links) cut() {
	for _, l := range ls {
		l.Cut()
	}
}

func (ls links) intercept(with relay.Tap) (restore func()) {
	for _, l := range ls {
		l.Tap(with, with)
	}
	return func() {
		for _, l := range ls {
			l.Tap(nil, nil)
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
