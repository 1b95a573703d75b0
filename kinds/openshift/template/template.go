// Package template declares the Template of template.openshift.io, and processedtemplates, which fills one in.
package template

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	templatev1 "github.com/openshift/api/template/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

// The resources.
const (
	Templates = "templates.template.openshift.io"
	Processed = "processedtemplates.template.openshift.io"
)

const maxDescriptionRunes = 80

var (
	parameterName  = regexp.MustCompile(`^\w+$`)
	parametersPath = field.NewPath("parameters")
	labelsPath     = field.NewPath("labels")
)

// Kinds returns the kinds of the group. A template holds the secrets of its objects: those of a Secret, and those
// that the given kinds declare.
func Kinds(held ...*kinds.Kind) []*kinds.Kind {
	secrets := []string{"data", "stringData"}
	for _, kind := range held {
		secrets = append(secrets, kind.Secrets...)
	}

	for i, path := range secrets {
		secrets[i] = "objects." + kinds.AnyItem + "." + path
	}

	name := templatev1.GroupVersion.WithKind("Template")
	schema := typed.New(typed.Rules[templatev1.Template]{Default: defaultTemplate, Validate: validate})

	return []*kinds.Kind{
		{
			GroupVersionKind: name, Plural: "templates", Namespaced: true, Schema: schema, Secrets: secrets,
			Columns: columns(), DeleteReturnsObject: true,
		},
		{
			GroupVersionKind: name, Plural: "processedtemplates", Singular: "processedtemplate", Namespaced: true,
			Schema: schema, Secrets: secrets, Unstored: true,
			Actions: map[events.Action]*kinds.Action{events.Create: {Verb: "create", ReadOnly: true, Decide: process}},
		},
	}
}

func defaultTemplate(template *templatev1.Template) {
	if template.Objects == nil {
		template.Objects = []runtime.RawExtension{}
	}
}

// validate leaves alone the objects, and the labels that have references: what they are is not known yet.
func validate(template, _ *templatev1.Template) field.ErrorList {
	literal := maps.Clone(template.ObjectLabels)
	maps.DeleteFunc(literal, func(key, value string) bool { return reference.MatchString(key + " " + value) })

	return slices.Concat(
		typed.Each(parametersPath, template.Parameters, func(path *field.Path, parameter *templatev1.Parameter) field.ErrorList {
			return typed.Required(path.Child("name"), parameter.Name, isParameterName)
		}),
		metavalidation.ValidateLabels(literal, labelsPath),
	)
}

func isParameterName(name string) []string {
	if !parameterName.MatchString(name) {
		return []string{"must consist of letters, digits and underscores"}
	}

	return nil
}

func columns() []kinds.Column {
	return []kinds.Column{
		kinds.NameColumn(),
		kinds.StringColumn("Description", "The start of the description annotation.", descriptionCell),
		kinds.StringColumn("Parameters", "How many there are, and how many lack a value.", parametersCell),
		kinds.IntegerColumn("Objects", "How many objects it makes.", func(template *kinds.Record) int64 {
			return template.Get("objects.#").Int()
		}),
	}
}

func descriptionCell(template *kinds.Record) string {
	const more = "..."

	line, _, goesOn := strings.Cut(template.Get("metadata.annotations.description").Str, "\n")
	if goesOn {
		line += more
	}

	if runes := []rune(line); len(runes) > maxDescriptionRunes {
		return strings.TrimSpace(string(runes[:maxDescriptionRunes-len(more)])) + more
	}

	return line
}

func parametersCell(template *kinds.Record) string {
	var blank, generated int

	parameters := template.Get("parameters").Array()

	for _, parameter := range parameters {
		switch {
		case parameter.Get("value").Str != "":
		case parameter.Get("generate").Str != "":
			generated++
		default:
			blank++
		}
	}

	switch {
	case blank > 0:
		return fmt.Sprintf("%d (%d blank)", len(parameters), blank)
	case generated > 0:
		return fmt.Sprintf("%d (%d generated)", len(parameters), generated)
	default:
		return fmt.Sprintf("%d (all set)", len(parameters))
	}
}
