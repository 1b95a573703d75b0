package template

import (
	"fmt"
	"maps"
	"slices"

	templatev1 "github.com/openshift/api/template/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/legacy"
	"github.com/decklog/decklog/kinds/typed"
)

const (
	maxOutputBytes = document.MaxBytes
	maxCauses      = 100

	expressionGenerator = "expression"
)

var errTooLarge = apierrors.NewRequestEntityTooLargeError(
	fmt.Sprintf("the processed template would take more than %d bytes", maxOutputBytes))

// processor fills in one template.
type processor struct {
	substitution

	ctx    kinds.Context
	labels map[string]string
}

// process answers with the template, its parameters given values and those put into its objects. It stores nothing.
func process(tx kinds.Transaction, kind *kinds.Kind) error {
	object, err := tx.Input(kind)
	if err != nil {
		return err
	}

	template, err := typed.Load[templatev1.Template](object)
	if err != nil {
		return err
	}

	p := &processor{substitution: substitution{values: map[string]string{}}, ctx: tx}
	objects := object.Content["objects"].([]document.Value)

	problems := append(validate(template, nil), typed.Each(parametersPath, template.Parameters, p.settle)...)
	if len(problems) == 0 {
		problems = slices.Concat(p.fillNotes(template), typed.Each(field.NewPath("objects"), objects, p.fillObject))
	}

	switch {
	case !p.spend(0):
		return errTooLarge
	case len(problems) > 0:
		return apierrors.NewInvalid(kind.GroupKind(), fmt.Sprintf("%.300s", object.Name), problems[:min(len(problems), maxCauses)])
	}

	template.Objects = nil
	if err := typed.Store(object, template); err != nil {
		return err
	}

	object.Content["objects"] = objects

	reply, err := object.JSON()
	if len(reply) > maxOutputBytes {
		return errTooLarge
	}

	tx.Answer(reply)

	return err
}

// settle gives a parameter its value. Of two with the same name, the later counts.
func (p *processor) settle(path *field.Path, parameter *templatev1.Parameter) field.ErrorList {
	if parameter.Value == "" && parameter.Generate != "" && p.spend(0) {
		if problems := typed.OneOf(path.Child("generate"), parameter.Generate, expressionGenerator); problems != nil {
			return problems
		}

		pattern, err := parseExpression(parameter.From)
		if err != nil {
			return field.ErrorList{field.Invalid(path.Child("from"), fmt.Sprintf("%.100s", parameter.From), err.Error())}
		}

		parameter.Value = pattern.generate(p.ctx.Random())
		p.spend(len(parameter.Value))
	}

	p.values[parameter.Name] = parameter.Value

	return typed.If(parameter.Required && parameter.Value == "",
		field.Required(path.Child("value"), fmt.Sprintf("parameter %s is required and must be specified", parameter.Name)))
}

// fillNotes fills in the message and the labels.
func (p *processor) fillNotes(template *templatev1.Template) field.ErrorList {
	p.labels = make(map[string]string, len(template.ObjectLabels))
	for _, key := range slices.Sorted(maps.Keys(template.ObjectLabels)) {
		p.labels[p.text(key)] = p.text(template.ObjectLabels[key])
	}

	template.Message, template.ObjectLabels = p.text(template.Message), p.labels

	return metavalidation.ValidateLabels(p.labels, labelsPath)
}

func (p *processor) fillObject(path *field.Path, item *document.Value) field.ErrorList {
	written, isObject := (*item).(document.Tree)
	if !isObject {
		return field.ErrorList{field.TypeInvalid(path, field.OmitValueType{}, "must be an object")}
	}

	// A namespace that is spelt out is only where the template happened to be made.
	if metadata, ok := written["metadata"].(document.Tree); ok {
		namespace, _ := metadata["namespace"].(string)
		if !reference.MatchString(namespace) && !wholeReference.MatchString(namespace) {
			delete(metadata, "namespace")
		}
	}

	object, err := document.Document{Value: p.value(written)}.Tree()
	if err != nil {
		return field.ErrorList{field.Invalid(path, field.OmitValueType{}, err.Error())}
	}

	*item = object

	return slices.Concat(p.label(path, object), p.regroup(path, object))
}

// label puts the template's labels on an object, over any of its own.
func (p *processor) label(path *field.Path, object document.Tree) field.ErrorList {
	if len(p.labels) == 0 || !p.spend(0) {
		return nil
	}

	labels := object

	for _, name := range []string{"metadata", "labels"} {
		if path = path.Child(name); labels[name] == nil {
			labels[name] = document.Tree{}
		}

		var isMap bool
		if labels, isMap = labels[name].(document.Tree); !isMap {
			return field.ErrorList{field.TypeInvalid(path, field.OmitValueType{}, "must be a map, to take the template's labels")}
		}
	}

	for key, value := range p.labels {
		labels[key] = value
		p.spend(len(key) + len(value) + len(`"":""`))
	}

	return nil
}

// regroup turns an OpenShift object that says "v1" into that of its group, which is all that today's clients know.
// Those of the legacy path know only "v1".
func (p *processor) regroup(path *field.Path, object document.Tree) field.ErrorList {
	if object["apiVersion"] == "v1beta3" {
		return field.ErrorList{field.Invalid(path.Child("apiVersion"), "v1beta3", legacy.ErrBeta.Error())}
	}

	if object["apiVersion"] != legacy.Version || p.ctx.Command().Legacy {
		return nil
	}

	served := p.ctx.Registry().BuiltIn()

	i := slices.IndexFunc(served, func(kind *kinds.Kind) bool { return object["kind"] == kind.Kind && kind.HasLegacyPath() })
	if i < 0 {
		return nil
	}

	// The content is converted in place. The metadata stays as it is written, since it has not been checked.
	modern := &kinds.Object{Content: object}
	modern.APIVersion = legacy.Version

	if err := p.ctx.Registry().Legacy().Read(served[i], modern, kinds.LegacyChange{}); err != nil {
		return field.ErrorList{field.Invalid(path, field.OmitValueType{}, err.Error())}
	}

	object["apiVersion"] = modern.APIVersion

	return nil
}
