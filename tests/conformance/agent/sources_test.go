package agent

import (
	"encoding/base64"
	"net/http"
	"strings"

	"github.com/decklog/decklog/tests/servers"
)

func syncsADirectory(s *scene) {
	commit := s.commit(map[string]string{
		"web.yaml": deployment("web:1") + "\n---\n" + `{apiVersion: v1, kind: Service, metadata: {name: web},
			spec: {selector: {app: web}, ports: [{port: 80}]}}`,
		"nested/settings.yml": configMap("settings", "nested", ""),
		"nested/draft.yaml":   configMap("draft", "excluded", ""),
		"README.md":           "not a manifest",
	})
	s.declareIn("in-cluster", "directory: {recurse: true, exclude: nested/draft.yaml}", "")
	s.becomes(fields{syncStatus: "OutOfSync", healthStatus: "Missing", "status.resources.#": "3", phase: ""})
	s.holds("deployments/web", gone)

	s.makeNamespace()
	s.order("sync", "{}")
	s.check(s.ends(syncedAt(commit)), fields{
		healthStatus: "Progressing", "status.sourceType": "Directory",
		"status.history.0.revision": commit, "status.history.0.initiatedBy.username": servers.MemberName,
	})
	s.holds("deployments/web", fields{
		image: "web:1", "spec.replicas": "2", trackingID: "directory:apps/Deployment:directory/web",
	})
	s.holds("services/web", fields{"spec.ports.0.port": "80"})
	s.holds("configmaps/settings", fields{"data.value": "nested"})
	s.holds("configmaps/draft", gone)

	s.rollOut("web")
	s.becomes(fields{syncStatus: "Synced", healthStatus: "Healthy"})

	s.check(s.events("&type=SyncRequested")[0], fields{"actor.name": servers.MemberName})
	s.check(s.logged("SyncSucceeded", byMember(commit))[0], fields{
		"items.#": "3", `items.#(kind=="Deployment").` + image: "web:1",
	})
}

func syncsAChart(s *scene) {
	commit := s.commit(map[string]string{
		"Chart.yaml":      "{apiVersion: v2, name: shop, version: 1.2.3}",
		"values.yaml":     "{fromChart: chart, fromFile: chart, fromSpec: chart, fromParameter: chart}",
		"production.yaml": "{fromFile: file, fromSpec: file, fromParameter: file}",
		"templates/settings.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }}-settings}, data: {
			layers: "{{ .Values.fromChart }} {{ .Values.fromFile }} {{ .Values.fromSpec }} {{ .Values.fromParameter }}",
			where: "{{ .Release.Namespace }} {{ .Chart.Version }}", kubernetes: "{{ .Capabilities.KubeVersion.Minor }}",
			hasJobs: "{{ .Capabilities.APIVersions.Has "batch/v1/Job" }}"}}`,
	})
	s.declare(`helm: {releaseName: blue, valueFiles: [production.yaml], valuesObject: {fromSpec: spec, fromParameter: spec},
		parameters: [{name: fromParameter, value: parameter}]}`, automated)

	s.check(s.becomes(syncedAt(commit)), fields{"status.sourceType": "Helm", healthStatus: "Healthy"})
	s.holds("configmaps/blue-settings", fields{
		"data.layers": "chart file spec parameter", "data.where": "helm 1.2.3", "data.hasJobs": "true",
		"data.kubernetes": s.send(s.cluster.Endpoint, http.MethodGet, "/version", "").Get("minor").Str,
	})
	s.check(s.logged("SyncSucceeded", byPolicy(commit))[0], fields{"items.0.data.layers": "chart file spec parameter"})
}

func syncsAnOverlay(s *scene) {
	commit := s.commit(map[string]string{
		"../base/kustomization.yaml": "resources: [web.yaml]",
		"../base/web.yaml":           deployment("web:1"),
		"kustomization.yaml": `{resources: [../base], replicas: [{name: web, count: 5}],
			configMapGenerator: [{name: settings, literals: [value=generated], options: {disableNameSuffixHash: true}}]}`,
	})
	s.declare(`kustomize: {namePrefix: eu-, images: ["web=registry.example/web:2"]}`, automated)

	s.check(s.becomes(syncedAt(commit)), fields{"status.sourceType": "Kustomize"})
	s.holds("deployments/eu-web", fields{image: "registry.example/web:2", "spec.replicas": "5"})
	s.holds("configmaps/eu-settings", fields{"data.value": "generated"})
	s.check(s.logged("SyncSucceeded", byPolicy(commit))[0], fields{"items.#": "2"})
}

func syncsJsonnet(s *scene) {
	commit := s.commit(map[string]string{
		"../vendor/settings.libsonnet": `function(name, value)
			{apiVersion: "v1", kind: "ConfigMap", metadata: {name: name}, data: {value: value}}`,
		"main.jsonnet": `local settings = import "settings.libsonnet";
			function(count) [settings("shard-%d" % i, "%s %d" % [std.extVar("region"), i * i]) for i in std.range(1, count)]`,
	})
	s.declare(`directory: {jsonnet: {libs: [vendor], extVars: [{name: region, value: north}],
		tlas: [{name: count, value: "1 + 2", code: true}]}}`, automated)

	s.check(s.becomes(syncedAt(commit)), fields{"status.resources.#": "3"})
	s.holds("configmaps/shard-3", fields{"data.value": "north 9"})
	s.check(s.logged("SyncSucceeded", byPolicy(commit))[0], fields{"items.#": "3"})
}

func masksSecrets(s *scene) {
	const password = "correct-horse-battery"
	encoded := base64.StdEncoding.EncodeToString([]byte(password))
	commit := s.commit(map[string]string{"secret.yaml": `{apiVersion: v1, kind: Secret, metadata: {name: login},
		stringData: {plain: ` + password + `}, data: {encoded: ` + encoded + `}}`})
	s.declare("", automated)

	application := s.becomes(syncedAt(commit))
	s.holds("secrets/login", fields{"data.plain": encoded, "data.encoded": encoded})

	manifests := s.logged("SyncSucceeded", byPolicy(commit))[0]
	s.check(manifests, fields{"items.0.metadata.name": "login", "items.0.data.encoded": "++++++++"})
	for where, text := range map[string]string{
		"manifests": manifests.Raw, "application": application.Raw, "agent's log": s.first.LogTail(),
		"log": s.run("log", "application/"+s.name, "-n", "argocd", "--status"),
	} {
		if strings.Contains(text, password) || strings.Contains(text, encoded) {
			s.Errorf("the password is in the %s: %s", where, text)
		}
	}
}
