package history

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// step leads into an object by a key, or into a list.
type step struct {
	inList bool
	// key is the member's name or, in a list, the member by which the item is known, if any.
	key string
	// id is that member's value.
	id string
	// index is the item's place. In a [Pattern] it is anyIndex unless a place was asked for.
	index int
}

const anyIndex = -1

var plainWord = regexp.MustCompile(`^[\w-]+$`)

// appendTo spells the step after the path that leads to it, in the form that [ParsePattern] reads.
func (s step) appendTo(path string) string {
	switch {
	case s.inList && s.key == "":
		return path + "[" + strconv.Itoa(s.index) + "]"
	case s.inList && plainWord.MatchString(s.id):
		return path + "[" + s.key + "=" + s.id + "]"
	case s.inList:
		return path + "[" + s.key + "=" + strconv.Quote(s.id) + "]"
	case !plainWord.MatchString(s.key):
		return path + "[" + strconv.Quote(s.key) + "]"
	case path == "":
		return s.key
	default:
		return path + "." + s.key
	}
}

// Pattern selects a field, and everything below it.
type Pattern struct{ steps []step }

// ParsePattern reads a path such as spec.containers[name=web].image or data["tls.crt"]. As in kubectl, it may
// begin with a dot, and a backslash keeps a dot in a key. [*], or no brackets at all, stands for any item of a list.
func ParsePattern(text string) (Pattern, error) {
	var pattern Pattern

	for rest := strings.TrimPrefix(text, "."); ; {
		read := readKey
		if strings.HasPrefix(rest, "[") {
			read = readBrackets
		}

		next, after, err := read(rest)
		if err == nil && after != "" && after[0] != '.' && after[0] != '[' {
			err = errors.New("a dot must follow ]")
		}

		if err != nil {
			return Pattern{}, fmt.Errorf("%q is not the path of a field, such as spec.source.targetRevision: %w", text, err)
		}

		if pattern.steps = append(pattern.steps, next); after == "" {
			return pattern, nil
		}

		rest = strings.TrimPrefix(after, ".")
	}
}

func readKey(text string) (next step, rest string, err error) {
	var key []byte

	for ; text != "" && text[0] != '.' && text[0] != '['; text = text[1:] {
		if text[0] == '\\' && len(text) > 1 {
			text = text[1:]
		}

		key = append(key, text[0])
	}

	if len(key) == 0 {
		return step{}, "", errors.New("a name is missing")
	}

	return step{key: string(key)}, text, nil
}

const quoted = `"(?:[^"\\]|\\.)*"`

var brackets = regexp.MustCompile(`^\[(?:\*|(\d{1,9})|(` + quoted + `)|'([^']+)'|(\w+)=(?:(` + quoted + `)|([^\]"]+)))\]`)

func readBrackets(text string) (next step, rest string, err error) {
	found := brackets.FindStringSubmatch(text)
	if found == nil {
		return step{}, "", errors.New(`brackets must hold an index, *, "a key" or name=VALUE`)
	}

	index, quotedKey, key, member, quotedID, id := found[1], found[2], found[3], found[4], found[5], found[6]
	next = step{inList: quotedKey == "" && key == "", key: key + member, id: id, index: anyIndex}

	switch {
	case index != "":
		next.index, err = strconv.Atoi(index)
	case quotedKey != "":
		next.key, err = strconv.Unquote(quotedKey)
	case quotedID != "":
		next.id, err = strconv.Unquote(quotedID)
	}

	return next, text[len(found[0]):], err
}

// selects reports whether a path is at or below the pattern.
func (p Pattern) selects(path []step) bool {
	wanted := p.steps

	for _, have := range path {
		switch {
		case len(wanted) == 0:
			return true
		case have.inList && !wanted[0].inList:
		case have.inList && wanted[0].admits(have):
			wanted = wanted[1:]
		case have.inList:
			return false
		default:
			used := spelling(wanted, have.key)
			if used == 0 {
				return false
			}

			wanted = wanted[used:]
		}
	}

	// A list of plain values is one field, so asking for one of its items is asking for the list.
	return len(wanted) == 0 || len(wanted) == 1 && wanted[0].inList && wanted[0].key == ""
}

func (s step) admits(item step) bool {
	if s.key != "" {
		return s.key == item.key && s.id == item.id
	}

	return s.index == anyIndex || s.index == item.index
}

// spelling returns how many steps make up a key, or zero. Whoever asks for data.tls.crt means data["tls.crt"],
// and must not be told that it never changed.
func spelling(wanted []step, key string) int {
	for i, next := range wanted {
		if next.inList {
			break
		}

		if key == next.key {
			return i + 1
		}

		var begins bool
		if key, begins = strings.CutPrefix(key, next.key+"."); !begins {
			break
		}
	}

	return 0
}
