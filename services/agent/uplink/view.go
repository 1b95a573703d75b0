package uplink

import (
	"bytes"
	"context"
	"iter"

	"github.com/tidwall/btree"
	"k8s.io/client-go/util/workqueue"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/link"
)

// View is the agent's part of the state at one position.
type View interface {
	kinds.View

	// RecoveredAt returns the position of the latest recovery from backup, or zero.
	RecoveredAt() events.Position
}

type view struct {
	position, recovered events.Position
	// entries has each object once under no term, and once under each of its own.
	entries    *btree.BTreeG[entry]
	superseded chan struct{}
}

type entry struct {
	term   kinds.Term
	record *kinds.Record
}

func isBefore(a, b entry) bool {
	if a.term != b.term {
		return a.term < b.term
	}

	return events.CompareKeys(&a.record.Key, &b.record.Key) < 0
}

func (v *view) RecoveredAt() events.Position { return v.recovered }

// Get implements [kinds.View].
func (v *view) Get(key events.Key) *kinds.Record {
	found, _ := v.entries.Get(entry{record: &kinds.Record{Key: key}})

	return found.record
}

// Scan implements [kinds.View].
func (v *view) Scan(query kinds.Query) iter.Seq[*kinds.Record] {
	from := entry{query.Term, &kinds.Record{Key: events.Key{Resource: query.Resource, Namespace: query.Namespace}}}
	if after := (entry{query.Term, &kinds.Record{Key: query.After}}); isBefore(from, after) {
		from = after
	}

	return func(yield func(*kinds.Record) bool) {
		v.entries.Ascend(from, func(found entry) bool {
			switch key := found.record.Key; {
			case found.term != query.Term:
				return false
			case key == query.After:
				return true
			case !query.Contains(key):
				return query.Resource == "" // a namespace has a run in each resource
			default:
				return yield(found.record)
			}
		})
	}
}

func (v *view) remove(key events.Key) {
	if gone, found := v.entries.Delete(entry{record: &kinds.Record{Key: key}}); found {
		for _, term := range gone.record.Terms {
			v.entries.Delete(entry{term, gone.record})
		}
	}
}

func (v *view) put(record *kinds.Record) {
	v.remove(record.Key)
	v.entries.Set(entry{record: record})

	for _, term := range record.Terms {
		v.entries.Set(entry{term, record})
	}
}

// mirror folds the updates of one line.
type mirror struct {
	draft   view
	changed []events.Key
}

// apply returns a view once an update completes one, with the keys in which that differs from the one that is shown.
func (m *mirror) apply(update *link.Update, shown *view) (*view, []events.Key) {
	if m.draft.entries == nil {
		m.draft.entries = btree.NewBTreeGOptions(isBefore, btree.Options{Degree: 16, NoLocks: true})
	}

	for _, key := range update.Removed {
		m.draft.remove(key)
		m.changed = append(m.changed, key)
	}

	for _, record := range update.Put {
		// A new line sends everything again.
		if known := shown.known(record); known != nil {
			m.draft.put(known)
		} else {
			m.draft.put(record)
			m.changed = append(m.changed, record.Key)
		}
	}

	if update.Through == 0 {
		return nil, nil
	}

	changed := m.changed

	if m.draft.position == 0 && shown != nil {
		for record := range shown.Scan(kinds.Query{}) {
			if m.draft.Get(record.Key) == nil {
				changed = append(changed, record.Key)
			}
		}
	}

	m.draft.position, m.changed = update.Through, nil

	return &view{
		position: update.Through, recovered: update.Recovered, entries: m.draft.entries.Copy(), superseded: make(chan struct{}),
	}, changed
}

// known returns a view's own copy of a record, if it has one. Positions alone do not say so after a restore from backup.
func (v *view) known(record *kinds.Record) *kinds.Record {
	if v == nil {
		return nil
	}

	if own := v.Get(record.Key); own != nil && own.Position == record.Position && bytes.Equal(own.JSON, record.JSON) {
		return own
	}

	return nil
}

// changes holds keys for a reader that is busy, so that the line is never kept waiting.
type changes struct {
	queue *workqueue.Typed[events.Key]
	keys  chan events.Key
}

func newChanges() *changes { return &changes{workqueue.NewTyped[events.Key](), make(chan events.Key)} }

func (c *changes) add(keys []events.Key) {
	for _, key := range keys {
		c.queue.Add(key)
	}
}

func (c *changes) deliver(ctx context.Context) {
	context.AfterFunc(ctx, c.queue.ShutDown)

	for key, stopped := c.queue.Get(); !stopped; key, stopped = c.queue.Get() {
		select {
		case c.keys <- key:
		case <-ctx.Done():
		}

		c.queue.Done(key)
	}
}
