// Package sourcetest serves git repositories, chart repositories and OCI registries on loopback, from memory, until
// the end of a test. It needs no git program.
package sourcetest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/pem"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
)

// Owner is what a server needs of the test, or of the benchmark, that it lives as long as.
type Owner interface {
	Helper()
	Cleanup(undo func())
	Context() context.Context
	Fatal(args ...any)
}

// Option changes how a server is reached.
type Option func(*Server)

// WithTLS serves HTTPS, under the certificate in [Server.Authority].
func WithTLS() Option { return func(s *Server) { s.secure = true } }

// WithPassword refuses clients without these credentials.
func WithPassword(username, password string) Option {
	return func(s *Server) { s.username, s.password = username, password }
}

// Server is what the three kinds of repository have in common.
type Server struct {
	URL       string // of the repository
	Authority string // PEM, if it serves HTTPS

	tb                 Owner
	secure             bool
	username, password string
}

func (s *Server) start(tb Owner, handler http.Handler, options []Option) {
	tb.Helper()

	s.tb = tb
	for _, option := range options {
		option(s)
	}

	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	tb.Cleanup(server.Close)

	if s.secure {
		server.StartTLS()
		s.Authority = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	} else {
		server.Start()
	}

	s.URL = server.URL
}

// guard wraps a handler in the check of the password, if there is one.
func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if username, password, _ := r.BasicAuth(); s.password != "" && (username != s.username || password != s.password) {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)

			return
		}

		next.ServeHTTP(w, r)
	})
}

func (s *Server) check(err error) {
	s.tb.Helper()

	if err != nil {
		s.tb.Fatal(err)
	}
}

const linkMark = "\x00link "

// Link is the content that makes a file a symbolic link.
func Link(target string) string { return linkMark + target }

// Archive returns a compressed tar archive of files, by path.
func Archive(tb Owner, files map[string]string) []byte {
	tb.Helper()

	var archive bytes.Buffer

	compressor := gzip.NewWriter(&archive)
	entries, test := tar.NewWriter(compressor), Server{tb: tb}

	for _, name := range slices.Sorted(maps.Keys(files)) {
		if target, isLink := strings.CutPrefix(files[name], linkMark); isLink {
			test.check(entries.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}))

			continue
		}

		test.check(entries.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name]))}))
		_, err := entries.Write([]byte(files[name]))
		test.check(err)
	}

	test.check(entries.Close())
	test.check(compressor.Close())

	return archive.Bytes()
}

// chartArchive packages a chart. Files are named from its folder, and Chart.yaml is added if it is not among them.
func chartArchive(tb Owner, name, version string, files map[string]string) []byte {
	tb.Helper()

	all := map[string]string{name + "/Chart.yaml": "apiVersion: v2\nname: " + name + "\nversion: " + version + "\n"}
	for path, content := range files {
		all[name+"/"+path] = content
	}

	return Archive(tb, all)
}
