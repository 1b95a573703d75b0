package harness

import (
	"math"

	"github.com/go-json-experiment/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/rbac"
)

// ApplicationAction is the command of each of Harness's writes to an Application. It takes an [ApplicationRequest].
const ApplicationAction events.Action = "harness"

// ApplicationRequest is what that command takes beside its payload.
type ApplicationRequest struct {
	// Step is one of Argo CD's actions, and says what the payload is.
	Step events.Action `json:"step"`
	// Of Beside, every step reads the scope and the agent. The others are for a create or an update, and ksonnet is
	// for a new spec too.
	Beside Beside `json:"beside"`

	// Upsert lets a create replace an application that differs.
	Upsert bool `json:"upsert,omitzero"`
	// Validate asks for the checks that stand in for rendering, and that identifiers agree with the spec.
	Validate bool `json:"validate,omitzero"`

	// Options are for the steps that Argo CD's action takes as they are: a delete, a sync and a rollback.
	Options argocd.ApplicationOptions `json:"options,omitzero"`
}

// CommandFor returns the command for an application of an agent, with a payload in JSON.
func (r *ApplicationRequest) CommandFor(agent Agent, name string, payload []byte) (events.Command, error) {
	particular, err := document.Encode(r)

	return events.Command{
		Action: ApplicationAction, Target: agent.ApplicationKey(name), MediaType: document.JSON, Payload: payload,
		Options: events.Options{FieldManager: "harness", Particular: string(particular)},
	}, err
}

// Verb is what the request takes the right to do, at the least.
func (r *ApplicationRequest) Verb() string {
	if r.Step == argocd.Upsert {
		return "create"
	}

	return argocd.VerbOf[r.Step]
}

// ServeApplications gives [ApplicationAction] to the Application among Argo CD's kinds, and returns them.
func ServeApplications(argo []*kinds.Kind) []*kinds.Kind {
	for _, kind := range argo {
		if kind.Resource() == argocd.Applications {
			kind.Actions[ApplicationAction] = &kinds.Action{Open: true, Decide: decideApplication}
		}
	}

	return argo
}

// ApplicationKey returns where the agent's application of a name is.
func (a Agent) ApplicationKey(name string) events.Key {
	return events.Key{Resource: argocd.Applications, Namespace: a.Namespace, Name: name}
}

// ApplicationAgent returns the agent through which the reader may apply a verb to the applications of a project.
func ApplicationAgent(reader kinds.Reader, verb string, scope Scope, reference string) (Agent, error) {
	if err := scope.RequireProject(); err != nil {
		return Agent{}, err
	}

	return AgentWithin(reader, verb, scope, reference)
}

// AgentWithin is [ApplicationAgent] for the applications of every project within a scope.
func AgentWithin(reader kinds.Reader, verb string, scope Scope, reference string) (Agent, error) {
	return enter(reader, verb, argocd.Applications, Address{Identity{Scope: scope}, reference})
}

// Application returns the agent's application of a name, if it is in a project. One of another project is as missing.
func (a Agent) Application(view kinds.View, scope Scope, name string) (*kinds.Record, error) {
	if found := view.Get(a.ApplicationKey(name)); found != nil {
		if owner, mapped := a.ScopeOf(view, string(*kinds.Derived(found, projectOf))); mapped && owner == scope {
			return found, nil
		}
	}

	return nil, notFound("application", name, scope)
}

// projectName is kept with an application, since finding it takes a pass over all the metadata.
type projectName string

func projectOf(application *kinds.Record) *projectName {
	return new(projectName(argocd.ProjectNameOf(application)))
}

// Within returns a function that reports whether an application of the agent's is in a scope. It is for one goroutine.
func (a Agent) Within(view kinds.View, scope Scope) func(*kinds.Record) bool {
	mapped := sets.New(a.ArgoProjects(view, scope)...)

	return func(application *kinds.Record) bool { return mapped.Has(argocd.ProjectNameOf(application)) }
}

// WatchableSince returns a position from which the reader has been able, without a break, to watch an application that
// is in a scope.
func (a Agent) WatchableSince(reader kinds.Reader, scope Scope, application *kinds.Record) events.Position {
	access, granted := accessTo("watch", argocd.Applications), events.Position(math.MaxInt64)

	for _, holder := range scope.lineage() {
		if access.Namespace = holder.Namespace(); rbac.Allows(reader, access) {
			granted = min(granted, rbac.Since(reader, access))
		}
	}

	return max(granted, reader.Get(a.mappingKey(argocd.ProjectNameOf(application))).Position)
}

// HistoryFloor returns the earliest position at which the reader may see the applications of a project, or the refusal.
func HistoryFloor(reader kinds.Reader, scope Scope) (events.Position, error) {
	if err := Authorize(reader, kinds.HistoryVerb, argocd.Applications, scope); err != nil {
		return 0, err
	}

	access, earliest := accessTo("get", argocd.Applications), events.Position(math.MaxInt64)

	for _, holder := range scope.lineage() {
		access.Namespace = holder.Namespace()

		if floor, err := rbac.HistoryFloor(reader, access); err == nil {
			earliest = min(earliest, floor)
		}
	}

	return earliest, nil
}

// applicationCommand is one [ApplicationAction] being decided.
type applicationCommand struct {
	kinds.Transaction
	ApplicationRequest

	kind  *kinds.Kind
	scope Scope
	agent Agent
	// record is the project's application of the target's name. A create may have none.
	record *kinds.Record
}

// decideApplication writes with decklog's rights, since a project's members have none in the agent's namespace.
func decideApplication(tx kinds.Transaction, kind *kinds.Kind) (err error) {
	c, target := &applicationCommand{Transaction: tx, kind: kind}, tx.Command().Target

	if err := json.Unmarshal([]byte(tx.Command().Options.Particular), &c.ApplicationRequest); err != nil {
		return err
	}

	c.scope = c.Beside.Scope

	if c.agent, err = ApplicationAgent(tx, c.Verb(), c.scope, c.Beside.Agent); err != nil {
		return err
	} else if c.agent.Namespace != target.Namespace {
		return argocd.FailedPrecondition("the agent was replaced meanwhile; try again")
	}

	if c.record, err = c.agent.Application(tx, c.scope, target.Name); err != nil && c.Step != argocd.Upsert {
		return err
	}

	if verb := c.furtherVerb(); verb != "" {
		if err := Authorize(c, verb, argocd.Applications, c.scope); err != nil {
			return err
		}
	}

	if err := tx.AsSystem(c.decide); err != nil || c.Step != argocd.Sync && c.Step != argocd.Rollback {
		return err
	}

	// Whether a sync takes the right to override shows only in the operation that it has come to.
	overrides, err := argocd.Overrides(tx, tx.Get(target), c.Step)
	if overrides {
		return Authorize(tx, argocd.OverrideVerb, argocd.Applications, c.scope)
	}

	return err
}

// furtherVerb is the right, if any, that the state adds to the step's own.
func (c *applicationCommand) furtherVerb() string {
	switch {
	case c.Step == argocd.Upsert && c.record != nil && c.Upsert:
		return "update"
	case c.Step == argocd.Upsert && c.record != nil, c.Step == argocd.Sync, c.Step == argocd.Rollback:
		return "get" // the reply shows the application
	default:
		return ""
	}
}

func (c *applicationCommand) decide() error {
	switch c.Step {
	case argocd.Upsert, argocd.Update, argocd.UpdateSpec, argocd.Amend:
		return c.write()
	default:
		return c.Options.Decide(c.Transaction, c.kind, c.Step)
	}
}
