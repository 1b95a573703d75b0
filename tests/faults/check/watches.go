package check

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/decklog/decklog/tests/faults/traffic"
)

// change is a watch event other than a bookmark.
type change struct {
	traffic.Object

	kind traffic.Change
}

func (c change) String() string { return fmt.Sprint(c.kind, " ", c.Object) }

// changes returns what a watch was sent.
func changes(watch *traffic.Watch) (sent []change) {
	for _, event := range watch.Events {
		if event.Change != traffic.Bookmark {
			sent = append(sent, change{event.Object.Value(), event.Change})
		}
	}
	return sent
}

// meaning returns what an event is to a watcher of a colour. That is the zero change if it is none of its business.
func meaning(event *entry, colour string) change {
	before, after := event.before.left(), event.left()
	switch was, is := selects(colour, before), selects(colour, after); {
	case was && is:
		return change{after, traffic.Modified}
	case is:
		return change{after, traffic.Added}
	case was:
		before.Version = event.position
		return change{before, traffic.Deleted}
	default:
		return change{}
	}
}

// due returns the changes that a watch is owed, above one version and up to another.
func (l *eventLog) due(watch *traffic.Watch, after, through int64) (owed []change) {
	_, later := split(l.byCollection[watch.Collection], after)
	between, _ := split(later, through)
	for _, event := range between {
		if next := meaning(event, watch.Colour); next.kind != "" {
			owed = append(owed, next)
		}
	}
	return owed
}

func eachWatch(search func(*eventLog, *traffic.Watch, *Result)) func(*Evidence, *Result) {
	return func(e *Evidence, r *Result) {
		for _, watch := range e.history.Watches {
			search(e.log, watch, r)
		}
	}
}

func ordered(_ *eventLog, watch *traffic.Watch, r *Result) {
	var before change
	for _, next := range changes(watch) {
		r.expectf(next.Version >= before.Version, "%s was sent %s after %s", watch, next, before)
		before = next
	}
}

func unrepeated(_ *eventLog, watch *traffic.Watch, r *Result) {
	sent := map[int64]bool{}
	for _, next := range changes(watch) {
		r.expectf(!sent[next.Version], "%s was sent %s again", watch, next)
		sent[next.Version] = true
	}
}

func gapless(log *eventLog, watch *traffic.Watch, r *Result) {
	sent, highest := map[int64]bool{}, watch.From
	for _, next := range changes(watch) {
		sent[next.Version], highest = true, max(highest, next.Version)
	}
	for _, owed := range log.due(watch, watch.From, highest) {
		r.expectf(sent[owed.Version], "%s got to version %d without %s", watch, highest, owed)
	}
}

func faithful(log *eventLog, watch *traffic.Watch, r *Result) {
	for _, next := range changes(watch) {
		owed := log.due(watch, next.Version-1, next.Version)
		r.expectf(slices.Contains(owed, next), "%s was sent %s, where the log calls for %v", watch, next, owed)
	}
}

func bookmarked(log *eventLog, watch *traffic.Watch, r *Result) {
	reached := watch.From
	for _, event := range watch.Events {
		version := event.Object.Value().Version
		if event.Change == traffic.Bookmark {
			overtaken := log.due(watch, reached, version)
			r.expectf(len(overtaken) == 0, "%s had a bookmark at %d before %v", watch, version, overtaken[:min(1, len(overtaken))])
			r.expectf(reached <= version && version <= log.head(),
				"%s had a bookmark at %d when it was at %d, in a log that ends at %d", watch, version, reached, log.head())
		}
		reached = max(reached, version)
	}
}

func resumes(e *Evidence, r *Result) {
	for _, watch := range e.history.Watches {
		r.expectf(watch.Code != http.StatusGone, "%s was told that its version is gone", watch)
		if sent := changes(watch); len(sent) > 0 {
			owed := e.log.due(watch, watch.From, sent[0].Version)
			r.expectf(len(owed) == 1, "%s began with %s, which is not the first change after that", watch, sent[0])
		}
	}
	for _, stranded := range e.history.Stranded {
		r.expectf(false, "%s", stranded)
	}
}
