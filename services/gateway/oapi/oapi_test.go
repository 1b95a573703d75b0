package oapi_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/decklog/decklog/services/servicetest"
)

func TestAnObjectsLifeUnderBothPrefixes(t *testing.T) {
	t.Parallel()

	c, web := serve(t), configs+"/web"
	next := c.watch(root + "/watch/namespaces/shop/deploymentconfigs/web")

	created := c.post(configs, config("web", ""), "Content-Type:").
		has("apiVersion", "v1", "kind", "DeploymentConfig", "metadata.selfLink", web, "spec.template.spec.host", "node-1")
	next().has("type", "ADDED", "object", strings.TrimSpace(created.Body))

	c.get(modernConfigs+"/web").has("apiVersion", "apps.openshift.io/v1", "metadata.selfLink", "",
		"spec.template.spec.[host,nodeName]", `["node-1"]`, "metadata.uid", created.Get("metadata.uid"))
	c.get(root+"/deploymentconfigs?fieldSelector=name=web").has("apiVersion", "v1", "kind", "DeploymentConfigList",
		"metadata.selfLink", root+"/deploymentconfigs", "items.#", "1", "items.0", strings.TrimSpace(created.Body))

	c.expect(http.StatusOK, "PUT "+web, created.Body).has("metadata.resourceVersion", created.Version())
	c.expect(http.StatusConflict, "PUT "+web, config("web", "")).says("resourceVersion is missing")

	c.expect(http.StatusOK, "PATCH "+web, `{"apiVersion":"v1","spec":{"replicas":2}}`)
	c.expect(http.StatusOK, "PATCH "+web, `{"spec":{"template":{"spec":{"host":"node-2"}}}}`, asStrategic)
	c.expect(http.StatusOK, "PATCH "+web, `[{"op":"test","path":"/apiVersion","value":"v1"},
		{"op":"replace","path":"/spec/strategy/rollingParams/updatePercent","value":30}]`, asJSONPatch).
		has("spec.[replicas,template.spec.nodeName,strategy.rollingParams.maxSurge]", `[2,"node-2","30%"]`)
	c.expect(http.StatusUnsupportedMediaType, "PATCH "+web+"?fieldManager=m", "{}", "Content-Type: application/apply-patch+yaml")
	c.get(web+"/scale").has("apiVersion", "autoscaling/v1", "spec.replicas", "2")

	c.get("/at/"+created.Version()+web).has("@this", created.Body)
	c.expect(http.StatusMethodNotAllowed, "DELETE /at/"+created.Version()+web, "")

	c.expect(http.StatusOK, "DELETE "+web, `{"kind":"DeleteOptions","apiVersion":"v1","gracePeriodSeconds":0}`).
		has("status", "Success", "details.[kind,group]", `["deploymentconfigs"]`)
	c.expect(http.StatusNotFound, "GET "+web, "").has("message", `deploymentconfigs "web" not found`, "details.group", "")

	for _, want := range []string{"MODIFIED", "MODIFIED", "MODIFIED", "DELETED"} {
		next().has("type", want, "object.apiVersion", "v1", "object.metadata.selfLink", web)
	}
}

func TestASelfLinkLeadsToItsObject(t *testing.T) {
	t.Parallel()

	c := serve(t)

	for _, name := range []string{`a\"b?c`, "é #@~"} {
		created := c.post(root+"/groups", servicetest.Named(name))
		c.get(created.Get("metadata.selfLink")).has("metadata.uid", created.Get("metadata.uid"))
	}

	c.get(root+"/users/~").has("metadata.selfLink", root+"/users/admin")
	c.post(root+"/projectrequests", servicetest.Named("mine")).
		has("apiVersion", "v1", "kind", "Project", "metadata.selfLink", root+"/projects/mine")
	c.post(root+"/groups?dryRun=All", servicetest.Named("dry")).has("metadata.selfLink", root+"/groups/dry")
}

func TestDiscovery(t *testing.T) {
	t.Parallel()

	c := serve(t)
	viewer := c.member("viewer", "view")

	viewer.get("/oapi").has("kind", "APIVersions", "versions", `["v1"]`)

	list := viewer.get(root+"/").has("groupVersion", "v1", `resources.#(name=="deploymentconfigs").namespaced`, "true",
		`resources.#(name=="deploymentconfigs/status").group`, "", `resources.#(name=="deploymentconfigs/scale").group`, "autoscaling")

	for _, kind := range c.Store.Registry().BuiltIn() {
		if kind.HasLegacyPath() {
			list.has(`resources.#(name=="`+kind.Plural+`")#.kind`, `["`+kind.Kind+`"]`)
		}

		if kind.LegacyOnly {
			c.get("/apis/"+kind.APIVersion()).has(`resources.#(name=="`+kind.Plural+`")`, "")
		}
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()

	c := serve(t)

	for _, refusal := range []struct {
		code             int
		line, body, says string
	}{
		{400, "POST " + root + "/groups", `{"apiVersion":"v1beta3","kind":"Group"}`, "v1beta3 is not served"},
		{404, "GET /osapi/v1beta3/users", "", "v1beta3 is not served"},
		{400, "POST " + root + "/groups", `{"apiVersion":"v1","kind":"User"}`, "the body is a User"},
		{400, "POST " + configs, config("a", `,"namespace":"other"`), "does not match the namespace"},
		{400, "POST " + root + "/deploymentconfigs", `[`, ""},
		{422, "POST " + configs, strings.Replace(config("a", ""), "-20", "101", 1), "updatePercent"},
		{422, "POST " + root + "/groups", `{}`, `Group "" is invalid`},
		{400, "GET " + root + "/users?fieldSelector=fullName=x", "", "not supported: fullName"},
		{400, "GET /api/v1/configmaps?fieldSelector=name=x", "", "not supported: name"},
		{400, "GET " + root + "/watch/users/admin?fieldSelector=name=x", "", "takes no fieldSelector"},
		{400, "POST /apis/user.openshift.io/v1/groups", `{"apiVersion":"v1","kind":"Group"}`, "the body is a Group of v1"},
		{405, "POST /oapi", "{}", ""},
		{405, "DELETE " + root + "/deploymentconfigs", "", ""},
		{404, "GET " + shop + "/configmaps", "", ""},
		{404, "GET " + shop + "/users", "", ""},
		{404, "GET " + root + "/passwords", "", ""},
		{404, "GET " + root + "//users", "", ""},
		{404, "GET /oapi/v2/users", "", ""},
	} {
		c.expect(refusal.code, refusal.line, refusal.body).has("kind", "Status").says(refusal.says)
	}

	c.expect(http.StatusUnauthorized, "GET /oapi", "", "Authorization:")
}

func TestAPostWithoutANamespaceGoesWhereItsBodySays(t *testing.T) {
	t.Parallel()

	c := serve(t)
	editor, everywhere := c.member("editor", "edit"), "POST "+root+"/deploymentconfigs"

	editor.expect(http.StatusCreated, everywhere, config("web", `,"namespace":"shop"`)).has("metadata.selfLink", configs+"/web")
	editor.expect(http.StatusForbidden, everywhere, config("web", `,"namespace":"default"`)).says(`in the namespace "default"`)

	for _, metadata := range []string{"", `,"namespace":"a/\u0000"`} {
		editor.expect(http.StatusUnprocessableEntity, everywhere, config("web", metadata)).
			has("details.causes.#.field", `["metadata.namespace"]`)
	}

	c.post(root+"/roles", "metadata: {name: r, namespace: shop}", "Content-Type: application/yaml").has("metadata.namespace", "shop")
}

func TestReviews(t *testing.T) {
	t.Parallel()

	c := serve(t)
	owner, viewer := c.member("owner", "admin"), c.member("viewer", "view")

	const question = `"verb":"create","resource":"deploymentconfigs"`

	owner.post(root+"/subjectaccessreviews", `{"namespace":"shop",`+question+`}`).
		has("[apiVersion,kind,namespace,allowed]", `["v1","SubjectAccessReviewResponse","shop",true]`)
	owner.post(root+"/subjectaccessreviews", `{`+question+`}`).has("allowed", "false")
	owner.post(root+"/localsubjectaccessreviews", `{"namespace":"shop","user":"viewer",`+question+`}`).has("allowed", "false")
	owner.post(shop+"/subjectaccessreviews", `{"kind":"SubjectAccessReview","namespace":"default","user":"owner",`+question+`}`).
		has("namespace", "shop", "allowed", "true")
	owner.post(shop+"/resourceaccessreviews", `{`+question+`}`).
		has("[apiVersion,kind,users]", `["v1","ResourceAccessReviewResponse",["admin","owner"]]`)

	owner.expect(http.StatusUnprocessableEntity, "POST "+root+"/localresourceaccessreviews", `{`+question+`}`)
	owner.expect(http.StatusUnprocessableEntity, "POST "+shop+"/localresourceaccessreviews", `{"namespace":"default",`+question+`}`)
	owner.expect(http.StatusForbidden, "POST "+root+"/resourceaccessreviews", `{"namespace":"default",`+question+`}`)
	viewer.expect(http.StatusForbidden, "POST "+shop+"/subjectaccessreviews", `{"user":"owner",`+question+`}`)
}

func TestBothPrefixesTakeTheSameRights(t *testing.T) {
	t.Parallel()

	c := serve(t)
	viewer := c.member("viewer", "view")

	for _, kind := range c.Store.Registry().BuiltIn() {
		if !kind.HasLegacyPath() || kind.LegacyOnly {
			continue
		}

		places := []string{"/"}
		if kind.Namespaced {
			places = []string{"/namespaces/shop/", "/namespaces/default/"}
		}

		for _, place := range places {
			for _, line := range []string{"GET %", "GET %/none", "PUT %/none", "DELETE %/none"} {
				ask := func(prefix string) int {
					return viewer.Do(t, strings.Replace(line, "%", prefix+place+kind.Plural, 1), "").Code
				}

				if old, modern := ask(root), ask("/apis/"+kind.APIVersion()); old != modern {
					t.Errorf("%s of %s%s gave %d, and %d under its group", line, place, kind.Plural, old, modern)
				}
			}
		}
	}
}

func TestAWebSocketTakesItsTokenFromTheQuery(t *testing.T) {
	t.Parallel()

	c := serve(t)
	c.post(configs, config("web", ""))

	ctx, cancel := context.WithTimeout(t.Context(), servicetest.Patience)
	defer cancel()

	options := &websocket.DialOptions{HTTPClient: &http.Client{Transport: c.OverHTTP1(t).Transport}}

	for path, version := range map[string]string{
		root + "/watch/deploymentconfigs?": "v1", modernConfigs + "?watch=true&": "apps.openshift.io/v1",
	} {
		connection, _, err := websocket.Dial(ctx, c.URL+path+"access_token="+c.Token, options) //nolint:bodyclose // it has none
		servicetest.Check(t, err)

		_, event, err := connection.Read(ctx)
		servicetest.Check(t, err)
		reply{servicetest.Reply{Body: string(event)}, t}.has("type", "ADDED", "object.apiVersion", version)

		servicetest.Check(t, connection.Write(ctx, websocket.MessageText, []byte("enough")))

		if _, _, err := connection.Read(ctx); websocket.CloseStatus(err) == -1 {
			t.Errorf("a message from the client gave %v, want the watch to end", err)
		}
	}

	c.expect(http.StatusUnauthorized, "GET "+configs+"?access_token="+c.Token, "", "Authorization:")
}

func TestRepliesThatAreStoredNowhereAreInTheLegacyForm(t *testing.T) {
	t.Parallel()

	c := serve(t)
	c.post(configs, config("web", ""))

	c.get(shop+"/generatedeploymentconfigs/web").has("[apiVersion,kind]", `["v1","DeploymentConfig"]`,
		"spec.[template.spec.host,strategy.rollingParams.updatePercent]", `["node-1",-20]`, "metadata.annotations", "")
	c.expect(http.StatusNotFound, "GET /apis/apps.openshift.io/v1/namespaces/shop/generatedeploymentconfigs/web", "")

	c.post(root+"/processedtemplates", `{"parameters":[{"name":"N","value":"x"}],"objects":[`+config("${N}", "")+`]}`).
		has("[apiVersion,kind]", `["v1","Template"]`, "objects.0.[apiVersion,metadata.name]", `["v1","x"]`)
}

func TestAPutCreatesAMappingOrAnAuthorization(t *testing.T) {
	t.Parallel()

	c := serve(t)
	c.post(root+"/identities", `{"providerName":"corp","providerUserName":"root"}`)

	c.expect(http.StatusCreated, "PUT "+root+"/useridentitymappings/corp:root",
		`{"metadata":{"name":"corp:root"},"identity":{"name":"corp:root"},"user":{"name":"admin"}}`)
	c.get(root+"/identities?fieldSelector=providerName=corp").has("items.#.user.name", `["admin"]`)

	for name, code := range map[string]int{"admin:app": http.StatusCreated, "another": http.StatusUnprocessableEntity} {
		c.expect(code, "PUT "+root+"/oauthclientauthorizations/"+name,
			`{"metadata":{"name":"`+name+`"},"clientName":"app","userName":"admin","userUID":"1"}`)
	}

	c.expect(http.StatusNotFound, "PUT "+root+"/groups/none", servicetest.Named("none"))
}
