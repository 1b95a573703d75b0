package check

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/decklog/decklog/tests/faults/traffic"
)

const (
	// Porcupine's memory grows with the square of a history, so a key's is cut where no call to it is in flight.
	stretchLength = 500
	// searchTimeout is for one stretch, which takes milliseconds unless something is wrong.
	searchTimeout = 20 * time.Second
)

// operation is what a call did to one key. The event is nil if it wrote nothing there.
type operation struct {
	call  *traffic.Call
	event *entry
}

// register is the model's state of one key. The position is that of its last write, which may be a deletion.
type register struct {
	position int64
	object   traffic.Object
}

// answer is the status that a call to one object deserves, with 200 for any success.
func answer(call *traffic.Call, object traffic.Object) int {
	switch exists := object.Version != 0; {
	case call.Verb == traffic.Create && exists:
		return http.StatusConflict
	case call.Verb != traffic.Create && !exists:
		return http.StatusNotFound
	case call.At != 0 && call.At != object.Version:
		return http.StatusConflict
	default:
		return http.StatusOK
	}
}

// step is the model: whether an operation can happen in a state, and the state that it leaves.
func (o operation) step(state register) (bool, register) {
	call := o.call
	if o.event == nil {
		if call.Outcome == traffic.Refused {
			return answer(call, state.object) == call.Code, state
		}
		return call.Verb == traffic.Get && call.Objects[0].Value() == state.object, state
	}

	// The log gives the order of the writes, which spares the search every other.
	next := register{o.event.position, o.event.left()}
	if o.event.before.version() != state.position {
		return false, state
	}
	switch call.Verb {
	case traffic.Clear, traffic.Restore:
		return true, next
	case traffic.Delete:
		return answer(call, state.object) == http.StatusOK && next.object.Version == 0, next
	default:
		return answer(call, state.object) == http.StatusOK && next.object.Content == applied(call, state.object.Content) &&
			(call.Verb == traffic.Create || next.object.UID == state.object.UID), next
	}
}

// operations sorts the calls by key. The log settles each write of unknown outcome: one that is not there is left out,
// and one that is there had happened by the time that any client was told of that position or a later one.
func (e *Evidence) operations() map[traffic.Key][]porcupine.Operation {
	byKey := map[traffic.Key][]porcupine.Operation{}
	add := func(key traffic.Key, o operation, end time.Duration) {
		byKey[key] = append(byKey[key], porcupine.Operation{Input: o, Call: int64(o.call.Start), Return: int64(end)})
	}
	for _, call := range e.history.Calls {
		if call.Key.Resource == traffic.Tokens || call.Key.Collection() == e.history.Owned {
			continue
		}
		written := e.log.byCall[call]
		for _, event := range written {
			end := call.End
			if call.Outcome == traffic.Unknown {
				end = max(call.Start, e.timeline.reached(event.position))
			}
			add(event.key, operation{call, event}, end)
		}
		if len(written) == 0 && call.Key.Name != "" && call.SawState() {
			add(call.Key, operation{call: call}, call.End)
		}
	}
	return byKey
}

func linearizable(e *Evidence, r *Result) {
	for key, operations := range e.operations() {
		var (
			begin   int
			busy    int64
			initial register
			latest  *entry
		)
		// Calls are in the order of their starts.
		for i, next := range operations {
			if event := next.Input.(operation).event; event.version() > latest.version() {
				latest = event
			}
			busy = max(busy, next.Return)
			if i+1 == len(operations) || (i+1-begin >= stretchLength && operations[i+1].Call > busy) {
				linearize(r, key, initial, operations[begin:i+1])
				begin, initial = i+1, register{latest.version(), latest.left()}
			}
		}
	}
}

func linearize(r *Result, key traffic.Key, initial register, stretch []porcupine.Operation) {
	model := porcupine.Model{
		Init: func() any { return initial },
		Step: func(state, input, _ any) (bool, any) { return input.(operation).step(state.(register)) },
	}
	r.Checked += len(stretch) - 1
	verdict, attempts := porcupine.CheckOperationsVerbose(model, stretch, searchTimeout)
	if verdict != porcupine.Illegal {
		r.expectf(verdict == porcupine.Ok, "no order was found within %s for %d calls to %s", searchTimeout, len(stretch), key)
		return
	}

	// The longest order that works stops short of the call which is first to end among the others.
	var longest []int
	for _, order := range attempts.PartialLinearizations()[0] {
		if len(order) > len(longest) {
			longest = order
		}
	}
	state, rest := initial, slices.Clone(stretch)
	for _, i := range longest {
		_, state = stretch[i].Input.(operation).step(state)
		rest[i].Return = int64(never)
	}
	byEnd := func(a, b porcupine.Operation) int { return cmp.Compare(a.Return, b.Return) }
	stuck := slices.MinFunc(rest, byEnd).Input.(operation)
	r.expectf(false, "%s has no place: it required version %d, showed version %d and wrote %s, when %s had come to %s",
		stuck.call, stuck.call.At, stuck.call.Version, stuck.event, key, state.object)
}
