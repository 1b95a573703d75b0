package console

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/build"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// listStretch is how many objects a search passes before it offers to go on.
const listStretch = 5000

// listing gathers one page of a kind's objects.
type listing struct {
	*visit

	kind    *kinds.Kind
	records []*kinds.Record
	notes   []string
	// after is the last key that has been passed, and left how many more may be.
	after events.Key
	left  int
	// more means that the list goes on.
	more bool
	// room is how many objects may be gathered.
	room int
}

// A cursor is sealed, since the last name that a search of the past has passed may be one from before the user's access.
func (v *visit) newListing(kind *kinds.Kind) (l *listing, err error) {
	l = &listing{visit: v, kind: kind, left: listStretch, room: pageSize}

	// The latest builds may have any names, so a whole stretch is gathered and then sorted.
	if kind.Resource() == build.Builds {
		l.room = listStretch
	}

	if cursor := v.param("after"); cursor != "" {
		if l.after, err = openText[events.Key](v.key, cursor, "list "+kind.Resource()); err != nil {
			return nil, apierrors.NewBadRequest("this link to a later page no longer works: start from the first")
		}
	}

	return l, nil
}

// gather takes one project, or all. For whoever may not list across them, that is each of their own in turn.
func (l *listing) gather(project string) error {
	switch scope := l.kind.Key(project, ""); {
	case scope.Namespace != "" || l.Authorize(l.kind.Access("list", scope, "")) == nil:
		return l.scan(scope.Namespace)
	case l.kind.IsNamespace:
		return l.gatherOwnProjects()
	case !l.kind.Namespaced:
		return l.scan("")
	}

	for own := range l.ownProjects("") {
		name := own.Key.Name
		if name < l.after.Namespace || l.Authorize(l.kind.Access("list", l.kind.Key(name, ""), "")) != nil {
			continue
		}

		if err := l.scan(name); apierrors.IsForbidden(err) {
			l.notes = append(l.notes, leftOut(name))
		} else if err != nil || l.more {
			return err
		}
	}

	return nil
}

func (l *listing) scan(namespace string) error {
	state, err := l.open(l.kind, "list", l.kind.Key(namespace, ""))
	if err != nil {
		return err
	}

	state.Overlook(func(erased *events.ErasedError) bool {
		l.notes = append(l.notes, sentence("left out: "+erased.Named()))

		return true
	})

	pipeline.Bound(state, func(last events.Key) { l.after, l.more = last, true })

	query := kinds.Query{Scope: events.Scope{Resource: l.kind.Resource(), Namespace: namespace}, After: l.after}

	for record := range state.Scan(query) {
		if !l.pass(record) {
			break
		}
	}

	return state.Err()
}

// pass takes an object if the search is for it, and reports whether there is room for more.
func (l *listing) pass(record *kinds.Record) bool {
	wanted := strings.Contains(strings.ToLower(record.Key.Name), strings.ToLower(l.param("q")))

	if l.more = l.left == 0 || wanted && len(l.records) == l.room; l.more {
		return false
	}

	if l.after, l.left = record.Key, l.left-1; wanted {
		l.records = append(l.records, record)
	}

	return true
}

// keepNewest cuts what has been gathered down to one page, newest first, and returns the address of the rest, if any.
func (l *listing) keepNewest() (next string, err error) {
	skip, err := strconv.Atoi(cmp.Or(l.param("skip"), "0"))
	if err != nil || skip < 0 {
		return "", apierrors.NewBadRequest("skip must be a number of rows")
	}

	created := make(map[*kinds.Record]string, len(l.records))
	for _, record := range l.records {
		created[record] = record.Get("metadata.creationTimestamp").Str
	}

	// Within a second, the numbers at the ends of names decide: web-10 is later than web-9.
	slices.SortFunc(l.records, func(a, b *kinds.Record) int {
		return cmp.Or(cmp.Compare(created[b], created[a]), cmp.Compare(len(b.Key.Name), len(a.Key.Name)),
			cmp.Compare(b.Key.Name, a.Key.Name), cmp.Compare(a.Key.Namespace, b.Key.Namespace))
	})

	if l.records = l.records[min(skip, len(l.records)):]; len(l.records) > pageSize {
		l.records, next = l.records[:pageSize], l.relink("skip", strconv.Itoa(skip+pageSize))
	}

	return next, nil
}

// turn settles which objects the page has, and links it to its neighbours.
func (l *listing) turn() (links pager, err error) {
	if l.param("after") != "" || l.param("skip") != "" {
		links.First = l.relink("after", "", "skip", "")
	}

	if l.room > pageSize {
		if links.Next, err = l.keepNewest(); l.more || l.param("after") != "" {
			l.notes = append(l.notes, "There are too many to sort at once, so newer ones may be on other pages: name a project.")
		}
	}

	if err != nil || links.Next != "" || !l.more {
		return links, err
	}

	cursor, err := sealText(l.key, l.after, "list "+l.kind.Resource())
	links.Next, links.Searching = l.relink("after", cursor, "skip", ""), len(l.records) < pageSize

	return links, err
}

// gatherOwnProjects takes those that the user has today, each as it stood at the page's moment.
func (l *listing) gatherOwnProjects() error {
	for own := range l.ownProjects(l.after.Name) {
		then, err := l.find(l.kind, l.kind.Key("", own.Key.Name))

		switch {
		case apierrors.IsForbidden(err):
			l.notes = append(l.notes, leftOut(own.Key.Name))
		case err != nil:
			return err
		case then != nil && !l.pass(then):
			return nil
		}
	}

	return nil
}

func leftOut(project string) string {
	return "The project " + project + " is left out: your access to it does not reach back to this moment."
}
