package render

import (
	"encoding/base64"
	"path/filepath"
	"testing"

	"github.com/decklog/decklog/services/agent/source/sourcetest"
)

const deployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: "web:1"}, {name: proxy, image: "host:5000/proxy:1"}]
`

func TestAnApplicationEditsItsKustomization(t *testing.T) {
	b := newBench(t, files{
		"base/kustomization.yaml": "resources: [web.yaml]", "base/web.yaml": deployment,
		"app/kustomization.yml": "resources: [../base]\nnamePrefix: old-\ncommonLabels: {team: a}\ncommonAnnotations: {note: a}\n" +
			"images: [{name: web, newName: mirror/web, newTag: '2'}]\nreplicas: [{name: web, count: 2}]",
		"app/patch.yaml":            "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {paused: true}}",
		"app/Chart.yaml":            chartFile("unused", ""),
		"extra/kustomization.yaml":  "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [a.yaml]",
		"extra/a.yaml":              configMap("extra"),
		"linked/kustomization.yaml": sourcetest.Link("real/k.yaml"), "linked/real/k.yaml": "resources: [../base]",
	})

	const (
		images = "0.spec.template.spec.containers.#.image"
		labels = "0.[metadata.labels.x,spec.template.metadata.labels.x,spec.selector.matchLabels.x]"
	)

	for _, c := range []struct{ options, path, want string }{
		{"", "0.[metadata.name,spec.replicas]", `["old-web",2]`},
		{"namePrefix: a-, nameSuffix: -z, namespace: ns", "0.metadata.[name,namespace]", `["a-web-z","ns"]`},
		{"replicas: [{name: web, count: '0'}]", "0.spec.replicas", "0"},
		{"images: ['web:$ARGOCD_APP_PROJECT_NAME', 'host:5000/proxy=other']", images, `["web:sales","other:1"]`},
		{"images: ['web=*:3', 'host:5000/proxy@sha256:ab']", images, `["mirror/web:3","host:5000/proxy@sha256:ab"]`},
		{"commonLabels: {x: $ARGOCD_APP_NAMESPACE}", labels, `["prod","prod","prod"]`},
		{"commonLabels: {x: a}, labelWithoutSelector: true", labels, `["a"]`},
		{"commonLabels: {x: a}, labelWithoutSelector: true, labelIncludeTemplates: true", labels, `["a","a"]`},
		{"commonLabels: {team: b}, forceCommonLabels: true", "0.metadata.labels.team", "b"},
		{"commonAnnotations: {note: $ARGOCD_APP_NAME}, forceCommonAnnotations: true", "0.metadata.annotations.note", "$ARGOCD_APP_NAME"},
		{"commonAnnotations: {x: $ARGOCD_APP_NAME}, commonAnnotationsEnvsubst: true", "0.metadata.annotations.x", "team_shop"},
		{"patches: [{path: patch.yaml}]", "0.spec.paused", "true"},
		{
			`components: [../extra], patches: [{target: {kind: Deployment}, patch: '[{"op": "add", "path": "/x", "value": 1}]'}]`,
			"[#.kind,#.x]", `[["ConfigMap","Deployment"],[1]]`,
		},
		{
			`patches: [{target: {name: web}, options: {allowNameChange: true}, patch: '{kind: Deployment, metadata: {name: new}}'}]`,
			"0.metadata.name", "old-new",
		},
		{"components: [../gone, ../extra], ignoreMissingComponents: true", "#", "2"},
	} {
		b.expect(c.path, c.want, "path: app, kustomize: {"+c.options+"}")
	}

	b.expectNames("a-web", "path: linked, kustomize: {namePrefix: a-}")

	for options, want := range map[string]string{
		"commonLabels: {team: b}": "forceCommonLabels", "commonAnnotations: {note: b}": "forceCommonAnnotations",
		"components: [../gone]": "gone", "images: [web]": "NAME:TAG", "version: v4.5.7": "kustomize.version",
		"replicas: [{name: web, count: many}]": "whole number", "replicas: [{name: other, count: 1}]": "other",
		"commonLabels: {x: a}, labelIncludeTemplates: true": "needs labelWithoutSelector",
	} {
		b.expectError(want, "path: app, kustomize: {"+options+"}")
	}
}

func TestAKustomizationIsReadHoweverItWasSaved(t *testing.T) {
	expectAnySaving(t, files{
		"kustomization.yaml": "# all\nresources:\n- a.yaml\nconfigMapGenerator:\n" +
			"- {name: c, envs: [c.env], options: {disableNameSuffixHash: true}}\n",
		"a.yaml": "---\n" + configMap("a") + "---\n---\n" + configMap("b"), "c.env": "A=é\nB=2\n",
	}, "[#.metadata.name,2.data]", `[["a","b","c"],{"A":"é","B":"2"}]`)
}

func TestAGeneratorTakesAFileAsItIs(t *testing.T) {
	saved := savings["windows"]("a: b\n")
	b := newBench(t, files{"kustomization.yaml": "secretGenerator: [{name: s, files: [key=a.yaml]}]", "a.yaml": saved})

	b.expect("0.data.key", base64.StdEncoding.EncodeToString([]byte(saved)), "")
}

func TestRemoteBasesAreFetchedIfTheProjectPermits(t *testing.T) {
	inner, outer := sourcetest.NewGit(t), sourcetest.NewGit(t)

	inner.Tag("v1", inner.Commit(files{"kustomization.yaml": "resources: [a.yaml]", "a.yaml": configMap("one")}))
	inner.Commit(files{"a.yaml": configMap("two")})
	outer.Commit(files{
		"base/kustomization.yaml":  "namePrefix: outer-\nresources: ['" + inner.URL + "?ref=v1']",
		"reach/kustomization.yaml": "resources: [../../@source/own]",
		"loop/kustomization.yaml":  "resources: ['" + outer.URL + "//loop']",
	})

	b := newBench(t, files{
		"app/kustomization.yaml":   "resources: ['" + outer.URL + "//base']\nbases: ['" + inner.URL + "']",
		"reach/kustomization.yaml": "resources: ['" + outer.URL + "/reach']",
		"loop/kustomization.yaml":  "resources: ['" + outer.URL + "//loop']",
		"own/kustomization.yaml":   "resources: [a.yaml]", "own/a.yaml": configMap("own"),
	})

	b.expectNames("outer-one two", "path: app")
	b.expectError(outer.URL+"//reach/kustomization.yaml|outside the repository", "path: reach")
	b.expectError("cycle", "path: loop")

	b.refused[inner.URL] = true
	b.expectError("not permitted", "path: app")
}

func TestAKustomizationReadsOnlyItsRepositoryAndQuotesNoSecret(t *testing.T) {
	private, server := privateFile(t, "kustomization.yaml", "namePrefix: "+secret), trap(t)
	builtin := "transformers:\n- |\n  {apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: '"
	cases := map[string]struct{ kustomization, want string }{
		"upward":   {"resources: ['" + upward + filepath.Dir(private) + "']", "outside the repository"},
		"absolute": {"configMapGenerator: [{name: a, files: ['" + private + "']}]", "outside the repository"},
		"above":    {"resources: [../shared.yaml]", "not in or below"},
		"file":     {"resources: ['file://" + filepath.Dir(private) + "']", "git repository"},
		"download": {"resources: ['" + server + "/install.yaml']", "not downloaded"},
		"patch":    {"patches: [{path: '" + server + "/patch'}]", "not downloaded"},
		"builtin":  {builtin + server + "/patch'}", "not downloaded"},
		"helm":     {"{helmCharts: [{name: a}], helmGlobals: {chartHome: '" + upward + "'}}", "outside the repository"},
		"plugin":   {"generators: [plugin.yaml]", "plugins disabled"},
		"typo":     {"resource: [a.yaml]", `typo/kustomization.yaml|unknown field "resource"`},
		"literal":  {"secretGenerator: [{name: a, literals: [a=" + secret + ", " + secret + "]}]", "KEY=VALUE"},
		"inline":   {"patches: [{patch: 'password: " + secret + "'}]", "patch"},
		"nameless": {"resources: [secret.yaml]", "secret.yaml|missing metadata.name"},
		"kindless": {"resources: [secret.yaml]", "secret.yaml"},
		"twice":    {"resources: [secret.yaml]", "ConfigMap|already defined"},
		"missing":  {"resources: [gone.yaml]", "gone.yaml|no such file"},
	}

	content := files{
		"shared.yaml": configMap("a"), "nameless/secret.yaml": "{apiVersion: v1, kind: Secret, stringData: {a: " + secret + "}}",
		"kindless/secret.yaml": "stringData: {a: " + secret + "}",
		"twice/secret.yaml":    configMap("a") + "data: {a: " + secret + ", a: " + secret + "}",
		"plugin/plugin.yaml": "apiVersion: example.com/v1\nkind: Run\nmetadata:\n  name: a\n  annotations:\n" +
			"    config.kubernetes.io/function: 'exec: {path: ./run}'",
	}
	for name, c := range cases {
		content[name+"/kustomization.yaml"] = c.kustomization
	}

	b := newBench(t, content)
	for name, c := range cases {
		b.expectError(c.want, "path: "+name)
	}
}

var bases = map[string]remote{
	"github.com/org/repo/a/b?ref=v1":             {URL: "https://github.com/org/repo", Path: "a/b", Revision: "v1"},
	"https://host/group/sub/repo//a?version=v2":  {URL: "https://host/group/sub/repo", Path: "a", Revision: "v2"},
	"git::https://host/org/my.github.io.git/a":   {URL: "https://host/org/my.github.io.git", Path: "a"},
	"git@host:org/repo.git":                      {URL: "git@host:org/repo.git", Path: "."},
	"ssh://git@host:2222/org/repo/a?timeout=90s": {URL: "ssh://git@host:2222/org/repo", Path: "a"},
	"https://host/org/project/_git/repo/a":       {URL: "https://host/org/project/_git/repo", Path: "a"},
}

func TestTheURLOfABaseIsSplitAsKustomizeDoes(t *testing.T) {
	for name, want := range bases {
		if got, err := parseBase(name); err != nil || got != want {
			t.Errorf("%s: got %+v, %v, want %+v", name, got, err, want)
		}
	}
}

func FuzzBase(f *testing.F) {
	for name := range bases {
		f.Add(name)
	}

	f.Fuzz(func(t *testing.T, name string) {
		if base, err := parseBase(name); err == nil && !filepath.IsLocal(base.Path) {
			t.Errorf("%q leads out of its repository, to %q", name, base.Path)
		}
	})
}
