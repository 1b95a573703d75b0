// Package login turns passwords, and logins at an identity provider, into tokens.
//
// It keeps no session. What a browser login needs between two requests travels with the browser, sealed, so any
// gateway can take the next step. Passwords, codes and tokens are hashed here, before they enter a command.
package login

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/labstack/echo/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/seal"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/engine"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

const (
	authorizePath = "/oauth/authorize"
	exchangePath  = "/oauth/token"
	requestPath   = "/oauth/token/request"
	formPath      = "/oauth/login"
	// CallbackPath is where an identity provider must be allowed to send browsers back to.
	CallbackPath = "/oauth/callback"

	maxFormBytes = 32 << 10
)

// Server checks passwords, for its own routes and for the dialects that have a login, under one throttle.
type Server struct {
	front    *pipeline.Pipeline
	key      *seal.Key
	throttle *throttle
	// provider is nil if there is none.
	provider *provider
}

// Register adds the routes. Those under /oauth need no token.
func Register(router *echo.Echo, front *pipeline.Pipeline, key *seal.Key, config Config) *Server {
	s := &Server{front: front, key: key, throttle: newThrottle()}

	if config.OIDC != nil {
		s.provider = newProvider(*config.OIDC)
		router.GET(CallbackPath, s.callback, private, failWithPage, pipeline.ForStrangers)
	}

	router.GET("/.well-known/oauth-authorization-server", describe)
	router.GET(authorizePath, s.authorize, private, failWithPage, pipeline.ForStrangers)
	router.GET(requestPath, s.requestToken, private, failWithPage, pipeline.ForStrangers)
	router.POST(formPath, s.submitForm, private, failWithPage, pipeline.ForStrangers)
	router.POST(exchangePath, s.exchange, private, pipeline.ForStrangers)
	router.GET(oauth.ImplicitPath, func(c echo.Context) error {
		return c.String(http.StatusOK, "The result of the login is in this page's address.\n")
	}, private)

	router.POST(UsersPath, front.Handle(addUser))
	router.PUT(PasswordsPath+":name", front.Handle(s.changePassword))
	router.POST(TokensPath, front.Handle(mintToken), private)

	return s
}

// issuer is the server as the client reached it. Nothing is stored or sent elsewhere under that name, so a
// client that lies about the host misleads only itself.
func issuer(c echo.Context) string { return "https://" + c.Request().Host }

func describe(c echo.Context) error {
	return c.JSON(http.StatusOK, struct {
		Issuer           string   `json:"issuer"`
		Authorization    string   `json:"authorization_endpoint"`
		Token            string   `json:"token_endpoint"`
		Scopes           []string `json:"scopes_supported"`
		ResponseTypes    []string `json:"response_types_supported"`
		GrantTypes       []string `json:"grant_types_supported"`
		ClientProofs     []string `json:"token_endpoint_auth_methods_supported"`
		ChallengeMethods []string `json:"code_challenge_methods_supported"`
	}{
		Issuer: issuer(c), Authorization: issuer(c) + authorizePath, Token: issuer(c) + exchangePath,
		Scopes:           slices.Sorted(maps.Keys(scopeMeanings)),
		ResponseTypes:    []string{wantsCode, wantsToken},
		GrantTypes:       []string{"authorization_code", "implicit"},
		ClientProofs:     []string{"client_secret_basic", "client_secret_post", "none"},
		ChallengeMethods: []string{oauth.ChallengeMethod},
	})
}

// private keeps a reply out of caches and frames, and its address out of other sites' logs.
func private(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		header := c.Response().Header()
		header.Set("Cache-Control", "no-store")
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("X-Frame-Options", "DENY")

		return next(c)
	}
}

// readForm returns the fields of a request's body, and never those of its address, which proxies log.
func readForm(c echo.Context) (url.Values, error) {
	body, err := pipeline.OpenBody(c, pipeline.BodyPatience)
	if err != nil {
		return nil, err
	}

	request := c.Request()
	request.Body = http.MaxBytesReader(c.Response().Writer, io.NopCloser(body), maxFormBytes)

	if request.ParseForm() != nil {
		return nil, apierrors.NewBadRequest("cannot read the form") // the cause could quote a password
	}

	return request.PostForm, checkSingle(request.PostForm)
}

// checkSingle refuses a parameter that two readers could read differently.
func checkSingle(parameters url.Values) error {
	for _, values := range parameters {
		if len(values) > 1 {
			return apierrors.NewBadRequest("no parameter may be given twice")
		}
	}

	return nil
}

// newCommand returns a command for one of the actions of a resource.
func newCommand[Payload any](action events.Action, resource string, payload Payload) (events.Command, error) {
	encoded, err := document.Encode(payload)
	if err != nil {
		return events.Command{}, apierrors.NewBadRequest("the request holds text that is not UTF-8")
	}

	return events.Command{
		Action: action, Target: events.Key{Resource: resource}, MediaType: document.JSON, Payload: encoded,
		Options: events.Options{FieldManager: "decklog"},
	}, nil
}

// issue sends a command for a user who has no token yet. One that the view already refuses is never sent, so that
// strangers cannot keep the handlers busy.
func (s *Server) issue(ctx context.Context, view kinds.View, userName string, unsent events.Command) (oauth.Issued, error) {
	var issued oauth.Issued

	unsent.Actor = events.Actor{Name: userName}
	command := unsent.Issued(time.Now())

	decision := engine.Decide(s.front.Store.Registry(), command, view)
	outcome, err := &decision.Outcome, decision.Fault

	if outcome.Refusal == nil {
		outcome, err = s.front.Bus.Submit(ctx, command)
	}

	if err != nil {
		return issued, err
	}

	if outcome.Refusal != nil {
		return issued, outcome.Err()
	}

	if err := json.Unmarshal(outcome.Preview, &issued); err != nil {
		return issued, fmt.Errorf("decode the answer to %s: %w", command.Action, err)
	}

	return issued, nil
}

// logFailure records a failed login. The reason must hold nothing that the client sent.
func logFailure(c echo.Context, reason string, details ...any) {
	slog.InfoContext(c.Request().Context(), "a login failed",
		append([]any{"reason", reason, "from", c.Request().RemoteAddr}, details...)...)
}

// protocolError is an error that OAuth has a name for.
type protocolError struct {
	Code        string `json:"error"`
	Description string `json:"error_description"`
}

func (e *protocolError) Error() string { return e.Code + ": " + e.Description }

func asProtocolError(err error) *protocolError {
	found, _ := errors.AsType[*protocolError](err)

	return found
}
