package conformance

import (
	"fmt"
	"strings"
	"testing"
)

// words collapses the padding of kubectl's tables.
func words(text string) string {
	return strings.Join(strings.Fields(text), " ")
}

// recordEvent attaches an Event to a ConfigMap by name and uid, which is how describe finds it.
func recordEvent(kubectl terminal, configMap, message string) {
	kubectl.t.Helper()
	uid := kubectl.run("get configmap/" + configMap + " --output=jsonpath={.metadata.uid}")
	kubectl.feeding(fmt.Sprintf(`{"apiVersion":"v1","kind":"Event","metadata":{"name":%q},"type":"Normal","reason":"Inspected",
		"message":%q,"involvedObject":{"apiVersion":"v1","kind":"ConfigMap","name":%[1]q,"namespace":%[3]q,"uid":%[4]q}}`,
		configMap, message, kubectl.namespace, uid)).run("create -f -")
}

func TestKubectlGet(t *testing.T) {
	t.Parallel()
	kubectl := openShop(t)
	recordEvent(kubectl, "shop", "all in order")
	group := kubectl.defineGadgets()
	kubectl.feeding(gadget(group, "shop")).run("create -f -")
	for target, start := range map[string]string{
		"cm":                      "NAME DATA AGE shop 2 ",
		"secrets":                 "NAME TYPE DATA AGE shop Opaque 1 ",
		"sa":                      "NAME ",
		"svc":                     "NAME TYPE CLUSTER-IP EXTERNAL-IP PORT(S) AGE shop ClusterIP ",
		"pvc":                     "NAME STATUS VOLUME CAPACITY ACCESS MODES STORAGECLASS ",
		"rc":                      "NAME DESIRED CURRENT READY AGE shop 1 0 0 ",
		"deploy":                  "NAME READY UP-TO-DATE AVAILABLE AGE shop 0/1 0 0 ",
		"deploy --output=wide":    "NAME READY UP-TO-DATE AVAILABLE AGE CONTAINERS IMAGES SELECTOR shop ",
		"leases":                  "NAME HOLDER AGE shop bosun ",
		"events":                  "LAST SEEN TYPE REASON OBJECT MESSAGE <unknown> Normal Inspected configmap/shop all in order",
		"apps":                    "NAME SYNC STATUS HEALTH STATUS shop",
		"apps --output=wide":      "NAME SYNC STATUS HEALTH STATUS REVISION PROJECT shop default",
		"appprojs":                "NAME AGE shop ",
		"gadgets." + group:        "NAME FINISH shop matte",
		"ns " + kubectl.namespace: "NAME STATUS AGE " + kubectl.namespace + " Active ",
	} {
		if table := words(kubectl.run("get " + target)); !strings.HasPrefix(table, start) {
			t.Errorf("get %s: got %q, want it to start with %q", target, table, start)
		}
	}
	kubectl.prints("replicationcontroller/shop\nservice/shop\ndeployment.apps/shop", "get all --output=name")
	contains(t, kubectl.run("get all"), "replicationcontroller/shop", "service/shop", "deployment.apps/shop")
	contains(t, words(kubectl.run("get applications --all-namespaces")), kubectl.namespace+" shop")
}

func TestKubectlGetSortsAcrossPages(t *testing.T) {
	t.Parallel()
	kubectl := newTerminal(t, "kubectl")
	for name, rank := range map[string]string{"a": "3", "b": "1", "c": "2"} {
		kubectl.run("create configmap " + name + " --from-literal=rank=" + rank)
	}
	var order []string
	for line := range strings.Lines(kubectl.run("get configmaps --chunk-size=2 --sort-by=.data.rank --no-headers")) {
		order = append(order, strings.Fields(line)[0])
	}
	same(t, "ConfigMaps by rank", order, []string{"b", "c", "a"})
}

func TestKubectlGetWatch(t *testing.T) {
	t.Parallel()
	for _, target := range []string{"applications", "application shop"} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			kubectl := openShop(t)
			next := kubectl.follow("get --watch --output-watch-events " + target)
			same(t, "first row", words(next("shop")), "ADDED shop")
			kubectl.run("patch application/shop --type=merge --patch", `{"status":{"sync":{"status":"Synced"}}}`)
			same(t, "second row", words(next("shop")), "MODIFIED shop Synced")
			kubectl.run("delete application/shop")
			same(t, "third row", words(next("shop")), "DELETED shop Synced")
		})
	}
}

func TestKubectlDescribe(t *testing.T) {
	t.Parallel()
	kubectl := openShop(t)
	kubectl.run("create configmap other")
	recordEvent(kubectl, "shop", "all in order")
	recordEvent(kubectl, "other", "about another")
	group := kubectl.defineGadgets()
	kubectl.feeding(gadget(group, "shop")).run("create -f -")
	for target, facts := range map[string][]string{
		"configmap/shop":                 {"greeting: ---- ahoy", "all in order"},
		"secret/shop":                    {"Type: Opaque", "password: 7 bytes"},
		"serviceaccount/shop":            {"Name: shop", "Events: <none>"},
		"service/shop":                   {"Type: ClusterIP", "Port: web 80/TCP", "TargetPort: 8080/TCP"},
		"pvc/shop":                       {"Status: Pending", "VolumeMode: Filesystem", "Used By: <none>"},
		"rc/shop":                        {"Selector: app=till", "Replicas: 0 current / 1 desired", "0 Running"},
		"deployment/shop":                {"StrategyType: RollingUpdate", "25% max unavailable", "registry.example/proxy:1"},
		"lease/shop":                     {"Holder Identity: bosun"},
		"event/shop":                     {"Reason: Inspected"},
		"application/shop":               {"Target Revision: release-1"},
		"appproject/shop":                {"Description: Everything that sells"},
		"gadgets." + group + "/shop":     {"Finish: matte"},
		"crd/gadgets." + group:           {"Type: Established"},
		"namespace/" + kubectl.namespace: {"Status: Active", "No resource quota.", "No LimitRange resource."},
	} {
		description := words(kubectl.run("describe " + target))
		contains(t, description, facts...)
		if strings.Contains(description, "about another") {
			t.Errorf("describe %s shows the event of another object:\n%s", target, description)
		}
	}
}

func TestKubectlExplain(t *testing.T) {
	t.Parallel()
	kubectl := newTerminal(t, "kubectl")
	group := kubectl.defineGadgets()
	for path, facts := range map[string][]string{
		"configmap.data": {"KIND: ConfigMap", "FIELD: data <map[string]string>"},
		"deployment.spec.template.spec.containers":           {"GROUP: apps", "image <string>", "name <string> -required-"},
		"service.spec --recursive":                           {"targetPort <IntOrString>"},
		"application.spec.source":                            {"repoURL <string> -required-", "helm <Object>"},
		"gadgets.spec.finish --api-version=" + group + "/v1": {"How the surface is treated."},
		"secret --output=plaintext-openapiv2":                {"stringData <map[string]string>"},
	} {
		contains(t, words(kubectl.run("explain "+path)), facts...)
	}
}

func TestKubectlWait(t *testing.T) {
	t.Parallel()
	kubectl := openShop(t)
	contains(t, kubectl.fails("wait --for=condition=Available --timeout=1s deployment/shop"), "timed out")

	// At this verbosity kubectl logs its requests, which tells when it has begun to watch.
	next := kubectl.follow("wait --for=condition=Available --v=6 deployment/shop")
	next("watch=true")
	kubectl.run("patch deployment/shop --subresource=status --type=merge --patch",
		`{"status":{"observedGeneration":1,"conditions":[{"type":"Available","status":"True"}]}}`)
	next("deployment.apps/shop condition met")

	next = kubectl.follow("wait --for=delete --v=6 application/shop")
	next("watch=true")
	kubectl.run("delete application/shop")
	next("application.argoproj.io/shop condition met")

	kubectl.prints("configmap/shop condition met", "wait --for=jsonpath={.data.greeting}=ahoy configmap/shop")
}
