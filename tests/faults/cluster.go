//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/decklog/decklog/tests/servers"
)

// cluster is decklog as it is run on several machines, all on loopback.
type cluster struct {
	options options
	dir     string

	database *database
	nodes    []*node
	services []*service

	members []*member
	disks   []disk
	// ports counts those that are given out.
	ports int
}

// start returns once everything is ready. Whether or not it fails, call stop.
func (c *cluster) start(ctx context.Context) error {
	// Under root, Postgres runs as another account, which has to pass through.
	if err := os.Chmod(c.dir, 0o711); err != nil { //nolint:gosec // Others may pass through, but not list or read.
		return fmt.Errorf("open up %s: %w", c.dir, err)
	}
	if err := c.startNATS(ctx); err != nil {
		return err
	}
	if err := c.startDatabase(ctx); err != nil {
		return err
	}
	for _, as := range roles {
		for i := range copiesOfEach {
			if _, err := c.addService(ctx, as, i); err != nil {
				return err
			}
		}
	}
	if err := c.initialise(ctx); err != nil {
		return err
	}
	var starting errgroup.Group
	for _, s := range c.services {
		starting.Go(func() error { return s.start(ctx) })
	}
	if err := starting.Wait(); err != nil {
		return err
	}
	return c.settle(ctx)
}

// initialise runs `decklog init`, and makes the administrator's way to each gateway.
func (c *cluster) initialise(ctx context.Context) error {
	if _, err := c.tool(ctx, "init", "--listen", c.all(gateway)[0].address); err != nil {
		return err
	}
	for _, s := range c.all(gateway) {
		api, err := servers.LoadEndpoint(filepath.Join(c.keys(), "admin.kubeconfig"), filepath.Join(c.keys(), "ca.crt"))
		if err != nil {
			return err
		}
		s.api, api.URL = api, "https://"+s.address
	}
	return nil
}

// keys is the data directory of every service.
func (c *cluster) keys() string { return filepath.Join(c.dir, "keys") }

// decklog prepares a command that reaches Postgres at the given addresses.
func (c *cluster) decklog(ctx context.Context, postgres []string, args ...string) *exec.Cmd {
	command := child(ctx, c.options.decklog, append(args, "--data-dir", c.keys())...)
	command.Env = append(command.Env, "DECKLOG_DATABASE_URL="+c.database.url(postgres...))
	return command
}

// tool runs a command of decklog as an operator would, and returns what it printed.
func (c *cluster) tool(ctx context.Context, args ...string) (string, error) {
	return output(c.decklog(ctx, []string{c.database.servers[0].address, c.database.servers[1].address}, args...))
}

func (c *cluster) enrol(ctx context.Context, m *member, kind string, number int) (err error) {
	m.name = kind + "-" + strconv.Itoa(number+1)
	m.logFile = filepath.Join(c.dir, m.name+".log")
	m.address, err = c.nextAddress(ctx)
	c.members = append(c.members, m)
	return err
}

// nextAddress counts up from a fixed port. One that the kernel had chosen, it could give to another program while
// its owner is down.
func (c *cluster) nextAddress(ctx context.Context) (string, error) {
	address := net.JoinHostPort("127.0.0.1", strconv.Itoa(c.options.firstPort+c.ports))
	c.ports++
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return "", fmt.Errorf("%w; choose other ports with -port", err)
	}
	return address, listener.Close()
}

func (c *cluster) all(as role) []*service {
	return slices.DeleteFunc(slices.Clone(c.services), func(s *service) bool { return s.role != as })
}

// links gathers some of each service's links.
func (c *cluster) links(of func(*service) links) (all links) {
	for _, s := range c.services {
		all = append(all, of(s)...)
	}
	return all
}

// settle waits until the cluster is whole. A process that has ended of its own accord is an error.
func (c *cluster) settle(ctx context.Context) error {
	for _, m := range c.members {
		if !m.isRunning() {
			return fmt.Errorf("%s has ended; its log ends:\n%s", m.name, m.LogTail())
		}
	}
	for _, s := range c.services {
		if err := s.Await(ctx, s.ready); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	_, err := awaitQueue(ctx, c.nodes)
	return err
}

// stop ends every process. What they have logged stays.
func (c *cluster) stop() {
	for _, m := range slices.Backward(c.members) {
		if !m.isRunning() {
			continue
		}
		if d := c.database; d != nil && (m == &d.primary.member || m == &d.standby.member) {
			m.Signal(crashSignal) // Killed, Postgres would leave its shared memory behind.
			<-m.Exited()
		}
		m.Kill()
	}
	for _, d := range c.disks {
		d.discard()
	}
}

// alarms are what no service may ever log, since no fault here takes back what the standby has confirmed.
var alarms = []string{
	"the log no longer holds what this process had read",
	"the ledger is at odds with the database",
	"fatal error:",
}

func (c *cluster) checkLogs() error {
	var failures []error
	for _, s := range c.services {
		for _, alarm := range alarms {
			if count, err := s.logged(alarm); err != nil || count > 0 {
				failures = append(failures, err, fmt.Errorf("%s has logged %q", s.name, alarm))
			}
		}
	}
	return errors.Join(failures...)
}
