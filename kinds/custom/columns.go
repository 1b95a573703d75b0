package custom

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/jsonpath"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
)

func columns(declared []apiextensionsv1.CustomResourceColumnDefinition) []kinds.Column {
	if len(declared) == 0 {
		age := kinds.AgeColumn()
		age.Type = "date"

		return []kinds.Column{kinds.NameColumn(), age}
	}

	all := []kinds.Column{kinds.NameColumn()}

	for _, column := range declared {
		path := newColumnPath(column.JSONPath)

		all = append(all, kinds.Column{
			TableColumnDefinition: metav1.TableColumnDefinition{
				Name: column.Name, Type: column.Type, Format: column.Format, Priority: column.Priority,
				Description: cmp.Or(column.Description,
					"Custom resource definition column (in JSONPath format): "+column.JSONPath),
			},
			Cell: func(record *kinds.Record, now time.Time) document.Value {
				return cell(column.Type, path.find(record), now)
			},
		})
	}

	return all
}

// columnPath is a JSONPath cut in two, so that a cell decodes only the part of an object that it needs. For
// .status.conditions[0].type, fields is "status.conditions" and rest is "[0].type".
type columnPath struct{ fields, rest string }

var leadingField = regexp.MustCompile(`^\.([A-Za-z_][\w-]*)($|[.\[])`)

func newColumnPath(path string) columnPath {
	var names []string

	for match := leadingField.FindStringSubmatch(path); match != nil; match = leadingField.FindStringSubmatch(path) {
		names, path = append(names, match[1]), path[len(match[1])+1:]
	}

	return columnPath{fields: cmp.Or(strings.Join(names, "."), "@this"), rest: path}
}

// find returns the first value that the path selects, or nil.
func (p columnPath) find(record *kinds.Record) document.Value {
	part := record.Get(p.fields)
	if !part.Exists() {
		return nil
	}

	reader := document.NewReader([]byte(part.Raw))
	defer reader.Close()

	value, err := reader.Value()
	if err != nil || value == nil || p.rest == "" {
		return value
	}

	// Evaluating a path can change it, so one that is parsed cannot be shared between requests.
	rest, err := parseJSONPath(p.rest)
	if err != nil {
		return nil
	}

	results, err := rest.FindResults(value)
	if err != nil || len(results) == 0 || len(results[0]) == 0 {
		return nil
	}

	return results[0][0].Interface()
}

func parseJSONPath(path string) (*jsonpath.JSONPath, error) {
	parsed := jsonpath.New("column").AllowMissingKeys(true)
	if err := parsed.Parse("{" + path + "}"); err != nil {
		return nil, fmt.Errorf("not a JSONPath: %w", err)
	}

	return parsed, nil
}

// cell shows a value as a column's type, or gives nil if it has another. Anything can be shown as a string.
func cell(columnType string, value document.Value, now time.Time) document.Value {
	if columnType == "string" && value != nil {
		var text strings.Builder
		if jsonpath.New("cell").PrintResults(&text, []reflect.Value{reflect.ValueOf(value)}) != nil {
			return nil
		}

		return text.String()
	}

	switch value := value.(type) {
	case int64:
		return numberCell(columnType, value)
	case float64:
		return numberCell(columnType, value)
	case bool:
		if columnType == "boolean" {
			return value
		}
	case string:
		if columnType == "date" {
			return dateCell(value, now)
		}
	}

	return nil
}

func numberCell[N int64 | float64](columnType string, number N) document.Value {
	switch columnType {
	case "integer":
		return int64(number)
	case "number":
		return float64(number)
	default:
		return nil
	}
}

func dateCell(timestamp string, now time.Time) string {
	if _, err := time.Parse(time.RFC3339, timestamp); err != nil && timestamp != "" {
		return "<invalid>"
	}

	return kinds.Age(timestamp, now)
}
