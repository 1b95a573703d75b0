package rollout

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/decklog/decklog/tests/servers"
)

const phase = `metadata.annotations.openshift\.io/deployment\.phase`

// deploy creates the config web, with two replicas.
func (s *scene) deploy(strategy string) {
	s.Helper()
	s.here("POST", "deploymentconfigs", fmt.Sprintf(`{metadata: {name: web}, spec: {replicas: 2, strategy: {%s},
		template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: "shop:1",
			env: [{name: TWICE, value: a}, {name: TWICE, value: "$(TWICE)b"}]}]}}}}`, strategy))
}

func hook(when, policy, command string) string {
	return fmt.Sprintf(`%s: {failurePolicy: %s, execNewPod: {containerName: main, command: [%q]}}`, when, policy, command)
}

func (s *scene) reaches(version int, wanted string) {
	s.Helper()
	s.awaitHere(fmt.Sprintf("replicationcontrollers/web-%d", version), fields{phase: wanted})
}

// runs waits until the cluster has two ready pods of one version, and none of some others.
func (s *scene) runs(version int, others ...int) {
	s.Helper()
	s.awaitThere(fmt.Sprintf("replicationcontrollers/web-%d", version), fields{"spec.replicas": "2", "status.readyReplicas": "2"})
	for _, other := range others {
		s.awaitThere(fmt.Sprintf("replicationcontrollers/web-%d", other), fields{"spec.replicas": "0", "status.replicas": "0"})
	}
	s.awaitHere("deploymentconfigs/web", fields{"status.replicas": "2", "status.availableReplicas": "2"})
}

// started checks every pod that has run, in order. A controller's are named after it.
func (s *scene) started(want string) {
	s.Helper()
	pods := s.cluster.Started(s.namespace)
	names := make([]string, 0, len(pods))
	for _, pod := range pods {
		if names = append(names, pod.Name); pod.Spec.RestartPolicy == corev1.RestartPolicyAlways {
			names[len(names)-1] = pod.OwnerReferences[0].Name
		}
	}
	if !slices.Equal(names, strings.Fields(want)) {
		s.Fatalf("the pods that ran are %q, want %s", names, want)
	}
}

func rollsOutAndBack(s *scene) {
	output, err := s.decklog.Run(s.Context(), "", "attach", s.project, "--to-namespace", s.namespace)
	must(s, err)
	s.says(output, "rolling is attached to the namespace rolling-live of in-cluster")

	s.oc("create deploymentconfig web --image=shop:1")
	s.oc("rollout status dc/web", `"web-1" successfully rolled out`)
	s.oc("scale dc/web --replicas=2")
	s.runs(1)

	s.oc("set image dc/web default-container=shop:2")
	s.reaches(2, "Complete")
	s.runs(2, 1)

	s.oc("rollback web")
	s.reaches(3, "Complete")
	s.runs(3, 1, 2)
	s.isThere("replicationcontrollers/web-3", fields{
		"spec.template.spec.containers.0.image": "shop:1", "metadata.ownerReferences": "",
	})

	s.oc("delete dc/web")
	s.awaitThere("replicationcontrollers/web-3", servers.Gone)
}

func recreatesWithHooks(s *scene) {
	s.attach("")
	s.deploy("type: Recreate, recreateParams: {" +
		hook("pre", "Abort", "migrate") + ", " + hook("mid", "Ignore", "false") + ", " + hook("post", "Abort", "announce") + "}")
	s.reaches(1, "Complete")
	s.oc("rollout latest dc/web")
	s.oc("rollout status dc/web", `"web-2" successfully rolled out`)
	s.runs(2, 1)
	s.started("web-1-hook-pre web-1-hook-mid web-1 web-1 web-1-hook-post web-2-hook-pre web-2-hook-mid web-2 web-2 web-2-hook-post") //nolint:dupword // One for each pod.
	s.oc("logs dc/web", "ran migrate\nexit 0\n", "Scaling web-1 down", "ran false\nexit 1\n", "ran announce\nexit 0\n")
	s.awaitThere("pods/web-2-hook-post", servers.Gone)

	s.here("PATCH", "deploymentconfigs/web", "spec: {strategy: {recreateParams: {"+hook("pre", "Abort", "false")+"}}}")
	s.oc("rollout latest dc/web")
	s.reaches(3, "Failed")
	s.runs(2, 3)
}

// leavesItToADeployer does what the deployer pod would, with the rights that its account has in the cluster.
func leavesItToADeployer(s *scene) {
	s.attach("")
	s.deploy(`type: Custom, customParams: {image: "deployer:1", command: [sleep]}`)
	s.awaitThere("pods/web-1-deploy", fields{"status.phase": "Running", "spec.serviceAccountName": "web-1-deploy"})

	deployer := *s.cluster.Endpoint
	deployer.Token = s.there("POST", "serviceaccounts/web-1-deploy/token", "{}").Get("status.token").Str
	s.send(&deployer, "PATCH "+pathOf(s.namespace, "replicationcontrollers/web-1/scale"), "spec: {replicas: 3}")
	s.awaitHere("replicationcontrollers/web-1", fields{"status.readyReplicas": "3"})
	if deployer.Answers(s.Context(), pathOf(s.namespace, "secrets")) == nil {
		s.Error("a deployer can read Secrets")
	}

	s.cluster.End(s.namespace, "web-1-deploy", 0)
	s.oc("rollout status dc/web", `"web-1" successfully rolled out`)
	s.runs(1)
	s.oc("logs dc/web", "ran sleep\nexit 0\n")
	s.awaitThere("roles/web-1-deploy", servers.Gone)
	s.awaitThere("serviceaccounts/web-1-deploy", servers.Gone)
}

func returnsToTheLastGoodVersion(s *scene) {
	s.attach("")
	s.deploy("type: Rolling")
	s.reaches(1, "Complete")
	s.here("PATCH", "deploymentconfigs/web", `spec: {strategy: {rollingParams: {timeoutSeconds: 3}},
		template: {spec: {containers: [{name: main, image: "shop:unready"}]}}}`)
	s.reaches(2, "Failed")
	s.terminal.Fails("rollout status dc/web", "no progress for 3 seconds")
	s.runs(1, 2)
}

func cancels(s *scene) {
	s.attach("")
	s.deploy("type: Rolling")
	s.reaches(1, "Complete")
	s.oc("set image dc/web main=shop:unpullable")

	stuck := s.awaitHere("replicationcontrollers/web-2", fields{`status.conditions.#(type=="PodsCanRun").reason`: "PodFails"})
	s.says(stuck.Get("status.conditions.0.message").Str, "cannot pull shop:unpullable")

	s.oc("rollout cancel dc/web")
	s.reaches(2, "Failed")
	s.runs(1, 2)
}

func outlivesAnAgent(s *scene) {
	s.attach("")
	s.deploy("type: Rolling, rollingParams: {" + hook("pre", "Abort", "sleep") + "}")
	s.awaitThere("pods/web-1-hook-pre", fields{"status.phase": "Running"})

	// While no agent acts, the hook ends and somebody tidies its pod away.
	s.agent.Kill()
	s.cluster.End(s.namespace, "web-1-hook-pre", 0)
	s.there("DELETE", "pods/web-1-hook-pre", "")

	s.oc("rollout status dc/web", `"web-1" successfully rolled out`)
	s.runs(1)
	s.started("web-1-hook-pre web-1 web-1") //nolint:dupword // One for each pod.
	s.oc("logs dc/web", "web-1-hook-pre ...\nran sleep\nexit 0\n")
	s.awaitThere("pods/web-1-hook-pre", servers.Gone)

	// Each repair is a whole turn, in which there is nothing new to report.
	s.here("POST", "configmaps", "{metadata: {name: settings}, data: {colour: red}}")
	s.decklog.Await(s, s.attachment(), fields{"status.carried": "2"})
	head := func() string { return s.here("GET", "configmaps", "").Get("metadata.resourceVersion").Str }
	before := head()
	for range 3 {
		s.there("PATCH", "configmaps/settings", "data: {colour: blue}")
		s.awaitThere("configmaps/settings", fields{"data.colour": "red"})
	}
	if after := head(); after != before {
		s.Errorf("the log went from %s to %s while no project had anything to report", before, after)
	}
}
