package servers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Decklog is a running `decklog up` with a data directory of its own.
// It inherits this process's environment, and so any DECKLOG_* setting.
type Decklog struct {
	*Endpoint // replaced by Restart, since the port changes

	Binary  string
	DataDir string

	dir     string
	flags   []string
	process *Process
}

// StartDecklog returns once a fresh decklog is ready. It has no agent, which would contact the repositories that
// applications name, unless the flags have --no-agent=false.
func StartDecklog(ctx context.Context, flags ...string) (*Decklog, error) {
	binary, err := Binary()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "decklog-")
	if err != nil {
		return nil, fmt.Errorf("make a directory for decklog: %w", err)
	}
	// Under root, Postgres runs as another account, which has to pass through.
	if err := os.Chmod(dir, 0o711); err != nil { //nolint:gosec // Others may pass through, but not list or read.
		return nil, errors.Join(fmt.Errorf("open up %s: %w", dir, err), os.Remove(dir))
	}
	d := &Decklog{Binary: binary, DataDir: filepath.Join(dir, "data"), dir: dir, flags: flags}
	if err := d.Restart(ctx); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return d, nil
}

// Kill is kill -9: decklog gets no chance to tidy up.
func (d *Decklog) Kill() {
	d.process.Kill()
}

// Drain ends decklog as SIGTERM does, and keeps its data. An unclean exit is an error.
func (d *Decklog) Drain() error {
	d.client.CloseIdleConnections()
	return d.process.Stop()
}

// Restart starts decklog on the same data after Kill or Drain, and returns once it is ready.
func (d *Decklog) Restart(ctx context.Context) error {
	// The old address is nobody's now, so it must not be probed.
	kubeconfig := filepath.Join(d.DataDir, "admin.kubeconfig")
	if err := os.Remove(kubeconfig); err != nil && !errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("remove the old kubeconfig: %w", err)
	}
	started, err := startProcess(ctx, d.dir, d.Binary,
		append([]string{"up", "--data-dir", d.DataDir, "--listen", "127.0.0.1:0", "--no-agent"}, d.flags...)...)
	if err != nil {
		return err
	}
	d.process = started
	err = started.Await(ctx, func(ctx context.Context) error {
		endpoint, err := LoadEndpoint(kubeconfig, filepath.Join(d.DataDir, "ca.crt"))
		if err != nil {
			return err
		}
		d.Endpoint, endpoint.memberToken = endpoint, endpoint.issueMemberToken
		return endpoint.Answers(ctx, "/readyz")
	})
	if err != nil {
		_ = started.Stop() // its complaint would repeat err
	}
	return err
}

// ProcessIDs lists the roots of the process trees that make up this server.
func (d *Decklog) ProcessIDs() []int {
	return []int{d.process.command.Process.Pid}
}

// LogTail returns the last of what decklog has printed.
func (d *Decklog) LogTail() string {
	return d.process.LogTail()
}

// Stop drains decklog and deletes its data. An unclean exit is an error.
func (d *Decklog) Stop() error {
	return errors.Join(d.Drain(), os.RemoveAll(d.dir))
}
