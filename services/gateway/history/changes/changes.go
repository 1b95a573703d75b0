// Package changes serves what happened to objects, field by field: log, blame and diff. Every event and every
// value passes a [guard] on its way out.
package changes

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/projections/history"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// The routes.
const (
	LogPath   = "/history/v1/log"
	BlamePath = "/history/v1/blame"
	DiffPath  = "/history/v1/diff"
	NamesPath = "/history/v1/names"
)

// maxRepeats bounds the patterns that each changed field is held against.
const maxRepeats = 32

// request is a question about the past of one object, one kind, a namespace or everything.
type request struct {
	*pipeline.Call

	record   *log.Log
	stopping <-chan struct{}
	query    url.Values

	// kind is nil if every kind is asked about.
	kind *kinds.Kind
	// key has those of its parts that the question narrows.
	key    events.Key
	filter history.Filter
	guard  *guard
}

// Register adds the routes. A log that is being followed ends when stopping is closed.
func Register(router *echo.Echo, front *pipeline.Pipeline, record *log.Log, stopping <-chan struct{}) {
	route := func(path string, serve func(*request) error, parameters string) {
		accepted := strings.Fields("kind namespace " + parameters)

		router.GET(path, front.Handle(func(call *pipeline.Call) error {
			r := &request{Call: call, record: record.ForThePast(), stopping: stopping}
			if err := r.admit(call.Request().Context(), accepted); err != nil {
				return err
			}

			return serve(r)
		}))
	}

	route(LogPath, (*request).log, "name field status since until user type tail causes follow")
	route(BlamePath, (*request).blame, "name field status at")
	route(DiffPath, (*request).diff, "name field status from to")
	route(NamesPath, (*request).names, "")
}

func (r *request) admit(ctx context.Context, accepted []string) error {
	if err := r.readQuery(accepted); err != nil {
		return err
	}

	return r.understand(ctx)
}

// understand works out what the query is about, and what the caller may see of that.
func (r *request) understand(ctx context.Context) (err error) {
	r.filter.Kinds = r.Store.Registry()

	for _, text := range r.query["field"] {
		pattern, err := history.ParsePattern(text)
		if err != nil {
			return apierrors.NewBadRequest(err.Error())
		}

		r.filter.Fields = append(r.filter.Fields, pattern)
	}

	if r.filter.Status, err = r.flag("status"); err != nil {
		return err
	}

	if err := r.resolve(ctx); err != nil {
		return err
	}

	r.guard, err = newGuard(r.Call, r.kind, r.key)

	return err
}

func (r *request) readQuery(accepted []string) (err error) {
	if r.query, err = url.ParseQuery(r.Request().URL.RawQuery); err != nil {
		return apierrors.NewBadRequest("the query is malformed: " + err.Error())
	}

	return r.checkQuery(accepted)
}

// checkQuery is strict, since a filter that was ignored would give an answer to another question.
func (r *request) checkQuery(accepted []string) error {
	for _, name := range slices.Sorted(maps.Keys(r.query)) {
		most := 1
		if name == "field" || name == "type" {
			most = maxRepeats
		}

		switch values := r.query[name]; {
		case !slices.Contains(accepted, name):
			return badRequest("there is no parameter %q here; there are: %s", name, strings.Join(accepted, ", "))
		case len(values) > most:
			return badRequest("%s is given %d times, and the limit is %d", name, len(values), most)
		case slices.ContainsFunc(values, isNoText):
			return badRequest("%s must be 1 to %d bytes of UTF-8 text", name, maxParameterBytes)
		}
	}

	return nil
}

const maxParameterBytes = 1024

func isNoText(value string) bool {
	return value == "" || len(value) > maxParameterBytes || !events.IsText(value)
}

func (r *request) flag(name string) (bool, error) {
	if !r.query.Has(name) {
		return false, nil
	}

	set, err := strconv.ParseBool(r.query.Get(name))
	if err != nil {
		return false, badRequest("%s must be true or false", name)
	}

	return set, nil
}

func (r *request) moment(name string, otherwise events.Position) (events.Position, error) {
	if !r.query.Has(name) {
		return otherwise, nil
	}

	return r.Moment(r.query.Get(name))
}

// span reads the two moments that a question lies between. They default to the start and to now.
func (r *request) span(start, end string) (trail log.Trail, err error) {
	trail.Resource, trail.Namespace, trail.Name = r.key.Resource, r.key.Namespace, r.key.Name

	if trail.After, err = r.moment(start, 0); err != nil {
		return trail, err
	}

	if trail.Through, err = r.moment(end, r.Snapshot.Position); err == nil && trail.Through < trail.After {
		err = badRequest("%s (position %d) is later than %s (position %d)", start, trail.After, end, trail.Through)
	}

	return trail, err
}

func badRequest(format string, arguments ...any) error {
	return apierrors.NewBadRequest(fmt.Sprintf(format, arguments...))
}
