package core

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	projectv1 "github.com/openshift/api/project/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/typed"
)

func namespaceKind() *kinds.Kind {
	kind := &kinds.Kind{
		GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Namespace"),
		Plural:           "namespaces",
		ShortNames:       []string{"ns"},
		Schema: typed.New(typed.Rules[corev1.Namespace]{
			Default: defaultNamespace, Prepare: prepareNamespace, Validate: validateNamespace,
		}),
		ValidateName:   apivalidation.ValidateNamespaceName,
		HasStatus:      true,
		StatusMetadata: kinds.BookkeepingAndLabels,
		Fields:         kinds.OwnPaths("status.phase"),
		Columns: []kinds.Column{
			kinds.NameColumn(),
			kinds.TextColumn("Status", "Active, or Terminating once it is being deleted.", "status.phase", ""),
			kinds.AgeColumn(),
		},
		Guard:               guardNamespace,
		IsNamespace:         true,
		DeleteReturnsObject: true,
		Container: &kinds.Container{
			Contents:  func(name string) events.Scope { return events.Scope{Namespace: name} },
			Furnish:   furnishNamespace,
			Terminate: terminateNamespace,
		},
	}

	kind.Initial = func() []*kinds.Object {
		return []*kinds.Object{
			kind.NewObject("", metav1.NamespaceDefault),
			kind.NewObject("", metav1.NamespaceSystem),
			kind.NewObject("", "argocd"),
			kind.NewObject("", "openshift"),
		}
	}

	return kind
}

func defaultNamespace(namespace *corev1.Namespace) {
	// A generated name is not known yet. prepareNamespace calls this again once it is.
	if namespace.Name != "" {
		metav1.SetMetaDataLabel(&namespace.ObjectMeta, corev1.LabelMetadataName, namespace.Name)
	}

	if namespace.Status.Phase == "" {
		namespace.Status.Phase = corev1.NamespaceActive
	}
}

func prepareNamespace(_ kinds.Context, namespace, old *corev1.Namespace) field.ErrorList {
	defaultNamespace(namespace)

	switch {
	case old != nil:
		namespace.Spec = old.Spec
	case !slices.Contains(namespace.Spec.Finalizers, corev1.FinalizerKubernetes):
		namespace.Spec.Finalizers = append(namespace.Spec.Finalizers, corev1.FinalizerKubernetes)
	}

	return nil
}

func validateNamespace(namespace, _ *corev1.Namespace) (problems field.ErrorList) {
	// Accepting another would promise a hold on the namespace that teardown does not keep.
	for i, finalizer := range namespace.Spec.Finalizers {
		if finalizer != corev1.FinalizerKubernetes && finalizer != projectv1.FinalizerOrigin {
			problems = append(problems, field.Invalid(field.NewPath("spec", "finalizers").Index(i), finalizer,
				`only "kubernetes" and "openshift.io/origin" are supported here; use metadata.finalizers to hold a namespace`))
		}
	}

	phase, when := corev1.NamespaceActive, "empty"
	if namespace.DeletionTimestamp != nil {
		phase, when = corev1.NamespaceTerminating, "not empty"
	}

	if namespace.Status.Phase != phase {
		problems = append(problems, field.Invalid(field.NewPath("status", "Phase"), namespace.Status.Phase,
			fmt.Sprintf("may only be '%s' if `deletionTimestamp` is %s", phase, when)))
	}

	return problems
}

// ReservedNames describes those that [IsReserved] matches.
const ReservedNames = `named "openshift", or starting with "openshift-", "kube-", "kubernetes-" or "harness-"`

// IsReserved reports whether only an administrator may give a namespace this name.
func IsReserved(name string) bool {
	prefix, _, hasMore := strings.Cut(name, "-")

	return prefix == "openshift" || hasMore && (prefix == "kube" || prefix == "kubernetes" || prefix == "harness")
}

func guardNamespace(ctx kinds.Context, kind *kinds.Kind, namespace, old *kinds.Object) error {
	if old == nil && rbac.IsDestinationAccount(ctx.Subject()) && IsReserved(namespace.Name) {
		return apierrors.NewForbidden(kind.GroupResource(), namespace.Name,
			errors.New("an application cannot make a namespace "+ReservedNames))
	}

	return nil
}

// furnishNamespace lets applications use a namespace that one of them has made.
func furnishNamespace(tx kinds.Transaction, namespace *kinds.Object) error {
	if !rbac.IsDestinationAccount(tx.Subject()) {
		return nil
	}

	return tx.AsSystem(func() error {
		return tx.Create(tx.Registry().Must(rbac.RoleBindings), rbac.OwnerBinding(namespace.Name))
	})
}

// PartOf is the annotation of a namespace that comes and goes with something else, which it names.
const PartOf = "decklog.io/part-of"

func terminateNamespace(ctx kinds.Context, namespace *kinds.Object) error {
	if whole := namespace.Annotations[PartOf]; whole != "" && !ctx.Subject().System {
		return apierrors.NewForbidden(corev1.Resource("namespaces"), namespace.Name,
			fmt.Errorf("this namespace is part of %s, and is deleted only along with that", whole))
	}

	if namespace.Name == metav1.NamespaceDefault || namespace.Name == metav1.NamespaceSystem {
		return apierrors.NewForbidden(corev1.Resource("namespaces"), namespace.Name,
			errors.New("this namespace may not be deleted"))
	}

	namespace.Content["status"] = document.Merge(namespace.Content["status"],
		document.Tree{"phase": string(corev1.NamespaceTerminating)})

	return nil
}
