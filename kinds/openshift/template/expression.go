package template

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
)

const (
	maxExpressionBytes = 1024
	maxRepeat          = 255
	maxGeneratedBytes  = 4096

	digits = "0123456789"
	lower  = "abcdefghijklmnopqrstuvwxyz"
	upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

var (
	// repetition takes anything in the brackets, so that a class with a mistake in it is refused. As literal text it
	// would be a password that anyone could read off the template.
	repetition = regexp.MustCompile(`\[([^\[\]]*)\]\{([^{}]*)\}`)
	escapes    = map[string]string{
		`\d`: digits,
		`\a`: digits + lower + upper,
		`\w`: digits + lower + upper + "_",
		`\A`: "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~",
	}
)

// expression is a pattern for random text, such as user[A-Z0-9]{3}.
type expression []term

// term is literal text, and then count characters from an alphabet.
type term struct {
	literal  string
	alphabet []byte
	count    int
}

func parseExpression(text string) (expression, error) {
	if len(text) > maxExpressionBytes {
		return nil, fmt.Errorf("must be no more than %d bytes", maxExpressionBytes)
	}

	var (
		parsed    expression
		end, size int
	)

	for _, found := range repetition.FindAllStringSubmatchIndex(text, -1) {
		alphabet, err := parseClass(text[found[2]:found[3]])
		if err != nil {
			return nil, err
		}

		count, err := strconv.Atoi(text[found[4]:found[5]])
		if err != nil || count < 1 || count > maxRepeat {
			return nil, fmt.Errorf("the number in braces must be from 1 to %d", maxRepeat)
		}

		parsed = append(parsed, term{text[end:found[0]], alphabet, count})
		size, end = size+found[0]-end+count, found[1]
	}

	if size+len(text)-end > maxGeneratedBytes {
		return nil, fmt.Errorf("must generate no more than %d bytes", maxGeneratedBytes)
	}

	return append(parsed, term{literal: text[end:]}), nil
}

// parseClass returns each character of a class once, so that all are equally likely.
func parseClass(class string) (alphabet []byte, err error) {
	for rest := class; rest != "" || alphabet == nil; {
		members, width := escapes[rest[:min(len(rest), 2)]], 2
		if members == "" {
			members, width = leadingRange(rest), 3
		}

		if members == "" {
			return nil, fmt.Errorf(`[%s] must hold only ranges, such as a-z, A-F and 0-9, and the classes \d, \a, \w and \A`, class)
		}

		alphabet, rest = append(alphabet, members...), rest[width:]
	}

	slices.Sort(alphabet)

	return slices.Compact(alphabet), nil
}

// leadingRange returns the members of the range that text begins with, both ends included, or none.
func leadingRange(text string) string {
	if len(text) < 3 || text[1] != '-' || text[0] > text[2] {
		return ""
	}

	for _, run := range []string{digits, lower, upper} {
		if first := run[0]; text[0] >= first && text[2] <= run[len(run)-1] {
			return run[text[0]-first : text[2]-first+1]
		}
	}

	return ""
}

func (e expression) generate(random *rand.Rand) string {
	var text []byte

	for _, term := range e {
		text = append(text, term.literal...)

		for range term.count {
			text = append(text, term.alphabet[random.IntN(len(term.alphabet))])
		}
	}

	return string(text)
}
