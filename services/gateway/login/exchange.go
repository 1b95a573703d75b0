package login

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/labstack/echo/v4"
	"golang.org/x/oauth2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/rbac"
)

var (
	errInvalidClient = &protocolError{"invalid_client", "the client is unknown, or its secret is wrong"}
	errInvalidGrant  = &protocolError{"invalid_grant", oauth.ErrInvalidCode.Error()}

	verifierShape = regexp.MustCompile(`^[\w.~-]{43,128}$`)
)

type tokenResponse struct {
	AccessToken string `json:"access_token"`
	TokenType   string `json:"token_type"`
	ExpiresIn   int64  `json:"expires_in"`
	Scope       string `json:"scope"`
}

// exchange gives a token for a code.
func (s *Server) exchange(c echo.Context) error {
	reply, err := s.redeem(c)

	switch failure := asProtocolError(err); {
	case err == nil:
		return c.JSON(http.StatusOK, reply)
	case failure == nil:
		return err
	case failure == errInvalidClient:
		return c.JSON(http.StatusUnauthorized, failure)
	default:
		return c.JSON(http.StatusBadRequest, failure)
	}
}

func (s *Server) redeem(c echo.Context) (*tokenResponse, error) {
	form, err := readForm(c)
	if err != nil {
		return nil, &protocolError{"invalid_request", err.Error()}
	}

	if form.Get("grant_type") != "authorization_code" {
		return nil, &protocolError{"unsupported_grant_type", "grant_type must be authorization_code"}
	}

	snapshot, err := s.front.Latest(c.Request().Context())
	if err != nil {
		return nil, err
	}

	client, err := s.identifyClient(c, snapshot, form)
	if err != nil {
		return nil, err
	}

	token := NewToken()
	redemption := oauth.Redemption{
		Client: client.Version(), CodeName: oauth.ObjectName(form.Get("code")), TokenName: oauth.ObjectName(token),
		RedirectURI: form.Get("redirect_uri"),
	}

	if verifier := form.Get("code_verifier"); verifierShape.MatchString(verifier) {
		redemption.CodeChallenge = oauth2.S256ChallengeFromVerifier(verifier)
	} else if verifier != "" {
		return nil, &protocolError{"invalid_grant", "code_verifier must be 43 to 128 unreserved characters"}
	}

	command, err := newCommand(oauth.Redeem, rbac.AccessTokens, redemption)
	if err != nil {
		return nil, errInvalidGrant
	}

	holder := oauth.CodeHolder(snapshot, redemption.CodeName)

	switch issued, err := s.issue(c.Request().Context(), snapshot, holder, command); {
	case apierrors.IsBadRequest(err):
		logFailure(c, "invalid code", "client", client.Name)

		return nil, errInvalidGrant
	case err != nil:
		return nil, err
	case issued.Replayed:
		logFailure(c, "a code was used twice, so its token is revoked", "client", client.Name, "user", holder)

		return nil, errInvalidGrant
	default:
		return &tokenResponse{token, "Bearer", issued.ExpiresIn, strings.Join(issued.Scopes, " ")}, nil
	}
}

// identifyClient takes the client's id and secret from HTTP Basic, or else from the form.
func (s *Server) identifyClient(c echo.Context, view kinds.View, form url.Values) (*oauth.Client, error) {
	name, secret, isBasic := c.Request().BasicAuth()
	if !isBasic {
		name, secret = form.Get("client_id"), form.Get("client_secret")
	}

	client := oauth.FindClient(view, name)
	if client == nil {
		return nil, errInvalidClient
	}

	if client.IsPublic() {
		return client, nil
	}

	// No user's name has a colon, so a client shares its allowance with none.
	isRight, err := s.throttle.attempt(c.Request().Context(), c.Request().RemoteAddr, "client:"+name,
		func(context.Context) (bool, error) {
			// OAuth has a secret form-encoded inside Basic. Its libraries do that, and `curl -u` does not.
			decoded, _ := url.QueryUnescape(secret)

			return client.HasSecret(secret) || isBasic && client.HasSecret(decoded), nil
		})
	if err != nil {
		return nil, err
	}

	if !isRight {
		logFailure(c, "wrong client secret", "client", client.Name)

		return nil, errInvalidClient
	}

	return client, nil
}
