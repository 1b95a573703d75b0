// Package health tells from an object's status whether it is working.
package health

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/manifest"
)

// The states, from best to worst.
const (
	Healthy     = "Healthy"
	Suspended   = "Suspended"
	Progressing = "Progressing"
	Missing     = "Missing"
	Degraded    = "Degraded"
	Unknown     = "Unknown"
)

var ranking = []string{Healthy, Suspended, Progressing, Missing, Degraded, Unknown}

// checks are by KIND.GROUP.
var checks = map[string]func(fields) *message.Health{
	"Pod":                                 pod,
	"PersistentVolumeClaim":               claim,
	"ReplicationController":               replicaSet,
	"Service":                             service,
	"Deployment.apps":                     deployment,
	"StatefulSet.apps":                    statefulSet,
	"DaemonSet.apps":                      daemonSet,
	"ReplicaSet.apps":                     replicaSet,
	"Job.batch":                           job,
	"Ingress.networking.k8s.io":           addressed,
	"HorizontalPodAutoscaler.autoscaling": autoscaler,
	"APIService.apiregistration.k8s.io":   apiService,
	"Workflow.argoproj.io":                workflow,
	"DeploymentConfig.apps.openshift.io":  deploymentConfig,
	"Route.route.openshift.io":            route,
	manifest.Definition.String():          definition,
}

// Of returns an object's health, or nil if its kind has no check. Whatever is being deleted is Progressing.
func Of(live *manifest.Object) *message.Health {
	if live.GetDeletionTimestamp() != nil {
		return is(Progressing, "Pending deletion")
	}

	if check := checks[live.GroupVersionKind().GroupKind().String()]; check != nil {
		return check(live.Object)
	}

	return nil
}

// Worse returns the worse of two states.
func Worse(a, b string) string {
	if slices.Index(ranking, b) > slices.Index(ranking, a) {
		return b
	}

	return a
}

func is(status, why string) *message.Health { return &message.Health{Status: status, Message: why} }

func awaitingf(format string, args ...any) *message.Health {
	return is(Progressing, "Waiting for "+fmt.Sprintf(format, args...))
}

// fields reads part of an object. What is absent, or of another type, is zero.
type fields map[string]any

func (f fields) at(path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(f, path...)

	return value
}

func (f fields) text(path ...string) string {
	text, _ := f.at(path...).(string)

	return text
}

func (f fields) number(path ...string) int64 {
	if fraction, is := f.at(path...).(float64); is {
		return int64(fraction)
	}

	number, _ := f.at(path...).(int64)

	return number
}

func (f fields) list(path ...string) (items []fields) {
	values, _ := f.at(path...).([]any)
	for _, value := range values {
		item, _ := value.(map[string]any)
		items = append(items, item)
	}

	return items
}

func (f fields) condition(name string) fields { return named(f.list("status", "conditions"), name) }

func named(conditions []fields, name string) fields {
	for _, condition := range conditions {
		if condition.text("type") == name {
			return condition
		}
	}

	return nil
}

func (f fields) holds() bool { return f.text("status") == "True" }

func (f fields) fails() bool { return f.text("status") == "False" }
