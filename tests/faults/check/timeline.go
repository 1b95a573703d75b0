package check

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/decklog/decklog/tests/faults/traffic"
)

// never is the end of a call that has none.
const never = time.Duration(math.MaxInt64)

// timeline bounds where the log's head stood at each moment, by what clients sent and were told. It uses no clock
// but theirs.
type timeline struct {
	// By told[i].time a client had been told of told[i].position. Until unsent[i].time, the write that the log has at
	// unsent[i].position had not been sent. Both fields grow along both lists.
	told, unsent []moment
}

type moment struct {
	time     time.Duration
	position int64
}

func newTimeline(history *traffic.History, log *eventLog) timeline {
	var replies []moment
	for _, call := range history.Calls {
		if call.Outcome != traffic.Acknowledged {
			continue
		}
		position := call.Version
		if written := log.byCall[call]; len(written) > 0 {
			position = written[len(written)-1].position
		}
		replies = append(replies, moment{call.End, position})
	}
	slices.SortFunc(replies, func(a, b moment) int { return cmp.Compare(a.time, b.time) })

	line := timeline{told: []moment{{time: -1}}, unsent: []moment{{time: -1}}}
	for _, reply := range replies {
		if reply.position > line.told[len(line.told)-1].position {
			line.told = append(line.told, reply)
		}
	}
	for _, event := range log.entries {
		if event.call != nil && event.call.Start > line.unsent[len(line.unsent)-1].time {
			line.unsent = append(line.unsent, moment{event.call.Start, event.position})
		}
	}
	return line
}

// floor returns the highest position that a client had been told of before a time.
func (t timeline) floor(at time.Duration) int64 {
	return t.told[sort.Search(len(t.told), func(i int) bool { return t.told[i].time >= at })-1].position
}

// ceiling returns the highest position that the log can have reached by a time.
func (t timeline) ceiling(at time.Duration) int64 {
	next := sort.Search(len(t.unsent), func(i int) bool { return t.unsent[i].time > at })
	if next == len(t.unsent) {
		return math.MaxInt64 - 1
	}
	return t.unsent[next].position - 1
}

// reached returns the time by which the log is known to have held a position.
func (t timeline) reached(position int64) time.Duration {
	first := sort.Search(len(t.told), func(i int) bool { return t.told[i].position >= position })
	if first == len(t.told) {
		return never
	}
	return t.told[first].time
}
