package oapi

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// definitions is definitions.json: the fields of each type.
type definitions map[string][]struct{ Name, Type string }

// proof records the fields that a check has asserted something about. Passing through a reply is not enough.
type proof struct {
	definitions definitions
	asserted    map[string]bool
}

func newProof(all definitions) *proof {
	return &proof{definitions: all, asserted: map[string]bool{}}
}

// record marks the fields that are in a value of a type.
func (p *proof) record(definition string, value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			p.record(strings.TrimPrefix(definition, "[]"), item)
		}
	case object:
		for _, field := range p.definitions[definition] {
			if inner, present := value[field.Name]; present {
				p.asserted[definition+"."+field.Name] = true
				p.record(field.Type, inner)
			}
		}
	}
}

// narrow returns a copy of a value without the fields that were added after the reference, and without empty ones.
func (p *proof) narrow(definition string, value any) any {
	if items, isList := value.([]any); isList {
		narrowed := make([]any, len(items))
		for i, item := range items {
			narrowed[i] = p.narrow(strings.TrimPrefix(definition, "[]"), item)
		}
		return narrowed
	}
	whole, isObject := value.(object)
	if !isObject || len(p.definitions[definition]) == 0 {
		return value
	}
	narrowed := object{}
	for _, field := range p.definitions[definition] {
		inner := p.narrow(field.Type, whole[field.Name])
		if encoded, err := json.Marshal(inner); err != nil || !slices.Contains([]string{`null`, `""`, `{}`, `[]`}, string(encoded)) {
			narrowed[field.Name] = inner
		}
	}
	return narrowed
}

func (p *proof) expectComplete(t *testing.T) {
	t.Helper()
	fields := 0
	for _, definition := range slices.Sorted(maps.Keys(p.definitions)) {
		for _, field := range p.definitions[definition] {
			fields++
			name := definition + "." + field.Name
			switch _, excused := neverSent[definition]; {
			case excused && p.asserted[name]:
				t.Errorf("%s is listed as never sent, but a check has seen it", name)
			case !excused && !p.asserted[name]:
				t.Errorf("no check has asserted anything about %s", name)
			}
		}
	}
	t.Logf("%d of the %d fields of %d definitions were asserted", len(p.asserted), fields, len(p.definitions))
}

// holds requires a value of a type to have all that a pattern has, in YAML. A list must have as many items as the
// pattern's, and a string of the pattern that begins with ~ is a regular expression for the whole value.
func (s *scene) holds(definition string, got object, pattern string) {
	s.t.Helper()
	s.includes(definition, got, s.parse(pattern))
}

func (s *scene) includes(definition string, got, pattern object) {
	s.t.Helper()
	if faults := mismatches(definition, got, pattern); len(faults) > 0 {
		whole, err := json.Marshal(got)
		must(s.t, err)
		s.t.Errorf("%s\nin %.3000s", strings.Join(faults, "\n"), whole)
	}
	s.proof.record(definition, pattern)
}

// ask posts a type that is never stored, and so cannot be read back. The caller asserts the effect.
func (s *scene) ask(path, definition, body string) object {
	s.t.Helper()
	sent := s.parse(body)
	s.proof.record(definition, sent)
	return s.post(path, sent)
}

func mismatches(path string, got, pattern any) (faults []string) {
	switch pattern := pattern.(type) {
	case object:
		if got, isObject := got.(object); isObject {
			for key, inner := range pattern {
				faults = append(faults, mismatches(path+"."+key, got[key], inner)...)
			}
			return faults
		}
	case []any:
		if got, _ := got.([]any); len(got) == len(pattern) {
			for i, inner := range pattern {
				faults = append(faults, mismatches(fmt.Sprintf("%s[%d]", path, i), got[i], inner)...)
			}
			return faults
		}
	case string:
		expression, isExpression := strings.CutPrefix(pattern, "~")
		if got, isText := got.(string); isText &&
			(got == pattern || isExpression && regexp.MustCompile(`^(?s:`+expression+`)$`).MatchString(got)) {
			return nil
		}
	default:
		if got == pattern {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s is %.300v, want %v", path, got, pattern)}
}
