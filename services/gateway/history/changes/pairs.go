package changes

import (
	"context"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
)

// pairsPerRead bounds the positions in one query. The log bounds the bytes.
const pairsPerRead = 250

// eachPair visits the two events of each pair, in order. It reads those that are not at hand a page at a time.
func (r *request) eachPair(
	ctx context.Context, pairs []log.Ends, atHand map[events.Position]*events.Event,
	visit func(before, last *events.Event) error,
) error {
	var page map[events.Position]*events.Event

	// find returns nil for position zero. Coming are the pairs from the one that needs it on.
	find := func(position events.Position, coming []log.Ends) (*events.Event, error) {
		if position == 0 || atHand[position] != nil {
			return atHand[position], nil
		}

		if page[position] == nil {
			found, err := r.record.At(ctx, lacking(position, coming, atHand)...)
			if err != nil {
				return nil, err
			}

			page = make(map[events.Position]*events.Event, len(found))
			for i := range found {
				page[found[i].Position] = &found[i]
			}
		}

		return page[position], nil
	}

	for i, pair := range pairs {
		before, err := find(pair.Before, pairs[i:])
		if err != nil {
			return err
		}

		last, err := find(pair.Last, pairs[i:])
		if err != nil {
			return err
		}

		if err := visit(before, last); err != nil {
			return err
		}
	}

	return nil
}

// lacking returns a position that is needed now, and then those that soon will be.
func lacking(first events.Position, coming []log.Ends, atHand map[events.Position]*events.Event) []events.Position {
	positions := []events.Position{first}

	for _, pair := range coming[:min(len(coming), pairsPerRead)] {
		for _, position := range [...]events.Position{pair.Before, pair.Last} {
			if position != 0 && position != first && atHand[position] == nil {
				positions = append(positions, position)
			}
		}
	}

	return positions
}
