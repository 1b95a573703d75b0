package core

import (
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

func leaseKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: coordinationv1.SchemeGroupVersion.WithKind("Lease"),
		Plural:           "leases",
		Namespaced:       true,
		Schema:           typed.New(typed.Rules[coordinationv1.Lease]{Validate: validateLease, AnyFinalizer: true}),
		Columns: []kinds.Column{
			kinds.NameColumn(),
			kinds.TextColumn("Holder", "Who holds the lease.", "spec.holderIdentity", ""),
			kinds.AgeColumn(),
		},
		// Leader election depends on every replace being conditional.
		RequiresVersion:  true,
		CreatesOnReplace: true,
	}
}

func validateLease(lease, _ *coordinationv1.Lease) field.ErrorList {
	path, seconds := field.NewPath("spec"), ptr.Deref(lease.Spec.LeaseDurationSeconds, 1)

	return slices.Concat(
		typed.If(seconds <= 0, field.Invalid(path.Child("leaseDurationSeconds"), seconds, "must be greater than 0")),
		typed.NonNegative(path.Child("leaseTransitions"), ptr.Deref(lease.Spec.LeaseTransitions, 0)),
	)
}
