package user

import (
	"slices"
	"strings"

	userv1 "github.com/openshift/api/user/v1"
	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/typed"
)

const (
	// Identities is the resource of the Identity kind.
	Identities = "identities.user.openshift.io"
	// LocalProvider is the provider of the identities that log in with a password.
	LocalProvider = "local"
	// Mapped is the event of an identity and a user being tied together or parted.
	Mapped events.Type = "Mapped"
)

func identityKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: userv1.GroupVersion.WithKind("Identity"),
		Plural:           "identities",
		Schema:           typed.New(typed.Rules[userv1.Identity]{Prepare: nameIdentity, Validate: validateIdentity}),
		ValidateName:     validateIdentityName,
		Fields:           kinds.OwnPaths("providerName", "providerUserName", "user.name", "user.uid"),
		Columns: []kinds.Column{
			kinds.NameColumn(),
			kinds.TextColumn("IDP Name", "Who vouches for the identity.", "providerName", ""),
			kinds.TextColumn("IDP User Name", "What the provider calls it.", "providerUserName", ""),
			kinds.TextColumn("User Name", "The user that it logs in as.", "user.name", ""),
			kinds.TextColumn("User UID", "That user's uid.", "user.uid", ""),
		},
	}
}

func validateIdentityName(name string, isPrefix bool) []string {
	if provider, user, _ := strings.Cut(name, ":"); provider == "" || user == "" || strings.Contains(user, ":") {
		return []string{"must be PROVIDER:USER, with one colon"}
	}

	return kinds.PathSegmentName(name, isPrefix)
}

func nameIdentity(_ kinds.Context, identity, old *userv1.Identity) field.ErrorList {
	if old == nil {
		identity.Name = identity.ProviderName + ":" + identity.ProviderUserName
	}

	identity.User = corev1.ObjectReference{Name: identity.User.Name, UID: identity.User.UID}

	return nil
}

func validateIdentity(identity, old *userv1.Identity) field.ErrorList {
	problems := slices.Concat(
		typed.Required(field.NewPath("providerName"), identity.ProviderName),
		typed.Required(field.NewPath("providerUserName"), identity.ProviderUserName),
		typed.Optional(field.NewPath("user", "name"), identity.User.Name,
			func(name string) []string { return ValidateName(name, false) }),
		typed.If((identity.User.Name == "") != (identity.User.UID == ""),
			field.Invalid(field.NewPath("user"), identity.User, "name and uid are set together or not at all")),
	)

	if old == nil {
		return problems
	}

	return slices.Concat(problems,
		apivalidation.ValidateImmutableField(identity.ProviderName, old.ProviderName, field.NewPath("providerName")),
		apivalidation.ValidateImmutableField(identity.ProviderUserName, old.ProviderUserName, field.NewPath("providerUserName")),
	)
}

// Of returns the User that an identity logs in as, or nil. Each must name the other.
func Of(view kinds.View, identityName string) *kinds.Record {
	identity := view.Get(events.Key{Resource: Identities, Name: identityName})
	if identity == nil {
		return nil
	}

	user := view.Get(events.Key{Resource: rbac.Users, Name: identity.Get("user.name").Str})
	if user == nil || user.UID != identity.Get("user.uid").Str ||
		!slices.Contains(kinds.Strings(user.Get("identities")), identityName) {
		return nil
	}

	return user
}

// Link makes an identity log in as a user and no other, and creates whichever of the two is missing.
func Link(tx kinds.Transaction, provider, providerUser, userName string) error {
	return linkAndEdit(tx, provider, providerUser, userName, Mapped, func(*userv1.User) {}, func(*userv1.Identity) {})
}

// linkAndEdit is [Link] with further changes, since a command can write each object only once.
func linkAndEdit(
	tx kinds.Transaction, provider, providerUser, userName string,
	intent events.Type, editUser func(*userv1.User), editIdentity func(*userv1.Identity),
) error {
	identityName, userKey := provider+":"+providerUser, events.Key{Resource: rbac.Users, Name: userName}

	if previous := Of(tx, identityName); previous != nil && previous.Key != userKey {
		if err := unlist(tx, identityName); err != nil {
			return err
		}
	}

	err := typed.Put(tx, userKey, intent, func(user *userv1.User) {
		if !slices.Contains(user.Identities, identityName) {
			user.Identities = append(user.Identities, identityName)
		}

		editUser(user)
	})
	if err != nil {
		return err
	}

	return typed.Put(tx, events.Key{Resource: Identities, Name: identityName}, intent, func(identity *userv1.Identity) {
		identity.ProviderName, identity.ProviderUserName = provider, providerUser
		identity.User = referenceTo(tx.Get(userKey))
		editIdentity(identity)
	})
}
