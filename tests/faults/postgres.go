//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/decklog/decklog/services/servicetest/relay"
)

// postgresSettings are those of both servers. Small segments keep a new standby's copy small.
var postgresSettings = []string{
	"listen_addresses=127.0.0.1", "unix_socket_directories=", "synchronous_standby_names=*",
	"shared_buffers=32MB", "max_wal_size=64MB", "min_wal_size=8MB", "wal_keep_size=128MB",
	"wal_retrieve_retry_interval=100ms", "jit=off", "log_checkpoints=off",
}

// database is Postgres with a synchronous standby.
type database struct {
	bin, password string
	// account is nil unless this is root, as whom Postgres will not run.
	account *syscall.Credential

	servers          [2]*postgres
	primary, standby *postgres
}

type postgres struct {
	member

	disk disk
	// replication is how the other server reaches this one.
	replication *relay.Relay
}

func (p *postgres) dataDir() string { return filepath.Join(string(p.disk), "data") }

func (c *cluster) startDatabase(ctx context.Context) (err error) {
	d := &database{password: rand.Text()}
	if d.bin, err = findPostgres(); err != nil {
		return err
	}
	if d.account, err = postgresAccount(); err != nil {
		return err
	}
	for i := range d.servers {
		server := &postgres{}
		if err := c.enrol(ctx, &server.member, "postgres", i); err != nil {
			return err
		}
		server.disk = disk(filepath.Join(c.dir, server.name))
		if err := server.disk.create(); err != nil {
			return err
		}
		c.disks = append(c.disks, server.disk)
		if d.account != nil {
			if err := os.Chown(string(server.disk), int(d.account.Uid), int(d.account.Gid)); err != nil {
				return fmt.Errorf("hand over %s: %w", server.disk, err)
			}
		}
		if server.replication, err = relay.Open(ctx, "tcp", server.address); err != nil {
			return err
		}
		d.servers[i] = server
	}
	c.database, d.primary, d.standby = d, d.servers[0], d.servers[1]
	return d.create(ctx)
}

func (d *database) create(ctx context.Context) error {
	// Only the account can enter the disk.
	passwordFile := filepath.Join(string(d.primary.disk), "password")
	if err := os.WriteFile(passwordFile, []byte(d.password), 0o644); err != nil { //nolint:gosec // See above.
		return fmt.Errorf("write the password: %w", err)
	}
	_, err := output(d.command(ctx, "initdb", "--pgdata", d.primary.dataDir(), "--username=decklog", "--no-sync",
		"--auth=scram-sha-256", "--pwfile", passwordFile, "--encoding=UTF8", "--locale=C", "--wal-segsize=4"))
	if err != nil {
		return err
	}
	if err := d.start(ctx, d.primary); err != nil {
		return err
	}
	return d.replaceStandby(ctx)
}

func findPostgres() (string, error) {
	candidates, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres") // fails only on a malformed pattern
	if found, err := exec.LookPath("postgres"); err == nil {
		candidates = append(candidates, found)
	}
	if len(candidates) == 0 {
		return "", errors.New("install Postgres 15 or later, or put its programs on PATH")
	}
	server, err := filepath.EvalSymlinks(candidates[len(candidates)-1])
	return filepath.Dir(server), err
}

func postgresAccount() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil //nolint:nilnil // None is needed.
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, fmt.Errorf("find an account for Postgres: %w", err)
	}
	uid, uidErr := strconv.ParseUint(nobody.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(nobody.Gid, 10, 32)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

func (d *database) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	command := child(ctx, filepath.Join(d.bin, program), args...)
	command.Dir, command.Env = "/", []string{"PGPASSWORD=" + d.password, "LC_ALL=C"}
	command.SysProcAttr.Credential = d.account
	return command
}

// url is what a user gives decklog: every server, and the wish for the one that takes writes.
func (d *database) url(addresses ...string) string {
	return fmt.Sprintf("postgres://decklog:%s@%s/postgres?sslmode=disable&target_session_attrs=read-write",
		d.password, strings.Join(addresses, ","))
}

func direct(address string) string {
	return "postgres://decklog@" + address + "/postgres?sslmode=disable"
}

// require fails unless a server says that a condition is true.
func (d *database) require(ctx context.Context, server *postgres, condition string) error {
	answer, err := output(d.command(ctx, "psql", "-XAt", "--dbname", direct(server.address), "--command", "select "+condition))
	if err == nil && answer != "t" {
		err = fmt.Errorf("on %s, this is not true: %s", server.name, condition)
	}
	return err
}

func (d *database) start(ctx context.Context, server *postgres) error {
	_, port, _ := net.SplitHostPort(server.address)
	args := append(make([]string, 0, 4+2*len(postgresSettings)), "-D", server.dataDir(), "-p", port)
	for _, setting := range postgresSettings {
		args = append(args, "-c", setting)
	}
	return server.launch(ctx, d.command(ctx, "postgres", args...), func(ctx context.Context) error {
		return d.require(ctx, server, "true")
	})
}

// crashSignal ends every process of a server at once, with no checkpoint and no answer to any commit.
const crashSignal = syscall.SIGQUIT

func (p *postgres) crash() {
	p.Signal(crashSignal)
	<-p.Exited()
}

// replaceStandby makes a new standby from a copy of the primary. Until then, commits wait.
func (d *database) replaceStandby(ctx context.Context) error {
	if err := os.RemoveAll(d.standby.dataDir()); err != nil {
		return fmt.Errorf("clear the standby: %w", err)
	}
	_, err := output(d.command(ctx, "pg_basebackup", "--pgdata", d.standby.dataDir(), "--checkpoint=fast", "--no-sync",
		"--no-manifest", "--write-recovery-conf", "--dbname", direct(d.primary.replication.Address)))
	if err == nil {
		err = d.start(ctx, d.standby)
	}
	if err != nil {
		return err
	}
	return d.awaitStandby(ctx)
}

func (d *database) awaitStandby(ctx context.Context) error {
	return d.standby.Await(ctx, func(ctx context.Context) error {
		return d.require(ctx, d.primary, "exists (select from pg_stat_replication where sync_state = 'sync')")
	})
}

// promote makes the standby the primary. The old one must have stopped.
func (d *database) promote(ctx context.Context) error {
	if err := d.require(ctx, d.standby, "pg_promote()"); err != nil {
		return err
	}
	d.primary, d.standby = d.standby, d.primary
	return d.replaceStandby(ctx)
}
