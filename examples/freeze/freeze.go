// Package freeze is the kind that CONTRIBUTING.md adds. It is not in the catalog, so decklog does not serve it.
package freeze

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/structural"
)

// Kinds returns Freeze.
func Kinds() []*kinds.Kind {
	type properties = map[string]apiextensionsv1.JSONSchemaProps

	return []*kinds.Kind{{
		GroupVersionKind: schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Freeze"},
		Plural:           "freezes",
		Namespaced:       true,
		Generational:     kinds.SpecChanged,
		Schema: structural.New(&apiextensionsv1.JSONSchemaProps{
			Type: "object", Description: "Freeze asks that nothing be deployed for a while.", Required: []string{"spec"},
			Properties: properties{"spec": {Type: "object", Required: []string{"until"}, Properties: properties{
				"until":  {Type: "string", Format: "date-time", Description: "When it ends."},
				"reason": {Type: "string", Description: "Why."},
			}}},
		}),
		Columns: []kinds.Column{
			kinds.NameColumn(), kinds.TextColumn("Until", "When it ends.", "spec.until", ""), kinds.AgeColumn(),
		},
	}}
}
