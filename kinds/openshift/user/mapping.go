package user

import (
	"slices"

	userv1 "github.com/openshift/api/user/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/typed"
)

// mappingKind shows an Identity and a User that name each other. It has no list and no watch, so it need not say
// which mappings a change to a User touches.
func mappingKind() *kinds.Kind {
	kind := &kinds.Kind{
		GroupVersionKind: userv1.GroupVersion.WithKind("UserIdentityMapping"),
		Plural:           "useridentitymappings",
		Schema:           typed.New(typed.Rules[userv1.UserIdentityMapping]{Prepare: admitMapping}),
		CreatesOnReplace: true,
		OnlyVerbs:        []string{"create", "delete", "get", "patch", "update"},
		Columns: []kinds.Column{
			kinds.NameColumn(),
			kinds.TextColumn("Identity", "Who logs in.", "identity.name", ""),
			kinds.TextColumn("User Name", "The user that it logs in as.", "user.name", ""),
			kinds.TextColumn("User UID", "That user's uid.", "user.uid", ""),
		},
	}

	kind.Virtual = kinds.Mirror(Identities, func(reader kinds.Reader, identity *kinds.Record) *kinds.Record {
		user := Of(reader, identity.Key.Name)
		if user == nil {
			return nil
		}

		return kind.Present(typed.Object(&userv1.UserIdentityMapping{
			ObjectMeta: metav1.ObjectMeta{
				Name: identity.Key.Name, UID: types.UID(identity.UID), ResourceVersion: identity.Position.String(),
			},
			Identity: referenceTo(identity), User: referenceTo(user),
		}))
	}, writeMapping)
	kind.Virtual.Sources = append(kind.Virtual.Sources, rbac.Users)

	return kind
}

func referenceTo(record *kinds.Record) corev1.ObjectReference {
	return corev1.ObjectReference{Name: record.Key.Name, UID: types.UID(record.UID)}
}

func admitMapping(ctx kinds.Context, mapping, _ *userv1.UserIdentityMapping) field.ErrorList {
	typed.Fill(&mapping.Name, mapping.Identity.Name)

	exists := func(resource string) func(string) []string {
		return func(name string) []string {
			if ctx.Get(events.Key{Resource: resource, Name: name}) == nil {
				return []string{"does not exist"}
			}

			return nil
		}
	}

	return slices.Concat(
		typed.Required(field.NewPath("identity", "name"), mapping.Identity.Name, exists(Identities)),
		typed.Required(field.NewPath("user", "name"), mapping.User.Name, exists(rbac.Users)),
		typed.If(mapping.Name != mapping.Identity.Name,
			field.Invalid(field.NewPath("identity", "name"), mapping.Identity.Name, "must be the mapping's own name")),
	)
}

func writeMapping(tx kinds.Transaction, object, old *kinds.Object) error {
	if object == nil {
		if err := unlist(tx, old.Name); err != nil {
			return err
		}

		return typed.Put(tx, events.Key{Resource: Identities, Name: old.Name}, Mapped, func(identity *userv1.Identity) {
			identity.User = corev1.ObjectReference{}
		})
	}

	mapping, err := typed.Load[userv1.UserIdentityMapping](object)
	if err != nil {
		return err
	}

	// The engine cannot see this clash when the mapping takes its name from the identity.
	if old == nil && Of(tx, mapping.Name) != nil {
		return apierrors.NewAlreadyExists(userv1.Resource("useridentitymappings"), mapping.Name)
	}

	identity := typed.Read[userv1.Identity](tx.Get(events.Key{Resource: Identities, Name: mapping.Name}))

	return Link(tx, identity.ProviderName, identity.ProviderUserName, mapping.User.Name)
}

// unlist takes an identity off the list of the user that it logs in as, if there is one.
func unlist(tx kinds.Transaction, identityName string) error {
	user := Of(tx, identityName)
	if user == nil {
		return nil
	}

	return typed.Put(tx, user.Key, Mapped, func(user *userv1.User) {
		user.Identities = slices.DeleteFunc(user.Identities, func(name string) bool { return name == identityName })
	})
}
