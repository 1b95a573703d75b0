package history

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/argocd"
)

// Sync is where the sync of an application stood after an agent's report.
type Sync struct {
	Phase   string `json:"phase"`
	Message string `json:"message,omitzero"`
	// Manifests has the digest of what each attempt applied.
	Manifests []string `json:"manifests,omitempty"`
}

var syncEvents = []events.Type{argocd.SyncStarted, argocd.SyncProgressed, argocd.SyncSucceeded, argocd.SyncFailed}

// syncOf returns nil unless an event is such a report.
func syncOf(event *events.Event) *Sync {
	if event.Resource != argocd.Applications || event.Sealed || !slices.Contains(syncEvents, event.Type) {
		return nil
	}

	state := gjson.GetBytes(event.Body, "status.operationState")

	return &Sync{
		Phase: state.Get("phase").Str, Message: state.Get("message").Str, Manifests: argocd.ManifestDigests(event.Body),
	}
}
