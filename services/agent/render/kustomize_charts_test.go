package render

import (
	"fmt"
	"testing"

	"github.com/decklog/decklog/services/agent/source/sourcetest"
)

func TestAKustomizationInflatesItsCharts(t *testing.T) {
	const (
		defaults = "{a: chart, b: chart, c: chart, count: 1}"
		template = `{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}"},
  data: {all: "{{ .Release.Namespace }} {{ .Values.a }} {{ .Values.b }} {{ .Values.c }} {{ .Values.count }}"}}`
		hook = "{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: pre-install}}}"
	)

	charts := sourcetest.NewCharts(t)
	charts.Add("web", "1.0.0", files{"values.yaml": defaults, "templates/a.yaml": template, "templates/hook.yaml": hook})

	pulled := func(more string) string {
		return fmt.Sprintf("{namespace: shop, helmCharts: [{name: web, repo: %q, version: 1.0.0, releaseName: one, "+
			"skipHooks: true, valuesInline: {b: inline, c: inline, count: 3}, %s}]}", charts.URL, more)
	}
	b := newBench(t, files{
		"values.yaml": "{a: file, b: file}", "more.yaml": "c: more",
		"pulled/kustomization.yaml":  pulled("valuesFile: ../values.yaml, additionalValuesFiles: [../more.yaml]"),
		"merge/kustomization.yaml":   pulled("valuesFile: ../values.yaml, valuesMerge: merge"),
		"replace/kustomization.yaml": pulled("valuesFile: ../values.yaml, valuesMerge: replace"),
		"upward/kustomization.yaml":  pulled("valuesFile: " + upward + privateFile(t, "values.yaml", "a: "+secret)),
		"overlay/kustomization.yaml": "{resources: [../pulled, ../local], namePrefix: my-}",

		"local/kustomization.yaml":             "helmCharts: [{name: web}]",
		"local/charts/web/Chart.yaml":          "{apiVersion: v2, name: web, version: 0.1.0}",
		"local/charts/web/templates/hook.yaml": hook,
	})

	b.expect("#.data.all", `["shop file inline more 3"]`, "path: pulled")
	b.expect("#.data.all", `["shop file file inline 3"]`, "path: merge")      //nolint:dupword // Two values have one source.
	b.expect("#.data.all", `["shop chart inline inline 3"]`, "path: replace") //nolint:dupword // Two values have one source.
	b.expectNames("my-one my-hook", "path: overlay")
	b.expectError("outside the repository", "path: upward")

	b.refused[charts.URL] = true
	b.expectError("is not permitted", "path: pulled")
}

func TestTheDetailsOfAKustomizationListItsImages(t *testing.T) {
	b := newBench(t, files{
		"kustomization.yaml": "{resources: [pod.yaml], images: [{name: web, newTag: v2}]}",
		"pod.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: a}, " +
			"spec: {initContainers: [{name: a, image: setup}], containers: [{name: b, image: web}]}}",
	})
	b.expectNames("a", "path: .")

	details, err := b.Details(t.Context(), &b.Request)
	if err != nil || fmt.Sprint(details.Type, details.Kustomize) != "Kustomize&{[setup web:v2]}" {
		t.Errorf("the details are %+v, and the error is %v", details.Kustomize, err)
	}
}
