// Package registrytest runs a container registry in memory, on loopback.
package registrytest

import (
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Password is that of the user "puller", who alone may read the repositories below private/.
const Password = "open-sesame-4711"

// Registry speaks plain HTTP.
type Registry struct {
	// Host is its address.
	Host string
	// Contents serves it, and asks for no password.
	Contents http.Handler

	tb       testing.TB
	backDoor string

	mutex sync.Mutex
	reads map[string]int
}

// New starts one that stops with the test.
func New(tb testing.TB) *Registry {
	tb.Helper()

	r := &Registry{tb: tb, Contents: registry.New(registry.Logger(log.New(io.Discard, "", 0))), reads: map[string]int{}}
	r.Host, r.backDoor = Serve(tb, r.serve), Serve(tb, r.Contents.ServeHTTP)

	return r
}

// Serve runs a handler until the test ends, and returns its host and port.
func Serve(tb testing.TB, handler http.HandlerFunc) string {
	tb.Helper()

	server := httptest.NewServer(handler)
	tb.Cleanup(server.Close)

	return server.Listener.Addr().String()
}

func (r *Registry) serve(writer http.ResponseWriter, request *http.Request) {
	r.mutex.Lock()
	r.reads[request.URL.Path]++
	r.mutex.Unlock()

	if _, password, _ := request.BasicAuth(); password != Password && strings.HasPrefix(request.URL.Path, "/v2/private/") {
		http.Error(writer, "who is there?", http.StatusUnauthorized)

		return
	}

	r.Contents.ServeHTTP(writer, request)
}

// Reads returns how often the manifest of a repository:tag has been asked for.
func (r *Registry) Reads(tag string) int {
	r.mutex.Lock()
	defer r.mutex.Unlock()

	return r.reads["/v2/"+strings.Replace(tag, ":", "/manifests/", 1)]
}

// Login returns a .dockerconfigjson.
func Login(place, password string) []byte {
	return fmt.Appendf(nil, `{"auths":{%q:{"auth":%q}}}`, place, base64.StdEncoding.EncodeToString([]byte("puller:"+password)))
}

// Push gives a repository:tag an image that has VERSION in its environment and exposes port 8080, and returns the digest.
func (r *Registry) Push(tag, version string) string { return r.put(tag, r.image("amd64", version)) }

// PushList gives it a list with an image for each architecture, and returns the digests: the list's, and then theirs.
func (r *Registry) PushList(tag string, architectures ...string) (digests []string) {
	var list v1.ImageIndex = empty.Index

	for _, architecture := range architectures {
		image := r.image(architecture, "listed")
		digests = append(digests, r.digestOf(image))
		list = mutate.AppendManifests(list, mutate.IndexAddendum{
			Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}},
		})
	}

	return append([]string{r.put(tag, list)}, digests...)
}

func (r *Registry) image(architecture, version string) v1.Image {
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: architecture,
		Config: v1.Config{Env: []string{"VERSION=" + version}, ExposedPorts: map[string]struct{}{"8080/tcp": {}}, User: "1001"},
	})
	r.check(err)

	image, err = mutate.AppendLayers(image, static.NewLayer([]byte("a layer"), types.DockerLayer))
	r.check(err)

	return image
}

type artifact interface {
	remote.Taggable
	Digest() (v1.Hash, error)
}

func (r *Registry) put(tag string, pushed artifact) string {
	target, err := name.NewTag(r.backDoor + "/" + tag)
	r.check(err)
	r.check(remote.Push(target, pushed))

	return r.digestOf(pushed)
}

func (r *Registry) digestOf(pushed artifact) string {
	digest, err := pushed.Digest()
	r.check(err)

	return digest.String()
}

func (r *Registry) check(err error) {
	r.tb.Helper()

	if err != nil {
		r.tb.Fatal(err)
	}
}
