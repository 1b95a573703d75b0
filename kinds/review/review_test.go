package review_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/projections/enginetest"
)

const (
	selfReviews  = "selfsubjectreviews.authentication.k8s.io"
	tokenReviews = "tokenreviews.authentication.k8s.io"
	selfAccess   = "selfsubjectaccessreviews.authorization.k8s.io"
	selfRules    = "selfsubjectrulesreviews.authorization.k8s.io"
	anyAccess    = "subjectaccessreviews.authorization.k8s.io"
	localAccess  = "localsubjectaccessreviews.authorization.k8s.io"
)

// world has a user "owner" who is admin of "default", and a group "crew" that may view it.
type world struct {
	*enginetest.World

	t           *testing.T
	root, owner *events.Credential
}

func newWorld(t *testing.T) *world {
	t.Helper()

	w := &world{World: enginetest.New(t, catalog.New()), t: t}
	w.root, w.owner = w.LoginWith("root-token", "admin"), w.LoginWith("owner-token", "owner")
	w.Must(w.Create(rbac.Groups, "", `{metadata: {name: crew}, users: [sailor]}`))
	w.bind("admin", "User", "owner")
	w.bind("view", "Group", "crew")

	return w
}

func (w *world) bind(role, kind, name string) {
	w.Must(w.Create(rbac.RoleBindings, "default", fmt.Sprintf(
		`{metadata: {name: %s}, roleRef: {kind: ClusterRole, name: %s}, subjects: [{kind: %s, name: %s}]}`, name, role, kind, name)))
}

// ask returns the value at a path of the answer, or the status code and the fields of a refusal.
func (w *world) ask(as *events.Credential, resource, body, path string) string {
	w.t.Helper()

	target, before := events.Key{Resource: resource}, w.Position
	if resource == localAccess {
		target.Namespace = "default"
	}

	result := w.Do(events.Command{
		Credential: as, Action: events.Create, Target: target, MediaType: document.YAML, Payload: []byte(body),
	})
	if w.Position != before {
		w.t.Errorf("%s wrote to the log", resource)
	}

	if result.Refusal == nil {
		return gjson.GetBytes(result.Preview, path).String()
	}

	words := []string{strconv.Itoa(int(result.Refusal.Code))}

	if details := result.Refusal.Details; details != nil {
		for _, cause := range details.Causes {
			words = append(words, cause.Field)
		}
	}

	return strings.Join(words, " ")
}

func TestIdentity(t *testing.T) {
	w := newWorld(t)
	w.Must(w.Delete(events.Key{Resource: rbac.AccessTokens, Name: w.LoginWith("revoked", "owner").Token}))
	w.LoginWith("scoped", "owner", "user:info")

	const holder = "[status.authenticated,status.user.username,status.user.extra.*,status.error]"

	for name, test := range map[string]struct{ got, want string }{
		"oneself": {w.ask(w.owner, selfReviews, "{}", "[kind,status.userInfo.username]"), `["SelfSubjectReview","owner"]`},
		"impersonated": {
			w.ask(&events.Credential{Token: w.root.Token, As: "sailor"}, selfReviews, "{}", "status.userInfo.[username,groups.0]"),
			`["sailor","crew"]`,
		},
		"a live token":     {w.ask(w.root, tokenReviews, "spec: {token: scoped}", holder), `[true,"owner",["user:info"]]`},
		"a revoked token":  {w.ask(w.root, tokenReviews, "spec: {token: revoked}", holder), `["invalid bearer token"]`},
		"a token's hash":   {w.ask(w.root, tokenReviews, "spec: {token: "+w.owner.Token+"}", holder), `["invalid bearer token"]`},
		"another audience": {w.ask(w.root, tokenReviews, "spec: {token: scoped, audiences: [vault]}", "status.user"), `{}`},
		"never repeated":   {w.ask(w.root, tokenReviews, "spec: {token: scoped}", "spec.token"), ""},
		"no token":         {w.ask(w.root, tokenReviews, "{}", holder), "400"},
		"not an admin":     {w.ask(w.owner, tokenReviews, "spec: {token: scoped}", holder), "403"},
	} {
		if test.got != test.want {
			t.Errorf("%s: got %s, want %s", name, test.got, test.want)
		}
	}
}

func TestAccess(t *testing.T) {
	w := newWorld(t)
	w.bind("cluster-admin", "User", "local")
	local, scoped := w.LoginWith("local", "local"), w.LoginWith("scoped", "owner", "user:check-access", "'role:view:default'")

	about := func(who, what string) string { return "spec: {" + who + "resourceAttributes: {" + what + "}}" }

	const (
		getMaps   = "verb: get, resource: configmaps, namespace: default"
		writeMaps = "verb: create, resource: configmaps, namespace: default"
		projects  = "group: project.openshift.io, resource: projects, "
	)

	for name, test := range map[string]struct {
		as                   *events.Credential
		resource, body, want string
	}{
		"held":                      {w.owner, selfAccess, about("", writeMaps), "true"},
		"held elsewhere":            {w.owner, selfAccess, about("", "verb: get, resource: configmaps, namespace: argocd"), "false"},
		"within scope":              {scoped, selfAccess, about("", getMaps), "true"},
		"beyond scope":              {scoped, selfAccess, about("", writeMaps), "false"},
		"impersonated":              {&events.Credential{Token: w.root.Token, As: "sailor"}, selfAccess, about("", writeMaps), "false"},
		"a path":                    {w.owner, selfAccess, "spec: {nonResourceAttributes: {verb: get, path: /apis}}", "true"},
		"a path by a local binding": {local, selfAccess, "spec: {nonResourceAttributes: {verb: get, path: /metrics}}", "false"},

		"one's project by name":     {w.owner, selfAccess, about("", projects+"verb: delete, name: default"), "true"},
		"the current project":       {w.owner, selfAccess, about("", projects+"verb: delete, namespace: default"), "true"},
		"another from one's own":    {w.owner, selfAccess, about("", projects+"verb: delete, name: argocd, namespace: default"), "false"},
		"a new namespace":           {local, selfAccess, about("", "verb: create, resource: namespaces, namespace: default"), "false"},
		"a cluster-scoped kind":     {local, selfAccess, about("", "verb: get, group: user.openshift.io, resource: users, namespace: default"), "false"},
		"binding a cluster role":    {local, selfAccess, about("", "verb: bind, group: rbac.authorization.k8s.io, resource: clusterroles, namespace: default"), "true"},
		"groups are not looked up":  {w.root, anyAccess, about("user: sailor, ", getMaps), "false"},
		"a group that is given":     {w.root, anyAccess, about("groups: [crew], ", getMaps), "true"},
		"scopes that are given":     {w.root, anyAccess, about("user: owner, extra: {scopes.authorization.openshift.io: ['user:info']}, ", getMaps), "false"},
		"a local review":            {w.owner, localAccess, about("groups: [crew], ", getMaps), "true"},
		"a review of the cluster":   {w.owner, anyAccess, about("user: x, ", getMaps), "403"},
		"local, of another":         {w.owner, localAccess, about("user: x, ", "verb: get, namespace: argocd"), "422 spec.resourceAttributes.namespace"},
		"local, of another by name": {w.owner, localAccess, about("user: x, ", projects+"verb: get, name: argocd, namespace: default"), "422 spec.resourceAttributes.name"},
		"local, of a path":          {w.owner, localAccess, "spec: {user: x, nonResourceAttributes: {path: /}}", "422 spec.nonResourceAttributes"},

		"nothing asked":     {w.root, anyAccess, "{}", "422 spec.resourceAttributes spec.user"},
		"both asked":        {w.owner, selfAccess, about("nonResourceAttributes: {}, ", getMaps), "422 spec.nonResourceAttributes"},
		"a name":            {w.owner, selfAccess, "metadata: {name: x}\n" + about("", getMaps), "422 metadata"},
		"a uid":             {w.owner, selfAccess, "metadata: {uid: x}\n" + about("", getMaps), "true"},
		"an empty selector": {w.owner, selfAccess, about("", "labelSelector: {}"), "422 spec.resourceAttributes.labelSelector.requirements"},
		"a forged status":   {w.owner, selfAccess, "status: {allowed: true}\n" + about("", "verb: get, resource: secrets"), "false"},
	} {
		if got := w.ask(test.as, test.resource, test.body, "status.allowed"); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestRules(t *testing.T) {
	w := newWorld(t)
	scoped := w.LoginWith("scoped", "owner", "user:check-access", "'role:view:default'")

	verbs := func(as *events.Credential, namespace string) []string {
		return kinds.Strings(gjson.Parse(w.ask(as, selfRules, "spec: {namespace: "+namespace+"}",
			`status.resourceRules.#(resources.#(=="secrets"))#.verbs.0`)))
	}

	if diff := cmp.Diff([][]string{{"get"}, nil, nil},
		[][]string{verbs(w.owner, "default"), verbs(w.owner, "argocd"), verbs(scoped, "default")}); diff != "" {
		t.Errorf("the rules on secrets at home, elsewhere and under a scope (-want +got):\n%s", diff)
	}

	if got := w.ask(w.owner, selfRules, "spec: {namespace: default}", "status.nonResourceRules.0.nonResourceURLs.0"); got != "/api" {
		t.Errorf("the first path is %q", got)
	}

	if got := w.ask(w.owner, selfRules, "{}", "status"); got != "400" {
		t.Errorf("a review of no namespace gave %s", got)
	}
}
