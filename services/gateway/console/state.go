package console

import (
	"cmp"
	"iter"
	"slices"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/projections/history"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

const namespaces, projects = "namespaces", "projects.project.openshift.io"

func isShown(kind *kinds.Kind) bool {
	return kind != nil && kind.IsStored() && kind.Offers("get", "") && kind.Offers("list", "")
}

// storedKinds returns one version of each kind that had objects to show at the page's moment.
func (v *visit) storedKinds() ([]*kinds.Kind, error) {
	all, err := pipeline.Kinds(v.Call, func(registry *kinds.Registry, view pipeline.State) ([]*kinds.Kind, error) {
		view.Overlook(func(*events.ErasedError) bool { return true })

		return registry.All(view)
	})

	seen := map[string]bool{}

	return slices.DeleteFunc(slices.Clone(all), func(kind *kinds.Kind) bool {
		repeated := seen[kind.Resource()]
		seen[kind.Resource()] = true

		return repeated || !isShown(kind)
	}), err
}

// kindOf returns a kind as it was defined at the page's moment, or nil.
func (v *visit) kindOf(resource string) (*kinds.Kind, error) {
	kind, err := pipeline.Kinds(v.Call, func(registry *kinds.Registry, view pipeline.State) (*kinds.Kind, error) {
		return registry.Find(view, resource, "")
	})
	if !isShown(kind) {
		kind = nil
	}

	return kind, err
}

// open returns the state of the page's moment, for a read that the API would allow.
func (v *visit) open(kind *kinds.Kind, verb string, key events.Key) (pipeline.State, error) {
	read := kind.Access(verb, key, "")
	if err := v.Authorize(read); err != nil {
		return nil, err
	}

	return v.StateAt(v.ctx(), v.Position(), kind, read)
}

// find returns an object as of the page's moment, or nil.
func (v *visit) find(kind *kinds.Kind, key events.Key) (*kinds.Record, error) {
	state, err := v.open(kind, "get", key)
	if err != nil {
		return nil, err
	}

	record := state.Get(key)

	return record, state.Err()
}

// isGone reports whether an object of the page's moment has been deleted since. Whoever may read it then may now.
func (v *visit) isGone(record *kinds.Record) bool {
	live := v.Snapshot.Get(record.Key)

	return live == nil || live.UID != record.UID
}

// ownProjects yields, from a name on, the projects that the user may see today.
func (v *visit) ownProjects(after string) iter.Seq[*kinds.Record] {
	query := kinds.Query{Scope: events.Scope{Resource: projects}, After: events.Key{Resource: projects, Name: after}}

	return v.Store.Registry().Must(projects).View(v.Reader()).Scan(query)
}

// routedKey returns the object that the page's path names.
func (v *visit) routedKey(resource string) events.Key {
	key := events.Key{Resource: cmp.Or(resource, v.Segment("kind")), Namespace: v.Segment("namespace"), Name: v.Segment("name")}
	if key.Namespace == noNamespace {
		key.Namespace = ""
	}

	return key
}

// linesOf returns an object's YAML, less its secrets.
func (v *visit) linesOf(record *kinds.Record) []history.Line {
	registry := v.Store.Registry()
	version := &events.Event{Key: record.Key, Sealed: registry.IsSealed(record), Body: record.JSON}

	return history.Filter{Kinds: registry}.Lines(version)
}
