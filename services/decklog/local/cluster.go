package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	pollInterval = 10 * time.Millisecond
	// socketDirectory is relative to the data directory, which Postgres keeps
	// at mode 0700. So no other user can reach the socket, and the server's
	// path to it is short wherever the directory is.
	socketDirectory = "."
)

// cluster is a Postgres data directory. Nothing here removes or replaces one
// that holds anything.
type cluster struct {
	dir     string
	account account
}

// major is the version that wrote the data, or anyMajor if there is none yet.
func (c cluster) major() (int, error) {
	entries, err := os.ReadDir(c.dir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0 {
		return anyMajor, nil
	}
	content, err := os.ReadFile(filepath.Join(c.dir, "PG_VERSION"))
	if err != nil {
		return 0, fmt.Errorf("%s cannot be read as Postgres data, and was left as it is: %w", c.dir, err)
	}
	major, err := strconv.Atoi(strings.TrimSpace(string(content)))
	if err != nil || major < oldestMajor {
		return 0, fmt.Errorf("%s holds data of Postgres %q, and was left as it is; decklog needs %d or later",
			c.dir, strings.TrimSpace(string(content)), oldestMajor)
	}
	return major, nil
}

// create runs initdb beside the directory and renames the result into place,
// so the directory is either absent or complete. What an interrupted attempt
// left behind has never been served, and is safe to remove.
func (c cluster) create(ctx context.Context, programs installation) error {
	slog.Info("creating the database", "dir", c.dir, "postgres", programs.major)
	staging := cluster{dir: c.dir + ".initdb", account: c.account}
	handle, err := staging.claimAfresh(ctx)
	if err != nil {
		return err
	}
	defer handle.Close()

	if _, err := output(c.account.commandIn(ctx, handle, programs.program("initdb"),
		"--username="+superuser, "--auth-local=trust", "--auth-host=reject",
		"--encoding=UTF8", "--locale=C", "--data-checksums", "--no-instructions",
	)); err != nil {
		return fmt.Errorf("create the database: %w", cmp.Or(ctx.Err(), err))
	}
	// Unlike os.Rename, the system call replaces an empty directory. It never
	// replaces one with content.
	if err := syscall.Rename(staging.dir, c.dir); err != nil {
		return fmt.Errorf("move the new database to %s: %w", c.dir, err)
	}
	parent, err := os.Open(filepath.Dir(c.dir))
	if err == nil {
		err = errors.Join(parent.Sync(), parent.Close())
	}
	if err != nil {
		return fmt.Errorf("sync the data directory: %w", err)
	}
	return nil
}

// claimAfresh empties a staging directory and claims it. It waits for the initdb
// of a killed decklog, which would otherwise tidy away the files of the new one.
func (c cluster) claimAfresh(ctx context.Context) (*os.File, error) {
	earlier, err := c.claim(ctx, func() { slog.Info("waiting for an interrupted initdb to end") })
	if err == nil {
		err = errors.Join(os.RemoveAll(c.dir), earlier.Close())
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("clear an interrupted initdb: %w", err)
	}
	if err := os.Mkdir(c.dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the Postgres directory: %w", err)
	}
	if err := c.account.adopt(c.dir); err != nil {
		return nil, err
	}
	return c.claim(ctx, func() {})
}

// claim waits until no Postgres process that decklog started is left on the
// directory, and returns it open and locked. If it has to wait, it calls
// whenBusy once.
func (c cluster) claim(ctx context.Context, whenBusy func()) (*os.File, error) {
	handle, err := os.Open(c.dir)
	if err != nil {
		return nil, fmt.Errorf("open the Postgres directory: %w", err)
	}
	whenBusy = sync.OnceFunc(whenBusy)
	for {
		err := syscall.Flock(int(handle.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return handle, nil
		}
		if errors.Is(err, syscall.EWOULDBLOCK) {
			whenBusy()
			err = pause(ctx, pollInterval)
		}
		if err != nil {
			return nil, errors.Join(fmt.Errorf("wait for Postgres to leave %s: %w", c.dir, err), handle.Close())
		}
	}
}

// recordedPostmaster reads postmaster.pid. It reports false unless decklog
// started that server, which it tells by the socket directory on line five.
func (c cluster) recordedPostmaster() (int, bool) {
	content, err := os.ReadFile(filepath.Join(c.dir, "postmaster.pid"))
	lines := strings.Split(string(content), "\n")
	if err != nil || len(lines) < 5 || lines[4] != socketDirectory {
		return 0, false
	}
	pid, err := strconv.Atoi(lines[0])
	return pid, err == nil && pid > 1
}

// stopOrphan asks the server of a killed decklog for a fast shutdown.
func (c cluster) stopOrphan() {
	slog.Info("waiting for the Postgres of an earlier run to stop", "dir", c.dir)
	if pid, ours := c.recordedPostmaster(); ours {
		_ = syscall.Kill(pid, syscall.SIGINT) // It may have gone already; the lock decides.
	}
}

// clearStaleLocks removes Postgres's own lock files, and needs a claim.
// Postgres judges them by process id, so it refuses to start when that id has
// been reused or is an unreaped zombie; the claim proves that the server is
// gone. A server that someone started by hand holds no claim, so its files stay.
func (c cluster) clearStaleLocks() error {
	if _, ours := c.recordedPostmaster(); !ours {
		return nil
	}
	for _, name := range []string{socketName + ".lock", "postmaster.pid"} {
		if err := os.Remove(filepath.Join(c.dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("remove a stale lock: %w", err)
		}
	}
	return nil
}

// pause sleeps, unless ctx ends first.
func pause(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(duration):
		return nil
	}
}
