package changes

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"
	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/engine"
	"github.com/decklog/decklog/projections/history"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// The routes that write.
const (
	RestorePath = "/history/v1/restore"
	RevertPath  = "/history/v1/revert"
)

const (
	// maxRestorationBytes leaves room in a message for the rest of the command.
	maxRestorationBytes = bus.MaxPayload - 1<<20
	// framingBytes is more than the encoding adds to each object.
	framingBytes = 96
	maxWarnings  = 100
)

// Undone is the answer to a restore or a revert.
type Undone struct {
	// At is the position whose state was put back. For a revert, that is the last before the command.
	At events.Position `json:"at"`
	// Position is that of the last event written, if any was. Reverting it undoes them all.
	Position events.Position `json:"position,omitzero"`
	DryRun   bool            `json:"dryRun,omitzero"`
	// Plan names what a dry run would do. A request that repeats it does that, or nothing.
	Plan string `json:"plan,omitzero"`
	// Objects are those that were written, in order, or that a dry run would write.
	Objects  []history.Difference `json:"objects"`
	Warnings []string             `json:"warnings,omitempty"`
}

// undoing is a request to put something back. It gathers the past into one command.
type undoing struct {
	*request

	dryRun, force bool
	restoration   engine.Restoration
	bytes         int
	warnings      []string
	// lost are the objects that a restore would put back, had their versions not been erased.
	lost []*events.ErasedError
}

// RegisterUndo adds the routes that write.
func RegisterUndo(router *echo.Echo, front *pipeline.Pipeline, record *log.Log) {
	route := func(path string, serve func(*undoing, context.Context) error, parameters string) {
		accepted := strings.Fields(parameters + " dryRun force plan")

		router.POST(path, front.Handle(func(call *pipeline.Call) error {
			u := &undoing{request: &request{Call: call, record: record.ForThePast()}}
			if err := u.readOptions(accepted); err != nil {
				return err
			}

			return nameErased(serve(u, call.Request().Context()))
		}))
	}

	route(RestorePath, (*undoing).restore, "kind namespace name at prune skipErased")
	route(RevertPath, (*undoing).revert, "position")
}

func (u *undoing) readOptions(accepted []string) (err error) {
	if u.dryRun, err = u.readOrder(accepted); err == nil {
		u.force, err = u.flag("force")
	}

	u.restoration.Plan = u.query.Get("plan")

	return err
}

// readOrder reads the parameters of a request that writes.
func (r *request) readOrder(accepted []string) (dryRun bool, err error) {
	// A dry run that was asked for in a body would otherwise be carried out.
	if _, body, err := r.Body(); err != nil {
		return false, err
	} else if len(body) > 0 {
		return false, badRequest("the parameters go in the query, and there is no body")
	}

	if err := r.readQuery(accepted); err != nil {
		return false, err
	}

	return r.flag("dryRun")
}

func (u *undoing) warnf(format string, arguments ...any) {
	if len(u.warnings) < maxWarnings {
		u.warnings = append(u.warnings, fmt.Sprintf(format, arguments...))
	}
}

// add refuses as soon as the command is too large, which also bounds what a request holds in memory.
func (u *undoing) add(object engine.Earlier) error {
	key := object.Key

	u.bytes += len(object.Before) + len(object.After) + len(key.Resource) + len(key.Namespace) + len(key.Name) + framingBytes
	if u.bytes > maxRestorationBytes {
		return apierrors.NewRequestEntityTooLargeError(
			fmt.Sprintf("one command may carry %d bytes of the past%s", maxRestorationBytes, inPieces))
	}

	u.restoration.Objects = append(u.restoration.Objects, object)

	return nil
}

const inPieces = ", so nothing was written: restore one kind or one object at a time"

// addLastStatuses looks up how each deleted object of a kind with [kinds.LastStatus] ended.
func (u *undoing) addLastStatuses(ctx context.Context) error {
	for i := range u.restoration.Objects {
		object := &u.restoration.Objects[i]

		kind, err := u.Store.Registry().Find(u.Snapshot, object.Key.Resource, "")
		if err != nil || kind == nil || kind.RestoredStatus != kinds.LastStatus ||
			object.Before == nil || u.Snapshot.Get(object.Key) != nil {
			continue // the engine refuses a kind that it cannot find
		}

		deletions, err := u.record.Latest(ctx, log.Trail{
			Span: log.Span{
				Scope: events.Scope{Resource: object.Key.Resource, Namespace: object.Key.Namespace},
				After: u.restoration.At, Through: u.Snapshot.Position,
			},
			Name: object.Key.Name, Types: []string{strings.ToLower(string(events.Deleted))},
		})
		if err != nil {
			return err
		}

		if len(deletions) > 0 && deletions[0].Intact() == nil {
			object.LastStatus = []byte(gjson.GetBytes(deletions[0].Body, "status").Raw)
		}
	}

	return nil
}

func (u *undoing) carryOut(ctx context.Context, reason string) error {
	if err := u.checkNamespaces(ctx, u.restoration.Objects); err != nil {
		return err
	}

	if err := u.addLastStatuses(ctx); err != nil {
		return err
	}

	command, err := u.restoration.Command(reason)
	if err != nil {
		return err
	}

	undone := &Undone{At: u.restoration.At, DryRun: u.dryRun, Objects: []history.Difference{}, Warnings: u.warnings}

	if u.dryRun {
		err = u.rehearse(command, undone)
	} else {
		err = u.submit(ctx, command, undone)
	}

	if err != nil {
		return err
	}

	return pipeline.SendValue(u.Call, undone)
}

func (u *undoing) rehearse(command events.Command, undone *Undone) error {
	decision, err := u.Rehearse(command)
	if err != nil {
		return err
	}

	for i := range decision.Events {
		var before *events.Event

		event := &decision.Events[i]
		if live := u.Snapshot.Get(event.Key); live != nil {
			before = &events.Event{Key: live.Key, UID: live.UID, Sealed: u.Store.Registry().IsSealed(live), Body: live.JSON}
		}

		u.show(undone, before, event)
	}

	undone.Plan = engine.PlanOf(u.Store.Registry(), u.Snapshot, u.restoration.At, decision.Events)

	return undone.note(&decision.Outcome)
}

// submit shows the events as they were written, which a concurrent write can make differ from a dry run's.
func (u *undoing) submit(ctx context.Context, command events.Command, undone *Undone) error {
	outcome, err := u.SubmitAcross(ctx, command)
	if err != nil {
		return err
	}

	if err := undone.note(outcome); err != nil || len(outcome.Objects) == 0 {
		return err
	}

	undone.Position = outcome.Through

	written, err := u.commandAfter(ctx, outcome.Objects[0].Position-1)
	if err == nil {
		err = u.eachPair(ctx, endsOf(written), nil, func(before, last *events.Event) error {
			u.show(undone, before, last)

			return nil
		})
	}

	// An error would pass for a restore that did not happen.
	if err != nil {
		undone.Warnings = append(undone.Warnings,
			fmt.Sprintf("%d objects were written, but not all could be read back to be shown", len(outcome.Objects)))
	}

	return nil
}

// note takes an outcome's warnings, and returns its refusal.
func (u *Undone) note(outcome *events.Outcome) error {
	u.Warnings = append(u.Warnings, outcome.Warnings...)

	if outcome.Refusal == nil {
		return nil
	}

	refusal := *outcome.Refusal
	if refusal.Code == http.StatusRequestEntityTooLarge {
		refusal.Message += inPieces
	}

	return &apierrors.StatusError{ErrStatus: refusal}
}

// show lists an object even if only its bookkeeping changes, since an event is written all the same.
func (u *undoing) show(undone *Undone, before, after *events.Event) {
	difference, _ := history.Filter{Kinds: u.Store.Registry()}.Difference(before, after)
	undone.Objects = append(undone.Objects, difference)
}
