package render

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/agent/redact"
)

// quotations are the ways in which the parsers, Kustomize and Jsonnet repeat their input, which may be a Secret's.
var quotations = []struct {
	pattern *regexp.Regexp
	instead string
}{
	{regexp.MustCompile(`unknown anchor '.*' referenced`), "unknown anchor (a value that begins with * needs quotes)"},
	{regexp.MustCompile(`anchor '.*' value contains itself`), "an anchor contains itself"},
	{regexp.MustCompile(`(?s)(invalid|unsupported) map key.*`), "a map's key must be a string"},
	{regexp.MustCompile(`(?s)literal sources? .*`), "a literal must be KEY=VALUE"},
	{regexp.MustCompile(`(?s)(invalid utf8 bytes).*`), "$1"},
	{regexp.MustCompile(`\[patch: "(\\.|[^"\\])*"\]`), "[an inline patch]"},
	{regexp.MustCompile(`(?s)\((STRING|VERBATIM)_\w+, ".*"\)`), "a string"},
	{regexp.MustCompile("(?s)`.*`"), "a value"},
	{regexp.MustCompile(`(?s)(map\[.*\]|\{.*\})`), "{...}"},
	{regexp.MustCompile(`(unmarshal errors:)\n\s*`), "$1 "},
}

const maxMessage = 2000

// discreet returns a message without what it quotes from a file. Lines after the first are where objects get dumped.
func discreet(message string) string {
	message = redact.Users(message)

	for _, quotation := range quotations {
		message = quotation.pattern.ReplaceAllString(message, quotation.instead)
	}

	message, _, _ = strings.Cut(strings.TrimSpace(message), "\n")

	return redact.Shorten(message, maxMessage)
}

// shortestSecret is the length below which a value is more likely a word of the message than a secret.
const shortestSecret = 6

// quotedIn returns the strings of a value that a message repeats, as they are or escaped.
func quotedIn(message string, value document.Value) (quoted []string) {
	switch value := value.(type) {
	case document.Tree:
		return quotedIn(message, slices.Collect(maps.Values(value)))
	case []document.Value:
		for _, member := range value {
			quoted = append(quoted, quotedIn(message, member)...)
		}
	case string:
		for _, form := range []string{strings.TrimSpace(value), strings.Trim(strconv.Quote(value), `"`)} {
			if len(form) >= shortestSecret && strings.Contains(message, form) {
				quoted = append(quoted, form)
			}
		}
	}

	return quoted
}

// without returns a message on one line, with its secrets hidden.
func without(message string, secrets []string) string {
	return strings.Join(strings.Fields(redact.Secrets(message, secrets)), " ")
}
