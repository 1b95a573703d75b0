package render

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/decklog/decklog/services/agent/source/sourcetest"
)

func chartFile(name, rest string) string {
	return "apiVersion: v2\nname: " + name + "\nversion: 1.0.0\n" + rest
}

// showing is a template of one object, whose field shown has the value of an expression.
func showing(expression string) string {
	return configMap("{{ .Chart.Name }}") + "shown: {{ " + expression + " | toJson }}\n"
}

func chartWith(folder, template string, more files) files {
	all := files{folder + "/Chart.yaml": chartFile(folder, ""), folder + "/templates/main.yaml": template}
	maps.Copy(all, more)

	return all
}

// trap is a server that no source may reach.
func trap(t *testing.T) string {
	t.Helper()

	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		t.Errorf("a source reached %s", request.URL)
	}))
	t.Cleanup(server.Close)

	return server.URL
}

func TestHelmValuesOverrideInOrder(t *testing.T) {
	b := newBench(t, chartWith("web", showing(".Values"), files{
		"web/values.yaml": "{a: chart, b: chart, c: chart, d: chart, e: chart, f: chart, gone: chart}",
		"web/prod.yaml":   "{b: file, c: file, d: file, e: file, f: file, gone: null}", "web/note.txt": "note\n",
		"envs/1.yaml": "a: one", "envs/2.yaml": "a: two", "envs/deep/3.yaml": "a: three",
	}))

	b.expect("0.shown", `{"a":"chart","b":"file","c":"inline","d":1,"e":"2","f":"note\n"}`, `path: web, helm: {
		valueFiles: [$ARGOCD_APP_NAMESPACE.yaml], values: "{c: inline, d: inline, e: inline, f: inline}",
		parameters: [{name: e, value: "2", forceString: true}, {name: e, value: "3"}, {name: d, value: "1"}, {name: f, value: x}],
		fileParameters: [{name: f, path: note.txt}]}`)
	b.expect("0.shown.[a,b]", `["chart",{"n":7}]`, `path: web, helm: {values: "a: text", valuesObject: {b: {"n": 7}}}`)
	b.expect("0.shown.[a,b,c,d]", `["x,y,z",["p","q"],"`+b.commit[:7]+`",{"k.io":true}]`, `path: web, helm: {
		values: "d: {}", parameters: [{name: a, value: 'x,y\,z'}, {name: b, value: "{p,q}"}, {name: 'd.k\.io', value: "true"},
		{name: c, value: "${ARGOCD_APP_REVISION_SHORT}", forceString: true}]}`)

	for list, want := range map[string]string{
		"'../envs/*.yaml'": "two", "'/envs/**/*.yaml'": "three", "/envs/2.yaml, '/envs/*.yaml'": "one",
		"'/envs/*.yaml', /envs/1.yaml": "one", "/envs/1.yaml, /envs/2.yaml, /envs/1.yaml": "two", "none.yaml, 'none/*'": "chart",
	} {
		b.expect("0.shown.a", want, "path: web, helm: {ignoreMissingValueFiles: true, valueFiles: ["+list+"]}")
	}

	b.expectError("web/none.yaml|no such file", "path: web, helm: {valueFiles: [none.yaml]}")
	b.expectError("matches no file", "path: web, helm: {valueFiles: ['none/*']}")
	b.expectError(`"a[x]" is malformed`, "path: web, helm: {parameters: [{name: 'a[x]', value: "+secret+"}]}")
	b.expectError("helm.values|needs quotes", "path: web, helm: {values: 'a: *"+secret+"'}")
	b.expectError(`helm.version "v2"`, "path: web, helm: {version: v2}")
}

func TestAChartSeesItsReleaseAndCluster(t *testing.T) {
	b := newBench(t, chartWith("web", showing(`list .Release.Name .Release.Namespace .Capabilities.KubeVersion.Version `+
		`(.Capabilities.APIVersions.Has "example.com/v1") (lookup "v1" "Secret" "" "") (getHostByName "localhost")`),
		files{"old/Chart.yaml": chartFile("old", "kubeVersion: <1.20"), "lib/Chart.yaml": chartFile("lib", "type: library")}))

	b.expect("0.shown", `["shop","prod","v1.33.4",true,{},""]`, "path: web")
	b.expect("0.shown", `["r","other","v1.25.0",false,{},""]`,
		"path: web, helm: {releaseName: r, namespace: other, kubeVersion: 1.25.0, apiVersions: [x/v1], version: v3}")
	b.expectError("release name", "path: web, helm: {releaseName: Not_Valid}")
	b.expectError("requires Kubernetes <1.20", "path: old")
	b.expectError("library", "path: lib")
	b.expectError("has no Chart.yaml", "helm: {releaseName: r}")
}

func TestAChartGivesItsDefinitionsFirstAndItsHooksLast(t *testing.T) {
	hook := func(name, event string) string {
		return configMap(name) + "  annotations: {helm.sh/hook: " + event + "}\n"
	}
	b := newBench(t, chartWith("web", configMap("main"), files{
		"web/crds/a.yaml": configMap("crd"), "web/templates/a.yaml": hook("test", "test") + "---\n" + hook("hook", "pre-install"),
		"web/templates/NOTES.txt": "Thanks: a: b", "web/templates/_helpers.tpl": "{{ define `x` }}{{ end }}",
		"web/.helmignore": "*.bak\n", "web/templates/old.bak": configMap("ignored"), "web/templates/off.yaml": "# off\n",
	}))

	b.expectNames("crd main test hook", "path: web")
	b.expectNames("main hook", "path: web, helm: {skipCrds: true, skipTests: true}")
}

func TestAChartIsReadHoweverItWasSaved(t *testing.T) {
	expectAnySaving(t, files{
		"Chart.yaml": chartFile("web", ""), "values.yaml": "a: é\n", "more.yaml": "b: 1\n---\nc: 2\n",
		"values.schema.json":  `{"required": ["a"]}`,
		"templates/main.yaml": showing(".Values") + "---\n" + configMap("second"),
		".argocd-source.yaml": "helm:\n  valueFiles: [more.yaml]\n",
	}, "[#.metadata.name,0.shown]", `[["web","second"],{"a":"é","b":1,"c":2}]`)
}

func TestAChartReadsOnlyItsRepository(t *testing.T) {
	private, server := privateFile(t, "values.yaml", "a: "+secret), trap(t)
	b := newBench(t, chartWith("web", showing(".Values"), files{
		"env/Chart.yaml": chartFile("env", ""), "env/templates/a.yaml": showing(`env "HOME"`),
		"file/Chart.yaml": chartFile("file", ""), "file/values.schema.json": `{"$ref": "file://` + private + `"}`,
		"url/Chart.yaml": chartFile("url", ""), "url/values.schema.json": `{"$ref": "` + server + `/schema.json"}`,
		"up/Chart.yaml":  chartFile("up", "dependencies: [{name: a, version: 1.0.0, repository: 'file://../..'}]"),
		"abs/Chart.yaml": chartFile("abs", "dependencies: [{name: a, version: 1.0.0, repository: 'file:///web'}]"),
	}))

	for name, want := range map[string]string{
		private: "no such file", upward + private: "outside the repository", "file://" + private: "a URL is not read",
		server + "/values.yaml?token=" + secret: "a URL is not read", "$other/values.yaml": `the ref "other"`,
	} {
		b.expectError(want, "path: web, helm: {valueFiles: ['"+name+"']}")
		b.expectError(want, "path: web, helm: {fileParameters: [{name: a, path: '"+name+"'}]}")
	}

	b.expectError(`"env" not defined`, "path: env")
	b.expectError("only a file of the chart", "path: file")
	b.expectError("only a file of the chart", "path: url")
	b.expectError("outside the repository", "path: up")
	b.expectError("outside the repository", "path: abs")
}

func TestAChartsErrorsHideItsValues(t *testing.T) {
	b := newBench(t, chartWith("web", showing(".Values.password"), files{
		"web/values.schema.json":  `{"required": ["user"], "properties": {"password": {"$ref": "schemas/digits.json"}}}`,
		"web/schemas/digits.json": `{"pattern": "^[0-9]+$"}`,
		"fails/Chart.yaml":        chartFile("fails", ""), "fails/templates/a.yaml": `{{ fail (print "weak: " .Values.password) }}`,
		"breaks/Chart.yaml": chartFile("breaks", ""), "breaks/templates/a.yaml": configMap("a") + "b: *{{ .Values.password }}",
	}))
	given := ", helm: {values: 'password: " + secret + "'"

	b.expectError("web/values.schema.json|lacks user|/password must match", "path: web"+given+"}")
	b.expect("0.shown", secret, "path: web"+given+", skipSchemaValidation: true}")
	b.expectError("fails/templates/a.yaml:1|weak: ***", "path: fails"+given+"}")
	b.expectError("breaks/templates/a.yaml|needs quotes", "path: breaks"+given+"}")
}

func TestDependenciesAreFetchedIfTheProjectPermits(t *testing.T) {
	charts, registry := sourcetest.NewCharts(t), sourcetest.NewRegistry(t)
	template := files{"templates/main.yaml": showing(".Chart.Version")}

	charts.Add("db", "1.0.0", template)
	charts.Add("db", "1.1.0", template)
	registry.PushChart("charts", "queue", "2.0.0", template)

	db := "{name: db, version: ^1, repository: '" + charts.URL + "'"
	locked := func(version string) string {
		return "dependencies: [{name: db, version: " + version + ", repository: '" + charts.URL + "'}]"
	}
	b := newBench(t, chartWith("common", showing(".Chart.Version"), files{
		"web/Chart.yaml": chartFile("web", "dependencies:\n- "+db+"}\n- "+db+", alias: spare, condition: spare.enabled}\n"+
			"- {name: queue, version: 2.0.0, repository: '"+registry.URL+"/charts'}\n"+
			"- {name: common, version: 1.0.0, repository: 'file://../common'}\n"),
		"locked/Chart.yaml": chartFile("locked", "dependencies: ["+db+"}]"), "locked/Chart.lock": locked("1.0.0"),
		"stale/Chart.yaml": chartFile("stale", "dependencies: ["+db+"}]"), "stale/Chart.lock": locked("0.9.0"),
		"vendored/Chart.yaml": chartFile("vendored", "dependencies: ["+db+"}]"),
		"vendored/charts/db-1.0.0.tgz": string(sourcetest.Archive(t,
			files{"db/Chart.yaml": chartFile("db", ""), "db/templates/a.yaml": configMap("packed")})),
		"named/Chart.yaml": chartFile("named", "dependencies: [{name: db, version: 1.0.0, repository: '@stable'}]"),
	}))

	b.expect("[#.metadata.name,#.shown]", `[["common","db","queue","spare"],["1.0.0","1.1.0","2.0.0","1.1.0"]]`, "path: web")
	b.expectNames("common db queue", "path: web, helm: {valuesObject: {spare: {enabled: false}}}")
	b.expect("0.shown", "1.0.0", "path: locked")
	b.expectError("lock file", "path: stale")
	b.expectError("not the name @stable", "path: named")
	b.expect("0.shown", "1.1.0", "repoURL: '"+charts.URL+"', chart: db, targetRevision: '1.*'")
	b.expect("0.shown", "2.0.0", "repoURL: '"+registry.Host+"/charts', chart: queue, targetRevision: 2.0.0")

	b.refused[charts.URL] = true
	b.expectError("not permitted", "path: locked") // though it is remembered
	b.expectError("not permitted", "path: locked, helm: {releaseName: other}")
	b.expectNames("packed", "path: vendored")
}
