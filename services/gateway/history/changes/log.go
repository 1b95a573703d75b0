package changes

import (
	"context"
	"strconv"
	"strings"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/projections/history"
)

// maxCauses bounds the chain that is shown with one entry.
const maxCauses = 32

// logger answers one request for a log.
type logger struct {
	*request

	// trail is what has yet to be sent.
	trail  log.Trail
	causes bool
}

// newLogger begins where the caller may. The warnings say what that leaves out.
func (r *request) newLogger() (l *logger, warnings []string, err error) {
	l = &logger{request: r}

	if l.trail, err = r.span("since", "until"); err != nil {
		return nil, nil, err
	}

	l.trail.User = r.query.Get("user")
	for _, name := range r.query["type"] {
		l.trail.Types = append(l.trail.Types, strings.ToLower(name))
	}

	warnings = r.guard.omissions(l.trail.After)
	earliest, _ := r.guard.bounds()
	l.trail.After = max(l.trail.After, earliest)
	l.causes, err = r.flag("causes")

	return l, warnings, err
}

func (r *request) log() error {
	ctx := r.Request().Context()

	l, warnings, err := r.newLogger()
	if err != nil {
		return err
	}

	follow, err := r.flag("follow")
	if err != nil {
		return err
	}

	if follow && r.query.Has("until") {
		return badRequest("a log that is followed has no end, so follow and until do not go together")
	}

	if err := l.skipToTail(ctx); err != nil {
		return err
	}

	if follow {
		if err := r.BeginWatch(); err != nil {
			return err
		}
	}

	return r.answer(ctx, warnings, func(out reply) error {
		if follow {
			return l.follow(ctx, out)
		}

		for l.trail.After < l.trail.Through {
			if err := l.sendPage(ctx, out); err != nil {
				return err
			}
		}

		return nil
	})
}

// skipToTail finds where the last entries begin, and keeps none of them, so that any number takes the same memory.
func (l *logger) skipToTail(ctx context.Context) error {
	if !l.query.Has("tail") {
		return nil
	}

	wanted, err := strconv.ParseUint(l.query.Get("tail"), 10, 63)
	if err != nil {
		return badRequest("tail must be a whole number, 0 or more")
	}

	rest := l.trail

	for wanted > 0 {
		page, err := l.record.Latest(ctx, rest)
		if err != nil || len(page) == 0 {
			return err
		}

		err = l.describe(ctx, page, func(entry history.Entry) error {
			if wanted > 0 {
				wanted, rest.Through = wanted-1, entry.Position-1
			}

			return nil
		})
		if err != nil {
			return err
		}

		if wanted > 0 {
			rest.Through = page[len(page)-1].Position - 1
		}
	}

	l.trail.After = rest.Through

	return nil
}

// sendPage sends the start of the trail, and moves past it.
func (l *logger) sendPage(ctx context.Context, out reply) error {
	page, err := l.record.Earliest(ctx, l.trail)
	if err != nil {
		return err
	}

	if l.trail.After = l.trail.Through; len(page) > 0 {
		l.trail.After = page[len(page)-1].Position
	}

	return l.describe(ctx, page, func(entry history.Entry) (err error) {
		if l.causes {
			if entry.Causes, err = l.chain(ctx, entry.Cause); err != nil {
				return err
			}
		}

		return WriteLine(out.Writer, entry)
	})
}

// describe visits, in the page's order, the entries that the caller may see and has asked for.
func (l *logger) describe(ctx context.Context, page []events.Event, visit func(history.Entry) error) error {
	var (
		visible []log.Ends
		atHand  = make(map[events.Position]*events.Event, len(page))
	)

	for i := range page {
		event := &page[i]

		floor, err := l.guard.floor(event.Resource)
		if err != nil {
			return err
		}

		if event.Position > floor {
			visible, atHand[event.Position] = append(visible, log.Ends{Before: event.Previous, Last: event.Position}), event
		}
	}

	return l.eachPair(ctx, visible, atHand, func(previous, event *events.Event) error {
		if entry, wanted := l.filter.Entry(previous, event); wanted {
			return visit(entry)
		}

		return nil
	})
}

// chain follows causes for as long as the caller could have asked for each in its own right.
func (l *logger) chain(ctx context.Context, cause events.Position) (chain []history.Entry, err error) {
	for cause != 0 && len(chain) < maxCauses {
		found, err := l.record.At(ctx, cause)
		if err != nil {
			return nil, err
		}

		if floor, err := l.guard.floorOf(found[0].Key); err != nil || cause <= floor {
			return chain, err
		}

		chain, cause = append(chain, history.Envelope(&found[0])), found[0].Cause
	}

	return chain, nil
}
