package catalog_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/projections/enginetest"
)

func TestNamespaceComesFirst(t *testing.T) {
	if first := catalog.New().BuiltIn()[0]; first.Kind != "Namespace" {
		t.Errorf("the first kind is %s, so its initial objects would have no namespace", first.Kind)
	}
}

func TestEveryKindCanBeMerged(t *testing.T) {
	for _, kind := range catalog.New().BuiltIn() {
		if merging, err := kind.Schema.MergeType(); err != nil || !merging.IsValid() {
			t.Errorf("%s has no valid merge type: %v", kind.Kind, err)
		}
	}
}

func TestScaleSelectors(t *testing.T) {
	const template = "template: {metadata: {labels: {app: shop, tier: web}}, spec: {containers: [{name: web, image: shop}]}}"

	for _, test := range []struct{ resource, spec, selector string }{
		{"replicationcontrollers", template, "app=shop,tier=web"},
		{
			"deployments.apps",
			template + ", selector: {matchLabels: {app: shop}, matchExpressions: [{key: tier, operator: Exists}]}",
			"app=shop,tier",
		},
	} {
		world := enginetest.New(t, catalog.New())
		world.Must(world.Create(test.resource, "default", "{metadata: {name: a}, spec: {replicas: 2, "+test.spec+"}}"))

		kind, err := world.Registry.Find(world, test.resource, "")
		if err != nil {
			t.Fatal(err)
		}

		object, err := kind.Decode(world.Get(kind.Key("default", "a")))
		if err != nil {
			t.Fatal(err)
		}

		scale, err := kind.Scale.Of(object)
		if err != nil {
			t.Fatal(err)
		}

		want := kinds.Content{
			"spec":   document.Tree{"replicas": int64(2)},
			"status": document.Tree{"replicas": int64(0), "selector": test.selector},
		}
		if diff := cmp.Diff(want, scale.Content); diff != "" {
			t.Errorf("%s (-want +got):\n%s", test.resource, diff)
		}
	}
}
