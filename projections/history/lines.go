package history

import (
	"strconv"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/decklog/decklog/events"
)

// Line is one line of an object in YAML.
type Line struct {
	// Lead is the indentation, with any dashes and the key.
	Lead, Value string
	// Path is that of the field which the line holds or, if it only opens a map or a list, of the first one below.
	Path string
	// Hidden means that the value is a secret, and left out.
	Hidden bool
}

// Lines returns the body of an event as YAML, less secrets and all bookkeeping but what names the object.
func (f Filter) Lines(event *events.Event) []Line {
	version := f.VersionOf(event)
	if !version.Exists() || event.ErasedBy != 0 {
		return nil
	}

	lines := []Line{
		{Lead: "apiVersion: ", Value: gjson.GetBytes(event.Body, "apiVersion").Str},
		{Lead: "kind: ", Value: gjson.GetBytes(event.Body, "kind").Str},
		{Lead: "metadata:"},
		{Lead: "  name: ", Value: scalar(event.Name)},
	}

	if event.Namespace != "" {
		lines = append(lines, Line{Lead: "  namespace: ", Value: scalar(event.Namespace)})
	}

	above := []step{{key: "metadata"}, {key: "name"}}

	for _, inMetadata := range []bool{true, false} {
		for _, field := range version.fields {
			if len(field.steps) > 0 && (field.steps[0].key == "metadata") == inMetadata {
				lines, above = field.appendLines(lines, above, version.hides(field.steps)), field.steps
			}
		}
	}

	return lines
}

// appendLines adds a field, and opens whatever leads to it that the field above has not.
func (f field) appendLines(lines []Line, above []step, hidden bool) []Line {
	open := 0
	for open < min(len(above), len(f.steps)-1) && above[open] == f.steps[open] {
		open++
	}

	lead := strings.Repeat("  ", open)

	for depth := open; depth < len(f.steps); depth++ {
		switch next := f.steps[depth]; {
		case next.inList:
			lead += "- "
		case depth == len(f.steps)-1:
			lead += scalar(next.key) + ": "
		default:
			lines = append(lines, Line{Lead: lead + scalar(next.key) + ":", Path: f.path})
			lead = strings.Repeat("  ", depth+1)
		}
	}

	if hidden {
		return append(lines, Line{Lead: lead, Path: f.path, Hidden: true})
	}

	value, below := spell(gjson.Parse(f.raw))
	lines = append(lines, Line{Lead: lead, Value: value, Path: f.path})

	for _, text := range below {
		lines = append(lines, Line{Lead: strings.Repeat("  ", len(f.steps)), Value: text, Path: f.path})
	}

	return lines
}

// spell returns what follows a value's key, and any lines below that.
func spell(value gjson.Result) (after string, below []string) {
	text, ended := strings.CutSuffix(value.Str, "\n")

	switch {
	case value.IsArray() && !isEmpty(value.Raw):
		for _, item := range value.Array() {
			below = append(below, "- "+inline(item))
		}

		return "", below
	case !strings.Contains(value.Str, "\n") || !suitsBlock(text):
		return inline(value), nil
	case ended:
		return "|", strings.Split(text, "\n")
	default:
		return "|-", strings.Split(text, "\n")
	}
}

// suitsBlock reports whether a literal block would read back as the text, without indicators or escapes.
func suitsBlock(text string) bool {
	return text != "" && strings.TrimSpace(text) == text && !strings.ContainsFunc(text, func(character rune) bool {
		return character != '\n' && character != '\t' && !unicode.IsPrint(character)
	})
}

func inline(value gjson.Result) string {
	if value.Type == gjson.String {
		return scalar(value.Str)
	}

	return Printable(value.Raw)
}

// scalar spells a string on one line, in quotes if it needs them.
func scalar(text string) string {
	if encoded, err := yaml.Marshal(text); err == nil && Printable(text) == text {
		return strings.TrimSuffix(string(encoded), "\n")
	}

	return strconv.Quote(text)
}
