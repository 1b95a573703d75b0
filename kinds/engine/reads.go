package engine

import (
	"iter"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

// recorder is a view that remembers what it was asked and what it answered. Records never change, so the
// same pointer means the same object at the same version.
type recorder struct {
	view  kinds.View
	gets  []get
	scans []*scan
}

type get struct {
	key   events.Key
	found *kinds.Record
}

type scan struct {
	query kinds.Query
	seen  []*kinds.Record
	// finished means that the reader also learnt that nothing follows.
	finished bool
}

func (r *recorder) Get(key events.Key) *kinds.Record {
	found := r.view.Get(key)
	r.gets = append(r.gets, get{key, found})

	return found
}

func (r *recorder) Scan(query kinds.Query) iter.Seq[*kinds.Record] {
	return func(yield func(*kinds.Record) bool) {
		read := &scan{query: query}
		r.scans = append(r.scans, read)

		for record := range r.view.Scan(query) {
			read.seen = append(read.seen, record)

			if !yield(record) {
				return
			}
		}

		read.finished = true
	}
}

func (r *recorder) holdIn(view kinds.View) bool {
	for _, read := range r.gets {
		if view.Get(read.key) != read.found {
			return false
		}
	}

	for _, read := range r.scans {
		if !read.holdsIn(view) {
			return false
		}
	}

	return true
}

func (s *scan) holdsIn(view kinds.View) bool {
	unmatched := s.seen

	for record := range view.Scan(s.query) {
		if len(unmatched) == 0 {
			return !s.finished
		}

		if record != unmatched[0] {
			return false
		}

		unmatched = unmatched[1:]
	}

	return len(unmatched) == 0
}
