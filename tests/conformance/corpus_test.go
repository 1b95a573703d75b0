package conformance

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/decklog/decklog/tests/servers"
)

// incompleteApplications names, for each file whose Application kube-apiserver refuses, a field that it lacks.
func incompleteApplications() map[string]string {
	return map[string]string{
		"argo-cd--health-application-degraded.yaml":       "metadata.name",
		"argo-cd--health-application-healthy.yaml":        "metadata.name",
		"multi-tenancy-gitops--1-infra-1-infra.yaml":      "spec.source.repoURL",
		"multi-tenancy-gitops--argocd-consolelink.yaml":   "spec.source.repoURL",
		"multi-tenancy-gitops--argocd-namespace-dev.yaml": "spec.source.repoURL",
	}
}

// document is one YAML document of the corpus, with its comments and layout intact.
type document struct {
	file   string
	text   []byte
	object object
}

func (d document) kind() string {
	return (&unstructured.Unstructured{Object: d.object}).GetKind()
}

func (d document) resource() string {
	return strings.ToLower(d.kind()) + "s"
}

func (d document) namespace() string {
	return cmp.Or(metadata(d.object).GetNamespace(), "argocd")
}

func (d document) collection() string {
	return argoAPI + "/namespaces/" + d.namespace() + "/" + d.resource()
}

func (d document) path() string {
	return d.collection() + "/" + metadata(d.object).GetName()
}

// change is a document that the server accepted, and the object that it made of it.
type change struct {
	document document
	created  object
}

// TestCorpus follows public Applications from the first write to the far side of a crash and a rebuild.
func TestCorpus(t *testing.T) {
	t.Parallel()
	documents := readCorpus(t)
	if servers.SubjectIsPeer() {
		storeAndWatch(t, subject, documents)
		return
	}
	server := servers.DecklogFor(t)

	start, changes := storeAndWatch(t, server.Endpoint, documents)
	intact := func(t *testing.T) {
		t.Helper()
		checkCurrent(t, server.Endpoint, changes)
		checkWatched(t, watchArgo(t, server.Endpoint, start), changes)
		checkReplay(t, server, changes)
	}
	intact(t)

	t.Log("kill -9 under load")
	crashUnderLoad(t, server)
	intact(t)

	t.Log("rebuild under load")
	rebuildUnderLoad(t, server)
	intact(t)
}

func readCorpus(t *testing.T) []document {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(servers.ReferenceFor(t, "corpus/argocd", "the corpus of Applications"), "*.yaml"))
	must(t, err)
	var documents []document
	for _, path := range paths {
		content, err := os.ReadFile(path)
		must(t, err)
		reader := kubeyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(content)))
		for {
			text, err := reader.Read()
			if errors.Is(err, io.EOF) {
				break
			}
			must(t, err)
			converted, err := kubeyaml.ToJSON(text)
			must(t, err)
			documents = append(documents, document{file: filepath.Base(path), text: text, object: decode[object](t, converted)})
		}
	}
	return documents
}

// storeAndWatch sends every document under live watches. It returns the version before the first, and what was accepted.
func storeAndWatch(t *testing.T, server *servers.Endpoint, documents []document) (string, []change) {
	t.Helper()
	start := expect[metav1.List](t, server, http.StatusOK, get(argoAPI+"/applications")).ResourceVersion
	watches := watchArgo(t, server, start)
	namespaces := map[string]bool{"argocd": true}
	incomplete := incompleteApplications()
	var changes []change
	for _, d := range documents {
		if !namespaces[d.namespace()] {
			namespaces[createNamespace(t, server, d.namespace())] = true
		}
		switch lacking := incomplete[d.file]; {
		case d.kind() == "ApplicationSet":
			_, err := server.Expect(bounded(t), http.StatusNotFound, post(d.collection(), yamlType, d.text))
			must(t, err)
		case d.kind() == "Application" && lacking != "":
			checkRefused(t, server, d, lacking)
			delete(incomplete, d.file)
		case slices.ContainsFunc(changes, func(c change) bool { return c.document.path() == d.path() }):
			// Two files hold the same Application.
			expect[metav1.Status](t, server, http.StatusConflict, post(d.collection(), yamlType, d.text))
			checkReadBack(t, server, d)
		default:
			created := expect[object](t, server, http.StatusCreated, post(d.collection(), yamlType, d.text))
			changes = append(changes, change{document: d, created: created})
			checkReadBack(t, server, d)
		}
	}
	if len(incomplete) > 0 || len(changes) == 0 {
		t.Fatalf("the corpus gave %d valid objects and lacks %v", len(changes), slices.Sorted(maps.Keys(incomplete)))
	}
	checkWatched(t, watches, changes)
	return start, changes
}

func checkRefused(t *testing.T, server *servers.Endpoint, d document, lacking string) {
	t.Helper()
	status := expect[metav1.Status](t, server, http.StatusUnprocessableEntity, post(d.collection(), yamlType, d.text))
	named := func(cause metav1.StatusCause) bool { return cause.Field == lacking }
	if status.Details == nil || !slices.ContainsFunc(status.Details.Causes, named) {
		t.Errorf("%s: want %s among the causes of %+v", d.file, lacking, status)
	}
	contains(t, status.Message, lacking)
}

func checkReadBack(t *testing.T, server *servers.Endpoint, d document) {
	t.Helper()
	want := (&unstructured.Unstructured{Object: d.object}).DeepCopy()
	want.SetNamespace(d.namespace())
	// decklog repeats a role's tokens in the status, which on a cluster Argo CD's controller does.
	if d.file == "argo-cd--operator-manual-project.yaml" && !servers.SubjectIsPeer() {
		want.Object["status"] = decode[object](t, []byte(`{"jwtTokensByRole":{"ci-role":{"items":[{"iat":1535390316}]}}}`))
	}
	same(t, d.file+": read back", withoutServerFields(expect[object](t, server, http.StatusOK, get(d.path()))), want.Object)
}

func withoutServerFields(o object) object {
	trimmed := (&unstructured.Unstructured{Object: o}).DeepCopy().Object
	for _, name := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(trimmed, "metadata", name)
	}
	return trimmed
}

// watchArgo follows both Argo CD resources in all namespaces.
func watchArgo(t *testing.T, server *servers.Endpoint, version string) map[string]func() watchEvent {
	t.Helper()
	watches := map[string]func() watchEvent{}
	for _, resource := range []string{"applications", "appprojects"} {
		watches[resource] = watch(t, server, argoAPI+"/"+resource, "resourceVersion="+version)
	}
	return watches
}

func checkWatched(t *testing.T, watches map[string]func() watchEvent, changes []change) {
	t.Helper()
	for _, c := range changes {
		event := watches[c.document.resource()]()
		// On the peer, which this test shares with the others, their namespaces show up too.
		for servers.SubjectIsPeer() && metadata(event.Object).GetNamespace() != c.document.namespace() {
			event = watches[c.document.resource()]()
		}
		same(t, c.document.file+": watch event", event, watchEvent{Type: "ADDED", Object: c.created})
	}
}

func checkCurrent(t *testing.T, server *servers.Endpoint, changes []change) {
	t.Helper()
	for _, c := range changes {
		same(t, c.document.file, expect[object](t, server, http.StatusOK, get(c.document.path())), c.created)
	}
}
