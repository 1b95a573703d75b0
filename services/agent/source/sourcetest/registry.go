package sourcetest

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// Registry is an OCI registry that can be pulled from. Its URL is oci://HOST:PORT. Without [WithTLS], a repository
// needs InsecureOCIForceHTTP. With [WithPassword], it exchanges that for a token, as the public registries do.
type Registry struct {
	Server

	Host string // with the port

	token string
	mu    sync.Mutex
	blobs map[digest.Digest][]byte
	tags  map[string]map[string]digest.Digest // by repository
}

// NewRegistry serves an empty registry.
func NewRegistry(tb Owner, options ...Option) *Registry {
	tb.Helper()

	r := &Registry{token: rand.Text(), blobs: map[digest.Digest][]byte{}, tags: map[string]map[string]digest.Digest{}}

	routes := http.NewServeMux()
	routes.HandleFunc("GET /v2/", r.serve)
	routes.Handle("GET /token", r.guard(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"token": %q}`, r.token)
	})))
	r.start(tb, routes, options)

	_, r.Host, _ = strings.Cut(r.URL, "://")
	r.URL = "oci://" + r.Host

	return r
}

// Push publishes an artifact of files, by path, and returns its digest.
func (r *Registry) Push(repository, tag string, files map[string]string) string {
	r.tb.Helper()

	return r.push(repository, tag, ocispec.MediaTypeEmptyJSON, ocispec.MediaTypeImageLayerGzip, Archive(r.tb, files))
}

// PushChart publishes a chart as `helm push` would to oci://HOST/folder, and returns its digest.
func (r *Registry) PushChart(folder, name, version string, files map[string]string) string {
	r.tb.Helper()

	return r.push(strings.TrimPrefix(folder+"/"+name, "/"), strings.ReplaceAll(version, "+", "_"),
		"application/vnd.cncf.helm.config.v1+json", "application/vnd.cncf.helm.chart.content.v1.tar+gzip",
		chartArchive(r.tb, name, version, files))
}

func (r *Registry) push(repository, tag, configType, layerType string, layer []byte) string {
	r.mu.Lock()
	defer r.mu.Unlock()

	manifest, err := json.Marshal(ocispec.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageManifest,
		Config: r.keep(configType, []byte("{}")), Layers: []ocispec.Descriptor{r.keep(layerType, layer)},
	})
	r.check(err)

	if r.tags[repository] == nil {
		r.tags[repository] = map[string]digest.Digest{}
	}

	r.tags[repository][tag] = r.keep(ocispec.MediaTypeImageManifest, manifest).Digest

	return r.tags[repository][tag].String()
}

func (r *Registry) keep(mediaType string, content []byte) ocispec.Descriptor {
	name := digest.FromBytes(content)
	r.blobs[name] = content

	return ocispec.Descriptor{MediaType: mediaType, Digest: name, Size: int64(len(content))}
}

var registryPath = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs|tags)/([^/]+)$`)

func (r *Registry) serve(w http.ResponseWriter, request *http.Request) {
	if r.password != "" && request.Header.Get("Authorization") != "Bearer "+r.token {
		scheme := map[bool]string{false: "http", true: "https"}[r.secure]
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="%s://%s/token",service="test"`, scheme, request.Host))
		w.WriteHeader(http.StatusUnauthorized)

		return
	}

	parts := registryPath.FindStringSubmatch(request.URL.Path)
	if parts == nil {
		return
	}

	r.mu.Lock()
	defer r.mu.Unlock()

	tags, kind := r.tags[parts[1]], parts[2]

	name, tagged := tags[parts[3]]
	if !tagged {
		name = digest.Digest(parts[3])
	}

	switch {
	case tags != nil && kind == "tags":
		_ = json.MarshalWrite(w, map[string][]string{"tags": slices.Sorted(maps.Keys(tags))})
	case tags != nil && r.blobs[name] != nil:
		if kind == "manifests" {
			w.Header().Set("Content-Type", ocispec.MediaTypeImageManifest)
		}

		w.Header().Set("Docker-Content-Digest", name.String())
		http.ServeContent(w, request, "", time.Time{}, bytes.NewReader(r.blobs[name]))
	default:
		http.NotFound(w, request)
	}
}
