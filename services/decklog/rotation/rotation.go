// Package rotation replaces the sealing key while the services run.
//
//	         seal.key   seals   the database needs   the step first waits until
//	before   old        old     old
//	add      old, new   old     old
//	switch   old, new   new     old, new             every process has the new key
//	reseal   old, new   new     new
//	retire   new        new     new                  every process seals with it
//
// Each row is a state in which everything works, and each step may be repeated. The file says which keys there are,
// and the database says which of them seals.
//
//nolint:dupword // The table repeats a key from column to column.
package rotation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/decklog/decklog/events/artifact"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/projections/ledger"
	"github.com/decklog/decklog/services/decklog/credentials"
)

// Columns is everything in the database that is sealed under the sealing key.
var Columns = append(slices.Clone(log.SealedColumns), ledger.SealedColumn, artifact.SealedColumn, artifact.SealedExhibits)

// ErrNotResealed refuses to retire a key that rows may still be sealed under.
var ErrNotResealed = errors.New("the database still needs a former key; run `decklog keys reseal` first")

const holderPoll = 100 * time.Millisecond

// Rotation takes the steps that follow [credentials.Dir.AddSealKey].
type Rotation struct {
	Dir credentials.Dir
	Log *log.Log
	// Patience is how long a step waits for the running processes.
	Patience time.Duration
}

// Switch makes the last key in the file the one that seals, and returns its fingerprint.
func (r Rotation) Switch(ctx context.Context) (string, error) {
	file, err := r.Dir.SealKey()
	if err != nil {
		return "", err
	}
	r.Log.Key().Adopt(file)
	next := file.Fingerprint()

	sealing, err := r.Log.Sealing(ctx)
	if err != nil || sealing.Current == next {
		return next, err
	}
	err = r.await(ctx, "lack key "+next+"; give them this seal.key", func(holder log.Holder) bool {
		return slices.Contains(holder.Held, next)
	})
	if err != nil {
		return "", err
	}
	return next, r.Log.Switch(ctx, sealing, next)
}

// Reseal leaves nothing in the database under a former key.
func (r Rotation) Reseal(ctx context.Context, progress func(log.Resealed)) ([]log.Resealed, error) {
	return r.Log.Reseal(ctx, Columns, progress)
}

// Retire takes the former keys out of the file, and returns where each has gone.
func (r Rotation) Retire(ctx context.Context) ([]string, error) {
	sealing, err := r.Log.Sealing(ctx)
	if err != nil {
		return nil, err
	}
	if len(sealing.Former) > 0 {
		return nil, ErrNotResealed
	}
	err = r.await(ctx, "do not seal with key "+sealing.Current+" yet; wait for them", func(holder log.Holder) bool {
		return holder.Sealing == sealing.Current
	})
	if err != nil {
		return nil, err
	}
	return r.Dir.RetireSealKeys(sealing.Current)
}

// await returns once every running process is ready, or else names those that are not.
func (r Rotation) await(ctx context.Context, complaint string, ready func(log.Holder) bool) error {
	for deadline := time.Now().Add(r.Patience); ; {
		holders, err := r.Log.Holders(ctx)
		if holders = slices.DeleteFunc(holders, ready); err != nil || len(holders) == 0 {
			return err
		}
		if time.Now().After(deadline) {
			var names strings.Builder
			for _, holder := range holders {
				names.WriteString("\n  " + holder.Name)
			}
			return fmt.Errorf("these processes %s, and run the command again:%s", complaint, &names)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(holderPoll):
		}
	}
}
