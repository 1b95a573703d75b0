package rbac_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/engine"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/projections/enginetest"
)

type world struct{ *enginetest.World }

func newWorld(t *testing.T) world {
	t.Helper()

	return world{enginetest.New(t, catalog.New())}
}

func binding(role, user string) string {
	return fmt.Sprintf(`{metadata: {generateName: b-}, roleRef: {kind: ClusterRole, name: %s}, subjects: [{kind: User, name: %s}]}`, role, user)
}

func role(name, verbs, group, resources string) string {
	return fmt.Sprintf(`{metadata: {name: %s}, rules: [{verbs: [%s], apiGroups: [%q], resources: [%s]}]}`, name, verbs, group, resources)
}

func create(as *events.Credential, resource, namespace, body string) events.Command {
	return events.Command{
		Credential: as, Action: events.Create, Target: events.Key{Resource: resource, Namespace: namespace},
		MediaType: document.YAML, Payload: []byte(body),
	}
}

func (w world) allows(t *testing.T, as *events.Credential, access kinds.Access) bool {
	t.Helper()

	subject, err := rbac.Identify(w, as, time.Now())
	if err != nil {
		t.Fatal(err)
	}

	return rbac.Allows(kinds.ReadAs(subject, w), access)
}

func TestNobodyGrantsWhatTheyDoNotHold(t *testing.T) {
	w := newWorld(t)
	owner, steward, root := w.Login("owner"), w.Login("steward"), w.Login("admin", "'role:admin:default:!'")

	w.Must(w.Create(rbac.RoleBindings, "default", binding("admin", "owner")))
	w.Must(w.Create(rbac.ClusterRoles, "", role("steward", "create, patch", "rbac.authorization.k8s.io", "clusterroles")))
	w.Must(w.Create(rbac.ClusterRoleBindings, "", binding("steward", "steward")))
	w.Must(w.Create(rbac.ClusterRoles, "", role("mighty", "'*'", "", "'*'")))
	w.Must(w.Create(rbac.RoleBindings, "default",
		`{metadata: {name: mighty}, roleRef: {kind: ClusterRole, name: mighty}, subjects: [{kind: User, name: other}]}`))

	patch := func(as *events.Credential, key events.Key, body string) events.Command {
		return events.Command{Credential: as, Action: events.Patch, Target: key, MediaType: string(types.MergePatchType), Payload: []byte(body)}
	}

	for name, test := range map[string]struct {
		command events.Command
		code    int32
	}{
		"a role within one's own":    {create(owner, rbac.Roles, "default", role("a", "get", "", "secrets")), 0},
		"a role with a wildcard":     {create(owner, rbac.Roles, "default", role("b", "'*'", "", "secrets")), 403},
		"a role on another resource": {create(owner, rbac.Roles, "default", role("c", "update", "", "namespaces")), 403},
		"binding a lesser role":      {create(owner, rbac.RoleBindings, "default", binding("edit", "x")), 0},
		"binding one's own role":     {create(owner, rbac.RoleBindings, "default", binding("admin", "x")), 0},
		"binding a greater role":     {create(owner, rbac.RoleBindings, "default", binding("cluster-admin", "owner")), 403},
		"binding a role to come":     {create(owner, rbac.RoleBindings, "default", binding("later", "owner")), 404},
		"binding elsewhere":          {create(owner, rbac.RoleBindings, "argocd", binding("view", "owner")), 403},
		"joining a greater binding": {patch(owner, events.Key{Resource: rbac.RoleBindings, Namespace: "default", Name: "mighty"},
			`{"subjects":[{"kind":"User","name":"owner"}]}`), 403},
		"aggregating": {create(steward, rbac.ClusterRoles, "", `{metadata: {name: d}, aggregationRule: {clusterRoleSelectors: [{}]}}`), 403},
		"labelling a greater role for aggregation": {patch(steward, events.Key{Resource: rbac.ClusterRoles, Name: "mighty"},
			`{"metadata":{"labels":{"rbac.authorization.k8s.io/aggregate-to-view":"true"}}}`), 403},
		"within a token's scope": {create(root, rbac.RoleBindings, "default", binding("edit", "x")), 0},
		"beyond a token's scope": {create(root, rbac.RoleBindings, "default", binding("cluster-admin", "x")), 403},
	} {
		var code int32
		if result := w.Do(test.command); result.Refusal != nil {
			code = result.Refusal.Code
		}

		if code != test.code {
			t.Errorf("%s: got %d, want %d", name, code, test.code)
		}
	}
}

func TestScopesOnlyNarrow(t *testing.T) {
	w := newWorld(t)
	in := func(namespace, verb, resource string) kinds.Access {
		return kinds.Access{Verb: verb, Resource: resource, Namespace: namespace}
	}
	self := kinds.Access{Verb: "get", Group: "user.openshift.io", Resource: "users", Name: "~"}

	for _, test := range []struct {
		user, scope string
		access      kinds.Access
		want        bool
	}{
		{"admin", "user:full", in("default", "get", "secrets"), true},
		{"admin", "user:info", self, true},
		{"admin", "user:info", kinds.Access{Verb: "get", Path: "/apis"}, true},
		{"admin", "user:info", in("default", "get", "configmaps"), false},
		{"admin", "user:check-access", self, false},
		{"admin", "role:edit:default", in("default", "create", "configmaps"), true},
		{"admin", "role:edit:default", in("argocd", "create", "configmaps"), false},
		{"admin", "role:edit:default", in("", "list", "configmaps"), false},
		{"admin", "role:view:*", in("", "list", "configmaps"), true},
		{"admin", "role:edit:default", in("default", "get", "secrets"), false},
		{"admin", "role:edit:default", in("default", "impersonate", "serviceaccounts"), false},
		{"admin", "role:edit:default:!", in("default", "get", "secrets"), true},
		{"admin", "role:missing:default", in("default", "get", "configmaps"), false},
		{"outsider", "role:cluster-admin:*:!", in("default", "get", "configmaps"), false},
	} {
		if got := w.allows(t, w.Login(test.user, "'"+test.scope+"'"), test.access); got != test.want {
			t.Errorf("%s with %s: %+v gave %t", test.user, test.scope, test.access, got)
		}
	}
}

func TestRulesMatchAsKubernetesRulesDo(t *testing.T) {
	w := newWorld(t)
	member := w.Login("member")

	w.Must(w.Create(rbac.ClusterRoles, "", `
metadata: {name: a, labels: {ring: a}}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {ring: b}}]}
rules:
- {verbs: [get, list], apiGroups: [""], resources: [secrets], resourceNames: [mine]}
- {verbs: [update], apiGroups: ["*"], resources: ["*/scale"]}
- {verbs: [get], nonResourceURLs: [/logs/*, /exact]}`))
	w.Must(w.Create(rbac.ClusterRoles, "", `
metadata: {name: b, labels: {ring: b}}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {ring: a}}]}
rules: [{verbs: [get], apiGroups: [""], resources: [services]}]`))
	w.Must(w.Create(rbac.ClusterRoleBindings, "", binding("a", "member")))

	for access, want := range map[kinds.Access]bool{
		{Verb: "get", Resource: "secrets", Name: "mine"}:                               true,
		{Verb: "get", Resource: "secrets", Name: "yours"}:                              false,
		{Verb: "list", Resource: "secrets"}:                                            false,
		{Verb: "get", Group: "apps", Resource: "secrets", Name: "mine"}:                false,
		{Verb: "update", Group: "apps", Resource: "deployments", Subresource: "scale"}: true,
		{Verb: "update", Group: "apps", Resource: "deployments"}:                       false,
		{Verb: "get", Resource: "services"}:                                            true,
		{Verb: "get", Resource: "services", Subresource: "status"}:                     false,
		{Verb: "get", Path: "/logs/today"}:                                             true,
		{Verb: "get", Path: "/exact/not"}:                                              false,
	} {
		if got := w.allows(t, member, access); got != want {
			t.Errorf("%+v gave %t", access, got)
		}
	}
}

func TestNoStoredNameCanPassForAnother(t *testing.T) {
	w := newWorld(t)

	for resource, bodies := range map[string][]string{
		rbac.Users: {
			`metadata: {name: "system:admin"}`, `metadata: {name: "~"}`, `metadata: {name: " admin"}`, `metadata: {name: "ad\u200bmin"}`,
			`{metadata: {name: a}, groups: ["system:cluster-admins"]}`,
		},
		rbac.Groups: {`metadata: {name: "system:cluster-admins"}`},
	} {
		for _, body := range bodies {
			if err := w.Create(resource, "", body).Err; !apierrors.IsInvalid(err) {
				t.Errorf("%s gave %v", body, err)
			}
		}
	}
}

func TestAFinalizerKeepsNoRightAlive(t *testing.T) {
	read := kinds.Access{Verb: "get", Resource: "secrets", Namespace: "default"}

	for _, key := range []events.Key{
		{Resource: rbac.Groups, Name: "crew"},
		{Resource: rbac.ClusterRoles, Name: "peek"},
		{Resource: rbac.RoleBindings, Namespace: "default", Name: "crew"},
	} {
		w := newWorld(t)
		member := w.Login("member")

		w.Must(w.Create(rbac.Groups, "", `{metadata: {name: crew}, users: [member]}`))
		w.Must(w.Create(rbac.ClusterRoles, "", role("peek", "get", "", "secrets")))
		w.Must(w.Create(rbac.RoleBindings, "default",
			`{metadata: {name: crew}, roleRef: {kind: ClusterRole, name: peek}, subjects: [{kind: Group, name: crew}]}`))
		w.Must(w.Patch(key, `{"metadata":{"finalizers":["example.com/hold"]}}`))

		before := w.allows(t, member, read)
		w.Must(w.Delete(key))

		if !before || w.Get(key) == nil || w.allows(t, member, read) {
			t.Errorf("deleting %v did not end the access that it gave", key)
		}

		if _, groups := rbac.WhoCan(w, read); key.Resource != rbac.Groups && slices.Contains(groups, "crew") {
			t.Errorf("after deleting %v, the groups that can are %v", key, groups)
		}
	}
}

func TestADecisionDoesNotOutliveTheRightsThatItReliedOn(t *testing.T) {
	w := newWorld(t)
	member := w.Login("member")
	granted := w.Must(w.Create(rbac.RoleBindings, "default", binding("edit", "member")))

	command := enginetest.Issue(create(member, "configmaps", "default", "metadata: {name: a}"))

	early := engine.Decide(w.Registry, command, w.Snapshot)
	if len(early.Events) != 1 || early.Events[0].Actor.Name != "member" {
		t.Fatalf("decided %+v", early)
	}

	w.Must(w.Delete(events.Key{Resource: rbac.RoleBindings, Namespace: "default", Name: granted.GetName()}))

	if again := engine.Decide(w.Registry, command, w.Snapshot); early.Holds(w.Snapshot) || again.Outcome.Refusal.Code != 403 {
		t.Errorf("after the revocation: %+v", again.Outcome)
	}
}

func TestClientsCannotSendWhatOnlyDecklogMay(t *testing.T) {
	w := newWorld(t)
	patcher := w.Login("patcher")
	w.Must(w.Create(rbac.ClusterRoles, "", role("patcher", "patch", "", "configmaps")))
	w.Must(w.Create(rbac.ClusterRoleBindings, "", binding("patcher", "patcher")))

	for _, action := range []events.Action{events.Bootstrap, events.Collect, oauth.Enrol} {
		command := events.Command{Credential: w.Login("admin"), Action: action, Target: events.Key{Resource: rbac.AccessTokens}}
		if err := w.Do(command).Err; !apierrors.IsMethodNotSupported(err) {
			t.Errorf("%s gave %v", action, err)
		}
	}

	if err := w.Do(events.Command{
		Credential: patcher, Action: events.Patch, Target: events.Key{Resource: "configmaps", Namespace: "default", Name: "a"},
		MediaType: string(types.ApplyYAMLPatchType), Payload: []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"),
	}).Err; !apierrors.IsForbidden(err) {
		t.Errorf("creating by apply, with only the right to patch, gave %v", err)
	}
}
