package openapi

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	generated "k8s.io/apiextensions-apiserver/pkg/generated/openapi"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/openapiconv"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/decklog/decklog/kinds"
)

const kindExtension = "x-kubernetes-group-version-kind"

// dialect is the version of OpenAPI whose schemas a document may use.
type dialect int

const (
	version2 dialect = iota
	version3
)

// describe returns a document in the layout of version 2, whatever the dialect of its schemas, so that paths are
// written once and converted for version 3.
func describe(dialect dialect, serverVersion string, served []*kinds.Kind) *spec.Swagger {
	schemas := &definitions{dialect: dialect, byName: spec.Definitions{}, generated: generated.GetOpenAPIDefinitions(ref)}
	paths := map[string]spec.PathItem{}

	for _, kind := range served {
		addPaths(paths, kind, schemas)
	}

	// A kind with few verbs has paths at which nothing can be done.
	maps.DeleteFunc(paths, func(_ string, item spec.PathItem) bool {
		return cmp.Or(item.Get, item.Post, item.Put, item.Patch, item.Delete) == nil
	})

	if dialect == version2 {
		for name, definition := range schemas.byName {
			walk(&definition, downgrade)
			schemas.byName[name] = definition
		}
	}

	return &spec.Swagger{SwaggerProps: spec.SwaggerProps{
		Swagger:     "2.0",
		Info:        &spec.Info{InfoProps: spec.InfoProps{Title: "decklog", Version: serverVersion}},
		Paths:       &spec.Paths{Paths: paths},
		Definitions: schemas.byName,
	}}
}

// definitions collects the named schemas of one document.
type definitions struct {
	dialect dialect
	byName  spec.Definitions
	// generated holds the types of metadata and of CRDs, with the comments and markers that reflection cannot see.
	generated map[string]common.OpenAPIDefinition
}

func ref(name string) spec.Ref { return spec.MustCreateRef(openapiconv.OpenAPIV2DefPrefix + name) }

func refTo(name string) *spec.Schema {
	return &spec.Schema{SchemaProps: spec.SchemaProps{Ref: ref(name)}}
}

func (d *definitions) has(name string) bool {
	_, found := d.byName[name]

	return found
}

// addGenerated defines one of the generated types and all that it refers to.
func (d *definitions) addGenerated(name string) *spec.Schema {
	if !d.has(name) {
		d.byName[name] = d.generated[name].Schema

		for _, dependency := range d.generated[name].Dependencies {
			d.addGenerated(dependency)
		}
	}

	return refTo(name)
}

// addKind defines a kind, and returns the name of the definition.
func (d *definitions) addKind(kind *kinds.Kind) (name string) {
	d.addGenerated(metav1.ObjectMeta{}.OpenAPIModelName())

	if sample := kind.Schema.New(); sample != nil {
		// Without a merge type, which is the engine's to report, lists are published without their keys.
		merging, _ := kind.Schema.MergeType()
		name = reflector{d, merging.Schema}.define(reflect.TypeOf(sample).Elem())
	} else {
		labels := strings.Split(kind.Group, ".")
		slices.Reverse(labels)
		name = d.addUnique(strings.Join(append(labels, kind.Version, kind.Kind), "."), declaredSchema(kind))
	}

	d.mark(name, kind.GroupVersionKind)

	return name
}

// addList defines what a list of a kind answers with, given the name of the kind's own definition.
func (d *definitions) addList(kind *kinds.Kind, itemName string) *spec.Schema {
	if kind.Unstored {
		return d.addGenerated(metav1.Status{}.OpenAPIModelName())
	}

	name := d.addUnique(itemName[:strings.LastIndex(itemName, ".")+1]+kind.ListKind, d.listOf(kind, itemName))
	d.mark(name, kind.GroupVersion().WithKind(kind.ListKind))

	return refTo(name)
}

// addReply defines what a create answers with, given the kind's own schema.
func (d *definitions) addReply(kind *kinds.Kind, object *spec.Schema) *spec.Schema {
	if kind.Reply == nil {
		return object
	}

	name := reflector{definitions: d}.define(reflect.TypeOf(kind.Reply).Elem())
	d.mark(name, kind.ReplyKind())

	return refTo(name)
}

// addUnique never replaces a definition: a CRD's group can be chosen to spell the name of a built-in type.
func (d *definitions) addUnique(name string, definition *spec.Schema) string {
	for d.has(name) || d.generated[name].Schema.Type != nil {
		name += "_"
	}

	d.byName[name] = *definition

	return name
}

// mark lets clients find a definition by its kind. One Go type may stand for several.
func (d *definitions) mark(name string, kind schema.GroupVersionKind) {
	definition := d.byName[name]
	marks, _ := definition.Extensions[kindExtension].([]metav1.GroupVersionKind)

	if !slices.Contains(marks, metav1.GroupVersionKind(kind)) {
		definition.AddExtension(kindExtension, append(marks, metav1.GroupVersionKind(kind)))
		d.byName[name] = definition
	}
}

func (d *definitions) listOf(kind *kinds.Kind, itemName string) *spec.Schema {
	return ofType("object").
		WithDescription(kind.ListKind+" is a list of "+kind.Plural+".").
		WithRequired("items").
		SetProperty("apiVersion", *spec.StringProperty().WithDescription("The list's group and version.")).
		SetProperty("kind", *spec.StringProperty().WithDescription("The list's kind.")).
		SetProperty("metadata", *d.addGenerated(metav1.ListMeta{}.OpenAPIModelName())).
		SetProperty("items", *spec.ArrayProperty(refTo(itemName)))
}

// declaredSchema returns the schema of a kind that has no Go type. If there is none to be had, the kind is
// published as an object that may hold anything, so that the rest of the document stands.
func declaredSchema(kind *kinds.Kind) *spec.Schema {
	var root *spec.Schema

	err := errors.New("it has neither a Go type nor an OpenAPI schema")
	if source, ok := kind.Schema.(interface{ OpenAPI() (*spec.Schema, error) }); ok {
		root, err = source.OpenAPI()
	}

	if err != nil {
		slog.Warn("publishing a kind without its schema", "resource", kind.Resource(), "version", kind.Version, "error", err)

		root = ofType("object")
		root.AddExtension(preserveExtension, true)
	}

	walk(root, func(node *spec.Schema) {
		if target := node.Ref.String(); target != "" {
			node.Ref = ref(path.Base(target))
		}
	})

	return root
}

func ofType(name string) *spec.Schema { return new(spec.Schema).Typed(name, "") }

// walk lets visit change a schema, and then each schema of its fields and elements.
func walk(node *spec.Schema, visit func(*spec.Schema)) {
	visit(node)

	for name, property := range node.Properties {
		walk(&property, visit)
		node.Properties[name] = property
	}

	if element := elementOf(node); element != nil {
		walk(element, visit)
	}
}

// elementOf returns the schema of a list's items or of a map's values, or nil.
func elementOf(node *spec.Schema) *spec.Schema {
	switch {
	case node.Items != nil:
		return node.Items.Schema
	case node.AdditionalProperties != nil:
		return node.AdditionalProperties.Schema
	default:
		return nil
	}
}
