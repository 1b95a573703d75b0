package login

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

var (
	//go:embed pages.html
	pageSource string
	//go:embed pages.css
	style string

	pages = template.Must(template.New("").Funcs(template.FuncMap{
		"style":   func() template.CSS { return template.CSS(style) }, //nolint:gosec // embedded above
		"explain": explainScope,
	}).Parse(pageSource))

	styleDigest = sha256.Sum256([]byte(style))

	// contentPolicy has no form-action, which browsers would apply to the redirect to the client too.
	contentPolicy = "default-src 'none'; base-uri 'none'; frame-ancestors 'none'; " +
		"style-src 'sha256-" + base64.StdEncoding.EncodeToString(styleDigest[:]) + "'"
)

type formPage struct {
	Action, Ticket, Problem string
	Client, Provider        string
	// Redirect is empty if the login ends on decklog's own page.
	Redirect string
	Scopes   []string
}

type tokenPage struct{ User, Token, Server, Expires string }

// showForm shows the login page. It names the client and the scopes, so logging in on it is the user's consent.
func (s *Server) showForm(c echo.Context, a *authorization, code int, problem string) error {
	sealed, err := s.sealTicket(c, formPath, ticket{Request: a.request})
	if err != nil {
		return err
	}

	page := formPage{Action: formPath, Ticket: sealed, Problem: problem, Client: a.client.Name, Scopes: a.scopes}

	if !a.Display {
		page.Redirect = a.redirect
	}

	if s.provider != nil {
		page.Provider = s.provider.Name
	}

	return show(c, code, "form", page)
}

func showToken(c echo.Context, userName, token string, seconds int64) error {
	expires := time.Now().Add(time.Duration(seconds) * time.Second).UTC().Format("2006-01-02 15:04 MST")

	return show(c, http.StatusOK, "token", tokenPage{User: userName, Token: token, Server: issuer(c), Expires: expires})
}

func showProblem(c echo.Context, code int, problem string) error {
	return show(c, code, "problem", problem)
}

func show[Page any](c echo.Context, code int, name string, page Page) error {
	var body bytes.Buffer
	if err := pages.ExecuteTemplate(&body, name, page); err != nil {
		return fmt.Errorf("render the %s page: %w", name, err)
	}

	return c.HTMLBlob(code, body.Bytes())
}

// failWithPage shows a browser its errors as a page. Programs get a Status.
func failWithPage(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		err := next(c)
		if err == nil || c.Response().Committed || !strings.Contains(c.Request().Header.Get("Accept"), echo.MIMETextHTML) {
			return err
		}

		status := pipeline.Status(c.Request().Context(), err)

		return showProblem(c, int(status.Code), status.Message)
	}
}

var scopeMeanings = map[string]string{
	rbac.ScopeFull:           "Do everything that you can",
	rbac.ScopeInfo:           "See your name and groups",
	rbac.ScopeCheckAccess:    "Ask what you are allowed to do",
	rbac.ScopeProjects:       "List your projects",
	rbac.ScopeScopedProjects: "List the projects that its other scopes reach",
}

func explainScope(scope string) string {
	role, isRole := rbac.ParseRoleScope(scope)
	if !isRole {
		return scopeMeanings[scope]
	}

	meaning := "Act for you as " + role.Role + " in the project " + role.Namespace
	if role.Namespace == "*" {
		meaning = "Act for you as " + role.Role + " everywhere"
	}

	if role.Escalating {
		meaning += ", including on secrets and permissions"
	}

	return meaning
}
