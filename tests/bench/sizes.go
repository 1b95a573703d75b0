package main

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/decklog/decklog/tests/servers"
)

const (
	// bytesPerObject bounds what is stored of one size: this much for each of the usual Applications.
	bytesPerObject = 20_000
	// bytesInFlight bounds what the clients send at once.
	bytesInFlight = 4_000_000
)

// size is that of an Application, in bytes. Each size has a namespace.
type size int

func sizeRows() (rows []row) {
	for _, s := range []size{200, 2_000, 20_000, 200_000, 2_000_000} {
		for _, job := range []struct {
			name    string
			measure func(size, context.Context, *target) (timing, error)
		}{
			{"creates/s", size.store}, {"gets/s", size.gets}, {"merge patches/s", size.patches}, {"applies/s", size.applies},
		} {
			rows = append(rows, row{
				name: s.String() + " " + job.name, unit: perSecond, linear: true, grownFrom: (s / 10).String() + " " + job.name,
				measure: func(t *target, ctx context.Context) (float64, error) { return rate(job.measure(s, ctx, t)) },
			})
		}
	}
	return rows
}

func (s size) String() string { return humanize.SI(float64(s), "B") }

func (s size) namespace() string { return fmt.Sprint("bytes-", int(s)) }

func (s size) clients() int { return min(clients, bytesInFlight/int(s)) }

// most is how many a fast server is sent.
func (s size) most(t *target) int {
	return max(s.clients(), min(t.objects, t.objects*bytesPerObject/int(s)))
}

// common is how many even a slow server stores. The other rows use only those.
func (s size) common(t *target) int { return max(s.clients(), s.most(t)/20) }

func (s size) store(ctx context.Context, t *target) (timing, error) {
	stored := t.timed(creates(s.most(t), func(i int) servers.Request {
		return post(applicationsIn(s.namespace()), applicationOf(int(s), i, "v1.0.0"))
	}).showing(applicationName))
	stored.clients, stored.atLeast = s.clients(), s.common(t)
	return t.onceIn(ctx, s.namespace(), stored)
}

func (s size) gets(ctx context.Context, t *target) (timing, error) {
	return s.onStored(ctx, t, t.gets(applicationsIn(s.namespace()), s.common(t)))
}

func (s size) patches(ctx context.Context, t *target) (timing, error) {
	return s.onStored(ctx, t, t.timed(t.patches(applicationsIn(s.namespace()), s.common(t), plenty)))
}

// applies change the revision, and send the rest as it is.
func (s size) applies(ctx context.Context, t *target) (timing, error) {
	count := s.common(t)
	return s.onStored(ctx, t, t.timed(t.changes(s.most(t)/4, func(i int, revision string) servers.Request {
		return apply(applicationsIn(s.namespace())+"/"+applicationName(i%count), applicationOf(int(s), i%count, revision))
	})))
}

func (s size) onStored(ctx context.Context, t *target, l load) (timing, error) {
	if _, err := s.store(ctx, t); err != nil {
		return timing{}, err
	}
	l.clients = s.clients()
	return t.drive(ctx, l)
}
