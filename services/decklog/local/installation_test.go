package local

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// installed makes a directory whose postgres reports the given version.
func installed(t *testing.T, version string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	script := []byte("#!/bin/sh\necho 'postgres (PostgreSQL) " + version + "'\n")
	for _, name := range []string{"postgres", "initdb"} {
		check(t, os.WriteFile(filepath.Join(dir, name), script, 0o700))
	}
	return dir
}

// mirror answers every download with handler, and reports the paths requested.
func mirror(t *testing.T, handler http.HandlerFunc) (downloadSource, <-chan string) {
	t.Helper()
	requested := make(chan string, 16)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requested <- r.URL.Path
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	return downloadSource{mirror: server.URL, cache: t.TempDir()}, requested
}

//nolint:paralleltest // A script cannot be run while another test's fork holds it open for writing.
func TestFindChoosesTheVersionThatTheDataNeeds(t *testing.T) {
	old, first, second := installed(t, "14.9"), installed(t, "16.2 (Debian 16.2-1)"), installed(t, "18beta1")
	links := t.TempDir()
	check(t, os.Symlink(filepath.Join(first, "postgres"), filepath.Join(links, "postgres")))
	source, requested := mirror(t, http.NotFound)
	search := finder{dirs: []string{t.TempDir(), installed(t, "unknown"), old, links, second}, source: source}

	for major, want := range map[int]string{anyMajor: first, 16: first, 18: second} {
		found, err := search.find(t.Context(), major)
		if err != nil || found.bin != want {
			t.Errorf("for version %d: got %s, %v; want %s", major, found.bin, err, want)
		}
	}
	if len(requested) != 0 {
		t.Errorf("%s was downloaded although Postgres is installed", <-requested)
	}
}

func TestAFailedDownloadGivesTheInstallCommand(t *testing.T) {
	t.Parallel()
	altered := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "not the pinned build") }
	for name, test := range map[string]struct {
		major       int
		handler     http.HandlerFunc
		path, cause string
	}{
		"wrong checksum":  {anyMajor, altered, "/17.", "SHA-256 mismatch"},
		"not on a mirror": {anyMajor, http.NotFound, "/17.", "404"},
		"existing data":   {16, http.NotFound, "/16.", "needs version 16"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source, requested := mirror(t, test.handler)
			_, err := finder{source: source}.find(t.Context(), test.major)
			if !errors.Is(err, ErrNoPostgres) {
				t.Fatalf("got %v, want %v", err, ErrNoPostgres)
			}
			if !strings.Contains(err.Error(), test.cause) || !strings.HasSuffix(err.Error(), installCommand(test.major)) {
				t.Errorf("the error lacks %q or the install command:\n%v", test.cause, err)
			}
			if path := <-requested; !strings.HasPrefix(path, test.path) {
				t.Errorf("the mirror was asked for %s, want %s...", path, test.path)
			}

			kept, err := os.ReadDir(source.cache)
			check(t, err)
			for _, entry := range kept {
				if filepath.Ext(entry.Name()) != ".lock" {
					t.Errorf("%s was left in the cache", entry.Name())
				}
			}
		})
	}
}
