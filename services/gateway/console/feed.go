package console

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/projections/history"
	"github.com/decklog/decklog/services/gateway/history/changes"
)

const (
	// maxMerged bounds the projects that make up one timeline.
	maxMerged = 20
	latest    = events.Position(math.MaxInt64)
)

// logins are as routine as reports of status. Without this, every visit would begin with its own.
var logins = map[string]bool{rbac.AccessTokens: true, oauth.Codes: true}

// feed is a log as one user may read it: the whole, or that of each of their projects.
type feed struct {
	inquiries []*changes.Inquiry
	leaveOut  map[string]bool
	warnings  []string
	// capped means that some of the user's projects are left out.
	capped bool
}

// filters returns those in the page's address as the parameters of the API's log.
func (v *visit) filters() url.Values {
	query := queryOf("namespace", v.param("project"), "kind", v.param("kind"), "name", v.param("name"), "user", v.param("user"),
		"field", v.param("field"), "status", v.param("status"),
		"since", momentOf(v.param("since")), "until", momentOf(v.param("until")))

	for name := range strings.FieldsSeq(strings.ReplaceAll(v.param("type"), ",", " ")) {
		query.Add("type", name)
	}

	return query
}

func (v *visit) inquire(query url.Values) (*changes.Inquiry, error) {
	return changes.Inquire(v.ctx(), v.Call, v.record, query)
}

// openFeed has no inquiries for a user who may read no history at all.
func (v *visit) openFeed(query url.Values) (*feed, error) {
	f := &feed{}
	if !query.Has("kind") && !query.Has("status") {
		f.leaveOut = logins
	}

	switch whole, err := v.inquire(query); {
	case err == nil:
		f.inquiries, f.warnings = []*changes.Inquiry{whole}, whole.Warnings

		return f, nil
	case !apierrors.IsForbidden(err) || query.Has("namespace"):
		return nil, err
	}

	for project := range v.ownProjects("") {
		if f.capped = len(f.inquiries) == maxMerged; f.capped {
			f.warnings = append(f.warnings, fmt.Sprintf("only your first %d projects are here: name another to see it", maxMerged))

			break
		}

		within := maps.Clone(query)
		within.Set("namespace", project.Key.Name)

		part, err := v.inquire(within)
		if apierrors.IsForbidden(err) {
			f.warnings = append(f.warnings, "in "+project.Key.Name+", you may not read this history")

			continue
		} else if err != nil {
			return nil, err
		}

		f.inquiries = append(f.inquiries, part)

		for _, warning := range part.Warnings {
			f.warnings = append(f.warnings, "in "+project.Key.Name+", "+warning)
		}
	}

	return f, nil
}

// page merges those of the inquiries, as far back as all of them go.
func (f *feed) page(ctx context.Context, through events.Position, count int) (*changes.Page, error) {
	var merged changes.Page

	for _, inquiry := range f.inquiries {
		page, err := inquiry.Page(ctx, through, count, f.leaveOut)
		if err != nil {
			return nil, err
		}

		merged.Rest, merged.Glanced = max(merged.Rest, page.Rest), max(merged.Glanced, page.Glanced)
		merged.Seen = append(merged.Seen, page.Seen...)
		merged.Entries = append(merged.Entries, page.Entries...)

		slices.SortFunc(merged.Entries, func(a, b history.Entry) int { return cmp.Compare(b.Position, a.Position) })

		if len(merged.Entries) > count {
			merged.Rest = max(merged.Rest, merged.Entries[count].Position)
		}

		merged.Entries = slices.DeleteFunc(merged.Entries, func(entry history.Entry) bool { return entry.Position <= merged.Rest })
	}

	merged.Seen = slices.DeleteFunc(merged.Seen, func(seen log.Sighting) bool { return seen.Position <= merged.Glanced })

	return &merged, nil
}
