package agent

import (
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/decklog/decklog/services/servicetest"
)

const secondWave = `argocd.argoproj.io/sync-wave: "1"`

func waitsForWavesAndHooks(s *scene) {
	commit := s.commit(map[string]string{
		"migrate.yaml": hook("name: migrate", "PreSync"),
		"web.yaml":     deployment("web:1"),
		"late.yaml":    configMap("late", "1", secondWave),
		"smoke.yaml":   hook("name: smoke", "PostSync, argocd.argoproj.io/hook-delete-policy: HookSucceeded"),
	})
	s.declare("", "")
	s.order("sync", "{}")

	s.becomes(fields{phase: "Running", resultOf("migrate", "hookPhase"): "Running"})
	s.holds("deployments/web", gone)
	s.endJob("migrate", completed)

	s.becomes(fields{phase: "Running", resultOf("web", "status"): "Synced"})
	s.refresh() // so that the agent has had another turn, in which it could have gone on
	s.becomes(fields{"metadata.annotations": ""})
	s.holds("configmaps/late", gone)
	s.rollOut("web")

	s.becomes(fields{phase: "Running", resultOf("smoke", "hookPhase"): "Running"})
	s.holds("configmaps/late", fields{"data.value": "1"})
	s.endJob("smoke", completed)

	s.check(s.ends(syncedAt(commit)), fields{healthStatus: "Healthy", resultOf("smoke", "hookPhase"): "Succeeded"})
	s.comesToHold("jobs/smoke", gone)
	s.holds("jobs/migrate", fields{"status.succeeded": "1"})
	s.check(s.logged("SyncSucceeded", byMember(commit))[0], fields{"items.#": "4"})
}

func stopsAtAFailedHook(s *scene) {
	commit := s.commit(map[string]string{
		"migrate.yaml": hook("name: migrate", "PreSync"), "web.yaml": deployment("web:1"),
		"alarm.yaml": configMap("alarm", "raised", "argocd.argoproj.io/hook: SyncFail"),
	})
	s.declare("", "")
	s.order("sync", "{}")
	s.comesToHold("jobs/migrate", fields{"metadata.name": "migrate"})
	s.endJob("migrate", failed)

	s.ends(fields{phase: "Failed", resultOf("migrate", "message"): "no such table", "status.history": ""})
	s.holds("deployments/web", gone)
	s.holds("configmaps/alarm", fields{"data.value": "raised"})
	s.check(s.logged("SyncFailed", byMember(commit))[0], fields{"items.#": "3"})
}

// outlivesAnAgent kills the one that acts at the worst moment: the cluster has made a hook, and nobody has heard of it.
func outlivesAnAgent(s *scene) {
	var jobsAsked atomic.Int64
	killed := make(chan struct{})
	s.registerThrough(func(reply *http.Response) error {
		if asked := reply.Request; asked.Method == http.MethodGet || !strings.Contains(asked.URL.Path, "/jobs") ||
			asked.URL.Query().Has("dryRun") || jobsAsked.Add(1) != 2 {
			return nil
		}
		s.first.Kill()
		close(killed)
		return errors.New("the agent is dead")
	})
	commit := s.commit(map[string]string{
		"backup.yaml":  hook("name: backup", "PreSync"),
		"migrate.yaml": hook("generateName: migrate-", "PreSync, "+secondWave),
		"a.yaml":       configMap("a", "1", ""),
	})
	s.makeNamespace()
	s.declareIn(s.name, "", "")
	s.order("sync", "{}")
	backup := s.comesToHold("jobs/backup", fields{"metadata.name": "backup"})
	s.endJob("backup", completed)

	servicetest.Receive(s, killed)
	migrate := s.inCluster(http.MethodGet, "jobs", "").Get(`items.#(metadata.name%"migrate-*").metadata.name`).Str
	s.check(s.becomes(nil), fields{phase: "Running", resultOf(migrate, "name"): ""})

	// The branch moves on, and the sync must not.
	s.commit(map[string]string{"a.yaml": configMap("a", "2", "")})
	s.becomes(fields{phase: "Running", resultOf(migrate, "hookPhase"): "Running"})
	s.endJob(migrate, completed)

	s.ends(fields{phase: "Succeeded", syncedTo: commit, "status.history.#": "1"})
	s.holds("configmaps/a", fields{"data.value": "1"})
	s.holds("jobs/backup", fields{"metadata.uid": backup.Get("metadata.uid").Str})
	if asked := jobsAsked.Load(); asked != 2 {
		s.Errorf("two hooks took %d writes", asked)
	}
	s.logged("SyncSucceeded", byMember(commit))
}

// registerThrough registers the cluster behind a proxy that shows each reply to a function first.
func (s *scene) registerThrough(inspect func(*http.Response) error) {
	s.Helper()
	cluster, err := url.Parse(s.cluster.URL)
	must(s, err)
	proxy := httputil.NewSingleHostReverseProxy(cluster)
	proxy.Transport = &http.Transport{TLSClientConfig: s.cluster.TLS.Clone()}
	proxy.ModifyResponse, proxy.ErrorLog = inspect, log.New(io.Discard, "", 0)

	front := httptest.NewUnstartedServer(proxy)
	front.EnableHTTP2, front.Config.ErrorLog = true, proxy.ErrorLog
	front.StartTLS()
	// Close would wait for the agent's watches.
	s.Cleanup(func() { must(s, front.Config.Close()) })
	s.register(front.URL, s.cluster.Token, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}))
}
