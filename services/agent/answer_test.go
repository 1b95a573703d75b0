package agent_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/services/agent/source/sourcetest"
	"github.com/decklog/decklog/services/servicetest"
)

const (
	argoApplications = "/api/v1/applications"
	// password is "hunter2" in base64.
	password = "aHVudGVyMg=="
	secret   = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {password: hunter2}\n"
)

// call makes one that must get a status, and a reply in which each path holds the text that follows it. No text means
// that it has no value. No reply may give away the Secret.
func (l *loop) call(status int, line, body string, pathsAndTexts ...string) servicetest.Reply {
	l.t.Helper()

	reply := l.Expect(l.t, status, line, body, "Content-Type: application/json")
	if strings.Contains(reply.Body, password) || strings.Contains(reply.Body, "hunter2") {
		l.t.Errorf("%s shows a Secret's value: %s", line, reply.Body)
	}

	for i := 0; i < len(pathsAndTexts); i += 2 {
		if got, want := reply.Get(pathsAndTexts[i]), pathsAndTexts[i+1]; !strings.Contains(got, want) || want == "" && got != "" {
			l.t.Errorf("%s: %s is %q, want %q, in %.1500s", line, pathsAndTexts[i], got, want, reply.Body)
		}
	}

	return reply
}

func applicationOf(name, repository, path string, spec ...string) string {
	return fmt.Sprintf(`{"metadata":{"name":%q},"spec":{%s}}`, name, strings.Join(append(spec,
		fmt.Sprintf(`"source":{"repoURL":%q,"path":%q}`, repository, path), `"destination":{"name":"in-cluster","namespace":"default"}`), ","))
}

// deployed returns an application of a ConfigMap, a Secret and more files, once it is synced, and the commit.
func (l *loop) deployed(files map[string]string, spec ...string) (application, string) {
	l.t.Helper()

	files["shop/map.yaml"], files["shop/secret.yaml"] = configMap("shop", "one"), secret
	commit, shop := l.git.Commit(files), l.create("argocd", "shop", spec...)
	shop.ends(`{"sync":{}}`, "Succeeded", "")
	shop.is("status.sync.status", "Synced")

	return shop, commit
}

func TestReadsAreAnsweredFromTheSourceAndTheCluster(t *testing.T) {
	l := newLoop(t)
	shop, first := l.deployed(map[string]string{})

	const path = "GET " + argoApplications + "/shop"

	before := l.call(200, path+"?refresh=normal", "", "status.conditions", "").Version()
	if after := l.call(200, path+"?refresh=hard", "").Version(); after != before {
		t.Errorf("a refresh that found nothing new went from version %s to %s", before, after)
	}

	second := l.git.Commit(map[string]string{
		"shop/map.yaml": configMap("shop", "two"), "shop/secret.yaml": strings.Replace(secret, "hunter2", "hunter2b", 1),
	})
	l.call(200, path+"?refresh=normal", "", "status.sync.revision", second, "status.sync.status", "OutOfSync")

	l.call(200, path+"/manifests", "", "manifests.#", "2", "manifests.0", `"value":"two"`, "manifests.0", "shop:/ConfigMap:default/shop",
		"manifests.1", `"password":"++++++++"`)
	l.call(200, path+"/manifests?revisions="+first+"&sourcePositions=1", "", "manifests.0", `"value":"one"`)
	l.call(400, path+"/manifests?revisions=x&sourcePositions=2", "", "code", "3")
	l.call(400, path+"/manifests?revision=nope", "", "code", "9", "message", "nope")

	l.call(200, path+"/managed-resources?kind=ConfigMap", "", "items.#", "1", "items.0.modified", "true",
		"items.0.targetState", `"two"`, "items.0.liveState", `"one"`, "items.0.predictedLiveState", `"value":"two"`)
	l.call(200, path+"/managed-resources?name=login", "", "items.0.targetState", `"++++++++"`, "items.0.liveState", `"++++++++++++"`)

	l.call(200, path+"/resource-tree", "", "nodes.#.name", `["shop","login"]`)
	l.call(200, path+"/revisions/"+first+"/metadata", "", "author", "<", "date", "T")
	l.call(400, path+"/revisions/HEAD/metadata?sourceIndex=1", "", "code", "3")
	l.call(400, path+"/revisions/HEAD/chartdetails", "", "message", "no chart")
	l.call(400, "GET /at/1s"+argoApplications+"/shop/manifests", "")

	l.call(400, "POST "+argoApplications+"/shop/sync", `{"revision":"nope"}`, "code", "9", "message", "error resolving repo revision")
	l.call(200, "POST "+argoApplications+"/shop/sync", `{}`, "operation.sync.revision", second)
	shop.is("operation", "", "status.history.1.revision", second)

	l.stop()
	l.await(argoApplications+"/shop", "status.conditions.0.type", "NoAgentWarning")
	l.call(400, path+"/resource-tree", "", "code", "9", "message", "no agent serves")
	l.call(200, "POST "+argoApplications+"/shop/sync", `{}`, "operation.sync.revision", "HEAD")
}

func TestOnlyAnApplicationsOwnResourcesAreReached(t *testing.T) {
	l := newLoop(t)
	shop, _ := l.deployed(map[string]string{})

	l.Expect(t, http.StatusCreated, "POST "+strings.TrimSuffix(configMaps, "/"), servicetest.Named("other"))
	shop.patch(`{"status":{"resources":[{"version":"v1","kind":"ConfigMap","namespace":"default","name":"other"}]}}`)

	one := func(verb, kind, name string) string {
		return verb + " " + argoApplications + "/shop/resource?version=v1&namespace=default&kind=" + kind + "&resourceName=" + name
	}

	for verb, body := range map[string]string{"GET": "", "DELETE": "", "POST": `"{}"`} {
		l.call(400, one(verb, "ConfigMap", "other"), body, "code", "3", "message", "not found as part of application shop")
	}

	l.exists("other", true)
	l.call(400, "GET "+argoApplications+"/shop/events?resourceNamespace=default&resourceName=other", "", "code", "3")
	l.call(200, "GET "+argoApplications+"/shop/events?resourceNamespace=default&resourceName=login", "")

	l.call(200, one("GET", "Secret", "login"), "", "manifest", `"password":"++++++++"`)
	l.call(200, one("POST", "Secret", "login"), strconv.Quote(`{"metadata":{"labels":{"a":"b"}}}`), "manifest", `"a":"b"`)
	l.call(400, one("POST", "Secret", "login")+"&patchType="+url.QueryEscape("application/json-patch+json"),
		strconv.Quote(`[{"op":"copy","from":"/data/password","path":"/metadata/annotations/x"}]`), "message", "merge patch")

	response, err := l.Transport.RoundTrip(l.Request(t, "GET /api/v1/stream/applications/shop/resource-tree", ""))
	servicetest.Check(t, err)

	defer response.Body.Close()

	trees := bufio.NewScanner(response.Body)
	if !trees.Scan() || !strings.Contains(trees.Text(), `"kind":"ConfigMap"`) {
		t.Fatalf("the watch began with %s", trees.Text())
	}

	l.call(200, one("DELETE", "ConfigMap", "shop")+"&force=true", "")
	l.exists("shop", false)

	for strings.Contains(trees.Text(), `"kind":"ConfigMap"`) {
		if !trees.Scan() {
			t.Fatal("the watch ended without showing the deletion")
		}
	}

	if !strings.Contains(trees.Text(), `"kind":"Secret"`) {
		t.Errorf("the watch went on with %s", trees.Text())
	}
}

func TestActionsAndServerSideDiffsReachTheCluster(t *testing.T) {
	l := newLoop(t)
	l.deployed(map[string]string{"shop/web.yaml": `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {` +
		`selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: web}]}}}}`})

	const actions, web = argoApplications + "/shop/resource/actions", "/apis/apps/v1/namespaces/default/deployments/web"

	run := func(status int, action, replicas string) {
		l.call(status, "POST "+actions+"/v2", fmt.Sprintf(`{"group":"apps","kind":"Deployment","namespace":"default","resourceName":"web",`+
			`"action":%q,"resourceActionParameters":[{"name":"replicas","value":%q}]}`, action, replicas))
	}

	run(200, "restart", "")
	run(200, "pause", "")
	run(200, "scale", "3")
	run(400, "scale", "many")
	run(400, "explode", "")
	l.call(200, "GET "+web, "", "spec.replicas", "3", "spec.template.metadata.annotations", "restartedAt")
	l.call(200, "GET "+actions+"?group=apps&kind=Deployment&namespace=default&resourceName=web", "",
		"actions.#(disabled==true)#.name", `["pause"]`)

	diff := func(target string) string {
		return "GET " + argoApplications + "/shop/server-side-diff?targetManifests=" + url.QueryEscape(target)
	}

	l.call(200, diff(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"shop"},"data":{"value":"two"}}`), "",
		"modified", "true", "items.0.liveState", `"one"`, "items.0.targetState", `"two"`)
	l.call(200, "GET "+configMaps+"shop", "", "data.value", "one")

	// A wrong guess at a Secret's value looks the same as a right one.
	l.call(200, diff(`{"apiVersion":"v1","kind":"Secret","metadata":{"name":"login"},"stringData":{"password":"guess"}}`), "",
		"modified", "false")
}

func TestAnotherRevisionsSecretDiffersOnlyWhereItsValuesDo(t *testing.T) {
	l := newLoop(t)
	shop, deployed := l.deployed(map[string]string{})
	rotated := l.git.Commit(map[string]string{"shop/secret.yaml": strings.Replace(secret, "hunter2", "second", 1)})
	other := l.git.CommitOn("other", map[string]string{"shop/secret.yaml": strings.Replace(secret, "hunter2", "third", 1)})

	shop.refresh()

	live := l.call(200, "GET "+argoApplications+"/shop/managed-resources?kind=Secret", "").Get("items.0.normalizedLiveState")

	for revision, differs := range map[string]bool{deployed: false, rotated: true, other: true} {
		target := l.call(200, "GET "+argoApplications+"/shop/manifests?revision="+revision, "").Get("manifests.1")
		if got := gjson.Get(target, "data").Raw != gjson.Get(live, "data").Raw; got != differs {
			t.Errorf("that %s differs from %s should be %t", target, live, differs)
		}

		l.call(200, "GET "+argoApplications+"/shop/server-side-diff?targetManifests="+url.QueryEscape(target), "",
			"modified", strconv.FormatBool(differs))
	}
}

func TestTheDetailsOfASourceListWhatCanBeSet(t *testing.T) {
	l := newLoop(t)
	l.git.Commit(map[string]string{
		"web/Chart.yaml": "{name: web, version: 1.0.0}", "web/values.yaml": "{image: {tag: v1}, ports: [80], a.b: true}",
		"web/values-prod.yaml": "image: {tag: v2}", "plain/map.yaml": configMap("a", "one"),
	})
	l.project("strict", `"sourceRepos":["https://git.example/*"]`)
	l.await("/api/v1/clusters", "items.0.connectionState.status", "Successful") // so the agent is connected

	details := "POST /api/v1/repositories/" + url.QueryEscape(l.git.URL) + "/appdetails"

	l.call(200, details, `{"source":{"path":"web","helm":{"valueFiles":["values-prod.yaml"]}}}`, "type", "Helm",
		"helm.valueFiles", `["values-prod.yaml","values.yaml"]`, "helm.values", "tag: v1",
		"helm.parameters.#.name", `["a\\.b","image.tag","ports[0]"]`, "helm.parameters.#.value", `["true","v2","80"]`)
	l.call(200, details, `{"source":{"path":"plain"}}`, "type", "Directory", "helm", "")
	l.call(400, details, `{"source":{"path":"missing"}}`, "message", "does not exist")
	l.call(400, details, `{"source":{"path":"web"},"appProject":"strict"}`, "message", "not permitted in project")

	// Whoever cannot make an application sees only the files that one already has.
	l.create("argocd", "plain")
	l.call(200, "POST /api/v1/repositories", fmt.Sprintf(`{"repo":%q}`, l.git.URL))
	l.call(201, "POST /apis/rbac.authorization.k8s.io/v1/namespaces/argocd/rolebindings",
		`{"metadata":{"name":"ann"},"roleRef":{"kind":"ClusterRole","name":"view"},"subjects":[{"kind":"User","name":"ann"}]}`)

	for path, status := range map[string]int{"plain": 200, "web": 403} {
		l.Expect(t, status, details, fmt.Sprintf(`{"appName":"plain","source":{"path":%q}}`, path),
			"Content-Type: application/json", "Impersonate-User: ann")
	}
}

func TestValidationAsksOnlyAboutWhatTheProjectPermits(t *testing.T) {
	l := newLoop(t)
	l.deployed(map[string]string{"broken/x.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: ["})
	l.project("strict", `"sourceRepos":["https://git.example/*"],"destinations":[{"name":"*","namespace":"*"}]`)

	const create = "POST " + argoApplications

	untouched, private := sourcetest.NewGit(t), sourcetest.NewGit(t, sourcetest.WithPassword("me", "hunter2"))

	l.call(400, create, applicationOf("x", untouched.URL, "shop", `"project":"strict"`), "message", "is not permitted")
	l.call(200, create+"?validate=false", applicationOf("unchecked", l.git.URL, "missing"))
	l.call(200, create, applicationOf("x", l.git.URL, "shop"))

	l.call(400, create, applicationOf("y", l.git.URL, "missing"), "code", "3",
		"message", "application spec for y is invalid: InvalidSpecError: Unable to generate manifests in missing: ")
	l.call(400, create, applicationOf("y", private.URL, "shop"), "message", "InvalidSpecError: repository not accessible: ")
	l.call(400, "PUT "+argoApplications+"/x", applicationOf("x", l.git.URL, "broken"), "message", "manifests in broken")
	l.call(400, "PATCH "+argoApplications+"/x", `{"patchType":"merge","patch":"{\"spec\":{\"source\":{\"path\":\"gone\"}}}"}`,
		"message", "manifests in gone")

	l.call(403, "GET "+argoApplications+"/y", "")
	l.call(200, "GET "+argoApplications+"/x", "", "spec.source.path", "shop")

	if untouched.Listings() != 0 {
		t.Error("the agent contacted a repository that the project forbids")
	}
}

func TestRollbackReachesASyncThatOnlyTheLogHas(t *testing.T) {
	l := newLoop(t)
	shop, first := l.deployed(map[string]string{}, `"revisionHistoryLimit":1`)

	shop.patch(`{"spec":{"source":{"path":"moved"}}}`)

	for i, value := range []string{"two", "three"} {
		l.git.Commit(map[string]string{"moved/map.yaml": configMap("shop", value)})
		l.call(200, "POST "+argoApplications+"/shop/sync", `{}`)
		shop.is("operation", "", "status.history.#.id", fmt.Sprintf("[%d]", i+1))
	}

	l.call(200, "GET "+argoApplications+"/shop/history", "", "items.#.id", "[2,1,0]", "items.2.revision", first)
	l.call(200, "GET "+argoApplications+"/shop/history?before=2", "", "items.#.id", "[1,0]")
	l.call(400, "POST "+argoApplications+"/shop/rollback", `{"id":7}`, "message", "does not have deployment with id 7")

	// Neither may override, and only one may read the past.
	const rbac = "POST /apis/rbac.authorization.k8s.io/v1/namespaces/argocd/"

	for user, verbs := range map[string]string{"ann": `"get","sync"`, "bob": `"get","sync","history"`} {
		l.Expect(t, http.StatusCreated, rbac+"roles", fmt.Sprintf(
			`{"metadata":{"name":%q},"rules":[{"apiGroups":["argoproj.io"],"resources":["applications"],"verbs":[%s]}]}`, user, verbs))
		l.Expect(t, http.StatusCreated, rbac+"rolebindings", fmt.Sprintf(
			`{"metadata":{"name":%[1]q},"roleRef":{"kind":"Role","name":%[1]q},"subjects":[{"kind":"User","name":%[1]q}]}`, user))
	}

	as := func(user string, status int, body string) string {
		return l.Expect(t, status, "POST "+argoApplications+"/shop/rollback", body,
			"Content-Type: application/json", "Impersonate-User: "+user).Body
	}

	if got := as("ann", 400, `{"id":0}`); !strings.Contains(got, "history verb") {
		t.Errorf("without the history verb: %s", got)
	}

	as("bob", 400, `{"id":0}`) // it is from before his access

	l.call(200, "POST "+argoApplications+"/shop/rollback", `{"id":0}`, "operation.sync.source.path", "shop")
	shop.is("operation", "", "status.history.0.revision", first)
	l.await(configMaps+"shop", "data.value", "one")

	l.call(200, "POST "+argoApplications+"/shop/sync", `{}`)
	shop.is("operation", "", "status.history.#.id", "[4]")
	as("bob", 200, `{"id":3}`)
	shop.is("operation", "", "status.history.0.id", "5", "status.history.0.revision", first)
}

func TestRepositoriesAndClustersAreTriedByTheAgent(t *testing.T) {
	l := newLoop(t)
	l.await("/api/v1/clusters", "items.0.connectionState.status", "Successful", "items.0.serverVersion", "v1.",
		"items.0.info.apiVersions", "v1/ConfigMap")

	private := sourcetest.NewGit(t, sourcetest.WithPassword("me", "hunter2"))
	private.Tag("v1", private.Commit(map[string]string{"web/Chart.yaml": "name: web", "base/kustomization.yaml": "{}"}))

	one := "/api/v1/repositories/" + url.QueryEscape(private.URL)
	register := func(password string) string {
		return fmt.Sprintf(`{"repo":%q,"username":"me","password":%q}`, private.URL, password)
	}

	l.call(400, "POST /api/v1/repositories", register("hunter2x"), "message", "error testing repository connectivity")
	l.call(400, "POST "+one+"/validate", strconv.Quote(private.URL), "message", "error testing repository connectivity")
	l.call(200, "GET /api/v1/repositories", "", "items", "")

	l.call(200, "POST /api/v1/repositories", register("hunter2"))
	l.await("/api/v1/repositories", "items.0.connectionState.status", "Successful")
	l.call(200, "GET "+one+"/refs", "", "tags", `["v1"]`, "branches.#", "1")
	l.call(200, "GET "+one+"/apps", "", "items.#.type", `["Kustomize","Helm"]`, "items.#.path", `["base","web"]`)

	l.call(200, "PUT "+one, register("hunter2x"))
	l.call(200, "GET "+one+"?forceRefresh=true", "", "connectionState.status", "Failed")

	charts := sourcetest.NewCharts(t)
	charts.Add("web", "1.0.0", map[string]string{"Chart.yaml": "{name: web, version: 1.0.0, description: Serves, maintainers: [{name: Team}]}"})
	l.call(200, "GET /api/v1/repositories/"+url.QueryEscape(charts.URL)+"/helmcharts", "", "items.0.versions", `["1.0.0"]`)
	l.call(200, "POST "+argoApplications+"?validate=false", fmt.Sprintf(`{"metadata":{"name":"web"},"spec":{"source":`+
		`{"repoURL":%q,"chart":"web","targetRevision":"1.x"},"destination":{"name":"in-cluster"}}}`, charts.URL))
	l.call(200, "GET "+argoApplications+"/web/revisions/1.0.0/chartdetails", "", "description", "Serves", "maintainers", "Team")

	registry := sourcetest.NewRegistry(t)
	registry.Push("shop", "1.0.0", map[string]string{"map.yaml": configMap("shop", "one")})
	l.call(200, "POST /api/v1/repositories", fmt.Sprintf(`{"repo":"%s/shop","insecureOCIForceHttp":true}`, registry.URL))
	l.call(200, "GET /api/v1/repositories/"+url.QueryEscape(registry.URL+"/shop")+"/oci-tags", "", "tags", `["1.0.0"]`)

	cluster := func(token string) string {
		authority, err := json.Marshal(l.CA)
		servicetest.Check(t, err)

		return fmt.Sprintf(`{"server":%q,"config":{"bearerToken":%q,"tlsClientConfig":{"caData":%s}}}`, l.URL, token, authority)
	}

	l.call(400, "POST /api/v1/clusters", cluster("hunter2"), "code", "3", "message", "error getting server version")
	l.call(200, "POST /api/v1/clusters", cluster(l.Token))
	l.await("/api/v1/clusters/"+url.QueryEscape(l.URL), "connectionState.status", "Successful")
}
