package argocd

import (
	"cmp"

	"github.com/go-json-experiment/json"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/refuse"
)

// The actions on an application. Each takes [ApplicationOptions].
const (
	// Upsert is Argo CD's create. Repeating it changes nothing.
	Upsert events.Action = "upsert"
	// Update replaces spec, labels, annotations and finalizers with those of the payload.
	Update events.Action = "update"
	// UpdateSpec takes only the spec of the payload, which is an application too.
	UpdateSpec events.Action = "update-spec"
	// Amend is an update by a JSON patch or a merge patch, as the media type says.
	Amend events.Action = "amend"
	// Remove deletes an application, and by default what it has deployed.
	Remove events.Action = "remove"
	// Sync takes a [message.ApplicationSyncRequest].
	Sync events.Action = "sync"
	// Rollback takes a [message.ApplicationRollbackRequest].
	Rollback events.Action = "rollback"
	// Terminate stops the sync that is running, or withdraws one that has not begun.
	Terminate events.Action = "terminate"
)

// Their events, where no type that every kind has says it.
const (
	Upserted             events.Type = "Upserted"
	CascadeChosen        events.Type = "CascadeChosen"
	SyncRequested        events.Type = "SyncRequested"
	RollbackRequested    events.Type = "RollbackRequested"
	TerminationRequested events.Type = "TerminationRequested"
	SyncWithdrawn        events.Type = "SyncWithdrawn"
)

// ApplicationOptions are what an action takes beside its payload.
type ApplicationOptions struct {
	// Project, if set, is the one that the application must be in.
	Project string `json:"project,omitzero"`
	// Overwrite lets an upsert change an application that differs.
	Overwrite bool `json:"overwrite,omitzero"`
	// SkipValidation leaves out the checks that stand in for rendering.
	SkipValidation bool `json:"skipValidation,omitzero"`
	// Base is the application at the resourceVersion in an update's payload. Without it, that version must be the
	// latest or the update must change nothing. A sync that has one is refused unless the spec is still the same.
	Base message.JSON[message.Application] `json:"base,omitzero"`

	// Resolved are what an agent has said of a sync's revisions. Any other is recorded as it is named.
	Resolved []ResolvedRevision `json:"resolved,omitzero"`
	// Recalled is the sync that a rollback names, if the gateway has had to find it in the log.
	Recalled *message.Deployment `json:"recalled,omitzero"`

	// Orphan has a removal leave what was deployed.
	Orphan bool `json:"orphan,omitzero"`
	// Propagation is how that is deleted otherwise: "foreground", the default, or "background".
	Propagation string `json:"propagation,omitzero"`
	// DropFinalizers has a removal begin by taking away all that the application has.
	DropFinalizers bool `json:"dropFinalizers,omitzero"`
}

// CommandFor returns the command for an action on an application, with a payload in JSON.
func (o ApplicationOptions) CommandFor(action events.Action, application events.Key, payload []byte) events.Command {
	particular, _ := document.Encode(&o) // a base is stored JSON, and any strings can be encoded

	return events.Command{
		Action: action, Target: application, MediaType: document.JSON, Payload: payload,
		Options: events.Options{FieldManager: "argocd-server", Particular: string(particular)},
	}
}

// applicationCommand is one of those commands being decided.
type applicationCommand struct {
	kinds.Transaction
	ApplicationOptions

	kind *kinds.Kind
	// record and live are the application that the command is for. An upsert may have none.
	record *kinds.Record
	live   *kinds.Object
}

var applicationSteps = map[events.Action]func(*applicationCommand) error{
	Upsert:     (*applicationCommand).upsert,
	Update:     (*applicationCommand).update,
	UpdateSpec: (*applicationCommand).updateSpec,
	Amend:      (*applicationCommand).amend,
	Remove:     (*applicationCommand).remove,
	Sync:       (*applicationCommand).sync,
	Rollback:   (*applicationCommand).rollback,
	Terminate:  (*applicationCommand).terminate,
}

// VerbOf is what each action on an existing application takes the right to do.
var VerbOf = map[events.Action]string{
	Update: "update", UpdateSpec: "update", Amend: "update", Remove: "delete",
	Sync: SyncVerb, Rollback: SyncVerb, Terminate: SyncVerb,
}

// applicationActions are open, since who may send one depends on the application's project.
func applicationActions() map[events.Action]*kinds.Action {
	actions := map[events.Action]*kinds.Action{Reported: {Open: true, Decide: decideReport}}

	for name := range applicationSteps {
		actions[name] = &kinds.Action{Open: true, Decide: func(tx kinds.Transaction, kind *kinds.Kind) error {
			var options ApplicationOptions
			if err := json.Unmarshal([]byte(cmp.Or(tx.Command().Options.Particular, "{}")), &options); err != nil {
				return err
			}

			return options.Decide(tx, kind, name)
		}}
	}

	return actions
}

// Decide takes one of the actions, on the command's target and with its payload.
func (o ApplicationOptions) Decide(tx kinds.Transaction, kind *kinds.Kind, action events.Action) error {
	c := &applicationCommand{Transaction: tx, ApplicationOptions: o, kind: kind}

	if action != Upsert {
		if err := c.open(VerbOf[action], tx.Command().Target); err != nil {
			return err
		}
	}

	return applicationSteps[action](c)
}

func (c *applicationCommand) open(verb string, key events.Key) (err error) {
	c.record = c.Get(key)
	if err = Reach(c, verb, key, c.Project, c.record); err == nil {
		c.live, err = c.kind.Decode(c.record)
	}

	return err
}

// ErrDenied is the one answer to whoever may not know whether an application exists.
var ErrDenied = refuse.Forbiddenf("permission denied")

// Reach returns nil if there is an application, in the project if one is named, to which the reader may apply a verb.
// That there is none is told only to a reader who names a project in which it would have been allowed.
func Reach(reader kinds.Reader, verb string, key events.Key, project string, found *kinds.Record) error {
	if found == nil || project != "" && project != ProjectNameOf(found) {
		if project == "" || Authorize(reader, verb, key, project) != nil {
			return ErrDenied
		}

		return refuse.NotFoundf("%s %q not found", key.Resource, key.Name)
	}

	refusal := Authorize(reader, verb, key, ProjectNameOf(found))
	if refusal != nil && Authorize(reader, "get", key, ProjectNameOf(found)) != nil {
		return ErrDenied
	}

	return explained(refusal)
}

// explained begins a refusal as Argo CD's clients expect it to.
func explained(refusal error) error {
	if refusal == nil {
		return nil
	}

	return refuse.Forbiddenf("%v: %v", ErrDenied, refusal)
}

// ProjectNameOf returns the name of an application's project.
func ProjectNameOf(application *kinds.Record) string {
	return cmp.Or(application.Get("spec.project").Str, DefaultProject)
}

// ApplicationOf returns a stored application as a message.
func ApplicationOf(record *kinds.Record) (*message.Application, error) {
	return message.JSON[message.Application]{record.JSON}.Decode()
}
