package typed

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Fill sets a field that is still zero.
func Fill[T comparable](target *T, value T) {
	var zero T
	if *target == zero {
		*target = value
	}
}

// The checks below each return a list, so that a set of rules reads as the arguments of one slices.Concat.

// If reports the problem if a rule is broken.
func If(broken bool, problem *field.Error) field.ErrorList {
	if broken {
		return field.ErrorList{problem}
	}

	return nil
}

// Check reports what rules, such as those of apimachinery's validation package, find wrong with a value.
func Check[T any](path *field.Path, value T, rules ...func(T) []string) (problems field.ErrorList) {
	for _, rule := range rules {
		for _, message := range rule(value) {
			problems = append(problems, field.Invalid(path, value, message))
		}
	}

	return problems
}

// Optional is [Check] for a value that may be left out.
func Optional[T comparable](path *field.Path, value T, rules ...func(T) []string) field.ErrorList {
	var zero T
	if value == zero {
		return nil
	}

	return Check(path, value, rules...)
}

// Required is [Check] for a value that must be given.
func Required[T comparable](path *field.Path, value T, rules ...func(T) []string) field.ErrorList {
	var zero T
	if value == zero {
		return field.ErrorList{field.Required(path, "")}
	}

	return Check(path, value, rules...)
}

// OneOf checks a value of an enumeration, unless it is left out.
func OneOf[T ~string](path *field.Path, value T, allowed ...T) field.ErrorList {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}

	return field.ErrorList{field.NotSupported(path, value, allowed)}
}

// NonNegative checks a count or a duration.
func NonNegative[T int32 | int64](path *field.Path, value T) field.ErrorList {
	if value < 0 {
		return field.ErrorList{field.Invalid(path, value, "must be greater than or equal to 0")}
	}

	return nil
}

// Each checks every item of a list.
func Each[T any](path *field.Path, items []T, check func(*field.Path, *T) field.ErrorList) (problems field.ErrorList) {
	for i := range items {
		problems = append(problems, check(path.Index(i), &items[i])...)
	}

	return problems
}

// IfSet checks an optional part of an object.
func IfSet[T any](path *field.Path, part *T, check func(*field.Path, *T) field.ErrorList) field.ErrorList {
	if part == nil {
		return nil
	}

	return check(path, part)
}

// Seen remembers the values that must be unique within a list.
type Seen[T comparable] map[T]bool

// Unique reports a value that was seen before. A value that is left out repeats nothing.
func (s Seen[T]) Unique(path *field.Path, value T) field.ErrorList {
	var zero T
	if s[value] && value != zero {
		return field.ErrorList{field.Duplicate(path, value)}
	}

	s[value] = true

	return nil
}
