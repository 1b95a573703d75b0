package oapi

import (
	"net/http"
	"strings"

	"github.com/decklog/decklog/tests/servers"
)

// special holds the operations that no verb describes, by their paths less the namespace. Where the reference names
// a reply that OpenShift never gave, they expect the one that it did.
var special = map[string]func(*scene, operation){
	"POST /buildconfigs/{name}/instantiate":       (*scene).checkInstantiate,
	"POST /buildconfigs/{name}/webhooks":          (*scene).checkBareWebhook,
	"POST /buildconfigs/{name}/webhooks/{path:*}": (*scene).checkWebhooks,
	"POST /builds/{name}/clone":                   (*scene).checkClone,
	"GET /builds/{name}/log":                      (*scene).checkLog,

	"POST /deploymentconfigrollbacks":       (*scene).checkRollback,
	"GET /generatedeploymentconfigs/{name}": (*scene).checkGenerate,

	"POST /imagestreammappings":       (*scene).checkMapping,
	"PUT /imagestreams/{name}/status": (*scene).checkStreamStatus,
	"GET /imagestreamimages/{name}":   (*scene).checkStreamImage,
	"GET /imagestreamtags/{name}":     (*scene).checkStreamTag,
	"DELETE /imagestreamtags/{name}":  (*scene).checkUntag,

	"PUT /routes/{name}/status": (*scene).checkRouteStatus,
	"POST /processedtemplates":  (*scene).checkProcess,
	"GET /projectrequests":      (*scene).checkMayRequestProject,
	"POST /projectrequests":     (*scene).checkRequestProject,

	"POST /subjectaccessreviews":       (*scene).checkSubjectReview,
	"POST /localsubjectaccessreviews":  (*scene).checkSubjectReview,
	"POST /resourceaccessreviews":      (*scene).checkResourceReview,
	"POST /localresourceaccessreviews": (*scene).checkResourceReview,

	"POST /clusterpolicies":                (*scene).checkSecondClusterPolicy,
	"POST /clusterpolicybindings":          (*scene).checkSecondClusterPolicy,
	"DELETE /clusterpolicies/{name}":       (*scene).checkDeleteClusterPolicy,
	"DELETE /clusterpolicybindings/{name}": (*scene).checkDeleteClusterPolicy,
}

// checkRouteStatus writes what a router does today, since the reference gives the status no field.
func (s *scene) checkRouteStatus(op operation) {
	const status = `status: {ingress: [{host: shop.example, routerName: edge}]}`
	path, created := s.create("routes")
	merge(created, s.parse("spec: {path: /ignored}\n"+status))
	for _, got := range []object{s.expect(http.StatusOK, http.MethodPut, op.on(path), created), s.get(path)} {
		s.holds("v1.Route", got, "kind: Route\napiVersion: v1\nspec: {path: /cart}\n"+status)
	}
}

func (s *scene) checkProcess(op operation) {
	s.holds("v1.Template", s.post(op.at(""), s.sample("templates", 0)), `
kind: Template
apiVersion: v1
parameters: [{name: HOST, value: shop.example}, {name: PASSWORD, value: '~pw[a-f]{12}'}]
objects:
- {kind: Route, metadata: {labels: {template: shop}}, spec: {host: www.shop.example}}
- {kind: Secret, metadata: {labels: {template: shop}}, stringData: {password: '~pw[a-f]{12}'}}`)
	s.expect(http.StatusNotFound, http.MethodGet, "/namespaces/$project/templates/$name", nil)
}

// asUser returns the scene as a new user of its name sees it, who holds a token made through /oapi/v1.
func (s *scene) asUser() *scene {
	s.addUserAndClient()
	s.post("/oauthaccesstokens", s.parse(`{metadata: {name: $token}, clientName: $name, userName: $name, userUID: $uid, expiresIn: 600}`))
	user, endpoint := *s, *s.server
	user.server, endpoint.Token = &endpoint, s.values["token"]
	return &user
}

func (s *scene) checkMayRequestProject(op operation) {
	user := s.asUser()
	s.holds(op.ResponseType, user.get(op.at("")), success)

	const binding = "/clusterrolebindings/self-provisioners"
	groups := s.get(binding)["groupNames"]
	s.patch(binding, mergeType, s.parse(`groupNames: [nobody]`))
	defer s.patch(binding, mergeType, object{"groupNames": groups})
	user.expect(http.StatusForbidden, http.MethodGet, op.at(""), nil)
}

func (s *scene) checkRequestProject(op operation) {
	user := s.asUser()
	reply := user.ask(op.at(""), op.BodyType,
		`{kind: ProjectRequest, apiVersion: v1, metadata: {name: $name}, displayName: The shop, description: It sells}`)
	for _, got := range []object{reply, user.get("/projects/$name")} {
		s.holds("v1.Project", got, `{kind: Project, apiVersion: v1, status: {phase: Active}, metadata: {name: $name,
			annotations: {openshift.io/display-name: The shop, openshift.io/description: It sells}}}`)
	}
	s.holds("v1.RoleBinding", user.get("/namespaces/$name/rolebindings/admin"), `{userNames: [$name], roleRef: {name: admin}}`)
}

// review asks about reading a route, once a role allows that of the one named cart to a user and a group.
func (s *scene) review(op operation) func(route, more string) object {
	s.post(collection("roles"), s.parse(`{metadata: {name: $name}, rules: [{verbs: [get], resources: [routes], resourceNames: [cart]}]}`))
	s.post(collection("rolebindings"), s.parse(
		`{metadata: {name: $name}, roleRef: {name: $name, namespace: $project}, userNames: [$name], groupNames: [$name-team]}`))
	return func(route, more string) object {
		return s.ask(op.at(""), op.BodyType, `{kind: `+strings.TrimPrefix(op.BodyType, "v1.")+`, apiVersion: v1,
			namespace: $project, verb: get, resource: routes, resourceName: `+route+`, content: {kind: Route, apiVersion: v1}`+more+`}`)
	}
}

func (s *scene) checkSubjectReview(op operation) {
	const answer = `{kind: SubjectAccessReviewResponse, apiVersion: v1, namespace: $project, allowed: `
	ask := s.review(op)
	s.holds("", ask("cart", ", user: $name"), answer+`true}`)
	s.holds("", ask("cart", ", groups: [$name-team]"), answer+`true}`)
	s.holds("", ask("till", ", user: $name"), answer+`false}`)
	s.holds("", ask("cart", ", user: outsider"), answer+`false}`)
}

func (s *scene) checkResourceReview(op operation) {
	ask := s.review(op)
	allowed := ask("cart", "")
	s.holds("", allowed, `{kind: ResourceAccessReviewResponse, apiVersion: v1, namespace: $project}`)
	if !mentions(allowed["users"], s.values["name"]) || !mentions(allowed["groups"], s.expand("$name-team")) {
		s.t.Errorf("the user or the group is missing from %v", allowed)
	}
	if others := ask("till", ""); mentions(others, s.values["name"]) {
		s.t.Errorf("the role does not cover that route, but got %v", others)
	}
}

func pluralOf(op operation) string {
	return strings.Split(op.at(""), "/")[1]
}

// checkSecondClusterPolicy expects a refusal, as OpenShift gave: the right to create one comes from the one there is.
func (s *scene) checkSecondClusterPolicy(op operation) {
	plural := pluralOf(op)
	path, before := s.create(plural)
	s.holds("v1.Status", s.expect(http.StatusConflict, http.MethodPost, op.at(""), s.sample(plural, 0)), `reason: AlreadyExists`)
	s.includes(op.BodyType, s.get(path), before)
}

// checkDeleteClusterPolicy needs a server of its own, since it takes every right from all but the administrator.
func (s *scene) checkDeleteClusterPolicy(op operation) {
	s = newScene(s.t, servers.DecklogFor(s.t).Endpoint, s.proof)

	path, _ := s.create(pluralOf(op))
	s.holds(op.ResponseType, s.expect(http.StatusOK, http.MethodDelete, op.on(path), s.parse(`gracePeriodSeconds: 0`)), success)

	left, _ := s.get(path)[resources[pluralOf(op)].members].([]any)
	if len(left) != 1 {
		s.t.Errorf("the members that are left are %v, want only the administrator's", left)
	}
}
