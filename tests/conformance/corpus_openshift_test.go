package conformance

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/decklog/decklog/tests/servers"
)

// manifest is a file of the corpus, or the reply to one: a template, a list, or a plain object.
type manifest struct {
	metav1.TypeMeta

	Metadata   metav1.ObjectMeta `json:"metadata"`
	Objects    []json.RawMessage `json:"objects"`
	Items      []json.RawMessage `json:"items"`
	Parameters []struct {
		Name     string `json:"name"`
		Value    string `json:"value"`
		Generate string `json:"generate"`
		Required bool   `json:"required"`
	} `json:"parameters"`
}

func readManifest(t *testing.T, text []byte) (m manifest) {
	t.Helper()
	converted, err := kubeyaml.ToJSON(text)
	must(t, err)
	must(t, json.Unmarshal(converted, &m))
	return m
}

// eachFile runs a parallel test for every file in a folder of the corpus.
func eachFile(t *testing.T, folder string, test func(t *testing.T, path string, text []byte)) {
	t.Helper()
	beyondPeer(t)
	paths, err := filepath.Glob(filepath.Join(servers.ReferenceFor(t, "corpus/"+folder, "the corpus of OpenShift objects"), "*"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("the corpus has nothing in %s: %v", folder, err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(path)
			must(t, err)
			test(t, path, text)
		})
	}
}

// legacyCollection returns where a client of 2015 posts a kind.
func legacyCollection(namespace, kind string) string {
	prefix := "/oapi/v1"
	if slices.Contains([]string{"PersistentVolumeClaim", "Secret", "Service", "ServiceAccount"}, kind) {
		prefix = "/api/v1"
	}
	return prefix + "/namespaces/" + namespace + "/" + strings.ToLower(kind) + "s"
}

func TestLegacyCorpus(t *testing.T) {
	t.Parallel()
	eachFile(t, "legacy", func(t *testing.T, _ string, text []byte) {
		t.Helper()
		namespace := createNamespace(t, subject, uniqueName())
		member, err := subject.Member(bounded(t), t.TempDir(), "admin", namespace)
		must(t, err)

		file, objects := readManifest(t, text), []json.RawMessage{text}
		switch file.Kind {
		case "List":
			objects = file.Items
		case "Template":
			processed := expect[json.RawMessage](t, member, http.StatusCreated, post(legacyCollection(namespace, "ProcessedTemplate"), "", text))
			made := readManifest(t, processed).Objects
			same(t, "the number of objects", len(made), len(file.Objects))
			checkFilledIn(t, file, made)
			objects = append(objects, made...)
		}

		for _, body := range objects {
			sent := readManifest(t, body)
			collection := legacyCollection(namespace, sent.Kind)
			expect[object](t, member, http.StatusCreated, post(collection, "", body))
			stored := expect[manifest](t, member, http.StatusOK, get(collection+"/"+sent.Metadata.Name))
			same(t, sent.Metadata.Name, stored.TypeMeta, metav1.TypeMeta{APIVersion: "v1", Kind: sent.Kind})
			same(t, sent.Metadata.Name+": apiVersion as processed", sent.APIVersion, "v1")
		}
	})
}

func checkFilledIn(t *testing.T, template manifest, objects []json.RawMessage) {
	t.Helper()
	for _, body := range objects {
		for _, parameter := range template.Parameters {
			if strings.Contains(string(body), "${"+parameter.Name+"}") {
				t.Errorf("%s is not filled in: %s", parameter.Name, body)
			}
		}
	}
}

func TestModernCorpus(t *testing.T) {
	t.Parallel()
	eachFile(t, "modern", func(t *testing.T, path string, text []byte) {
		t.Helper()
		oc, file, objects := newTerminal(t, "oc"), readManifest(t, text), []json.RawMessage{text}

		switch file.Kind {
		case "List":
			objects = file.Items
		case "Template":
			oc.run("create -f " + path)
			words := []string{"process", file.Metadata.Name}
			for _, parameter := range file.Parameters {
				if parameter.Required && parameter.Value == "" && parameter.Generate == "" {
					words = append(words, "-p", parameter.Name+"=given")
				}
			}
			objects = readManifest(t, []byte(oc.run(strings.Join(words, " ")))).Items
			same(t, "the number of objects", len(objects), len(file.Objects))
			checkFilledIn(t, file, objects)
		}

		var served []string
		for _, body := range objects {
			if readManifest(t, body).Kind == "StatefulSet" {
				contains(t, oc.feeding(string(body)).fails("create -f -"), `no matches for kind "StatefulSet" in version "apps/v1"`)
			} else {
				served = append(served, string(body))
			}
		}

		// Some of these get a warning, which is no fault.
		oc = oc.feeding(strings.Join(served, "\n"))
		if output, err := oc.command("create -f -").CombinedOutput(); err != nil {
			t.Fatalf("create: %v\n%s", err, output)
		}
		same(t, "objects read back", len(strings.Fields(oc.run("get -f - --output=name"))), len(served))
	})
}

func TestBetaCorpusIsRefusedByName(t *testing.T) {
	t.Parallel()
	eachFile(t, "v1beta3", func(t *testing.T, path string, text []byte) {
		t.Helper()
		oc, collections := newTerminal(t, "oc"), []string{"/oapi/v1/projects"}
		if readManifest(t, text).Kind == "Template" {
			collections = []string{
				"/oapi/v1/processedtemplates", legacyCollection(oc.namespace, "Template"),
				"/apis/template.openshift.io/v1/namespaces/" + oc.namespace + "/processedtemplates",
			}
		}
		for _, collection := range collections {
			contains(t, expect[metav1.Status](t, subject, http.StatusBadRequest, post(collection, "", text)).Message, "v1beta3")
		}
		contains(t, oc.fails("create -f "+path), `in version "v1beta3"`)
	})
}
