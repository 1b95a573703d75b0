package syncer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/cluster"
	"github.com/decklog/decklog/services/agent/compare"
	"github.com/decklog/decklog/services/agent/manifest"
	"github.com/decklog/decklog/services/decklog/local/localtest"
	"github.com/decklog/decklog/services/servicetest"
)

const (
	configMaps  = "/api/v1/namespaces/default/configmaps/"
	deployments = "/apis/apps/v1/namespaces/default/deployments/"
	workflows   = "/apis/argoproj.io/v1alpha1/namespaces/default/workflows/"
	hold        = `{"metadata":{"finalizers":["example.com/hold"]}}`
	letGo       = `{"metadata":{"finalizers":null}}`

	// workflowDefinition gives a kind that runs to an end, as a Job does.
	workflowDefinition = `{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
		"metadata": {"name": "workflows.argoproj.io"},
		"spec": {
			"group": "argoproj.io", "scope": "Namespaced", "names": {"plural": "workflows", "kind": "Workflow"},
			"versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {
				"type": "object", "properties": {
					"spec": {"type": "object", "properties": {"parallelism": {"type": "integer"},
						"ttlStrategy": {"type": "object"}}},
					"status": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}
				}
			}}}]
		}
	}`
)

var (
	tracker = manifest.Tracker{ControlNamespace: "argocd"}
	errDead = errors.New("the agent has died")
)

func TestMain(m *testing.M) { localtest.Main(m) }

// world is decklog as a destination, and an application whose steps the test takes as the agent would.
type world struct {
	*testing.T

	server  *servicetest.Gateway
	job     Job
	objects []*manifest.Object
	done    []message.ResourceResult
	syncs   int

	mutex sync.Mutex
	// writes are the ones that have taken effect, such as "POST web". Dry runs are counted apart.
	writes  []string
	dryRuns int
	// dieAfter is how many more writes get through, if it is not negative.
	dieAfter int
}

func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()

	w := &world{T: t, server: servicetest.Serve(t), dieAfter: -1}
	w.server.Expect(t, http.StatusCreated, "POST "+servicetest.Definitions, workflowDefinition)

	pool := cluster.NewPool(t.Context(), cluster.Config{
		Tracker: tracker, InCluster: &rest.Config{Host: w.server.URL, BearerToken: w.server.Token, Transport: w},
	})
	destination, err := pool.Connect(t.Context(), message.Cluster{Server: argocd.InClusterServer})
	servicetest.Check(t, err)

	w.job = Job{Cluster: destination, Tracker: tracker, Permits: func(manifest.Key) error { return nil }}
	w.become("shop")

	return w
}

func (w *world) become(name string) {
	w.job.Application = &message.Application{Metadata: metav1.ObjectMeta{Namespace: "argocd", Name: name}}
	w.job.Application.Spec.Destination.Namespace = "default"
}

func (w *world) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet || path.Base(request.URL.Path) == "selfsubjectaccessreviews" {
		return w.server.Transport.RoundTrip(request)
	}

	w.mutex.Lock()
	defer w.mutex.Unlock()

	if w.dieAfter == 0 {
		return nil, errDead
	}

	name := path.Base(request.URL.Path)

	if request.Method == http.MethodPost {
		body, _ := request.GetBody()
		sent, _ := io.ReadAll(body)
		name = gjson.GetBytes(sent, "metadata.name").Str
	}

	response, err := w.server.Transport.RoundTrip(request)

	if request.URL.Query().Has("dryRun") {
		w.dryRuns++
	} else if w.dieAfter--; err == nil && response.StatusCode < http.StatusMultipleChoices {
		w.writes = append(w.writes, request.Method+" "+name)
	}

	return response, err
}

// start begins another attempt, and forgets the writes so far.
func (w *world) start(operation message.SyncOperation, objects ...*manifest.Object) {
	w.syncs++
	w.job.Operation, w.job.Attempt, w.objects, w.done = &operation, strconv.Itoa(w.syncs), objects, nil
	w.job.Application.Status.OperationState = &message.OperationState{StartedAt: metav1.Now().Rfc3339Copy()}
	w.writes, w.dryRuns = nil, 0
}

// fresh returns the job with its resources as the cluster's cache has them.
func (w *world) fresh() *Job {
	w.Helper()

	job, name := w.job, w.job.Application.Metadata.Name

	desired := make([]*manifest.Object, 0, len(w.objects))

	for _, object := range w.objects {
		desired = append(desired, object.DeepCopy())
		servicetest.Check(w, tracker.Track(desired[len(desired)-1], name, "default"))
	}

	live, err := job.Cluster.Live(w.Context(), name, desired)
	servicetest.Check(w, err)

	job.Resources, err = compare.Resources(w.Context(), desired, live, job.Rules)
	servicetest.Check(w, err)

	return &job
}

// lostStep is one whose report never arrives.
func (w *world) lostStep() Progress {
	return Step(context.WithoutCancel(w.Context()), w.fresh(), w.done)
}

func (w *world) step() Progress {
	progress := w.lostStep()
	w.done = progress.Resources

	return progress
}

// until steps up to a message that holds some text. The sync must not end before.
func (w *world) until(text string) (progress Progress) {
	w.Helper()

	servicetest.Poll(w, text, func() bool {
		progress = w.step()

		return strings.Contains(progress.Message, text) || progress.Phase != argocd.PhaseRunning
	})

	if !strings.Contains(progress.Message, text) {
		w.Fatalf("the sync ended as %s, %q, and not with %q", progress.Phase, progress.Message, text)
	}

	return progress
}

// staysAt checks that further steps change nothing.
func (w *world) staysAt(text string) {
	w.Helper()
	w.until(text)

	before := slices.Clone(w.writes)

	for range 2 {
		if progress := w.step(); progress.Phase != argocd.PhaseRunning || !strings.Contains(progress.Message, text) {
			w.Fatalf("from %q the sync went on to %q", text, progress.Message)
		}
	}

	w.wrote(before...)
}

func (w *world) sync(operation message.SyncOperation, objects ...*manifest.Object) {
	w.Helper()
	w.start(operation, objects...)
	w.until("successfully synced")
}

func (w *world) fails(text string) {
	w.Helper()

	if progress := w.until(text); progress.Phase != argocd.PhaseFailed {
		w.Fatalf("with %q the sync is %s", progress.Message, progress.Phase)
	}
}

func (w *world) wrote(want ...string) {
	w.Helper()

	if diff := cmp.Diff(want, w.writes); diff != "" {
		w.Fatalf("the writes (-want +got):\n%s", diff)
	}
}

// shows checks results, each as "NAME STATUS PHASE: MESSAGE" or the start of that.
func (w *world) shows(want ...string) {
	w.Helper()

	got := make([]string, 0, len(w.done))
	for _, result := range w.done {
		got = append(got, fmt.Sprintf("%s %s %s: %s", result.Name, result.Status, result.HookPhase, result.Message))
	}

	if !slices.EqualFunc(got, want, strings.HasPrefix) {
		w.Fatalf("the results are %q, and not %q", got, want)
	}
}

// patch changes an object behind the agent's back, and waits for the cache to have that.
func (w *world) patch(at, patch string) {
	w.Helper()

	reply := w.server.Expect(w, http.StatusOK, "PATCH "+at, patch)
	version, _ := strconv.Atoi(reply.Version())

	servicetest.Poll(w, "the cache to follow", func() bool {
		return !slices.ContainsFunc(w.fresh().Resources, func(resource compare.Resource) bool {
			if resource.Live == nil || string(resource.Live.GetUID()) != reply.Get("metadata.uid") {
				return false
			}

			cached, _ := strconv.Atoi(resource.Live.GetResourceVersion())

			return cached < version
		})
	})
}

func (w *world) end(workflow, phase string) {
	w.Helper()
	w.patch(workflows+workflow, `{"status": {"phase": "`+phase+`"}}`)
}

func (w *world) rollOut(deployment string) {
	w.Helper()
	w.patch(deployments+deployment+"/status", `{"status": {"observedGeneration": `+w.field(deployments+deployment,
		"metadata.generation")+`, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1}}`)
}

func (w *world) field(at, name string) string {
	w.Helper()

	return w.server.Expect(w, http.StatusOK, "GET "+at, "").Get(name)
}

func (w *world) awaitGone(at string) {
	w.Helper()
	servicetest.Poll(w, "the end of "+at, func() bool { return w.server.Do(w, "GET "+at, "").Code == http.StatusNotFound })
}
