package main

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/decklog/decklog/services/decklog/local/localtest"
)

// worker starts a service that has no port of its own, and returns the URL of its health endpoints.
func (i installation) worker(t *testing.T, name string) (*process, string) {
	t.Helper()
	p := i.start(t, name, "--health-listen", "127.0.0.1:0")
	return p, "http://" + p.await(`for=health address=(\S+)\n`)
}

func (i installation) gateway(t *testing.T) (*process, api) {
	t.Helper()
	p := i.start(t, "gateway")
	p.await("msg=started")
	client := dial(t, i.dir)
	client.awaitReadiness(t, http.StatusOK)
	return p, client
}

func awaitReady(t *testing.T, health string) {
	t.Helper()
	eventually(t, func() error { return probe(t.Context(), health+"/readyz", nil) })
}

func TestServicesRunAsSeparateProcesses(t *testing.T) {
	t.Parallel()
	broker := localtest.NATS(t)
	site := newInstallation(t, "DECKLOG_DATABASE_URL="+localtest.Database(t), "DECKLOG_NATS_URL="+broker.URL)
	site.run(t, "init")
	site.run(t, "init")

	workers := []string{"handler", "handler", "projector", "projector", "controller"}
	processes := make([]*process, 0, len(workers))
	for _, name := range workers {
		p, health := site.worker(t, name)
		awaitReady(t, health)
		processes = append(processes, p)
	}
	firstGateway, first := site.gateway(t)
	secondGateway, second := site.gateway(t)
	site.run(t, "probe", first.server+"/readyz")

	// One handler leaves, and the read model is rebuilt, without a write failing.
	writes := first.startLoad(t)
	processes[0].stop()
	site.run(t, "rebuild")
	acknowledged, failures := writes.finish()
	check(t, errors.Join(failures...))
	second.expectStored(t, acknowledged...)

	broker.Stop()
	first.awaitReadiness(t, http.StatusServiceUnavailable)
	site.refuse(t, "503", "probe", first.server+"/readyz")
	broker.Start()
	first.awaitReadiness(t, http.StatusOK)
	check(t, first.create(t.Context(), "after"))
	second.expectStored(t, "after")

	for _, p := range append(processes[1:], firstGateway, secondGateway) {
		p.stop()
	}
}

func TestAServiceWaitsForPostgres(t *testing.T) {
	t.Parallel()
	postgres := localtest.OwnPostgres(t)
	site := newInstallation(t, "DECKLOG_DATABASE_URL="+postgres.URL+"&password=hunter2",
		"DECKLOG_NATS_URL="+localtest.NATS(t).URL)
	site.run(t, "init")
	postgres.Stop()

	impatient, _ := site.worker(t, "projector")
	impatient.await("waiting for Postgres")
	impatient.stop()

	handler, health := site.worker(t, "handler")
	handler.await("waiting for Postgres")
	site.run(t, "probe", health+"/healthz")
	site.refuse(t, "503", "probe", health+"/readyz")

	postgres.Start()
	awaitReady(t, health)
	postgres.Stop()
	site.refuse(t, "503", "probe", health+"/readyz")
	handler.stop()
	if strings.Contains(handler.stderr.String(), "hunter2") {
		t.Error("the password was logged")
	}
}

func TestAServiceSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	database, broker := "DECKLOG_DATABASE_URL="+localtest.Database(t), "DECKLOG_NATS_URL="+localtest.NATS(t).URL
	newInstallation(t, broker).refuse(t, "--database-url", "handler")
	newInstallation(t, database).refuse(t, "--nats-url", "gateway")

	site := newInstallation(t, database, broker)
	site.refuse(t, "seal.key", "projector")
	site.run(t, "init")
	site.refuse(t, "run `decklog init`", "handler", "--database-url", localtest.Database(t))

	stranger := newInstallation(t, database, broker)
	stranger.refuse(t, "sealing key is missing", "init")
	stranger.run(t, "init", "--database-url", localtest.Database(t))
	stranger.refuse(t, "restore the original seal.key", "handler")
}

func TestKubeconfigIsPrintedForAnyAddress(t *testing.T) {
	t.Parallel()
	site := newInstallation(t, "DECKLOG_DATABASE_URL="+localtest.Database(t))
	site.refuse(t, "decklog init", "kubeconfig")
	site.run(t, "init", "--listen", ":9443")
	token, err := os.ReadFile(filepath.Join(site.dir, "admin.token"))
	check(t, err)

	for server, want := range map[string]string{
		"":                        "https://127.0.0.1:9443",
		"https://decklog.example": "https://decklog.example",
	} {
		config, err := clientcmd.RESTConfigFromKubeConfig([]byte(site.run(t, "kubeconfig", "--server", server)))
		check(t, err)
		if config.Host != want || config.BearerToken+"\n" != string(token) || len(config.CAData) == 0 {
			t.Errorf("with --server %q: got host %s, want %s, with the token and the authority", server, config.Host, want)
		}
	}
	site.refuse(t, "https://HOST:PORT", "kubeconfig", "--server", "decklog.example:443")
}
