package oauth

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	oauthv1 "github.com/openshift/api/oauth/v1"
	userv1 "github.com/openshift/api/user/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/user"
	"github.com/decklog/decklog/kinds/rbac"
)

const (
	// Mint stores a token that an authenticated subject asks for. Its payload is a [Minting].
	Mint events.Action = "mint"
	// ChangePassword replaces a password, and revokes what logins with the old one were given. Its payload is a
	// [PasswordChange]. The sender repeats it until the answer's "done" is true.
	ChangePassword events.Action = "change-password"

	// maxRevokedAtOnce keeps a command within its limits.
	maxRevokedAtOnce = 500

	mintingClient = "decklog-token"
)

// ErrWrongPassword refuses a change of one's own password.
var ErrWrongPassword = apierrors.NewForbidden(userv1.Resource("users/password"), "",
	errors.New("the current password is wrong"))

// Minting asks for a token. All but its name may be left out.
type Minting struct {
	TokenName string   `json:"tokenName"`
	User      string   `json:"user"`
	ExpiresIn int64    `json:"expiresIn"`
	Scopes    []string `json:"scopes"`
	// ID must differ from that of the user's other tokens.
	ID string `json:"id,omitzero"`
}

// PasswordChange is a new password, hashed.
type PasswordChange struct {
	User string `json:"user"`
	Hash string `json:"hash"`
	// Current is what the caller's current password matched, if it had to give that.
	Current *PasswordProof `json:"current,omitzero"`
}

type passwordStep struct {
	Kind string `json:"kind"`
	Done bool   `json:"done"`
}

// IsInPerson reports whether a subject is the named user, with nothing lent and nothing held back. Only such a
// subject may make itself a credential: any other would gain by it.
func IsInPerson(subject *kinds.Subject, name string) bool {
	return subject.Name == name && subject.Impersonator == "" && !rbac.IsNarrowed(subject) &&
		!strings.HasPrefix(name, rbac.SystemPrefix)
}

// PasswordAccess is what it takes to set a user's password without knowing the current one.
func PasswordAccess(name string) kinds.Access {
	return kinds.Access{Verb: "update", Group: userv1.GroupName, Resource: "users", Subresource: "password", Name: name}
}

// AuthorizePassword returns nil if the reader may change a user's password, given the current one if it is its own.
func AuthorizePassword(reader kinds.Reader, name string) error {
	if IsInPerson(reader.Subject(), name) {
		return nil
	}

	return rbac.Authorize(reader, PasswordAccess(name))
}

// TokenAccess is what it takes to apply a verb to anyone's tokens.
func TokenAccess(verb string) kinds.Access {
	return kinds.Access{Verb: verb, Group: oauthv1.GroupName, Resource: "oauthaccesstokens"}
}

// Minted returns the tokens that were made for a user on request, rather than by a login.
func Minted(view kinds.View, account *kinds.Record) (tokens []*kinds.Record) {
	for token := range TokensOf(view, account.Key.Name) {
		if !token.Deleting && token.Get("clientName").Str == mintingClient && token.Get("userUID").Str == account.UID {
			tokens = append(tokens, token)
		}
	}

	return tokens
}

func mint(tx kinds.Transaction, request *Minting) error {
	subject := tx.Subject()
	name := cmp.Or(request.User, subject.Name)
	token := &oauthv1.OAuthAccessToken{
		ObjectMeta: tokenMetadata(request.TokenName, ""), ClientName: mintingClient, Scopes: request.Scopes,
		ExpiresIn: cmp.Or(request.ExpiresIn, int64(DefaultLifetime.Seconds())),
	}

	if len(token.Scopes) == 0 {
		token.Scopes = []string{rbac.ScopeFull}
	}

	if err := rbac.Authorize(tx, TokenAccess("create")); err != nil {
		if !IsInPerson(subject, name) {
			return err
		}

		// A stolen token must not be able to renew itself, nor to outlast a change of password.
		presented := tx.Get(events.Key{Resource: rbac.AccessTokens, Name: tx.Command().Credential.Token})
		token.ObjectMeta = tokenMetadata(request.TokenName, providerOf(presented))
		token.ExpiresIn = min(token.ExpiresIn, int64(subject.Expires.Sub(tx.Now()).Seconds()))
	}

	account, err := findAccount(tx, rbac.Account(name))
	if err != nil {
		return err
	}

	if request.ID != "" {
		if err := checkUnused(tx, account, request.ID); err != nil {
			return err
		}

		metav1.SetMetaDataAnnotation(&token.ObjectMeta, IDAnnotation, request.ID)
	}

	return issue(tx, account, token)
}

func checkUnused(view kinds.View, account *kinds.Record, id string) error {
	if slices.ContainsFunc(Minted(view, account), func(token *kinds.Record) bool { return IDOf(token) == id }) {
		return apierrors.NewBadRequest(fmt.Sprintf("account already has token with id '%s'", id))
	}

	return ValidateID(id)
}

func findAccount(view kinds.View, key events.Key) (*kinds.Record, error) {
	account := view.Get(key)
	if account == nil || account.Deleting {
		return nil, apierrors.NewNotFound(schema.ParseGroupResource(key.Resource), key.Name)
	}

	return account, nil
}

func changePassword(tx kinds.Transaction, change *PasswordChange) error {
	if err := rbac.Authorize(tx, PasswordAccess(change.User)); err != nil {
		if !IsInPerson(tx.Subject(), change.User) {
			return err
		}

		if !change.Current.stands(tx, change.User) {
			return ErrWrongPassword
		}
	}

	if _, err := findAccount(tx, events.Key{Resource: rbac.Users, Name: change.User}); err != nil {
		return err
	}

	presented := tx.Command().Credential

	// The password changes in the step that revokes the last token, so no login can slip in between.
	done, err := revoke(tx, change.User, func(token *kinds.Record) bool {
		return providerOf(token) == user.LocalProvider && (presented == nil || token.Key.Name != presented.Token)
	})
	if done {
		err = user.SetPassword(tx, change.User, change.Hash)
	}

	if err != nil {
		return err
	}

	return kinds.AnswerWith(tx, passwordStep{Kind: "PasswordStep", Done: done})
}

// revoke deletes the chosen among a user's codes and tokens. If it is not done, the command is full.
func revoke(tx kinds.Transaction, name string, isChosen func(*kinds.Record) bool) (done bool, err error) {
	revoked := 0

	for _, resource := range []string{Codes, rbac.AccessTokens} {
		for token := range tx.Scan(heldBy(resource, name)) {
			if token.Deleting || !isChosen(token) {
				continue
			}

			if revoked++; revoked > maxRevokedAtOnce {
				return false, nil
			}

			if err := tx.Delete(token.Key); err != nil {
				return false, err
			}
		}
	}

	return true, nil
}
