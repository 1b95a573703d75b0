// Package feed publishes the log to a JetStream stream, for consumers outside decklog. The stream is its own
// checkpoint, so one that is lost is filled again from the first event.
package feed

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/events/telemetry"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
)

// Config is what a feed works with.
type Config struct {
	Log *log.Log
	Bus *bus.Bus
}

var pace = bus.Pace{Poll: time.Second, Pause: 50 * time.Millisecond}

// ErrDiverged means that the stream was filled from another history, such as the one before a restore from backup.
var ErrDiverged = errors.New(
	"the stream " + bus.FeedStream + " holds events that the log does not; delete it to have it filled again")

var published = telemetry.Metrics.NewGauge(prometheus.GaugeOpts{
	Name: "decklog_feed_position", Help: "The last event in the feed's stream, or 0 in a process that runs no feed.",
})

// Run keeps the stream close to the head until ctx ends. Any number may run at once.
func Run(ctx context.Context, config Config) error {
	reported := ""

	config.Bus.Pursue(ctx, pace, func() {
		switch err := CatchUp(ctx, config); {
		case err == nil, errors.Is(err, bus.ErrFeedMoved), ctx.Err() != nil:
			reported = ""
		case err.Error() != reported:
			reported = err.Error()
			slog.ErrorContext(ctx, "cannot extend the feed; will keep trying", "error", err)
		}
	})

	return nil
}

// CatchUp publishes what the log has and the stream has not.
func CatchUp(ctx context.Context, config Config) error {
	record := config.Log.ForThePast()

	end, err := config.Bus.FeedEnd(ctx)
	if err != nil {
		return err
	}

	span, err := unpublished(ctx, record, end)
	if err != nil {
		return err
	}

	defer func() { published.Set(float64(span.After)) }()

	for span.After < span.Through {
		page, err := record.Page(ctx, span)
		if err != nil || len(page) == 0 {
			return err
		}

		if page, err = honourErasure(ctx, config.Bus, page); err != nil {
			return err
		}

		messages := make([]bus.FeedMessage, len(page))

		for i := range page {
			if messages[i], err = messageOf(&page[i]); err != nil {
				return err
			}
		}

		if err := config.Bus.ExtendFeed(ctx, end.Count, messages); err != nil {
			return err
		}

		end.Count, span.After = end.Count+uint64(len(page)), page[len(page)-1].Position
	}

	return nil
}

// honourErasure returns as much of a page as may be published next. An erasure is published only after all before it,
// and once the copies that it covers are gone. So a feed that stops in between takes it up again.
func honourErasure(ctx context.Context, messages *bus.Bus, page []events.Event) ([]events.Event, error) {
	next := slices.IndexFunc(page[1:], func(event events.Event) bool { return event.Resource == events.Erasures })
	if next >= 0 {
		page = page[:next+1]
	}

	erasure := events.ErasureOf(&page[0])
	if erasure == nil {
		return page, nil
	}

	err := messages.ScrubFeed(ctx, erasure)
	if errors.Is(err, bus.ErrFeedKeeps) {
		slog.WarnContext(ctx, "the feed keeps its copies of erased bodies", "erasure", erasure.Position, "error", err)

		return page, nil
	}

	return page, err
}

func unpublished(ctx context.Context, record *log.Log, end bus.FeedEnd) (log.Span, error) {
	var (
		mark log.Mark
		last events.Event
		err  error
	)

	switch {
	case end.Last != nil:
		if json.Unmarshal(end.Last, &last) != nil || last.Position == 0 {
			return log.Span{}, ErrDiverged
		}

		mark = log.Mark{Position: last.Position, Command: last.Command}
	case end.Count > 0: // every message has aged out, or been purged
		if mark, err = record.Nth(ctx, end.Count); err != nil {
			return log.Span{}, err
		}
	}

	head, err := record.Head(ctx, mark)
	if err == nil && (head.Rewound || end.Count > 0 && mark.Position == 0) {
		err = ErrDiverged
	}

	return log.Span{After: mark.Position, Through: head.Position}, err
}

// messageOf leaves out the object of an event that is sealed or erased.
func messageOf(event *events.Event) (bus.FeedMessage, error) {
	shown := struct {
		*events.Event

		Object jsontext.Value `json:"object,omitzero"`
	}{Event: event}

	if !event.Sealed && event.ErasedBy == 0 {
		record, err := kinds.NewRecord(event, nil)
		if err != nil {
			return bus.FeedMessage{}, fmt.Errorf("read event %d: %w", event.Position, err)
		}

		shown.Object = record.JSON
	}

	data, err := document.Encode(shown)

	return bus.FeedMessage{Key: event.Key, Data: data}, err
}
