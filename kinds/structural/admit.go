package structural

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/common"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
)

// Admit implements [kinds.Schema]. On an update, a value that was invalid already and is unchanged passes, so
// that tightening a schema does not freeze the objects that predate it.
func (s *Schema) Admit(ctx kinds.Context, object, old *kinds.Object) field.ErrorList {
	schema, err := s.compiled()
	if err != nil {
		return field.ErrorList{field.InternalError(nil, err)}
	}

	warnOfFinalizers(ctx, object, old)

	tree := visible(object)

	var (
		oldTree document.Value
		pair    *common.CorrelatedObject
	)

	if old != nil {
		oldTree = visible(old)
		pair = common.NewCorrelatedObject(tree, oldTree, &model.Structural{Structural: schema.structure})
	}

	problems := schema.validateValues(tree, pair)
	problems = append(problems, schema.validateEmbedded(tree)...)

	if repeats := schema.validateLists(tree); len(repeats) > 0 && len(schema.validateLists(oldTree)) == 0 {
		problems = append(problems, repeats...)
	}

	return schema.applyRules(problems, tree, oldTree, cel.WithRatcheting(pair))
}

// visible returns what a schema may speak of: of the metadata, only the names.
func visible(object *kinds.Object) document.Tree {
	metadata := document.Tree{"name": object.Name}
	if object.GenerateName != "" {
		metadata["generateName"] = object.GenerateName
	}

	tree := document.Tree{"apiVersion": object.APIVersion, "kind": object.Kind, "metadata": metadata}
	maps.Copy(tree, object.Content)

	return tree
}

// validateValues applies the schema's OpenAPI keywords. On a create, pair is nil.
func (c *compiled) validateValues(tree document.Tree, pair *common.CorrelatedObject) field.ErrorList {
	if c.screen.isValid(tree) {
		return nil
	}

	validator, err := c.validator()
	if err != nil {
		return field.ErrorList{field.InternalError(nil, err)}
	}

	problems := validation.ValidateCustomResource(nil, tree, validator)
	if pair == nil || len(problems) == 0 || len(problems) >= manyFailures {
		return problems
	}

	return validation.ValidateCustomResourceUpdate(nil, tree, pair.OldValue, validator, validation.WithRatcheting(pair))
}

func (c *compiled) validateEmbedded(tree document.Tree) field.ErrorList {
	if !c.hasEmbedded {
		return nil
	}

	return objectmeta.Validate(context.Background(), nil, tree, c.structure, false)
}

func (c *compiled) validateLists(value document.Value) field.ErrorList {
	tree, ok := value.(document.Tree)
	if !ok || !c.hasListTypes {
		return nil
	}

	return listtype.ValidateListSetsAndMaps(nil, c.structure, tree)
}

// applyRules adds the failures of CEL rules to problems. The rules' cost is bounded by a budget, not a clock.
func (c *compiled) applyRules(problems field.ErrorList, tree, old document.Value, options ...cel.Option) field.ErrorList {
	if c.rules == nil {
		return problems
	}

	if slices.ContainsFunc(problems, blocksRules) {
		return append(problems, field.Invalid(nil, nil, "some validation rules were not checked because the object "+
			"was invalid; correct the existing errors to complete validation"))
	}

	failures, _ := c.rules.Validate(context.Background(), nil, c.structure, tree, old,
		celconfig.RuntimeCELCostBudget, options...)

	return append(problems, failures...)
}

// blocksRules reports whether a problem breaks what rules take for granted: types, presence and size.
func blocksRules(problem *field.Error) bool {
	return slices.Contains([]field.ErrorType{
		field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany,
		field.ErrorTypeTypeInvalid,
	}, problem.Type)
}

func warnOfFinalizers(ctx kinds.Context, object, old *kinds.Object) {
	for _, name := range object.Finalizers {
		if strings.Contains(name, "/") || kinds.IsStandardFinalizer(name) ||
			old != nil && slices.Contains(old.Finalizers, name) {
			continue
		}

		ctx.Warn(fmt.Sprintf("metadata.finalizers: %q: prefer a domain-qualified finalizer name "+
			"to avoid accidental conflicts with other finalizer writers", name))
	}
}
