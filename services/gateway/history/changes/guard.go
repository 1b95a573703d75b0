package changes

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/refuse"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// never is the floor of what the caller may not see at all.
const never = events.Position(math.MaxInt64)

// guard knows how far back the caller may see each resource, under the policy in the call's snapshot.
//
// The state at a floor may be seen, and so may the events after it. What such an event replaced stood at the floor
// or later, so its earlier values give nothing away. Who wrote them, and when, would.
type guard struct {
	call *pipeline.Call
	// key is the namespace and the name that were asked about, if any.
	key events.Key
	// held are the kinds asked about whose history the caller may read, and withheld names the others.
	held     []*kinds.Kind
	withheld []string
	floors   map[string]events.Position
}

// newGuard refuses a caller who may see nothing of what it asks about. A nil kind stands for all.
func newGuard(call *pipeline.Call, kind *kinds.Kind, key events.Key) (*guard, error) {
	g := &guard{call: call, key: key, floors: map[string]events.Position{}}

	if kind != nil {
		return g, g.hold(kind)
	}

	served, err := call.Store.Registry().All(call.Snapshot)
	if err != nil {
		return nil, err
	}

	for _, kind := range served {
		if _, seen := g.floors[kind.Resource()]; seen || !hasHistory(kind) || key.Namespace != "" && !kind.Namespaced {
			continue
		}

		if err := g.hold(kind); apierrors.IsForbidden(err) {
			g.floors[kind.Resource()], g.withheld = never, append(g.withheld, kind.Resource())
		} else if err != nil {
			return nil, err
		}
	}

	if len(g.held) == 0 {
		where := "at the cluster scope"
		if key.Namespace != "" {
			where = fmt.Sprintf("in the namespace %q", key.Namespace)
		}

		return nil, refuse.Forbiddenf("User %q cannot read the history of any kind %s: that takes the verbs list and %s",
			call.Subject().Name, where, kinds.HistoryVerb)
	}

	return g, nil
}

func (g *guard) hold(kind *kinds.Kind) error {
	floor, err := g.call.HistoryFloor(readOf(kind, g.key))
	if err == nil {
		g.floors[kind.Resource()], g.held = floor, append(g.held, kind)
	}

	return err
}

// renewed returns the guard under the policy that the call has moved to, or a 403 if anything held has been lost.
func (g *guard) renewed() (*guard, error) {
	next := &guard{call: g.call, key: g.key, floors: map[string]events.Position{}}

	for _, kind := range g.held {
		if err := next.hold(kind); err != nil {
			return nil, err
		}
	}

	return next, nil
}

// readOf returns what it takes to read, in the present, what a key asks about.
func readOf(kind *kinds.Kind, key events.Key) kinds.Access {
	if key.Name == "" {
		return kind.Access("list", key, "")
	}

	return kind.Access("get", key, "")
}

// floor returns that of a resource within what was asked about. The log can hold some that nothing defines now.
func (g *guard) floor(resource string) (floor events.Position, err error) {
	floor, known := g.floors[resource]
	if !known {
		floor, err = g.floorOf(events.Key{Resource: resource, Namespace: g.key.Namespace, Name: g.key.Name})
		g.floors[resource] = floor
	}

	return floor, err
}

// floorOf returns that of any key, even one outside what was asked about.
func (g *guard) floorOf(key events.Key) (events.Position, error) {
	kind, err := kindOf(g.call, key.Resource)
	if err != nil || !hasHistory(kind) {
		return never, err
	}

	floor, err := g.call.HistoryFloor(readOf(kind, key))
	if err != nil {
		return never, unlessForbidden(err)
	}

	return floor, nil
}

// bounds returns the earliest and the latest floor of the kinds that are held.
func (g *guard) bounds() (earliest, latest events.Position) {
	earliest = never

	for _, kind := range g.held {
		floor := g.floors[kind.Resource()]
		earliest, latest = min(earliest, floor), max(latest, floor)
	}

	return earliest, latest
}

// reach refuses a moment at which not everything held may be seen, and names the first at which it may.
func (r *request) reach(ctx context.Context, moment events.Position) error {
	_, floor := r.guard.bounds()
	if moment >= floor {
		return nil
	}

	// A moment is rounded down to a whole command, so the floor itself may not do.
	first, err := r.record.EndOfCommand(ctx, floor)
	if err != nil {
		return err
	}

	return refuse.Forbiddenf("position %d is too early: the access that you have now began or changed at position %d",
		moment, first)
}

// omissions says what an answer from a position on leaves out, since silence would pass for "nothing happened".
// It depends on policy alone, and so does not tell whether there is anything to leave out.
func (g *guard) omissions(after events.Position) (warnings []string) {
	if len(g.withheld) > 0 {
		warnings = append(warnings, "left out, since you may not read their history: "+
			strings.Join(slices.Sorted(slices.Values(g.withheld)), ", "))
	}

	if _, floor := g.bounds(); after < floor {
		warnings = append(warnings, fmt.Sprintf(
			"events up to position %d are left out: the access that you have now began or changed there", floor))
	}

	return warnings
}

func unlessForbidden(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}

	return err
}
