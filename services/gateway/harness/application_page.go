package harness

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/harness"
	"github.com/decklog/decklog/projections/state"
	argo "github.com/decklog/decklog/services/gateway/argocd"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// applicationQuery is the body of a request for a page.
type applicationQuery struct {
	harness.Scope

	SearchTerm   string                    `json:"searchTerm"`
	PageIndex    int                       `json:"pageIndex"`
	PageSize     int                       `json:"pageSize"`
	Filter       map[string]jsontext.Value `json:"filter"`
	SortBy       string                    `json:"sortBy"`
	SortOrder    string                    `json:"sortOrder"`
	MetadataOnly bool                      `json:"metadataOnly"`
	Fields       []string                  `json:"fields"`
}

// shelf is the applications of one mapped AppProject. They are one run of the index, in the order of their names.
type shelf struct {
	kinds.Query

	scope harness.Scope
	agent string
	// served means that the agent is connected.
	served bool
}

// shelved is one of them.
type shelved struct {
	*kinds.Record

	shelf *shelf
	// order is what a sort goes by, ahead of the name.
	order string
}

func (s *shelf) wrap(application *rendering) []byte {
	return slices.Concat(application.wrapper(s.scope, s.agent).around(application)...)
}

func shelvesIn(call *pipeline.Call, scope harness.Scope) (shelves []*shelf) {
	view := call.Snapshot

	for mapping := range harness.MappingsIn(view, scope) {
		agent, exists := harness.AgentAt(view, mapping.Key.Namespace)
		if !exists {
			continue
		}

		within := events.Scope{Resource: argocd.Applications, Namespace: agent.Namespace}
		shelves = append(shelves, &shelf{
			served: call.Serves(agent.Namespace),
			Query:  kinds.Query{Scope: within, Term: argocd.ProjectTerm(mapping.Key.Name)},
			scope:  harness.MappingOf(mapping).Scope, agent: agent.Prefixed(),
		})
	}

	return shelves
}

func pageApplications(call *pipeline.Call) error {
	query, err := readBody[applicationQuery](call)
	if err != nil {
		return err
	}

	scope := scopeIn(call, query.Scope)
	if err := harness.Authorize(call.Reader(), "list", argocd.Applications, scope); err != nil {
		return err
	}

	index, size, err := pageBounds(query.PageIndex, query.PageSize)
	if err != nil {
		return err
	}

	found, total, err := query.find(call.Snapshot, shelvesIn(call, scope), index*size, size)
	if err != nil {
		return err
	}

	content, trim := make([]jsontext.Value, len(found)), query.trim()
	for i, application := range found {
		content[i] = trim(application.shelf.wrap(rendered(call, application.Record)))
	}

	return send(call, newPage(content, total, index, size))
}

// trim returns what cuts a wrapper down to the parts that were asked for.
func (q *applicationQuery) trim() func([]byte) []byte {
	switch {
	case len(q.Fields) > 0:
		return argo.Choosing(q.Fields, false)
	case q.MetadataOnly:
		return argo.Choosing([]string{"app.spec", "app.status", "app.operation"}, true)
	default:
		return func(whole []byte) []byte { return whole }
	}
}

// applicationOrders give what each sortBy goes by.
var applicationOrders = map[string]func(shelved) string{
	"NAME":         func(shelved) string { return "" },
	"GITOPS_AGENT": func(s shelved) string { return s.shelf.agent },
	"SOURCE":       func(s shelved) string { return argo.FirstRepository(s.Record) },
	"DESTINATION": func(s shelved) string {
		to := s.Get("spec.destination")

		return cmp.Or(to.Get("name").Str, to.Get("server").Str) + " " + to.Get("namespace").Str
	},
}

// find returns a page of what the query selects, and how much that is in all.
func (q *applicationQuery) find(snapshot *state.Snapshot, shelves []*shelf, skip, limit int) ([]shelved, int, error) {
	sortBy, descending := strings.TrimPrefix(q.SortBy, "SORT_BY_NOT_SET"), q.SortOrder == "DESC"

	orderOf := applicationOrders[cmp.Or(sortBy, "NAME")]
	if orderOf == nil || !slices.Contains([]string{"", "SORT_ORDER_NOT_SET", "ASC", "DESC"}, q.SortOrder) {
		return nil, 0, apierrors.NewBadRequest(
			"sortBy must be NAME, GITOPS_AGENT, SOURCE or DESTINATION, and sortOrder ASC or DESC")
	}

	var (
		all   []shelved
		total int
		err   error
	)

	switch {
	case q.SearchTerm != "" || len(q.Filter) > 0 || sortBy == "SOURCE" || sortBy == "DESTINATION":
		all, err = q.selectFrom(snapshot, shelves)
		total = len(all)
	case sortBy == "" && !descending:
		all, total = countOut(snapshot, shelves, skip, limit)

		return all, total, nil
	default:
		all, total = endsOf(snapshot, shelves, skip+limit, descending)
	}

	for i := range all {
		all[i].order = orderOf(all[i])
	}

	slices.SortStableFunc(all, func(a, b shelved) int {
		return cmp.Or(strings.Compare(a.order, b.order), strings.Compare(a.Key.Name, b.Key.Name))
	})

	if descending {
		slices.Reverse(all)
	}

	return all[min(skip, len(all)):min(skip+limit, len(all))], total, err
}

// countOut takes a page from the shelves as they stand, and looks at no application that is not on it.
func countOut(snapshot *state.Snapshot, shelves []*shelf, skip, limit int) (page []shelved, total int) {
	for _, from := range shelves {
		window, count := snapshot.Window(from.Query, max(0, skip-total), limit-len(page))
		total += count

		for _, record := range window {
			page = append(page, shelved{Record: record, shelf: from})
		}
	}

	return page, total
}

// endsOf takes so many from the start of each shelf, or from its end. In an order that every shelf is in already, the first
// so many of all are among those.
func endsOf(snapshot *state.Snapshot, shelves []*shelf, limit int, last bool) (ends []shelved, total int) {
	for _, from := range shelves {
		_, count := snapshot.Window(from.Query, 0, 0)

		skip := 0
		if last {
			skip = max(0, count-limit)
		}

		end, _ := countOut(snapshot, []*shelf{from}, skip, min(limit, count))
		ends, total = append(ends, end...), total+count
	}

	return ends, total
}

func (q *applicationQuery) selectFrom(view kinds.View, shelves []*shelf) (selected []shelved, err error) {
	conditions, err := conditionsOf(q.Filter)
	if err != nil {
		return nil, err
	}

	term := strings.ToLower(q.SearchTerm)

	for _, from := range shelves {
		for record := range view.Scan(from.Query) {
			one := shelved{Record: record, shelf: from}
			if strings.Contains(record.Key.Name, term) && one.meets(conditions) {
				selected = append(selected, one)
			}
		}
	}

	return selected, nil
}
