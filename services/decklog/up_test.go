package main

import (
	"errors"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/events/seal"
	"github.com/decklog/decklog/services/decklog/local/localtest"
	"github.com/decklog/decklog/services/servicetest"
)

// installation is a data directory, and the environment that names it.
type installation struct {
	environment

	dir string
}

func newInstallation(t *testing.T, settings ...string) installation {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "data")
	return installation{environment{"DECKLOG_DATA_DIR=" + dir, "DECKLOG_NO_AGENT=true"}.with(settings...), dir}
}

// up returns as soon as decklog says that it is ready, so that every test checks that claim.
func (i installation) up(t *testing.T, args ...string) (*process, api) {
	t.Helper()
	p := i.start(t, append([]string{"up"}, args...)...)
	announced := p.await(`decklog is ready at (https://\S+)\. `)
	client := dial(t, i.dir)
	if client.server != announced {
		t.Fatalf("decklog announced %s, but the kubeconfig has %s", announced, client.server)
	}
	return p, client
}

func (i installation) postmaster(t *testing.T) int {
	t.Helper()
	record, err := os.ReadFile(filepath.Join(i.dir, "postgres", "postmaster.pid"))
	check(t, err)
	first, _, _ := strings.Cut(string(record), "\n")
	pid, err := strconv.Atoi(first)
	check(t, err)
	return pid
}

// expectNoPostgres relies on the lock that every Postgres process holds on its directory.
func (i installation) expectNoPostgres(t *testing.T) {
	t.Helper()
	dir, err := os.Open(filepath.Join(i.dir, "postgres"))
	check(t, err)
	defer dir.Close()
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_SH|syscall.LOCK_NB); err != nil {
		t.Errorf("a Postgres process is left: %v", err)
	}
}

func TestUpKeepsAcknowledgedWritesThroughKill(t *testing.T) {
	t.Parallel()
	site := newInstallation(t)
	up, client := site.up(t)
	writes := client.startLoad(t)
	up.signal(syscall.SIGKILL)
	up.wait()
	acknowledged, _ := writes.finish()

	_, restarted := site.up(t)
	restarted.expectStored(t, acknowledged...)
	// The credentials of the first run still work.
	client.server = restarted.server
	check(t, client.create(t.Context(), "after"))
}

func TestUpDrainsAndLeavesNothingRunning(t *testing.T) {
	t.Parallel()
	site := newInstallation(t)
	up, client := site.up(t)
	postmaster := site.postmaster(t)
	writes := client.startLoad(t)
	up.stop()
	acknowledged, _ := writes.finish()

	if err := syscall.Kill(postmaster, 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("signalling Postgres: got %v, want %v", err, syscall.ESRCH)
	}
	site.expectNoPostgres(t)
	if printed := up.stderr.String(); strings.Contains(printed, "level=ERROR") {
		t.Error("a drain logged an error")
	}
	_, client = site.up(t)
	client.expectStored(t, acknowledged...)
}

func TestUpRefusesToShareItsDirectoryOrItsPort(t *testing.T) {
	t.Parallel()
	site := newInstallation(t)
	_, client := site.up(t)
	site.refuse(t, "already running", "up")

	other := newInstallation(t)
	other.refuse(t, "--listen", "up", "--listen", strings.TrimPrefix(client.server, "https://"))
	other.expectNoPostgres(t)

	check(t, dial(t, site.dir).create(t.Context(), "undisturbed"))
}

func TestUpResumesAfterPostgresIsKilled(t *testing.T) {
	t.Parallel()
	site := newInstallation(t)
	up, client := site.up(t)
	check(t, client.create(t.Context(), "before"))

	check(t, syscall.Kill(site.postmaster(t), syscall.SIGKILL))
	up.await("Postgres is back")
	client.awaitReadiness(t, http.StatusOK)
	check(t, client.create(t.Context(), "after"))
	client.expectStored(t, "before", "after")
	up.stop()
	site.expectNoPostgres(t)
}

func TestUpStopsCleanlyWhileStarting(t *testing.T) {
	t.Parallel()
	site := newInstallation(t)
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		first := site.start(t, "up")
		first.await("creating the database")
		first.signal(signal)
		if code := first.wait(); signal == syscall.SIGTERM && code != 0 {
			t.Errorf("after SIGTERM decklog exited with %d", code)
		}
	}
	_, client := site.up(t)
	check(t, client.create(t.Context(), "first"))
}

func TestUpNeedsTheOriginalKey(t *testing.T) {
	t.Parallel()
	site := newInstallation(t)
	up, client := site.up(t)
	check(t, client.create(t.Context(), "kept"))
	up.stop()

	keyFile := filepath.Join(site.dir, "seal.key")
	check(t, os.Rename(keyFile, keyFile+".saved"))
	site.refuse(t, "sealing key is missing", "up")
	if _, err := os.Stat(keyFile); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("looking for a replacement key: %v", err)
	}
	site.expectNoPostgres(t)

	check(t, os.WriteFile(keyFile, seal.Generate(), 0o600))
	site.refuse(t, "restore the original seal.key", "up")

	check(t, os.Rename(keyFile+".saved", keyFile))
	_, client = site.up(t)
	client.expectStored(t, "kept")
}

func TestUpUsesOutsideServersAndServesProfilesOnRequest(t *testing.T) {
	t.Parallel()
	site := newInstallation(t)
	natsURL := localtest.NATS(t).URL
	up, client := site.up(t, "--database-url", localtest.Database(t), "--nats-url", natsURL,
		"--profile-listen", "127.0.0.1:0", "--feed")
	check(t, client.create(t.Context(), "outside"))

	consumer, err := nats.Connect(natsURL)
	check(t, err)
	defer consumer.Close()
	jetStream, err := jetstream.New(consumer)
	check(t, err)
	servicetest.Poll(t, "the write to reach the feed", func() bool {
		stream, err := jetStream.Stream(t.Context(), bus.FeedStream)
		if err == nil {
			_, err = stream.GetLastMsgForSubject(t.Context(), "decklog.feed.configmaps.default")
		}
		return err == nil
	})
	newInstallation(t).refuse(t, "--feed needs --nats-url", "up", "--feed")

	for _, name := range []string{postgresDir, natsDir} {
		if _, err := os.Stat(filepath.Join(site.dir, name)); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("looking for a private %s: %v", name, err)
		}
	}

	profiles := "http://" + up.await(`for=profile address=(\S+)\n`) + "/debug/pprof/"
	check(t, probe(t.Context(), profiles+"heap", nil))
	if probe(t.Context(), profiles+"cmdline", nil) == nil {
		t.Error("the command line is served")
	}
	site.refuse(t, "--database-url", "rebuild")
}

func TestRebuildBesideUpUnderLoad(t *testing.T) {
	t.Parallel()
	// The path is too long for a socket address.
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 25))
	site := installation{environment{"DECKLOG_DATA_DIR=" + dir}, dir}
	up, client := site.up(t)

	writes := client.startLoad(t)
	report := site.run(t, "rebuild")
	acknowledged, failures := writes.finish()
	check(t, errors.Join(failures...))
	if !strings.Contains(report, "Rebuilding: position") || !strings.Contains(report, "Rebuilt to position") {
		t.Errorf("rebuild showed no progress or no result:\n%s", report)
	}

	up.stop()
	site.refuse(t, "`decklog up` must be running", "rebuild")
	// A start loads the rebuilt model.
	_, client = site.up(t)
	client.expectStored(t, acknowledged...)
}

func TestAWildcardAddressIsReachedThroughLoopback(t *testing.T) {
	t.Parallel()
	for listen, want := range map[string]string{
		":1":                "127.0.0.1",
		"0.0.0.0:1":         "127.0.0.1",
		"[::]:1":            "127.0.0.1",
		"[::1]:1":           "::1",
		"decklog.example:1": "decklog.example",
	} {
		address, err := parseListen(listen)
		if err != nil || address.url() != "https://"+net.JoinHostPort(want, "1") {
			t.Errorf("%s: got %s, %v; want host %s", listen, address.url(), err, want)
		}
	}
}

func TestPrintedPathsSurviveTheShell(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"/plain/path", "/with space", "/it's $HOME"} {
		echoed, err := exec.CommandContext(t.Context(), "sh", "-c", "printf %s "+shellQuote(path)).Output()
		if err != nil || string(echoed) != path {
			t.Errorf("%s came back as %s, %v", path, echoed, err)
		}
	}
}
