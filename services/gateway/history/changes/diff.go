package changes

import "github.com/decklog/decklog/events"

func (r *request) diff() error {
	ctx := r.Request().Context()

	if !r.query.Has("from") {
		return badRequest("diff needs from: a position, an RFC 3339 time, a date or an age such as 2h")
	}

	trail, err := r.span("from", "to")
	if err != nil {
		return err
	}

	if err := r.reach(ctx, trail.After); err != nil {
		return err
	}

	changed, err := r.record.Ends(ctx, trail)
	if err != nil {
		return err
	}

	visible := changed[:0]

	for _, ends := range changed {
		floor, err := r.guard.floor(ends.Resource)
		if err != nil {
			return err
		}

		if trail.After >= floor {
			visible = append(visible, ends)
		}
	}

	return r.answer(ctx, r.guard.omissions(trail.After), func(out reply) error {
		return r.eachPair(ctx, visible, nil, func(before, last *events.Event) error {
			if difference, wanted := r.filter.Difference(before, last); wanted {
				return WriteLine(out.Writer, difference)
			}

			return nil
		})
	})
}
