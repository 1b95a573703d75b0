package conformance

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

const (
	shopObjects = 10
	managers    = "{.metadata.managedFields[*].manager}"
	images      = "{.spec.template.spec.containers[*].image}"
	revision    = "{.spec.source.targetRevision}"
)

func shop(t *testing.T) string {
	t.Helper()
	return fixture(t, "shop.yaml")
}

// revisedShop changes a map, a list that merges by key, and a schema-driven kind. It also drops a key and a container.
func revisedShop(t *testing.T) string {
	t.Helper()
	return fixture(t, "shop.yaml", "ahoy, retired: soon", "avast", "shop:1", "shop:2", "release-1", "release-2",
		`        - {name: proxy, image: "registry.example/proxy:1"}`+"\n", "")
}

func checkRevised(kubectl terminal) {
	kubectl.t.Helper()
	kubectl.shows(`{"greeting":"avast"}`, "configmap/shop", "{.data}")
	kubectl.shows("registry.example/shop:2", "deployment/shop", images)
	kubectl.shows("release-2", "application/shop", revision)
}

// openShop returns a terminal whose namespace holds the shop, applied from the client's side.
func openShop(t *testing.T) terminal {
	t.Helper()
	kubectl := newTerminal(t, "kubectl")
	same(t, "objects created", strings.Count(kubectl.feeding(shop(t)).run("apply -f -"), " created"), shopObjects)
	return kubectl
}

func TestKubectlApplyClientSide(t *testing.T) {
	t.Parallel()
	kubectl := openShop(t)
	const versions = "get -f - --output=jsonpath={.items[*].metadata.resourceVersion}"
	before := kubectl.feeding(shop(t)).run(versions)
	contains(t, kubectl.feeding(shop(t)).run("apply -f -"),
		"configmap/shop unchanged", "application.argoproj.io/shop unchanged")
	contains(t, kubectl.feeding(revisedShop(t)).run("apply --dry-run=server -f -"),
		"configmap/shop configured (server dry run)")
	kubectl.feeding(shop(t)).prints(before, versions)

	contains(t, kubectl.feeding(revisedShop(t)).run("apply -f -"),
		"configmap/shop configured", "deployment.apps/shop configured")
	checkRevised(kubectl)
	kubectl.shows("kubectl-client-side-apply", "deployment/shop", managers)
}

func TestKubectlApplyCatchesTypos(t *testing.T) {
	t.Parallel()
	kubectl := newTerminal(t, "kubectl")
	mistyped := fixture(t, "shop.yaml", "holderIdentity", "holderIdentiti", "targetRevision", "targetRevison")
	contains(t, kubectl.feeding(mistyped).fails("apply -f -"),
		`unknown field "spec.holderIdentiti"`, `unknown field "spec.source.targetRevison"`)
	kubectl.prints("", "get leases,applications --output=name")
}

func TestKubectlApplyServerSide(t *testing.T) {
	t.Parallel()
	kubectl := newTerminal(t, "kubectl")
	report := kubectl.feeding(shop(t)).run("apply --server-side -f -")
	same(t, "objects applied", strings.Count(report, "serverside-applied"), shopObjects)
	kubectl.feeding(revisedShop(t)).run("apply --server-side -f -")
	checkRevised(kubectl)
	kubectl.shows("kubectl", "application/shop", managers)

	rival := kubectl.feeding(shop(t))
	contains(t, rival.fails("apply --server-side --field-manager=rival -f -"),
		`conflict with "kubectl"`, ".data.greeting", ".spec.source.targetRevision", `.containers[name="web"].image`)
	checkRevised(kubectl)
	rival.run("apply --server-side --field-manager=rival --force-conflicts -f -")
	kubectl.shows("release-1", "application/shop", revision)
}

// TestKubectlApplyChangesSides needs kubectl's rewrite of managedFields: without it, what was
// applied from the client's side is never pruned.
func TestKubectlApplyChangesSides(t *testing.T) {
	t.Parallel()
	kubectl := openShop(t)
	kubectl.feeding(shop(t)).run("apply --server-side -f -")
	kubectl.feeding(revisedShop(t)).run("apply --server-side -f -")
	checkRevised(kubectl)

	// The way back rests on the server keeping the last-applied annotation current.
	contains(t, kubectl.run("apply view-last-applied configmap/shop"), "avast")
	kubectl.feeding(shop(t)).run("apply -f -")
	kubectl.shows(`{"greeting":"ahoy","retired":"soon"}`, "configmap/shop", "{.data}")
}

// TestKubectlApplyList is the one case in which kubectl validates for itself, from OpenAPI v2.
func TestKubectlApplyList(t *testing.T) {
	t.Parallel()
	asList := func(documents string) string {
		var items []object
		for text := range strings.SplitSeq(documents, "---\n") {
			var item object
			must(t, yaml.Unmarshal([]byte(text), &item))
			items = append(items, item)
		}
		return compact(t, object{"apiVersion": "v1", "kind": "List", "items": items})
	}
	kubectl := newTerminal(t, "kubectl")
	same(t, "objects created", strings.Count(kubectl.feeding(asList(shop(t))).run("apply -f -"), " created"), shopObjects)
	kubectl.feeding(asList(revisedShop(t))).run("apply -f -")
	checkRevised(kubectl)
	mistyped := asList(fixture(t, "shop.yaml", "holderIdentity", "holderIdentiti"))
	contains(t, kubectl.feeding(mistyped).fails("apply -f -"), "holderIdentiti")
}

func TestKubectlDiff(t *testing.T) {
	t.Parallel()
	kubectl := openShop(t)
	kubectl.feeding(shop(t)).prints("", "diff -f -")
	for _, line := range []string{"diff -f -", "diff --server-side --force-conflicts -f -"} {
		contains(t, kubectl.feeding(revisedShop(t)).fails(line),
			"-  greeting: ahoy", "+  greeting: avast", "+    targetRevision: release-2", "image: registry.example/shop:2")
	}
	kubectl.shows("ahoy", "configmap/shop", "{.data.greeting}")
}

func TestKubectlEdit(t *testing.T) {
	t.Parallel()
	kubectl := openShop(t)
	kubectl.environment = append(kubectl.environment, "KUBE_EDITOR=sed -i.bak -e s/shop:1/shop:3/ -e s/release-1/release-3/")
	kubectl.prints("deployment.apps/shop edited", "edit deployment/shop")
	kubectl.shows("registry.example/shop:3 registry.example/proxy:1", "deployment/shop", images)
	kubectl.prints("application.argoproj.io/shop edited", "edit application/shop")
	kubectl.shows("release-3", "application/shop", revision)
}

func TestKubectlPatch(t *testing.T) {
	t.Parallel()
	kubectl := openShop(t)
	const oneContainer = `{"spec":{"template":{"spec":{"containers":[{"name":"web","image":"other:1"}]}}}}`
	kubectl.prints("deployment.apps/shop patched", "patch deployment/shop --patch", oneContainer)
	kubectl.shows("other:1 registry.example/proxy:1", "deployment/shop", images)
	kubectl.prints("deployment.apps/shop patched (no change)", "patch deployment/shop --patch", oneContainer)
	kubectl.run("patch deployment/shop --type=merge --patch", oneContainer)
	kubectl.shows("other:1", "deployment/shop", images)

	kubectl.run("patch application/shop --type=json --patch",
		`[{"op":"replace","path":"/spec/source/targetRevision","value":"next"}]`)
	kubectl.shows("next", "application/shop", revision)
	contains(t, kubectl.fails("patch application/shop --patch", `{"spec":{"project":"other"}}`),
		"strategic-merge-patch+json is not supported")

	kubectl.run("patch deployment/shop --subresource=status --type=merge --patch",
		`{"spec":{"replicas":9},"status":{"replicas":2}}`)
	kubectl.shows("1 2", "deployment/shop", "{.spec.replicas} {.status.replicas}")
	kubectl.run("label application/shop tier=front")
	kubectl.prints("application.argoproj.io/shop", "get applications --selector=tier=front --output=name")
}

// TestKubectlCreate covers the commands that send protobuf.
func TestKubectlCreate(t *testing.T) {
	t.Parallel()
	kubectl := newTerminal(t, "kubectl")
	kubectl.prints("secret/login created", "create secret generic login --from-literal=password=bowline")
	kubectl.shows("Opaque Ym93bGluZQ==", "secret/login", "{.type} {.data.password}")
	contains(t, kubectl.fails("create secret generic login"), "already exists")
	kubectl.run("create secret docker-registry pull --docker-server=registry.example --docker-username=u --docker-password=p")
	kubectl.shows("kubernetes.io/dockerconfigjson", "secret/pull", "{.type}")

	kubectl.run("create configmap settings --from-literal=greeting=ahoy")
	kubectl.run("create serviceaccount deployer")
	kubectl.run("create service clusterip web --tcp=80:8080")
	kubectl.run("create deployment web --image=registry.example/shop:1")
	kubectl.shows("ConfigMap ServiceAccount Service Deployment",
		"cm/settings sa/deployer svc/web deploy/web", "{.items[*].kind}")
	kubectl.prints("namespace/"+kubectl.namespace+"-2 created", "create namespace "+kubectl.namespace+"-2")
}

func TestKubectlScale(t *testing.T) {
	t.Parallel()
	kubectl := openShop(t)
	group := kubectl.defineGadgets()
	kubectl.feeding(gadget(group, "shop")).run("create -f -")
	for _, target := range []string{"deployment/shop", "rc/shop", "gadgets." + group + "/shop"} {
		contains(t, kubectl.run("scale --replicas=3 "+target), "scaled")
		contains(t, kubectl.fails("scale --current-replicas=1 --replicas=4 "+target), "Expected replicas to be 1, was 3")
		kubectl.run("scale --current-replicas=3 --replicas=0 " + target)
		kubectl.shows("0 3", target, "{.spec.replicas} {.metadata.generation}")
	}
	contains(t, kubectl.fails("scale --replicas=11 gadgets."+group+"/shop"), "ten gadgets are plenty")
}

func gadget(group, name string) string {
	return "apiVersion: " + group + "/v1\nkind: Gadget\nmetadata: {name: " + name + "}\n"
}

func TestOcGetAndApply(t *testing.T) {
	t.Parallel()
	oc := newTerminal(t, "oc")
	same(t, "objects created", strings.Count(oc.feeding(shop(t)).run("apply -f -"), " created"), shopObjects)
	oc.feeding(revisedShop(t)).run("apply -f -")
	checkRevised(oc)
	contains(t, oc.run("get applications"), "SYNC STATUS", "shop")
}
