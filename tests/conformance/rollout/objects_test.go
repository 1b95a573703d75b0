package rollout

import (
	"encoding/base64"
	"fmt"
	"os"

	"k8s.io/client-go/util/cert"

	"github.com/decklog/decklog/tests/servers"
)

const (
	ready        = `status.conditions.#(type=="Ready").reason`
	firstReason  = "status.conditions.0.reason"
	firstMessage = "status.conditions.0.message"
	admitted     = "status.ingress.0.conditions.0."

	webService = "{metadata: {name: web}, spec: {selector: {app: web}, ports: [{name: admin, port: 9}, {name: http, port: 80}]}}"
	dataClaim  = "{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}"
)

// controller creates one with a single pod, given further members of the pod's spec.
func (s *scene) controller(name, spec string) {
	s.Helper()
	s.here("POST", "replicationcontrollers", fmt.Sprintf(`{metadata: {name: %s}, spec: {template: {
		metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: main, image: "shop:1"}], %s}}}}`, name, spec))
}

func (s *scene) isRefused(object string, why ...string) {
	s.Helper()
	s.says(s.awaitHere(object, fields{firstReason: "Refused"}).Get(firstMessage).Str, why...)
}

func carriesAndHeals(s *scene) {
	s.here("POST", "configmaps", `{metadata: {name: settings, labels: {a: b}, annotations: {note: x, example.com/team: red}},
		data: {colour: red, size: big}}`)
	s.here("POST", "configmaps", "{metadata: {name: kube-root-ca.crt}, data: {ca.crt: mine}}")
	s.here("POST", "secrets", "{metadata: {name: pull}, immutable: true, stringData: {key: one}}")
	s.here("POST", "serviceaccounts", "{metadata: {name: shop}, imagePullSecrets: [{name: pull}]}")
	s.here("POST", "services", webService)
	s.controller("web", "serviceAccountName: shop, volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]")
	s.attach(`allow: {annotations: ["example.com/*"]}`)

	s.awaitHere("replicationcontrollers/web", fields{firstMessage: "the namespace has no PersistentVolumeClaim data"})
	s.here("POST", "persistentvolumeclaims", dataClaim)
	s.awaitHere("replicationcontrollers/web", fields{"status.conditions": "", "status.readyReplicas": "1", "metadata.generation": "1"})
	s.decklog.Await(s, s.attachment(), fields{ready: "Carried", "status.carried": "5"})

	s.isThere("replicationcontrollers/web", fields{
		"spec.template.spec.serviceAccountName": "decklog-pods", "spec.template.spec.automountServiceAccountToken": "false",
		"spec.template.spec.imagePullSecrets.0.name": "pull",
	})
	s.isThere("configmaps/settings", fields{
		"metadata.labels.a": "b", "metadata.annotations.note": "", `metadata.annotations.example\.com/team`: "red",
	})
	s.says(s.awaitThere("configmaps/kube-root-ca.crt", fields{"metadata.name": "kube-root-ca.crt"}).Get(`data.ca\.crt`).Str, "BEGIN")

	s.there("PATCH", "persistentvolumeclaims/data/status", "status: {phase: Bound, capacity: {storage: 2Gi}}")
	s.awaitHere("persistentvolumeclaims/data", fields{"status.phase": "Bound", "status.capacity.storage": "2Gi"})

	s.there("PATCH", "replicationcontrollers/web/scale", "spec: {replicas: 0}")
	s.there("DELETE", "services/web", "")
	s.here("PATCH", "configmaps/settings", "data: {size: null}")
	s.here("DELETE", "secrets/pull", "")
	s.here("POST", "secrets", "{metadata: {name: pull}, immutable: true, stringData: {key: two}}")
	s.awaitThere("replicationcontrollers/web", fields{"spec.replicas": "1"})
	s.awaitThere("services/web", fields{"spec.ports.1.port": "80"})
	s.awaitThere("configmaps/settings", fields{"data.size": "", "data.colour": "red"})
	s.awaitThere("secrets/pull", fields{"data.key": base64.StdEncoding.EncodeToString([]byte("two"))})

	s.here("DELETE", "configmaps/settings", "")
	s.awaitThere("configmaps/settings", servers.Gone)
}

func makesIngresses(s *scene) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("shop.example.com", nil, nil)
	must(s, err)

	s.attach("ingressClass: public")
	s.here("POST", "routes", fmt.Sprintf(`{metadata: {name: shop, annotations: {nginx.ingress.kubernetes.io/server-snippet: x}},
		spec: {host: shop.example.com, to: {name: web}, port: {targetPort: http}, tls: {certificate: %q, key: %q}}}`, certificate, key))
	s.awaitHere("routes/shop", fields{"status.ingress.0.conditions.1.message": "the project has no Service web"})
	s.here("POST", "services", webService)
	s.awaitThere("ingresses/shop", fields{
		"spec.ingressClassName": "public", "spec.rules.0.host": "shop.example.com", "spec.tls.0.secretName": "shop.route-tls",
		"spec.rules.0.http.paths.0.backend.service.port.number":              "80",
		`metadata.annotations.nginx\.ingress\.kubernetes\.io/server-snippet`: "",
	})
	s.isThere("secrets/shop.route-tls", fields{`data.tls\.key`: base64.StdEncoding.EncodeToString(key)})
	s.there("PATCH", "ingresses/shop/status", "status: {loadBalancer: {ingress: [{hostname: lb.example.com}]}}")
	s.awaitHere("routes/shop", fields{"status.ingress.0.routerCanonicalHostname": "lb.example.com", admitted + "status": "True"})

	rival := s.scene(s.T, "rival")
	rival.attach("")
	rival.here("POST", "services", webService)
	rival.oc("expose service web --hostname=shop.example.com")
	rival.awaitHere("routes/web", fields{admitted + "reason": "HostAlreadyClaimed"})
	rival.oc("get routes", "HostAlreadyClaimed")
	s.decklog.Await(s, rival.attachment(), fields{"status.problems.0.reason": "HostAlreadyClaimed"})
	rival.isThere("ingresses/web", servers.Gone)

	s.oc("delete route shop")
	rival.awaitThere("ingresses/web", fields{"spec.rules.0.host": "shop.example.com"})
	s.awaitThere("ingresses/shop", servers.Gone)
	s.awaitThere("secrets/shop.route-tls", servers.Gone)
}

func refusesWhatIsNotAllowed(s *scene) {
	s.attach("")
	s.controller("host", "hostNetwork: true")
	s.controller("token", "volumes: [{name: token, projected: {sources: [{serviceAccountToken: {path: token}}]}}]")
	s.here("POST", "services", "{metadata: {name: open}, spec: {type: NodePort, ports: [{port: 80}]}}")
	s.here("POST", "deploymentconfigs", `{metadata: {name: web}, spec: {replicas: 1, template: {metadata: {labels: {app: web}},
		spec: {containers: [{name: main, image: "shop:1", securityContext: {privileged: true}}]}}}}`)

	s.isRefused("replicationcontrollers/host", "hostAccess", "hostNetwork=true")
	s.isRefused("replicationcontrollers/token", "service account default")
	s.isRefused("services/open", "NodePort", "externalServices")
	s.reaches(1, "Failed")
	s.oc("logs dc/web --version=1", "privileged")
	s.isThere("services/open", servers.Gone)
	s.started("")

	if err := s.member.Answers(s.Context(), s.attachment()); err == nil {
		s.Error("a project's admin can read its attachment")
	}

	s.here("DELETE", "deploymentconfigs/web", "")
	s.send(s.decklog.Endpoint, "PATCH "+s.attachment(),
		"spec: {allow: {hostAccess: true, externalServices: true, serviceAccounts: [default]}}")
	s.awaitHere("replicationcontrollers/host", fields{"status.readyReplicas": "1", "status.conditions": ""})
	s.awaitHere("replicationcontrollers/token", fields{"status.readyReplicas": "1"})
	s.awaitThere("services/open", fields{"spec.type": "NodePort"})

	s.send(s.decklog.Endpoint, "PATCH "+s.attachment(), "spec: {allow: null}")
	for _, object := range []string{"replicationcontrollers/host", "replicationcontrollers/token", "services/open"} {
		s.awaitThere(object, servers.Gone)
	}
}

func leavesOthersAlone(s *scene) {
	s.send(s.cluster.Endpoint, "POST /api/v1/namespaces", "metadata: {name: "+s.namespace+"}")
	s.there("POST", "configmaps", "{metadata: {name: theirs}, data: {whose: theirs}}")
	s.there("POST", "secrets", "{metadata: {name: theirs}}")
	s.here("POST", "configmaps", "{metadata: {name: theirs}, data: {whose: ours}}")
	s.here("POST", "configmaps", "{metadata: {name: ours}}")
	s.controller("reader", "volumes: [{name: theirs, secret: {secretName: theirs}}]")

	s.attach("")
	uid := s.decklog.Await(s, s.attachment(), fields{ready: "NamespaceNotOurs"}).Get("spec.projectUID").Str
	s.awaitHere("replicationcontrollers/reader", fields{firstReason: "NamespaceNotOurs"})
	s.isThere("configmaps/ours", servers.Gone)

	s.send(s.cluster.Endpoint, "PATCH /api/v1/namespaces/"+s.namespace,
		fmt.Sprintf("metadata: {annotations: {decklog.io/project-uid: %q}}", uid))
	s.isRefused("replicationcontrollers/reader", "Secret theirs")
	s.decklog.Await(s, s.attachment(), fields{"status.carried": "1", "status.problems.0.name": "theirs"})

	s.send(s.decklog.Endpoint, "DELETE /api/v1/namespaces/"+s.project, "")
	s.decklog.Await(s, s.attachment(), servers.Gone)
	s.isThere("configmaps/ours", servers.Gone)
	s.isThere("configmaps/theirs", fields{"data.whose": "theirs"})
	fields{"status.phase": "Active"}.Check(s, s.cluster.Look(s, "/api/v1/namespaces/"+s.namespace))
}

func tidiesUp(s *scene) {
	detach := func() {
		s.send(s.decklog.Endpoint, "DELETE "+s.attachment(), "")
		s.decklog.Await(s, s.attachment(), servers.Gone)
	}
	s.here("POST", "persistentvolumeclaims", dataClaim)
	s.controller("web", "")

	s.attach("onDetach: Keep")
	s.awaitHere("replicationcontrollers/web", fields{"status.readyReplicas": "1"})
	detach()
	s.isThere("replicationcontrollers/web", fields{"status.readyReplicas": "1"})
	s.awaitHere("replicationcontrollers/web", fields{"status.readyReplicas": ""})

	s.attach("")
	s.awaitHere("replicationcontrollers/web", fields{"status.readyReplicas": "1"})
	s.started("web")
	detach()
	s.isThere("replicationcontrollers/web", servers.Gone)
	s.isThere("persistentvolumeclaims/data", fields{"metadata.name": "data"})

	s.attach("")
	s.awaitHere("replicationcontrollers/web", fields{"status.readyReplicas": "1"})
	s.send(s.decklog.Endpoint, "DELETE /api/v1/namespaces/"+s.project, "")
	s.decklog.Await(s, s.attachment(), servers.Gone)
	s.cluster.Await(s, "/api/v1/namespaces/"+s.namespace, fields{"status.phase": "Terminating"})
}

func isNoDestinationItself(s *scene) {
	trust, err := os.ReadFile(s.decklog.CAFile)
	must(s, err)
	authority := base64.StdEncoding.EncodeToString(trust)
	s.send(s.decklog.Endpoint, "POST /api/v1/namespaces/argocd/secrets", fmt.Sprintf(
		`{metadata: {name: itself, labels: {argocd.argoproj.io/secret-type: cluster}}, stringData: {name: itself, server: %q,
		config: '{"bearerToken": %q, "tlsClientConfig": {"caData": %q}}'}}`, s.decklog.URL, s.decklog.Token, authority))
	s.attach("cluster: itself")
	s.says(s.decklog.Await(s, s.attachment(), fields{ready: "NoCluster"}).Get(firstMessage).Str, "is a decklog")
}
