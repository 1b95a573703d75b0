//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"sync/atomic"
	"time"
)

func toNATS(s *service) links     { return s.toNATS }
func toPostgres(s *service) links { return s.toPostgres }

// cutting breaks every service's connections to one kind of server.
func cutting(which func(*service) links) injection {
	return func(t *trial, ctx context.Context) error {
		return t.measure(ctx, nil, surely(t.links(which).cut))
	}
}

// delaying holds up each service's traffic by a time of its own, so that they see things in different orders.
func delaying(which func(*service) links) injection {
	return func(t *trial, ctx context.Context) error {
		for _, s := range t.services {
			delay := time.Duration(10+t.random.IntN(140)) * time.Millisecond
			defer which(s).intercept(func([]byte) bool { return pause(ctx, delay) == nil })()
		}
		if err := t.measure(ctx, nil, surely(func() {})); err != nil {
			return err
		}
		return t.linger(ctx)
	}
}

// loseCommitReply breaks a handler's connection when Postgres has committed, and is about to say so.
func (t *trial) loseCommitReply(ctx context.Context) error {
	var (
		done atomic.Bool
		lost = make(chan struct{})
	)
	defer t.pick(handler).toPostgres.intercept(func(piece []byte) bool {
		if bytes.Contains(piece, []byte("COMMIT\x00")) && done.CompareAndSwap(false, true) {
			close(lost)
			return false
		}
		return true
	})()

	select {
	case <-lost:
		return t.measure(ctx, nil, surely(func() {}))
	case <-ctx.Done():
		return errors.New("the handler committed nothing")
	}
}
