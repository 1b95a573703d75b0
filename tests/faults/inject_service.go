//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// redelivery is longer than NATS leaves a command with one handler.
const redelivery = 6 * time.Second

// blow is what happens to a service. If that survives, release must let the goroutine at the failpoint go on.
type blow func(t *trial, ctx context.Context, victim *service, release func(order string)) error

// strikeAt deals a blow to one service when it reaches a failpoint, or with none, wherever it is.
func strikeAt(as role, point string, deal blow) injection {
	return func(t *trial, ctx context.Context) error {
		victim := t.pick(as)
		if point == "" {
			return deal(t, ctx, victim, func(string) {})
		}
		if err := t.stopAt(ctx, victim, point); err != nil {
			return err
		}
		return deal(t, ctx, victim, victim.order)
	}
}

func (t *trial) kill(ctx context.Context, victim *service, _ func(string)) error {
	if err := t.measure(ctx, victim, surely(victim.Kill)); err != nil {
		return err
	}
	return victim.start(ctx)
}

func (t *trial) freeze(ctx context.Context, victim *service, release func(string)) error {
	defer release("go on")
	defer victim.Signal(syscall.SIGCONT)
	if err := t.measure(ctx, victim, surely(func() { victim.Signal(syscall.SIGSTOP) })); err != nil {
		return err
	}
	return t.linger(ctx)
}

func (t *trial) freezeLong(ctx context.Context, victim *service, release func(string)) error {
	defer release("go on")
	defer victim.Signal(syscall.SIGCONT)
	began := time.Now()
	if err := t.measure(ctx, victim, surely(func() { victim.Signal(syscall.SIGSTOP) })); err != nil {
		return err
	}
	return pause(ctx, redelivery-time.Since(began))
}

// isolate lets the service run on with a dead network. What it sends meanwhile arrives when the others have moved on.
func (t *trial) isolate(ctx context.Context, victim *service, release func(string)) error {
	defer slices.Concat(victim.toPostgres, victim.toNATS).silence(true)()
	return t.measure(ctx, victim, surely(func() { release("go on") }))
}

func (t *trial) disconnect(ctx context.Context, victim *service, release func(string)) error {
	return t.measure(ctx, nil, surely(func() {
		victim.toPostgres.cut()
		release("go on")
	}))
}

// panicInCommand relies on settle to notice a handler that does not survive.
func (t *trial) panicInCommand(ctx context.Context, _ *service, release func(string)) error {
	return t.measure(ctx, nil, surely(func() { release("panic") }))
}

func (t *trial) rebuild(ctx context.Context) error {
	var rebuilding errgroup.Group
	err := t.measure(ctx, nil, surely(func() {
		rebuilding.Go(func() error {
			_, err := t.tool(ctx, "rebuild")
			return err
		})
	}))
	return errors.Join(err, rebuilding.Wait())
}

// restartInTurn asks each service to drain, as an upgrade does. Each must end cleanly.
func (t *trial) restartInTurn(ctx context.Context) error {
	for _, i := range t.random.Perm(len(t.services)) {
		var (
			s        = t.services[i]
			draining errgroup.Group
		)
		err := t.measure(ctx, s, surely(func() { draining.Go(s.Stop) }))
		if err := errors.Join(err, draining.Wait()); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		if err := s.start(ctx); err != nil {
			return err
		}
	}
	return nil
}
