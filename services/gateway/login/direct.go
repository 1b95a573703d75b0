package login

import (
	"log/slog"
	"time"

	"github.com/labstack/echo/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/refuse"
)

// Direct is a login through a dialect that takes the password itself, and has a form of its own for tokens.
type Direct struct {
	// Client names the OAuthClient whose rules apply.
	Client         string
	User, Password string
	// NewToken returns a token that nobody can guess, and that is going to last for lifetime.
	NewToken func(lifetime time.Duration) string
}

// LogIn returns a token with all of the user's rights, or a 401 if the password is wrong.
func (s *Server) LogIn(c echo.Context, asked Direct) (string, error) {
	view, err := s.front.Latest(c.Request().Context())
	if err != nil {
		return "", err
	}

	client, scopes := oauth.FindClient(view, asked.Client), []string{rbac.ScopeFull}
	if client == nil || !client.MayAskFor(scopes) {
		return "", refuse.Forbiddenf("this login is turned off: it takes the OAuthClient %s, with the scope %s",
			asked.Client, rbac.ScopeFull)
	}

	proof, err := s.checkPassword(c, view, asked.User, asked.Password)
	if err != nil {
		return "", err
	}

	token := asked.NewToken(time.Duration(client.TokenSeconds()) * time.Second)

	_, err = s.record(c, view, asked.User,
		oauth.Login{Password: proof, Client: client.Version(), Scopes: scopes, Name: oauth.ObjectName(token)})
	if apierrors.IsForbidden(err) {
		logFailure(c, err.Error(), "user", asked.User)
	}

	if err != nil {
		return "", err
	}

	return token, nil
}

// record stores the token or the code that a login ends in, and logs the login.
func (s *Server) record(c echo.Context, view kinds.View, userName string, login oauth.Login) (oauth.Issued, error) {
	ctx := c.Request().Context()

	command, err := newCommand(oauth.LogIn, rbac.AccessTokens, login)
	if err != nil {
		return oauth.Issued{}, err
	}

	issued, err := s.issue(ctx, view, userName, command)
	if err == nil {
		slog.InfoContext(ctx, "logged in", "user", userName, "client", login.Client.Name, "from", c.Request().RemoteAddr)
	}

	return issued, err
}
