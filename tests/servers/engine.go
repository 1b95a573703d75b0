package servers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/moby/moby/client"
)

// Engine is a dockerd with a store of its own.
type Engine struct {
	Socket string
	Host   string // as DOCKER_HOST takes it
	Client *client.Client

	dir     string
	process *Process
}

// Engines in one network namespace would fight over the bridge, so a test binary has one.
var (
	sharedEngine      *Engine
	startSharedEngine = sync.OnceValue(func() (err error) {
		sharedEngine, err = startEngine(context.Background())
		return err
	})
)

// EngineFor returns the engine that the package's tests share, or skips the test and says why none can start.
// It needs [RunIsolated].
func EngineFor(tb testing.TB) *Engine {
	tb.Helper()
	err := errNoEngine
	if err == nil {
		err = startSharedEngine()
	}
	if err != nil {
		tb.Skipf("not checking builds: no container engine can start here: %v", err)
	}
	return sharedEngine
}

func startEngine(ctx context.Context) (*Engine, error) {
	dir := os.Getenv(engineDirVariable)
	e := &Engine{dir: dir, Socket: filepath.Join(dir, "engine.sock")}
	e.Host = "unix://" + e.Socket
	if err := e.start(ctx); err != nil {
		return nil, errors.Join(err, e.stop())
	}
	return e, nil
}

func (e *Engine) start(ctx context.Context) (err error) {
	// Without this, 20.10 writes a key into /etc/docker.
	settings := filepath.Join(e.dir, "daemon.json")
	if err := os.WriteFile(settings, fmt.Appendf(nil, `{"deprecated-key-path":%q}`, settings+".key"), 0o600); err != nil {
		return fmt.Errorf("configure the engine: %w", err)
	}
	if e.Client, err = client.New(client.WithHost(e.Host)); err != nil {
		return fmt.Errorf("make a client of the engine: %w", err)
	}
	e.process, err = startProcess(ctx, e.dir, "dockerd", "--config-file", settings, "--host", e.Host,
		"--data-root", filepath.Join(e.dir, "data"), "--exec-root", "/run/engine", "--pidfile", "/run/engine.pid",
		"--cgroup-parent", "/"+filepath.Base(e.dir), "--exec-opt", "native.cgroupdriver=cgroupfs", "--iptables=false")
	if err != nil {
		return err
	}
	return e.process.Await(ctx, func(ctx context.Context) error {
		_, err := e.Client.Ping(ctx, client.PingOptions{})
		return err
	})
}

func stopSharedEngine() error {
	if sharedEngine == nil {
		return nil
	}
	return sharedEngine.stop()
}

func (e *Engine) stop() (err error) {
	if e.process != nil {
		err = errors.Join(e.Client.Close(), e.process.Stop())
	}
	// Cgroups belong to no namespace, and would stay.
	for _, hierarchies := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/*"} {
		cgroups, _ := filepath.Glob(filepath.Join(hierarchies, filepath.Base(e.dir)))
		for _, cgroup := range cgroups {
			err = errors.Join(err, os.RemoveAll(cgroup))
		}
	}
	return err
}
