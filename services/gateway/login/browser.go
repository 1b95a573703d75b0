package login

import (
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events/seal"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/rbac"
)

const (
	// browserCookie holds a random name for the browser, and opens nothing by itself. Its prefix keeps other hosts
	// from setting it.
	browserCookie  = "__Host-decklog-login"
	ticketLifetime = 15 * time.Minute
)

var errStaleTicket = apierrors.NewBadRequest(
	"this login has expired, or began in another browser or with cookies turned off; start it again")

// ticket is a login in progress. It is sealed for one browser and one next step, so another site can neither
// forge a form nor have a victim finish a login that it began.
type ticket struct {
	Request request
	Expires time.Time
	// Nonce and Verifier tie an identity provider's answer to this login.
	Nonce, Verifier string
}

func ticketContext(nextPath, browser string) []byte {
	return []byte("login " + nextPath + " " + browser)
}

func (s *Server) sealTicket(c echo.Context, nextPath string, t ticket) (string, error) {
	// Keeping the name lets logins in several tabs go on side by side.
	browser := rand.Text()
	if known, err := c.Cookie(browserCookie); err == nil && len(known.Value) == len(browser) {
		browser = known.Value
	}

	// Lax, because the way back from an identity provider starts on another site.
	c.SetCookie(&http.Cookie{
		Name: browserCookie, Value: browser, Path: "/", MaxAge: int(ticketLifetime.Seconds()),
		Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})

	t.Expires = time.Now().Add(ticketLifetime)
	sealed, err := seal.Marshal(s.key, t, ticketContext(nextPath, browser))

	return base64.RawURLEncoding.EncodeToString(sealed), err
}

func (s *Server) openTicket(c echo.Context, text string) (ticket, error) {
	browser, err := c.Cookie(browserCookie)
	if err != nil {
		return ticket{}, errStaleTicket
	}

	sealed, _ := base64.RawURLEncoding.DecodeString(text) // what does not decode does not open

	t, err := seal.Unmarshal[ticket](s.key, sealed, ticketContext(c.Path(), browser.Value))
	if err != nil || time.Now().After(t.Expires) {
		return ticket{}, errStaleTicket
	}

	return t, nil
}

// requestToken begins a login that ends on a page with a token to copy.
func (s *Server) requestToken(c echo.Context) error {
	asked := request{Client: oauth.BrowserClient, ResponseType: wantsToken, Scope: rbac.ScopeFull, Display: true}

	return s.serve(c, asked, func(a *authorization) error { return s.showForm(c, a, http.StatusOK, "") })
}

// submitForm takes whichever button of the login page was pressed.
func (s *Server) submitForm(c echo.Context) error {
	form, err := readForm(c)
	if err != nil {
		return err
	}

	t, err := s.openTicket(c, form.Get("ticket"))
	if err != nil {
		return err
	}

	return s.serve(c, t.Request, func(a *authorization) error {
		switch choice := form.Get("choice"); {
		case choice == "cancel":
			return &protocolError{"access_denied", "the user cancelled the login"}
		case choice == "provider" && s.provider != nil:
			return s.leaveForProvider(c, a)
		}

		switch err := s.logInWithPassword(c, a, form.Get("username"), form.Get("password"), true); {
		case apierrors.IsUnauthorized(err):
			return s.showForm(c, a, http.StatusUnauthorized, "The user name or the password is wrong.")
		case apierrors.IsTooManyRequests(err):
			return s.showForm(c, a, http.StatusTooManyRequests, "There are too many logins just now. Try again in a few seconds.")
		default:
			return err
		}
	})
}
