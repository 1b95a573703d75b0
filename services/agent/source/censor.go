package source

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	maxErrorLength = 1000
	// Hiding a shorter secret would garble the message, and give the secret away by what is missing.
	minSecretLength = 4
)

var (
	queries   = regexp.MustCompile(`(://[^\s"?]*)\?[^\s"]*`)
	userInfos = regexp.MustCompile(`://[^\s"/]*@`)

	sentinels = []error{ErrNotFound, ErrDenied, ErrTooLarge, ErrForbiddenAddress, context.Canceled, context.DeadlineExceeded}
)

// withoutQueries drops the part of each URL in which storage services carry a signature.
func withoutQueries(text string) string { return queries.ReplaceAllString(text, "$1") }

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

	text := err.Error()

	for _, secret := range c.secrets {
		if len(secret) >= minSecretLength {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}

	text = userInfos.ReplaceAllString(withoutQueries(text), "://")
	if len(text) > maxErrorLength {
		text = text[:maxErrorLength] + "..."
	}

	text = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}

		return ' '
	}, text)

	return &censored{text, slices.DeleteFunc(slices.Clone(sentinels), func(s error) bool { return !errors.Is(err, s) })}
}
