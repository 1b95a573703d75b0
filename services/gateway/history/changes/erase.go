package changes

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/labstack/echo/v4"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds/erasure"
	"github.com/decklog/decklog/projections/ledger"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// ErasePath is the route that destroys past bodies.
const ErasePath = "/history/v1/erase"

// Erased is the answer to an erase.
type Erased struct {
	events.Key

	// Versions is how many bodies were destroyed, or a dry run would destroy.
	Versions int64 `json:"versions"`
	// Kept is the position of the live version, if there is one.
	Kept events.Position `json:"kept,omitzero"`
	// Position is that of the event that records the erasure, if one was written.
	Position events.Position `json:"position,omitzero"`
	DryRun   bool            `json:"dryRun,omitzero"`
	Warnings []string        `json:"warnings,omitempty"`
}

// erasing is a request to destroy the past of one object.
type erasing struct {
	*request

	tree   *ledger.Ledger
	answer Erased
	// surveyed is how many events the erasure would have covered in the call's snapshot, erased before or not.
	surveyed int64
}

// RegisterErase adds its route.
func RegisterErase(router *echo.Echo, front *pipeline.Pipeline, record *log.Log) {
	record = record.ForThePast()
	tree := ledger.New(record)

	router.POST(ErasePath, front.Handle(func(call *pipeline.Call) error {
		e := &erasing{request: &request{Call: call, record: record}, tree: tree}

		return e.erase(call.Request().Context())
	}))
}

func (e *erasing) erase(ctx context.Context) error {
	if err := e.admit(ctx); err != nil {
		return err
	}

	if err := e.survey(ctx); err != nil {
		return err
	}

	if !e.answer.DryRun && e.answer.Versions > 0 {
		if err := e.carryOut(ctx); err != nil {
			return err
		}
	}

	return pipeline.SendValue(e.Call, &e.answer)
}

func (e *erasing) admit(ctx context.Context) (err error) {
	if e.answer.DryRun, err = e.readOrder(strings.Fields("kind namespace name confirm dryRun")); err != nil {
		return err
	}

	if !e.query.Has("kind") || !e.query.Has("name") {
		return badRequest("erase is for one object: give a kind and a name")
	}

	if err := e.resolve(ctx); err != nil {
		return err
	}

	if err := erasure.Authorize(e.Reader(), e.key); err != nil {
		return err
	}

	if !e.answer.DryRun && e.query.Get("confirm") != e.key.Name {
		return badRequest("an erasure cannot be undone, so confirm must repeat the object's name")
	}

	return nil
}

// survey works out what there is to erase in the call's snapshot.
func (e *erasing) survey(ctx context.Context) error {
	e.answer.Key = e.key
	through := e.Snapshot.Position

	live := e.Snapshot.Get(e.key)
	if live != nil {
		e.answer.Kept, through = live.Position, live.Position-1

		if live.Get("metadata.annotations").Map()[corev1.LastAppliedConfigAnnotation].Exists() {
			e.answer.Warnings = append(e.answer.Warnings, "the live version keeps what `kubectl apply` last sent, in the annotation "+
				corev1.LastAppliedConfigAnnotation+": if the value was changed in another way, it is still there")
		}
	}

	extent, err := e.record.Extent(ctx, e.key, through)
	if err == nil && live == nil && extent.Events == 0 {
		return apierrors.NewNotFound(e.kind.GroupResource(), e.key.Name)
	}

	e.answer.Versions, e.surveyed = extent.Intact, extent.Events

	return err
}

// carryOut records the erasure, and then destroys the bodies. If it gets no further than the first, a projector
// does the second.
func (e *erasing) carryOut(ctx context.Context) error {
	// Nothing is put on record that the ledger is in no state to carry out.
	if _, err := e.tree.Head(ctx); err != nil {
		return err
	}

	command, err := erasure.Command(e.key)
	if err != nil {
		return err
	}

	result, err := e.Submit(e.Store.Registry().Must(events.Erasures), command) //nolint:contextcheck // ctx is the call's
	if err != nil {
		return err
	}

	recorded := result.Records[0]
	e.answer.Position, e.answer.Kept = recorded.Position, events.Position(recorded.Get("spec.kept").Int())

	if err := e.destroy(ctx); err != nil {
		slog.WarnContext(ctx, "an erasure is left to the projector", "position", recorded.Position, "error", err)

		return apierrors.NewServiceUnavailable(fmt.Sprintf(
			"event %d records the erasure, but not every body is destroyed yet; a projector will finish it, and so does asking again",
			recorded.Position))
	}

	return nil
}

// destroy also counts the versions that writes have superseded since the survey.
func (e *erasing) destroy(ctx context.Context) error {
	recorded := events.Erasure{Kept: e.answer.Kept, Position: e.answer.Position}

	extent, err := e.record.Extent(ctx, e.key, recorded.Through())
	if err != nil {
		return err
	}

	e.answer.Versions += extent.Events - e.surveyed

	return e.tree.Erase(ctx, recorded.Position)
}
