package task_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/kinds/openshift/deploy/task"
)

const whereabouts = `{name: OPENSHIFT_DEPLOYMENT_NAME, value: web-2},
	{name: OPENSHIFT_DEPLOYMENT_NAMESPACE, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}}`

func parse[T any](t *testing.T, text string) *T {
	t.Helper()

	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}

	return value
}

func controller(t *testing.T, strategy string, request task.Request) *corev1.ReplicationController {
	t.Helper()

	rc := parse[corev1.ReplicationController](t, `{metadata: {name: web-2}, spec: {template: {metadata: {labels: {app: web}}, spec: {
		serviceAccountName: shop, nodeSelector: {zone: a}, volumes: [{name: data}, {name: cache}],
		containers: [{name: side, image: proxy}, {name: web, image: "shop:2", args: [serve], ports: [{containerPort: 80}],
			env: [{name: A, value: a}, {name: B, value: b}],
			volumeMounts: [{name: data, mountPath: /data}, {name: cache, mountPath: /cache}]}]}}}}`)
	rc.Annotations = map[string]string{appsv1.DeploymentEncodedConfigAnnotation: `{"spec":{"strategy":` + strategy + `}}`}
	task.Ask(rc, request)

	return rc
}

func wanted(t *testing.T, rc *corev1.ReplicationController, pod string) *task.Task {
	t.Helper()

	tasks, err := task.Wanted(rc)
	if err != nil || len(tasks) != 1 {
		t.Fatalf("%d tasks are wanted: %v", len(tasks), err)
	}

	if diff := cmp.Diff(*parse[corev1.Pod](t, pod), tasks[0].Pod); diff != "" {
		t.Errorf("the pod, -want +got:\n%s", diff)
	}

	return &tasks[0]
}

func TestAHookRunsAsItsContainerWouldAndNoServiceSelectsIt(t *testing.T) {
	rc := controller(t, `{"type":"Rolling","labels":{"team":"a"},"activeDeadlineSeconds":60,"rollingParams":{"pre":{"execNewPod":
		{"containerName":"web","command":["migrate"],"volumes":["data"],"env":[{"name":"A","value":"hook"}]}}}}`,
		task.Request{Role: task.Pre, Attempt: 2, Scales: []string{"web-1"}})

	hook := wanted(t, rc, `{apiVersion: v1, kind: Pod, metadata: {name: web-2-hook-pre-2,
		labels: {team: a, openshift.io/deployer-pod-for.name: web-2, openshift.io/deployer-pod.type: hook-pre},
		annotations: {openshift.io/deployment.name: web-2}},
		spec: {restartPolicy: Never, terminationGracePeriodSeconds: 10, activeDeadlineSeconds: 60, serviceAccountName: shop,
		nodeSelector: {zone: a}, volumes: [{name: data}], containers: [{name: lifecycle, image: "shop:2", command: [migrate],
			volumeMounts: [{name: data, mountPath: /data}], env: [{name: A, value: hook}, {name: B, value: b}, `+whereabouts+`]}]}}`)
	if hook.Access("shop") != nil {
		t.Error("a hook is given rights in the cluster")
	}
}

func TestACustomDeployerMayWriteNothingButItsControllersScale(t *testing.T) {
	rc := controller(t, `{"type":"Custom","customParams":{"image":"mine","environment":[{"name":"C","value":"c"}]}}`,
		task.Request{Role: task.Deploy, Attempt: 1, Scales: []string{"web-1"}})

	access := wanted(t, rc, `{apiVersion: v1, kind: Pod, metadata: {name: web-2-deploy,
		labels: {openshift.io/deployer-pod-for.name: web-2, openshift.io/deployer-pod.type: deploy},
		annotations: {openshift.io/deployment.name: web-2}},
		spec: {restartPolicy: Never, terminationGracePeriodSeconds: 10, serviceAccountName: web-2-deploy, nodeSelector: {zone: a},
		containers: [{name: deployment, image: mine, env: [{name: C, value: c}, `+whereabouts+`]}]}}`).Access("shop")

	rules := make([]string, 0, len(access.Role.Rules))
	for _, rule := range access.Role.Rules {
		rules = append(rules, strings.Join(append(append(rule.Verbs, rule.Resources...), rule.ResourceNames...), " "))
	}

	want := []string{"get list watch pods replicationcontrollers", "get patch update replicationcontrollers/scale web-2 web-1"}
	if diff := cmp.Diff(want, rules); diff != "" || access.Binding.Subjects[0].Name != "web-2-deploy" {
		t.Errorf("bound to %v, -want +got:\n%s", access.Binding.Subjects, diff)
	}
}

func TestOnlyTheWantedTaskIsRecordedAndItsEndStands(t *testing.T) {
	rc := controller(t, "{}", task.Request{Role: task.Pre, Attempt: 2})
	task.Record(rc, "web-2-hook-pre", task.Progress{Phase: corev1.PodSucceeded})

	if task.ProgressOf(rc, "web-2-hook-pre").Ended() {
		t.Error("an earlier attempt was recorded")
	}

	task.Record(rc, "web-2-hook-pre-2", task.Progress{Phase: corev1.PodFailed, Message: "x" + strings.Repeat("é", 9000)})
	task.Record(rc, "web-2-hook-pre-2", task.Progress{Phase: corev1.PodRunning})

	if got := task.ProgressOf(rc, "web-2-hook-pre-2"); got.Phase != corev1.PodFailed || len(got.Message) != 499 {
		t.Errorf("the task is %s, with a message of %d bytes", got.Phase, len(got.Message))
	}

	if _, err := task.Wanted(rc); err == nil {
		t.Error("a hook that the strategy does not have is wanted")
	}
}
