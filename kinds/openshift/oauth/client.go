package oauth

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"net/url"
	"slices"
	"strconv"
	"strings"

	oauthv1 "github.com/openshift/api/oauth/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/typed"
)

const (
	// Clients is the resource of the OAuthClient kind.
	Clients = "oauthclients.oauth.openshift.io"
	// ChallengingClient is the client that `oc login` uses.
	ChallengingClient = "openshift-challenging-client"
	// BrowserClient is the client of the page that shows a token.
	BrowserClient = "openshift-browser-client"
	// ArgoCDClient is the client of logins through Argo CD's API.
	ArgoCDClient = "argocd"
	// ImplicitPath is where those are redirected to, on decklog itself.
	ImplicitPath = "/oauth/token/implicit"
	// ConsoleClient is the client of the web console, whose logins end at ConsolePath.
	ConsoleClient = "decklog-console"
	// ConsolePath is where the console takes up a login.
	ConsolePath = "/console/callback"
)

func clientKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: oauthv1.GroupVersion.WithKind("OAuthClient"),
		Plural:           "oauthclients",
		Schema: typed.New(typed.Rules[oauthv1.OAuthClient]{
			Default:  func(client *oauthv1.OAuthClient) { typed.Fill(&client.GrantMethod, oauthv1.GrantHandlerPrompt) },
			Validate: validateClient,
		}),
		Sealed:     true,
		Credential: true,
		Initial: func() []*kinds.Object {
			return []*kinds.Object{
				builtIn(ChallengingClient, ImplicitPath), builtIn(BrowserClient, ImplicitPath),
				builtIn(ArgoCDClient, ImplicitPath), builtIn(ConsoleClient, ConsolePath),
			}
		},
		Columns: []kinds.Column{
			kinds.NameColumn(),
			kinds.StringColumn("WWW-Challenge", "Whether it logs in by HTTP Basic.", func(client *kinds.Record) string {
				return strconv.FormatBool(client.Get("respondWithChallenges").Bool())
			}),
			kinds.StringColumn("Token-Max-Age", "How many seconds its tokens last.", func(client *kinds.Record) string {
				return cmp.Or(client.Get("accessTokenMaxAgeSeconds").Raw, "default")
			}),
			kinds.ListColumn("Redirect URIs", "Where its codes and tokens may be sent.", "redirectURIs"),
		},
	}
}

func builtIn(name, redirect string) *kinds.Object {
	return typed.Object(&oauthv1.OAuthClient{
		ObjectMeta:   metav1.ObjectMeta{Name: name},
		RedirectURIs: []string{redirect}, GrantMethod: oauthv1.GrantHandlerAuto,
		RespondWithChallenges: name == ChallengingClient,
	})
}

func validateClient(client, _ *oauthv1.OAuthClient) field.ErrorList {
	inactivity := client.AccessTokenInactivityTimeoutSeconds

	return slices.Concat(
		typed.Each(field.NewPath("redirectURIs"), client.RedirectURIs, func(path *field.Path, uri *string) field.ErrorList {
			return typed.Required(path, *uri, redirectProblems)
		}),
		typed.Each(field.NewPath("additionalSecrets"), client.AdditionalSecrets,
			func(path *field.Path, secret *string) field.ErrorList { return typed.Required(path, *secret) }),
		typed.OneOf(field.NewPath("grantMethod"), client.GrantMethod,
			oauthv1.GrantHandlerAuto, oauthv1.GrantHandlerPrompt, oauthv1.GrantHandlerDeny),
		typed.Each(field.NewPath("scopeRestrictions"), client.ScopeRestrictions, validateRestriction),
		typed.IfSet(field.NewPath("accessTokenMaxAgeSeconds"), client.AccessTokenMaxAgeSeconds,
			func(path *field.Path, seconds *int32) field.ErrorList { return validateLifetime(path, int64(*seconds)) }),
		typed.If(inactivity != nil && *inactivity != 0,
			field.Forbidden(field.NewPath("accessTokenInactivityTimeoutSeconds"), "inactivity timeouts are not supported")),
	)
}

func redirectProblems(uri string) []string {
	parsed, err := url.Parse(uri)

	switch {
	case err != nil || strings.ContainsAny(uri, "\\ "):
		return []string{"must be a URI"}
	case strings.Contains(uri, "#") || parsed.User != nil:
		return []string{"may have no fragment and no user"}
	case slices.ContainsFunc(strings.Split(parsed.Path, "/"), func(part string) bool { return part == "." || part == ".." }):
		return []string{`may have no "." or ".." segment`}
	case strings.HasPrefix(uri, "/") && !strings.HasPrefix(uri, "//"),
		(parsed.Scheme == "https" || parsed.Scheme == "http") && parsed.Hostname() != "",
		strings.Contains(parsed.Scheme, "."): // which no scheme that a browser runs has
		return nil
	default:
		return []string{"must be an https or http URL, a path on this server, or have a scheme such as com.example.app"}
	}
}

func validateRestriction(path *field.Path, restriction *oauthv1.ScopeRestriction) field.ErrorList {
	role := restriction.ClusterRole

	switch {
	case (role == nil) == (len(restriction.ExactValues) == 0):
		return field.ErrorList{field.Required(path, "exactly one of literals and clusterRole")}
	case role == nil:
		return validateScopes(path.Child("literals"), restriction.ExactValues)
	default:
		return slices.Concat(
			typed.If(len(role.RoleNames) == 0, field.Required(path.Child("clusterRole", "roleNames"), "")),
			typed.If(len(role.Namespaces) == 0, field.Required(path.Child("clusterRole", "namespaces"), "")),
		)
	}
}

// Client is a stored OAuthClient.
type Client struct {
	oauthv1.OAuthClient
}

// ClientVersion names a client as a gateway saw it. A decision that finds it changed refuses with a conflict.
type ClientVersion struct {
	Name            string `json:"name"`
	ResourceVersion string `json:"resourceVersion"`
}

// FindClient returns a client, or nil.
func FindClient(view kinds.View, name string) *Client {
	record := view.Get(events.Key{Resource: Clients, Name: name})
	if record == nil || record.Deleting {
		return nil
	}

	return &Client{*typed.Read[oauthv1.OAuthClient](record)}
}

// Version returns what a command needs in order to rely on the client as it is now.
func (c *Client) Version() ClientVersion { return ClientVersion{c.Name, c.ResourceVersion} }

func (v ClientVersion) find(view kinds.View) (*Client, error) {
	if client := FindClient(view, v.Name); client != nil && client.Version() == v {
		return client, nil
	}

	return nil, changed("oauthclients", v.Name)
}

// IsPublic reports whether the client has no secret with which to prove who it is.
func (c *Client) IsPublic() bool { return c.Secret == "" && len(c.AdditionalSecrets) == 0 }

// HasSecret reports whether a secret is one of the client's, in a time that says nothing about them.
func (c *Client) HasSecret(secret string) bool {
	given, matches := sha256.Sum256([]byte(secret)), 0

	for _, own := range append([]string{c.Secret}, c.AdditionalSecrets...) {
		digest := sha256.Sum256([]byte(own))
		matches |= subtle.ConstantTimeCompare(given[:], digest[:])
	}

	return secret != "" && matches == 1
}

// Redirect returns the registered URI that is, byte for byte, the one asked for. A client with only one need not
// ask. A registered path is on the issuer.
func (c *Client) Redirect(issuer, asked string) (uri string, ok bool) {
	for _, uri := range c.RedirectURIs {
		if strings.HasPrefix(uri, "/") {
			uri = issuer + uri
		}

		if uri == asked || asked == "" && len(c.RedirectURIs) == 1 {
			return uri, true
		}
	}

	return "", false
}

// MayAskFor reports whether each scope exists and passes one of the client's restrictions, if it has any.
func (c *Client) MayAskFor(scopes []string) bool {
	for _, scope := range scopes {
		passes := func(restriction oauthv1.ScopeRestriction) bool { return admits(restriction, scope) }

		if !rbac.IsScope(scope) || len(c.ScopeRestrictions) > 0 && !slices.ContainsFunc(c.ScopeRestrictions, passes) {
			return false
		}
	}

	// A token without scopes is not narrowed at all.
	return len(scopes) > 0
}

func admits(restriction oauthv1.ScopeRestriction, scope string) bool {
	allowed := restriction.ClusterRole
	if allowed == nil {
		return slices.Contains(restriction.ExactValues, scope)
	}

	lists := func(names []string, name string) bool {
		return slices.Contains(names, name) || slices.Contains(names, "*")
	}
	asked, isRole := rbac.ParseRoleScope(scope)

	return isRole && lists(allowed.RoleNames, asked.Role) && lists(allowed.Namespaces, asked.Namespace) &&
		(allowed.AllowEscalation || !asked.Escalating)
}

// TokenSeconds returns how long the client's access tokens last.
func (c *Client) TokenSeconds() int64 {
	if c.AccessTokenMaxAgeSeconds != nil {
		return int64(*c.AccessTokenMaxAgeSeconds)
	}

	return int64(DefaultLifetime.Seconds())
}
