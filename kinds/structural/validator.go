package structural

import (
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"

	"github.com/decklog/decklog/kinds/document"
)

// manyFailures is where validation stops looking for more. The library compares each failure with all before
// it, so a long list of wrong values would otherwise keep it busy for hours.
const manyFailures = 1000

// validator is the library's validator of OpenAPI keywords.
type validator struct {
	validation.SchemaValidator

	schema *spec.Schema
}

func lazyValidator(props *apiextensions.JSONSchemaProps) func() (validator, error) {
	return sync.OnceValues(func() (result validator, err error) {
		result.SchemaValidator, result.schema, err = validation.NewSchemaValidator(props)

		return result, err
	})
}

// Validate returns all of a value's failures, or at least [manyFailures] of them.
func (v validator) Validate(value document.Value, _ ...validation.ValidationOption) *validate.Result {
	return newTiring(v.schema, "").Validate(value)
}

// tiring validates one member of a list or map, unless its siblings have failed many times already. Their parent
// is invalid by then, so this changes no verdict.
type tiring struct {
	*validate.SchemaValidator

	siblingFailures *int
}

func newTiring(schema *spec.Schema, path string) *validate.SchemaValidator {
	failures := new(int)

	return validate.NewSchemaValidator(schema, nil, path, strfmt.Default, func(options *validate.SchemaValidatorOptions) {
		options.NewValidatorForField, options.NewValidatorForIndex = tiringMember[string](failures), tiringMember[int](failures)
	})
}

func tiringMember[Key string | int](
	failures *int,
) func(Key, *spec.Schema, any, string, strfmt.Registry, ...validate.Option) validate.ValueValidator {
	return func(
		_ Key, schema *spec.Schema, _ any, path string, _ strfmt.Registry, _ ...validate.Option,
	) validate.ValueValidator {
		if *failures >= manyFailures {
			schema = nil // a nil validator passes everything
		}

		return tiring{newTiring(schema, path), failures}
	}
}

func (t tiring) Validate(value document.Value) *validate.Result {
	result := t.SchemaValidator.Validate(value)
	*t.siblingFailures += len(result.Errors)

	return result
}
