package local

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func configFor(dir string) PostgresConfig {
	return PostgresConfig{Dir: dir, Mirror: os.Getenv("DECKLOG_POSTGRES_MIRROR")}
}

func start(t *testing.T, dir string) *Postgres {
	t.Helper()
	postgres, err := StartPostgres(t.Context(), configFor(dir))
	check(t, err)
	return postgres
}

// query runs statements and returns the first value of the last.
func query(ctx context.Context, url, statements string) (string, error) {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	results, err := conn.PgConn().Exec(ctx, statements).ReadAll()
	if err != nil {
		return "", err
	}
	return string(results[len(results)-1].Rows[0][0]), nil
}

func mustQuery(t *testing.T, postgres *Postgres, statements string) string {
	t.Helper()
	value, err := query(t.Context(), postgres.URL(), statements)
	check(t, err)
	return value
}

const writeEntry = "CREATE TABLE entries AS SELECT 'kept'; TABLE entries"

func expectEntry(t *testing.T, postgres *Postgres) {
	t.Helper()
	if got := mustQuery(t, postgres, "TABLE entries"); got != "kept" {
		t.Errorf("the entry reads %q", got)
	}
}

func postmaster(t *testing.T, postgres *Postgres) int {
	t.Helper()
	pid, recorded := postgres.cluster.recordedPostmaster()
	if !recorded {
		t.Fatal("postmaster.pid names no server of ours")
	}
	return pid
}

func TestPostgresIsDurablePrivateAndGoneAfterStop(t *testing.T) {
	t.Parallel()
	// Too long for a socket address, and full of characters that URLs and shells treat specially.
	parent := filepath.Join(t.TempDir(), "a b,c&d", strings.Repeat("deep", 30))
	check(t, os.MkdirAll(parent, 0o700))
	dir := filepath.Join(parent, "postgres")
	postgres := start(t, dir)

	want := map[string]string{"fsync": "on", "synchronous_commit": "on", "listen_addresses": "", "data_directory_mode": "0700"}
	got := map[string]string{}
	for name := range want {
		got[name] = mustQuery(t, postgres, "SHOW "+name)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("settings (-want +got):\n%s", diff)
	}
	if _, err := os.Stat(filepath.Join(dir, socketName)); err != nil {
		t.Errorf("the socket is not inside the closed directory: %v", err)
	}

	mustQuery(t, postgres, writeEntry)
	pid := postmaster(t, postgres)
	check(t, postgres.Stop())
	if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("signalling the stopped server: got %v, want %v", err, syscall.ESRCH)
	}

	postgres = start(t, dir)
	expectEntry(t, postgres)
	check(t, postgres.Stop())
}

func TestPostgresIsRestartedWhenItDies(t *testing.T) {
	t.Parallel()
	postgres := start(t, filepath.Join(t.TempDir(), "with space"))
	defer func() { check(t, postgres.Stop()) }()
	mustQuery(t, postgres, writeEntry)
	const startTime = "SELECT pg_postmaster_start_time()"
	first := mustQuery(t, postgres, startTime)

	check(t, syscall.Kill(postmaster(t, postgres), syscall.SIGKILL))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for {
		if second, err := query(ctx, postgres.URL(), startTime); err == nil && second != first {
			break
		}
		check(t, pause(ctx, pollInterval))
	}
	expectEntry(t, postgres)
}

func TestStartTakesOverFromAnEarlierRun(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "postgres")
	earlier := start(t, dir)
	mustQuery(t, earlier, writeEntry)

	// The earlier server is still running, with nobody watching it.
	earlier.endSupervision()
	orphan := <-earlier.survivor
	postgres := start(t, dir)
	<-orphan.exited
	expectEntry(t, postgres)

	// After a reboot, the recorded process id belongs to a living stranger with the same account.
	pidFile := filepath.Join(dir, "postmaster.pid")
	record, err := os.ReadFile(pidFile)
	check(t, errors.Join(err, postgres.Crash()))
	stranger, err := spawn(postgres.cluster.account.command(t.Context(), "sleep", "600"))
	check(t, err)
	_, rest, _ := strings.Cut(string(record), "\n")
	check(t, os.WriteFile(pidFile, []byte(strconv.Itoa(stranger.Pid)+"\n"+rest), 0o644))

	postgres = start(t, dir)
	expectEntry(t, postgres)
	check(t, postgres.Stop())
	if err := stranger.Signal(syscall.Signal(0)); err != nil {
		t.Errorf("the stranger was stopped: %v", err)
	}
}

func TestAnInterruptedFirstStartIsRepeated(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "postgres")
	check(t, os.MkdirAll(dir+".initdb/base", 0o700))
	check(t, os.WriteFile(dir+".initdb/PG_VERSION", []byte("15\n"), 0o600))

	postgres := start(t, dir)
	mustQuery(t, postgres, writeEntry)
	check(t, postgres.Stop())
	if _, err := os.Stat(dir + ".initdb"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("looking for the remains of the first attempt: %v", err)
	}
}

func TestACopyOfTheDataStarts(t *testing.T) {
	t.Parallel()
	original, copied := filepath.Join(t.TempDir(), "postgres"), filepath.Join(t.TempDir(), "postgres")
	postgres := start(t, original)
	mustQuery(t, postgres, writeEntry)
	check(t, postgres.Stop())

	// Made by root, the copy no longer belongs to the borrowed account.
	check(t, os.Mkdir(copied, 0o700))
	check(t, os.CopyFS(copied, os.DirFS(original)))
	postgres = start(t, copied)
	expectEntry(t, postgres)
	check(t, postgres.Stop())
}

func TestUnusableDataIsRefusedAndKept(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ file, content, complaint string }{
		"not Postgres data": {"notes.txt", "mine", "cannot be read as Postgres data"},
		"too old":           {"PG_VERSION", "13\n", "needs 15 or later"},
		"too new":           {"PG_VERSION", "99\n", "needs version 99"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			check(t, os.WriteFile(filepath.Join(dir, test.file), []byte(test.content), 0o600))

			if _, err := StartPostgres(t.Context(), configFor(dir)); err == nil || !strings.Contains(err.Error(), test.complaint) {
				t.Errorf("got %v, want an error with %q", err, test.complaint)
			}
			entries, err := os.ReadDir(dir)
			check(t, err)
			content, err := os.ReadFile(filepath.Join(dir, test.file))
			if err != nil || len(entries) != 1 || string(content) != test.content {
				t.Errorf("the directory now has %v, and %s reads %q, %v", entries, test.file, content, err)
			}
		})
	}
}

func TestAFailedStartQuotesPostgres(t *testing.T) {
	t.Parallel()
	config := configFor(filepath.Join(t.TempDir(), "postgres"))
	config.Settings = []string{"no_such_setting=1"}
	if _, err := StartPostgres(t.Context(), config); err == nil || !strings.Contains(err.Error(), "no_such_setting") {
		t.Errorf("got %v, want Postgres's own complaint", err)
	}
}
