package rollout

import (
	"fmt"

	"github.com/decklog/decklog/tests/servers"
)

// podOf waits for a controller to be ready, and returns the pod that was started last.
func (s *scene) podOf(controller string) string {
	s.Helper()
	s.awaitHere("replicationcontrollers/"+controller, fields{"status.readyReplicas": "1"})
	started := s.cluster.Started(s.namespace)
	return "pods/" + started[len(started)-1].Name
}

// stopsPodsThatLoseTheirLeave has controllers whose templates are in order afterwards, and whose pods are not.
func stopsPodsThatLoseTheirLeave(s *scene) {
	s.attach("allow: {hostAccess: true, serviceAccounts: [default]}")
	s.controller("plain", "serviceAccountName: nobody")
	plain := s.podOf("plain")
	s.controller("account", "")
	account := s.podOf("account")
	s.controller("host", "hostPID: true, serviceAccountName: nobody")
	host := s.podOf("host")

	s.here("PATCH", "replicationcontrollers/host", "spec: {template: {spec: {hostPID: false}}}")
	s.awaitThere("replicationcontrollers/host", fields{"spec.template.spec.hostPID": ""})
	s.isThere(host, fields{"spec.hostPID": "true"})

	s.send(s.decklog.Endpoint, "PATCH "+s.attachment(), "spec: {allow: null}")
	for controller, pod := range map[string]string{"account": account, "host": host} {
		s.awaitThere(pod, servers.Gone)
		s.awaitThere("replicationcontrollers/"+controller,
			fields{"status.readyReplicas": "1", "spec.template.spec.serviceAccountName": "decklog-pods"})
	}
	s.isThere(plain, fields{"status.phase": "Running"})
}

func orphansNoPod(s *scene) {
	s.attach("")
	s.controller("web", "")
	first := s.podOf("web")

	s.here("PATCH", "replicationcontrollers/web", "spec: {selector: {app: next}, template: {metadata: {labels: {app: next}}}}")
	s.awaitThere(first, servers.Gone)
	s.awaitThere("replicationcontrollers/web", fields{"spec.selector.app": "next", "status.readyReplicas": "1"})
}

func keepsItsCounts(s *scene) {
	s.attach("")
	s.controller("web", "")
	s.podOf("web")

	s.send(s.cluster.Endpoint, "PATCH /api/v1/namespaces/"+s.namespace,
		"metadata: {annotations: {decklog.io/project-uid: null}}")
	s.decklog.Await(s, s.attachment(), fields{ready: "NamespaceNotOurs"})
	fields{"status.readyReplicas": "1"}.Check(s, s.here("GET", "replicationcontrollers/web", ""))
}

func keepsDataIfAsked(s *scene) {
	s.attach("onDetach: Keep")
	s.here("POST", "persistentvolumeclaims", dataClaim)
	s.controller("web", "")
	s.podOf("web")

	s.send(s.decklog.Endpoint, "DELETE /api/v1/namespaces/"+s.project, "")
	s.decklog.Await(s, s.attachment(), servers.Gone)
	s.isThere("replicationcontrollers/web", servers.Gone)
	s.isThere("persistentvolumeclaims/data", fields{"metadata.name": "data", "metadata.deletionTimestamp": ""})
	fields{"status.phase": "Active"}.Check(s, s.cluster.Look(s, "/api/v1/namespaces/"+s.namespace))
}

func leavesAClustersHosts(s *scene) {
	s.send(s.cluster.Endpoint, "POST "+pathOf("default", "ingresses"), `{metadata: {name: login},
		spec: {rules: [{host: login.example.com}], defaultBackend: {service: {name: login, port: {number: 80}}}}}`)
	s.attach("")
	s.here("POST", "services", webService)

	// The agent watches all Ingresses together, so once it has seen this address it has seen that host.
	s.oc("expose service web")
	s.awaitThere("ingresses/web", fields{"metadata.name": "web"})
	s.there("PATCH", "ingresses/web/status", "status: {loadBalancer: {ingress: [{hostname: lb.example.com}]}}")
	s.awaitHere("routes/web", fields{"status.ingress.0.routerCanonicalHostname": "lb.example.com"})

	s.here("PATCH", "routes/web", "spec: {host: login.example.com, path: /oauth}")
	s.awaitHere("routes/web", fields{"status.ingress.0.conditions.1.reason": "HostAlreadyClaimed"})
	s.awaitThere("ingresses/web", servers.Gone)

	s.send(s.cluster.Endpoint, "DELETE "+pathOf("default", "ingresses/login"), "")
	s.awaitThere("ingresses/web", fields{"spec.rules.0.host": "login.example.com"})
}

func saysOnceWhyAPodFails(s *scene) {
	s.attach("")
	s.oc("create deployment web --image=shop:1", "Warning: Deployments are not carried")
	s.here("POST", "replicationcontrollers", `{metadata: {name: web}, spec: {template: {metadata: {labels: {app: web}},
		spec: {containers: [{name: main, image: "shop:unpullable"}]}}}}`)
	said := s.awaitHere("replicationcontrollers/web", fields{firstReason: "PodFails"}).Get(firstMessage).Str

	// Readiness shows that the agent has seen the pod's new words.
	s.there("PATCH", fmt.Sprintf("pods/%s/status", s.cluster.Started(s.namespace)[0].Name), `status: {
		conditions: [{type: Ready, status: "True"}],
		containerStatuses: [{name: main, state: {waiting: {reason: ErrImagePull, message: "once more"}}}]}`)
	fields{firstMessage: said}.Check(s, s.awaitHere("replicationcontrollers/web", fields{"status.readyReplicas": "1"}))
}
