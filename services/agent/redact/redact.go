// Package redact makes what a server, a library or a program has said fit to be stored in a status. They all quote
// what they were given.
package redact

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

var (
	queries = regexp.MustCompile(`(://[^\s"?]*)\?[^\s"]*`)
	users   = regexp.MustCompile(`://[^/\s]*@`)
)

// Secrets hides each of them, wherever the text has it. The longest go first, as they may hold others.
func Secrets(text string, secrets []string) string {
	longerFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) }

	for _, secret := range slices.SortedFunc(slices.Values(secrets), longerFirst) {
		text = strings.ReplaceAll(text, secret, "***")
	}

	return text
}

// Queries drops the part of each URL in which storage services carry a signature.
func Queries(text string) string { return queries.ReplaceAllString(text, "$1") }

// Users drops the user and password of each URL.
func Users(text string) string { return users.ReplaceAllString(text, "://") }

// Shorten keeps both ends of a text that passes the limit: the place comes first, and the cause last.
func Shorten(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit/2] + " ... " + text[len(text)-limit/2:]
	}

	return strings.ToValidUTF8(text, "")
}
