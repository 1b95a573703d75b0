package console

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

const (
	displayNamePath = `metadata.annotations.openshift\.io/display-name`
	descriptionPath = `metadata.annotations.openshift\.io/description`

	// A project's page counts so many objects of each kind, and names the first few.
	maxCounted, maxNamed = 100, 6
)

var projectColumns = []kinds.Column{
	kinds.TextColumn("Display name", "", displayNamePath, ""),
	kinds.TextColumn("Status", "", "status.phase", ""), kinds.AgeColumn(),
}

type projectPage struct {
	// Name is empty for what is in no project.
	Name, DisplayName, Description string
	Gone                           bool
	Actions                        []link
	Shelves                        []shelf
	// Withheld names the kinds whose past the user may not see.
	Withheld []string
}

// shelf is the objects of one kind.
type shelf struct {
	link

	APIVersion, Count string
	First             []row
	More              bool
}

func (v *visit) projects() error { return v.showList(namespaces) }

// trailTo leads to a project, or to what is in none.
func (v *visit) trailTo(project string) []link {
	if project == "" {
		return []link{{"Cluster", v.link(Root + "cluster")}}
	}

	return []link{{project, v.link(pathOf("projects", project))}}
}

func (v *visit) project() error {
	body := projectPage{Name: v.Segment("namespace")}

	if body.Name != "" {
		kind := v.Store.Registry().Must(namespaces)

		namespace, err := v.find(kind, kind.Key("", body.Name))
		if err != nil {
			return err
		}

		// The namespace's own page tells whether it was deleted, and how to bring it back.
		if namespace == nil {
			return v.showObject(kind.Key("", body.Name))
		}

		v.describeProject(&body, namespace)
	}

	stored, err := v.storedKinds()
	if err != nil {
		return err
	}

	for _, kind := range stored {
		if kind.Namespaced != (body.Name != "") || v.Authorize(kind.Access("list", kind.Key(body.Name, ""), "")) != nil {
			continue
		}

		switch found, err := v.shelve(kind, body.Name); {
		case apierrors.IsForbidden(err):
			body.Withheld = append(body.Withheld, pluralOf(kind))
		case err != nil:
			return err
		case found.More || len(found.First) > 0:
			body.Shelves = append(body.Shelves, found)
		}
	}

	slices.SortFunc(body.Shelves, func(a, b shelf) int { return cmp.Compare(a.Text, b.Text) })

	return render(v, http.StatusOK, "project", v.frame.titled(cmp.Or(body.Name, "Cluster")), body)
}

func (v *visit) describeProject(body *projectPage, namespace *kinds.Record) {
	key := namespace.Key

	body.DisplayName = shorten(namespace.Get(displayNamePath).Str, briefBytes)
	body.Description = shorten(namespace.Get(descriptionPath).Str, fullBytes)
	body.Gone = v.isGone(namespace)
	body.Actions = []link{
		{"Timeline", v.link(Root, "project", body.Name)},
		{"Deleted objects", v.link(deletedSection.Path, "project", body.Name)},
		{"Namespace", v.link(objectPath(key))},
	}

	if v.Travels() {
		body.Actions = append(body.Actions, link{"Restore the project to this moment", restoreLink(key, v.Position())})
	}
}

func (v *visit) shelve(kind *kinds.Kind, project string) (found shelf, err error) {
	state, err := v.open(kind, "list", kind.Key(project, ""))
	if err != nil {
		return found, err
	}

	counted, partial := 0, false

	state.Overlook(func(*events.ErasedError) bool { return true })
	pipeline.Bound(state, func(events.Key) { partial = true })

	for record := range state.Scan(kinds.Query{Scope: events.Scope{Resource: kind.Resource(), Namespace: project}}) {
		if partial = counted == maxCounted; partial {
			break
		}

		if counted++; counted <= maxNamed {
			found.First = append(found.First, v.rowOf(record))
		}
	}

	found.APIVersion = kind.APIVersion()
	found.link = link{pluralOf(kind), v.link(pathOf("objects", kind.Resource()), "project", project)}
	if found.Count, found.More = strconv.Itoa(counted), partial || counted > maxNamed; partial {
		found.Count = fmt.Sprint(counted, "+")
	}

	return found, state.Err()
}

func (v *visit) rowOf(record *kinds.Record) row {
	shown := row{mention: v.mention(record.Key), Gone: v.isGone(record)}
	shown.Href = v.link(homeOf(record.Key))

	return shown
}
