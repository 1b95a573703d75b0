package main

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	kubeconfig "k8s.io/client-go/tools/clientcmd/api"

	"github.com/decklog/decklog/events"
)

// kubeconfigOf serves handler, and writes a kubeconfig whose current context, "other", points at it.
func kubeconfigOf(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	path := filepath.Join(t.TempDir(), "config")
	check(t, clientcmd.WriteToFile(kubeconfig.Config{
		Clusters:       map[string]*kubeconfig.Cluster{"other": {Server: server.URL, CertificateAuthorityData: authority}},
		Contexts:       map[string]*kubeconfig.Context{"other": {Cluster: "other"}},
		CurrentContext: "other",
	}, path))
	return path
}

func TestReplayPrintsTheLogOfTheServerThatKubectlWouldUse(t *testing.T) {
	t.Parallel()
	site := newInstallation(t)
	site.refuse(t, "start `decklog up`", "replay")
	up, client := site.up(t)
	check(t, client.create(t.Context(), "first"))
	check(t, client.create(t.Context(), "second"))

	whole := site.run(t, "replay")
	lines := strings.Split(strings.TrimSuffix(whole, "\n"), "\n")
	if len(lines) < 2 {
		t.Fatalf("the log is too short:\n%s", whole)
	}
	var event events.Event
	check(t, json.Unmarshal([]byte(lines[len(lines)-2]), &event))
	if event.Type != "Created" || event.Name != "first" || event.Actor.Name != "admin" {
		t.Errorf("the last event but one is %+v, want the administrator creating first", event)
	}
	if rest := site.run(t, "replay", "--after", event.Position.String()); rest != lines[len(lines)-1]+"\n" {
		t.Errorf("after %s: got %s, want only the last event", event.Position, rest)
	}

	ours, other := filepath.Join(site.dir, "admin.kubeconfig"), kubeconfigOf(t, http.NotFound)
	elsewhere := newInstallation(t, "KUBECONFIG="+other)
	home := t.TempDir()
	check(t, os.Mkdir(filepath.Join(home, ".kube"), 0o700))
	check(t, os.Symlink(ours, filepath.Join(home, ".kube", "config")))
	for way, printed := range map[string]string{
		"KUBECONFIG":     elsewhere.with("KUBECONFIG="+ours).run(t, "replay"),
		"~/.kube/config": elsewhere.with("KUBECONFIG=", "HOME="+home).run(t, "replay"),
		"--kubeconfig":   elsewhere.run(t, "replay", "--kubeconfig", ours),
		"--context":      elsewhere.with("KUBECONFIG="+other+":"+ours).run(t, "replay", "--context", "decklog"),
		"--data-dir":     elsewhere.run(t, "replay", "--data-dir", site.dir),
	} {
		if printed != whole {
			t.Errorf("through %s the log reads:\n%s", way, printed)
		}
	}
	site.refuse(t, "absent", "replay", "--context", "absent")
	site.refuse(t, "absent", "replay", "--kubeconfig", filepath.Join(home, "absent"))

	up.stop()
	site.refuse(t, "Is `decklog up` running", "replay")
}

func TestReplaySaysWhenTheServerIsNotDecklog(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusOK, http.StatusForbidden, http.StatusNotFound} {
		path := kubeconfigOf(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "some page", status) })
		replay := newInstallation(t, "KUBECONFIG="+path).refuse(t, "is not decklog", "replay")
		if !strings.Contains(replay.stderr.String(), "--data-dir") || replay.stdout.String() != "" {
			t.Errorf("on %d it named no fix, or printed %q", status, &replay.stdout)
		}
	}
}

func TestReplayFailsWhenTheStreamBreaks(t *testing.T) {
	t.Parallel()
	const whole = `{"position":7}` + "\n"
	for name, test := range map[string]struct {
		sent  string
		abort bool
	}{
		"aborted between events":  {whole, true},
		"aborted within an event": {whole + `{"posi`, true},
		"ended within an event":   {whole + `{"posi`, false},
	} {
		path := kubeconfigOf(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", jsonLines)
			_, _ = io.WriteString(w, test.sent)
			_ = http.NewResponseController(w).Flush()
			if test.abort {
				panic(http.ErrAbortHandler)
			}
		})
		replay := newInstallation(t).refuse(t, "continue with --after 7", "replay", "--kubeconfig", path)
		if printed := replay.stdout.String(); printed != whole {
			t.Errorf("%s: it printed %q, want %q", name, printed, whole)
		}
	}
}
