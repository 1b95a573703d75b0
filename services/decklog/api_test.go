package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const configMaps = "/api/v1/namespaces/default/configmaps"

// api is a client that knows only what admin.kubeconfig says.
type api struct {
	server string
	client *http.Client
}

func dial(t *testing.T, dir string) api {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(dir, "admin.kubeconfig"))
	check(t, err)
	config.Timeout = patience
	client, err := rest.HTTPClientFor(config)
	check(t, err)
	return api{server: config.Host, client: client}
}

// call returns an error unless the answer has the wanted status.
func (a api) call(ctx context.Context, method, path, body string, want int) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, a.server+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := a.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != want {
		err = fmt.Errorf("%s %s: got %s, want %d: %s", method, path, response.Status, want, answer)
	}
	return answer, err
}

func (a api) create(ctx context.Context, name string) error {
	body := `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"` + name + `"},"data":{"k":"v"}}`
	_, err := a.call(ctx, http.MethodPost, configMaps, body, http.StatusCreated)
	return err
}

func (a api) awaitReadiness(t *testing.T, status int) {
	t.Helper()
	eventually(t, func() error {
		_, err := a.call(t.Context(), http.MethodGet, "/readyz", "", status)
		return err
	})
}

// expectStored checks that every one of names is listed.
func (a api) expectStored(t *testing.T, names ...string) {
	t.Helper()
	answer, err := a.call(t.Context(), http.MethodGet, configMaps, "", http.StatusOK)
	check(t, err)
	var list metav1.PartialObjectMetadataList
	check(t, json.Unmarshal(answer, &list))
	stored := map[string]bool{}
	for _, item := range list.Items {
		stored[item.Name] = true
	}
	var missing []string
	for _, name := range names {
		if !stored[name] {
			missing = append(missing, name)
		}
	}
	if diff := cmp.Diff([]string(nil), missing); diff != "" {
		t.Errorf("acknowledged writes are missing:\n%s", diff)
	}
}

// load is a set of writers, each of which goes on until its first failure or until finish.
type load struct {
	writers  sync.WaitGroup
	stopping chan struct{}

	mutex        sync.Mutex
	acknowledged []string
	failures     []error
}

// startLoad returns once the writers are in full swing.
func (a api) startLoad(t *testing.T) *load {
	t.Helper()
	const writers, warmUp = 8, 20
	l := &load{stopping: make(chan struct{})}
	var warm sync.WaitGroup
	warm.Add(writers)
	for writer := range writers {
		l.writers.Go(func() {
			warmed := sync.OnceFunc(warm.Done)
			defer warmed()
			for count := 0; l.write(t.Context(), a, fmt.Sprintf("load-%d-%d", writer, count)); count++ {
				if count == warmUp {
					warmed()
				}
			}
		})
	}
	warm.Wait()

	l.mutex.Lock()
	defer l.mutex.Unlock()
	if len(l.failures) > 0 {
		t.Fatal(l.failures[0])
	}
	return l
}

func (l *load) write(ctx context.Context, a api, name string) bool {
	select {
	case <-l.stopping:
		return false
	default:
	}
	err := a.create(ctx, name)

	l.mutex.Lock()
	defer l.mutex.Unlock()
	if err != nil {
		l.failures = append(l.failures, err)
		return false
	}
	l.acknowledged = append(l.acknowledged, name)
	return true
}

func (l *load) finish() (acknowledged []string, failures []error) {
	close(l.stopping)
	l.writers.Wait()
	return l.acknowledged, l.failures
}
