package pipeline

import (
	"iter"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

// withoutSecrets is a past state for a caller who may see what a kind's objects were, but not their secrets.
type withoutSecrets struct {
	State

	kind *kinds.Kind
}

func (w withoutSecrets) Get(key events.Key) *kinds.Record { return w.strip(w.State.Get(key)) }

func (w withoutSecrets) Scan(query kinds.Query) iter.Seq[*kinds.Record] {
	return func(yield func(*kinds.Record) bool) {
		for record := range w.State.Scan(query) {
			if !yield(w.strip(record)) {
				return
			}
		}
	}
}

func (w withoutSecrets) strip(record *kinds.Record) *kinds.Record {
	if record == nil || record.Key.Resource != w.kind.Resource() {
		return record
	}

	return w.kind.WithoutSecrets(record)
}
