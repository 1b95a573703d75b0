package kinds

import (
	"cmp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/decklog/decklog/kinds/document"
)

// Column is one column of a kind's table.
type Column struct {
	metav1.TableColumnDefinition

	// Cell returns a string, a number, a bool or nil.
	Cell func(record *Record, now time.Time) document.Value
}

// NameColumn comes first in most tables.
func NameColumn() Column {
	return Column{
		metav1.TableColumnDefinition{Name: "Name", Type: "string", Format: "name", Description: "The object's name."},
		func(record *Record, _ time.Time) document.Value { return record.Key.Name },
	}
}

// AgeColumn shows how long ago an object was created.
func AgeColumn() Column {
	return Column{
		metav1.TableColumnDefinition{Name: "Age", Type: "string", Description: "The time since the object was created."},
		func(record *Record, now time.Time) document.Value {
			return Age(record.Get("metadata.creationTimestamp").Str, now)
		},
	}
}

// Age words the time since an RFC 3339 timestamp as kubectl does: "5m", "3d2h".
func Age(timestamp string, now time.Time) string {
	then, err := time.Parse(time.RFC3339, timestamp)
	if err != nil {
		return "<unknown>"
	}

	return duration.HumanDuration(now.Sub(then))
}

// StringColumn shows the text that cell makes of an object.
func StringColumn(name, description string, cell func(record *Record) string) Column {
	return Column{
		metav1.TableColumnDefinition{Name: name, Type: "string", Description: description},
		func(record *Record, _ time.Time) document.Value { return cell(record) },
	}
}

// TextColumn shows the string at a path in gjson's syntax, or fallback if it is empty.
func TextColumn(name, description, path, fallback string) Column {
	return StringColumn(name, description, func(record *Record) string { return cmp.Or(record.Get(path).Str, fallback) })
}

// ListColumn shows the strings of the list at a path in gjson's syntax.
func ListColumn(name, description, path string) Column {
	return StringColumn(name, description, func(record *Record) string { return strings.Join(Strings(record.Get(path)), ", ") })
}

// IntegerColumn shows the number that cell makes of an object.
func IntegerColumn(name, description string, cell func(record *Record) int64) Column {
	return Column{
		metav1.TableColumnDefinition{Name: name, Type: "integer", Description: description},
		func(record *Record, _ time.Time) document.Value { return cell(record) },
	}
}

// Wide returns the column as one that only `kubectl get -o wide` shows.
func (c Column) Wide() Column {
	c.Priority = 1

	return c
}

// DeclaredAsString returns a column of numbers with the type that kube-apiserver gives to some of them.
func (c Column) DeclaredAsString() Column {
	c.Type = "string"

	return c
}
