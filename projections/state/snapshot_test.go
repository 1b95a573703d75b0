package state_test

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/projections/state"
)

func TestScanAgreesWithAPlainModel(t *testing.T) {
	t.Parallel()

	rapid.Check(t, func(t *rapid.T) {
		var (
			snapshot = state.Empty()
			history  []events.Event
			kept     = map[*state.Snapshot]model{}
		)

		for _, command := range rapid.SliceOfN(anyCommand, 5, 60).Draw(t, "commands") {
			draft := state.NewDraft(kinds.NewRegistry(), snapshot)

			entry, err := appendCommand(draft, command)
			check(t, err)

			snapshot, history = draft.Snapshot, append(history, entry.Events...)
			kept[snapshot] = replay(history)
		}

		for earlier, live := range kept {
			live.expect(t, "a snapshot that others were made from", earlier, events.Scope{})
		}

		for range 200 {
			query := kinds.Query{Scope: anyScope.Draw(t, "scope")}

			if rapid.Bool().Draw(t, "by term") {
				query.Term = kinds.LabelTerm(rapid.SampledFrom(colours).Draw(t, "colour"), "yes")
			}

			if rapid.Bool().Draw(t, "from a key") {
				query.After = anyKey.Draw(t, "after")
			}

			if query.Resource != "" {
				checkWindow(t, snapshot, query, kept[snapshot].scan(query))
			}

			if diff := cmp.Diff(kept[snapshot].scan(query), describeAll(snapshot.Scan(query))); diff != "" {
				t.Fatalf("%+v: -want +got:\n%s", query, diff)
			}

			// The runtime panics if a scan goes on after this.
			for range snapshot.Scan(query) {
				break
			}

			if _, live := kept[snapshot][query.After]; live != (snapshot.Get(query.After) != nil) {
				t.Fatalf("Get(%+v) = %v", query.After, snapshot.Get(query.After))
			}
		}
	})
}

func checkWindow(t *rapid.T, snapshot *state.Snapshot, query kinds.Query, all []string) {
	skip, limit := rapid.IntRange(0, 4).Draw(t, "skip"), rapid.IntRange(0, 4).Draw(t, "limit")
	window, total := snapshot.Window(query, skip, limit)

	want := all[min(skip, len(all)):min(skip+limit, len(all))]
	if got := describeAll(slices.Values(window)); total != len(all) || !slices.Equal(got, want) {
		t.Fatalf("the window of %+v is %v of %d, want %v of %d", query, got, total, want, len(all))
	}
}

func TestAppendLinksEventsAndKeepsTimeFromGoingBack(t *testing.T) {
	t.Parallel()

	var (
		draft   = state.NewDraft(kinds.NewRegistry(), state.Empty())
		noon    = time.Unix(1_800_000_000, 0)
		history = []events.Event{{Type: events.Created}, {Type: events.Patched}, {Type: events.Deleted}, {Type: events.Created}}
	)

	for i := range history {
		history[i].Body = []byte(`{"metadata":{"name":"x"}}`)
		check(t, draft.Append(history[i:i+1], noon.Add(-time.Duration(i)*time.Hour)))
	}

	for i, previous := range []events.Position{0, 1, 2, 0} {
		if event := history[i]; event.Position != events.Position(i+1) || event.Previous != previous || !event.Time.Equal(noon) {
			t.Errorf("event %d is at %d, after %d, at %s", i+1, event.Position, event.Previous, event.Time)
		}
	}
}
