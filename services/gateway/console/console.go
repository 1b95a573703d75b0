// Package console serves the record as web pages. It has no rights and no queries of its own: a page is a call by the
// user who is logged in, which asks the API's own code or, in process, its routes.
//
// Whatever a page shows of a body goes through projections/history, which leaves secrets out.
package console

import (
	"maps"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/events/seal"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// Root is the console's first page, and begins the path of every other.
const Root = "/console/"

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// scriptHeader marks the requests of the console's script. Its value is the position that the page shows, if the page
// depends on nothing but the log.
const scriptHeader = "Decklog-Seen"

type server struct {
	api    http.Handler
	front  *pipeline.Pipeline
	record *log.Log
	// key seals the session, so that a cookie is no token and any gateway can open it.
	key *seal.Key
}

// section is an entry of the navigation.
type section struct{ Name, Path string }

var (
	timelineSection     = section{"Timeline", Root}
	projectsSection     = section{"Projects", Root + "projects"}
	applicationsSection = section{"Applications", Root + "applications"}
	buildsSection       = section{"Builds", Root + "builds"}
	deletedSection      = section{"Deleted", Root + "deleted"}
	proofSection        = section{"Proof", Root + "proof"}

	sections = []section{timelineSection, projectsSection, applicationsSection, buildsSection, deletedSection, proofSection}
)

// Register adds the pages. The router is also where they send their calls to the API.
func Register(router *echo.Echo, front *pipeline.Pipeline, record *log.Log, key *seal.Key) {
	s := &server{api: router, front: front, record: record.ForThePast(), key: key}

	router.Pre(leadBrowsersIn)
	router.GET(Root+"static/:file", sendAsset, harden, pipeline.ForStrangers)
	router.GET(oauth.ConsolePath, s.finishLogin, harden, pipeline.ForStrangers)
	router.GET(loggedOutPath, showLoggedOut, harden, pipeline.ForStrangers)

	const (
		object      = "objects/:kind/:namespace/:name"
		application = "applications/:namespace/:name"
		build       = "builds/:namespace/:name"
	)

	for in, pages := range map[section]map[string]func(*visit) error{
		timelineSection: {
			"GET ": (*visit).timeline, "GET export.csv": (*visit).exportCSV, "GET export.jsonl": (*visit).exportLines,
			"GET events/:position":        (*visit).event,
			"GET events/:position/revert": (*visit).revert, "POST events/:position/revert": (*visit).revert,
		},
		projectsSection: {
			"GET projects": (*visit).projects, "GET projects/:namespace": (*visit).project, "GET cluster": (*visit).project,
			"GET objects/:kind": (*visit).objects, "GET " + object: (*visit).object,
			"GET " + object + "/versions": (*visit).versions, "GET " + object + "/diff": (*visit).diff,
			"GET " + object + "/restore": (*visit).restore, "POST " + object + "/restore": (*visit).restore,
		},
		applicationsSection: {
			"GET applications": (*visit).applications, "GET " + application: (*visit).application,
			"GET " + application + "/manifests": (*visit).manifests,
			"GET " + application + "/sync":      (*visit).sync, "POST " + application + "/sync": (*visit).sync,
		},
		buildsSection: {
			"GET builds": (*visit).builds, "GET " + build: (*visit).build, "GET " + build + "/log": (*visit).buildLog,
		},
		deletedSection: {"GET deleted": (*visit).deleted},
		proofSection: {
			"GET proof": (*visit).proof, "GET proof/checkpoint": (*visit).checkpoint, "GET proof/key": (*visit).publicKey,
			"GET events/:position/proof": (*visit).inclusion,
		},
		{}: {"POST logout": (*visit).logOut},
	} {
		for line, show := range pages {
			method, path, _ := strings.Cut(line, " ")
			router.Add(method, Root+path, s.serve(in, show), harden)
		}
	}

	router.RouteNotFound(Root+"*", s.serve(section{}, func(*visit) error { return errNoPage }), harden)
}

// leadBrowsersIn sends on whoever types the server's address. Programs, `oc login` among them, do not ask for HTML.
func leadBrowsersIn(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		request := c.Request()

		if path := request.URL.Path; request.Method == http.MethodGet && (path+"/" == Root ||
			path == "/" && strings.HasPrefix(request.Header.Get("Accept"), echo.MIMETextHTML)) {
			return c.Redirect(http.StatusFound, Root)
		}

		return next(c)
	}
}

func harden(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		header := c.Response().Header()
		header.Set("Cache-Control", "no-store")
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("X-Frame-Options", "DENY")

		return next(c)
	}
}

// serve makes a page the call of whoever's session it comes with. Without one it begins a login.
func (s *server) serve(in section, show func(*visit) error) echo.HandlerFunc {
	return func(c echo.Context) error {
		v := &visit{server: s, token: s.openSession(c), frame: newFrame(c, in)}

		// The session alone says who is calling.
		header := c.Request().Header
		maps.DeleteFunc(header, func(name string, _ []string) bool { return strings.HasPrefix(name, "Impersonate-") })
		header.Set("Authorization", "Bearer "+v.token)

		var err error = rbac.ErrUnauthenticated
		if v.token != "" {
			err = s.front.Handle(func(call *pipeline.Call) error { return v.begin(call, show) })(c)
		}

		switch {
		case err == nil || c.Response().Committed:
			return err
		case !apierrors.IsUnauthorized(err):
			return showProblem(c, v.frame, err)
		case header[scriptHeader] != nil:
			return c.NoContent(http.StatusUnauthorized)
		default:
			return s.beginLogin(c)
		}
	}
}
