package wire

import (
	"bytes"
	binaryorder "encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// scanner steps through JSON that is known to be valid, several times as fast as a reader that checks it. Given
// anything else it still comes to an end, and stays within its input.
type scanner struct {
	input []byte
	at    int
}

// check returns what is wrong with JSON that a scanner is to read.
func check(encoded []byte) error {
	if jsontext.Value(encoded).IsValid() {
		return nil
	}

	_, err := jsontext.NewDecoder(bytes.NewBuffer(encoded)).ReadValue()

	switch {
	case err == nil:
		return errors.New("more follows the document; send one at a time")
	case errors.Is(err, io.EOF):
		return errors.New("invalid JSON: there is none")
	default:
		return fmt.Errorf("invalid JSON: %s", strings.TrimPrefix(err.Error(), "jsontext: "))
	}
}

// peek returns the first byte of the next token, or zero at the end. In valid JSON, commas and colons say nothing.
func (s *scanner) peek() byte {
	for ; s.at < len(s.input); s.at++ {
		if next := s.input[s.at]; next > ' ' && next != ',' && next != ':' {
			return next
		}
	}

	return 0
}

// take consumes a bracket if it comes next.
func (s *scanner) take(bracket byte) bool {
	if s.peek() != bracket {
		return false
	}

	s.at++

	return true
}

// scalar consumes a string and returns its text, or any other value as it is written.
func (s *scanner) scalar() []byte {
	if s.peek() != '"' {
		return s.raw()
	}

	start := s.at

	if end := quoteOrEscape(s.input, start+1); end < len(s.input) && s.input[end] == '"' {
		s.at = end + 1

		return s.input[start+1 : end]
	}

	s.at = stringEnd(s.input, start)
	unescaped, _ := jsontext.AppendUnquote(nil, s.input[start:s.at]) // it is valid

	return unescaped
}

// raw consumes a value and returns it as it is written.
func (s *scanner) raw() []byte {
	first := s.peek()
	start := s.at

	switch first {
	case '"':
		s.at = stringEnd(s.input, start)
	case '{', '[':
		s.at = containerEnd(s.input, start)
	default:
		for s.at < len(s.input) && s.input[s.at] > ' ' && strings.IndexByte(",]}", s.input[s.at]) < 0 {
			s.at++
		}
	}

	return s.input[start:s.at]
}

func containerEnd(input []byte, at int) int {
	for depth := 0; at < len(input); at++ {
		switch input[at] {
		case '"':
			at = stringEnd(input, at) - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return at + 1
			}
		}
	}

	return len(input)
}

func stringEnd(input []byte, start int) int {
	for at := quoteOrEscape(input, start+1); at < len(input); at = quoteOrEscape(input, at+2) {
		if input[at] == '"' {
			return at + 1
		}
	}

	return len(input)
}

// quoteOrEscape returns the place of the next quote or backslash, or one beyond the input. It tries eight bytes at
// a time: the lowest byte that is zero is the lowest whose top bit is set by taking one from each.
func quoteOrEscape(input []byte, at int) int {
	const ones, tops = 0x0101010101010101, 0x8080808080808080

	for ; at+8 <= len(input); at += 8 {
		word := binaryorder.LittleEndian.Uint64(input[at:])
		quotes, escapes := word^(ones*'"'), word^(ones*'\\')

		if found := ((quotes-ones)&^quotes | (escapes-ones)&^escapes) & tops; found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}

	for at < len(input) && input[at] != '"' && input[at] != '\\' {
		at++
	}

	return at
}
