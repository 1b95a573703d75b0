package console

import (
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/services/gateway/history/changes"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

const (
	pageSize = 50
	// maxSuggestions bounds the names that a field of a form offers.
	maxSuggestions = 100
)

type timelinePage struct {
	Suggestions suggestions
	// Filtered means that the address narrows the log, and Clear is the one that does not.
	Filtered bool
	Clear    string
	// Problem is why the filters have no answer, and Blind that the user may read no history.
	Problem  string
	Blind    bool
	Warnings []string

	Chart      *chart
	Days       []day
	Pager      pager
	CSV, Lines string
}

// pager links a page of a list to its neighbours.
type pager struct {
	First, Next string
	// Searching means that the page ends where a bounded search did, and not because it is full.
	Searching bool
}

type day struct {
	Date, Heading string
	Entries       []entry
}

type suggestions struct{ Projects, Kinds []string }

func (v *visit) timeline() error { return v.showLog("timeline", "Timeline", v.filters()) }

func (v *visit) deleted() error {
	query := v.filters()
	query.Set("type", string(events.Deleted))

	return v.showLog("deleted", "Deleted objects", query)
}

func (v *visit) showLog(name, title string, query url.Values) (err error) {
	body := timelinePage{
		Filtered: len(v.filters()) > 0, Clear: v.link(v.frame.Path),
		CSV: v.frame.relink(Root+"export.csv", "before", ""), Lines: v.frame.relink(Root+"export.jsonl", "before", ""),
	}

	if body.Suggestions, err = v.suggest(); err != nil {
		return err
	}

	// The form stays, so that a filter which is refused can be put right.
	code := http.StatusOK

	if refusal := v.fillLog(&body, query); refusal != nil {
		if body.Problem, err = v.excuse(refusal); err != nil {
			return err
		}

		code = int(pipeline.Status(v.ctx(), refusal).Code)
	} else if !v.Travels() && !query.Has("until") && body.Pager.First == "" {
		v.frame.Live = "log"
	}

	return render(v, code, name, v.frame.titled(title), body)
}

func (v *visit) fillLog(body *timelinePage, query url.Values) error {
	source, err := v.openFeed(query)
	if err != nil {
		return err
	}

	page, links, err := v.turnTo(source)
	if err != nil {
		return err
	}

	body.Blind, body.Warnings, body.Pager = len(source.inquiries) == 0, source.warnings, links
	body.Chart = v.newChart(page)

	for _, found := range page.Entries {
		when := found.Time.UTC()
		if date := when.Format(time.DateOnly); len(body.Days) == 0 || body.Days[len(body.Days)-1].Date != date {
			body.Days = append(body.Days, day{Date: date, Heading: when.Format("Monday, 2 January 2006")})
		}

		today := &body.Days[len(body.Days)-1]
		today.Entries = append(today.Entries, v.brief(found, query.Has("field")))
	}

	return nil
}

// turnTo returns the page of a feed that the address asks for.
func (v *visit) turnTo(source *feed) (page *changes.Page, links pager, err error) {
	before, err := positionIn(v.param("before"))
	if err != nil {
		return nil, links, err
	}

	through := latest
	if before > 0 {
		through, links.First = before-1, v.relink("before", "")
	}

	if page, err = source.page(v.ctx(), through, pageSize); err == nil && page.Rest > 0 {
		links.Next, links.Searching = v.relink("before", (page.Rest+1).String()), len(page.Entries) < pageSize
	}

	return page, links, err
}

func (v *visit) suggest() (offered suggestions, err error) {
	offered.Projects = v.suggestProjects()

	stored, err := v.storedKinds()
	for _, kind := range stored {
		offered.Kinds = append(offered.Kinds, kind.Resource())
	}

	slices.Sort(offered.Kinds)

	return offered, err
}

func (v *visit) suggestProjects() (names []string) {
	for project := range v.ownProjects("") {
		if names = append(names, project.Key.Name); len(names) == maxSuggestions {
			break
		}
	}

	return names
}
