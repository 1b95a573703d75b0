package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/decklog/decklog/tests/servers"
)

// corpus is the public manifests of some kinds, from the reference folder. Copies of them, in turn, fill a namespace.
type corpus struct {
	title, namespace string
	kinds            []string
	decklogOnly      bool
}

// manifest is one document of the corpus.
type manifest struct{ unstructured.Unstructured }

func corpusRows() []row {
	argo := corpus{title: "Applications", namespace: "corpus-argocd", kinds: []string{"Application"}}
	openShift := corpus{
		title: "OpenShift objects", namespace: "corpus-openshift", decklogOnly: true,
		kinds: []string{"Template", "ImageStream", "DeploymentConfig", "Route"},
	}
	return withGrowth(
		argo.row("creates/s", nil), argo.row("gets/s", argo.gets), argo.row("applies/s", argo.applies),
		// Some of these are for /oapi/v1, which has no apply.
		openShift.row("creates/s", nil), openShift.row("gets/s", openShift.gets),
		openShift.row("merge patches/s", openShift.patches),
	)
}

// row stores the copies, and gives the rate of a load on them or, with none, that of storing them.
func (c corpus) row(name string, build func(*target, []manifest) load) row {
	measure := func(t *target, ctx context.Context) (float64, error) {
		manifests, err := c.read()
		if err != nil {
			return 0, err
		}
		stored, err := c.store(ctx, t, manifests)
		if err != nil || build == nil {
			return rate(stored, err)
		}
		return rate(t.drive(ctx, build(t, manifests)))
	}
	return row{name: "corpus: " + c.title + ", " + name, unit: perSecond, decklogOnly: c.decklogOnly, measure: measure}
}

// commonCopies is how many even a slow server stores. The other rows use only those.
func (t *target) commonCopies() int { return t.objects / 10 }

func (c corpus) store(ctx context.Context, t *target, manifests []manifest) (timing, error) {
	stored := t.timed(creates(t.objects, func(i int) servers.Request {
		m := manifests[i%len(manifests)]
		return post(m.collectionIn(c.namespace), m.copyAs(applicationName(i), "v1.0.0"))
	}).showing(applicationName))
	stored.atLeast = t.commonCopies()
	return t.onceIn(ctx, c.namespace, stored)
}

func (c corpus) path(manifests []manifest, i int) string {
	return manifests[i%len(manifests)].collectionIn(c.namespace) + "/" + applicationName(i)
}

func (c corpus) gets(t *target, manifests []manifest) load {
	return t.getsOf(t.commonCopies(), func(i int) servers.Request { return get(c.path(manifests, i)) })
}

func (c corpus) patches(t *target, manifests []manifest) load {
	return t.timed(t.changes(plenty, func(i int, revision string) servers.Request {
		return mergePatch(c.path(manifests, i%t.commonCopies()), fmt.Sprintf(`{"metadata":{"labels":{"revision":%q}}}`, revision))
	}))
}

func (c corpus) applies(t *target, manifests []manifest) load {
	return t.timed(t.changes(t.objects, func(i int, revision string) servers.Request {
		i %= t.commonCopies()
		return apply(c.path(manifests, i), manifests[i%len(manifests)].copyAs(applicationName(i), revision))
	}))
}

func (c corpus) read() (manifests []manifest, err error) {
	root, err := servers.Reference("corpus")
	if err != nil {
		return nil, err
	}
	files, _ := filepath.Glob(filepath.Join(root, "*", "*")) // It fails only for a bad pattern.
	for _, file := range files {
		text, err := os.ReadFile(filepath.Clean(file))
		for documents := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), len(text)); err == nil; {
			var m manifest
			if err = documents.Decode(&m.Object); err == nil && slices.Contains(c.kinds, m.GetKind()) && m.storable() {
				manifests = append(manifests, m)
			}
		}
		if !errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("read %s: %w", file, err)
		}
	}
	if len(manifests) == 0 {
		return nil, fmt.Errorf("%s has no %s", root, c.title)
	}
	return manifests, nil
}

// storable leaves out the fragments that a kustomization completes, and a version that is no longer served.
func (m manifest) storable() bool {
	source, has, _ := unstructured.NestedMap(m.Object, "spec", "source")
	return m.GetName() != "" && m.GetAPIVersion() != "v1beta3" && (!has || source["repoURL"] != nil)
}

func (m manifest) collectionIn(namespace string) string {
	prefix := "/apis/"
	if m.GetAPIVersion() == "v1" {
		prefix = "/oapi/"
	}
	return prefix + m.GetAPIVersion() + "/namespaces/" + namespace + "/" + strings.ToLower(m.GetKind()) + "s"
}

// copyAs drops the metadata that tied the manifest to another server, and adds a label with the revision.
func (m manifest) copyAs(name, revision string) []byte {
	copied := unstructured.Unstructured{Object: maps.Clone(m.Object)}
	delete(copied.Object, "metadata")
	labels := map[string]string{"revision": revision}
	maps.Copy(labels, m.GetLabels())
	copied.SetName(name)
	copied.SetLabels(labels)
	copied.SetAnnotations(m.GetAnnotations())
	copied.SetFinalizers(m.GetFinalizers())

	encoded, err := json.Marshal(copied.Object)
	if err != nil {
		log.Panicln("encode what was decoded from JSON:", err)
	}
	return encoded
}
