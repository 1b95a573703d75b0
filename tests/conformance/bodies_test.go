package conformance

import (
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/tests/servers"
)

const byteOrderMark = "\uFEFF"

// sample is one object in several spellings. Its name is NAME.
type sample struct {
	api, resource                   string
	json, plain, commented, aliased string
}

func samples() []sample {
	return []sample{{
		api: "/api/v1", resource: "configmaps",
		json: `{
  "apiVersion": "v1", "kind": "ConfigMap",
  "metadata": {"name": "NAME", "labels": {"team": "deck", "tier": "web"}},
  "data": {"team": "deck", "tier": "api", "owner": "deck", "script": "echo one # kept\n---\necho two\n"}
}
`,
		plain: `apiVersion: v1
kind: ConfigMap
metadata:
  name: NAME
  labels: {team: deck, tier: web}
data:
  team: deck
  tier: api
  owner: deck
  script: |
    echo one # kept
    ---
    echo two
`,
		commented: `# Settings of the deck team.
apiVersion: v1 # the core group
kind: ConfigMap

metadata:
  # Do not rename.
  name: NAME
  labels: {team: deck, tier: web}
data:
  team: deck
  tier: api   # was: web
  owner: deck
  script: |
    echo one # kept
    ---
    echo two
# The end, with no line break after it.`,
		aliased: `apiVersion: v1
kind: ConfigMap
metadata:
  name: NAME
  labels: &labels {team: &team deck, tier: web}
data:
  <<: *labels
  tier: api
  owner: *team
  script: "echo one # kept\n---\necho two\n"
`,
	}, {
		api: argoAPI, resource: "applications",
		json: `{
  "apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": "NAME"},
  "spec": {"project": "default", "destination": {"name": "in-cluster", "namespace": "shop"}, "sources": [
    {"repoURL": "https://git.example/shop.git", "path": "shop"},
    {"repoURL": "https://git.example/shop.git", "path": "shop", "helm": {"values": "a: 1\nb: 2\n"}}]}
}
`,
		plain: `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: NAME}
spec:
  project: default
  destination: {name: in-cluster, namespace: shop}
  sources:
    - {repoURL: "https://git.example/shop.git", path: shop}
    - repoURL: https://git.example/shop.git
      path: shop
      helm:
        values: |
          a: 1
          b: 2
`,
		commented: `# The shop.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: NAME} # unique in its namespace
spec:
  project: default
  destination: {name: in-cluster, namespace: shop}
  sources:
    # - {repoURL: "https://git.example/old.git"}
    - {repoURL: "https://git.example/shop.git", path: shop}
    - {repoURL: "https://git.example/shop.git", path: shop, helm: {values: "a: 1\nb: 2\n"}}
`,
		aliased: `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: NAME}
spec:
  project: default
  destination: {name: in-cluster, namespace: &name shop}
  sources:
    - &source {repoURL: "https://git.example/shop.git", path: *name}
    - <<: *source
      helm: {values: "a: 1\nb: 2\n"}
`,
	}}
}

// spelling is a way in which an editor or a person saves a sample.
type spelling struct {
	name, contentType, text string
	beyondPeer              bool
}

func (s sample) spellings() []spelling {
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	return []spelling{
		{name: "JSON with CRLF", text: crlf(s.json)},
		{name: "JSON with a BOM", text: byteOrderMark + s.json, beyondPeer: true},
		{name: "JSON with a charset", contentType: "application/json; charset=utf-8", text: s.json},
		{name: "YAML", contentType: yamlType, text: s.plain},
		{name: "YAML with CRLF", contentType: yamlType, text: crlf(s.plain)},
		{name: "YAML with a BOM", contentType: yamlType, text: byteOrderMark + s.plain},
		{name: "YAML with comments", contentType: yamlType, text: s.commented},
		{name: "YAML with a BOM, CRLF and comments", contentType: yamlType, text: byteOrderMark + crlf(s.commented)},
		{name: "YAML between separators", contentType: yamlType, text: "# Generated.\n---\n" + s.plain + "---\n# Nothing more.\n"},
		// kube-apiserver takes a key that overrides a merged one for a duplicate.
		{name: "YAML with anchors and merge keys", contentType: yamlType, text: s.aliased, beyondPeer: s.resource == "configmaps"},
	}
}

// TestSavedBodiesReadLikeCleanOnes is strict about fields, as kubectl is, so that no spelling may pass with a warning.
func TestSavedBodiesReadLikeCleanOnes(t *testing.T) {
	t.Parallel()
	const strict = "?fieldValidation=Strict&fieldManager=editor"
	for _, s := range samples() {
		namespace := createNamespace(t, subject, uniqueName())
		collection := s.api + "/namespaces/" + namespace + "/" + s.resource
		for _, saved := range s.spellings() {
			t.Run(s.resource+"/"+saved.name, func(t *testing.T) {
				t.Parallel()
				if saved.beyondPeer {
					beyondPeer(t)
				}
				check := func(name string, code int, request servers.Request) {
					t.Helper()
					request.Body = []byte(strings.Replace(saved.text, "NAME", name, 1))
					want := decode[object](t, []byte(strings.Replace(s.json, "NAME", name, 1)))
					metadata(want).SetNamespace(namespace)
					same(t, request.String(), withoutServerFields(expect[object](t, subject, code, request)), want)
				}
				created, applied := uniqueName(), uniqueName()
				check(created, http.StatusCreated, post(collection+strict, saved.contentType, nil))
				check(applied, http.StatusCreated,
					servers.Request{Method: http.MethodPatch, Path: collection + "/" + applied + strict, ContentType: applyType})
				if saved.contentType != yamlType {
					check(created, http.StatusOK,
						servers.Request{Method: http.MethodPatch, Path: collection + "/" + created + strict, ContentType: mergeType})
				}
				if s.resource == "configmaps" { // an Application cannot be replaced without its version
					check(created, http.StatusOK,
						servers.Request{Method: http.MethodPut, Path: collection + "/" + created + strict, ContentType: saved.contentType})
				}
			})
		}
	}
}

// TestSeveralDocumentsAreRefused guards against what kube-apiserver does: store the first and drop the rest in silence.
func TestSeveralDocumentsAreRefused(t *testing.T) {
	t.Parallel()
	beyondPeer(t)
	for _, s := range samples() {
		collection := s.api + "/namespaces/" + createNamespace(t, subject, uniqueName()) + "/" + s.resource
		body := []byte(strings.Replace(s.plain, "NAME", "first", 1) + "---\n" + strings.Replace(s.plain, "NAME", "second", 1))
		for _, request := range []servers.Request{
			post(collection, yamlType, body),
			{Method: http.MethodPatch, Path: collection + "/first?fieldManager=editor", ContentType: applyType, Body: body},
		} {
			contains(t, expect[metav1.Status](t, subject, http.StatusBadRequest, request).Message, "document")
		}
		same(t, "objects stored in "+collection, len(expect[metav1.List](t, subject, http.StatusOK, get(collection)).Items), 0)
	}
}
