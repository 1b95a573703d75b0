package render

import (
	"runtime"
	"strings"
	"testing"
	"time"
)

func declare(t *testing.T, specs ...string) []Plugin {
	t.Helper()

	var text strings.Builder

	for _, spec := range specs {
		name, rest, _ := strings.Cut(spec, " ")
		text.WriteString("---\napiVersion: argoproj.io/v1alpha1\nkind: ConfigManagementPlugin\nmetadata: {name: " + name + "}\n" +
			"spec: {" + rest + "}\n")
	}

	plugins, err := LoadPlugins(privateFile(t, "plugins.yaml", text.String()))
	if err != nil {
		t.Fatal(err)
	}

	return plugins
}

func TestAPluginRunsInACopyWithOnlyItsOwnEnvironment(t *testing.T) {
	b := newBench(t, files{
		"app/head.txt": configMap("a"),
		"app/run.sh":   "cat head.txt; echo shown:; env | grep -Ev '^(PWD|OLDPWD|SHLVL|_)=' | sort | sed \"s/.*/- '&'/\"",
	}, declare(t, `env version: v1, init: {command: [sh, -c], args: ["echo 'ran: once' >> head.txt"]},
		generate: {command: [sh, run.sh]}, parameters: {static: [{name: unset, string: default}]}`)...)

	source := `path: app, plugin: {name: env-v1, env: [{name: PATH, value: $KUBE_VERSION$HOME}],
		parameters: [{name: a-b, string: s}, {name: list, array: [p]}, {name: map, map: {k.k: v}}]}`

	b.expect(`0.shown.#(!%"*=/*")#`, `["ARGOCD_APP_NAME=team_shop","ARGOCD_APP_NAMESPACE=prod",`+
		`"ARGOCD_APP_PARAMETERS=[{\"name\":\"a-b\",\"string\":\"s\"},{\"array\":[\"p\"],\"name\":\"list\"},`+
		`{\"map\":{\"k.k\":\"v\"},\"name\":\"map\"}]","ARGOCD_APP_PROJECT_NAME=sales","ARGOCD_APP_REVISION=`+b.commit+`",`+
		`"ARGOCD_APP_REVISION_SHORT=`+b.commit[:7]+`","ARGOCD_APP_REVISION_SHORT_8=`+b.commit[:8]+`",`+
		`"ARGOCD_APP_SOURCE_PATH=app","ARGOCD_APP_SOURCE_REPO_URL=`+b.git.URL+`","ARGOCD_APP_SOURCE_TARGET_REVISION=",`+
		`"ARGOCD_ENV_PATH=1.33.4","KUBE_API_VERSIONS=example.com/v1","KUBE_VERSION=1.33.4",`+
		`"PARAM_A_B=s","PARAM_LIST_0=p","PARAM_MAP_K_K=v"]`, source)
	b.expect(`0.[ran,shown.#]`, `["once",19]`, source) // those, and PATH, HOME and TMPDIR
	b.expect("0.{ran}", "{}", "path: app, directory: {disableExtensionFilter: true, include: head.txt}")
}

func TestAPluginIsChosenByNameOrByItsRule(t *testing.T) {
	printing := func(name string) string {
		return name + " generate: {command: [echo, '{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}']}"
	}
	b := newBench(t, files{
		"file/a.cue": "x", "file/Chart.yaml": chartFile("a", ""), "glob/deep/er/a.star": "x", "find/marker": "x",
		"plain/a.yaml": configMap("plain"),
	}, declare(t, printing("named"), printing("file")+", discover: {fileName: './*.cue'}",
		printing("glob")+", discover: {find: {glob: '**/*.star'}}", printing("find")+", discover: {find: {command: [ls, marker]}}")...)

	for _, name := range []string{"file", "glob", "find", "plain"} {
		b.expectNames(name, "path: "+name)
	}

	b.expectNames("named", "path: plain, plugin: {name: named}")
	b.expectNames("glob", "path: glob, plugin: {}")
	b.expectError("no plugin", "path: plain, plugin: {}")
	b.expectError("does not match", "path: plain, plugin: {name: file}")
	b.expectError(`not declared the plugin "sh"`, "path: plain, plugin: {name: sh}")
}

func TestAPluginIsHeldToTheLimits(t *testing.T) {
	b := newBench(t, files{"a": "x"}, declare(t,
		"slow generate: {command: [sh, -c, 'sleep 9999 & wait']}", "loud generate: {command: ['yes']}",
		"fails init: {command: [sh, -c, 'echo no licence >&2; exit 3']}, generate: {command: ['true']}",
		"prose generate: {command: [echo, "+secret+"]}",
		`memory generate: {command: [sh, -c, 'until [ $(ulimit -d) = 1048576 ]; do :; done']}`)...)

	b.limits.Output = 1 << 20
	b.expectError("plugin loud|limit of 1 MiB", "plugin: {name: loud}")
	b.expectError("exit status 3: no licence", "plugin: {name: fails}")
	b.expectError("must be a map", "plugin: {name: prose}")

	if runtime.GOOS == "linux" {
		b.expect("#", "0", "plugin: {name: memory}")
	}

	b.limits.Time = 200 * time.Millisecond
	b.expectError("longer than the limit", "plugin: {name: slow}")
}

func TestAMistakeInThePluginsIsNamed(t *testing.T) {
	const head = "kind: ConfigManagementPlugin\nmetadata: {name: a}\n"

	for text, want := range map[string]string{
		"kind: ConfigMap": "kind must be", head: "generate.command is required", head + "spec: {generat: {}}": "/spec/generat is unknown",
		head + "spec: {generate: {command: a}}":                           "/spec/generate/command has the wrong type",
		head + "spec: {generate: {command: [a]}, provideGitCreds: true}":  "provideGitCreds",
		strings.Repeat(head+"spec: {generate: {command: [a]}}\n---\n", 2): `plugin 2: the name "a" is taken`,
	} {
		if _, err := parsePlugins([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzPlugins(f *testing.F) {
	const plugin = "kind: ConfigManagementPlugin\nmetadata: {name: a}\nspec: {generate: {command: [cat]}, discover: {fileName: '*'}}\n"

	f.Add([]byte(plugin))
	f.Add([]byte(plugin + "---\n" + plugin))
	f.Add([]byte("null\n---\n[]"))

	f.Fuzz(func(t *testing.T, text []byte) {
		plugins, _ := parsePlugins(text)
		names := map[string]bool{"": true}

		for _, plugin := range plugins {
			if names[plugin.Name()] || len(plugin.Spec.Generate.Command) == 0 {
				t.Errorf("%+v is taken, but cannot be chosen or run", plugin)
			}

			names[plugin.Name()] = true
		}
	})
}
