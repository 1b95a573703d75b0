package argocd

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/rbac"
)

// Reported is the action by which an agent writes to an application. It takes a [Report].
const Reported events.Action = "report"

// The events that come of it.
const (
	Compared       events.Type = "Compared"
	SyncStarted    events.Type = "SyncStarted"
	SyncProgressed events.Type = "SyncProgressed"
	SyncSucceeded  events.Type = "SyncSucceeded"
	SyncFailed     events.Type = "SyncFailed"
)

const (
	// RefreshAnnotation asks the agent to look at the source again: "hard", or anything else. The agent takes it away.
	RefreshAnnotation = "argocd.argoproj.io/refresh"
	// ManifestsInfo names the entries of status.operationState.operation.info that hold the digest of what a sync applied.
	ManifestsInfo = "decklog.io/manifests"

	defaultHistoryLimit = 10
)

// Report is what an agent has to say of an application. It is merged with whatever others have written meanwhile, so
// that the record of a finished step is never lost to a conflict.
type Report struct {
	UID string `json:"uid"`
	// Observed replaces the status, but for its history and the state of its operation.
	Observed *message.ApplicationStatus `json:"observed,omitzero"`
	// State is that of the sync under way. One that has finished ends the operation.
	State *message.OperationState `json:"state,omitzero"`
	// Begins means that State is the first of the operation that the application has.
	Begins bool `json:"begins,omitzero"`
	// Automates, with Begins, has the agent order that operation itself. It is the version which called for one.
	Automates events.Position `json:"automates,omitzero"`

	// Hold and Release add and remove finalizers of the agent's own.
	Hold    []string `json:"hold,omitzero"`
	Release []string `json:"release,omitzero"`
	// Refreshed takes away the [RefreshAnnotation].
	Refreshed bool `json:"refreshed,omitzero"`
}

// AuthorizeAgent returns nil if the reader may act as the agent of a control namespace.
func AuthorizeAgent(reader kinds.Reader, controlNamespace string) error {
	return rbac.Authorize(reader, kinds.Access{Verb: "serve", Group: Group, Resource: "agents", Namespace: controlNamespace})
}

// IsServed reports whether an application is the business of a control namespace's agent. One in another namespace
// is only if its project admits it, or else anyone who can make a namespace would have the agent's rights.
func IsServed(view kinds.View, controlNamespace string, application *kinds.Record) bool {
	namespace := application.Key.Namespace
	if ControlNamespace(view, namespace) != controlNamespace {
		return false
	}

	if namespace == controlNamespace {
		return true
	}

	project := view.Get(ProjectKey(controlNamespace, ProjectNameOf(application)))

	return project != nil && isOpenTo(kinds.Parsed[message.Project](project), namespace)
}

var errOvertaken = errors.New("the application has changed since its agent looked")

func decideReport(tx kinds.Transaction, kind *kinds.Kind) error {
	key := tx.Command().Target
	control, record := ControlNamespace(tx, key.Namespace), tx.Get(key)

	if AuthorizeAgent(tx, control) != nil {
		return ErrDenied
	}

	var report Report
	if err := json.Unmarshal(tx.Command().Payload, &report); err != nil {
		return apierrors.NewBadRequest("cannot read the report: " + err.Error())
	}

	if record == nil || record.UID != report.UID || !IsServed(tx, control, record) {
		return apierrors.NewNotFound(kind.GroupResource(), key.Name)
	}

	live, err := kind.Decode(record)
	if err != nil {
		return err
	}

	updated := live.Clone()

	if err := report.apply(updated, record); errors.Is(err, errOvertaken) {
		return apierrors.NewConflict(kind.GroupResource(), key.Name, err)
	} else if err != nil {
		return err
	}

	if err := disown(updated, report.removes()); err != nil {
		return err
	}

	if report.State != nil {
		tx.Explain(describeSync(report.State))
	}

	if report.State != nil && report.Automates == 0 || record.Deleting {
		tx.Continue(record)
	}

	return tx.AsSystem(func() error { return tx.Amend(kind, updated, live, report.intent()) })
}

func (r *Report) apply(application *kinds.Object, stored *kinds.Record) error {
	if err := r.applyMetadata(application); err != nil {
		return err
	}

	status, _ := application.Content["status"].(document.Tree)
	status = maps.Collect(maps.All(status))

	if r.Observed != nil {
		observed, err := document.TreeOf(r.Observed)
		if err != nil {
			return err
		}

		maps.DeleteFunc(status, func(field string, _ document.Value) bool { return isObserved(field) })
		maps.DeleteFunc(observed, func(field string, _ document.Value) bool { return !isObserved(field) })
		maps.Copy(status, observed)
	}

	if len(status) > 0 || r.State != nil {
		application.Content["status"] = status
	}

	if r.State == nil {
		return nil
	}

	return r.applyState(application, status, stored)
}

func isObserved(statusField string) bool {
	return statusField != "history" && statusField != "operationState" && statusField != "sourceHydrator"
}

func (r *Report) applyMetadata(application *kinds.Object) error {
	if slices.ContainsFunc(slices.Concat(r.Hold, r.Release), func(name string) bool { return !IsAgentFinalizer(name) }) {
		return apierrors.NewBadRequest("an agent may add and remove only its own finalizers")
	}

	application.Finalizers = slices.DeleteFunc(slices.Clone(application.Finalizers),
		func(name string) bool { return slices.Contains(r.Release, name) })

	for _, name := range r.Hold {
		if application.DeletionTimestamp == nil && !slices.Contains(application.Finalizers, name) {
			application.Finalizers = append(application.Finalizers, name)
		}
	}

	if r.Refreshed {
		application.Annotations = maps.Clone(application.Annotations)
		delete(application.Annotations, RefreshAnnotation)
	}

	return nil
}

func (r *Report) applyState(application *kinds.Object, status document.Tree, stored *kinds.Record) error {
	current, err := ApplicationOf(stored)
	if err != nil {
		return err
	}

	if !r.follows(current, stored.Position) {
		return errOvertaken
	}

	state := *r.State
	if IsUnderWay(current) && state.FinishedAt == nil && current.Status.OperationState.Phase == PhaseTerminating {
		state.Phase = PhaseTerminating
	}

	if status["operationState"], err = document.TreeOf(&state); err != nil {
		return err
	}

	switch {
	case state.FinishedAt != nil:
		delete(application.Content, "operation")

		return appendHistory(status, current, &state)
	case r.Automates != 0:
		application.Content["operation"], err = document.TreeOf(AsOrdered(state.Operation))
	}

	return err
}

// follows reports whether the state is of the operation that the application has, or may have, just now.
func (r *Report) follows(application *message.Application, version events.Position) bool {
	last := application.Status.OperationState

	switch {
	case r.Automates != 0:
		return r.Begins && application.Operation == nil && version == r.Automates
	case application.Operation == nil: // it was taken away, and all that is left is to say so
		return last != nil && last.FinishedAt == nil && r.State.FinishedAt != nil && last.StartedAt.Equal(&r.State.StartedAt)
	case !IsOf(r.State, application.Operation):
		return false
	case r.Begins:
		return !IsUnderWay(application)
	default:
		return IsUnderWay(application) && last.StartedAt.Equal(&r.State.StartedAt)
	}
}

// appendHistory notes a sync that deployed the whole application.
func appendHistory(status document.Tree, application *message.Application, state *message.OperationState) error {
	sync, result := state.Operation.Sync, state.SyncResult
	if state.Phase != PhaseSucceeded || sync == nil || result == nil || sync.DryRun || len(sync.Resources) > 0 {
		return nil
	}

	deployment := message.Deployment{
		Revision: result.Revision, Revisions: result.Revisions, Source: result.Source, Sources: result.Sources,
		DeployStartedAt: &state.StartedAt, DeployedAt: *state.FinishedAt, InitiatedBy: state.Operation.InitiatedBy,
	}

	if past := application.Status.History; len(past) > 0 {
		deployment.ID = past[len(past)-1].ID + 1
	}

	entry, err := document.TreeOf(&deployment)
	history, _ := status["history"].([]document.Value)
	history = append(slices.Clip(history), entry)

	// The last is always kept, since the next id follows from it.
	limit := max(*cmp.Or(application.Spec.RevisionHistoryLimit, new(int64(defaultHistoryLimit))), 1)
	status["history"] = history[max(int64(len(history))-limit, 0):]

	return err
}

func (r *Report) intent() events.Type {
	switch state := r.State; {
	case state == nil && r.Observed == nil && len(r.Release) > 0:
		return events.Released
	case state == nil:
		return Compared
	case state.FinishedAt != nil && state.Phase == PhaseSucceeded:
		return SyncSucceeded
	case state.FinishedAt != nil:
		return SyncFailed
	case r.Begins:
		return SyncStarted
	default:
		return SyncProgressed
	}
}

// describeSync says in a line what was synced, and for whom.
func describeSync(state *message.OperationState) string {
	text := "automated sync"
	if by := state.Operation.InitiatedBy; by.Username != "" {
		text = "sync for " + by.Username
	} else if !by.Automated {
		text = "sync for a client that wrote the operation itself"
	}

	if result := state.SyncResult; result != nil {
		text += " to " + cmp.Or(strings.Join(result.Revisions, ", "), result.Revision, "local manifests")
	}

	return events.Clip(text, events.MaxReasonBytes)
}
