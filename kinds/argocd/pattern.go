package argocd

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gobwas/glob/syntax"
	"k8s.io/utils/lru"
)

const (
	// maxPattern bounds a pattern, and maxAddress the URL or name that it is matched against.
	maxPattern = 1024
	maxAddress = 2048

	denyPrefix = "!"
)

// patternForm is the language that a pattern is in.
type patternForm int

const (
	plainGlob patternForm = iota
	// pathGlob is a glob whose * and ? stop at a slash.
	pathGlob
	expression
)

type pattern struct {
	form patternForm
	text string
}

// compiled spares a project's patterns from being compiled again for each of its applications.
var compiled = lru.New(4096)

// Matches reports whether a glob matches the whole of a text. A malformed one matches nothing.
func Matches(glob, text string) bool { return pattern{plainGlob, glob}.matches(text) }

func matchesAny(globs []string, text string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return Matches(glob, text) })
}

// admits is matches for a glob that a leading "!" turns into its opposite.
func (p pattern) admits(text string) bool {
	if rest, denies := strings.CutPrefix(p.text, denyPrefix); denies {
		return !pattern{p.form, rest}.matches(text)
	}

	return p.text == "*" || p.matches(text)
}

func (p pattern) matches(text string) bool {
	if p.form != expression && !strings.ContainsAny(p.text, `*?[{\`) {
		return p.text == text
	}

	matcher, err := p.compile()

	return err == nil && matcher.MatchString(text)
}

func (p pattern) compile() (*regexp.Regexp, error) {
	if len(p.text) > maxPattern {
		return nil, fmt.Errorf("a pattern may be at most %d bytes long", maxPattern)
	}

	if known, found := compiled.Get(p); found {
		return known.(*regexp.Regexp), nil //nolint:forcetypeassert // nothing else is put in
	}

	source, err := p.source()
	if err != nil {
		return nil, err
	}

	matcher, err := regexp.Compile(source)
	if err != nil {
		return nil, err
	}

	compiled.Add(p, matcher)

	return matcher, nil
}

// source returns the pattern as a regular expression. The glob library's own matcher backtracks, so that a few stars
// could hold a handler for hours; this takes time in proportion to the text.
func (p pattern) source() (string, error) {
	if p.form == expression {
		return p.text, nil
	}

	one := "."
	if p.form == pathGlob {
		one = "[^/]"
	}

	operators := map[syntax.TokenType]string{
		syntax.Any: one + "*", syntax.Super: ".*", syntax.Single: one,
		syntax.RangeOpen: "[", syntax.Not: "^", syntax.RangeBetween: "-", syntax.RangeClose: "]",
		syntax.TermsOpen: "(?:", syntax.TermSeparator: "|", syntax.TermsClose: ")",
	}

	var source strings.Builder

	for lexer := syntax.NewLexer(p.text); ; {
		switch token := lexer.Next(); {
		case token.Type == syntax.EOF:
			return "(?s)^" + source.String() + "$", nil
		case token.Type == syntax.Error:
			return "", errors.New(token.Data)
		case operators[token.Type] != "":
			source.WriteString(operators[token.Type])
		default:
			source.WriteString(strings.ReplaceAll(regexp.QuoteMeta(token.Data), "-", `\-`))
		}
	}
}

// namespacePattern reads an entry of sourceNamespaces, which between slashes is a regular expression.
func namespacePattern(text string) pattern {
	if len(text) > 1 && text[0] == '/' && text[len(text)-1] == '/' {
		return pattern{expression, text[1 : len(text)-1]}
	}

	return pattern{plainGlob, text}
}
