package user

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	userv1 "github.com/openshift/api/user/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/typed"
)

// Vouched is the event of a user or an identity taking on what its provider says of it.
const Vouched events.Type = "Vouched"

const maxSuggestedBytes = 128

// plainSubject has no "~", so a subject that is kept as it is cannot be taken for the hash of another.
var plainSubject = regexp.MustCompile(`^[\w.@|=+-]{1,128}$`)

// External is what an identity provider says of someone who has just logged in there. Only the issuer and the
// subject say who that is: people can often choose the rest themselves.
type External struct {
	Provider string   `json:"provider"`
	Issuer   string   `json:"issuer"`
	Subject  string   `json:"subject"`
	Login    string   `json:"login"`
	FullName string   `json:"fullName"`
	Groups   []string `json:"groups"`
}

func (e *External) providerUser() string {
	if plainSubject.MatchString(e.Subject) {
		return e.Subject
	}

	digest := sha256.Sum256([]byte(e.Subject))

	return "hash~" + base64.RawURLEncoding.EncodeToString(digest[:])
}

func (e *External) identityKey() events.Key {
	return events.Key{Resource: Identities, Name: e.Provider + ":" + e.providerUser()}
}

// UserName returns the user that the person logs in as: the identity's, or on a first login a name that is free.
func (e *External) UserName(view kinds.View) (string, error) {
	identity := view.Get(e.identityKey())
	if identity == nil {
		return freeName(view, e.Login), nil
	}

	refuse := func(reason string) error {
		return apierrors.NewForbidden(userv1.Resource("identities"), identity.Key.Name, errors.New(reason))
	}

	// Subjects are unique only within one issuer.
	if issuer := identity.Get("extra.issuer").Str; issuer != "" && issuer != e.Issuer {
		return "", refuse("it belongs to another issuer")
	}

	user := Of(view, identity.Key.Name)
	if user == nil || user.Deleting || identity.Deleting {
		return "", refuse("it has no user; an administrator can map it to one, or delete it")
	}

	return user.Key.Name, nil
}

// freeName never gives out an existing user, since anyone may be able to pick that login at the provider.
func freeName(view kinds.View, login string) string {
	base := strings.Map(func(character rune) rune {
		if unicode.IsLetter(character) || unicode.IsDigit(character) || strings.ContainsRune("._@+-", character) {
			return character
		}

		return '-'
	}, events.Clip(login, maxSuggestedBytes))
	base = cmp.Or(strings.TrimLeft(base, ".-"), "user")

	name := base
	for n := 2; strings.EqualFold(name, rbac.Administrator) || view.Get(rbac.Account(name)) != nil; n++ {
		name = base + strconv.Itoa(n)
	}

	return name
}

// Record stores the login under the name that [External.UserName] gave, and replaces that user's groups.
func (e *External) Record(tx kinds.Transaction, userName string) error {
	return linkAndEdit(tx, e.Provider, e.providerUser(), userName, Vouched, e.describeUser, e.describeIdentity)
}

func (e *External) describeUser(user *userv1.User) {
	typed.Fill(&user.FullName, e.FullName)

	// Sorted, so that a login that brings the same groups in another order is no change.
	groups := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(e.Groups))), isReservedGroup)
	if !slices.Equal(user.Groups, groups) {
		user.Groups = groups
	}
}

func (e *External) describeIdentity(identity *userv1.Identity) {
	if identity.Extra == nil {
		identity.Extra = map[string]string{}
	}

	identity.Extra["issuer"], identity.Extra["subject"], identity.Extra["login"] = e.Issuer, e.Subject, e.Login

	if e.FullName != "" {
		identity.Extra["name"] = e.FullName
	}
}

func isReservedGroup(name string) bool {
	return name == "" || strings.HasPrefix(name, rbac.SystemPrefix)
}
