package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
)

const (
	applicationsPath      = "/apis/argoproj.io/v1alpha1/namespaces/argocd/applications"
	largeApplicationsPath = "/apis/argoproj.io/v1alpha1/namespaces/default/applications"
	argoPath              = "/api/v1/applications"

	// shards is the number of values of the shard label, so that one value selects 1%.
	shards     = 100
	largeBytes = 100_000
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

func application(name string, i int, revision string) []byte {
	return applicationWith(name, i, revision, managedResources(name, name))
}

// largeApplication is large as real ones are: it manages several hundred resources.
func largeApplication(i int) []byte {
	name := applicationName(i)
	var groups []string
	for size := len(applicationFormat); size < largeBytes; {
		group := managedResources(name, "part-"+digest(i, len(groups))[:10])
		groups = append(groups, group)
		size += len(group)
	}
	return applicationWith(name, i, "v1.0.0", strings.Join(groups, ","))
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

func configMap(i int) ([]byte, error) {
	return encodeProtobuf(&corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: settingsMetadata(i),
		Data:       settingsData[string](i),
	})
}

func secret(i int) ([]byte, error) {
	return encodeProtobuf(&corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: settingsMetadata(i),
		Data:       settingsData[[]byte](i),
	})
}

func settingsMetadata(i int) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: applicationName(i), Labels: map[string]string{"shard": strconv.Itoa(i % shards)}}
}

// settingsData returns 2 KB in eight keys.
func settingsData[Value string | []byte](i int) map[string]Value {
	data := map[string]Value{}
	for key := range 8 {
		data["setting-"+strconv.Itoa(key)] = Value(digest(i, 4*key) + digest(i, 4*key+1) + digest(i, 4*key+2) + digest(i, 4*key+3))
	}
	return data
}

func encodeProtobuf(object runtime.Object) ([]byte, error) {
	var encoded bytes.Buffer
	// Encoding takes the kind from the object, and so needs no scheme.
	if err := protobuf.NewSerializer(nil, nil).Encode(object, &encoded); err != nil {
		return nil, fmt.Errorf("encode as protobuf: %w", err)
	}
	return encoded.Bytes(), nil
}

// digest gives text that differs between objects, so that compression gains no more than it would on real ones.
func digest(object, part int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d/%d", object, part))
	return hex.EncodeToString(sum[:])
}
