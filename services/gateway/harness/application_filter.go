package harness

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
)

// maxConditions bounds the work that a filter makes of each application.
const maxConditions = 32

// condition is an entry of a page's filter. It is met if any value at a dotted path of the wrapper is one of some.
type condition struct {
	path   string
	values sets.Set[string]
}

func conditionsOf(filter map[string]jsontext.Value) (conditions []condition, err error) {
	if len(filter) > maxConditions {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("a filter may have %d entries", maxConditions))
	}

	for path, encoded := range filter {
		wanted := []gjson.Result{gjson.ParseBytes(encoded)}

		if operators := wanted[0].Map(); len(operators) == 1 && operators["$in"].IsArray() {
			wanted = operators["$in"].Array()
		}

		values := sets.New[string]()

		for _, value := range wanted {
			if value.Type == gjson.JSON {
				return nil, apierrors.NewBadRequest(fmt.Sprintf(`filter %.200q must be a value or {"$in": [values]}`, path))
			}

			values.Insert(value.String())
		}

		conditions = append(conditions, condition{path, values})
	}

	return conditions, nil
}

// asStored are the paths most filtered by. They are shown as they are stored, so no wrapper need be made for them.
var asStored = []string{
	"app.status.sync.status", "app.status.health.status", "app.spec.source.repoURL",
	"app.spec.destination.namespace", "app.spec.destination.server", "app.spec.destination.name",
}

func (s shelved) meets(conditions []condition) bool {
	var wrapped gjson.Result

	for _, c := range conditions {
		value, path := wrapped, c.path

		if slices.Contains(asStored, path) {
			value, path = s.Get(strings.TrimPrefix(path, "app.")), ""
		} else if !wrapped.Exists() {
			wrapped = gjson.ParseBytes(s.shelf.wrap(renderAs(s.Record, s.shelf.served)))
			value = wrapped
		}

		if !c.isMetIn(value, path) {
			return false
		}
	}

	return true
}

// isMetIn follows a path by the names that it finds, since a label's has dots of its own. A list stands for each item.
func (c condition) isMetIn(value gjson.Result, path string) (met bool) {
	if value.Type != gjson.JSON {
		return path == "" && value.Exists() && c.values.Has(value.String())
	}

	value.ForEach(func(name, inner gjson.Result) bool {
		if value.IsArray() {
			met = c.isMetIn(inner, path)
		} else if rest, leads := strings.CutPrefix(path, name.Str); leads && (rest == "" || rest[0] == '.') {
			met = c.isMetIn(inner, strings.TrimPrefix(rest, "."))
		}

		return !met
	})

	return met
}
