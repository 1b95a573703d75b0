package rotation

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/services/decklog/credentials"
)

const (
	followInterval = time.Second
	reportTimeout  = 3 * time.Second
	// linger is how long a process still opens with a key that has been retired. That outlasts a command that was
	// sent before the switch, and a row that was read before it was resealed.
	linger = 4 * events.Lifetime
)

// Follower keeps the keys of a running process in step with its seal.key and with the database.
type Follower struct {
	dir    credentials.Dir
	record *log.Log
	holder log.Holder
	// wanted is when each key was last in the file, or needed by the database.
	wanted     map[string]time.Time
	unreadable bool
}

// Follow makes a process known to rotations. It must then [Follower.Run].
func Follow(ctx context.Context, dir credentials.Dir, record *log.Log, name string) (*Follower, error) {
	host, _ := os.Hostname() // The name is only for people.
	f := &Follower{dir: dir, record: record, wanted: map[string]time.Time{}, holder: log.Holder{
		Process: uuid.New(),
		Name:    fmt.Sprintf("%s on %s (pid %d)", name, host, os.Getpid()),
		Held:    record.Key().Fingerprints(),
	}}
	return f, f.step(ctx, time.Now())
}

// Run follows until ctx ends. It fails if the database comes to need a key that the file lacks: the process could
// then neither read nor write, and would not have started.
func (f *Follower) Run(ctx context.Context) error {
	ticker := time.NewTicker(followInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), reportTimeout)
			defer cancel()
			_ = f.record.Release(leaving, f.holder.Process) // Otherwise the row runs out.
			return nil
		case now := <-ticker.C:
			if err := f.step(ctx, now); err != nil {
				return err
			}
		}
	}
}

func (f *Follower) step(ctx context.Context, now time.Time) error {
	key := f.record.Key()
	f.readFile()
	f.holder.Sealing = key.Fingerprint()

	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	sealing, err := f.record.Hold(ctx, f.holder)
	if err != nil {
		slog.Debug("cannot report the sealing keys", "error", err) // The services say that Postgres is away.
		return nil
	}
	if err = sealing.Apply(key); errors.Is(err, log.ErrWrongKey) {
		// This process may have stalled since it read the file.
		f.readFile()
		err = sealing.Apply(key)
	}
	if err != nil {
		return err
	}
	if sealing.Current != f.holder.Sealing {
		slog.Info("switched the sealing key", "fingerprint", sealing.Current)
	}
	f.forgetRetired(slices.Concat(f.holder.Held, sealing.Needed()), now)
	return nil
}

// readFile only ever adds keys, so a file that is damaged or wrong takes none away that is in use.
func (f *Follower) readFile() {
	file, err := f.dir.SealKey()
	if err == nil {
		f.record.Key().Adopt(file)
		f.holder.Held = file.Fingerprints()
	} else if !f.unreadable {
		slog.Warn("cannot read the sealing keys; keeping those in memory", "error", err)
	}
	f.unreadable = err != nil
}

func (f *Follower) forgetRetired(wanted []string, now time.Time) {
	key := f.record.Key()
	for _, fingerprint := range key.Fingerprints() {
		if last, known := f.wanted[fingerprint]; !known || slices.Contains(wanted, fingerprint) {
			f.wanted[fingerprint] = now
		} else if now.Sub(last) > linger {
			key.Forget(fingerprint)
			delete(f.wanted, fingerprint)
			slog.Info("forgot a retired sealing key", "fingerprint", fingerprint)
		}
	}
}
