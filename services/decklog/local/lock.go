// Package local runs the infrastructure that `decklog up` brings with it: a
// private Postgres reached over a Unix socket, and a NATS server inside the
// process.
//
// Two locks keep a directory safe. [Lock] admits one decklog. A second lock,
// on the Postgres directory itself, is inherited by every Postgres process, so
// it is free exactly when the last of them has gone. The kernel releases both,
// so neither can go stale after kill -9 or a power cut.
package local

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/gofrs/flock"
)

// ErrLocked means that another process is running on the data directory.
var ErrLocked = errors.New("another decklog is already running on this data directory")

// Lock claims dir until the result is closed or the process ends.
func Lock(dir string) (io.Closer, error) {
	lock := flock.New(filepath.Join(dir, "up.lock"))
	acquired, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the data directory: %w", err)
	}
	if !acquired {
		return nil, fmt.Errorf("%s: %w; stop it, or choose another --data-dir", dir, ErrLocked)
	}
	return lock, nil
}
