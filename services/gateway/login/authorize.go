package login

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/rbac"
)

// The response types.
const (
	wantsCode  = "code"
	wantsToken = "token"
)

// maxStateBytes keeps a request small enough to travel in an address.
const maxStateBytes = 2048

// request is what a client asks of /oauth/authorize.
type request struct {
	Client, RedirectURI, ResponseType, State string
	Scope                                    string
	Challenge, ChallengeMethod               string
	// Display has a page show the token, in place of a redirect.
	Display bool
}

// authorization is a request whose client and redirect URI are known, so that it is safe to answer there.
type authorization struct {
	request

	view     kinds.View
	client   *oauth.Client
	redirect string
	scopes   []string
}

func (s *Server) authorize(c echo.Context) error {
	query := c.QueryParams()
	if err := checkSingle(query); err != nil {
		return err
	}

	return s.serve(c, request{
		Client: query.Get("client_id"), RedirectURI: query.Get("redirect_uri"), ResponseType: query.Get("response_type"),
		State: query.Get("state"), Scope: query.Get("scope"),
		Challenge: query.Get("code_challenge"), ChallengeMethod: query.Get("code_challenge_method"),
	}, func(a *authorization) error {
		if a.client.RespondWithChallenges {
			return s.challenge(c, a)
		}

		return s.showForm(c, a, http.StatusOK, "")
	})
}

// serve checks a request against the latest state, as every step of a login does again, and then takes the step.
// A [protocolError] goes back to the client.
func (s *Server) serve(c echo.Context, asked request, step func(*authorization) error) error {
	snapshot, err := s.front.Latest(c.Request().Context())
	if err != nil {
		return err
	}

	a := &authorization{request: asked, view: snapshot, client: oauth.FindClient(snapshot, asked.Client)}
	if a.client == nil {
		return apierrors.NewBadRequest("client_id names no OAuth client")
	}

	if len(asked.State) > maxStateBytes || len(asked.Scope) > oauth.MaxScopeBytes {
		return apierrors.NewBadRequest("state or scope is too long")
	}

	var registered bool
	if a.redirect, registered = a.client.Redirect(issuer(c), asked.RedirectURI); !registered && !asked.Display {
		return apierrors.NewBadRequest("redirect_uri must be exactly one of those that the client has registered")
	}

	a.scopes = slices.Compact(slices.Sorted(strings.FieldsSeq(cmp.Or(strings.TrimSpace(asked.Scope), rbac.ScopeFull))))

	if err = a.check(); err == nil {
		err = step(a)
	}

	switch failure := asProtocolError(err); {
	case failure == nil:
		return err
	case asked.Display:
		return showProblem(c, http.StatusForbidden, failure.Description)
	default:
		return a.respond(c, url.Values{"error": {failure.Code}, "error_description": {failure.Description}})
	}
}

func (a *authorization) check() error {
	usesPKCE := a.Challenge != "" || a.ChallengeMethod != ""

	switch {
	case a.ResponseType != wantsCode && a.ResponseType != wantsToken:
		return &protocolError{"unsupported_response_type", "response_type must be code or token"}
	case !a.client.MayAskFor(a.scopes):
		return &protocolError{"invalid_scope", "a scope is unknown, or not one that this client may ask for"}
	case usesPKCE && (a.ChallengeMethod != oauth.ChallengeMethod || !oauth.IsChallenge(a.Challenge)):
		return &protocolError{"invalid_request", "code_challenge must be a SHA-256, and code_challenge_method S256"}
	case a.ResponseType == wantsCode && !usesPKCE && a.client.IsPublic():
		return &protocolError{"invalid_request", "a client without a secret must send a code_challenge"}
	default:
		return nil
	}
}

// challenge is the login of programs, by HTTP Basic.
func (s *Server) challenge(c echo.Context, a *authorization) error {
	if name, password, given := c.Request().BasicAuth(); given {
		if err := s.logInWithPassword(c, a, name, password, false); !apierrors.IsUnauthorized(err) {
			return err
		}
	}

	// A link cannot set a header, so no other site can make a browser ask for a password and remember it.
	if c.Request().Header.Get("X-Csrf-Token") != "" {
		c.Response().Header().Set("WWW-Authenticate", `Basic realm="openshift"`)
	} else {
		c.Response().Header().Set("Warning", `199 decklog "send an X-CSRF-Token header to be challenged for a password"`)
	}

	c.Response().Header().Set("Link", "<"+issuer(c)+requestPath+`>; rel="related"`)

	return rbac.ErrUnauthenticated
}

func (s *Server) logInWithPassword(c echo.Context, a *authorization, name, password string, prompted bool) error {
	proof, err := s.checkPassword(c, a.view, name, password)
	if err != nil {
		return err
	}

	return s.logIn(c, a, name, oauth.Login{Password: proof, Prompted: prompted})
}

// logIn ends a login, given its proof, by handing over a token or a code.
func (s *Server) logIn(c echo.Context, a *authorization, userName string, login oauth.Login) error {
	secret := NewToken()

	login.Client, login.Scopes, login.RedirectURI = a.client.Version(), a.scopes, a.RedirectURI
	login.Name, login.AsCode, login.CodeChallenge = oauth.ObjectName(secret), a.ResponseType == wantsCode, a.Challenge

	issued, err := s.record(c, a.view, userName, login)
	if apierrors.IsForbidden(err) {
		return denied(c, err, "user", userName)
	} else if err != nil {
		return err
	}

	switch {
	case a.Display:
		return showToken(c, userName, secret, issued.ExpiresIn)
	case login.AsCode:
		return a.respond(c, url.Values{"code": {secret}})
	default:
		return a.respond(c, url.Values{
			"access_token": {secret}, "token_type": {"Bearer"},
			"expires_in": {strconv.FormatInt(issued.ExpiresIn, 10)}, "scope": {strings.Join(issued.Scopes, " ")},
		})
	}
}

// denied logs why someone who has proved who they are may not log in, and words that for the client.
func denied(c echo.Context, reason error, details ...any) error {
	logFailure(c, reason.Error(), details...)

	// OAuth allows no double quote in a description.
	return &protocolError{"access_denied", strings.ReplaceAll(reason.Error(), `"`, "'")}
}

// respond sends the user back to the client. A token goes in the fragment, which browsers keep from servers.
func (a *authorization) respond(c echo.Context, reply url.Values) error {
	if a.State != "" {
		reply.Set("state", a.State)
	}

	separator := "?"
	if a.ResponseType == wantsToken {
		separator = "#"
	} else if strings.Contains(a.redirect, "?") {
		separator = "&"
	}

	return redirect(c, a.redirect+separator+reply.Encode())
}

// redirect answers a form with 303, after which no browser sends the password on.
func redirect(c echo.Context, target string) error {
	if c.Request().Method == http.MethodPost {
		return c.Redirect(http.StatusSeeOther, target)
	}

	return c.Redirect(http.StatusFound, target)
}
