package syncer

import (
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/manifest"
)

// object takes a manifest in YAML, and annotations such as "sync-wave=1". One without a slash is Argo CD's.
func object(text string, annotations ...string) *manifest.Object {
	made, named := &manifest.Object{}, map[string]string{}
	if err := yaml.Unmarshal([]byte(text), made); err != nil {
		panic(err)
	}

	for _, annotation := range annotations {
		name, value, _ := strings.Cut(annotation, "=")
		if !strings.Contains(name, "/") {
			name = "argocd.argoproj.io/" + name
		}

		named[name] = value
	}

	made.SetAnnotations(named)

	return made
}

func configMap(name string, annotations ...string) *manifest.Object {
	return object("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: "+name+"}}", annotations...)
}

func namespace(name string, annotations ...string) *manifest.Object {
	return object("{apiVersion: v1, kind: Namespace, metadata: {name: "+name+"}}", annotations...)
}

func deployment(name string, annotations ...string) *manifest.Object {
	return object(`{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: default, name: `+name+`}, spec: {
		replicas: 1, selector: {matchLabels: {app: a}},
		template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: "web:1"}]}}}}`, annotations...)
}

// workflow takes a name that ends in a dash for a generateName.
func workflow(name string, annotations ...string) *manifest.Object {
	field := "name"
	if strings.HasSuffix(name, "-") {
		field = "generateName"
	}

	return object("{apiVersion: argoproj.io/v1alpha1, kind: Workflow, metadata: {namespace: default, "+field+": "+name+"}}",
		annotations...)
}

// with sets a field, such as "spec.replicas", to a value in YAML.
func with(object *manifest.Object, field, value string) *manifest.Object {
	parent, names := object.Object, strings.Split(field, ".")

	for _, name := range names[:len(names)-1] {
		if parent[name] == nil {
			parent[name] = map[string]any{}
		}

		parent = parent[name].(map[string]any)
	}

	holder := &manifest.Object{}
	if err := yaml.Unmarshal([]byte("{kind: Value, value: "+value+"}"), holder); err != nil {
		panic(err)
	}

	parent[names[len(names)-1]] = holder.Object["value"]

	return object
}

func within(namespace string, object *manifest.Object) *manifest.Object {
	object.SetNamespace(namespace)

	return object
}

func options(named ...string) message.SyncOperation {
	return message.SyncOperation{Prune: true, SyncOptions: named}
}
