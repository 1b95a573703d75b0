package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/services/decklog/credentials"
	"github.com/decklog/decklog/services/recovery"
)

func readWitness(dir credentials.Dir) (*recovery.Witness, error) {
	content, err := dir.Witness()
	if err != nil {
		return nil, err
	}
	witness, err := recovery.ParseWitness(content)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", dir.WitnessPath(), err)
	}
	return witness, nil
}

// guard refuses a database that was restored and not recovered, now and from here on. It returns the service that
// keeps the data directory's witness, which is how the next start can tell.
func (b *backend) guard(ctx context.Context, dir credentials.Dir) (service, error) {
	witness, err := readWitness(dir)
	if err != nil {
		return service{}, err
	}
	err = awaitPostgres(ctx, func() error {
		if _, err := b.log.Head(ctx, log.Mark{}); err != nil {
			return err
		}
		err := b.log.AccountsFor(ctx, witness.Mark())
		if errors.Is(err, log.ErrRestored) {
			return fmt.Errorf("%w, which %s has seen. If this is meant to be a new installation, remove that file",
				err, dir.WitnessPath())
		}
		return err
	})
	b.log.RefuseRewinds()

	return service{"witness", func(ctx context.Context) error {
		if b.store != nil {
			witness.Keep(ctx, b.store, dir.WriteWitness)
		}
		<-ctx.Done()
		return nil
	}}, err
}
