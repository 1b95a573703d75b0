package check

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/klauspost/compress/snappy"
	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/events/delta"
	"github.com/decklog/decklog/tests/faults/traffic"
)

// entry is an event of the log.
type entry struct {
	position, previous int64
	time               time.Time
	command            uuid.UUID
	last, sealed       bool
	intent, reason     string
	key                traffic.Key
	// object is the body. That of a sealed event has the content which its call sent.
	object traffic.Object
	// before is the key's entry before this one, going by the order of the log alone.
	before *entry
	// call is the write that the reason names, if it is one of this run.
	call *traffic.Call
}

func (e *entry) String() string {
	if e == nil {
		return "no event"
	}
	return fmt.Sprintf("event %d (%s %s)", e.position, e.intent, e.key)
}

// version returns an entry's position, or zero for no entry.
func (e *entry) version() int64 {
	if e == nil {
		return 0
	}
	return e.position
}

// left returns what an entry left under its key: the zero object after a deletion, or for no entry.
func (e *entry) left() traffic.Object {
	if e == nil || e.intent == "Deleted" {
		return traffic.Object{}
	}
	return e.object
}

// eventLog is the log, indexed so that its fold at any position can be looked up.
type eventLog struct {
	entries []*entry
	// These hold entries in order. A collection is one resource in one namespace.
	byKey, byCollection map[traffic.Key][]*entry
	byCall              map[*traffic.Call][]*entry
	// names are those that each collection has ever held, sorted.
	names map[traffic.Key][]string

	writes map[string]*traffic.Call
	bodies map[int64][]byte
}

func newLog(history *traffic.History) *eventLog {
	l := &eventLog{
		byKey: map[traffic.Key][]*entry{}, byCollection: map[traffic.Key][]*entry{}, byCall: map[*traffic.Call][]*entry{},
		names: map[traffic.Key][]string{}, writes: map[string]*traffic.Call{}, bodies: map[int64][]byte{},
	}
	for _, call := range history.Calls {
		if call.Verb.Writes() {
			l.writes[history.Reason(call)] = call
		}
	}
	return l
}

const selectEvents = `
	select position, previous, time, command, last, type, reason, resource, namespace, name, uid, encoding, body, size
	from events where position > $1 order by position`

// catchUp reads the events that have been added, and shows each body that is not sealed to see.
func (l *eventLog) catchUp(ctx context.Context, database *pgx.Conn, see func(*entry, []byte)) error {
	var (
		row           entry
		uid, encoding string
		stored        []byte
		size          int
	)
	rows, _ := database.Query(ctx, selectEvents, l.head())
	_, err := pgx.ForEachRow(rows, []any{
		&row.position, &row.previous, &row.time, (*[16]byte)(&row.command), &row.last, &row.intent, &row.reason,
		&row.key.Resource, &row.key.Namespace, &row.key.Name, &uid, &encoding, &stored, &size,
	}, func() error {
		next := row
		if next.sealed = encoding != "snappy" && encoding != "delta"; !next.sealed {
			body, err := l.decode(&next, encoding, stored, size)
			if err != nil {
				return fmt.Errorf("decode %s: %w", &next, err)
			}
			see(&next, body)
			next.object = traffic.ParseObject(next.key.Resource, gjson.ParseBytes(body))
		}
		next.object.Namespace, next.object.Name = next.key.Namespace, next.key.Name
		next.object.UID, next.object.Version = uid, next.position
		l.add(&next)
		return nil
	})
	if err != nil {
		return fmt.Errorf("read the log: %w", err)
	}
	return nil
}

// decode keeps each body, since a later one may be a delta from it.
func (l *eventLog) decode(of *entry, encoding string, stored []byte, size int) (body []byte, err error) {
	if encoding == "delta" {
		distance, width := binary.Uvarint(stored)
		base := l.bodies[of.position-int64(distance)] //nolint:gosec // a wrong base does not fit
		body, err = delta.Delta(stored[max(width, 0):]).Apply(base, size)
	} else {
		body, err = snappy.Decode(nil, stored)
	}
	l.bodies[of.position] = body
	return body, err
}

func (l *eventLog) add(next *entry) {
	collection := next.key.Collection()
	if next.before = l.latest(next.key, next.position); next.before == nil {
		place, _ := slices.BinarySearch(l.names[collection], next.key.Name)
		l.names[collection] = slices.Insert(l.names[collection], place, next.key.Name)
	}
	if next.call = l.writes[next.reason]; next.call != nil {
		l.byCall[next.call] = append(l.byCall[next.call], next)
		if next.sealed {
			next.object.Content = next.call.Sent
		}
	}
	l.entries = append(l.entries, next)
	l.byKey[next.key] = append(l.byKey[next.key], next)
	l.byCollection[collection] = append(l.byCollection[collection], next)
}

func (l *eventLog) head() int64 {
	if len(l.entries) == 0 {
		return 0
	}
	return l.entries[len(l.entries)-1].position
}

// split divides entries into those up to and including a position, and those after it.
func split(entries []*entry, position int64) (through, after []*entry) {
	place, _ := slices.BinarySearchFunc(entries, position+1, func(e *entry, p int64) int { return cmp.Compare(e.position, p) })
	return entries[:place], entries[place:]
}

// lastThrough returns the last of the entries up to and including a position, or nil.
func lastThrough(entries []*entry, position int64) *entry {
	if through, _ := split(entries, position); len(through) > 0 {
		return through[len(through)-1]
	}
	return nil
}

// latest returns a key's last entry as of a position, or nil.
func (l *eventLog) latest(key traffic.Key, position int64) *entry {
	return lastThrough(l.byKey[key], position)
}

// selects reports whether an object exists and has the colour, if one is asked for.
func selects(colour string, object traffic.Object) bool {
	return object.Version != 0 && (colour == "" || object.Colour == colour)
}

// list returns the objects of a colour that a collection held at a position, by name.
func (l *eventLog) list(collection traffic.Key, colour string, position int64) (objects []traffic.Object) {
	for _, name := range l.names[collection] {
		if object := l.latest(collection.Named(name), position).left(); selects(colour, object) {
			objects = append(objects, object)
		}
	}
	return objects
}

// fold returns the last entry of every object that existed at a position.
func (l *eventLog) fold(position int64) map[traffic.Key]*entry {
	live := map[traffic.Key]*entry{}
	for key := range l.byKey {
		if last := l.latest(key, position); last.left().Version != 0 {
			live[key] = last
		}
	}
	return live
}
