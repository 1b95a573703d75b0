package pipeline

import (
	"context"
	"errors"
	"log/slog"
	"net/http"

	"github.com/labstack/echo/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds/refuse"
	"github.com/decklog/decklog/projections/ledger"
	"github.com/decklog/decklog/projections/state"
)

// NothingWritten ends the message about a command that was never sent.
const NothingWritten = "; nothing was written"

var (
	// ErrStarting is the answer until a handler has created the initial objects and the administrator.
	ErrStarting = retryable("decklog is starting: no handler has initialised the log yet")

	errTooManyWrites = apierrors.NewTooManyRequests(bus.ErrOverloaded.Error()+NothingWritten, 1)
	errUnreadable    = apierrors.NewServiceUnavailable("the write took effect, but its result cannot be read just now")
)

// Status words any error for clients. Each dialect renders that in its own form.
//
// Clients repeat a request, writes included, that is answered with a delay to wait. So only errors after which
// nothing can have been written carry one. Causes that could name hosts or accounts stay in the server's log.
func Status(ctx context.Context, err error) metav1.Status {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		refusal = classify(ctx, err)
	}

	status := refusal.ErrStatus
	status.APIVersion, status.Kind = "v1", "Status"

	return status
}

func classify(ctx context.Context, err error) *apierrors.StatusError {
	if routing, ok := errors.AsType[*echo.HTTPError](err); ok {
		code := int32(routing.Code) //nolint:gosec // three digits

		return refuse.With(code, metav1.StatusReasonUnknown, http.StatusText(routing.Code))
	}

	// A client that meets this in a watch or between two pages starts again, from the present.
	if erased := events.AsErased(err); erased != nil {
		return apierrors.NewResourceExpired(erased.Error())
	}

	if lost, ok := errors.AsType[*events.LostError](err); ok {
		return apierrors.NewResourceExpired(lost.Error())
	}

	switch {
	case errors.Is(err, bus.ErrUnknownOutcome) && errors.Is(err, context.DeadlineExceeded):
		return apierrors.NewTimeoutError("no handler answered in time: "+bus.ErrUnknownOutcome.Error(), 0)
	case errors.Is(err, bus.ErrUnknownOutcome):
		return apierrors.NewServiceUnavailable(bus.ErrUnavailable.Error() + ": " + bus.ErrUnknownOutcome.Error())
	case errors.Is(err, bus.ErrOverloaded):
		return errTooManyWrites
	case errors.Is(err, bus.ErrUnavailable):
		return retryable(bus.ErrUnavailable.Error() + NothingWritten)
	case errors.Is(err, log.ErrRestored):
		return apierrors.NewServiceUnavailable(log.ErrRestored.Error())
	case errors.Is(err, log.ErrSchema):
		return retryable(err.Error())
	case errors.Is(err, log.ErrUnavailable), ctx.Err() != nil:
		return retryable(log.ErrUnavailable.Error())
	case errors.Is(err, log.ErrUnknownEncoding):
		return retryable(log.ErrUnknownEncoding.Error())
	case errors.Is(err, ledger.ErrInconsistent):
		return refuse.With(http.StatusConflict, metav1.StatusReasonConflict, err.Error())
	case errors.Is(err, ledger.ErrOutOfRange):
		return refuse.With(http.StatusNotFound, metav1.StatusReasonNotFound, err.Error())
	case errors.Is(err, state.ErrTruncated):
		return apierrors.NewServiceUnavailable(err.Error())
	case errors.Is(err, state.ErrRewound):
		return apierrors.NewResourceExpired(state.ErrRewound.Error() + "; list again")
	default:
		slog.ErrorContext(ctx, "a request failed", "error", err)

		return apierrors.NewInternalError(errors.New("the cause is in the server's log"))
	}
}

func retryable(message string) *apierrors.StatusError {
	unavailable := apierrors.NewServiceUnavailable(message)
	unavailable.ErrStatus.Details = &metav1.StatusDetails{RetryAfterSeconds: 1}

	return unavailable
}
