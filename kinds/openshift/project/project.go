// Package project declares the kinds of project.openshift.io. A Project is a view of the Namespace of the same
// name, and exists for a reader only if that reader may get the namespace.
package project

import (
	"iter"
	"maps"
	"slices"
	"strings"

	projectv1 "github.com/openshift/api/project/v1"
	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/typed"
)

const (
	namespaces = "namespaces"
	projects   = "projects.project.openshift.io"

	displayName  = "openshift.io/display-name"
	description  = "openshift.io/description"
	requester    = "openshift.io/requester"
	nodeSelector = "openshift.io/node-selector"
)

// Kinds returns Project and ProjectRequest.
func Kinds() []*kinds.Kind {
	return []*kinds.Kind{{
		GroupVersionKind: projectv1.GroupVersion.WithKind("Project"),
		Plural:           "projects",
		IsNamespace:      true,
		Schema:           typed.New(typed.Rules[projectv1.Project]{Validate: validate}),
		Fields:           kinds.OwnPaths("status.phase"),
		Columns: []kinds.Column{
			kinds.NameColumn(),
			kinds.TextColumn("Display Name", "What people call the project.",
				`metadata.annotations.openshift\.io/display-name`, ""),
			kinds.TextColumn("Status", "Active, or Terminating once it is being deleted.", "status.phase", ""),
		},
		Virtual: &kinds.Virtual{
			Sources: []string{
				namespaces, rbac.RoleBindings, rbac.Roles, rbac.ClusterRoleBindings, rbac.ClusterRoles, rbac.Groups, rbac.Users,
			},
			Get: get, Hides: hides, Keys: keys, Touched: touched, Write: write,
		},
	}, requestKind()}
}

// mayGet asks by the bindings of a namespace, or by cluster-wide ones alone if within is empty.
func mayGet(reader kinds.Reader, name, within string) bool {
	return rbac.Allows(reader, kinds.Access{Verb: "get", Resource: namespaces, Namespace: within, Name: name})
}

// hides lets a project's own bindings show only that project, and no earlier one of the same name.
func hides(reader kinds.Reader, earlier *kinds.Record) bool {
	if today := get(reader, earlier.Key); today != nil && today.UID == earlier.UID {
		return false
	}

	return !mayGet(reader, earlier.Key.Name, "")
}

// get returns the namespace's own record: the two kinds have the same fields.
func get(reader kinds.Reader, key events.Key) *kinds.Record {
	namespace := reader.Get(events.Key{Resource: namespaces, Name: key.Name})
	if namespace == nil || !mayGet(reader, key.Name, key.Name) {
		return nil
	}

	return namespace
}

// keys goes by the reader's own bindings, unless a cluster-wide one can show it any namespace.
func keys(reader kinds.Reader, _ string) iter.Seq[events.Key] {
	candidates, everywhere := rbac.Reach(reader, kinds.Access{Verb: "get", Resource: namespaces})
	if everywhere {
		return kinds.KeysOf(reader.Scan(kinds.Query{Scope: events.Scope{Resource: namespaces}}))
	}

	return func(yield func(events.Key) bool) {
		for _, name := range candidates {
			if !yield(events.Key{Name: name}) {
				return
			}
		}
	}
}

func touched(changed events.Key) events.Key {
	if changed.Resource == namespaces {
		return changed
	}

	return events.Key{Name: changed.Namespace}
}

func validate(project, old *projectv1.Project) field.ErrorList {
	metadata := field.NewPath("metadata")
	annotations := metadata.Child("annotations")
	_, badSelector := labels.ConvertSelectorToLabelsMap(project.Annotations[nodeSelector])

	problems := slices.Concat(
		typed.Required(metadata.Child("name"), project.Name, func(name string) []string {
			if len(name) < 2 {
				return []string{"must be at least 2 characters long"}
			}

			return apivalidation.ValidateNamespaceName(name, false)
		}),
		typed.If(strings.ContainsAny(project.Annotations[displayName], "\t\r\n"), field.Invalid(
			annotations.Key(displayName), project.Annotations[displayName], "may not contain a new line or tab")),
		typed.If(badSelector != nil, field.Invalid(
			annotations.Key(nodeSelector), project.Annotations[nodeSelector], "must be a valid label selector")),
	)

	if old == nil {
		return problems
	}

	const useNamespace = "field is immutable; change the namespace instead"

	return slices.Concat(problems,
		typed.If(!maps.Equal(project.Labels, old.Labels), field.Forbidden(metadata.Child("labels"), useNamespace)),
		typed.If(!maps.Equal(fixed(project.Annotations), fixed(old.Annotations)), field.Forbidden(annotations,
			"only "+displayName+" and "+description+" may change; change the namespace instead")),
	)
}

// fixed returns the annotations that a project's admin may not change.
func fixed(annotations map[string]string) map[string]string {
	rest := maps.Clone(annotations)
	delete(rest, displayName)
	delete(rest, description)
	delete(rest, corev1.LastAppliedConfigAnnotation)

	return rest
}

func write(tx kinds.Transaction, project, old *kinds.Object) error {
	switch {
	case project == nil:
		return tx.Delete(events.Key{Resource: namespaces, Name: old.Name})
	case old == nil:
		return create(tx, project)
	default:
		return typed.Put(tx, events.Key{Resource: namespaces, Name: old.Name}, events.Patched, func(namespace *corev1.Namespace) {
			namespace.Annotations = project.Annotations
		})
	}
}

func create(tx kinds.Transaction, object *kinds.Object) error {
	project, err := typed.Load[projectv1.Project](object)
	if err != nil {
		return err
	}

	finalizers := project.Spec.Finalizers
	if tx.Command().Legacy && !slices.Contains(finalizers, projectv1.FinalizerOrigin) {
		finalizers = append(finalizers, projectv1.FinalizerOrigin)
	}

	return tx.Create(tx.Registry().Must(namespaces), typed.Object(&corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{Name: project.Name, Labels: project.Labels, Annotations: project.Annotations},
		Spec:       corev1.NamespaceSpec{Finalizers: finalizers},
	}))
}
