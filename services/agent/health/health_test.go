package health_test

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/services/agent/health"
	"github.com/decklog/decklog/services/agent/manifest"
)

func TestOf(t *testing.T) {
	const always, never = `spec: {restartPolicy: Always}, `, `spec: {restartPolicy: Never}, `

	// Each case is the state, and then the object's fields.
	for kind, cases := range map[string][]string{
		"v1 ConfigMap":              {`None data: {}`, `Progressing metadata: {deletionTimestamp: "2020-01-01T00:00:00Z"}`},
		"example.com/v1 Deployment": {`None spec: {replicas: 1}`},
		"apps/v1 Deployment": {
			`Suspended spec: {paused: true, replicas: 1}`,
			`Progressing metadata: {generation: 2}, status: {observedGeneration: 1, conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]}`,
			`Degraded status: {conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]}`,
			`Progressing spec: {replicas: 2}, status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1}`,
			`Progressing spec: {replicas: 1}, status: {replicas: 2, updatedReplicas: 1, availableReplicas: 2}`,
			`Progressing spec: {replicas: 1}, status: {replicas: 1, updatedReplicas: 1}`,
			`Healthy spec: {replicas: 1}, status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1}`,
			`Healthy spec: {paused: [], replicas: x}, status: {conditions: [1, null]}`,
		},
		"apps/v1 StatefulSet": {
			`Progressing spec: {replicas: 0}`,
			`Progressing spec: {replicas: 2}, status: {observedGeneration: 1, readyReplicas: 1, updatedReplicas: 2}`,
			`Progressing spec: {replicas: 2}, status: {observedGeneration: 1, readyReplicas: 2, updatedReplicas: 1}`,
			`Progressing status: {observedGeneration: 1, updateRevision: b, currentRevision: a}`,
			`Healthy spec: {replicas: 2, updateStrategy: {rollingUpdate: {partition: 1}}}, status: {observedGeneration: 1, readyReplicas: 2, updatedReplicas: 1, updateRevision: b}`,
			`Healthy spec: {replicas: 2, updateStrategy: {type: OnDelete}}, status: {observedGeneration: 1, readyReplicas: 2}`,
		},
		"apps/v1 DaemonSet": {
			`Progressing metadata: {generation: 1}`,
			`Progressing status: {desiredNumberScheduled: 1, numberAvailable: 1}`,
			`Progressing status: {desiredNumberScheduled: 1, updatedNumberScheduled: 1}`,
			`Healthy status: {desiredNumberScheduled: 1, updatedNumberScheduled: 1, numberAvailable: 1}`,
			`Healthy spec: {updateStrategy: {type: OnDelete}}, status: {desiredNumberScheduled: 1}`,
		},
		"apps/v1 ReplicaSet":       {`Degraded status: {conditions: [{type: ReplicaFailure, status: "True"}]}`, `Progressing spec: {replicas: 1}`},
		"v1 ReplicationController": {`Healthy spec: {replicas: 1}, status: {availableReplicas: 1}`, `Progressing metadata: {generation: 1}`},
		"apps.openshift.io/v1 DeploymentConfig": {
			`Degraded status: {conditions: [{type: Progressing, status: "False"}]}`, `Progressing spec: {replicas: 1}`, `Healthy spec: {replicas: 0}`,
		},
		"batch/v1 Job": {
			`Degraded status: {conditions: [{type: Failed, status: "True"}]}`,
			`Healthy status: {conditions: [{type: Suspended, status: "False"}, {type: Complete, status: "True"}]}`,
			`Suspended status: {conditions: [{type: Suspended, status: "True"}]}`,
			`Progressing status: {conditions: [{type: Suspended, status: "False"}]}`,
		},
		"v1 Pod": {
			`Healthy ` + always + `status: {phase: Running, conditions: [{type: Ready, status: "True"}]}`,
			`Progressing ` + never + `status: {phase: Running, conditions: [{type: Ready, status: "True"}]}`,
			`Degraded ` + always + `status: {phase: Pending, containerStatuses: [{state: {waiting: {reason: ErrImagePull}}}]}`,
			`Progressing ` + never + `status: {phase: Pending, containerStatuses: [{state: {waiting: {reason: ImagePullBackOff}}}]}`,
			`Degraded ` + always + `status: {phase: Running, containerStatuses: [{lastState: {terminated: {}}}]}`,
			`Degraded status: {phase: Failed}`, `Healthy status: {phase: Succeeded}`, `Unknown status: {phase: Unknown}`,
		},
		"v1 PersistentVolumeClaim":     {`Healthy status: {phase: Bound}`, `Progressing status: {phase: Pending}`, `Degraded status: {phase: Lost}`},
		"v1 Service":                   {`Healthy spec: {}`, `Progressing spec: {type: LoadBalancer}`},
		"networking.k8s.io/v1 Ingress": {`Progressing status: {}`, `Healthy status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}`},
		"route.openshift.io/v1 Route": {
			`Progressing status: {}`,
			`Healthy status: {ingress: [{conditions: [{type: Admitted, status: "True"}]}]}`,
			`Degraded status: {ingress: [{}, {conditions: [{type: Admitted, status: "False"}]}]}`,
		},
		"autoscaling/v2 HorizontalPodAutoscaler": {
			`Progressing status: {}`,
			`Degraded status: {conditions: [{type: AbleToScale, status: "True"}, {type: ScalingActive, reason: FailedGetResourceMetric}]}`,
		},
		"autoscaling/v1 HorizontalPodAutoscaler": {
			`Healthy metadata: {annotations: {autoscaling.alpha.kubernetes.io/conditions: '[{"type":"AbleToScale","status":"True"}]'}}`,
			`Unknown metadata: {annotations: {autoscaling.alpha.kubernetes.io/conditions: '['}}`,
		},
		"apiregistration.k8s.io/v1 APIService": {`Progressing status: {}`, `Healthy status: {conditions: [{type: Available, status: "True"}]}`},
		"argoproj.io/v1alpha1 Workflow":        {`Progressing spec: {}`, `Degraded status: {phase: Error}`, `Healthy status: {phase: Succeeded}`},
		"apiextensions.k8s.io/v1 CustomResourceDefinition": {
			`Progressing status: {conditions: [{type: Established, status: "False", reason: Installing}]}`,
			`Degraded status: {conditions: [{type: NamesAccepted, status: "False"}]}`,
			`Healthy status: {conditions: [{type: Established, status: "True"}]}`,
		},
	} {
		for _, each := range cases {
			version, name, _ := strings.Cut(kind, " ")
			want, fields, _ := strings.Cut(each, " ")

			object := &manifest.Object{}
			if err := yaml.Unmarshal([]byte("{apiVersion: "+version+", kind: "+name+", "+fields+"}"), object); err != nil {
				t.Fatal(err)
			}

			if got := health.Of(object); got == nil && want != "None" || got != nil && got.Status != want {
				t.Errorf("%s %s: got %+v", kind, each, got)
			}
		}
	}
}

func TestWorse(t *testing.T) {
	order := strings.Fields("Healthy Suspended Progressing Missing Degraded Unknown")

	for i, a := range order {
		for j, b := range order {
			if got := health.Worse(a, b); got != order[max(i, j)] {
				t.Errorf("of %s and %s the worse is %s", a, b, got)
			}
		}
	}
}
