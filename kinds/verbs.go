package kinds

import (
	"slices"

	"github.com/decklog/decklog/events"
)

// Verbs lists what clients may do with the kind's objects.
func (k *Kind) Verbs() []string {
	switch {
	case k.Hidden:
		return nil
	case k.OnlyVerbs != nil:
		return k.OnlyVerbs
	case k.AlwaysEmpty:
		return []string{"get", "list", "watch"}
	case k.Unstored:
		return []string{"create"}
	case k.Virtual != nil || k.IsNamespace:
		return allButDeleteCollection
	default:
		return allVerbs
	}
}

var (
	allVerbs               = []string{"create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"}
	allButDeleteCollection = []string{"create", "delete", "get", "list", "patch", "update", "watch"}
)

// IsStored reports whether objects of the kind are in the log.
func (k *Kind) IsStored() bool { return !k.AlwaysEmpty && !k.Unstored && k.Virtual == nil }

// IsRestorable reports whether an object may be put back as it once stood. Not so a credential, nor anything else
// that clients cannot plainly create and replace, unless its kind has [Kind.RestoreVerbs].
func (k *Kind) IsRestorable() bool {
	return k.IsStored() && !k.Credential && k.Expires == nil && k.Restores("create") && k.Restores("update") &&
		k.Actions[events.Create] == nil && k.Actions[events.Replace] == nil && !events.IsFleeting(k.Resource())
}

// Restores reports whether a restore may apply a verb to the kind's objects.
func (k *Kind) Restores(verb string) bool {
	return k.Offers(verb, "") || slices.Contains(k.RestoreVerbs, verb)
}

// The subresources that a kind can declare.
const (
	StatusSubresource = "status"
	ScaleSubresource  = "scale"
)

// Serves reports whether the kind has a subresource. The empty name stands for the object itself.
func (k *Kind) Serves(subresource string) bool {
	return subresource == "" || subresource == StatusSubresource && k.HasStatus ||
		subresource == ScaleSubresource && k.Scale != nil || k.Requests[subresource] != nil
}

// Offers reports whether a verb applies to the kind's objects, or to one of their subresources.
func (k *Kind) Offers(verb, subresource string) bool {
	switch {
	case subresource == "":
		return slices.Contains(k.Verbs(), verb)
	case k.Action(events.Replace, subresource) != nil:
		return verb == "update"
	case k.Requests[subresource] != nil:
		return verb == "create"
	default:
		return verb == "get" || verb == "update" || verb == "patch"
	}
}

// Action returns what the kind itself does with a command, or nil if it leaves that to the engine.
func (k *Kind) Action(name events.Action, subresource string) *Action {
	if subresource == "" {
		return k.Actions[name]
	}

	if request := k.Requests[subresource]; request != nil {
		return request.Actions[name]
	}

	return nil
}
