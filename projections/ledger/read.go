package ledger

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"iter"
)

// maxLine is several times the largest event.
const maxLine = 64 << 20

// Lines reads an export, and ends with the first error. A line's Object is valid until the next line is read.
func Lines(export io.Reader) iter.Seq2[*Line, error] {
	return func(yield func(*Line, error) bool) {
		scanner := bufio.NewScanner(asUTF8(export))
		scanner.Buffer(make([]byte, 256<<10), maxLine)

		for number := 1; scanner.Scan(); number++ {
			text := bytes.TrimSpace(scanner.Bytes())
			if len(text) == 0 {
				continue
			}

			line, err := parseLine(text)
			if err != nil && scanner.Err() != nil {
				break // the line is only what had arrived
			} else if err != nil {
				yield(nil, fmt.Errorf("line %d is not an event as `decklog replay` prints it: %w", number, err))

				return
			}

			if !yield(line, nil) {
				return
			}
		}

		if err := scanner.Err(); err != nil {
			yield(nil, fmt.Errorf("the events were cut short: %w", err))
		}
	}
}
