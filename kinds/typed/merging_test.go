package typed_test

import (
	"testing"

	appsv1 "github.com/openshift/api/apps/v1"
	imagev1 "github.com/openshift/api/image/v1"
	"sigs.k8s.io/structured-merge-diff/v6/value"
	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/typed"
)

func TestTypesThatNoConverterKnowsMergeByTheirTags(t *testing.T) {
	t.Parallel()

	configs := typed.New(typed.Rules[appsv1.DeploymentConfig]{})

	for name, test := range map[string]struct {
		schema                kinds.Schema
		live, applied, wanted string
	}{
		"a pod template merges as in a Deployment": {
			configs,
			`spec: {template: {spec: {containers: [{name: web, image: a}]}}}`,
			`spec: {template: {spec: {containers: [{name: web, tty: true}, {name: side}]}}}`,
			`spec: {template: {spec: {containers: [{name: web, image: a, tty: true}, {name: side}]}}}`,
		},
		"a list without a merge key is replaced": {
			configs,
			`spec: {replicas: 2, triggers: [{type: ConfigChange}]}`,
			`spec: {triggers: [{type: ImageChange}], strategy: {rollingParams: {maxSurge: 25%}}}`,
			`spec: {replicas: 2, triggers: [{type: ImageChange}], strategy: {rollingParams: {maxSurge: 25%}}}`,
		},
		"a list with a merge key merges": {
			typed.New(typed.Rules[imagev1.ImageStream]{}),
			`{metadata: {finalizers: [a]}, spec: {tags: [{name: old}]}}`,
			`{metadata: {finalizers: [b]}, spec: {tags: [{name: new}]}}`,
			`{metadata: {finalizers: [a, b]}, spec: {tags: [{name: old}, {name: new}]}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()

			mergeType, err := test.schema.MergeType()
			if err != nil {
				t.Fatal(err)
			}

			live, err := mergeType.FromUnstructured(treeOf(t, test.live))
			if err != nil {
				t.Fatal(err)
			}

			applied, err := mergeType.FromUnstructured(treeOf(t, test.applied))
			if err != nil {
				t.Fatal(err)
			}

			merged, err := live.Merge(applied)
			if err != nil {
				t.Fatal(err)
			}

			if !value.Equals(merged.AsValue(), value.NewValueInterface(treeOf(t, test.wanted))) {
				t.Errorf("merged into %v, want %s", merged.AsValue().Unstructured(), test.wanted)
			}
		})
	}
}

func treeOf(t *testing.T, text string) (tree document.Tree) {
	t.Helper()

	if err := yaml.Unmarshal([]byte(text), &tree); err != nil {
		t.Fatal(err)
	}

	return tree
}
