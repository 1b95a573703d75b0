package state

import (
	"sort"

	"github.com/decklog/decklog/kinds"
)

// Window returns up to limit of the objects that a query selects, once some are skipped, and how many it selects in all.
// The trees count their items, so neither takes a visit to the others. The query must name a resource.
func (s *Snapshot) Window(query kinds.Query, skip, limit int) (window []*kinds.Record, total int) {
	size, at := s.objects.Len(), func(place int) indexEntry {
		record, _ := s.objects.GetAt(place)

		return indexEntry{key: &record.Key}
	}

	if query.Term != "" {
		size, at = s.index.Len(), func(place int) indexEntry {
			entry, _ := s.index.GetAt(place)

			return entry
		}
	}

	from := indexEntry{query.Term, new(firstKey(query))}
	first := sort.Search(size, func(place int) bool { return !isBefore(at(place), from) })

	total = sort.Search(size-first, func(offset int) bool {
		entry := at(first + offset)

		return entry.term != query.Term || !query.Contains(*entry.key)
	})

	if skip >= total || limit == 0 {
		return nil, total
	}

	if skip > 0 {
		query.After = *at(first + skip - 1).key
	}

	for record := range s.Scan(query) {
		if window = append(window, record); len(window) == limit {
			break
		}
	}

	return window, total
}
