package login

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/labstack/echo/v4"
	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/openshift/user"
)

const (
	providerTimeout = 10 * time.Second
	// loginTries allows for other first logins taking the name that this one was about to get.
	loginTries = 5
)

var errProviderDown = apierrors.NewServiceUnavailable("the identity provider cannot be reached; try again later")

// provider is an OpenID Connect provider. It is first contacted when someone chooses it, so that an outage
// there stops nothing else.
type provider struct {
	OIDC

	client      *http.Client
	discovering singleflight.Group
	discovered  atomic.Pointer[oidc.Provider]
}

func newProvider(config OIDC) *provider {
	return &provider{OIDC: config.withDefaults(), client: &http.Client{
		Timeout: providerTimeout,
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute,
			TLSClientConfig: &tls.Config{RootCAs: config.RootCAs, MinVersion: tls.VersionTLS12},
		},
	}}
}

func (p *provider) discover(ctx context.Context) (*oidc.Provider, error) {
	if known := p.discovered.Load(); known != nil {
		return known, nil
	}

	// Others may be waiting for the answer, so this caller's leaving must not cancel it.
	found, err, _ := p.discovering.Do("", func() (any, error) {
		return oidc.NewProvider(oidc.ClientContext(context.WithoutCancel(ctx), p.client), p.Issuer)
	})
	if err != nil {
		slog.WarnContext(ctx, "cannot discover the identity provider", "issuer", p.Issuer, "error", err)

		return nil, errProviderDown
	}

	p.discovered.CompareAndSwap(nil, found.(*oidc.Provider))

	return p.discovered.Load(), nil
}

func (p *provider) flow(c echo.Context, discovered *oidc.Provider) *oauth2.Config {
	return &oauth2.Config{
		ClientID: p.ClientID, ClientSecret: p.ClientSecret, Endpoint: discovered.Endpoint(),
		RedirectURL: issuer(c) + CallbackPath,
		Scopes:      slices.Compact(slices.Sorted(slices.Values(append([]string{oidc.ScopeOpenID}, p.Scopes...)))),
	}
}

func (s *Server) leaveForProvider(c echo.Context, a *authorization) error {
	discovered, err := s.provider.discover(c.Request().Context())
	if err != nil {
		return s.showForm(c, a, http.StatusServiceUnavailable, s.provider.Name+" cannot be reached. Try again later.")
	}

	t := ticket{Request: a.request, Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}

	state, err := s.sealTicket(c, CallbackPath, t)
	if err != nil {
		return err
	}

	flow := s.provider.flow(c, discovered)

	return redirect(c, flow.AuthCodeURL(state, oidc.Nonce(t.Nonce), oauth2.S256ChallengeOption(t.Verifier)))
}

// callback takes a browser back from the provider.
func (s *Server) callback(c echo.Context) error {
	t, err := s.openTicket(c, c.QueryParam("state"))
	if err != nil {
		return err
	}

	return s.serve(c, t.Request, func(a *authorization) error {
		discovered, err := s.provider.discover(c.Request().Context())
		if err != nil {
			return err
		}

		person, err := s.provider.identify(c, discovered, t)
		if err != nil {
			logFailure(c, err.Error(), "provider", s.provider.Name)

			return &protocolError{"access_denied", "the identity provider did not confirm the login"}
		}

		return s.logInExternal(c, a, person)
	})
}

func (s *Server) logInExternal(c echo.Context, a *authorization, person *user.External) error {
	for try := 1; ; try++ {
		name, err := person.UserName(a.view)
		if err != nil {
			return denied(c, err, "provider", person.Provider)
		}

		err = s.logIn(c, a, name, oauth.Login{External: person, Prompted: true})
		if !apierrors.IsConflict(err) || try == loginTries {
			return err
		}

		if a.view, err = s.front.Latest(c.Request().Context()); err != nil {
			return err
		}
	}
}

// identify redeems the provider's code, and returns what its ID token says. Its errors are fit for the log.
func (p *provider) identify(c echo.Context, discovered *oidc.Provider, t ticket) (*user.External, error) {
	ctx, code := oidc.ClientContext(c.Request().Context(), p.client), c.QueryParam("code")
	if code == "" {
		return nil, fmt.Errorf("the provider sent no code, and the error %.64q", c.QueryParam("error"))
	}

	tokens, err := p.flow(c, discovered).Exchange(ctx, code, oauth2.VerifierOption(t.Verifier))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// The rest of a refusal may repeat the code or the client secret.
		return nil, fmt.Errorf("the provider refused its code with %d %.64q", refusal.Response.StatusCode, refusal.ErrorCode)
	} else if err != nil {
		return nil, fmt.Errorf("redeem the provider's code: %w", err)
	}

	signed, _ := tokens.Extra("id_token").(string)

	idToken, err := discovered.Verifier(&oidc.Config{ClientID: p.ClientID}).Verify(ctx, signed)
	if err != nil {
		return nil, fmt.Errorf("verify the ID token: %w", err)
	}

	var said claims
	if err := idToken.Claims(&said); err != nil {
		return nil, fmt.Errorf("read the ID token: %w", err)
	}

	switch {
	case idToken.Nonce != t.Nonce:
		return nil, errors.New("the ID token has another login's nonce")
	case idToken.Subject == "":
		return nil, errors.New("the ID token has no subject")
	case cmp.Or(said.text("azp"), p.ClientID) != p.ClientID:
		return nil, errors.New("the ID token was issued to another client")
	case p.UsernameClaim == "email" && (string(said["email_verified"]) == "false" || said.text("email_verified") == "false"):
		return nil, errors.New("the ID token's email address is not verified")
	}

	return &user.External{
		Provider: p.Name, Issuer: p.Issuer, Subject: idToken.Subject,
		Login: cmp.Or(said.text(p.UsernameClaim), idToken.Subject), FullName: said.text("name"), Groups: said.list(p.GroupsClaim),
	}, nil
}

// claims are those of an ID token. One that is missing, or of another type than asked for, is empty.
type claims map[string]jsontext.Value

func (c claims) text(name string) (text string) {
	_ = json.Unmarshal(c[name], &text)

	return text
}

// list also takes a single string, which some providers send for a list of one.
func (c claims) list(name string) (items []string) {
	if only := c.text(name); only != "" {
		return []string{only}
	}

	if json.Unmarshal(c[name], &items) != nil {
		return nil
	}

	return items
}
