package attachment

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/typed"
)

const (
	// Reported is the action by which an agent sends a [Report].
	Reported events.Action = "report"
	// Finalizer holds a deleted attachment until its agent has tidied up. The agent asks for it before its first write.
	Finalizer = "decklog.io/carried"
	// Ready is the attachment's one condition.
	Ready = "Ready"

	// MaxObservations bounds a report.
	MaxObservations = 100
	// MaxProblems bounds a status.
	MaxProblems = 50
)

var errReplaced = errors.New("the attachment has been replaced since its agent looked")

// Report is what an agent has found for one attachment.
type Report struct {
	// UID and Generation are the attachment's.
	UID        string `json:"uid"`
	Generation int64  `json:"generation"`
	// Hold asks for the [Finalizer], and Release gives it up.
	Hold         bool          `json:"hold,omitzero"`
	Release      bool          `json:"release,omitzero"`
	Summary      *Summary      `json:"summary,omitempty"`
	Observations []Observation `json:"observations,omitempty"`
}

// Summary is an attachment's status, less the times.
type Summary struct {
	Ready    bool      `json:"ready"`
	Reason   string    `json:"reason"`
	Message  string    `json:"message"`
	Carried  int32     `json:"carried"`
	Problems []Problem `json:"problems"`
}

// IsNews reports whether a report would change the attachment itself.
func (r *Report) IsNews(record *kinds.Record) bool { return r.amended(record, time.Time{}) != nil }

func (r *Report) amended(record *kinds.Record, now time.Time) *kinds.Object {
	return amend(record, func(a *Attachment) {
		if held := slices.Contains(a.Finalizers, Finalizer); r.Hold && !held && !record.Deleting {
			a.Finalizers = append(a.Finalizers, Finalizer)
		} else if r.Release && record.Deleting {
			a.Finalizers = slices.DeleteFunc(a.Finalizers, func(name string) bool { return name == Finalizer })
		}

		if r.Summary == nil {
			return
		}

		ready := metav1.Condition{
			Type: Ready, Status: metav1.ConditionFalse, Reason: r.Summary.Reason, Message: r.Summary.Message,
			ObservedGeneration: r.Generation, LastTransitionTime: timeOf(now),
		}
		if r.Summary.Ready {
			ready.Status = metav1.ConditionTrue
		}

		meta.SetStatusCondition(&a.Status.Conditions, ready)
		a.Status.Carried, a.Status.Problems = r.Summary.Carried, r.Summary.Problems[:min(len(r.Summary.Problems), MaxProblems)]
	})
}

// timeOf is never zero, in whose place apimachinery would read the clock.
func timeOf(now time.Time) metav1.Time { return metav1.Unix(max(now.Unix(), 1), 0) }

// amend returns what change makes of a stored object, or nil if that is the same.
func amend[T any, P typed.Pointer[T]](record *kinds.Record, change func(P)) *kinds.Object {
	value := P(typed.Read[T](record))
	if change(value); equality.Semantic.DeepEqual(value, P(kinds.Parsed[T](record))) {
		return nil
	}

	return typed.Object[T, P](value)
}

func decideReport(tx kinds.Transaction, kind *kinds.Kind) error {
	var report Report

	record := tx.Get(tx.Command().Target)
	if record == nil {
		return apierrors.NewNotFound(kind.GroupResource(), tx.Command().Target.Name)
	}

	if err := argocd.AuthorizeAgent(tx, kinds.Parsed[Attachment](record).Spec.ControlNamespace); err != nil {
		return err
	}

	if err := json.Unmarshal(tx.Command().Payload, &report); err != nil || len(report.Observations) > MaxObservations {
		return apierrors.NewBadRequest(fmt.Sprintf("a report must be JSON, about at most %d objects", MaxObservations))
	}

	if report.UID != record.UID {
		return apierrors.NewConflict(kind.GroupResource(), record.Key.Name, errReplaced)
	}

	return tx.AsSystem(func() error { return report.write(tx, record) })
}

func (r *Report) write(tx kinds.Transaction, record *kinds.Record) error {
	project, observations := record.Key.Name, r.Observations

	if record.Deleting {
		if observations = nil; r.Release && kinds.Parsed[Attachment](record).HasProject(tx) {
			observations = forgetAll(tx, project)
		}
	} else if _, attached := Of(tx, project); !attached {
		observations = nil
	}

	if err := observe(tx, record, r.amended(record, tx.Now())); err != nil {
		return err
	}

	for _, seen := range observations {
		object := tx.Get(events.Key{Resource: seen.Resource, Namespace: project, Name: seen.Name})
		if object == nil || object.UID != seen.UID {
			continue
		}

		if err := observe(tx, object, seen.amended(object, tx.Now())); err != nil {
			return err
		}
	}

	return nil
}

// observe names the object's last event as the cause, so that the log can trace what a cluster did to what was asked of it.
func observe(tx kinds.Transaction, record *kinds.Record, amended *kinds.Object) error {
	if amended == nil {
		return nil
	}

	kind := tx.Registry().Must(record.Key.Resource)

	old, err := kind.Decode(record)
	if err != nil {
		return err
	}

	tx.Continue(record)

	return tx.Amend(kind, amended, old, events.Observed)
}

// forgetAll takes back what was reported of a project's objects, as far as one command can, since nobody keeps it true now.
func forgetAll(view kinds.View, project string) (blank []Observation) {
	const most = 5 * MaxObservations

	for _, resource := range []string{Controllers, Services, Claims} {
		for record := range view.Scan(kinds.Query{Scope: events.Scope{Resource: resource, Namespace: project}}) {
			nothing := About(record)
			if nothing.Pods = (&Pods{}); len(blank) < most && nothing.IsNews(record) {
				blank = append(blank, nothing)
			}
		}
	}

	return blank
}
