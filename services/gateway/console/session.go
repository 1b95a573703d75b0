package console

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/tidwall/gjson"
	"golang.org/x/oauth2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events/seal"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/refuse"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

const (
	// The prefix keeps other hosts from setting them. The second only names the browser while it logs in.
	sessionCookie, browserCookie = "__Host-decklog-console", "__Host-decklog-console-login"

	logoutPath, loggedOutPath = Root + "logout", Root + "logged-out"

	loginLifetime = time.Hour
	// maxReturnBytes leaves the state within what /oauth/authorize takes.
	maxReturnBytes = 1200
	maxFormBytes   = 16 << 10
)

var (
	errStaleLogin = apierrors.NewBadRequest("this login has expired, or began in another browser or with cookies turned off")
	errForged     = refuse.Forbiddenf("this form is not from your present session, so nothing was done: open the page again")
)

// departure is a login's state. It is sealed for one browser, so no other site can have that finish a login of its own.
type departure struct{ Verifier, Return string }

// setCookie uses Lax, so that a link from elsewhere finds the session. No GET writes.
func setCookie(c echo.Context, name, value string, seconds int) {
	c.SetCookie(&http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: seconds, Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
}

func cookieValue(c echo.Context, name string) string {
	if cookie, err := c.Cookie(name); err == nil {
		return cookie.Value
	}

	return ""
}

func sealText[T any](key *seal.Key, value T, purpose string) (string, error) {
	sealed, err := seal.Marshal(key, value, []byte("console "+purpose))

	return base64.RawURLEncoding.EncodeToString(sealed), err
}

func openText[T any](key *seal.Key, text, purpose string) (T, error) {
	sealed, _ := base64.RawURLEncoding.DecodeString(text) // what does not decode does not open

	return seal.Unmarshal[T](key, sealed, []byte("console "+purpose))
}

// openSession returns the session's token, or nothing.
func (s *server) openSession(c echo.Context) string {
	token, _ := openText[string](s.key, cookieValue(c, sessionCookie), "session")

	return token
}

// beginLogin names no redirect URI, and so gets the client's only one, on whichever host the browser asked.
func (s *server) beginLogin(c echo.Context) error {
	// Keeping the name lets logins in several tabs go on side by side.
	browser := rand.Text()
	if known := cookieValue(c, browserCookie); len(known) == len(browser) {
		browser = known
	}

	// A form is posted to the address of its own preview, so that is where an interrupted write comes back to.
	leaving := departure{Verifier: oauth2.GenerateVerifier(), Return: c.Request().URL.RequestURI()}
	if len(leaving.Return) > maxReturnBytes || c.Path() == logoutPath {
		leaving.Return = Root
	}

	state, err := sealText(s.key, leaving, "login "+browser)
	if err != nil {
		return err
	}

	setCookie(c, browserCookie, browser, int(loginLifetime.Seconds()))

	return c.Redirect(http.StatusSeeOther, address("/oauth/authorize",
		"client_id", oauth.ConsoleClient, "response_type", "code", "state", state,
		"code_challenge", oauth2.S256ChallengeFromVerifier(leaving.Verifier), "code_challenge_method", oauth.ChallengeMethod))
}

func (s *server) finishLogin(c echo.Context) error {
	back, err := s.redeem(c)
	if err != nil {
		status := pipeline.Status(c.Request().Context(), err)

		return render(c, int(status.Code), "notice", newFrame(c, section{}).titled("You are not logged in"),
			notice{Message: sentence(status.Message), Next: link{"Log in", back}})
	}

	return c.Redirect(http.StatusSeeOther, back)
}

// redeem turns a login's code into a session, and returns where the login began.
func (s *server) redeem(c echo.Context) (back string, err error) {
	leaving, err := openText[departure](s.key, c.QueryParam("state"), "login "+cookieValue(c, browserCookie))
	if err != nil {
		return Root, errStaleLogin
	}

	if refusal := c.QueryParam("error_description"); refusal != "" {
		return leaving.Return, refuse.Forbiddenf("%s", refusal)
	}

	form := url.Values{
		"grant_type": {"authorization_code"}, "client_id": {oauth.ConsoleClient},
		"code": {c.QueryParam("code")}, "code_verifier": {leaving.Verifier},
	}

	granted, err := s.ask(c, question{
		Method: http.MethodPost, Path: "/oauth/token", Body: form.Encode(),
		Header: http.Header{"Content-Type": {echo.MIMEApplicationForm}},
	})
	if err != nil {
		return leaving.Return, err
	}

	session, err := sealText(s.key, gjson.GetBytes(granted, "access_token").Str, "session")
	if err == nil {
		setCookie(c, sessionCookie, session, int(gjson.GetBytes(granted, "expires_in").Int()))
	}

	return leaving.Return, err
}

// logOut revokes the token, so that a copy of the cookie is worth nothing either.
func (v *visit) logOut() error {
	path := "/apis/oauth.openshift.io/v1/useroauthaccesstokens/" + oauth.ObjectName(v.token)
	if _, err := v.call(question{Method: http.MethodDelete, Path: path}); err != nil {
		return err
	}

	setCookie(v, sessionCookie, "", -1)

	return v.Redirect(http.StatusSeeOther, loggedOutPath)
}

func showLoggedOut(c echo.Context) error {
	return render(c, http.StatusOK, "notice", newFrame(c, section{}).titled("You have logged out"),
		notice{Message: "The session's token no longer works.", Next: link{"Log in", Root}})
}

// formProof is what a session's forms carry. Another site can neither read it nor work it out.
func formProof(token string) string {
	digest := sha256.Sum256([]byte("console form " + token))

	return base64.RawURLEncoding.EncodeToString(digest[:])
}

// readForm refuses a write that the console's own page did not ask for.
func (v *visit) readForm() (url.Values, error) {
	request := v.Request()
	if new(http.CrossOriginProtection).Check(request) != nil {
		return nil, errForged
	}

	body, err := pipeline.OpenBody(v, pipeline.BodyPatience)
	if err != nil {
		return nil, err
	}

	request.Body = http.MaxBytesReader(v.Response().Writer, io.NopCloser(body), maxFormBytes)
	if err := request.ParseForm(); err != nil {
		return nil, apierrors.NewBadRequest("cannot read the form: " + err.Error())
	}

	if subtle.ConstantTimeCompare([]byte(request.PostForm.Get("proof")), []byte(v.frame.Proof)) != 1 {
		return nil, errForged
	}

	return request.PostForm, nil
}
