package render

import (
	"fmt"
	"strings"
	"testing"

	"github.com/decklog/decklog/services/agent/source/sourcetest"
)

func TestADirectoryGivesTheFilesThatItsOptionsPick(t *testing.T) {
	b := newBench(t, files{
		"app/a.yaml": configMap("a"), "app/b.yml": configMap("b"), "app/notes.txt": configMap("notes"),
		"app/c.json":      `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}}`,
		"app/deep/d.yaml": configMap("d"), "app/link.yaml": sourcetest.Link("../shared.yaml"), "shared.yaml": configMap("shared"),
		"app/skipped.yaml": "# +argocd:skip-file-rendering\n" + configMap("skipped"),
		"app/values.yaml":  "replicas: 3\n", "app/package.json": `{"name": "web"}`, "app/template.yaml": "{{ if }}",
	})

	b.expectNames("a b c shared", "path: app")
	b.expectNames("a b c shared", "path: ./app/, helm: {parameters: []}")
	b.expectNames("shared", "")
	b.expectNames("a b c d shared", "path: app, directory: {recurse: true}")
	b.expectNames("a d", "path: app, directory: {recurse: true, include: '*.yaml', exclude: 'link*'}")
	b.expectNames("b d", "path: app, directory: {recurse: true, include: '{b.yml,deep/*}'}")
	b.expectNames("notes", "path: app, directory: {disableExtensionFilter: true, include: '*.txt'}")
	b.expectError("pattern|malformed", "path: app, directory: {exclude: '[a'}")
	b.expectError("gone: app path does not exist", "path: gone")
	b.expectError("not a directory", "path: shared.yaml")
	b.expectError("absolute", "path: /app")
	b.expectError("outside the repository", "path: app/../..")
	b.expectError("one tool|Directory and Helm", "path: app, directory: {recurse: true}, helm: {releaseName: x}")
}

func TestManifestsAreReadHoweverTheyWereSaved(t *testing.T) {
	expectAnySaving(t, files{
		"a.yaml": "%YAML 1.1\n---\n# nothing\n--- # first\n" + configMap("a") + "data:\n  text: |\n    é\n    ---\n" +
			"...\n---\n\n---\nnull\n---\n" + configMap("b") + "---",
		"b.yaml": "apiVersion: v1\nkind: List\nitems:\n- apiVersion: v1\n  kind: ConfigMapList\n  items: [{metadata: {name: c}}]\n" +
			"---\napiVersion: v1\nkind: List\nitems:\n",
		"c.json": `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "d"}}` + "\n" +
			`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "e"}}`,
		"d.jsonnet":   "[import 'f.libsonnet']\n",
		"f.libsonnet": "{apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: 'f'}}\n",
	}, "[#.metadata.name,0.data.text,2.kind]", `[["a","b","c","d","e","f"],"é\n---\n","ConfigMap"]`)
}

func TestABrokenManifestIsNamedAndNotQuoted(t *testing.T) {
	const head = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n"

	var bomb strings.Builder

	bomb.WriteString(head + "  a0: &a0 [" + strings.Repeat("x, ", 8) + "x]\n")

	for level := range 9 {
		fmt.Fprintf(&bomb, "  a%d: &a%[1]d [%sx]\n", level+1, strings.Repeat(fmt.Sprintf("*a%d, ", level), 9))
	}

	cases := []struct{ name, text, want string }{
		{"line.yaml", configMap("a") + "---\n" + head + "  a: b: " + secret + "\n", "line 10|mapping values"},
		{"anchor.yaml", head + "  a: *" + secret + "\n", "needs quotes"},
		{"tag.yaml", head + "  a: !!int " + secret + "\n", "cannot decode"},
		{"key.yaml", head + "  a: {{ " + secret + " }}\n", "key must be a string"},
		{"bomb.yaml", bomb.String(), "aliases"},
		{"deep.yaml", head + "  a: " + strings.Repeat("[", 600) + strings.Repeat("]", 600), "nested"},
		{"cut.json", `{"apiVersion": "v1", "stringData": {"a": "` + secret, "invalid"},
		{"kindless.yaml", configMap("a") + "---\npassword: " + secret, "document 2|no kind"},
		{"nameless.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {}\n", "no metadata.name"},
		{"number.yaml", configMap("a") + "  namespace: 2024\n", "metadata.namespace|quotes"},
		{"label.yaml", configMap("a") + "  labels: {on-call: true}\n", "on-call|quotes"},
		{"unmarked.yaml", savings["windows"](configMap("a"))[2:], "invalid YAML"},
	}

	content := files{}
	for _, c := range cases {
		content[c.name+".d/"+c.name] = c.text
	}

	b := newBench(t, content)
	for _, c := range cases {
		b.expectError(c.name+".d/"+c.name+"|"+c.want, "path: "+c.name+".d")
	}
}

func TestJsonnetHasVariablesAndLibraries(t *testing.T) {
	private := privateFile(t, "token", secret)
	b := newBench(t, files{
		"app/main.jsonnet": `function(count) [{apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: std.extVar('name')},
			data: {count: count + 1, from: import 'lib.libsonnet', near: importstr '../one/near.txt', code: std.extVar('code').a}}]`,
		"one/lib.libsonnet": "'one'", "two/lib.libsonnet": "'two'", "one/near.txt": "near",
		"absolute/a.jsonnet": "error importstr '" + private + "'",
		"upward/a.jsonnet":   "error importstr '" + upward + private + "'",
		"syntax/a.jsonnet":   "{\n  a: 1 '" + secret + "'\n}",
		"fails/a.jsonnet":    "\n\nstd.parseInt(std.extVar('password'))",
	})

	b.expect("0.[metadata.name,data]", `["team_shop-$",{"code":1,"count":3,"from":"two","near":"near"}]`,
		`path: app, directory: {jsonnet: {libs: [one, two], tlas: [{name: count, value: "2", code: true}],
		extVars: [{name: name, value: $ARGOCD_APP_NAME-$$$HOME}, {name: code, value: "{a: 1}", code: true}]}}`)
	b.expectError("absolute/a.jsonnet|not in the repository", "path: absolute")
	b.expectError("not in the repository", "path: upward")
	b.expectError("libs|outside the repository", "path: app, directory: {jsonnet: {libs: [..]}}")
	b.expectError("syntax/a.jsonnet:2", "path: syntax")
	b.expectError("fails/a.jsonnet:3", "path: fails, directory: {jsonnet: {extVars: [{name: password, value: "+secret+"}]}}")
}

func FuzzManifests(f *testing.F) {
	for _, seed := range []string{
		configMap("a") + "---\n" + configMap("b"), `{"kind": "List", "apiVersion": "v1", "items": [{}]} {}`, "---\n...\n%", "- *a",
	} {
		f.Add([]byte(seed))
	}

	f.Fuzz(func(t *testing.T, text []byte) {
		out := output{limits: defaultLimits}
		if out.addAll(t.Context(), text) != nil {
			return
		}

		objects, err := newRendering("", out.manifests, nil, nil).objects()
		if err != nil || len(objects) != out.count {
			t.Fatalf("read back %d of %d objects: %v", len(objects), out.count, err)
		}
	})
}
