package render

import (
	"regexp"
	"strings"
)

// quotations are the ways in which the parsers and Kustomize repeat their input, which may be a Secret's.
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
	{regexp.MustCompile("(?s)`.*`"), "a value"},
	{regexp.MustCompile(`(?s)(map\[.*\]|\{.*\})`), "{...}"},
	{regexp.MustCompile(`(unmarshal errors:)\n\s*`), "$1 "},
}

const maxMessage = 2000

// discreet returns a message without what it quotes from a file. Lines after the first are where objects get dumped.
func discreet(message string) string {
	for _, quotation := range quotations {
		message = quotation.pattern.ReplaceAllString(message, quotation.instead)
	}

	message, _, _ = strings.Cut(strings.TrimSpace(message), "\n")

	return shortened(message)
}

// shortened keeps both ends of a long message: the place comes first, and the cause last.
func shortened(message string) string {
	if len(message) > maxMessage {
		message = message[:maxMessage/2] + " ... " + message[len(message)-maxMessage/2:]
	}

	return strings.ToValidUTF8(message, "")
}
