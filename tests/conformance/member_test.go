package conformance

import (
	"net/http"
	"testing"
)

func TestServiceAccountTokenActsAsTheAccount(t *testing.T) {
	t.Parallel()
	beyondPeer(t) // there, a new binding and a deleted account each take effect some time later
	kubectl := newTerminal(t, "kubectl").asMember("admin")
	kubectl.run("create serviceaccount robot")
	kubectl.run("create configmap settings")
	token := kubectl.run("create token robot --duration=10m")
	asRobot := " --token=" + token

	kubectl.prints("system:serviceaccount:"+kubectl.namespace+":robot",
		"auth whoami --output=jsonpath={.status.userInfo.username}"+asRobot)
	contains(t, kubectl.fails("get configmaps"+asRobot), "Forbidden")

	kubectl.run("create rolebinding robot --clusterrole=view --serviceaccount=" + kubectl.namespace + ":robot")
	kubectl.prints("configmap/settings", "get configmaps --output=name"+asRobot)
	contains(t, kubectl.fails("get secrets"+asRobot), "Forbidden")

	kubectl.run("delete serviceaccount robot")
	kubectl.run("create serviceaccount robot")
	expectTokenGets(t, token, http.StatusUnauthorized, "/api/v1/namespaces/"+kubectl.namespace+"/configmaps")
}

func TestHelmInstallsRolesAsAProjectMember(t *testing.T) {
	t.Parallel()
	helm := newTerminal(t, "helm").asMember("admin")
	kubectl := helm.using("kubectl")
	const (
		chart     = " robot testdata/robot-chart --wait --timeout=60s"
		installed = "get serviceaccount/robot role/robot rolebinding/robot --ignore-not-found --output=name"
	)
	asRobot := " --as=system:serviceaccount:" + helm.namespace + ":robot"
	contains(t, kubectl.fails("get namespaces"), "Forbidden")

	contains(t, helm.run("install"+chart), "STATUS: deployed")
	kubectl.prints("serviceaccount/robot\nrole.rbac.authorization.k8s.io/robot\nrolebinding.rbac.authorization.k8s.io/robot", installed)
	kubectl.prints("yes", "auth can-i list configmaps"+asRobot)
	contains(t, kubectl.fails("auth can-i list secrets"+asRobot), "no")

	// The member may read the namespace's quotas, but not write them, and so cannot grant that.
	contains(t, helm.fails("upgrade"+chart+" --set=resource=resourcequotas"), "not currently held")
	kubectl.shows("configmaps", "role/robot", "{.rules[0].resources[0]}")

	helm.run("uninstall robot --wait --timeout=60s")
	kubectl.prints("", installed)
}
