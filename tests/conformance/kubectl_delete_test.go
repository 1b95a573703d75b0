package conformance

import (
	"fmt"
	"net/http"
	"testing"
)

const releaseHold = `--type=merge --patch={"metadata":{"finalizers":null}}`

// family makes three ConfigMaps, each owned by the one before: parent, child, grandchild.
func family(t *testing.T) terminal {
	t.Helper()
	kubectl := newTerminal(t, "kubectl")
	owners := "[]"
	for _, name := range []string{"parent", "child", "grandchild"} {
		manifest := fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q,"ownerReferences":%s}}`, name, owners)
		uid := kubectl.feeding(manifest).run("create -f - --output=jsonpath={.metadata.uid}")
		owners = fmt.Sprintf(`[{"apiVersion":"v1","kind":"ConfigMap","name":%q,"uid":%q,"blockOwnerDeletion":true}]`, name, uid)
	}
	kubectl.run("create configmap stranger")
	return kubectl
}

func hold(kubectl terminal, target string) {
	kubectl.t.Helper()
	kubectl.run("patch " + target + ` --type=merge --patch={"metadata":{"finalizers":["example.com/hold"]}}`)
}

func awaitTerminating(t *testing.T, collection, name string) {
	t.Helper()
	await(t, collection, name, func(event watchEvent) bool { return metadata(event.Object).GetDeletionTimestamp() != nil })
}

func (c terminal) configMaps() string {
	return "/api/v1/namespaces/" + c.namespace + "/configmaps"
}

func TestKubectlDeleteInBackground(t *testing.T) {
	t.Parallel()
	kubectl := family(t)
	hold(kubectl, "configmap/grandchild")
	contains(t, kubectl.run("delete configmap/parent --cascade=background"), `configmap "parent" deleted`)
	awaitTerminating(t, kubectl.configMaps(), "grandchild")
	kubectl.prints("configmap/grandchild\nconfigmap/stranger", "get configmaps --output=name")

	kubectl.run("patch configmap/grandchild " + releaseHold)
	kubectl.prints("configmap/stranger", "get configmaps --output=name")
}

func TestKubectlDeleteInForeground(t *testing.T) {
	t.Parallel()
	kubectl := family(t)
	hold(kubectl, "configmap/grandchild")
	kubectl.run("delete configmap/parent --cascade=foreground --wait=false")
	awaitTerminating(t, kubectl.configMaps(), "grandchild")
	for _, waiting := range []string{"configmap/parent", "configmap/child"} {
		kubectl.shows("foregroundDeletion", waiting, "{.metadata.finalizers[*]}")
	}

	kubectl.run("patch configmap/grandchild " + releaseHold)
	kubectl.run("wait --for=delete configmap/parent")
	kubectl.prints("configmap/stranger", "get configmaps --output=name")
}

func TestKubectlDeleteOrphans(t *testing.T) {
	t.Parallel()
	kubectl := family(t)
	kubectl.run("delete configmap/parent --cascade=orphan")
	kubectl.prints("configmap/child\nconfigmap/grandchild\nconfigmap/stranger", "get configmaps --output=name")
	kubectl.shows("child", "configmaps", "{.items[*].metadata.ownerReferences[*].name}")
}

func TestKubectlDeleteFromFile(t *testing.T) {
	t.Parallel()
	kubectl := openShop(t)
	kubectl.feeding(shop(t)).run("delete -f -")
	kubectl.feeding(shop(t)).prints("", "get -f - --ignore-not-found")
	contains(t, kubectl.fails("delete application/shop"), `applications.argoproj.io "shop" not found`)
}

func TestKubectlDeleteNamespace(t *testing.T) {
	t.Parallel()
	kubectl := openShop(t)
	namespace := "namespace/" + kubectl.namespace
	hold(kubectl, "configmap/shop")
	kubectl.clusterWide().run("delete --wait=false " + namespace)
	awaitTerminating(t, kubectl.configMaps(), "shop")
	kubectl.shows("Terminating", namespace, "{.status.phase}")
	contains(t, kubectl.fails("create configmap late"), "because it is being terminated")

	kubectl.run("patch configmap/shop " + releaseHold)
	kubectl.run("wait --for=delete --timeout=" + patience.String() + " " + namespace)
	kubectl.run("create namespace " + kubectl.namespace)
	kubectl.feeding(shop(t)).prints("", "get -f - --ignore-not-found")
}

func TestKubectlDeleteCRD(t *testing.T) {
	t.Parallel()
	kubectl := newTerminal(t, "kubectl")
	group := kubectl.defineGadgets()
	gadgets, collection := "gadgets."+group, "/apis/"+group+"/v1/namespaces/"+kubectl.namespace+"/gadgets"
	kubectl.feeding(gadget(group, "free") + "---\n" + gadget(group, "held")).run("create -f -")
	hold(kubectl, gadgets+"/held")
	kubectl.clusterWide().run("delete --wait=false crd/" + gadgets)
	awaitTerminating(t, collection, "held")
	contains(t, kubectl.feeding(gadget(group, "late")).fails("create -f -"), "terminating")

	kubectl.run("patch " + gadgets + "/held " + releaseHold)
	kubectl.run("wait --for=delete crd/" + gadgets)
	_, err := subject.Expect(bounded(t), http.StatusNotFound, get(collection))
	must(t, err)

	kubectl.defineGadgets()
	kubectl.prints("", "get --output=name "+gadgets)
}
