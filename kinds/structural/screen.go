package structural

import (
	"reflect"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/kube-openapi/pkg/validation/strfmt"

	"github.com/decklog/decklog/kinds/document"
)

// screen recognises values that plainly need no pruning, or are plainly valid, without allocating. Nearly all
// are, and the libraries that prune and validate take many times as long to find that out.
//
// It only ever says yes or "ask the library". Every refusal, and every keyword beyond type, required and the
// format of a time, is the library's.
type screen struct {
	typeName string
	fields   map[string]*screen
	// values screens a map's values, and items a list's.
	values, items *screen
	required      []string
	keepsUnknown  bool
	isTime        bool
	// constraints is set if the schema has any other keyword here.
	constraints func() (validator, error)
}

func newScreen(props *apiextensions.JSONSchemaProps) *screen {
	result := &screen{typeName: props.Type, required: props.Required, fields: map[string]*screen{}}
	result.isTime = props.Type == "string" && props.Format == "date-time"

	for name, field := range props.Properties {
		result.fields[name] = newScreen(&field)
	}

	if props.Items != nil && props.Items.Schema != nil {
		result.items = newScreen(props.Items.Schema)
	}

	if extra := props.AdditionalProperties; extra == nil {
		result.keepsUnknown = props.XPreserveUnknownFields != nil && *props.XPreserveUnknownFields
	} else if extra.Schema != nil {
		result.values = newScreen(extra.Schema)
	}

	if result.hasConstraints(*props) {
		result.constraints = lazyValidator(props)
	}

	return result
}

// hasConstraints strikes out the keywords that the screen knows, so that one it has never heard of counts.
func (s *screen) hasConstraints(rest apiextensions.JSONSchemaProps) bool {
	rest.Type, rest.Properties, rest.Required, rest.Nullable, rest.XPreserveUnknownFields = "", nil, nil, false, nil
	// These are no business of the validator.
	rest.Title, rest.Description, rest.Default, rest.XValidations = "", "", nil, nil
	rest.XListType, rest.XListMapKeys, rest.XMapType = nil, nil, nil

	if s.items != nil {
		rest.Items = nil
	}

	if s.values != nil {
		rest.AdditionalProperties = nil
	}

	if s.isTime || s.typeName == "integer" && rest.Format == "int64" {
		rest.Format = ""
	}

	return !reflect.ValueOf(rest).IsZero()
}

// isTrim reports whether a value surely has no unknown field, and no null where the schema has a say.
func (s *screen) isTrim(value document.Value) bool {
	switch value := value.(type) {
	case document.Tree:
		for name, member := range value {
			if field := s.field(name); field == nil && !s.keepsUnknown || field != nil && !field.isTrim(member) {
				return false
			}
		}
	case []document.Value:
		for _, item := range value {
			if s.items == nil || !s.items.isTrim(item) {
				return false
			}
		}
	}

	return value != nil
}

// isValid reports whether a value surely passes the schema's validator.
func (s *screen) isValid(value document.Value) bool {
	if s.constraints != nil {
		validator, err := s.constraints()

		return err == nil && validator.Validate(value).IsValid()
	}

	switch value := value.(type) {
	case string:
		return s.typeName == "string" && (!s.isTime || strfmt.IsDateTime(value))
	case bool:
		return s.typeName == "boolean"
	case int64:
		return s.typeName == "integer" || s.typeName == "number"
	case float64:
		return s.typeName == "number"
	case document.Tree:
		return s.typeName == "object" && s.hasValidMembers(value)
	case []document.Value:
		for _, item := range value {
			if s.items == nil || !s.items.isValid(item) {
				return false
			}
		}

		return s.typeName == "array"
	default:
		return false
	}
}

func (s *screen) hasValidMembers(tree document.Tree) bool {
	for _, name := range s.required {
		if tree[name] == nil {
			return false
		}
	}

	for name, member := range tree {
		if field := s.field(name); field != nil && !field.isValid(member) {
			return false
		}
	}

	return true
}

func (s *screen) field(name string) *screen {
	if field := s.fields[name]; field != nil {
		return field
	}

	return s.values
}
