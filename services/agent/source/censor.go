package source

import (
	"context"
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/decklog/decklog/services/agent/redact"
)

const (
	maxErrorLength = 1000
	// Hiding a shorter secret would garble the message, and give the secret away by what is missing.
	minSecretLength = 4
)

var sentinels = []error{ErrNotFound, ErrDenied, ErrTooLarge, ErrForbiddenAddress, context.Canceled, context.DeadlineExceeded}

// censored keeps, of an error's causes, only what callers act on: the others could be unwrapped and printed.
type censored struct {
	text   string
	causes []error
}

func (e *censored) Error() string   { return e.text }
func (e *censored) Unwrap() []error { return e.causes }

// censor makes an error fit to be shown. Servers and libraries quote what they were sent.
func (c *connection) censor(err error) error {
	if err == nil {
		return nil
	}

	secrets := slices.DeleteFunc(slices.Clone(c.secrets), func(secret string) bool { return len(secret) < minSecretLength })
	text := redact.Users(redact.Queries(redact.Secrets(err.Error(), secrets)))

	text = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}

		return ' '
	}, redact.Shorten(text, maxErrorLength))

	return &censored{text, slices.DeleteFunc(slices.Clone(sentinels), func(s error) bool { return !errors.Is(err, s) })}
}
