package agent

import (
	"fmt"
	"net/http"
	"time"
)

func configMap(name, value, annotations string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, annotations: {%s}}, data: {value: %q}}`,
		name, annotations, value)
}

func deployment(image string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2,
		selector: {matchLabels: {app: web}},
		template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: %q}]}}}}`, image)
}

// hook takes "name: x" or "generateName: x".
func hook(naming, when string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {%s, annotations: {argocd.argoproj.io/hook: %s}},
		spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "hook:1"}]}}}}`, naming, when)
}

const image = "spec.template.spec.containers.0.image"

// rollOut does what a Deployment's controller and the kubelets would.
func (s *scene) rollOut(name string) {
	s.Helper()
	live := s.comesToHold("deployments/"+name, fields{"metadata.name": name})
	s.inCluster(http.MethodPatch, "deployments/"+name+"/status", fmt.Sprintf(
		`status: {observedGeneration: %s, replicas: %s, updatedReplicas: %[2]s, readyReplicas: %[2]s, availableReplicas: %[2]s}`,
		live.Get("metadata.generation"), live.Get("spec.replicas")))
}

// The ends of a Job. Their verb is the time.
const (
	completed = `status: {startTime: %q, completionTime: %[1]q, succeeded: 1,
		conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]}`
	failed = `status: {startTime: %q, failed: 1,
		conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True", message: no such table}]}`
)

func (s *scene) endJob(name, end string) {
	s.Helper()
	s.inCluster(http.MethodPatch, "jobs/"+name+"/status", fmt.Sprintf(end, time.Now().UTC().Format(time.RFC3339)))
}

// resultOf is the path of a field of what the operation says about one object.
func resultOf(name, field string) string {
	return fmt.Sprintf(`status.operationState.syncResult.resources.#(name==%q).%s`, name, field)
}
