package authorization

import (
	"cmp"
	"path"
	"slices"
	"strings"

	authorizationv1 "github.com/openshift/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/typed"
)

type binding = authorizationv1.ClusterRoleBinding

// systemKind begins the kind of a user or a group whose name no stored one could have.
const systemKind = "System"

var subjectKinds = []string{
	rbacv1.UserKind, rbacv1.GroupKind, systemKind + rbacv1.UserKind, systemKind + rbacv1.GroupKind, rbacv1.ServiceAccountKind,
}

func bindingViews() (namespaced, cluster view) {
	bindings := translation{show: showBinding, store: storeBinding, columns: []kinds.Column{
		kinds.NameColumn(),
		kinds.StringColumn("Role", "The role, after its namespace if it has one.", func(record *kinds.Record) string {
			return path.Join(record.Get("roleRef.namespace").Str, record.Get("roleRef.name").Str)
		}),
		kinds.ListColumn("Users", "The users and service accounts that hold it.", "userNames"),
		kinds.ListColumn("Groups", "The groups that hold it.", "groupNames"),
		kinds.AgeColumn(),
	}}

	namespaced = bindings.view("RoleBinding", rbac.RoleBindings, typed.New(typed.Rules[authorizationv1.RoleBinding]{
		Prepare: func(ctx kinds.Context, sent, old *authorizationv1.RoleBinding) field.ErrorList {
			return prepareBinding(ctx, (*binding)(sent), (*binding)(old))
		},
	}))
	cluster = bindings.view("ClusterRoleBinding", rbac.ClusterRoleBindings, typed.New(typed.Rules[binding]{
		Prepare: prepareBinding,
	}))

	return namespaced, cluster
}

// roleNamespace returns the namespace of a stored binding's role, which is empty for a cluster role.
func roleNamespace(stored *kinds.Record) string {
	if stored.Get("roleRef.kind").Str == "Role" {
		return stored.Key.Namespace
	}

	return ""
}

func showBinding(record *kinds.Record) *kinds.Object {
	stored := typed.Read[rbacv1.RoleBinding](record)
	shown := &binding{
		ObjectMeta: stored.ObjectMeta,
		RoleRef:    corev1.ObjectReference{Namespace: roleNamespace(record), Name: stored.RoleRef.Name},
	}

	for _, subject := range stored.Subjects {
		if strings.Contains(subject.Name, ":") {
			subject.Kind = systemKind + subject.Kind
		}

		shown.Subjects = append(shown.Subjects,
			corev1.ObjectReference{Kind: subject.Kind, Namespace: subject.Namespace, Name: subject.Name})
	}

	shown.UserNames, shown.GroupNames = namesOf(shown)

	return typed.Object(shown)
}

// namesOf returns a binding's subjects in the older form.
func namesOf(named *binding) (users, groups []string) {
	for _, subject := range named.Subjects {
		switch strings.TrimPrefix(subject.Kind, systemKind) {
		case rbacv1.UserKind:
			users = append(users, subject.Name)
		case rbacv1.GroupKind:
			groups = append(groups, subject.Name)
		case rbacv1.ServiceAccountKind:
			users = append(users, rbac.ServiceAccountName(cmp.Or(subject.Namespace, named.Namespace), subject.Name))
		}
	}

	return users, groups
}

// subjectsOf is the reverse of [namesOf].
func subjectsOf(named *binding) (subjects []corev1.ObjectReference) {
	for _, name := range named.UserNames {
		subject := corev1.ObjectReference{Kind: rbacv1.UserKind, Name: name}
		if account := rbac.Account(name); account.Resource == rbac.ServiceAccounts {
			subject = corev1.ObjectReference{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}
		}

		subjects = append(subjects, subject)
	}

	for _, name := range named.GroupNames {
		subjects = append(subjects, corev1.ObjectReference{Kind: rbacv1.GroupKind, Name: name})
	}

	return subjects
}

// settleSubjects leaves in subjects whoever the binding is to name. The names win if they were sent, since a client
// that knows only them sends back the subjects that it read. A patch has not sent the names that it leaves alone.
func settleSubjects(ctx kinds.Context, sent, old *binding) {
	hasNames := func(users, groups []string) bool {
		return slices.Equal(sent.UserNames, users) && slices.Equal(sent.GroupNames, groups)
	}

	keepsNames := old != nil && hasNames(old.UserNames, old.GroupNames)
	if sent.UserNames == nil && sent.GroupNames == nil || hasNames(namesOf(sent)) ||
		keepsNames && ctx.Command().Action == events.Patch {
		return
	}

	if len(sent.Subjects) > 0 && (old == nil || !slices.Equal(sent.Subjects, old.Subjects)) {
		ctx.Warn("subjects is ignored, because userNames or groupNames is set")
	}

	sent.Subjects = subjectsOf(sent)
}

// prepareBinding checks what is lost in translation. The rest is checked on the stored binding.
func prepareBinding(ctx kinds.Context, sent, old *binding) field.ErrorList {
	settleSubjects(ctx, sent, old)
	sent.UserNames, sent.GroupNames = namesOf(sent)

	role, rolePath := sent.RoleRef, field.NewPath("roleRef")

	return slices.Concat(
		typed.Required(rolePath.Child("name"), role.Name),
		typed.If(role.Namespace != "" && role.Namespace != sent.Namespace, field.Invalid(rolePath.Child("namespace"),
			role.Namespace, "must be empty, for a cluster role, or the binding's own namespace")),
		typed.Each(field.NewPath("subjects"), sent.Subjects, validateSubject),
	)
}

func validateSubject(path *field.Path, subject *corev1.ObjectReference) field.ErrorList {
	return typed.If(!slices.Contains(subjectKinds, subject.Kind),
		field.NotSupported(path.Child("kind"), subject.Kind, subjectKinds))
}

func storeBinding(tx kinds.Transaction, key events.Key, object, old *kinds.Object) error {
	sent, err := typed.Load[binding](object)
	if err != nil {
		return err
	}

	roles := tx.Registry().Must(rbac.ClusterRoles)
	if sent.RoleRef.Namespace != "" {
		roles = tx.Registry().Must(rbac.Roles)
	}

	// A binding that has outlived its role can still be edited.
	if old == nil && tx.Get(roles.Key(sent.RoleRef.Namespace, sent.RoleRef.Name)) == nil {
		return apierrors.NewNotFound(authorizationv1.Resource(roles.Plural), sent.RoleRef.Name)
	}

	return typed.Put(tx, key, intentOf(tx), func(stored *rbacv1.RoleBinding) {
		setMetadata(&stored.ObjectMeta, sent.ObjectMeta)
		stored.RoleRef, stored.Subjects = rbacv1.RoleRef{Kind: roles.Kind, Name: sent.RoleRef.Name}, nil

		for _, subject := range sent.Subjects {
			stored.Subjects = append(stored.Subjects, rbacv1.Subject{
				Kind: strings.TrimPrefix(subject.Kind, systemKind), Namespace: subject.Namespace, Name: subject.Name,
			})
		}
	})
}
