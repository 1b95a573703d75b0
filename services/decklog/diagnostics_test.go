package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/decklog/decklog/services/decklog/local/localtest"
)

func newSite(t *testing.T, settings ...string) installation {
	t.Helper()
	site := newInstallation(t,
		append(settings, "DECKLOG_DATABASE_URL="+localtest.Database(t), "DECKLOG_NATS_URL="+localtest.NATS(t).URL)...)
	site.run(t, "init")
	return site
}

// plain is a client of one of a process's ports that need no credential.
func (p *process) plain(purpose string) api {
	p.t.Helper()
	return api{server: "http://" + p.await(`for=`+purpose+` address=(\S+)\n`), client: &http.Client{Timeout: patience}}
}

// awaitSample waits until a series is there with a value that fits.
func (a api) awaitSample(t *testing.T, series string, fits func(float64) bool) {
	t.Helper()
	line := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (\S+)$`)
	eventually(t, func() error {
		scraped, err := a.call(t.Context(), http.MethodGet, "/metrics", "", http.StatusOK)
		match := line.FindSubmatch(scraped)
		if err != nil || match == nil {
			return fmt.Errorf("there is no %s: %w", series, err)
		}
		if value, err := strconv.ParseFloat(string(match[1]), 64); err != nil || !fits(value) {
			return fmt.Errorf("got %s", match[0])
		}
		return nil
	})
}

func positive(value float64) bool { return value > 0 }

func zero(value float64) bool { return value == 0 }

func TestEveryServiceReportsMetrics(t *testing.T) {
	t.Parallel()
	site := newSite(t, "DECKLOG_METRICS_LISTEN=127.0.0.1:0")
	handler := site.start(t, "handler").plain("metrics")
	p, client := site.gateway(t)
	gateway := p.plain("metrics")
	check(t, client.create(t.Context(), "counted"))

	handler.awaitSample(t, "decklog_batch_commands_sum", positive)
	handler.awaitSample(t, "decklog_commit_duration_seconds_count", positive)
	gateway.awaitSample(t, `decklog_request_duration_seconds_count{code="201",dialect="kubernetes",verb="post"}`, positive)
	gateway.awaitSample(t, `decklog_commands_total{result="accepted"}`, positive)
	gateway.awaitSample(t, `decklog_ready{check="handlers"}`, positive)
	for name, lifetime := range map[string]float64{"serving": 820, "authority": 3650} {
		gateway.awaitSample(t, `decklog_certificate_expiry_timestamp_seconds{certificate="`+name+`"}`, func(at float64) bool {
			days := time.Until(time.Unix(int64(at), 0)).Hours() / 24
			return days > lifetime-2 && days < lifetime+2
		})
	}

	// A projector that is not running cannot report its lag, so the others do.
	lags := []string{
		`decklog_projection_lag_positions{projection="state"}`, `decklog_projection_lag_seconds{projection="state"}`,
		`decklog_projection_lag_positions{projection="ledger"}`, `decklog_projection_lag_seconds{projection="ledger"}`,
	}
	for _, series := range lags {
		gateway.awaitSample(t, series, positive)
	}
	projector := site.start(t, "projector").plain("metrics")
	for _, series := range lags {
		projector.awaitSample(t, series, zero)
	}

	events := float64(strings.Count(site.run(t, "replay"), `"position":`))
	atHead := func(value float64) bool { return value == events }
	controller, feed := site.start(t, "controller").plain("metrics"), site.start(t, "feed").plain("metrics")
	for _, service := range []api{gateway, handler, projector, controller, feed} {
		service.awaitSample(t, "decklog_log_head", atHead)
		service.awaitSample(t, `decklog_ready{check="database"}`, positive)
	}
	controller.awaitSample(t, "decklog_state_position", atHead)
	feed.awaitSample(t, "decklog_feed_position", atHead)
}

func TestUpOpensOnlyTheAPIAndDocumentsItsMetrics(t *testing.T) {
	t.Parallel()
	up, client := newSite(t).up(t)
	if ports := regexp.MustCompile(`msg=listening for=(\w+)`).FindAllStringSubmatch(up.stderr.String(), -1); len(ports) != 1 {
		t.Errorf("up listens on %q", ports)
	}
	_, err := client.call(t.Context(), http.MethodGet, "/debug/pprof/", "", http.StatusNotFound)
	check(t, err)

	scraped, err := client.call(t.Context(), http.MethodGet, "/metrics", "", http.StatusOK)
	check(t, err)
	manual, err := os.ReadFile("../../docs/monitoring.md")
	check(t, err)
	declared := regexp.MustCompile(`# TYPE (decklog_\w+)`).FindAllStringSubmatch(string(scraped), -1)
	for _, match := range declared {
		if !strings.Contains(string(manual), "| `"+match[1]+"` |") {
			t.Errorf("the manual lacks %s", match[1])
		}
	}
	client.awaitSample(t, "decklog_commit_duration_seconds_count", positive)
	client.awaitSample(t, "decklog_log_head", positive)
}

func TestEachDiagnosticPortServesItsOwnPurposeAlone(t *testing.T) {
	t.Parallel()
	p := newSite(t).start(t, "projector", "--health-listen=127.0.0.1:0", "--metrics-listen=127.0.0.1:0")
	for purpose, absent := range map[string][]string{"health": {"/metrics", "/debug/pprof/"}, "metrics": {"/debug/pprof/"}} {
		for _, path := range absent {
			_, err := p.plain(purpose).call(t.Context(), http.MethodGet, path, "", http.StatusNotFound)
			check(t, err)
		}
	}
}

func TestAGatewayIsUnreadyButServesWhileItDrains(t *testing.T) {
	t.Parallel()
	site := newSite(t, "DECKLOG_DRAIN_DELAY=1h", "DECKLOG_HEALTH_LISTEN=127.0.0.1:0")
	site.start(t, "handler")
	gateway, client := site.gateway(t)
	defer gateway.signal(syscall.SIGKILL)

	gateway.signal(syscall.SIGTERM)
	for _, port := range []api{client, gateway.plain("health")} {
		port.awaitReadiness(t, http.StatusServiceUnavailable)
		report, err := port.call(t.Context(), http.MethodGet, "/readyz?exclude=handlers", "", http.StatusServiceUnavailable)
		if check(t, err); !strings.Contains(string(report), "[-]shutdown failed") {
			t.Errorf("got:\n%s", report)
		}
		_, err = port.call(t.Context(), http.MethodGet, "/livez", "", http.StatusOK)
		check(t, err)
	}
	check(t, dial(t, site.dir).create(t.Context(), "late"))
}

func TestJSONLogsTieARequestToItsCommandAndItsEvent(t *testing.T) {
	t.Parallel()
	site := newSite(t, "DECKLOG_LOG_FORMAT=json")
	up, client := site.up(t, "--log-level=debug")

	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost,
		client.server+"/api/v1/namespaces/default/secrets?note=hunter2",
		strings.NewReader(`{"metadata":{"name":"tied"},"stringData":{"password":"hunter2"}}`))
	check(t, err)
	response, err := client.client.Do(request)
	check(t, err)
	var created struct {
		Metadata struct {
			ResourceVersion string `json:"resourceVersion"`
		} `json:"metadata"`
	}
	check(t, json.NewDecoder(response.Body).Decode(&created))
	check(t, response.Body.Close())

	command := `"command":"` + response.Header.Get("Decklog-Command") + `"`
	up.await(`"msg":"answered a request".*"code":201.*` + command)
	up.await(`"msg":"settled a command",` + command + `.*"position":` + created.Metadata.ResourceVersion + `\b`)
	if exported := site.run(t, "replay"); !regexp.MustCompile(`"name":"tied".*` + command).MatchString(exported) {
		t.Errorf("no event has %s", command)
	}

	up.stop()
	failed := site.refuse(t, "malformed", "init", "--database-url", "postgres://decklog:hunter2/x@127.0.0.1:port")
	for line := range strings.Lines(up.stderr.String() + failed.stderr.String()) {
		if !json.Valid([]byte(line)) || strings.Contains(line, "hunter2") || strings.Count(line, `"command":`) > 1 {
			t.Errorf("logged: %s", line)
		}
	}
}

func TestBadDiagnosticSettingsAreRefused(t *testing.T) {
	t.Parallel()
	for flag, value := range map[string]string{
		"--log-format": "xml", "--log-level": "loud", "--trace-ratio": "1.5", "--otlp-endpoint": "127.0.0.1:1",
		"--metrics-listen": "127.0.0.1",
	} {
		newInstallation(t).refuse(t, flag, "handler", flag, value)
	}
}
