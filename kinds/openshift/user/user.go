// Package user declares the kinds of user.openshift.io, and the passwords of local users.
package user

import (
	"slices"
	"strings"
	"unicode"

	userv1 "github.com/openshift/api/user/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/typed"
)

// Kinds returns User, Group, Identity, UserIdentityMapping and the hidden kind of passwords.
func Kinds() []*kinds.Kind {
	return []*kinds.Kind{userKind(), groupKind(), identityKind(), mappingKind(), passwordKind()}
}

// ValidateName is the rule for the names of users and groups. Having no colon, none can pass for a name that
// decklog gives out itself.
func ValidateName(name string, isPrefix bool) []string {
	problems := kinds.PathSegmentName(name, isPrefix)

	if strings.Contains(name, ":") {
		problems = append(problems, `may not contain ":"`)
	}

	// In a record of who did what, nobody could tell such a name from another.
	if strings.TrimSpace(name) != name || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }) {
		problems = append(problems, "may not begin or end with a space, or contain a character that does not print")
	}

	if name == "~" {
		problems = append(problems, `may not be "~"`)
	}

	return problems
}

func userKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: userv1.GroupVersion.WithKind("User"),
		Plural:           "users",
		Schema:           typed.New(typed.Rules[userv1.User]{Validate: validateUser}),
		ValidateName:     ValidateName,
		Self:             self,
		Actions:          map[events.Action]*kinds.Action{AddLocal: {Verb: "create", Decide: addLocal}},
		Columns: []kinds.Column{
			kinds.NameColumn(),
			kinds.TextColumn("UID", "Tells this user from an earlier one of the same name.", "metadata.uid", ""),
			kinds.TextColumn("Full Name", "What the user is called.", "fullName", ""),
			kinds.ListColumn("Identities", "How the user logs in.", "identities"),
		},
	}
}

func validateUser(user, _ *userv1.User) field.ErrorList {
	return slices.Concat(
		typed.Each(field.NewPath("identities"), user.Identities, func(path *field.Path, name *string) field.ErrorList {
			return typed.Check(path, *name, func(name string) []string { return validateIdentityName(name, false) })
		}),
		// These come from identity providers, whose groups often have colons.
		typed.Each(field.NewPath("groups"), user.Groups, func(path *field.Path, name *string) field.ErrorList {
			return typed.If(isReservedGroup(*name),
				field.Invalid(path, *name, `must be a name that does not begin with "system:"`))
		}),
	)
}

// self returns the reader's User, or one that is made up if it has none, with all the groups that it is in.
func self(reader kinds.Reader, kind *kinds.Kind) *kinds.Record {
	subject := reader.Subject()

	user := &userv1.User{}
	if stored := reader.Get(events.Key{Resource: rbac.Users, Name: subject.Name}); stored != nil {
		user = typed.Read[userv1.User](stored)
	}

	user.Name = subject.Name
	user.Groups = slices.DeleteFunc(slices.Clone(subject.Groups), func(group string) bool {
		return group == rbac.Authenticated || group == rbac.AuthenticatedPeople
	})

	return kind.Present(typed.Object(user))
}

func groupKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: userv1.GroupVersion.WithKind("Group"),
		Plural:           "groups",
		Schema: typed.New(typed.Rules[userv1.Group]{Validate: func(group, _ *userv1.Group) field.ErrorList {
			return typed.Each(field.NewPath("users"), group.Users, func(path *field.Path, name *string) field.ErrorList {
				return typed.Required(path, *name, func(name string) []string { return ValidateName(name, false) })
			})
		}}),
		ValidateName: ValidateName,
		Indexed:      []string{rbac.MembersPath},
		Columns:      []kinds.Column{kinds.NameColumn(), kinds.ListColumn("Users", "The group's members.", "users")},
	}
}
