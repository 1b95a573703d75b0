package core

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
	"github.com/decklog/decklog/kinds/workload"
)

func claimKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"),
		Plural:           "persistentvolumeclaims",
		ShortNames:       []string{"pvc"},
		Namespaced:       true,
		Schema: typed.New(typed.Rules[corev1.PersistentVolumeClaim]{
			Default: defaultClaim, Prepare: prepareClaim, Validate: validateClaim,
		}),
		HasStatus:      true,
		StatusMetadata: kinds.BookkeepingAndLabels,
		Columns: []kinds.Column{
			kinds.NameColumn(),
			kinds.StringColumn("Status", "Whether a volume is bound.", claimPhaseCell),
			kinds.TextColumn("Volume", "The volume that is bound.", "spec.volumeName", ""),
			kinds.StringColumn("Capacity", "The size of that volume.", ofVolume(capacityCell)),
			kinds.StringColumn("Access Modes", "How that volume can be mounted.", ofVolume(accessModesCell)),
			kinds.TextColumn("StorageClass", "The class of storage that is asked for.",
				`[metadata.annotations.volume\.beta\.kubernetes\.io/storage-class,spec.storageClassName].0`, ""),
			kinds.TextColumn("VolumeAttributesClass", "The class of attributes that is asked for.",
				"spec.volumeAttributesClassName", "<unset>"),
			kinds.AgeColumn(),
			kinds.TextColumn("VolumeMode", "Filesystem or Block.", "spec.volumeMode", "<unset>").Wide(),
		},
		DeleteReturnsObject: true,
	}
}

func claimPhaseCell(record *kinds.Record) string {
	if record.Deleting {
		return "Terminating"
	}

	return record.Get("status.phase").Str
}

// ofVolume leaves a cell empty while the claim names no volume.
func ofVolume(cell func(*kinds.Record) string) func(*kinds.Record) string {
	return func(record *kinds.Record) string {
		if record.Get("spec.volumeName").Str == "" {
			return ""
		}

		return cell(record)
	}
}

func capacityCell(record *kinds.Record) string {
	return record.Get(`[status.capacity.storage,!"0"].0`).Str
}

func accessModesCell(record *kinds.Record) string {
	modes := kinds.Strings(record.Get("status.accessModes"))

	var shown []string

	for _, known := range []struct{ mode, short string }{
		{"ReadWriteOnce", "RWO"}, {"ReadOnlyMany", "ROX"}, {"ReadWriteMany", "RWX"}, {"ReadWriteOncePod", "RWOP"},
	} {
		if slices.Contains(modes, known.mode) {
			shown = append(shown, known.short)
		}
	}

	return strings.Join(shown, ",")
}

func defaultClaim(claim *corev1.PersistentVolumeClaim) {
	workload.DefaultClaim(&claim.Spec)
	workload.RoundQuantities(claim.Status.Capacity, claim.Status.AllocatedResources)
	typed.Fill(&claim.Status.Phase, corev1.ClaimPending)
}

// prepareClaim states the source of the data in both of the fields for it, where the older one can hold it.
func prepareClaim(_ kinds.Context, claim, _ *corev1.PersistentVolumeClaim) field.ErrorList {
	spec := &claim.Spec

	if source := spec.DataSource; source != nil {
		typed.Fill(&spec.DataSourceRef,
			&corev1.TypedObjectReference{APIGroup: source.APIGroup, Kind: source.Kind, Name: source.Name})
	}

	if source := spec.DataSourceRef; source != nil && source.Namespace == nil {
		typed.Fill(&spec.DataSource,
			&corev1.TypedLocalObjectReference{APIGroup: source.APIGroup, Kind: source.Kind, Name: source.Name})
	}

	// A create has its status reset after the defaults were filled in.
	typed.Fill(&claim.Status.Phase, corev1.ClaimPending)

	return nil
}

func validateClaim(claim, old *corev1.PersistentVolumeClaim) field.ErrorList {
	path := field.NewPath("spec")

	problems := workload.ValidateClaim(path, &claim.Spec)
	if old == nil {
		return problems
	}

	for name, amount := range claim.Status.Capacity {
		problems = append(problems, typed.If(amount.Sign() < 0, field.Invalid(
			field.NewPath("status", "capacity").Key(string(name)), amount.String(), "must be greater than or equal to 0"))...)
	}

	problems = append(problems,
		apivalidation.ValidateImmutableField(claim.Spec.VolumeMode, old.Spec.VolumeMode, field.NewPath("volumeMode"))...)

	// allowed is the old spec with the changes that may be made to it.
	allowed := old.Spec.DeepCopy()
	typed.Fill(&allowed.VolumeName, claim.Spec.VolumeName)
	typed.Fill(&allowed.StorageClassName, claim.Spec.StorageClassName)

	if old.Status.Phase == corev1.ClaimBound {
		allowed.Resources.Requests = claim.Spec.Resources.Requests
		allowed.VolumeAttributesClassName = claim.Spec.VolumeAttributesClassName
	}

	size := claim.Spec.Resources.Requests.Storage()

	return slices.Concat(
		problems,
		typed.If(!equality.Semantic.DeepEqual(&claim.Spec, allowed), field.Forbidden(path,
			"spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims")),
		typed.If(size.Cmp(*old.Spec.Resources.Requests.Storage()) < 0 && size.Cmp(*old.Status.Capacity.Storage()) <= 0,
			field.Forbidden(path.Child("resources", "requests", "storage"), "field can not be less than status.capacity")),
	)
}
