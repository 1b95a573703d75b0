// Package oauth declares the kinds of oauth.openshift.io, and the actions that issue tokens.
//
// A token is "sha256~" and a random secret. Its object is named "sha256~" and the hash of that secret, so no
// usable token is ever stored.
package oauth

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	oauthv1 "github.com/openshift/api/oauth/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	// MaxScopeBytes bounds a token's scopes, which are gone through on each of its requests.
	MaxScopeBytes = 2048

	// DefaultLifetime is that of an access token for which none is asked.
	DefaultLifetime = 24 * time.Hour
	// MaxLifetime bounds them all: none lasts for ever.
	MaxLifetime = 366 * 24 * time.Hour

	// IDAnnotation holds what Argo CD's API calls a token.
	IDAnnotation = "decklog/token-id"

	userNamePath = "userName"
	codePath     = "authorizeToken"

	// providerAnnotation names the provider of the login that a token or a code came from.
	providerAnnotation = "decklog/login-provider"
)

// maxTokenIDLength is not in the pattern, which would then take megabytes to compile at every start.
const maxTokenIDLength = 128

var (
	hashedName = regexp.MustCompile(`^` + Prefix + `[\w-]{43}$`)
	tokenID    = regexp.MustCompile(`^\PC+$`)
)

// Token returns the token that holds a secret of [SecretBytes].
func Token(secret []byte) string { return Prefix + base64.RawURLEncoding.EncodeToString(secret) }

// ObjectName returns the name under which a token is stored.
func ObjectName(token string) string {
	digest := sha256.Sum256([]byte(strings.TrimPrefix(token, Prefix)))

	return Token(digest[:])
}

// IsObjectName reports whether a text has the shape of such a name. So has a token that decklog issued.
func IsObjectName(text string) bool { return hashedName.MatchString(text) }

// Kinds returns the kinds of the group.
func Kinds() []*kinds.Kind {
	return []*kinds.Kind{accessTokenKind(), ownTokenKind(), codeKind(), clientKind(), consentKind(), enrolmentKind()}
}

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
		Actions: map[events.Action]*kinds.Action{
			Enrol: {Decide: taking(enrol)}, LogIn: {Decide: taking(logIn)}, Redeem: {Decide: taking(redeem)},
			EnrolAccount: {Decide: taking(enrolAccount)},
			Mint:         {Open: true, Decide: taking(mint)}, ChangePassword: {Open: true, Decide: taking(changePassword)},
		},
		Expires: rbac.Expiry,
		Fields:  kinds.OwnPaths("clientName", userNamePath, "userUID", codePath),
		Indexed: []string{userNamePath, codePath},
		Columns: tokenColumns(),
	}
}

// ownTokenKind shows each reader the access tokens that act as that reader.
func ownTokenKind() *kinds.Kind {
	view := kinds.Mirror(rbac.AccessTokens, func(reader kinds.Reader, token *kinds.Record) *kinds.Record {
		if subject := reader.Subject(); token.Get(userNamePath).Str != subject.Name || token.Get("userUID").Str != subject.UID {
			return nil
		}

		return token
	}, func(tx kinds.Transaction, _, old *kinds.Object) error {
		return tx.Delete(events.Key{Resource: rbac.AccessTokens, Name: old.Name})
	})
	view.Keys = func(reader kinds.Reader, _ string) iter.Seq[events.Key] {
		return kinds.KeysOf(TokensOf(reader, reader.Subject().Name))
	}

	return &kinds.Kind{
		GroupVersionKind: oauthv1.GroupVersion.WithKind("UserOAuthAccessToken"),
		Plural:           "useroauthaccesstokens",
		Schema:           typed.New(typed.Rules[oauthv1.UserOAuthAccessToken]{}),
		OnlyVerbs:        []string{"delete", "get", "list", "watch"},
		Virtual:          view,
		Fields:           kinds.OwnPaths("clientName", userNamePath, "userUID", codePath),
		Columns:          tokenColumns(),
	}
}

func tokenColumns() []kinds.Column {
	return []kinds.Column{
		kinds.NameColumn(),
		kinds.TextColumn("User Name", "Who the token acts as.", userNamePath, ""),
		kinds.TextColumn("Client Name", "What it was issued to.", "clientName", ""),
		kinds.AgeColumn(),
		kinds.StringColumn("Expires", "When it stops working.", func(record *kinds.Record) string {
			return rbac.Expiry(record).UTC().Format(time.RFC3339)
		}),
		kinds.ListColumn("Scopes", "What it is narrowed to.", "scopes"),
	}
}

func validateTokenName(name string, _ bool) []string {
	if !IsObjectName(name) {
		return []string{`must be "` + Prefix + `" and the unpadded base64url SHA-256 of the token's secret`}
	}

	return nil
}

func validateAccessToken(token, _ *oauthv1.OAuthAccessToken) field.ErrorList {
	return slices.Concat(
		validateParties(token.ClientName, token.UserName, token.UserUID),
		validateLifetime(field.NewPath("expiresIn"), token.ExpiresIn),
		typed.If(len(strings.Join(token.Scopes, " ")) > MaxScopeBytes, field.TooLong(field.NewPath("scopes"), "", MaxScopeBytes)),
		typed.If(token.RefreshToken != "" && !IsObjectName(token.RefreshToken),
			field.Forbidden(field.NewPath("refreshToken"), "refresh tokens are not supported, and only a hash of one is kept")),
		typed.If(token.InactivityTimeoutSeconds != 0,
			field.Forbidden(field.NewPath("inactivityTimeoutSeconds"), "inactivity timeouts are not supported")),
		validateTokenScopes(token.Scopes),
	)
}

func validateParties(clientName, userName, userUID string) field.ErrorList {
	return slices.Concat(
		typed.Required(field.NewPath("clientName"), clientName),
		typed.Required(field.NewPath("userName"), userName),
		typed.Required(field.NewPath("userUID"), userUID),
	)
}

func validateLifetime(path *field.Path, seconds int64) field.ErrorList {
	return typed.If(seconds < 1 || seconds > int64(MaxLifetime.Seconds()),
		field.Invalid(path, seconds, "must be between 1 second and 366 days"))
}

// maxScopes bounds what each request with a token has to look up.
const maxScopes = 64

func validateTokenScopes(scopes []string) field.ErrorList {
	path := field.NewPath("scopes")
	if len(scopes) > maxScopes {
		return field.ErrorList{field.TooMany(path, len(scopes), maxScopes)}
	}

	return validateScopes(path, scopes)
}

func validateScopes(path *field.Path, scopes []string) field.ErrorList {
	return typed.Each(path, scopes, func(path *field.Path, scope *string) field.ErrorList {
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

// heldBy selects the access tokens or the codes of a user name.
func heldBy(resource, name string) kinds.Query {
	return kinds.Query{Scope: events.Scope{Resource: resource}, Term: kinds.FieldTerm(userNamePath, name)}
}

// TokensOf yields the access tokens that act as a user name.
func TokensOf(view kinds.View, name string) iter.Seq[*kinds.Record] {
	return view.Scan(heldBy(rbac.AccessTokens, name))
}

// IDOf returns the id that a token was given, or else the name of its object.
func IDOf(token *kinds.Record) string {
	return cmp.Or(token.Get("metadata.annotations."+IDAnnotation).Str, token.Key.Name)
}

// ValidateID checks an id that a client has chosen for a token. It ends up in other people's terminals.
func ValidateID(id string) error {
	if !tokenID.MatchString(id) || utf8.RuneCountInString(id) > maxTokenIDLength {
		return apierrors.NewBadRequest("a token's id must be 1 to 128 printable characters")
	}

	return nil
}

func providerOf(token *kinds.Record) string {
	return token.Get("metadata.annotations." + providerAnnotation).Str
}

// tokenMetadata is that of a token or a code. The provider is empty unless it comes from a login.
func tokenMetadata(name, provider string) metav1.ObjectMeta {
	if provider == "" {
		return metav1.ObjectMeta{Name: name}
	}

	return metav1.ObjectMeta{Name: name, Annotations: map[string]string{providerAnnotation: provider}}
}

// taking adapts an action whose payload a gateway has written, as JSON.
func taking[Payload any](decide func(kinds.Transaction, *Payload) error) func(kinds.Transaction, *kinds.Kind) error {
	return func(tx kinds.Transaction, _ *kinds.Kind) error {
		payload := new(Payload)
		if err := json.Unmarshal(tx.Command().Payload, payload); err != nil {
			return fmt.Errorf("decode a %T: %w", payload, err)
		}

		return decide(tx, payload)
	}
}
