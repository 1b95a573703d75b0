package changes

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/projections/history"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

const (
	// A [Page] ends once it has compared so many events, or holds so many bytes of values.
	maxCompared  = 500
	maxPageBytes = pipeline.StreamBytes
	// entriesPerRead keeps a page from reading many more bodies than it shows.
	entriesPerRead = 60
)

// Inquiry is a question about the past whose answers are for a page to show. They pass the same guard as the routes'
// do, and each takes a bounded time.
type Inquiry struct {
	log *logger

	// Warnings say what the caller's rights leave out.
	Warnings []string
}

// Inquire admits a question that has the parameters of [LogPath]. It looks no further than the call does.
func Inquire(ctx context.Context, call *pipeline.Call, record *log.Log, query url.Values) (*Inquiry, error) {
	r := &request{Call: call, record: record.ForThePast(), query: query}

	if err := r.checkQuery(strings.Fields("kind namespace name field status since until user type")); err != nil {
		return nil, err
	}

	if err := r.understand(ctx); err != nil {
		return nil, err
	}

	l, warnings, err := r.newLogger() //nolint:contextcheck // ctx is that of the call, which Moment uses
	if err != nil {
		return nil, err
	}

	l.trail.Through = min(l.trail.Through, call.Position())

	return &Inquiry{l, warnings}, nil
}

// Page is the end of a log, newest first.
type Page struct {
	Entries []history.Entry
	// Rest is the position through which the next page goes, or zero if this is the last.
	Rest events.Position
	// Seen has the events that the caller may see above the position Glanced, which is further than the entries go.
	// Their fields have not been looked at.
	Seen    []log.Sighting
	Glanced events.Position
}

// Page returns up to count of the latest entries through a position, leaving out some resources. It has fewer, or none,
// if it has searched as far as it may.
func (i *Inquiry) Page(ctx context.Context, through events.Position, count int, leaveOut map[string]bool) (*Page, error) {
	trail := i.log.trail
	trail.Through = min(trail.Through, through)

	found, rest, err := i.log.record.Glance(ctx, trail)
	if err != nil {
		return nil, err
	}

	if rest <= trail.After {
		rest = 0
	}

	page := &Page{Rest: rest, Glanced: rest}

	for _, seen := range found {
		floor, err := i.log.guard.floor(seen.Resource)
		if err != nil {
			return nil, err
		}

		if seen.Position > floor && !leaveOut[seen.Resource] {
			page.Seen = append(page.Seen, seen)
		}
	}

	return page, i.fill(ctx, page, count)
}

func (i *Inquiry) fill(ctx context.Context, page *Page, count int) error {
	compared, bytes := 0, 0

	for compared < len(page.Seen) {
		pairs := make([]log.Ends, 0, min(count, entriesPerRead, len(page.Seen)-compared))
		for _, seen := range page.Seen[compared:min(compared+count, compared+entriesPerRead, len(page.Seen))] {
			pairs = append(pairs, log.Ends{Before: seen.Previous, Last: seen.Position})
		}

		err := i.log.eachPair(ctx, pairs, nil, func(previous, event *events.Event) error {
			if len(page.Entries) == count || compared == maxCompared || bytes > maxPageBytes {
				page.Rest = event.Position

				return errPageFull
			}

			compared++

			if entry, wanted := i.log.filter.Entry(previous, event); wanted {
				page.Entries, bytes = append(page.Entries, entry), bytes+sizeOf(entry)
			}

			return nil
		})
		if errors.Is(err, errPageFull) {
			return nil
		} else if err != nil {
			return err
		}
	}

	return nil
}

var errPageFull = errors.New("the page is full")

func sizeOf(entry history.Entry) (bytes int) {
	for _, change := range entry.Changes {
		bytes += len(change.Path) + len(change.Before) + len(change.After)
	}

	return bytes
}
