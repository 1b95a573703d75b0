package argocd

import (
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/services/gateway/argocd/rpc"
	"github.com/decklog/decklog/services/gateway/login"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

type newToken = message.JSON[message.NewToken]

func serveSessions(server *rpc.Server, logins *login.Server) {
	const service = "session.SessionService/"

	rpc.Open(server, service+"Create",
		func(c echo.Context, _ *pipeline.Call, request *message.SessionRequest) (newToken, error) {
			return startSession(c, logins, request)
		}, "POST /api/v1/session *")

	rpc.Open(server, service+"Delete", func(c echo.Context, call *pipeline.Call, _ *message.Empty) (newToken, error) {
		if err := endSession(c, call); err != nil {
			return nil, err
		}

		return message.Encode(&message.NewToken{})
	}, "DELETE /api/v1/session")

	rpc.Open(server, service+"GetUserInfo", userInfo, "GET /api/v1/session/userinfo")

	// This is what `argocd logout` calls.
	server.Post("/auth/logout", func(c echo.Context, call *pipeline.Call) error {
		if err := endSession(c, call); err != nil {
			return err
		}

		return c.NoContent(http.StatusOK)
	})
}

func startSession(c echo.Context, logins *login.Server, request *message.SessionRequest) (newToken, error) {
	if request.Token != "" {
		return nil, apierrors.NewBadRequest("a session takes a username and a password: a token can be used as it is")
	}

	token, err := logins.LogIn(c, login.Direct{
		Client: oauth.ArgoCDClient, User: request.Username, Password: request.Password,
		NewToken: func(lifetime time.Duration) string {
			return newClaims(request.Username+":login", string(uuid.NewUUID()), lifetime).token()
		},
	})
	if apierrors.IsUnauthorized(err) {
		return nil, rpc.ErrBadLogin
	} else if err != nil {
		return nil, err
	}

	c.SetCookie(sessionCookie(token, 0))

	return handOver(c, token)
}

// handOver keeps a token out of caches.
func handOver(c echo.Context, token string) (newToken, error) {
	c.Response().Header().Set("Cache-Control", "no-store")

	return message.Encode(&message.NewToken{Token: token})
}

// endSession revokes the token that a call came with. One that is already dead is no error.
func endSession(c echo.Context, call *pipeline.Call) error {
	if call != nil {
		if call.Subject().Impersonator != "" {
			return apierrors.NewBadRequest("an impersonated user has no session to end")
		}

		if err := revokeToken(call, call.Subject().Token); err != nil && !apierrors.IsUnauthorized(err) {
			return err
		}
	}

	c.SetCookie(sessionCookie("", -1))

	return nil
}

func revokeToken(call *pipeline.Call, tokenName string) error {
	_, err := call.Submit(call.Store.Registry().Must(rbac.AccessTokens),
		events.Command{Action: events.Delete, Target: events.Key{Resource: rbac.AccessTokens, Name: tokenName}})

	return err
}

func sessionCookie(token string, maxAge int) *http.Cookie {
	return &http.Cookie{
		Name: rpc.Cookie, Value: token, Path: "/", MaxAge: maxAge, HttpOnly: true, Secure: true, SameSite: http.SameSiteStrictMode,
	}
}

// userInfo leaves out the groups that decklog gives out itself.
func userInfo(_ echo.Context, call *pipeline.Call, _ *message.Empty) (message.JSON[message.UserInfo], error) {
	if call == nil {
		return message.Encode(&message.UserInfo{})
	}

	info := message.UserInfo{LoggedIn: true, Username: call.Subject().Name, Issuer: issuer}

	if role, isRole := rbac.ParseProjectRole(info.Username); isRole {
		info.Username = argocd.RoleSubject(role.Project.Name, role.Name)
	}

	for _, group := range call.Subject().Groups {
		if !strings.HasPrefix(group, rbac.SystemPrefix) {
			info.Groups = append(info.Groups, group)
		}
	}

	return message.Encode(&info)
}
