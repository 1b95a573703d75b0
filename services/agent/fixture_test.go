package agent_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/decklog/decklog/services/agent"
	"github.com/decklog/decklog/services/agent/source/sourcetest"
	"github.com/decklog/decklog/services/decklog/local/localtest"
	"github.com/decklog/decklog/services/servicetest"
)

func TestMain(m *testing.M) { localtest.Main(m) }

const (
	argoAPI    = "/apis/argoproj.io/v1alpha1/namespaces/"
	configMaps = "/api/v1/namespaces/default/configmaps/"
	automated  = `"syncPolicy":{"automated":{"prune":true,"selfHeal":true}}`
)

// loop is a decklog, a repository, and an agent that deploys from the one into the other.
type loop struct {
	*servicetest.Gateway

	t   *testing.T
	git *sourcetest.Git
	// stop ends the agent, and waits until it has.
	stop func()
}

func newLoop(t *testing.T) *loop {
	t.Helper()
	t.Parallel()

	l := &loop{Gateway: servicetest.Serve(t), t: t, git: sourcetest.NewGit(t)}
	l.start(time.Hour)

	return l
}

func (l *loop) start(refresh time.Duration) { l.startFor("argocd", refresh) }

func (l *loop) startFor(namespace string, refresh time.Duration) {
	server := &rest.Config{Host: l.URL, BearerToken: l.Token, TLSClientConfig: rest.TLSClientConfig{CAData: l.CA}}
	config := agent.Config{Gateway: server, InCluster: server, Namespace: namespace, CacheDir: l.t.TempDir(), Refresh: refresh}

	ctx, cancel := context.WithCancel(l.t.Context())
	stopped := make(chan struct{})

	go func() {
		defer close(stopped)

		if err := agent.Run(ctx, config); err != nil {
			l.t.Error(err)
		}
	}()

	l.stop = func() { cancel(); <-stopped }
	l.t.Cleanup(l.stop)
}

func configMap(name, value string, annotations ...string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s, annotations: {%s}}\ndata: {value: %s}\n",
		name, strings.Join(annotations, ", "), value)
}

// application is written through the Kubernetes API, which checks nothing but its schema.
type application struct {
	*loop

	path string
}

// create makes one of the folder with its name. The further members of its spec are JSON.
func (l *loop) create(namespace, name string, spec ...string) application {
	l.t.Helper()

	spec = append(spec, fmt.Sprintf(`"source":{"repoURL":%q,"path":%q}`, l.git.URL, name),
		`"destination":{"name":"in-cluster","namespace":"default"}`)
	if !strings.Contains(spec[0], `"project"`) {
		spec = append(spec, `"project":"default"`)
	}

	l.Expect(l.t, http.StatusCreated, "POST "+argoAPI+namespace+"/applications", fmt.Sprintf(
		`{"apiVersion":"argoproj.io/v1alpha1","kind":"Application","metadata":{"name":%q},"spec":{%s}}`, name, strings.Join(spec, ",")))

	return application{l, argoAPI + namespace + "/applications/" + name}
}

func (l *loop) project(name, spec string) {
	l.t.Helper()
	l.Expect(l.t, http.StatusCreated, "POST "+argoAPI+"argocd/appprojects",
		fmt.Sprintf(`{"apiVersion":"argoproj.io/v1alpha1","kind":"AppProject","metadata":{"name":%q},"spec":{%s}}`, name, spec))
}

// await returns an object once each of some paths holds the text that follows the path. No text means that it has no value.
func (l *loop) await(object string, pathsAndTexts ...string) (reply servicetest.Reply) {
	l.t.Helper()

	defer func() {
		if l.t.Failed() {
			l.t.Logf("%s was last %s", object, reply.Body)
		}
	}()

	servicetest.Poll(l.t, fmt.Sprint(object, pathsAndTexts), func() bool {
		reply = l.Do(l.t, "GET "+object, "")

		for i := 0; i < len(pathsAndTexts); i += 2 {
			if got, want := reply.Get(pathsAndTexts[i]), pathsAndTexts[i+1]; !strings.Contains(got, want) || want == "" && got != "" {
				return false
			}
		}

		return true
	})

	return reply
}

func (a application) is(pathsAndTexts ...string) servicetest.Reply {
	a.t.Helper()

	return a.await(a.path, pathsAndTexts...)
}

func (a application) patch(patch string) {
	a.t.Helper()
	a.Expect(a.t, http.StatusOK, "PATCH "+a.path, patch)
}

func (a application) refresh() {
	a.t.Helper()
	a.patch(`{"metadata":{"annotations":{"argocd.argoproj.io/refresh":"normal"}}}`)
	a.is("metadata.annotations", "")
}

// operate orders an operation, and returns the application once that has ended.
func (a application) operate(operation string) servicetest.Reply {
	a.t.Helper()
	a.patch(`{"operation":` + operation + `}`)

	return a.is("operation", "")
}

// ends is operate, with the phase and a part of the message that are expected.
func (a application) ends(operation, phase, text string) {
	a.t.Helper()

	if state := a.operate(operation); state.Get("status.operationState.phase") != phase ||
		!strings.Contains(state.Get("status.operationState.message"), text) {
		a.t.Fatalf("%s should end as %s with %q: %s", operation, phase, text, state.Get("status.operationState"))
	}
}

func (l *loop) exists(name string, want bool) {
	l.t.Helper()

	if got := l.Do(l.t, "GET "+configMaps+name, "").Code == http.StatusOK; got != want {
		l.t.Errorf("that the ConfigMap %s exists is %t", name, got)
	}
}
