package console

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/openshift/build"
	"github.com/decklog/decklog/kinds/refuse"
	"github.com/decklog/decklog/projections/history"
)

const (
	// blameSteps is how many versions blame goes back by, unless it is asked for all.
	blameSteps = 100
	maxLines   = 5000
)

// heading tops each page about one object.
type heading struct {
	mention

	Tabs []tab
	// Gone means that the object of a past moment has been deleted since, and Deleting that it is on its way out.
	Gone, Deleting bool
	// Restore is set in the past.
	Restore string
}

type tab struct {
	link

	Current bool
}

type objectPage struct {
	Heading heading
	// Deletion is set if the object is shown as it last stood.
	Deletion *entry
	// Note says why there is no blame, and Trace leads to the rest of one that stopped early.
	Note, Trace string
	Blamed      bool
	Blocks      []block
	// Cut counts the lines that are left out.
	Cut int
}

// block is neighbouring lines that one event set.
type block struct {
	Stamp *history.Stamp
	// Href is the event's, and Unknown says why there is none.
	Href, Unknown string
	Lines         []history.Line
}

// head titles the page. The record is nil if the object is not at hand.
func (v *visit) head(key events.Key, record *kinds.Record) heading {
	top := heading{mention: v.mention(key)}

	tabs := []link{{"YAML", objectPath(key)}, {"Versions", objectPath(key) + "/versions"}}
	if key.Resource == argocd.Applications || key.Resource == build.Builds {
		tabs = append([]link{{"Overview", homeOf(key)}}, tabs...)
	}

	for _, page := range tabs {
		top.Tabs = append(top.Tabs, tab{link{page.Text, v.link(page.Href)}, page.Href == v.frame.Path})
	}

	if record != nil {
		top.Gone, top.Deleting = v.isGone(record), record.Deleting

		if live := v.Snapshot.Get(key); v.isRestorable(key.Resource) && (live == nil || live.Position != record.Position) {
			top.Restore = restoreLink(key, v.Position())
		}
	}

	trail := v.trailTo(key.Namespace)
	if kind, _ := v.kindOf(key.Resource); kind != nil {
		trail = append(trail, link{pluralOf(kind), v.link(pathOf("objects", key.Resource), "project", key.Namespace)})
	}

	v.frame.Section = projectsSection
	v.frame.titled(key.Name, trail...)

	switch key.Resource {
	case argocd.Applications:
		v.frame.Section, v.frame.Trail = applicationsSection, v.trailTo(key.Namespace)
	case build.Builds:
		v.frame.Section, v.frame.Trail = buildsSection, v.trailTo(key.Namespace)
	}

	return top
}

// about returns the question about one object, status and all.
func about(key events.Key, pairs ...string) url.Values {
	named := []string{"kind", key.Resource, "namespace", key.Namespace, "name", key.Name, "status", "true"}

	return queryOf(slices.Concat(named, pairs)...)
}

func (v *visit) object() error { return v.showObject(v.routedKey("")) }

func (v *visit) showObject(key events.Key) error {
	kind, err := v.kindOf(key.Resource)
	if err != nil {
		return err
	}

	var record *kinds.Record

	if kind != nil {
		if key = kind.Key(key.Namespace, key.Name); kind.Namespaced && key.Namespace == "" {
			return refuse.NotFoundf("%s are in projects: name one", key.Resource)
		}

		if record, err = v.find(kind, key); err != nil {
			return err
		}
	}

	body := objectPage{Heading: v.head(key, record)}

	if record == nil {
		err = v.showDeleted(&body, key)
	} else if err = v.blame(&body, key, v.Position()); apierrors.IsForbidden(err) {
		err = nil
		body.Note = "Who set each field is not shown: that takes the history verb, held since then."
		body.arrange(v.linesOf(record), func(string) block { return block{} })
	}

	if err != nil {
		return err
	}

	return render(v, http.StatusOK, "object", v.frame, body)
}

// showDeleted gives the last state of an object that is not there, to whoever may know that it was.
func (v *visit) showDeleted(body *objectPage, key events.Key) error {
	missing := refuse.NotFoundf("there is no %s named %q", body.Heading.Kind, key.Name)
	if v.Travels() {
		missing = refuse.NotFoundf("there was no %s named %q at this moment", body.Heading.Kind, key.Name)
	}

	inquiry, err := v.inquire(about(key))
	if apierrors.IsForbidden(err) {
		return missing
	} else if err != nil {
		return err
	}

	last, err := inquiry.Page(v.ctx(), latest, 1, nil)
	if err != nil || len(last.Entries) == 0 || last.Entries[0].Type != events.Deleted {
		return cmp.Or(err, missing)
	}

	body.Deletion = new(v.brief(last.Entries[0], false))
	body.Note, err = v.excuse(v.blame(body, key, body.Deletion.Position-1))

	return err
}

func (v *visit) blame(body *objectPage, key events.Key, at events.Position) error {
	inquiry, err := v.inquire(about(key))
	if err != nil {
		return err
	}

	steps := blameSteps
	if v.param("trace") == "all" {
		steps = math.MaxInt
	}

	blamed, err := inquiry.Blame(v.ctx(), at, steps)
	if err != nil {
		return err
	}

	untraced := "Before your access"
	if body.Blamed = true; blamed.Unfinished {
		untraced, body.Trace = fmt.Sprintf("Over %d versions ago", blameSteps), v.relink("trace", "all")
	}

	owners := make(map[string]block, len(blamed.Fields))

	for _, field := range blamed.Fields {
		switch {
		case field.SetBy != nil:
			owners[field.Path] = block{Stamp: field.SetBy, Href: v.link(eventPath(field.SetBy.Position))}
		case field.Expired:
			owners[field.Path] = block{Unknown: "Expired"}
		case field.Erasure != 0:
			owners[field.Path] = block{Unknown: "Erased by event " + field.Erasure.String()}
		default:
			owners[field.Path] = block{Unknown: untraced}
		}
	}

	body.arrange(blamed.Lines, func(path string) block { return owners[path] })

	return nil
}

// arrange groups lines by who set them.
func (p *objectPage) arrange(lines []history.Line, ownerOf func(path string) block) {
	lines, p.Cut = bounded(lines, maxLines)

	for _, line := range lines {
		owner := ownerOf(line.Path)
		if last := len(p.Blocks) - 1; last < 0 || p.Blocks[last].Href != owner.Href || p.Blocks[last].Unknown != owner.Unknown {
			p.Blocks = append(p.Blocks, owner)
		}

		open := &p.Blocks[len(p.Blocks)-1]
		open.Lines = append(open.Lines, line)
	}
}

// bounded cuts an object down to what a page can show.
func bounded(lines []history.Line, most int) (kept []history.Line, cut int) {
	kept = lines[:min(len(lines), most)]
	for i := range kept {
		kept[i].Lead, kept[i].Value = shorten(kept[i].Lead, fullBytes), shorten(kept[i].Value, fullBytes)
	}

	return kept, len(lines) - len(kept)
}
