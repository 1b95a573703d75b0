package authorization_test

import (
	"strings"
	"testing"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/rbac"
)

func TestRulesAreTranslated(t *testing.T) {
	root := newWorld(t)

	root.expect("ok", "POST roles", `{metadata: {name: old}, rules: [
		{verbs: [get], resources: [Pods, "resourcegroup:policy", policies]},
		{verbs: [list], apiGroups: [""], resources: [services], resourceNames: [a], attributeRestrictions: null}]}`)
	has(t, root.stored(rbac.Roles, "old"), "rules",
		`[{"apiGroups":["*"],"resources":["pods","policies","policybindings"],"verbs":["get"]},`+
			`{"apiGroups":[""],"resourceNames":["a"],"resources":["services"],"verbs":["list"]}]`)

	root.expect("ok", "POST clusterroles", `{metadata: {name: mixed}, rules: [
		{verbs: [get], resources: ["resourcegroup:allopenshift"], nonResourceURLs: [/healthz]}]}`)
	has(t, string(root.Get(events.Key{Resource: rbac.ClusterRoles, Name: "mixed"}).JSON),
		`[rules.0.resources.#(=="builds/log"),rules.1.nonResourceURLs,rules.1.apiGroups]`, `["builds/log",["/healthz"]]`)
	has(t, root.shown("clusterroles/mixed"), "rules.#.[resources,nonResourceURLs]", `[[["resourcegroup:allopenshift"],["/healthz"]]]`)

	for rule, want := range map[string]string{
		strings.Repeat(`{attributeRestrictions: {}},`, 65):     "422 rules",
		`{verbs: [get], resources: ["resourcegroup:nothing"]}`: "422 rules[0].resources[0]",
		`{verbs: [get], nonResourceURLs: [/healthz]}`:          "422 rules[0].nonResourceURLs",
		`{resources: [pods]}`:                                  "422 rules[0].verbs",
	} {
		root.expect(want, "POST roles", `{metadata: {name: bad}, rules: [`+rule+`]}`)
	}
}

func TestWritingBackWhatWasReadChangesNothing(t *testing.T) {
	root := newWorld(t)
	root.Must(root.Create(rbac.RoleBindings, "default", `{metadata: {name: mixed}, roleRef: {kind: ClusterRole, name: view}, subjects: [
		{kind: Group, name: g}, {kind: ServiceAccount, name: bot}, {kind: User, name: "system:serviceaccount:a:b"}]}`))
	before := root.Position

	for _, path := range []string{
		"clusterroles/admin", "clusterroles/cluster-admin", "clusterrolebindings/cluster-admins", "rolebindings/mixed",
		"clusterpolicies/default", "clusterpolicybindings/:default", "policybindings/:default",
	} {
		if root.expect("ok", "PUT "+path, root.shown(path)); root.Position != before {
			t.Fatalf("%s was changed to %s", path, root.Log[len(root.Log)-1].Body)
		}
	}
}

func TestAViewKeepsFieldOwners(t *testing.T) {
	root := newWorld(t)
	root.Must(root.Apply(events.Key{Resource: rbac.Roles, Namespace: "default", Name: "r"}, "chart",
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, labels: {a: b}}}`))

	root.expect("ok", "PATCH roles/r", `{"metadata":{"labels":{"c":"d"}}}`)
	has(t, root.stored(rbac.Roles, "r"), "metadata.[labels,managedFields.#.manager]", `[{"a":"b","c":"d"},["chart","test"]]`)
	has(t, root.shown("roles/r"), "metadata.managedFields", "")

	root.expect("409", "PUT roles/r", `metadata: {name: r, resourceVersion: "1"}`)
	root.expect("ok", "DELETE roles/r", "")
	has(t, root.shown("roles/r"), "kind", "")
}

func TestAViewIsNoWayToEscalate(t *testing.T) {
	owner := newWorld(t).login("owner")

	owner.expect("ok", "POST roles", `{metadata: {name: r}, rules: [{verbs: [get], apiGroups: [""], resources: [secrets]}]}`)
	owner.expect("403", "PATCH roles/r", `{"rules":[{"verbs":["get"],"resources":["secrets"]}]}`)
	owner.expect("403", "POST rolebindings", `{metadata: {name: b}, roleRef: {name: cluster-admin}, userNames: [owner]}`)
	owner.expect("ok", "POST rolebindings", `{metadata: {name: b}, roleRef: {name: r, namespace: default}, userNames: [x]}`)
	owner.expect("403", "POST clusterrolebindings", `{metadata: {name: b}, roleRef: {name: view}, userNames: [x]}`)
}

func TestSubjectsInBothForms(t *testing.T) {
	root := newWorld(t)

	root.expect("ok", "POST rolebindings", `{metadata: {name: b}, roleRef: {name: view},
		userNames: [ann, "system:admin", "system:serviceaccount:ci:bot"], groupNames: [crew, "system:authenticated"]}`)
	has(t, root.shown("rolebindings/b"), "subjects.#.kind", `["User","SystemUser","ServiceAccount","Group","SystemGroup"]`)
	has(t, root.stored(rbac.RoleBindings, "b"), "[roleRef.kind,subjects.#.kind,subjects.2.[namespace,name]]",
		`["ClusterRole",["User","User","ServiceAccount","Group","Group"],["ci","bot"]]`)

	const head = `metadata: {name: b}, roleRef: {name: view}, `

	for _, step := range []struct {
		line, body, want string
		warnings         int
	}{
		{"PUT", `{` + head + `subjects: [{kind: ServiceAccount, name: bot}]}`, `[["system:serviceaccount:default:bot"],null]`, 0},
		{"PUT", `{` + head + `groupNames: [g], subjects: [{kind: User, name: ignored}]}`, `[null,["g"]]`, 1},
		{"PATCH", `{"subjects":[{"kind":"SystemUser","name":"a:b"}]}`, `[["a:b"],null]`, 0},
		{"PATCH", `{"userNames":["c"]}`, `[["c"],null]`, 0},
		{"PATCH", `{"userNames":[]}`, `[null,null]`, 0},
	} {
		if result := root.expect("ok", step.line+" rolebindings/b", step.body); len(result.Warnings) != step.warnings {
			t.Errorf("%s warned %q", step.body, result.Warnings)
		}

		has(t, root.shown("rolebindings/b"), "[userNames,groupNames]", step.want)
	}
}

func TestBindingsThatAreRefused(t *testing.T) {
	root := newWorld(t)

	root.expect("404", "POST rolebindings", `{metadata: {name: b}, roleRef: {name: missing}}`)
	root.expect("404", "POST rolebindings", `{metadata: {name: b}, roleRef: {name: view, namespace: default}}`)
	root.expect("422 roleRef.name", "POST rolebindings", `{metadata: {name: b}}`)
	root.expect("422 roleRef.namespace", "POST rolebindings", `{metadata: {name: b}, roleRef: {name: r, namespace: argocd}}`)
	root.expect("422 roleRef.namespace", "POST clusterrolebindings", `{metadata: {name: b}, roleRef: {name: r, namespace: default}}`)
	root.expect("422 subjects[0].kind", "POST rolebindings", `{metadata: {name: b}, roleRef: {name: view}, subjects: [{kind: Pod, name: p}]}`)
	root.expect("422 subjects[0].namespace", "POST clusterrolebindings",
		`{metadata: {name: b}, roleRef: {name: view}, subjects: [{kind: ServiceAccount, name: bot}]}`)
	root.expect("422 roleRef", "PATCH rolebindings/owner", `{"roleRef":{"name":"view"}}`)
	root.expect("409", "POST rolebindings", `{metadata: {name: owner}, roleRef: {name: view}}`)
}
