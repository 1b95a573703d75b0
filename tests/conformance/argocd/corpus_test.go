package argocd

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/decklog/decklog/tests/servers"
)

// refusedApplications gives the reason for each file whose Application cannot be created as it stands.
func refusedApplications() map[string]string {
	const noRepository = "spec.source.repoURL and either spec.source.path or spec.source.chart are required"
	return map[string]string{
		// These are bare statuses, from tests of health checks.
		"argo-cd--health-application-degraded.yaml": "resource name may not be empty",
		"argo-cd--health-application-healthy.yaml":  "resource name may not be empty",
		// No project is open to its namespace.
		"multi-tenancy-gitops--0-bootstrap-bootstrap.yaml": `app is not allowed in project "default"`,
		// Their repository is patched in by Kustomize.
		"multi-tenancy-gitops--1-infra-1-infra.yaml":      noRepository,
		"multi-tenancy-gitops--argocd-consolelink.yaml":   noRepository,
		"multi-tenancy-gitops--argocd-namespace-dev.yaml": noRepository,
	}
}

func TestEveryApplicationOfTheCorpus(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob(filepath.Join(servers.ReferenceFor(t, "corpus/argocd", "the corpus of Applications"), "*.yaml"))
	must(t, err)
	server, refused, created := start(t), refusedApplications(), 0

	// The files are in an order in which each project comes before its applications.
	for _, path := range paths {
		file := filepath.Base(path)
		for _, document := range readDocuments(t, path) {
			switch reason := refused[file]; {
			case document["kind"] == "AppProject":
				// One repeats a destination, which only the Kubernetes API lets pass, here as in Argo CD.
				send(t, server, http.StatusCreated, http.MethodPost, declared+"/appprojects", document)
			case document["kind"] == "ApplicationSet":
				send(t, server, http.StatusNotImplemented, http.MethodPost, "/api/v1/applicationsets", document)
			case reason != "":
				got := at[string](send(t, server, http.StatusBadRequest, http.MethodPost, applications, document), "message")
				if delete(refused, file); !strings.Contains(got, reason) {
					t.Errorf("%s: got %q, want %q", file, got, reason)
				}
			default:
				t.Run(file, func(t *testing.T) { createAndReadBack(t, server, document) })
				created++
			}
		}
	}
	if len(refused) > 0 || created == 0 {
		t.Errorf("the corpus gave %d applications, and lacks %v", created, refused)
	}
}

func createAndReadBack(t *testing.T, server *servers.Decklog, sent object) {
	t.Helper()
	created := send(t, server, http.StatusOK, http.MethodPost, applications, sent)
	same(t, "creating it again", send(t, server, http.StatusOK, http.MethodPost, applications, sent), created)

	namespace := cmp.Or(at[string](sent, "metadata", "namespace"), "argocd")
	path := applications + "/" + at[string](sent, "metadata", "name") + "?appNamespace=" + namespace
	same(t, "reading it", get(t, server, path), created)
	same(t, "its spec", withoutEmpty(created["spec"]), withoutEmpty(sent["spec"]))
	for _, name := range []string{"labels", "annotations", "finalizers"} {
		same(t, "its "+name, at[any](created, "metadata", name), at[any](sent, "metadata", name))
	}
	// Two files hold an application of the same name.
	send(t, server, http.StatusOK, http.MethodDelete, path+"&cascade=false", nil)
}

func readDocuments(t *testing.T, path string) (documents []object) {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	for decoder := kubeyaml.NewYAMLToJSONDecoder(bytes.NewReader(content)); ; {
		var document object
		if err = decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents
		}
		must(t, err)
		if document != nil {
			documents = append(documents, document)
		}
	}
}
