// Package apps declares the kinds of the apps group.
package apps

import (
	appsv1 "k8s.io/api/apps/v1"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

// Kinds returns the package's kinds.
func Kinds() []*kinds.Kind { return []*kinds.Kind{deploymentKind(), replicaSetKind()} }

// replicaSetKind is served because kubectl and Helm list a Deployment's ReplicaSets.
func replicaSetKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: appsv1.SchemeGroupVersion.WithKind("ReplicaSet"),
		Plural:           "replicasets",
		ShortNames:       []string{"rs"},
		Categories:       []string{"all"},
		Namespaced:       true,
		Schema:           typed.New(typed.Rules[appsv1.ReplicaSet]{}),
		Fields:           map[string]string{"status.replicas": "status.replicas"},
		AlwaysEmpty:      true,
	}
}
