package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
)

const (
	applicationsPath = "/apis/argoproj.io/v1alpha1/namespaces/argocd/applications"
	argoPath         = "/api/v1/applications"

	// shards is the number of values of the shard label, so that one value selects 1%.
	shards = 100
	// maxListedBytes is more than an Application takes in a list, managedFields included.
	maxListedBytes = 4000
)

// applicationFormat is a synced Helm application, of 2 KB once its verbs are filled in: the name,
// shard, team, revision, a commit id, and the resources that it manages.
const applicationFormat = `{"apiVersion":"argoproj.io/v1alpha1","kind":"Application",
"metadata":{"name":"%[1]s","labels":{"shard":"%[2]d","team":"team-%[3]d","environment":"production"},
"annotations":{"notifications.argoproj.io/subscribe.on-sync-failed.slack":"team-%[3]d-alerts",
"argocd.argoproj.io/manifest-generate-paths":"."}},
"spec":{"project":"default",
"source":{"repoURL":"https://git.example/team-%[3]d/services.git","path":"charts/%[1]s","targetRevision":"%[4]s",
"helm":{"releaseName":"%[1]s","valueFiles":["values.yaml","values-production.yaml"],
"parameters":[{"name":"image.tag","value":"%[5]s"},{"name":"replicaCount","value":"3"},
{"name":"ingress.host","value":"%[1]s.apps.example"}]}},
"destination":{"name":"in-cluster","namespace":"%[1]s"},
"syncPolicy":{"automated":{"prune":true,"selfHeal":true},"syncOptions":["CreateNamespace=true","PruneLast=true"],
"retry":{"limit":5,"backoff":{"duration":"5s","factor":2,"maxDuration":"3m"}}},
"ignoreDifferences":[{"group":"apps","kind":"Deployment","jsonPointers":["/spec/replicas"]}],
"info":[{"name":"runbook","value":"https://wiki.example/team-%[3]d/runbooks/%[1]s"}],"revisionHistoryLimit":10},
"status":{"health":{"status":"Healthy"},"sync":{"status":"Synced","revision":"%[5]s"},
"reconciledAt":"2026-01-15T09:30:00Z","sourceType":"Helm",
"summary":{"images":["registry.example/team-%[3]d/%[1]s:%[5]s"]},"resources":[%[6]s]}}`

func applicationName(i int) string {
	return fmt.Sprintf("service-%06d", i)
}

func applicationPath(i int) string { return applicationsPath + "/" + applicationName(i) }

func applicationsIn(namespace string) string {
	return "/apis/argoproj.io/v1alpha1/namespaces/" + namespace + "/applications"
}

func application(name string, i int, revision string) []byte {
	return applicationWith(name, i, revision, managedResources(name, name))
}

// applicationOf has about that many bytes. A small one has only what is required, and a large one is large as real
// ones are: it manages many resources.
func applicationOf(total, i int, revision string) []byte {
	name := applicationName(i)
	if total < len(applicationFormat) {
		return fmt.Appendf(nil, `{"apiVersion":"argoproj.io/v1alpha1","kind":"Application","metadata":{"name":%q},`+
			`"spec":{"project":"default","destination":{"name":"a"},"source":{"repoURL":"https://a.example","targetRevision":%q}}}`,
			name, revision)
	}
	var groups []string
	for size := len(applicationFormat); size < total; {
		group := managedResources(name, "part-"+digest(i, len(groups))[:10])
		groups = append(groups, group)
		size += len(group) + len(",")
	}
	return applicationWith(name, i, revision, strings.Join(groups, ","))
}

func applicationWith(name string, i int, revision, resources string) []byte {
	const teams, commitLength = 37, 40
	spread := fmt.Appendf(nil, applicationFormat, name, i%shards, i%teams, revision, digest(i, 0)[:commitLength], resources)
	return bytes.ReplaceAll(spread, []byte("\n"), nil)
}

func managedResources(namespace, name string) string {
	const healthy = `,"health":{"status":"Healthy"}`
	entry := func(groupAndKind, health string) string {
		return fmt.Sprintf(`{%s,"version":"v1","namespace":%q,"name":%q,"status":"Synced"%s}`,
			groupAndKind, namespace, name, health)
	}
	return strings.Join([]string{
		entry(`"kind":"ConfigMap"`, ""),
		entry(`"kind":"Service"`, healthy),
		entry(`"group":"apps","kind":"Deployment"`, healthy),
		entry(`"group":"networking.k8s.io","kind":"Ingress"`, healthy),
	}, ",")
}

// deployment is of a usual size, with two containers for a patch to choose between.
func deployment(i int) []byte {
	return fmt.Appendf(nil, `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":%[1]q,"labels":{"app":%[1]q}},
"spec":{"replicas":2,"selector":{"matchLabels":{"app":%[1]q}},"template":{"metadata":{"labels":{"app":%[1]q}},
"spec":{"containers":[{"name":"web","image":"registry.example/web:v1.0.0","ports":[{"name":"http","containerPort":8080}],
"env":[{"name":"LOG_LEVEL","value":"info"},{"name":"CACHE_KEY","value":%[2]q}],
"resources":{"requests":{"cpu":"100m","memory":"128Mi"}},"readinessProbe":{"httpGet":{"path":"/ready","port":"http"}}},
{"name":"proxy","image":"registry.example/proxy:v1.0.0","args":["--upstream=127.0.0.1:8080"]}]}}}}`,
		applicationName(i), digest(i, 0))
}

// withMetadata adds members, given as JSON, to an object's metadata.
func withMetadata(object []byte, members string) []byte {
	const opening = `"metadata":{`
	return bytes.Replace(object, []byte(opening), []byte(opening+members+","), 1)
}

// digest gives text that differs between objects, so that compression gains no more than it would on real ones.
func digest(object, part int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d/%d", object, part))
	return hex.EncodeToString(sum[:])
}
