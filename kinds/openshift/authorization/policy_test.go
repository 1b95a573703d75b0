package authorization_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
)

func entry(name, verb string) string {
	return fmt.Sprintf(`{name: %s, role: {rules: [{verbs: [%s], apiGroups: [""], resources: [configmaps]}]}}`, name, verb)
}

func policyOf(entries string) string { return `{metadata: {name: default}, roles: [` + entries + `]}` }

func TestAPolicyWriteIsADiffInOneCommand(t *testing.T) {
	root := newWorld(t)
	root.expect("404", "PUT policies/default", policyOf(entry("a", "get")))
	root.expect("ok", "POST policies", `{metadata: {name: any}, roles: [`+entry("a", "get")+","+entry("b", "get")+","+entry("c", "get")+`]}`)
	root.expect("409", "POST policies", `{metadata: {name: other}, roles: [`+entry("z", "get")+`]}`)

	before := len(root.Log)
	root.expect("422 rules[0].verbs", "PUT policies/default", policyOf(entry("a", "list")+","+entry("z", "")))
	root.expect("ok", "PUT policies/default", policyOf(entry("a", "get")+","+entry("b", "list")+","+entry("d", "get")))

	got := make([]string, 0, len(root.Log)-before)
	for _, event := range root.Log[before:] {
		got = append(got, fmt.Sprint(event.Type, " ", event.Name, " ", event.Last))
	}

	if diff := cmp.Diff([]string{"Replaced b false", "Created d false", "Deleted c true"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}

	has(t, root.shown("policies/default"), "roles.#.[name,role.rules.0.verbs.0]", `[["a","get"],["b","list"],["d","get"]]`)

	root.expect("ok", "DELETE policies/default", "")
	has(t, root.shown("roles/a")+root.shown("policies/default"), "kind", "")
}

func TestAStaleCopyOfAPolicyUndoesNothing(t *testing.T) {
	root := newWorld(t)
	root.expect("ok", "POST policies", policyOf(entry("a", "get")+","+entry("b", "get")))
	stale := root.shown("policies/default")

	root.expect("ok", "DELETE roles/a", "")
	root.expect("409", "PUT policies/default", stale)

	stale = root.shown("policies/default")
	root.expect("ok", "POST roles", `metadata: {name: c}`)
	root.expect("409", "PUT policies/default", stale)

	// A copy does restore a policy that is gone.
	root.expect("ok", "DELETE policies/default", "")
	root.expect("ok", "POST policies", `{roles: [{name: b, role: {metadata: {resourceVersion: "7"}}}]}`)
}

func TestBindingsAreGroupedByWhereTheirRolesAre(t *testing.T) {
	root := newWorld(t)
	root.expect("ok", "POST roles", `metadata: {name: r}`)
	root.expect("ok", "POST policybindings",
		`{policyRef: {namespace: default}, roleBindings: [{name: b, roleBinding: {roleRef: {name: r, namespace: default}, userNames: [x]}}]}`)
	root.Must(root.Create("namespaces", "", "metadata: {name: 1st}"))

	for _, role := range []string{"Role", "ClusterRole"} {
		root.Must(root.Create(rbac.RoleBindings, "1st", `{metadata: {generateName: b-}, roleRef: {kind: `+role+`, name: view}}`))
	}

	kind, _ := root.target("policybindings")

	var got []string
	for record := range kind.View(kinds.ReadAs(&kinds.Subject{}, root)).Scan(kinds.Query{}) {
		got = append(got, record.Key.Namespace+" "+record.Key.Name+" "+record.Get("policyRef.namespace").Str)
	}

	want := []string{
		"1st 1st:default 1st", "1st :default ", "default :default ", "default default:default default",
		"openshift openshift:default openshift",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}

	root.expect("ok", "DELETE policybindings/default:default", "")
	has(t, root.shown("policybindings/:default"), "roleBindings.#.name", `["owner"]`)
	has(t, root.shown("rolebindings/b"), "kind", "")
}

func TestPoliciesThatAreRefused(t *testing.T) {
	root := newWorld(t)

	root.expect("422 roles[1].name", "POST policies", policyOf(entry("a", "get")+","+entry("a", "list")))
	root.expect("422 roles[0].name", "POST policies", policyOf(`{role: {}}`))
	root.expect("422 roles[0].role.metadata.name", "POST policies", policyOf(`{name: a, role: {metadata: {name: b}}}`))
	root.expect("422 roles[0].role.metadata.namespace", "POST policies", policyOf(`{name: a, role: {metadata: {namespace: argocd}}}`))
	root.expect("422 policyRef.namespace", "POST policybindings", `policyRef: {namespace: argocd}`)
	root.expect("422 policyRef.namespace", "PATCH policybindings/:default", `{"policyRef":{"namespace":"default"}}`)
	root.expect("422 roleBindings[0].roleBinding.roleRef.namespace", "POST policybindings",
		`{policyRef: {namespace: default}, roleBindings: [{name: b, roleBinding: {roleRef: {name: view}}}]}`)
}

func TestEachMemberOfAPolicyIsAuthorized(t *testing.T) {
	root := newWorld(t)
	root.expect("ok", "POST policies", policyOf(entry("a", "get")+","+entry("b", "get")))
	root.expect("ok", "POST clusterroles", `{metadata: {name: clerk}, rules: [
		{verbs: ["*"], resources: [policies]}, {verbs: [update], resources: [roles], resourceNames: [a]},
		{verbs: [get, list], resources: [configmaps]}]}`)
	root.expect("ok", "POST rolebindings", `{metadata: {name: clerk}, roleRef: {name: clerk}, userNames: [clerk]}`)

	clerk := root.login("clerk")
	clerk.expect("ok", "PUT policies/default", policyOf(entry("a", "list")+","+entry("b", "get")))

	for _, entries := range []string{
		entry("a", "list") + "," + entry("b", "list"),
		entry("a", "list"),
		entry("a", "list") + "," + entry("b", "get") + "," + entry("c", "get"),
		entry("a", "delete") + "," + entry("b", "get"),
	} {
		clerk.expect("403", "PUT policies/default", policyOf(entries))
	}

	clerk.expect("403", "DELETE policies/default", "")
}

func TestDeletingTheClustersPoliciesLeavesTheAdministratorIn(t *testing.T) {
	root := newWorld(t)
	root.expect("ok", "DELETE clusterpolicybindings/:default", "")
	root.expect("ok", "DELETE clusterpolicies/default", "")

	has(t, root.shown("clusterpolicybindings/:default"), "roleBindings.#.name", `["cluster-admins"]`)
	has(t, root.shown("clusterpolicies/default"), "roles.#.name", `["cluster-admin"]`)
	root.expect("ok", "POST clusterroles", `metadata: {name: mended}`)
}
