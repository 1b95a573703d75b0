package sourcetest

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"sync"

	"go.yaml.in/yaml/v3"
)

// Charts is a Helm chart repository with an index.yaml.
type Charts struct {
	Server

	mu        sync.Mutex
	releases  map[string][]release
	archives  map[string][]byte // by file name
	downloads int
}

type release struct {
	Name, Version, Digest string
	URLs                  []string
}

// NewCharts serves an empty chart repository.
func NewCharts(tb Owner, options ...Option) *Charts {
	tb.Helper()

	c := &Charts{releases: map[string][]release{}, archives: map[string][]byte{}}

	routes := http.NewServeMux()
	routes.HandleFunc("GET /charts/{file}", c.serve)
	c.start(tb, c.guard(routes), options)
	c.URL += "/charts"

	return c
}

// Add publishes a version of a chart. Files are named from the chart's folder, and Chart.yaml may be left out.
func (c *Charts) Add(name, version string, files map[string]string) {
	c.tb.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()

	file, archive := name+"-"+version+".tgz", chartArchive(c.tb, name, version, files)
	added := release{name, version, fmt.Sprintf("%x", sha256.Sum256(archive)), []string{file}}
	c.archives[file], c.releases[name] = archive, append([]release{added}, c.releases[name]...)
}

// Downloads is how many archives have been sent.
func (c *Charts) Downloads() int {
	c.mu.Lock()
	defer c.mu.Unlock()

	return c.downloads
}

func (c *Charts) serve(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()

	switch file := r.PathValue("file"); {
	case file == "index.yaml":
		_ = yaml.NewEncoder(w).Encode(map[string]any{"apiVersion": "v1", "entries": c.releases})
	case c.archives[file] != nil:
		c.downloads++
		_, _ = w.Write(c.archives[file])
	default:
		http.NotFound(w, r)
	}
}
