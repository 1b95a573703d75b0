// Package state is the fold of the log into the live objects.
//
// The projector runs it into Postgres ([Project]). Every gateway, handler and controller loads that read model
// into a [Store], and from there runs the same fold in memory.
package state

import (
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/btree"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds"
)

// Snapshot is every live object as of one position. It never changes, and shares all that it can with the
// snapshots before and after it. It implements [kinds.View].
type Snapshot struct {
	log.Mark

	// time is that of the event at the mark.
	time                time.Time
	era                 int
	superseded, revoked chan struct{}
	objects             *btree.BTreeG[*kinds.Record]
	index               *btree.BTreeG[indexEntry]
	// gaps counts the objects for which [isGap] holds.
	gaps int
	// recovered is the position of the latest recovery from backup, or zero.
	recovered events.Position
}

// indexEntry holds a key rather than a record, so that a write touches the index only if its terms change.
type indexEntry struct {
	term kinds.Term
	key  *events.Key
}

// Empty returns the state before the first event.
func Empty() *Snapshot {
	// Each batch copies the nodes that it touches, so they are kept small.
	options := btree.Options{Degree: 16, NoLocks: true}

	return &Snapshot{
		revoked: make(chan struct{}),
		objects: btree.NewBTreeGOptions(func(a, b *kinds.Record) bool { return events.CompareKeys(&a.Key, &b.Key) < 0 }, options),
		index:   btree.NewBTreeGOptions(isBefore, options),
	}
}

func isBefore(a, b indexEntry) bool {
	if a.term != b.term {
		return a.term < b.term
	}

	return events.CompareKeys(a.key, b.key) < 0
}

// probes are records that have only a key. The tree is searched with one, and a write makes some thirty searches.
var probes = sync.Pool{New: func() any { return new(kinds.Record) }}

// Get implements [kinds.View].
func (s *Snapshot) Get(key events.Key) *kinds.Record {
	probe := probes.Get().(*kinds.Record)
	defer probes.Put(probe)

	probe.Key = key
	record, _ := s.objects.Get(probe)

	return record
}

// Scan implements [kinds.View].
func (s *Snapshot) Scan(query kinds.Query) iter.Seq[*kinds.Record] {
	return func(yield func(*kinds.Record) bool) {
		for from, more := firstKey(query), true; more; {
			from, more = s.scanRun(query, from, yield)
		}
	}
}

// firstKey returns the least key that a query can select.
func firstKey(query kinds.Query) events.Key {
	from := events.Key{Resource: query.Resource, Namespace: query.Namespace}
	if events.CompareKeys(&query.After, &from) >= 0 {
		from = query.After
		from.Name += "\x00"
	}

	return from
}

// scanRun yields one unbroken run of a query's keys. A namespace has a run in each resource, so it returns
// where the next may begin.
func (s *Snapshot) scanRun(query kinds.Query, from events.Key, yield func(*kinds.Record) bool) (next events.Key, more bool) {
	visit := func(record *kinds.Record) bool {
		if query.Contains(record.Key) {
			return yield(record)
		}

		next, more = events.Key{Resource: record.Key.Resource, Namespace: query.Namespace}, query.Resource == ""
		if record.Key.Namespace > query.Namespace {
			next.Resource += "\x00"
		}

		return false
	}

	if query.Term == "" {
		s.objects.Ascend(&kinds.Record{Key: from}, visit)
	} else {
		s.index.Ascend(indexEntry{query.Term, &from}, func(entry indexEntry) bool {
			return entry.term == query.Term && visit(s.Get(*entry.key))
		})
	}

	return next, more
}

// fork returns a copy that may be changed until it is shared. Forks of one snapshot must not be made at once.
func (s *Snapshot) fork() *Snapshot {
	return &Snapshot{
		Mark: s.Mark, time: s.time, era: s.era, superseded: make(chan struct{}), revoked: s.revoked,
		objects: s.objects.Copy(), index: s.index.Copy(), gaps: s.gaps, recovered: s.recovered,
	}
}

// Superseded is closed once the store has a later snapshot.
func (s *Snapshot) Superseded() <-chan struct{} { return s.superseded }

// Revoked is closed once the store has a snapshot in which someone may have lost access that this one gives.
func (s *Snapshot) Revoked() <-chan struct{} { return s.revoked }

// put sets what a key holds, or removes it if record is nil, and returns what it held.
func (s *Snapshot) put(key events.Key, record *kinds.Record) (previous *kinds.Record) {
	var had, has []kinds.Term

	if record == nil {
		previous, _ = s.objects.Delete(&kinds.Record{Key: key})
	} else {
		previous, _ = s.objects.Set(record)
		key, has = record.Key, record.Terms

		if key.Resource == events.Recoveries {
			s.recovered = max(s.recovered, record.Position)
		}
	}

	if previous != nil {
		had = previous.Terms
	}

	if isGap(record) {
		s.gaps++
	}

	if isGap(previous) {
		s.gaps--
	}

	for _, term := range had {
		if _, kept := slices.BinarySearch(has, term); !kept {
			s.index.Delete(indexEntry{term, &key})
		}
	}

	for _, term := range has {
		if _, kept := slices.BinarySearch(had, term); !kept {
			s.index.Set(indexEntry{term, &key})
		}
	}

	return previous
}
