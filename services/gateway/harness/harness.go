// Package harness serves Harness's GitOps API, and its organizations and projects, over the same objects as the
// Kubernetes and Argo CD APIs.
package harness

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/labstack/echo/v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds/refuse"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

const (
	gitOpsRoot   = "/gitops"
	platformRoot = "/ng"
	agentsPath   = gitOpsRoot + "/api/v1/agents"
	agentPath    = agentsPath + "/:agent"
)

// Config is what the routes need beyond the pipeline.
type Config struct {
	Log *log.Log
	// Stopping is closed when streams are to end.
	Stopping <-chan struct{}
}

type server struct {
	router *echo.Echo
	front  *pipeline.Pipeline
}

// Register adds every route.
func Register(router *echo.Echo, front *pipeline.Pipeline, config Config) {
	s := &server{router, front}

	router.Pre(claim)

	for _, root := range []string{gitOpsRoot, platformRoot, "/gateway"} {
		router.Any(root, front.Handle(unserved))
		router.Any(root+"/*", front.Handle(unserved))
	}

	servePlatform(s)
	serveAgents(s)
	serveMappings(s)
	serveRegistries(s)
	serveArgoProjects(s)
	serveApplications(s, config)
}

// route serves a line such as "GET /ng/api/projects/:identifier", with and without /gateway before it.
func (s *server) route(line string, handle func(*pipeline.Call) error) {
	method, path, _ := strings.Cut(line, " ")
	s.router.Add(method, path, s.front.Handle(handle))
}

// unserved is no 404, which a client would take to mean that an entity has gone.
func unserved(*pipeline.Call) error {
	return refuse.With(http.StatusNotImplemented, metav1.StatusReasonMethodNotAllowed,
		"decklog does not serve this method and path of Harness's API")
}

var slashes = regexp.MustCompile(`//+`)

// claim readies a request that is for this dialect before it is routed, and words whatever error comes of it.
func claim(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		request := c.Request()

		root, _, _ := strings.Cut(strings.TrimLeft(request.URL.Path, "/"), "/")
		if root != "gateway" && root != gitOpsRoot[1:] && root != platformRoot[1:] {
			return next(c)
		}

		if request.URL.Path = routed(request.URL.Path); request.URL.RawPath != "" {
			request.URL.RawPath = routed(request.URL.RawPath)
		}

		// Some calls bring an empty bearer token beside the key.
		if key := request.Header.Get("X-Api-Key"); key != "" {
			request.Header.Set("Authorization", "Bearer "+key)
		}

		if err := next(c); err != nil {
			return sendError(c, err)
		}

		return nil
	}
}

// routed returns a path as the routes have it. An endpoint may end in /gateway or in a slash.
func routed(path string) string {
	if strings.Contains(path, "//") {
		path = slashes.ReplaceAllString(path, "/")
	}

	path = strings.TrimSuffix(path, "/")

	if rest, _ := strings.CutPrefix(path, "/gateway"); strings.HasPrefix(rest, gitOpsRoot+"/") || isPlatform(rest) {
		return rest
	}

	return path
}

func isPlatform(path string) bool { return strings.HasPrefix(path, platformRoot+"/") }
