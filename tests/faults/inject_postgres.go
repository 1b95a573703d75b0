//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"slices"
	"time"
)

// hang is longer than a gateway waits for Postgres.
const hang = 2500 * time.Millisecond

func (t *trial) crashPrimary(ctx context.Context) error { return t.crash(ctx, t.database.primary) }
func (t *trial) crashStandby(ctx context.Context) error { return t.crash(ctx, t.database.standby) }

func (t *trial) crash(ctx context.Context, victim *postgres) error {
	t.victim = victim.name
	return t.measure(ctx, nil, func() error {
		victim.crash()
		return t.database.start(ctx, victim)
	})
}

// hangPostgres counts from the end of the hang.
func (t *trial) hangPostgres(ctx context.Context) error {
	restore := t.links(toPostgres).silence(true)
	defer restore()
	if err := pause(ctx, hang); err != nil {
		return err
	}
	return t.measure(ctx, nil, surely(restore))
}

// promoteBehind fails over to a standby that lacks the primary's last commits. Their connections are cut first,
// which tempts the services to cancel them, and so to show readers what is about to be lost.
func (t *trial) promoteBehind(ctx context.Context) error {
	old := t.database.primary
	t.victim = old.name

	restore := links{old.replication}.silence(false)
	defer restore()
	err := old.Await(ctx, func(ctx context.Context) error {
		return t.database.require(ctx, old, `exists (select from pg_stat_activity join pg_locks using (pid)
			where wait_event = 'SyncRep' and locktype = 'advisory')`)
	})
	if err != nil {
		return err
	}
	if err := t.linger(ctx); err != nil {
		return err
	}
	t.links(toPostgres).cut()
	if err := t.linger(ctx); err != nil {
		return err
	}
	return t.measure(ctx, nil, func() error {
		old.crash()
		restore()
		return t.database.promote(ctx)
	})
}

// promoteInSilence fails over from a machine that has vanished: its address answers nothing, not even with a refusal.
func (t *trial) promoteInSilence(ctx context.Context) error {
	old := t.database.primary
	t.victim = old.name

	which := slices.Index(t.database.servers[:], old)
	defer t.links(func(s *service) links { return links{s.toPostgres[which]} }).silence(false)()
	return t.measure(ctx, nil, func() error {
		old.crash()
		return t.database.promote(ctx)
	})
}

// fillDisk writes until the primary has run out of room, and counts from when there is room again. Postgres stops
// if it is the write-ahead log that cannot grow, and is then started again.
func (t *trial) fillDisk(ctx context.Context) error {
	const complaint = "No space left on device"

	victim := t.database.primary
	t.victim = victim.name

	before, err := victim.logged(complaint)
	if err := errors.Join(err, victim.disk.fill()); err != nil {
		return err
	}
	for now, noise := before, make([]byte, 32<<10); now == before; {
		_, _ = rand.Read(noise) // documented never to fail
		_ = t.prober.write(ctx, t.all(gateway)[0].api, hex.EncodeToString(noise))
		if now, err = victim.logged(complaint); err != nil || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
	}
	if err := t.linger(ctx); err != nil {
		return err
	}
	return t.measure(ctx, nil, func() error {
		if err := victim.disk.free(); err != nil {
			return err
		}
		err := victim.Await(ctx, func(ctx context.Context) error { return t.database.require(ctx, victim, "true") })
		if !victim.isRunning() {
			return t.database.start(ctx, victim)
		}
		return err
	})
}
