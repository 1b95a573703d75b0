// Package history serves the log itself.
package history

import (
	"bufio"
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/labstack/echo/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// Register adds the routes under /history/v1.
func Register(router *echo.Echo, front *pipeline.Pipeline, record *log.Log) {
	router.GET("/history/v1/events", front.Handle(func(call *pipeline.Call) error { return replay(call, record.ForThePast()) }))
}

// line is an event as it is shown. A sealed event is shown without its object.
type line struct {
	*events.Event

	Object jsontext.Value `json:"object,omitzero"`
}

// replay streams the events after a position as JSON lines, up to the head at the time of the request.
func replay(call *pipeline.Call, record *log.Log) error {
	// The log holds every object of every project there has ever been.
	if err := call.Authorize(kinds.Access{Verb: kinds.HistoryVerb, Group: "*", Resource: "*"}); err != nil {
		return err
	}

	span := log.Span{Through: call.Snapshot.Position}

	if after := call.QueryParam("after"); after != "" {
		position, err := strconv.ParseUint(after, 10, 63)
		if err != nil {
			return apierrors.NewBadRequest("after must be a position: a whole number, 0 or more")
		}

		span.After = events.Position(position)
	}

	return pipeline.Stream(call, "application/x-ndjson", math.MaxInt, func(out *bufio.Writer) error {
		for {
			page, err := record.Page(call.Request().Context(), span)
			if err != nil || len(page) == 0 {
				return err
			}

			for i := range page {
				if err := writeLine(out, &page[i]); err != nil {
					return err
				}
			}

			span.After = page[len(page)-1].Position
		}
	})
}

func writeLine(out *bufio.Writer, event *events.Event) error {
	shown := line{Event: event}

	if !event.Sealed {
		record, err := kinds.NewRecord(event, nil)
		if err != nil {
			return err
		}

		shown.Object = record.JSON
	}

	encoded, err := document.Encode(shown)
	if err == nil {
		_, err = out.Write(append(encoded, '\n'))
	}

	return err
}
