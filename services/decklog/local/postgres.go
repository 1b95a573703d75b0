package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// shutdownTimeout is how long each step of stopping may take before the
	// next, harsher one.
	shutdownTimeout = 30 * time.Second
	minRestartDelay = 100 * time.Millisecond
	maxRestartDelay = 10 * time.Second
	// maxLogExcerpt bounds how much of Postgres's log goes into an error.
	maxLogExcerpt = 4 << 10
)

// PostgresConfig describes a private Postgres.
type PostgresConfig struct {
	// Dir is the Postgres data directory. Its parent must exist, and the
	// caller must be its only user: see [Lock]. The server logs to Dir + ".log", which is rotated.
	Dir string
	// Mirror replaces the base URL of the download that is made when no
	// suitable Postgres is installed.
	Mirror string
	// Settings, each "name=value", override the built-in ones.
	Settings []string
}

// Postgres is a supervised server. It is restarted whenever it dies, until
// Stop or Crash.
type Postgres struct {
	cluster  cluster
	programs installation
	settings []string
	socket   *Socket

	endSupervision context.CancelFunc
	// survivor delivers the server that was running when supervision ended, or nil.
	survivor chan *process
}

// StartPostgres creates the database if Dir has none, and returns when it
// accepts connections. ctx bounds only the start.
func StartPostgres(ctx context.Context, config PostgresConfig) (*Postgres, error) {
	dir, err := filepath.Abs(config.Dir)
	if err != nil {
		return nil, fmt.Errorf("locate the Postgres directory: %w", err)
	}
	as, err := chooseAccount(dir)
	if err != nil {
		return nil, err
	}
	p := &Postgres{
		cluster:  cluster{dir: dir, account: as},
		settings: slices.Concat(settings, config.Settings),
		survivor: make(chan *process, 1),
	}
	search := finder{account: as, dirs: searchPath(), source: downloadSource{mirror: config.Mirror}}
	if err := p.prepare(ctx, search); err != nil {
		return nil, err
	}
	if p.socket, err = OpenSocket(dir); err != nil {
		return nil, err
	}
	server, err := p.launch(ctx, p.cluster.stopOrphan)
	if err != nil {
		return nil, errors.Join(err, p.socket.Close())
	}

	ctx, p.endSupervision = context.WithCancel(context.WithoutCancel(ctx))
	go keepRotating(ctx, dir+".log", rotationInterval)
	go func() { p.survivor <- p.supervise(ctx, server) }()
	return p, nil
}

// URL connects as the superuser. It is valid until Stop or Crash.
func (p *Postgres) URL() string {
	return p.socket.URL
}

// Stop ends open sessions, writes a checkpoint, and returns when every
// Postgres process has gone. Call Stop or Crash once.
func (p *Postgres) Stop() error {
	return p.shutDown(syscall.SIGINT)
}

// Crash is Stop without the checkpoint: the next start has to recover.
func (p *Postgres) Crash() error {
	return p.shutDown(syscall.SIGQUIT)
}

func (p *Postgres) prepare(ctx context.Context, search finder) error {
	major, err := p.cluster.major()
	if err != nil {
		return err
	}
	if p.programs, err = search.find(ctx, major); err != nil {
		return err
	}
	if major == anyMajor {
		return p.cluster.create(ctx, p.programs)
	}
	return p.cluster.account.adopt(p.cluster.dir)
}

// launch starts a server once the last one has gone, and waits until it accepts connections.
func (p *Postgres) launch(ctx context.Context, whenBusy func()) (*process, error) {
	dir, err := p.cluster.claim(ctx, whenBusy)
	if err != nil {
		return nil, err
	}
	// From here on the server's inherited copy holds the claim.
	defer dir.Close()
	if err := p.cluster.clearStaleLocks(); err != nil {
		return nil, err
	}
	logFile, err := os.OpenFile(p.cluster.dir+".log", os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("open the Postgres log: %w", err)
	}
	defer logFile.Close()
	logStart, err := logFile.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, fmt.Errorf("open the Postgres log: %w", err)
	}

	args := make([]string, 0, 2*len(p.settings))
	for _, setting := range p.settings {
		args = append(args, "-c", setting)
	}
	cmd := p.cluster.account.commandIn(context.WithoutCancel(ctx), dir, p.programs.program("postgres"), args...)
	cmd.Stdout, cmd.Stderr = logFile, logFile
	server, err := spawn(cmd)
	if err != nil {
		return nil, err
	}

	for !p.accepts(ctx) {
		select {
		case <-server.exited:
			excerpt, _ := io.ReadAll(io.NewSectionReader(logFile, logStart, maxLogExcerpt)) // Best effort.
			return nil, fmt.Errorf("start Postgres: %w\n%s", cmp.Or(server.err, errEarlyExit), strings.TrimSpace(string(excerpt)))
		case <-ctx.Done():
			terminate(server, syscall.SIGQUIT)
			return nil, fmt.Errorf("start Postgres: %w", ctx.Err())
		case <-time.After(pollInterval):
		}
	}
	return server, nil
}

var errEarlyExit = errors.New("it shut down before it was ready")

func (p *Postgres) accepts(ctx context.Context) bool {
	conn, err := pgconn.Connect(ctx, p.socket.URL)
	return err == nil && conn.Close(ctx) == nil
}

// supervise keeps a server running until ctx ends, and returns it.
func (p *Postgres) supervise(ctx context.Context, server *process) *process {
	for server != nil {
		select {
		case <-ctx.Done():
			return server
		case <-server.exited:
			slog.Error("Postgres has died; restarting it", "cause", server.err, "log", p.cluster.dir+".log")
			server = p.relaunch(ctx)
		}
	}
	return nil
}

// relaunch tries until a server is ready. It returns nil if ctx ends first.
func (p *Postgres) relaunch(ctx context.Context) *process {
	for delay := minRestartDelay; pause(ctx, delay) == nil; delay = min(2*delay, maxRestartDelay) {
		server, err := p.launch(ctx, func() { slog.Info("waiting for the sessions of the dead Postgres to end") })
		if err == nil {
			slog.Info("Postgres is back")
			return server
		}
		if ctx.Err() == nil {
			slog.Error("could not restart Postgres; trying again", "error", err)
		}
	}
	return nil
}

func (p *Postgres) shutDown(signal syscall.Signal) error {
	p.endSupervision()
	if server := <-p.survivor; server != nil {
		terminate(server, signal)
	}
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	dir, err := p.cluster.claim(ctx, func() {})
	if err == nil {
		err = dir.Close()
	}
	return errors.Join(err, p.socket.Close())
}

// terminate signals the server, more harshly each time, until it exits.
// Committed data is safe under every one of these signals.
func terminate(server *process, first syscall.Signal) {
	for _, signal := range []syscall.Signal{first, syscall.SIGQUIT, syscall.SIGKILL} {
		_ = server.Signal(signal) // Fails only if it has exited.
		select {
		case <-server.exited:
			return
		case <-time.After(shutdownTimeout):
			slog.Warn("Postgres is slow to stop", "signal", signal)
		}
	}
}
