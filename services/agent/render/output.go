package render

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/decklog/decklog/kinds/document"
)

// output gathers a source's manifests, as a line of JSON each.
type output struct {
	limits    limits
	manifests []byte
	count     int
}

// addAll adds the manifests in a stream of documents.
func (o *output) addAll(ctx context.Context, text []byte) error {
	number := 0

	for value, err := range documents(text) {
		if err != nil {
			return err
		}

		number++

		if err := o.add(value); err != nil {
			return fmt.Errorf("document %d: %w", number, err)
		}

		if err := ctx.Err(); err != nil {
			return err
		}
	}

	return nil
}

// add adds a manifest, or the items of a list.
func (o *output) add(value document.Value) error {
	object, isMap := value.(document.Tree)
	if !isMap {
		return errors.New("a manifest must be a map")
	}

	for _, field := range []string{"kind", "apiVersion"} {
		if text, _ := object[field].(string); text == "" {
			return fmt.Errorf("the manifest has no %s", field)
		}
	}

	if items, isList := itemsOf(object); isList {
		return o.addItems(object, items)
	}

	if err := checkMetadata(object); err != nil {
		return err
	}

	encoded, err := document.Encode(object)
	if err != nil {
		return err
	}

	return o.addLines(append(encoded, '\n'))
}

// addLines adds what another output gathered.
func (o *output) addLines(manifests []byte) error {
	if o.count += bytes.Count(manifests, []byte("\n")); o.count > o.limits.Objects {
		return failure{fmt.Errorf("the manifests exceed the limit of %d objects", o.limits.Objects)}
	}

	if len(o.manifests)+len(manifests) > o.limits.Output {
		return o.limits.tooLarge()
	}

	o.manifests = append(o.manifests, manifests...)

	return nil
}

func itemsOf(object document.Tree) ([]document.Value, bool) {
	field, present := object["items"]
	if items, isList := field.([]document.Value); isList {
		return items, true
	}

	return nil, field == nil && (present || object["kind"] == "List") && object["spec"] == nil && object["status"] == nil
}

func (o *output) addItems(list document.Tree, items []document.Value) error {
	kind, _ := list["kind"].(string)

	for i, item := range items {
		// An API server leaves the type out of the items of a ConfigMapList and its like.
		if fields, isMap := item.(document.Tree); isMap && fields["kind"] == nil && fields["apiVersion"] == nil {
			fields["kind"], fields["apiVersion"] = strings.TrimSuffix(kind, "List"), list["apiVersion"]
		}

		if err := o.add(item); err != nil {
			return fmt.Errorf("item %d: %w", i+1, err)
		}
	}

	return nil
}

// checkMetadata refuses what the accessors of an object would read as empty, such as a namespace that YAML took for
// a number.
func checkMetadata(object document.Tree) error {
	metadata, _ := object["metadata"].(document.Tree)

	named := false

	for _, field := range []string{"name", "generateName", "namespace"} {
		text, isText := metadata[field].(string)
		if !isText && metadata[field] != nil {
			return fmt.Errorf("metadata.%s must be a string: put it in quotes", field)
		}

		named = named || text != "" && field != "namespace"
	}

	if !named {
		return fmt.Errorf("the %.64s has no metadata.name", object["kind"])
	}

	for _, field := range []string{"labels", "annotations"} {
		pairs, isMap := metadata[field].(document.Tree)
		if !isMap && metadata[field] != nil {
			return fmt.Errorf("metadata.%s must be a map", field)
		}

		for key, value := range pairs {
			switch value.(type) {
			case string:
			case nil:
				pairs[key] = ""
			default:
				return fmt.Errorf("metadata.%s[%.320q] must be a string: put it in quotes", field, key)
			}
		}
	}

	return nil
}
