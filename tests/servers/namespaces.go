package servers

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// engineDirVariable is set in the test binary that runs inside the namespaces. The one outside removes that directory,
// even after a panic.
const engineDirVariable = "SERVERS_ENGINE_DIR"

// furnish makes fresh namespaces fit for an engine, and runs its arguments there. The shell stays, to reap orphans.
// Under cgroup v1 the hierarchies are mounted again, so that containers are made below the tests' own cgroup.
//
//nolint:dupword // A mount names a type, and then a source.
const furnish = `
ip link set lo up
mount -t tmpfs tmpfs /run
if [ -d /sys/fs/cgroup/memory ]; then
	mount -t tmpfs tmpfs /sys/fs/cgroup
	for c in cpu cpuacct cpuset memory devices freezer blkio pids; do
		mkdir /sys/fs/cgroup/$c
		mount -t cgroup -o $c cgroup /sys/fs/cgroup/$c
	done
	mkdir /sys/fs/cgroup/systemd /sys/fs/cgroup/unified
	mount -t cgroup -o none,name=systemd cgroup /sys/fs/cgroup/systemd
	mount -t cgroup2 cgroup2 /sys/fs/cgroup/unified
fi
"$@"
exit`

// errNoEngine is why the tests are not in namespaces of their own, or nil if they are.
var errNoEngine = errors.New("this package's TestMain does not call RunIsolated")

// RunIsolated is the TestMain of a package that calls [EngineFor]. It runs the test binary again in network, mount and
// process namespaces of its own: every server that the tests start shares one loopback, nothing else can be reached,
// and no process outlives them. Where that cannot be done the tests run in place, and [EngineFor] skips.
func RunIsolated(m *testing.M) {
	if os.Getenv(engineDirVariable) != "" {
		errNoEngine = nil
		code := m.Run()
		if err := stopSharedEngine(); err != nil {
			log.Fatalln("stop the engine:", err)
		}
		os.Exit(code)
	}
	if errNoEngine = probeIsolation(); errNoEngine != nil {
		os.Exit(m.Run())
	}
	dir, err := os.MkdirTemp("", "decklog-engine-")
	if err != nil {
		log.Fatalln("make a directory for the engine:", err)
	}
	again := isolated(os.Args...)
	again.Env = append(os.Environ(), engineDirVariable+"="+dir)
	again.Stdout, again.Stderr = os.Stdout, os.Stderr
	if err := errors.Join(again.Run(), os.RemoveAll(dir)); err != nil {
		log.Fatalln("the tests in their namespaces:", err)
	}
}

func probeIsolation() error {
	for _, program := range []string{"unshare", "ip", "dockerd", "docker-registry", "busybox"} {
		if _, err := exec.LookPath(program); err != nil {
			return err
		}
	}
	if output, err := isolated("true").CombinedOutput(); err != nil {
		return fmt.Errorf("make namespaces, which takes root: %w: %s", err, strings.TrimSpace(string(output)))
	}
	return nil
}

func isolated(command ...string) *exec.Cmd {
	args := []string{"--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"}
	if _, err := os.Stat("/sys/fs/cgroup/memory"); err == nil {
		args = append(args, "--cgroup")
	}
	args = append(append(args, "bash", "-ec", furnish, "bash"), command...)
	inside := exec.CommandContext(context.Background(), "unshare", args...) //nolint:gosec // This very test binary.
	inside.SysProcAttr = killWithParent()
	return inside
}
