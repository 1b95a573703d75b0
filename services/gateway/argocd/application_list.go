package argocd

import (
	"cmp"
	"encoding/base64"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

type applicationList = message.JSON[message.List[message.Application]]

// applicationFilter is what a list or a watch asks for.
type applicationFilter struct {
	*kinds.Selection

	projects []string
	// names holds both "name" and "namespace/name".
	names      map[string]bool
	repository string
}

func filterApplications(call *pipeline.Call, namespace string, query *message.ApplicationQuery) (*applicationFilter, error) {
	var byName string
	if query.Name != "" {
		byName = fields.OneTermEqualSelector("metadata.name", query.Name).String()
	}

	if !events.IsText(query.Name) {
		return nil, apierrors.NewBadRequest("the name is not that of an application")
	}

	if _, err := applications(call).Select("", query.Selector, ""); err != nil {
		return nil, apierrors.NewBadRequest("error parsing the selector: " + err.Error())
	}

	selection, err := applications(call).Select(namespace, query.Selector, byName)
	filter := &applicationFilter{
		Selection: selection, projects: projectsOf(query), names: map[string]bool{}, repository: query.Repo,
	}

	for _, name := range query.Names {
		if name != "" {
			filter.names[name] = true
		}
	}

	return filter, err
}

// admits makes the checks that the selection does not.
func (f *applicationFilter) admits(record *kinds.Record) bool {
	return (len(f.names) == 0 || f.names[record.Key.Name] || f.names[record.Key.Namespace+"/"+record.Key.Name]) &&
		(len(f.projects) == 0 || slices.Contains(f.projects, argocd.ProjectNameOf(record))) &&
		(f.repository == "" || f.repository == FirstRepository(record))
}

// FirstRepository returns the URL by which an application is filtered and sorted.
func FirstRepository(record *kinds.Record) string {
	spec := record.Get("spec")

	return cmp.Or(spec.Get("sourceHydrator.syncSource.repoURL").Str, spec.Get("sourceHydrator.drySource.repoURL").Str,
		spec.Get("sources.0.repoURL").Str, spec.Get("source.repoURL").Str)
}

// first returns, by name and then by namespace, the applications that follow a key: all of them, or up to a limit.
func (f *applicationFilter) first(
	limit int, after events.Key, view kinds.View, visible func(*kinds.Record) bool,
) []*kinds.Record {
	var found []*kinds.Record

	// Keys are in the order of namespaces, so the first of each are what could come first of all.
	for namespace := range f.namespaces(view) {
		within, taken := *f.Selection, 0
		within.Namespace = namespace

		for record := range within.In(view, justBefore(namespace, after.Name)) {
			if byNameFirst(record.Key, after) <= 0 || !f.admits(record) || !visible(record) {
				continue
			}

			if found, taken = append(found, record), taken+1; taken == limit {
				break
			}
		}
	}

	slices.SortFunc(found, func(a, b *kinds.Record) int { return byNameFirst(a.Key, b.Key) })

	return found[:min(len(found), cmp.Or(limit, len(found)))]
}

func byNameFirst(a, b events.Key) int {
	return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Namespace, b.Namespace))
}

// afterEveryName sorts after any character that a name may have.
const afterEveryName = "~"

// justBefore returns the key after which a scan meets a name first, if it is there.
func justBefore(namespace, name string) events.Key {
	if name == "" {
		return events.Key{}
	}

	earlier := []byte(name)
	earlier[len(earlier)-1]--

	return events.Key{Resource: argocd.Applications, Namespace: namespace, Name: string(earlier) + afterEveryName}
}

// namespaces yields those of the selection's that have any application, without going through their applications.
func (f *applicationFilter) namespaces(view kinds.View) iter.Seq[string] {
	return func(yield func(string) bool) {
		query := kinds.Query{Scope: f.Scope}

		for more := true; more; {
			more = false

			for record := range view.Scan(query) {
				query.After = events.Key{Resource: f.Resource, Namespace: record.Key.Namespace, Name: afterEveryName}
				more = yield(record.Key.Namespace)

				break
			}
		}
	}
}

// applicationPage is a continue token. Every page is of the present, so that a token lasts and shows nobody the past.
// Each states the version of the first, from which a watch misses nothing.
type applicationPage struct {
	Version events.Position `json:"version"`
	After   events.Key      `json:"after"`
}

func applicationPageOf(call *pipeline.Call) (page applicationPage, limit int, err error) {
	if limit, err = strconv.Atoi(cmp.Or(call.QueryParam("limit"), "0")); err != nil || limit < 0 || limit > 1<<30 {
		return page, 0, apierrors.NewBadRequest("limit must be a whole number, or 0 for none")
	}

	if call.QueryParam("continue") == "" {
		return applicationPage{Version: call.Position()}, limit, nil
	}

	token, err := base64.RawURLEncoding.DecodeString(call.QueryParam("continue"))
	if err != nil || json.Unmarshal(token, &page) != nil || page.After.Resource != argocd.Applications ||
		len(applications(call).ValidateName(page.After.Name, false)) > 0 {
		return page, 0, apierrors.NewBadRequest("the continue token is not one that was issued for this list")
	}

	return page, limit, nil
}

// listApplications leaves out what the caller may not see, rather than refusing the list.
func listApplications(call *pipeline.Call, query *message.ApplicationQuery) (applicationList, error) {
	page, limit, err := applicationPageOf(call)
	if err != nil {
		return nil, err
	}

	if limit > 0 {
		limit++ // which tells whether there is another page
	}

	found, err := findApplications(call, query, page.After, limit)
	if err != nil {
		return nil, err
	}

	metadata := metav1.ListMeta{ResourceVersion: page.Version.String()}

	if limit > 0 && len(found) == limit {
		found = found[:limit-1]

		token, err := json.Marshal(applicationPage{page.Version, found[len(found)-1].Key})
		if err != nil {
			return nil, err
		}

		metadata.Continue = base64.RawURLEncoding.EncodeToString(token)
	}

	show, items := listedFields(call.QueryParam("fields")), make([]application, len(found))
	for i, record := range found {
		items[i] = show(call, record)
	}

	return message.ListOf(metadata, items)
}

func findApplications(
	call *pipeline.Call, query *message.ApplicationQuery, after events.Key, limit int,
) ([]*kinds.Record, error) {
	kind, namespace := applications(call), query.AppNamespace

	// The past is open by namespace, so whoever may not read all of them is asking about the usual one.
	if call.Travels() && namespace == "" && call.Authorize(kind.Access("list", events.Key{}, "")) != nil {
		namespace = argocd.Namespace
	}

	filter, err := filterApplications(call, namespace, query)
	if err != nil {
		return nil, err
	}

	read := kind.Access("list", events.Key{Namespace: namespace}, "")

	state, err := call.StateAt(call.Request().Context(), call.Position(), kind, read)
	if err != nil {
		return nil, err
	}

	found := filter.first(limit, after, state, argocd.Visible(call.Reader()))

	// A name stands for one application, as it does in a get if it can.
	if query.Name != "" && len(found) > 1 {
		usual := max(0, slices.IndexFunc(found, func(one *kinds.Record) bool { return one.Key.Namespace == argocd.Namespace }))
		found = found[usual : usual+1]
	}

	return found, state.Err()
}
