package pipeline

import (
	"context"
	"encoding/base64"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/rbac"
)

// BearerProtocol begins the WebSocket subprotocol in which browsers, which cannot set headers, send a token.
const BearerProtocol = "base64url.bearer.authorization.k8s.io." //nolint:gosec // a name, not a credential

const maxImpersonatedGroups = 100

var anonymous = events.Actor{Name: "system:anonymous"}

// WebSocketProtocols returns the subprotocols that a request offers.
func WebSocketProtocols(request *http.Request) []string {
	return strings.FieldsFunc(strings.Join(request.Header.Values("Sec-WebSocket-Protocol"), ","),
		func(character rune) bool { return character == ',' || character == ' ' })
}

// credentialOf hashes the request's token at once. Nothing else in the gateway sees it.
func credentialOf(request *http.Request) (*events.Credential, error) {
	token := bearerToken(request)
	if token == "" {
		return nil, rbac.ErrUnauthenticated
	}

	credential := &events.Credential{Token: oauth.ObjectName(token)}

	for name, values := range request.Header {
		switch {
		case !strings.HasPrefix(name, "Impersonate-"):
		case slices.ContainsFunc(values, isNoName) || len(values) > maxImpersonatedGroups:
			return nil, apierrors.NewBadRequest(name + " must hold a few short, printable names")
		case name == "Impersonate-User":
			credential.As = values[0]
		case name == "Impersonate-Uid":
			credential.AsUID = values[0]
		case name == "Impersonate-Group":
			credential.AsGroups = values
		default:
			// Ignoring it could run with more rights than were meant.
			return nil, apierrors.NewBadRequest("only a user, its uid and its groups can be impersonated")
		}
	}

	if credential.As == "" && (credential.AsUID != "" || credential.AsGroups != nil) {
		return nil, apierrors.NewBadRequest("impersonating a group or a uid needs Impersonate-User too")
	}

	return credential, nil
}

func isNoName(name string) bool {
	const maxBytes = 512

	return name == "" || len(name) > maxBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl)
}

func bearerToken(request *http.Request) string {
	if scheme, token, _ := strings.Cut(request.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}

	for _, protocol := range WebSocketProtocols(request) {
		if encoded, ok := strings.CutPrefix(protocol, BearerProtocol); ok {
			token, _ := base64.RawURLEncoding.DecodeString(encoded)

			return string(token)
		}
	}

	// OpenShift's first consoles predate that protocol.
	if strings.EqualFold(request.Header.Get("Upgrade"), "websocket") && request.Method == http.MethodGet {
		return request.URL.Query().Get("access_token")
	}

	return ""
}

// Audit writes a line about the call to the structured log, with its user. The query is left out, since people
// put tokens there.
func (c *Call) Audit(ctx context.Context, message string, details ...any) {
	actor := anonymous

	if c.subject != nil {
		actor = c.subject.Actor
	} else if c.Snapshot != nil {
		// The token may be good, and only the impersonation refused.
		if holder, err := rbac.Identify(c.Snapshot, &events.Credential{Token: c.credential.Token}, time.Now()); err == nil {
			actor = holder.Actor
		}
	}

	request := c.Request()
	line := []any{"user", actor.Name, "method", request.Method, "path", redact(request.URL.Path), "from", request.RemoteAddr}

	if actor.Impersonator != "" {
		line = append(line, "impersonator", actor.Impersonator)
	}

	if c.Travels() {
		line = append(line, "at", *c.at)
	}

	slog.InfoContext(ctx, message, append(line, details...)...)
}

// tokenShaped also matches a token's name, which cannot be told from a token that was sent in its place.
var tokenShaped = regexp.MustCompile(oauth.Prefix + `[\w-]+`)

// jwtShaped matches the tokens of Argo CD's API, or as much of one as is left. Base64 makes "eyJ" of `{"`.
var jwtShaped = regexp.MustCompile(`eyJ[\w-]+\.[\w.-]+`)

// tokenInPath matches a token of any shape, by which a legacy client names its object.
var tokenInPath = regexp.MustCompile(`(/oapi/.*?oauth(?:access|authorize)tokens/).+`)

// secretInPath matches the address of a webhook, under any prefix and whatever became of the request.
var secretInPath = regexp.MustCompile(`(?is)(/(?:buildconfigs?|bc)/+[^/]*/+webhooks?/).+`)

func redact(text string) string {
	const maxBytes = 1024

	text = tokenInPath.ReplaceAllString(text[:min(len(text), maxBytes)], "$1[hidden]")
	text = secretInPath.ReplaceAllString(text, "$1[hidden]")
	text = jwtShaped.ReplaceAllString(text, "[hidden]")

	return tokenShaped.ReplaceAllString(text, oauth.Prefix+"[hidden]")
}
