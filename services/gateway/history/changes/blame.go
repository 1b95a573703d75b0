package changes

import (
	"context"
	"fmt"
	"math"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds/refuse"
	"github.com/decklog/decklog/projections/history"
)

func (r *request) blame() error {
	ctx := r.Request().Context()

	if r.key.Name == "" {
		return badRequest("blame is for one object: give a kind and a name")
	}

	trail, err := r.span("", "at")
	if err != nil {
		return err
	}

	blame, _, err := r.trace(ctx, trail, math.MaxInt)
	if err != nil {
		return err
	}

	var warnings []string
	if blame.Pending() != nil {
		warnings = r.guard.omissions(0)
	}

	return r.answer(ctx, warnings, func(out reply) error {
		for _, field := range blame.Fields {
			if err := WriteLine(out.Writer, field); err != nil {
				return err
			}
		}

		return nil
	})
}

// trace blames the version in which a trail ends, and returns that too. It goes back by so many versions at most.
func (r *request) trace(ctx context.Context, trail log.Trail, steps int) (*history.Blame, *events.Event, error) {
	if err := r.reach(ctx, trail.Through); err != nil {
		return nil, nil, err
	}

	page, err := r.record.Latest(ctx, trail)
	if err != nil {
		return nil, nil, err
	}

	floor, _ := r.guard.bounds()

	switch {
	case len(page) == 0, page[0].Type == events.Deleted && page[0].Position <= floor:
		return nil, nil, apierrors.NewNotFound(r.kind.GroupResource(), r.key.Name)
	case page[0].Type == events.Deleted:
		return nil, nil, refuse.NotFoundf(
			"%s %q was deleted at position %d; blame it at %d to see how it last stood",
			r.key.Resource, r.key.Name, page[0].Position, page[0].Position-1)
	case page[0].ErasedBy != 0:
		return nil, nil, page[0].Intact()
	}

	blame := r.filter.Blame(&page[0])

	return blame, &page[0], r.attribute(ctx, blame, trail, page[1:], steps)
}

// attribute goes back through an object's events, of which page has the next, as far as the caller may see.
func (r *request) attribute(
	ctx context.Context, blame *history.Blame, trail log.Trail, page []events.Event, steps int,
) (err error) {
	floor, _ := r.guard.bounds()

	for event := blame.Pending(); event != nil && event.Position > floor && steps > 0; event = blame.Pending() {
		if steps--; event.Previous == 0 {
			blame.Step(nil)

			continue
		}

		if trail.Through = event.Previous; len(page) == 0 {
			if page, err = r.record.Latest(ctx, trail); err != nil {
				return err
			}
		}

		if len(page) == 0 || page[0].Position != event.Previous {
			return fmt.Errorf("the log lacks event %d", event.Previous)
		}

		blame.Step(&page[0])
		page = page[1:]
	}

	return nil
}
