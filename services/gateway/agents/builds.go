package agents

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/build"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

var errNotOwnReport = apierrors.NewBadRequest("a report must name the builder that sends it")

func (s *Switchboard) registerBuilders(router *echo.Echo, front *pipeline.Pipeline, stopping <-chan struct{}) {
	router.GET(link.BuilderPrefix+"/line", front.Handle(func(call *pipeline.Call) error {
		wanted, err := admitBuilder(call)
		if err != nil {
			return err
		}

		return s.connect(call, wanted, builderAudience(wanted.Holder), stopping)
	}))
	router.POST(link.BuildRoute+"/reports", front.Handle(s.reportBuild))
	router.GET(link.BuildRoute+"/supplies", front.Handle(s.supply))
}

// admitLiveBuilder returns the id of the builder that a call is from. No command of the call is admitted once its builds
// could have been failed.
func (s *Switchboard) admitLiveBuilder(call *pipeline.Call) (string, error) {
	wanted, err := admitBuilder(call)
	if err != nil {
		return "", err
	}

	return wanted.Holder, s.requireLease(call, wanted)
}

func (s *Switchboard) reportBuild(call *pipeline.Call) error {
	builder, err := s.admitLiveBuilder(call)
	if err != nil {
		return err
	}

	_, body, err := call.Body()
	if err != nil {
		return err
	}

	// The handler refuses a body that has the name twice.
	if gjson.GetBytes(body, "builder").Str != builder {
		return errNotOwnReport
	}

	kind := s.store.Registry().Must(build.Builds)

	_, err = call.Submit(kind, events.Command{
		Action: build.Reported, Target: call.RoutedKey(kind), MediaType: document.JSON, Payload: body,
	})
	if err != nil {
		return err
	}

	return call.JSON(http.StatusOK, link.Receipt{})
}

// heldBuild returns the build that a call names, if the caller holds it.
func (s *Switchboard) heldBuild(call *pipeline.Call) (*kinds.Record, error) {
	builder, err := s.admitLiveBuilder(call)
	if err != nil {
		return nil, err
	}

	kind := s.store.Registry().Must(build.Builds)

	record := call.Snapshot.Get(call.RoutedKey(kind))
	if record == nil || record.UID != call.QueryParam("uid") {
		return nil, apierrors.NewNotFound(kind.GroupResource(), call.Segment("name"))
	}

	return record, build.RequireHolder(record, builder)
}

func (s *Switchboard) supply(call *pipeline.Call) error {
	held, err := s.heldBuild(call)
	if err != nil {
		return err
	}

	body, err := document.Encode(build.SuppliesOf(call.Snapshot, held))
	if err != nil {
		return err
	}

	call.Response().Header().Set("Cache-Control", "no-store")

	return pipeline.Send(call, http.StatusOK, document.JSON, body)
}

// failOrphans ends the started builds that no builder works on, until ctx ends. Every gateway may: a repeat is harmless.
func (s *Switchboard) failOrphans(ctx context.Context) {
	for poll := time.Tick(link.Heartbeat); ; {
		select {
		case <-poll:
		case <-ctx.Done():
			return
		}

		for started := range build.Started(s.store.Current()) {
			if err := s.failIfOrphaned(ctx, started); err != nil {
				slog.DebugContext(ctx, "cannot fail a lost builder's build; will try again", "error", err)
			}
		}
	}
}

func (s *Switchboard) failIfOrphaned(ctx context.Context, started *kinds.Record) error {
	builder := build.HolderOf(started)
	if builder == "" || !started.Deleting && s.Serves(builderSeat+builder) {
		return nil
	}

	// The claim came after its lease, so a reading that begins now has that unless it has ended.
	if _, err := s.readRoster(ctx); err != nil || !started.Deleting && s.Serves(builderSeat+builder) {
		return err
	}

	outcome, err := s.bus.Submit(ctx, build.Abandon(started).Issued(time.Now()))
	if err != nil {
		return err
	}

	return outcome.Err()
}
