package render

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"regexp"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/kinds/document"
)

var (
	// YAML allows these marks at the start of a line nowhere but between documents, not even in a string.
	documentStart = regexp.MustCompile(`^---(\s|$)`)
	emptyLine     = regexp.MustCompile(`^(%.*|(---|\.\.\.)?\s*(null|~)?\s*(#.*)?)\s*$`)
	lineNumber    = regexp.MustCompile(`\bline \d+`)
)

// documents parses a stream of YAML documents or of JSON values, less the empty ones. Its errors quote no value.
func documents(text []byte) iter.Seq2[document.Value, error] {
	return func(yield func(document.Value, error) bool) {
		for linesBefore, one := range split(text) {
			parsed, err := document.ParseYAML(one)
			if err != nil {
				yield(nil, errors.New(lineNumber.ReplaceAllStringFunc(discreet(err.Error()), func(place string) string {
					line, _ := strconv.Atoi(place[len("line "):])

					return "line " + strconv.Itoa(linesBefore+line)
				})))

				return
			}

			if parsed.Value != nil && !yield(parsed.Value, nil) {
				return
			}
		}
	}
}

// split yields each document that has content, after the number of lines before it.
func split(text []byte) iter.Seq2[int, []byte] {
	if isJSONStream(text) {
		return splitJSON(text)
	}

	// Files that were joined together may each have had a byte order mark.
	text = bytes.ReplaceAll(text, []byte("\n\uFEFF"), []byte("\n"))

	return func(yield func(int, []byte) bool) {
		var start, end, linesBefore, lines int

		empty := true

		for line := range bytes.Lines(text) {
			if line[0] == '-' && documentStart.Match(line) {
				if !empty && !yield(linesBefore, text[start:end]) {
					return
				}

				start, linesBefore, empty = end, lines, true
			}

			empty = empty && emptyLine.Match(line)
			end, lines = end+len(line), lines+1
		}

		if !empty {
			yield(linesBefore, text[start:])
		}
	}
}

func jsonDecoder(text []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true))
}

func isJSONStream(text []byte) bool {
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return false
	}

	for decoder := jsonDecoder(text); ; {
		if _, err := decoder.ReadValue(); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

func splitJSON(text []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for decoder := jsonDecoder(text); ; {
			if value, err := decoder.ReadValue(); err != nil || !yield(0, value) {
				return
			}
		}
	}
}
