package kinds

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/decklog/decklog/events"
)

const (
	nameField      = "metadata.name"
	namespaceField = "metadata.namespace"

	// A selector is tried on every object of a list, and on every change that a watch sees.
	maxSelectorBytes = 32 << 10
	maxRequirements  = 100
)

// Selection is the objects of one kind that match a label selector and a field selector.
type Selection struct {
	events.Scope

	kind   *Kind
	labels labels.Selector
	fields fields.Selector
}

// Select parses selectors over one namespace, or over all if it is empty.
func (k *Kind) Select(namespace, labelSelector, fieldSelector string) (*Selection, error) {
	if max(len(labelSelector), len(fieldSelector)) > maxSelectorBytes {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("a selector may take %d bytes", maxSelectorBytes))
	}

	byLabel, err := labels.Parse(labelSelector)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}

	byField, err := fields.ParseAndTransformSelector(fieldSelector, func(name, value string) (string, string, error) {
		if name == "name" && k.HasLegacyPath() {
			name = nameField // as OpenShift's first clients call it
		}

		return name, value, nil
	})
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}

	if byLabel, _ := byLabel.Requirements(); max(len(byLabel), len(byField.Requirements())) > maxRequirements {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("a selector may have %d requirements", maxRequirements))
	}

	for _, requirement := range byField.Requirements() {
		name := requirement.Field
		if name != nameField && name != namespaceField && k.Fields[name] == "" && k.Derived[name] == nil {
			return nil, apierrors.NewBadRequest("field label not supported: " + name)
		}
	}

	if namespace == "" {
		namespace, _ = byField.RequiresExactMatch(namespaceField)
	}

	if !events.IsText(namespace) {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("%q is not the name of a namespace", namespace))
	}

	scope := events.Scope{Resource: k.Resource(), Namespace: namespace}

	return &Selection{Scope: scope, kind: k, labels: byLabel, fields: byField}, nil
}

// OwnPaths returns the [Kind.Fields] for selectors that are named after the paths that they read.
func OwnPaths(names ...string) map[string]string {
	paths := make(map[string]string, len(names))
	for _, name := range names {
		paths[name] = name
	}

	return paths
}

// Labelled yields the objects of a resource that match a label selector.
func Labelled(view View, resource string, selector labels.Selector) iter.Seq[*Record] {
	selection := &Selection{Scope: events.Scope{Resource: resource}, labels: selector, fields: fields.Everything()}

	return selection.In(view, events.Key{})
}

// Name returns the one name that the selection is limited to, if it is.
func (s *Selection) Name() string {
	name, _ := s.fields.RequiresExactMatch(nameField)

	return name
}

// Everything reports whether the selection is its whole scope.
func (s *Selection) Everything() bool { return s.labels.Empty() && s.fields.Empty() }

// Matches reports whether a record of the selection's scope is selected. Nil never is.
func (s *Selection) Matches(record *Record) bool {
	return record != nil &&
		s.labels.Matches((*recordLabels)(record)) &&
		(s.fields.Empty() || s.fields.Matches(recordFields{s.kind, record}))
}

// RulesOut reports whether an object of the selection's resource is left out by its key alone, whatever it holds.
func (s *Selection) RulesOut(key events.Key) bool {
	byKey, _ := s.fields.Transform(func(name, value string) (string, string, error) {
		if name != nameField && name != namespaceField {
			return "", "", nil // which drops the term
		}

		return name, value, nil
	})

	return key.Resource == s.Resource && !byKey.Matches(fields.Set{nameField: key.Name, namespaceField: key.Namespace})
}

// In yields the selected objects that come after a key, in order.
func (s *Selection) In(view View, after events.Key) iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		if name := s.Name(); name != "" && after.Name == "" && (s.Namespace != "" || !s.kind.Namespaced) {
			if record := view.Get(s.kind.Key(s.Namespace, name)); s.Matches(record) {
				yield(record)
			}

			return
		}

		for record := range view.Scan(Query{Scope: s.Scope, Term: s.term(), After: after}) {
			if s.Matches(record) && !yield(record) {
				return
			}
		}
	}
}

// Clues returns what the selectors imply of the index. A clue is some terms, of which every selected object has one.
func (s *Selection) Clues() (clues [][]Term) {
	for _, requirement := range s.fields.Requirements() {
		path := s.kind.Fields[requirement.Field]
		if value, _ := s.fields.RequiresExactMatch(requirement.Field); value != "" && slices.Contains(s.kind.Indexed, path) {
			clues = append(clues, []Term{FieldTerm(path, value)})
		}
	}

	requirements, _ := s.labels.Requirements()
	for _, requirement := range requirements {
		if is := requirement.Operator(); is != selection.Equals && is != selection.DoubleEquals && is != selection.In {
			continue
		}

		var clue []Term
		for _, value := range requirement.ValuesUnsorted() {
			clue = append(clue, LabelTerm(requirement.Key(), value))
		}

		clues = append(clues, clue)
	}

	return clues
}

// term returns an index entry that every selected object must have, if the selectors imply one.
func (s *Selection) term() Term {
	for _, clue := range s.Clues() {
		if len(clue) == 1 {
			return clue[0]
		}
	}

	return ""
}

// recordLabels shows a record as [labels.Labels].
type recordLabels Record

func (r *recordLabels) Lookup(key string) (string, bool) {
	for _, term := range r.Terms {
		if rest, ok := strings.CutPrefix(string(term), key); ok && strings.HasPrefix(rest, "=") {
			return rest[1:], true
		}
	}

	return "", false
}

func (r *recordLabels) Has(key string) bool {
	_, found := r.Lookup(key)

	return found
}

func (r *recordLabels) Get(key string) string {
	value, _ := r.Lookup(key)

	return value
}

// recordFields shows a record as [fields.Fields].
type recordFields struct {
	kind   *Kind
	record *Record
}

func (recordFields) Has(string) bool { return true }

func (r recordFields) Get(field string) string {
	switch derive := r.kind.Derived[field]; {
	case field == nameField:
		return r.record.Key.Name
	case field == namespaceField:
		return r.record.Key.Namespace
	case derive != nil:
		return derive(r.record)
	default:
		return r.record.Get(r.kind.Fields[field]).String()
	}
}
