package authorization_test

import (
	"testing"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/rbac"
)

const restrictedRole = `{metadata: {name: r}, rules: [
	{verbs: ["*"], resources: ["*"], attributeRestrictions: {kind: IsPersonalSubjectAccessReview}},
	{verbs: [get], apiGroups: [""], resources: [services]},
	{verbs: [get], resources: [secrets], attributeRestrictions: {kind: IsPersonalSubjectAccessReview}},
	{verbs: [create], resources: [subjectaccessreviews], attributeRestrictions: other}]}`

func TestARestrictedRuleGrantsOnlyReviewsOfOneself(t *testing.T) {
	root := newWorld(t)
	root.Must(root.Delete(events.Key{Resource: rbac.ClusterRoleBindings, Name: "basic-users"}))

	const question = `verb: get, resource: secrets`

	ann := root.login("ann")
	ann.expect("403", "POST localsubjectaccessreviews", `{`+question+`}`)

	if warnings := root.expect("ok", "POST roles", restrictedRole).Warnings; len(warnings) != 2 {
		t.Errorf("got the warnings %q, want one for each rule that grants nothing", warnings)
	}

	root.expect("ok", "POST rolebindings", `{metadata: {name: b}, roleRef: {name: r, namespace: default}, userNames: [ann]}`)

	has(t, string(ann.expect("ok", "POST localsubjectaccessreviews", `{`+question+`}`).Preview), "allowed", "false")
	ann.expect("403", "POST localsubjectaccessreviews", `{user: owner, `+question+`}`)
	ann.expect("403", "POST subjectaccessreviews", `{`+question+`}`)
	has(t, root.stored(rbac.Roles, "r"), "rules.#.resources", `[["selfsubjectaccessreviews"],["services"]]`)
}

func TestARestrictedRuleIsShownWhileTheRoleHasWhatItGrants(t *testing.T) {
	root, key := newWorld(t), events.Key{Resource: rbac.Roles, Namespace: "default", Name: "r"}
	root.expect("ok", "POST roles", restrictedRole)

	const (
		outline  = "rules.#.[resources.0,attributeRestrictions]"
		personal = `{"kind":"IsPersonalSubjectAccessReview"}`
		inert    = `["secrets",` + personal + `],["subjectaccessreviews","other"]`
		pods     = `{"verbs":["get"],"apiGroups":[""],"resources":["pods"]}`
	)

	has(t, root.shown("roles/r"), outline, `[["*",`+personal+`],["services",null],`+inert+`]`)
	has(t, root.shown("roles/r"), "metadata.annotations", "")

	before := root.Position
	if root.expect("ok", "PUT roles/r", root.shown("roles/r")); root.Position != before {
		t.Errorf("writing it back made it %s", root.stored(rbac.Roles, "r"))
	}

	root.Must(root.Replace(key, `{metadata: {name: r}, rules: [`+pods+`,
		{verbs: [create], apiGroups: [authorization.k8s.io], resources: [selfsubjectaccessreviews]}]}`))
	has(t, root.shown("roles/r"), outline, `[["pods",null],["*",`+personal+`],`+inert+`]`)

	root.Must(root.Patch(key, `{"rules":[`+pods+`]}`))
	has(t, root.shown("roles/r"), outline, `[["pods",null],`+inert+`]`)

	for _, forged := range []string{`[`, `[{\"at\":-9,\"rule\":{\"verbs\":[\"*\"],\"resources\":[\"*\"]}}]`} {
		root.Must(root.Patch(key, `{"metadata":{"annotations":{"decklog/openshift-rules":"`+forged+`"}}}`))
		has(t, root.shown("roles/r"), outline, `[["pods",null]]`)
	}
}

func TestAProjectsAdminWritesLegacyRulesForTheGroupsThatServeThem(t *testing.T) {
	root := newWorld(t)

	post := func(author client, name, resources string) error {
		_, key := author.target("roles")

		return author.Do(events.Command{
			Credential: author.credential, Legacy: true, Action: events.Create, Target: key, MediaType: document.YAML,
			Payload: []byte(`{apiVersion: v1, metadata: {name: ` + name + `}, rules: [{verbs: [get], resources: [` + resources + `]}]}`),
		}).Err
	}

	owner := root.login("owner")

	for name, author := range map[string]client{"narrow": owner, "wide": root} {
		if err := post(author, name, "pods, deploymentconfigs/scale, services"); err != nil {
			t.Fatal(err)
		}
	}

	has(t, root.stored(rbac.Roles, "narrow"), "rules.#.[apiGroups,resources]",
		`[[[""],["pods","services"]],[["apps.openshift.io"],["deploymentconfigs/scale"]]]`)
	has(t, root.stored(rbac.Roles, "wide"), "rules.#.apiGroups", `[["*"]]`)

	for _, resources := range []string{`"*"`, "users"} {
		if post(owner, "greedy", resources) == nil {
			t.Errorf("the project's admin granted %s", resources)
		}
	}
}
