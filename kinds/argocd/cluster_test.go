package argocd_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
)

func TestResolveDestination(t *testing.T) {
	w := newRoleWorld(t)
	w.declare("a", argocd.ClusterSecret, `name: edge, server: "https://a/"`)
	w.declare("b", argocd.ClusterSecret, `name: twin, server: "https://b"`)
	w.declare("c", argocd.ClusterSecret, `name: twin, server: "https://c", project: shop`)

	resolve := func(namespace, project, destination, want string) {
		t.Helper()

		server, name, err := argocd.ResolveDestination(w, namespace, project, *parsed[message.Destination](t, destination))
		if got := fmt.Sprint(server, " ", name, " ", err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", destination, got, want)
		}
	}

	for destination, want := range map[string]string{
		`{}`:                      "Destination server missing from app spec",
		`{name: "n", server: s}`:  "can't have both name and server defined: n s",
		`name: edge`:              "https://a edge <nil>",
		`server: "https://a//"`:   "https://a edge <nil>",
		`name: in-cluster`:        "https://kubernetes.default.svc in-cluster <nil>",
		`name: twin`:              "there are 2 clusters with the same name: [https://b https://c]",
		`name: nope`:              "there are no clusters with this name: nope",
		`server: "https://other"`: `cluster "https://other" not found`,
	} {
		resolve(argocd.Namespace, "blog", destination, want)
	}

	resolve(argocd.Namespace, "shop", "name: twin", "https://c twin <nil>")
	resolve("other", "shop", "name: edge", "no clusters")

	w.configure(`cluster.inClusterEnabled: "false"`)
	resolve(argocd.Namespace, "shop", "name: in-cluster", "no clusters")
	resolve(argocd.Namespace, "shop", "server: "+argocd.InClusterServer, "is disabled")
}

func TestAClusterIsStoredAsArgoCDStoresIt(t *testing.T) {
	const edge = `server: "https://Edge.example.com:6443", name: edge, namespaces: ["", a], labels: {env: dev}, `

	w, key := newRoleWorld(t), secretNamed("cluster-edge.example.com-2344037053")
	send := func(action events.Action, members string) error { return w.send(nil, clusters, action, members).Err }

	wantError(t, send(argocd.RegisterCluster, edge+`config: {bearerToken: hush}`), "")
	w.Must(w.Patch(key, `{"metadata":{"labels":{"decklog.io/scope":"a"},
		"annotations":{"kubectl.kubernetes.io/last-applied-configuration":"hush"}}}`))
	wantError(t, send(argocd.InvalidateCluster, `name: edge`), "")
	wantError(t, send(argocd.RegisterCluster, edge+`config: {bearerToken: hush}`), "")
	wantError(t, send(argocd.RegisterCluster, edge+`config: {bearerToken: hush2}`), `difference in keys "Config"`)
	wantError(t, send(argocd.RegisterCluster, `server: "https://other", name: edge`), `another cluster is named "edge"`)
	wantError(t, send(argocd.RegisterCluster, `server: "https://me:hush@other"`), "no credentials")
	wantError(t, send(argocd.UpdateCluster, `id: {type: name, value: edge}, cluster: {server: "https://other"}`), "cannot be changed")
	wantError(t, send(argocd.UpdateCluster, `id: {type: name, value: edge}, updatedFields: [name, labels, server],
		cluster: {server: "https://other", name: rim, labels: {tier: b, decklog.io/scope: b}, config: {proxyUrl: "http://p"}}`), "")

	if diff := cmp.Diff(map[string]string{
		"server": "https://Edge.example.com:6443", "name": "rim", "namespaces": "a",
		"config": `{"bearerToken":"hush","tlsClientConfig":{"insecure":false}}`,
	}, w.dataOf(key)) + cmp.Diff(map[string]string{
		argocd.SecretTypeLabel: "cluster", "tier": "b", "decklog.io/scope": "a",
	}, w.Read(key).GetLabels()); diff != "" {
		t.Error(diff)
	}

	wantError(t, send(argocd.UpdateCluster, `updatedFields: [config], cluster: {name: rim, config: {proxyUrl: "http://p"}}`), "")

	if config := w.dataOf(key)["config"]; strings.Contains(config, "hush") {
		t.Errorf("the token would go to the new proxy: %s", config)
	}

	wantError(t, send(argocd.UnregisterCluster, ``), "permission denied")
	wantError(t, send(argocd.UnregisterCluster, `server: "https://Edge.example.com:6443/"`), "")

	if w.Get(key) != nil {
		t.Error("the Secret is still there")
	}
}

func TestInClusterIsImplicit(t *testing.T) {
	w := newRoleWorld(t)
	admin := w.Login("admin")
	w.addApplication(argocd.Namespace, "", "r")

	expect := func(name string, applications int64) {
		t.Helper()

		got := clusters.Clusters(w.reader(admin), &message.ClusterQuery{})
		if len(got) != 1 || got[0].Name != name || got[0].Info.ApplicationsCount != applications {
			t.Errorf("got %+v, want %s", got, name)
		}
	}

	expect("in-cluster", 1)
	wantError(t, w.send(admin, clusters, argocd.UnregisterCluster, `name: in-cluster`).Err, "cannot be removed")
	wantError(t, w.send(admin, clusters, argocd.UpdateCluster,
		`id: {type: name, value: in-cluster}, updatedFields: [name], cluster: {name: home}`).Err, "")
	expect("home", 0)
	wantError(t, w.send(admin, clusters, argocd.UnregisterCluster, `name: home`).Err, "")
	expect("in-cluster", 1)
}

func TestARoleManagesItsProjectsClustersAlone(t *testing.T) {
	w := newRoleWorld(t, selfService)
	w.declare("a", argocd.ClusterSecret, `name: edge, server: "https://edge", config: '{"password":"hush"}'`)

	for members, refusal := range map[string]string{
		`project: shop, server: "https://own", name: own`:                                   "",
		`server: "https://else"`:                                                            "cannot create",
		`upsert: true, project: shop, server: "https://edge"`:                               "permission denied",
		`project: shop, server: "https://else", name: in-cluster`:                           "another cluster is named",
		`project: shop, server: ` + argocd.InClusterServer:                                  "the agent's own identity",
		`project: shop, server: "https://else", config: {execProviderConfig: {command: x}}`: "the agent's own identity",
	} {
		wantError(t, w.send(w.dana, clusters, argocd.RegisterCluster, members).Err, refusal)
	}

	wantError(t, w.send(w.dana, clusters, argocd.UpdateCluster, `updatedFields: [project], cluster: {name: own}`).Err, "cannot update")

	if seen := clusters.Clusters(w.reader(w.dana), &message.ClusterQuery{}); len(seen) != 1 || seen[0].Name != "own" {
		t.Errorf("dana sees %v", seen)
	}
}

func TestAClusterThatIsReadAndSentBackKeepsItsCredentials(t *testing.T) {
	const server = "https://kind_edge.example.com."

	w := newRoleWorld(t)
	wantError(t, w.send(nil, clusters, argocd.RegisterCluster, `server: "`+server+`", config: {bearerToken: hush}`).Err, "")
	key := w.Log[len(w.Log)-1].Key

	read, err := clusters.Cluster(w.reader(w.Login("admin")), "get", &message.ClusterQuery{Server: server})
	wantError(t, err, "")

	read.Name = "edge"
	wantError(t, w.send(nil, clusters, argocd.UpdateCluster, "cluster: {"+membersOf(t, &read)+"}").Err, "")

	if data := w.dataOf(key); data["name"] != "edge" || !strings.Contains(data["config"], "hush") {
		t.Errorf("the update left %v", data)
	}

	wantError(t, w.send(nil, clusters, argocd.RegisterCluster, `upsert: true, server: "`+server+`"`).Err, "")

	if data := w.dataOf(key); strings.Contains(data["config"], "hush") {
		t.Errorf("the upsert left %v", data)
	}
}
