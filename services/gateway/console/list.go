package console

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/openshift/build"
	"github.com/decklog/decklog/kinds/refuse"
	"github.com/decklog/decklog/projections/history"
)

type listPage struct {
	// Noun names the objects. InProjects means that they can be narrowed to one.
	Noun       string
	InProjects bool
	Projects   []string
	// Cluster leads from the list of projects to what is in none.
	Cluster string
	Columns []string
	Rows    []row
	Notes   []string
	Pager   pager
}

type row struct {
	mention

	Cells []cell
	Gone  bool
}

type cell struct {
	Text string
	// State shows the text as a badge.
	State bool
}

func (v *visit) objects() error { return v.showList(v.Segment("kind")) }

func (v *visit) applications() error { return v.showList(argocd.Applications) }

func (v *visit) builds() error { return v.showList(build.Builds) }

func (v *visit) showList(resource string) error {
	kind, err := v.kindOf(resource)
	if kind == nil {
		return cmp.Or(err, refuse.NotFoundf("there is no kind %q with objects to show", resource))
	}

	l, err := v.newListing(kind)
	if err == nil {
		err = l.gather(v.param("project"))
	}

	if err != nil {
		return err
	}

	switch project := v.param("project"); {
	case v.frame.Path == projectsSection.Path:
		return l.show(v.frame.titled("Projects"))
	case v.frame.Section == projectsSection && (project != "" || !kind.Namespaced):
		return l.show(v.frame.titled(pluralOf(kind), v.trailTo(kind.Key(project, "").Namespace)...))
	default:
		return l.show(v.frame.titled(pluralOf(kind)))
	}
}

// pluralOf spells a kind's plural with the capitals of its name.
func pluralOf(kind *kinds.Kind) string {
	shared := sharedBytes(strings.ToLower(kind.Kind), kind.Plural)

	return kind.Kind[:shared] + kind.Plural[shared:]
}

func (l *listing) show(around *frame) error {
	links, err := l.turn()
	if err != nil {
		return err
	}

	body := listPage{Noun: strings.ToLower(around.Title), InProjects: l.kind.Namespaced, Notes: l.notes, Pager: links}

	if body.InProjects {
		body.Projects = l.suggestProjects()
	} else if l.kind.IsNamespace && l.Authorize(l.kind.Access("list", events.Key{}, "")) == nil {
		body.Cluster = l.link(Root + "cluster")
	}

	columns := l.columns()
	for _, column := range columns {
		body.Columns = append(body.Columns, column.Name)
	}

	for _, record := range l.records {
		shown := l.rowOf(record)

		if l.kind.Secrets != nil {
			record = l.kind.WithoutSecrets(record)
		}

		for _, column := range columns {
			text := ""
			if value := column.Cell(record, l.now()); value != nil {
				text = shorten(history.Printable(fmt.Sprint(value)), briefBytes)
			}

			shown.Cells = append(shown.Cells, cell{text, tones[text] != "" || text == unknown})
		}

		body.Rows = append(body.Rows, shown)
	}

	if !l.Travels() && links.Next == "" {
		around.Live = "log"
	}

	return render(l, http.StatusOK, "list", around, body)
}

// columns are kubectl's, less the name. Those of a kind that is secret as a whole could show some of it.
func (l *listing) columns() (columns []kinds.Column) {
	switch {
	case l.kind.Sealed:
		return []kinds.Column{kinds.AgeColumn()}
	case l.kind.Resource() == argocd.Applications:
		return applicationColumns
	case l.kind.Resource() == namespaces:
		return projectColumns
	}

	for _, column := range l.kind.Columns {
		if column.Priority == 0 && column.Format != "name" {
			columns = append(columns, column)
		}
	}

	return columns
}

// homeOf returns the path of an object's first page.
func homeOf(key events.Key) string {
	switch key.Resource {
	case argocd.Applications:
		return pathOf("applications", key.Namespace, key.Name)
	case build.Builds:
		return pathOf("builds", key.Namespace, key.Name)
	case namespaces:
		return pathOf("projects", key.Name)
	default:
		return objectPath(key)
	}
}
