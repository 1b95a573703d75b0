package argocd

import (
	"strings"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/refuse"
)

// LiveAccess is something that is done to what an application has in its cluster. It takes a verb on the application,
// and a project's role must also have a policy for the very thing, as in Argo CD.
type LiveAccess struct {
	Verb string

	resource, action string
}

// ReadLogs is the access to pods' logs.
var ReadLogs = LiveAccess{"get", "logs", "get"}

// ChangeLive returns the access by which an object is patched, with the verb "update", or deleted.
func ChangeLive(verb string, to message.ResourceRef) LiveAccess {
	return LiveAccess{verb, "applications", strings.Join([]string{verb, to.Group, to.Kind, to.Namespace, to.Name}, "/")}
}

// ActOnLive returns the access by which an action is run.
func ActOnLive(action string, on message.ResourceRef) LiveAccess {
	return LiveAccess{"update", "applications", strings.Join([]string{"action", on.Group, on.Kind, action}, "/")}
}

// Authorize returns nil if a reader who has the verb on an application has the rest of the access too.
func (a LiveAccess) Authorize(reader kinds.Reader, key events.Key, project string) error {
	if a.action == "" || rbac.Allows(reader, accessTo(Applications, a.Verb, key)) {
		return nil
	}

	refusal := refuse.Forbiddenf("%v: %s, %s", ErrDenied, a.resource, a.action)

	held := rolesFor(reader, key.Namespace, project)
	if held == nil {
		return refusal
	}

	verdict := refusal

	for _, policy := range held.policies {
		switch {
		case policy.resource != a.resource, !Matches(policy.action, a.action),
			!policy.names(key.Namespace, key.Name, key.Namespace == held.project.Metadata.Namespace):
		case policy.allows:
			verdict = nil
		default:
			return refusal
		}
	}

	return verdict
}
