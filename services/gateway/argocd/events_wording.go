package argocd

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/projections/history"
)

// maxFieldsTold is how many changed fields a message names.
const maxFieldsTold = 20

// telling is one thing that an event in the log did, in Argo CD's words.
type telling struct {
	reason, text string
	warns        bool
}

// tell returns what is worth telling of an event, given its object's event before it. That is nothing for a routine
// report of status. Fields are named, and their values left to the history.
func tell(registry *kinds.Registry, previous, event *events.Event) (told []telling) {
	noun := "application"
	if event.Resource == argocd.Projects {
		noun = "project"
	}

	did := func(reason, what string) {
		told = append(told, telling{reason: reason, text: event.Actor.Name + " " + what})
	}

	switch {
	case previous == nil:
		did("ResourceCreated", "created "+noun)
	case event.Type == events.DeletionRequested:
		did("ResourceDeleted", "deleted "+noun)
	case event.ErasedBy != 0 || previous.ErasedBy != 0:
		did("ResourceUpdated", "updated "+noun+", in a way that has been erased")
	default:
		before, after := gjson.ParseBytes(previous.Body), gjson.ParseBytes(event.Body)

		if fields := changedFields(registry, previous, event); fields != "" {
			did("ResourceUpdated", "updated "+noun+" spec: "+fields)
		}

		if operation := after.Get("operation"); operation.Exists() && !before.Get("operation").Exists() {
			did("OperationStarted", initiated(event.Type, operation.Get("sync")))
		}

		if event.Type == argocd.TerminationRequested || event.Type == argocd.SyncWithdrawn {
			did("ResourceUpdated", "terminated running operation")
		}

		told = append(told, observed(before.Get("status"), after.Get("status"))...)
	}

	return told
}

func changedFields(registry *kinds.Registry, previous, event *events.Event) string {
	entry, _ := history.Filter{Kinds: registry}.Entry(previous, event)

	var paths []string

	for _, change := range entry.Changes {
		if !strings.HasPrefix(change.Path, "operation") {
			paths = append(paths, change.Path)
		}
	}

	if len(paths) > maxFieldsTold {
		paths = append(paths[:maxFieldsTold], fmt.Sprintf("and %d more", len(paths)-maxFieldsTold))
	}

	return strings.Join(paths, ", ")
}

func initiated(intent events.Type, sync gjson.Result) string {
	what := "sync"

	switch {
	case intent == argocd.RollbackRequested:
		what = "rollback"
	case sync.Get("resources.0").Exists():
		what = "partial sync"
	}

	if sync.Get("manifests.0").Exists() {
		return "initiated " + what + " locally"
	}

	return "initiated " + what + " to " + revisionsIn(sync)
}

func revisionsIn(sync gjson.Result) string {
	return cmp.Or(strings.Join(kinds.Strings(sync.Get("revisions")), ","), sync.Get("revision").Str, "HEAD")
}

// observed tells how an application's status has moved on.
func observed(before, after gjson.Result) (told []telling) {
	if state := after.Get("operationState"); state.Get("finishedAt").Exists() &&
		state.Get("finishedAt").Str != before.Get("operationState.finishedAt").Str {
		synced, outcome := state.Get("syncResult"), "succeeded"
		if !synced.Exists() {
			synced = state.Get("operation.sync")
		}

		failed := state.Get("phase").Str != "Succeeded"
		if failed {
			outcome = "failed: " + state.Get("message").Str
		}

		told = append(told, telling{"OperationCompleted", "Sync operation to " + revisionsIn(synced) + " " + outcome, failed})
	}

	for _, aspect := range []string{"sync", "health"} {
		if was, is := before.Get(aspect+".status").Str, after.Get(aspect+".status").Str; was != is {
			told = append(told, telling{reason: "ResourceUpdated", text: fmt.Sprintf("Updated %s status: %s -> %s", aspect, was, is)})
		}
	}

	return told
}
