package compare_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/compare"
	"github.com/decklog/decklog/services/agent/manifest"
)

const (
	deployment = `apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, `
	pod        = `apiVersion: v1, kind: Pod, metadata: {name: a}, `
	secret     = `apiVersion: v1, kind: Secret, metadata: {name: a}, `
	widget     = `apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, `
)

func check(t *testing.T, err error) {
	t.Helper()

	if err != nil {
		t.Fatal(err)
	}
}

func parse(t *testing.T, fields string) *manifest.Object {
	t.Helper()

	object := &manifest.Object{}
	check(t, yaml.Unmarshal([]byte("{"+fields+"}"), object))

	return object
}

// applied returns a live object that was last applied as another.
func applied(t *testing.T, last, live string) *manifest.Object {
	t.Helper()

	recorded, err := compare.Recorded(parse(t, last))
	check(t, err)

	object := parse(t, live)
	object.SetAnnotations(recorded.GetAnnotations())

	return object
}

func managed(t *testing.T, live *manifest.Object, manager, operation, fields string) *manifest.Object {
	t.Helper()

	live.Object["metadata"].(map[string]any)["managedFields"] = []any{
		parse(t, "kind: x, manager: "+manager+", operation: "+operation+", fieldsV1: "+fields).Object,
	}

	return live
}

func pair(ctx context.Context, desired, live *manifest.Object, rules compare.Rules) (modified bool, err error) {
	resources, err := compare.Resources(ctx, []*manifest.Object{desired},
		map[manifest.Key]*manifest.Object{manifest.KeyOf(desired): live}, rules)

	return err == nil && resources[0].Modified, err
}

func TestWhatCountsAsADifference(t *testing.T) {
	containers := func(list string) string { return `spec: {containers: [` + list + `]}` }

	for name, c := range map[string]struct {
		kind, last, desired, live string
		modified                  bool
	}{
		"a default":                {deployment, ``, `spec: {}`, `spec: {replicas: 1}`, false},
		"a changed value":          {deployment, ``, `spec: {replicas: 2}`, `spec: {replicas: 1}`, true},
		"a zero that is meant":     {deployment, ``, `spec: {replicas: 0}`, `spec: {replicas: 1}`, true},
		"a zero that is dropped":   {deployment, ``, `spec: {paused: false, minReadySeconds: 0}`, `spec: {}`, false},
		"false against true":       {deployment, ``, `spec: {paused: false}`, `spec: {paused: true}`, true},
		"a value made zero":        {deployment, `spec: {minReadySeconds: 5}`, `spec: {minReadySeconds: 0}`, `spec: {minReadySeconds: 5}`, true},
		"a zero that has drifted":  {deployment, ``, `spec: {minReadySeconds: 0}`, `spec: {minReadySeconds: 5}`, true},
		"a null":                   {deployment, ``, `spec: {replicas: null}`, `spec: {replicas: 1}`, false},
		"a removed field":          {deployment, `spec: {replicas: 2}`, `spec: {}`, `spec: {replicas: 2}`, true},
		"status":                   {deployment, ``, `status: {replicas: 2}`, `status: {replicas: 1}`, false},
		"an injected container":    {pod, ``, containers(`{name: a}`), containers(`{name: proxy}, {name: a}`), false},
		"a removed container":      {pod, containers(`{name: a}, {name: b}`), containers(`{name: a}`), containers(`{name: a}, {name: b}`), true},
		"another order":            {pod, ``, containers(`{name: a}, {name: b}`), containers(`{name: b}, {name: a}`), true},
		"a longer atomic list":     {pod, ``, containers(`{name: a, args: [x]}`), containers(`{name: a, args: [x, z]}`), true},
		"a variable that was set":  {pod, ``, containers(`{name: a, env: [{name: v, value: ""}]}`), containers(`{name: a, env: [{name: v, value: x}]}`), true},
		"an empty struct":          {pod, ``, `spec: {volumes: [{name: a, emptyDir: {}}]}`, `spec: {volumes: [{name: a}]}`, true},
		"one quantity":             {pod, ``, `spec: {overhead: {cpu: 0.5, memory: 1024Mi}}`, `spec: {overhead: {cpu: 500m, memory: 1Gi}}`, false},
		"two quantities":           {pod, ``, `spec: {overhead: {memory: 1G}}`, `spec: {overhead: {memory: 1Gi}}`, true},
		"text like a quantity":     {pod, ``, `spec: {nodeSelector: {a: 1024Mi}}`, `spec: {nodeSelector: {a: 1Gi}}`, true},
		"stringData":               {secret, ``, `stringData: {a: b}`, `data: {a: Yg==}`, false},
		"other stringData":         {secret, ``, `stringData: {a: c}`, `data: {a: Yg==}`, true},
		"removed stringData":       {secret, `stringData: {a: b, c: b}`, `stringData: {a: b}`, `data: {a: Yg==, c: Yg==}`, true},
		"a default in an item":     {widget, ``, `spec: [{a: 1}]`, `spec: [{a: 1, b: 2}]`, false},
		"a removal in an item":     {widget, `spec: [{a: 1, b: 2}]`, `spec: [{a: 1}]`, `spec: [{a: 1, b: 2}]`, true},
		"a custom object's false":  {widget, ``, `spec: {lit: false}`, `spec: {}`, true},
		"a value of another shape": {widget, ``, `spec: {a: {}}`, `spec: {a: []}`, true},
	} {
		if c.last == "" {
			c.last = c.desired
		}

		desired, live := parse(t, c.kind+c.desired), applied(t, c.kind+c.last, c.kind+c.live)
		before := fmt.Sprint(desired, live)

		if modified, err := pair(t.Context(), desired, live, compare.Rules{}); modified != c.modified || err != nil {
			t.Errorf("%s: modified is %t, with %v", name, modified, err)
		}

		if fmt.Sprint(desired, live) != before {
			t.Errorf("%s: the objects were changed", name)
		}
	}
}

func TestManagedFieldsTellWhatAServerSideApplyWouldRemove(t *testing.T) {
	live := managed(t, parse(t, widget+`spec: {ours: 1, theirs: 2, ports: [{port: 1, via: TCP}, {port: 2, via: TCP}]}`),
		compare.Manager, "Apply", `{"f:spec": {"f:ours": {}, "f:ports": {'k:{"port":2,"via":"TCP"}': {".": {}, "f:port": {}}}}}`)

	for spec, want := range map[string]bool{
		`{ours: 1, ports: [{port: 2}]}`: false, `{ports: [{port: 2}]}`: true, `{ours: 1, ports: []}`: true,
	} {
		if got, err := pair(t.Context(), parse(t, widget+"spec: "+spec), live, compare.Rules{ServerSide: true}); got != want || err != nil {
			t.Errorf("%s: modified is %t, with %v", spec, got, err)
		}
	}

	shaped := compare.Shaped(parse(t, widget+`spec: [{a: 1, b: 2}]`))
	if got, _ := pair(t.Context(), parse(t, widget+`spec: [{a: 1}]`), shaped, compare.Rules{ServerSide: true}); !got {
		t.Error("a removal inside an atomic list is not noticed")
	}

	shaped = compare.Shaped(parse(t, pod+`spec: {hostname: a}`))
	if got, _ := pair(t.Context(), parse(t, pod+`spec: {hostname: ""}`), shaped, compare.Rules{ServerSide: true}); !got {
		t.Error("a value that was emptied is not noticed")
	}
}

func TestIgnoredDifferences(t *testing.T) {
	const (
		spec = `spec: {a/b: 1, hooks: [{name: x, ca: ""}, {name: z}], kept: 1}`
		held = `spec: {a/b: 2, hooks: [{name: x, ca: filled}, {name: z}], kept: 1}`
		both = `{jsonPointers: [/spec/a~1b], jqPathExpressions: [".spec.hooks[].ca", ".spec.absent[]"]}`
	)

	own := func(text string) compare.Rules {
		rule := message.IgnoredDifferences{Group: "example.*", Kind: "Widget"}
		check(t, yaml.Unmarshal([]byte(text), &rule))

		return compare.Rules{Ignored: []message.IgnoredDifferences{rule}}
	}
	setting := func(key, value string) compare.Rules {
		return compare.Rules{Settings: map[string]string{"resource.customizations" + key: value}}
	}

	live := managed(t, applied(t, widget+spec, widget+held), "injector", "Update",
		`{"f:spec": {"f:a/b": {}, "f:hooks": {'k:{"name":"x"}': {".": {}, "f:name": {}, "f:ca": {}}}}}`)

	for ignores, all := range map[bool][]compare.Rules{
		true: {
			own(both), own(`{jsonPointers: [/spec/a~1b, /spec/hooks/0/ca, /spec/hooks/9, /no/such]}`), own(`{managedFieldsManagers: [injector]}`),
			own(`{jqPathExpressions: ['.spec."a/b"', '.spec.hooks[] | select(.name == "x")', '.spec.hooks[-2].ca']}`),
			setting(".ignoreDifferences.all", both), setting(".ignoreDifferences.example.com_Widget", both),
			setting("", `{example.com/Widget: {ignoreDifferences: '`+both+`'}}`),
		},
		false: {
			own(`{jsonPointers: [/spec/a~1b]}`), own(`{name: other, jsonPointers: [/spec]}`), own(`{namespace: other, jsonPointers: [/spec]}`),
			own(`{managedFieldsManagers: [other]}`), setting(".ignoreDifferences.Widget", both),
		},
	} {
		for _, rules := range all {
			if modified, err := pair(t.Context(), parse(t, widget+spec), live, rules); modified == ignores || err != nil {
				t.Errorf("%+v: modified is %t, with %v", rules, modified, err)
			}

			changed := parse(t, widget+strings.Replace(spec, "kept: 1", "kept: 2", 1))
			if modified, _ := pair(t.Context(), changed, live, rules); !modified {
				t.Errorf("%+v hides another field", rules)
			}

			kept, err := compare.KeepIgnored(t.Context(), changed, live, rules)
			check(t, err)

			want := parse(t, widget+strings.Replace(held, "kept: 1", "kept: 2", 1))
			if diff := cmp.Diff(want.Object["spec"], kept.Object["spec"]); ignores && diff != "" {
				t.Errorf("%+v keeps: %s", rules, diff)
			}
		}
	}

	const makes = "not make them"

	for expression, want := range map[string]string{
		`.a[`: "the jq expression", ``: "empty", `input`: "input",
		strings.Repeat("(.,.)|", 40) + "empty": "ran for more than",
		`def f: f; f`:                          makes, `.kind * 2`: makes, `.kind | . + .`: makes, `[., .]`: makes, `{a: .}`: makes, `{spec}`: makes,
		`"\(.)"`: makes, `@json`: makes, `select(tojson)`: makes, `reduce .. as $a (.; .)`: makes, `[1 | (2, 3)]`: makes,
		`.a[] | select([.b] | inside(["c"])), select(.b as $b | ["c", {d: 1}] | index($b)), .. | .b? // empty`: "",
	} {
		_, err := pair(t.Context(), parse(t, widget+spec), live, own(`{jqPathExpressions: ['`+expression+`']}`))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", expression, err)
		}
	}
}

func TestHooksAndExtras(t *testing.T) {
	named := func(metadata string) *manifest.Object {
		return parse(t, `apiVersion: v1, kind: Pod, metadata: {`+metadata+`}`)
	}

	const hook = `annotations: {argocd.argoproj.io/hook: Sync}`

	live := map[manifest.Key]*manifest.Object{}
	for _, metadata := range []string{`name: extra`, `name: ran, ` + hook, `name: spared, annotations: {argocd.argoproj.io/compare-options: IgnoreExtraneous}`} {
		live[manifest.KeyOf(named(metadata))] = named(metadata)
	}

	resources, err := compare.Resources(t.Context(), []*manifest.Object{
		named(`name: missing`), named(`generateName: a, ` + hook), named(`generateName: b, ` + hook),
	}, live, compare.Rules{})
	check(t, err)

	got := make([]string, 0, len(resources))
	for _, resource := range resources {
		got = append(got, fmt.Sprintf("%s:%t", resource.Key.Name, resource.InSync()))
	}

	if diff := cmp.Diff(strings.Fields(":true :true extra:false missing:false ran:true spared:true"), got); diff != "" {
		t.Error(diff)
	}
}

// Whatever is in the fields that the cluster's users control, a comparison ends without a panic.
func FuzzComparison(f *testing.F) {
	f.Add(`{"containers":[{"name":"a","ports":[1,{}]}]}`, `{"containers":[[],null]}`, `{"f:spec":{"f:containers":{"k:[":{},"v:1":{},"k:{}":{}}}}`, "/spec/containers/0")
	f.Add(`[]`, `{"a":{}}`, `{"f:spec":{"f:a":{"k:null":{}}}}`, "/spec/a")

	f.Fuzz(func(t *testing.T, wanted, held, owned, pointer string) {
		desired, live := &manifest.Object{}, &manifest.Object{}

		const head = `{"apiVersion":"v1","kind":"Pod","spec":`
		if json.Unmarshal([]byte(head+wanted+`}`), &desired.Object) != nil || json.Unmarshal([]byte(head+held+
			`,"metadata":{"managedFields":[{"manager":"argocd-controller","operation":"Apply","fieldsV1":`+owned+`}]}}`), &live.Object) != nil {
			t.Skip()
		}

		for _, rule := range []message.IgnoredDifferences{
			{Kind: "*", JSONPointers: []string{pointer}}, {Kind: "*", ManagedFieldsManagers: []string{compare.Manager}},
		} {
			rules := compare.Rules{Ignored: []message.IgnoredDifferences{rule}}
			_, err := pair(t.Context(), desired, live, rules)
			check(t, err)
			_, err = compare.KeepIgnored(t.Context(), desired, live, rules)
			check(t, err)
		}
	})
}
