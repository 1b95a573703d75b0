package authorization_test

import "testing"

func TestSubjectAccessReviews(t *testing.T) {
	root := newWorld(t)
	owner, outsider, scoped := root.login("owner"), root.login("outsider"), root.login("owner", "user:check-access")

	const (
		local, cluster = "POST localsubjectaccessreviews", "POST subjectaccessreviews"
		secrets        = "verb: get, resource: secrets"
	)

	for _, test := range []struct {
		as               client
		line, body, want string
	}{
		{owner, local, secrets, `["default",true]`},
		{owner, cluster, secrets + ", namespace: default", `["default",true]`},
		{owner, cluster, secrets, `[false]`},
		{outsider, local, secrets, `["default",false]`},
		{scoped, local, secrets, `["default",false]`},
		{scoped, local, secrets + ", scopes: []", `["default",true]`},
		{root, local, secrets + ", user: outsider", `["default",false]`},
		{root, cluster, secrets + ", groups: ['system:cluster-admins']", `[true]`},
		{owner, local, "verb: create, resource: serviceaccounts/token, user: owner", `["default",true]`},
		{owner, local, "verb: create, resource: RoleBindings", `["default",true]`},
		{owner, cluster, "verb: delete, resource: projects, resourceName: default", `[true]`},
		{owner, cluster, "verb: get, isNonResourceURL: true, path: /apis", `[true]`},
	} {
		reply := string(test.as.expect("ok", test.line, "{"+test.body+"}").Preview)
		has(t, reply, "kind", "SubjectAccessReviewResponse")
		has(t, reply, "[namespace,allowed]", test.want)
	}

	outsider.expect("403", local, "{"+secrets+", user: owner}")
	outsider.expect("403", local, "{"+secrets+", groups: [crew]}")
	owner.expect("403", cluster, "{"+secrets+", namespace: default, user: outsider}")
	root.login("owner", "user:info").expect("403", local, "{"+secrets+"}")
	owner.expect("422 verb resource", local, "{}")
	owner.expect("422 namespace", local, "{"+secrets+", namespace: argocd}")
}

func TestWhoCan(t *testing.T) {
	root := newWorld(t)
	owner := root.login("owner")

	has(t, string(owner.expect("ok", "POST localresourceaccessreviews", "{verb: get, resource: secrets}").Preview),
		"[kind,namespace,users,groups]", `["ResourceAccessReviewResponse","default",["admin","owner"],["system:cluster-admins"]]`)
	has(t, string(root.expect("ok", "POST resourceaccessreviews", "{verb: get, resource: secrets}").Preview), "users", `["admin"]`)

	owner.expect("403", "POST resourceaccessreviews", "{verb: get, resource: secrets, namespace: default}")
	owner.expect("422 resourceName", "POST localresourceaccessreviews", "{verb: get, resource: namespaces, resourceName: argocd}")
}

func TestRulesReviews(t *testing.T) {
	root := newWorld(t)
	outsider := root.login("outsider")

	const onSecrets = `status.rules.#(resources.#(=="secrets"))#.verbs.0`

	has(t, string(root.login("owner").expect("ok", "POST selfsubjectrulesreviews", "{}").Preview), onSecrets, `["get"]`)
	has(t, string(outsider.expect("ok", "POST selfsubjectrulesreviews", "{}").Preview), onSecrets, `[]`)
	has(t, string(root.expect("ok", "POST subjectrulesreviews", "spec: {user: owner}").Preview), onSecrets, `["get"]`)
	has(t, string(root.expect("ok", "POST subjectrulesreviews", "spec: {user: owner, scopes: ['user:info']}").Preview), onSecrets, `[]`)

	root.expect("422 spec.user", "POST subjectrulesreviews", "{}")
	outsider.expect("403", "POST subjectrulesreviews", "spec: {user: owner}")
}
