// Package oauth declares the kinds of oauth.openshift.io, and the actions that issue tokens.
//
// A token is "sha256~" and a random secret. Its object is named "sha256~" and the hash of that secret, so no
// usable token is ever stored.
package oauth

import (
	"crypto/sha256"
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"time"

	oauthv1 "github.com/openshift/api/oauth/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/user"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/typed"
)

const (
	// Prefix begins every token, and the name of every token's object.
	Prefix = "sha256~"
	// SecretBytes is how much randomness a token holds.
	SecretBytes = 32

	// DefaultLifetime and MaxLifetime are those of an access token. None lasts for ever.
	DefaultLifetime = 24 * time.Hour
	MaxLifetime     = 366 * 24 * time.Hour

	userNamePath = "userName"
)

var hashedName = regexp.MustCompile(`^` + Prefix + `[\w-]{43}$`)

// Token returns the token that holds a secret of [SecretBytes].
func Token(secret []byte) string { return Prefix + base64.RawURLEncoding.EncodeToString(secret) }

// ObjectName returns the name under which a token is stored.
func ObjectName(token string) string {
	digest := sha256.Sum256([]byte(strings.TrimPrefix(token, Prefix)))

	return Token(digest[:])
}

// Kinds returns the kinds of the group.
func Kinds() []*kinds.Kind { return []*kinds.Kind{accessTokenKind(), enrolmentKind()} }

func accessTokenKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: oauthv1.GroupVersion.WithKind("OAuthAccessToken"),
		Plural:           "oauthaccesstokens",
		Schema: typed.New(typed.Rules[oauthv1.OAuthAccessToken]{
			Default: func(token *oauthv1.OAuthAccessToken) {
				typed.Fill(&token.ExpiresIn, int64(DefaultLifetime.Seconds()))
			},
			Validate: validateAccessToken,
		}),
		ValidateName: validateTokenName,
		OnlyVerbs:    []string{"create", "delete", "deletecollection", "get", "list", "watch"},
		Actions:      map[events.Action]*kinds.Action{Enrol: {Decide: enrol}},
		Expires:      rbac.Expiry,
		Fields:       kinds.OwnPaths("clientName", userNamePath, "userUID", "authorizeToken"),
		Indexed:      []string{userNamePath},
		Columns: []kinds.Column{
			kinds.NameColumn(),
			kinds.TextColumn("User Name", "Who the token acts as.", userNamePath, ""),
			kinds.TextColumn("Client Name", "What it was issued to.", "clientName", ""),
			kinds.AgeColumn(),
			kinds.StringColumn("Expires", "When it stops working.", func(record *kinds.Record) string {
				return rbac.Expiry(record).UTC().Format(time.RFC3339)
			}),
			kinds.ListColumn("Scopes", "What it is narrowed to.", "scopes"),
		},
	}
}

func validateTokenName(name string, _ bool) []string {
	if !hashedName.MatchString(name) {
		return []string{`must be "` + Prefix + `" and the unpadded base64url SHA-256 of the token's secret`}
	}

	return nil
}

func validateAccessToken(token, _ *oauthv1.OAuthAccessToken) field.ErrorList {
	return slices.Concat(
		typed.Required(field.NewPath("clientName"), token.ClientName),
		typed.Required(field.NewPath("userName"), token.UserName),
		typed.Required(field.NewPath("userUID"), token.UserUID),
		typed.If(token.ExpiresIn < 0 || token.ExpiresIn > int64(MaxLifetime.Seconds()),
			field.Invalid(field.NewPath("expiresIn"), token.ExpiresIn, "must be between 1 second and 366 days")),
		typed.If(token.RefreshToken != "", field.Forbidden(field.NewPath("refreshToken"), "refresh tokens are not supported")),
		typed.If(token.InactivityTimeoutSeconds != 0,
			field.Forbidden(field.NewPath("inactivityTimeoutSeconds"), "inactivity timeouts are not supported")),
		validateScopes(token.Scopes),
	)
}

func validateScopes(scopes []string) field.ErrorList {
	return typed.Each(field.NewPath("scopes"), scopes, func(path *field.Path, scope *string) field.ErrorList {
		return typed.If(!rbac.IsScope(*scope), field.Invalid(path, *scope, "must be user:full, user:info, "+
			"user:check-access, user:list-projects, user:list-scoped-projects or role:CLUSTERROLE:NAMESPACE"))
	})
}

// issue stores a token for a User or a ServiceAccount, and fills in whose it is.
func issue(tx kinds.Transaction, account *kinds.Record, token *oauthv1.OAuthAccessToken) error {
	token.UserName, token.UserUID = account.Key.Name, account.UID

	if account.Key.Resource == rbac.Users {
		token.OwnerReferences = user.OwnedBy(account)
	} else {
		token.UserName = rbac.ServiceAccountName(account.Key.Namespace, account.Key.Name)
	}

	return tx.Create(tx.Registry().Must(rbac.AccessTokens), typed.Object(token))
}

// tokensOf selects the access tokens of a user name.
func tokensOf(name string) kinds.Query {
	return kinds.Query{Scope: events.Scope{Resource: rbac.AccessTokens}, Term: kinds.FieldTerm(userNamePath, name)}
}
