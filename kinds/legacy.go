package kinds

import "k8s.io/apimachinery/pkg/util/strategicpatch"

// LegacyForm is the older form in which a command that is marked as legacy states its object. Only the modern form
// is stored. The conversion cannot be left to the gateway, since it depends on the object as it stands.
type LegacyForm interface {
	// Read turns what was sent into the modern form, in place.
	Read(kind *Kind, object *Object, change LegacyChange) error
	// Show returns a stored object as a legacy client reads it, which is what its patch is written against.
	Show(kind *Kind, object *Object) (*Object, error)
	// Merging teaches a strategic merge patch the fields that only the legacy form has.
	Merging(modern strategicpatch.LookupPatchMeta) strategicpatch.LookupPatchMeta
	// RequiresVersion reports whether a legacy replace must name a resourceVersion.
	RequiresVersion(kind *Kind) bool
	// Preserve has a modern replace keep what only legacy clients know of.
	Preserve(kind *Kind, object, old *Object)
}

// LegacyChange is a write that came by the legacy path.
type LegacyChange struct {
	// Before is the object that is being changed, or nil.
	Before *Record
	// Patched means that what was sent is the result of a patch, so that a missing field has been removed.
	Patched bool
}

// WithLegacy gives a registry that is not yet in use a legacy form, and returns it.
func (r *Registry) WithLegacy(form LegacyForm) *Registry {
	r.legacy, r.past.legacy = form, form

	return r
}

// Legacy returns nil if the registry's kinds have only one form. It then takes no legacy command.
func (r *Registry) Legacy() LegacyForm { return r.legacy }
