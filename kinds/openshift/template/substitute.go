package template

import (
	"maps"
	"regexp"
	"slices"

	"github.com/decklog/decklog/kinds/document"
)

var (
	reference      = regexp.MustCompile(`\$\{\w+\}`)
	wholeReference = regexp.MustCompile(`^\$\{\{(\w+)\}\}$`)
)

// substitution puts parameters' values in the place of references. It makes one pass, so a value is never expanded.
type substitution struct {
	values map[string]string
	// added counts the bytes put in. Once they could not fit in a reply no more are, however many references are left.
	added int
}

// spend reports whether there is room for more bytes.
func (s *substitution) spend(bytes int) bool {
	s.added += bytes

	return s.added <= maxOutputBytes
}

// text replaces each ${NAME}. An unknown name stays as it is written, since it may be meant for a shell.
func (s *substitution) text(text string) string {
	return reference.ReplaceAllStringFunc(text, func(written string) string {
		if value, known := s.values[written[len("${"):len(written)-len("}")]]; known && s.spend(len(value)) {
			return value
		}

		return written
	})
}

// value returns a copy with the references replaced, in keys too.
func (s *substitution) value(value document.Value) document.Value {
	switch value := value.(type) {
	case string:
		return s.scalar(value)
	case []document.Value:
		items := make([]document.Value, len(value))
		for i, item := range value {
			items[i] = s.value(item)
		}

		return items
	case document.Tree:
		// Two keys can come to be the same, and which one stands must not be left to chance.
		members := make(document.Tree, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			members[s.text(key)] = s.value(value[key])
		}

		return members
	default:
		return value
	}
}

// scalar reads a parameter as JSON, if it is that, where a string is exactly ${{NAME}}.
func (s *substitution) scalar(text string) document.Value {
	found := wholeReference.FindStringSubmatch(text)
	if found == nil {
		return s.text(text)
	}

	value, known := s.values[found[1]]
	if !known || !s.spend(len(value)) {
		return text
	}

	if parsed, err := document.ParseJSON([]byte(value)); err == nil {
		return parsed.Value
	}

	return value
}
