package local

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestTheLogOfARunningPostgresIsRotated(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "postgres")
	postgres := start(t, dir)
	defer func() { check(t, postgres.Stop()) }()
	read := func(suffix string) string {
		content, _ := os.ReadFile(dir + suffix)
		return string(content)
	}
	say := func(message string) {
		mustQuery(t, postgres, "set log_min_error_statement = panic; do $$ begin raise log '%', "+message+"; end $$; select 1")
	}

	check(t, rotate(dir+".log"))
	if read(".log") == "" || read(".log.1") != "" {
		t.Fatal("a short log was rotated")
	}

	say("repeat('x', 9 << 20) || 'before'")
	go keepRotating(t.Context(), dir+".log", pollInterval)
	for deadline := time.Now().Add(time.Minute); len(read(".log.1")) < maxLogBytes; check(t, pause(t.Context(), pollInterval)) {
		if time.Now().After(deadline) {
			t.Fatal("the log was not rotated")
		}
	}
	say("'after'")

	if old := read(".log.1"); len(old) != maxLogBytes || !strings.Contains(old, "xbefore") {
		t.Errorf("the old log has %d bytes, or lacks the last line", len(old))
	}
	if current := read(".log"); len(current) > 1000 || !strings.Contains(current, "after") {
		t.Errorf("the new log has %d bytes, or lacks the next line", len(current))
	}
}
