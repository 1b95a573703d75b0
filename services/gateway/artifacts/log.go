package artifacts

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/projections/state"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

const (
	// maxWait is how long a call waits for the work to begin.
	maxWait = 30 * time.Second
	logType = kinds.PlainText + "; charset=utf-8"
)

type logOptions struct {
	kinds.LogChoice

	follow, noWait, timestamps bool
	tailLines, limitBytes      *int64
	since                      time.Time
	wait                       time.Duration
}

func (r *request) logOptions() (options logOptions, err error) {
	var sinceSeconds *int64

	options.wait = maxWait

	err = echo.QueryParamsBinder(r).
		Bool("follow", &options.follow).Bool("nowait", &options.noWait).Bool("previous", &options.Previous).
		Bool("timestamps", &options.timestamps).Time("sinceTime", &options.since, time.RFC3339).
		Bool("partial", &options.Partial).Duration("timeout", &options.wait).BindError()
	if malformed, ok := errors.AsType[*echo.BindingError](err); ok {
		return options, apierrors.NewBadRequest(fmt.Sprintf("%s cannot be %.50q", malformed.Field, malformed.Values[0]))
	}

	for _, number := range []struct {
		name  string
		least int64
		value **int64
	}{
		{"version", 1, &options.Version},
		{"tailLines", 0, &options.tailLines},
		{"limitBytes", 1, &options.limitBytes},
		{"sinceSeconds", 1, &sinceSeconds},
	} {
		if *number.value, err = r.number(number.name, number.least); err != nil {
			return options, err
		}
	}

	if sinceSeconds != nil {
		if !options.since.IsZero() {
			return options, apierrors.NewBadRequest("give sinceSeconds or sinceTime, not both")
		}

		options.since = time.Now().Add(-time.Duration(min(*sinceSeconds, math.MaxInt32)) * time.Second)
	}

	return options, nil
}

// showLog serves log. A failure after the reply has begun breaks the connection, so a clean end means a whole log.
func (r *request) showLog() error {
	options, err := r.logOptions()
	if err != nil {
		return err
	}

	// Any call may have to wait for the work to begin.
	if err := r.BeginWatch(); err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(r.Request().Context())
	defer cancel()

	permit := r.Permit(r.access)
	defer permit.Close()

	owner, err := r.kind.Log.Find(r.Reader(), r.record, options.LogChoice)
	if _, early := errors.AsType[kinds.NotStartedError](err); early && options.noWait {
		return r.NoContent(http.StatusNoContent)
	} else if early {
		owner, err = r.awaitStart(ctx, permit, options)
	}

	if err != nil {
		return err
	}

	r.Snapshot = nil // this can last for hours, and must not keep an old state alive

	return r.sendLog(ctx, permit, owner, options)
}

func (r *request) awaitStart(ctx context.Context, permit *pipeline.Permit, options logOptions) (*kinds.Record, error) {
	r.Rest()

	waiting, cancel := context.WithTimeout(ctx, min(options.wait, maxWait))
	defer cancel()

	vigil := r.keepVigil(permit, events.Scope{Namespace: r.record.Key.Namespace}, func(state.Change) bool { return true })
	defer vigil.Cursor.Close()

	for {
		record, err := r.current(r.record)
		if err != nil {
			return nil, err
		}

		owner, err := r.kind.Log.Find(kinds.ReadAs(r.Subject(), r.Store.Current()), record, options.LogChoice)

		awaited, early := errors.AsType[kinds.NotStartedError](err)
		if !early {
			return owner, err
		}

		if err := vigil.Await(waiting, nil, time.After(pollInterval)); waiting.Err() != nil {
			return nil, timedOut(awaited, options.follow)
		} else if err != nil {
			return nil, err
		}
	}
}

// timedOut has a follower's client try again, which it does some ten times, since work may be queued behind other
// work. Anyone else is better served by hearing why there is no log.
func timedOut(awaited kinds.NotStartedError, follow bool) error {
	retryAfter := 0
	if follow {
		retryAfter = 1
	}

	return apierrors.NewTimeoutError("there is no log yet: "+awaited.Error(), retryAfter)
}

func (r *request) sendLog(ctx context.Context, permit *pipeline.Permit, owner *kinds.Record, options logOptions) error {
	vigil := r.keepVigil(permit, events.Scope{Resource: owner.Key.Resource, Namespace: owner.Key.Namespace},
		func(change state.Change) bool { return change.Record.Key == owner.Key })
	defer vigil.Cursor.Close()

	appends := r.bus.Appends(ctx, owner.UID)
	page := &logPage{request: r, permit: permit, options: options, lines: newLineWriter(r.Response(), options)}

	for {
		// Whatever was uploaded before the work ended is found by a read that begins after it was seen to have.
		now, err := r.current(owner)
		if err != nil {
			return err
		}

		ended := r.kind.Log.Ended(now)

		if err := page.catchUp(ctx, now, ended); errors.Is(err, errLimitReached) {
			return page.lines.flush()
		} else if err != nil || ended || !options.follow {
			return err
		}

		if err := vigil.Await(ctx, appends, time.After(pollInterval)); err != nil {
			return err
		}
	}
}
