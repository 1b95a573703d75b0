package project

import (
	"errors"

	projectv1 "github.com/openshift/api/project/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/core"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/typed"
)

func requestKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: projectv1.GroupVersion.WithKind("ProjectRequest"),
		Plural:           "projectrequests",
		Schema:           typed.New(typed.Rules[projectv1.ProjectRequest]{}),
		OnlyVerbs:        []string{"create", "list"},
		Unstored:         true,
		Actions:          map[events.Action]*kinds.Action{events.Create: {Verb: "create", Decide: grant}},
	}
}

// grant creates a project, its bindings and its accounts as one command, so that it is never without an admin.
func grant(tx kinds.Transaction, kind *kinds.Kind) error {
	input, err := tx.Input(kind)
	if err != nil {
		return err
	}

	request, err := typed.Load[projectv1.ProjectRequest](input)
	if err != nil {
		return err
	}

	name := request.Name
	if core.IsReserved(name) {
		return apierrors.NewForbidden(projectv1.Resource("projects"), name,
			errors.New("cannot request a project "+core.ReservedNames))
	}

	project := typed.Object(&projectv1.Project{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{
		displayName: request.DisplayName, description: request.Description, requester: tx.Subject().Name,
	}}})

	return tx.AsSystem(func() error {
		if err := tx.Create(tx.Registry().Must(projects), project); err != nil {
			return err
		}

		for _, binding := range bindings(name, tx.Subject().Name) {
			if err := tx.Create(tx.Registry().Must(rbac.RoleBindings), binding); err != nil {
				return err
			}
		}

		for _, account := range []string{"builder", "default", "deployer"} {
			object := typed.Object(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: account}})
			if err := tx.Create(tx.Registry().Must(rbac.ServiceAccounts), object); err != nil {
				return err
			}
		}

		return tx.Show(tx.Registry().Must(projects), project)
	})
}

func bindings(project, admin string) []*kinds.Object {
	account := func(name string) rbacv1.Subject {
		return rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: project, Name: name}
	}

	return []*kinds.Object{
		rbac.Binding(project, "admin", "admin", rbacv1.Subject{Kind: rbacv1.UserKind, Name: admin}),
		rbac.Binding(project, "system:image-pullers", "system:image-puller",
			rbacv1.Subject{Kind: rbacv1.GroupKind, Name: rbac.AllServiceAccounts + ":" + project}),
		rbac.Binding(project, "system:image-builders", "system:image-builder", account("builder")),
		rbac.Binding(project, "system:deployers", "system:deployer", account("deployer")),
	}
}
