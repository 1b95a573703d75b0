package kube

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/projections/state"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

var errFarBehind = apierrors.NewResourceExpired("a watch of a view cannot begin or fall this far behind; list again")

// appendVirtualEvents adds what a change does to a virtual kind, by comparing the objects that it touches as
// the caller could see them just before and just after.
func (w *watcher) appendVirtualEvents(
	ctx context.Context, selected []pipeline.Event, change state.Change,
) ([]pipeline.Event, error) {
	if !slices.Contains(w.kind.Virtual.Sources, change.Record.Key.Resource) {
		return selected, nil
	}

	position, touched := change.Record.Position, w.kind.Virtual.Touched(change.Record.Key)
	if !w.Store.Remembers(position - 1) {
		return nil, errFarBehind
	}

	if w.selection.Namespace != "" && touched.Namespace != "" && touched.Namespace != w.selection.Namespace {
		return selected, nil
	}

	before, err := w.touchedAt(ctx, touched, position-1)
	if err != nil {
		return nil, err
	}

	after, err := w.touchedAt(ctx, touched, position)
	if err != nil {
		return nil, err
	}

	either := maps.Clone(before)
	maps.Copy(either, after)

	for _, key := range slices.SortedFunc(maps.Keys(either), func(a, b events.Key) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	}) {
		if was, is := before[key], after[key]; was == nil || is == nil || !bytes.Equal(was.JSON, is.JSON) {
			selected = pipeline.AppendEvent(selected, w.selection.Matches, was, is, position)
		}
	}

	return selected, nil
}

func (w *watcher) touchedAt(
	ctx context.Context, touched events.Key, at events.Position,
) (map[events.Key]*kinds.Record, error) {
	past, err := w.Store.Past(ctx, w.Store.Current(), at, w.kind.Sources("")...)
	if err != nil {
		return nil, err
	}

	found := map[events.Key]*kinds.Record{}

	// The caller's groups may have been others then. Before its user existed, it saw nothing.
	subject, unknown := w.Identify(past)
	if unknown != nil {
		return found, past.Err()
	}

	view := w.kind.View(kinds.ReadAs(subject, past))

	if touched.Name == "" {
		scope := events.Scope{Namespace: cmp.Or(touched.Namespace, w.selection.Namespace)}
		for record := range view.Scan(kinds.Query{Scope: scope}) {
			found[record.Key] = record
		}
	} else if record := view.Get(touched); record != nil {
		found[record.Key] = record
	}

	return found, past.Err()
}
