package console

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/projections/history"
)

const (
	// So many fields, and so much of each value, are shown where an event is one of many.
	briefChanges, briefBytes = 4, 120
	fullChanges, fullBytes   = 300, 2000
)

// entry is an event as a page shows it.
type entry struct {
	history.Entry

	Object        mention
	Href, ByActor string
	// Restore and Manifests are for the events that they suit.
	Restore, Manifests string
	Shown              changeList
}

// mention is an object, with the ways to it and to its project.
type mention struct {
	events.Key

	Kind, Href, Project string
}

type changeList struct {
	history.Loss

	Changes []change
	// More counts those that are left out.
	More int
}

type change struct {
	Path, Before, After string
	Op                  history.Op
	Hidden              bool
}

func (v *visit) mention(key events.Key) mention {
	named := mention{Key: key, Kind: key.Resource, Href: v.link(objectPath(key))}

	if kind, _ := v.Store.Registry().Find(v.Snapshot, key.Resource, ""); kind != nil {
		named.Kind = kind.Kind
	}

	if key.Namespace != "" {
		named.Project = v.link(pathOf("projects", key.Namespace))
	}

	return named
}

// brief leaves out, unless they have been asked for, the fields of an object that comes or goes and those in which a sync
// keeps its place.
func (v *visit) brief(found history.Entry, askedForFields bool) entry {
	shown := entry{
		Entry: found, Object: v.mention(found.Key), Href: v.link(eventPath(found.Position)),
		ByActor: v.link(Root, "user", found.Actor.Name),
	}

	if askedForFields || !comesOrGoes(found.Type) && !strings.HasPrefix(string(found.Type), "Sync") {
		shown.Shown = listChanges(found.Changes, found.Loss, briefChanges, briefBytes)
	}

	if found.Type == events.Deleted && found.Erasure == 0 && v.isRestorable(found.Resource) {
		shown.Restore = restoreLink(found.Key, found.Position-1)
	}

	if found.Resource == argocd.Applications && (found.Type == argocd.SyncSucceeded || found.Type == argocd.SyncFailed) {
		shown.Manifests = address(homeOf(found.Key)+"/manifests", "at", found.Position.String())
	}

	return shown
}

func comesOrGoes(what events.Type) bool { return what == events.Created || what == events.Deleted }

func (v *visit) isRestorable(resource string) bool {
	kind, _ := v.Store.Registry().Find(v.Snapshot, resource, "")

	return kind != nil && kind.IsRestorable()
}

func listChanges(changes []history.Change, loss history.Loss, most, bytes int) changeList {
	list := changeList{More: max(len(changes)-most, 0), Loss: loss}

	for _, found := range changes[:len(changes)-list.More] {
		before, after := spell(found.Before), spell(found.After)

		// Cutting two values short could leave them looking alike.
		if alike := sharedBytes(before, after) - bytes/4; alike > 0 && max(len(before), len(after)) > bytes {
			before, after = "…"+strings.ToValidUTF8(before[alike:], ""), "…"+strings.ToValidUTF8(after[alike:], "")
		}

		list.Changes = append(list.Changes, change{
			Path: shorten(history.Printable(found.Path), fullBytes), Op: found.Op, Hidden: before == "" && after == "",
			Before: shorten(before, bytes), After: shorten(after, bytes),
		})
	}

	return list
}

// spell drops a string's quotes, unless it could then be taken for another value or for none.
func spell(value []byte) string {
	if text := gjson.ParseBytes(value).Str; text != "" && strings.TrimSpace(text) == text && !gjson.Valid(text) {
		return history.Printable(text)
	}

	return history.Printable(string(value))
}

func sharedBytes(a, b string) (shared int) {
	for shared < min(len(a), len(b)) && a[shared] == b[shared] {
		shared++
	}

	return shared
}
