package check_test

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/decklog/decklog/tests/faults/check"
	"github.com/decklog/decklog/tests/faults/traffic"
	"github.com/decklog/decklog/tests/servers"
)

// decklog is shared. Each run has namespaces, a canary and tokens of its own.
var decklog *servers.Decklog

func TestMain(m *testing.M) {
	var err error
	if decklog, err = servers.StartDecklog(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	if err := decklog.Stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

var must = servers.Must

func databaseURL() string {
	return "postgres://decklog@/postgres?host=" + url.QueryEscape(filepath.Join(decklog.DataDir, "postgres"))
}

// lie stands between the clients and decklog, which it reaches through honest.
type lie func(honest http.RoundTripper, request *http.Request) (*http.Response, error)

func truth(honest http.RoundTripper, request *http.Request) (*http.Response, error) {
	return honest.RoundTrip(request)
}

type liar struct {
	honest http.RoundTripper
	tell   lie
}

func (l liar) RoundTrip(request *http.Request) (*http.Response, error) {
	return l.tell(l.honest, request)
}

// behind returns decklog as it looks through two gateways that both tell a lie.
func behind(t *testing.T, tell lie) check.Site {
	t.Helper()
	address, err := url.Parse(decklog.URL)
	must(t, err)
	honest := &http.Transport{TLSClientConfig: decklog.TLS.Clone(), ForceAttemptHTTP2: true, DisableCompression: true}
	t.Cleanup(honest.CloseIdleConnections)

	site := check.Site{
		Target:      traffic.Target{CAFile: filepath.Join(t.TempDir(), "ca.crt"), Token: decklog.Token},
		DatabaseURL: databaseURL(), Binary: decklog.Binary,
		Outputs: []string{filepath.Join(decklog.DataDir, "..", filepath.Base(decklog.Binary)+".log")},
	}
	quiet := log.New(io.Discard, "", 0)
	for range 2 {
		proxy := httptest.NewUnstartedServer(&httputil.ReverseProxy{
			Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(address) }, Transport: liar{honest, tell}, ErrorLog: quiet,
		})
		proxy.EnableHTTP2, proxy.Config.ErrorLog = true, quiet
		proxy.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
		proxy.StartTLS()
		t.Cleanup(proxy.Close)
		site.Gateways = append(site.Gateways, proxy.URL)
		must(t, os.WriteFile(site.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw}), 0o600))
	}
	return site
}

func start(t *testing.T, site check.Site, seed uint64) *traffic.Traffic {
	t.Helper()
	run, err := traffic.Start(t.Context(), traffic.Config{
		Target: site.Target, Seed: seed, Rate: 500, WatchSeconds: 1, CheckpointInterval: 300 * time.Millisecond,
	})
	must(t, err)
	return run
}

// awaitCalls returns once a run has made that many calls in all.
func awaitCalls(t *testing.T, run *traffic.Traffic, calls int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	for run.Calls() < calls {
		_, err := run.AwaitWrite(ctx, time.Now())
		must(t, err)
	}
}

func stop(t *testing.T, run *traffic.Traffic) *traffic.History {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	return run.Stop(ctx)
}

func record(t *testing.T, site check.Site, seed uint64, calls int) *traffic.History {
	t.Helper()
	run := start(t, site, seed)
	awaitCalls(t, run, calls)
	return stop(t, run)
}

func judge(t *testing.T, history *traffic.History, site check.Site) *check.Report {
	t.Helper()
	evidence, err := check.Gather(t.Context(), history, site)
	must(t, err)
	return evidence.Check()
}

// accusation returns what one checker has against a run, which is empty if it passed.
func accusation(t *testing.T, report *check.Report, checker string) string {
	t.Helper()
	i := slices.IndexFunc(report.Results, func(result check.Result) bool { return result.Name == checker })
	if i < 0 {
		t.Fatalf("there is no checker named %s", checker)
	}
	if err := (&check.Report{Results: report.Results[i : i+1]}).Err(); err != nil {
		return err.Error()
	}
	return ""
}
