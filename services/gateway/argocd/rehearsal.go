package argocd

import (
	"errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/services/gateway/agents"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// Some writes are put to the agent before they are sent. Each is rehearsed first, and the agent is asked only about what
// the handler would store. So it connects to nothing for a caller who is not authorized, or that a project forbids.

// rehearse returns the objects that a command would write, by resource. There are none if the control namespace has no
// agent, if nothing would change, or if the command would be refused, which is left for the handler to say.
func rehearse(call *pipeline.Call, control string, command events.Command) map[string][]*kinds.Record {
	if !call.Serves(control) {
		return nil
	}

	command.Version = call.Store.Registry().Must(command.Target.Resource).Version

	decision, err := call.Rehearse(command)
	if err != nil || decision.Outcome.Refusal != nil {
		return nil
	}

	written := map[string][]*kinds.Record{}
	for _, event := range decision.Events {
		written[event.Resource] = append(written[event.Resource], &kinds.Record{Key: event.Key, UID: event.UID, JSON: event.Body})
	}

	return written
}

// Validate refuses a write of an application whose cluster cannot be reached or, unless skipsSources says so of the
// result, whose sources cannot be rendered.
func Validate(call *pipeline.Call, command events.Command, skipsSources func(*kinds.Record) bool) error {
	control := argocd.ControlNamespace(call.Snapshot, command.Target.Namespace)

	// What is being deleted is never rendered again, and a write may be all that lets it go.
	if live := call.Snapshot.Get(command.Target); live != nil && live.Deleting {
		return nil
	}

	written := rehearse(call, control, command)

	versions := written[argocd.Applications]
	if versions == nil {
		return nil
	}

	result := versions[len(versions)-1]
	request := link.Validation{Application: application{result.JSON}, SkipSources: skipsSources != nil && skipsSources(result)}

	for _, project := range written[argocd.Projects] {
		if project.Key.Name == argocd.ProjectNameOf(result) {
			request.Project = [][]byte{project.JSON}
		}
	}

	return checkWithAgent(call, control, link.Validate, request)
}

// Resolve returns what the revisions of a sync stand for just now, or nothing if there is no agent to say.
func Resolve(call *pipeline.Call, sync events.Command) (resolved []argocd.ResolvedRevision, err error) {
	control := argocd.ControlNamespace(call.Snapshot, sync.Target.Namespace)

	written := rehearse(call, control, sync)[argocd.Applications]
	if written == nil {
		return nil, nil
	}

	result, err := argocd.ApplicationOf(written[0])
	if err != nil {
		return nil, err
	}

	named := argocd.NamedRevisions(result.Operation.Sync)
	if named == nil {
		return nil, nil
	}

	commits, err := decoded(askAbout(call.Request().Context(), call, control, written[0], link.Resolve, named))
	if errors.Is(err, agents.ErrNoAgent) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}

	for i := range min(len(named), len(*commits)) {
		resolved = append(resolved, argocd.ResolvedRevision{Named: named[i], To: (*commits)[i]})
	}

	return resolved, nil
}

// TestConnection refuses a command that registers a repository or a cluster which the agent cannot reach.
func TestConnection(call *pipeline.Call, control string, command events.Command) (err error) {
	for _, secret := range rehearse(call, control, command)["secrets"] {
		store := argocd.Store{Namespace: control, Type: argocd.SecretType(labelOf(secret, argocd.SecretTypeLabel))}

		switch store.Type {
		case argocd.RepositorySecret, argocd.WriteRepositorySecret:
			whole, _ := store.RepositoryIn(secret)
			err = checkWithAgent(call, control, link.TestRepository, whole)
		case argocd.ClusterSecret:
			whole, _ := store.ClusterIn(secret)
			err = checkWithAgent(call, control, link.TestCluster, whole)
		default: // a template has nothing to connect to
		}

		if err != nil {
			return err
		}
	}

	return nil
}

func labelOf(record *kinds.Record, name string) string {
	return record.Get("metadata.labels").Map()[name].Str
}
