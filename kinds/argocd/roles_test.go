package argocd_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/projections/enginetest"
)

var shop = argocd.ProjectKey(argocd.Namespace, "shop")

// roleWorld has the project shop, which is open to the namespace team-a and not to other. dana is in the group devs.
type roleWorld struct {
	*enginetest.World

	t    testing.TB
	dana *events.Credential
}

func newRoleWorld(tb testing.TB, roles ...string) *roleWorld {
	tb.Helper()

	w := &roleWorld{World: enginetest.New(tb, catalog.New()), t: tb}
	w.dana = w.Login("dana")

	w.Must(w.Create("namespaces", "", "metadata: {name: team-a}"))
	w.Must(w.Create("namespaces", "", "metadata: {name: other}"))
	w.Must(w.Create(rbac.Groups, "", "{metadata: {name: devs}, users: [dana]}"))
	w.Must(w.Create(argocd.Projects, argocd.Namespace,
		fmt.Sprintf(`{metadata: {name: shop}, spec: {sourceNamespaces: [team-a], roles: [%s]}}`, strings.Join(roles, ","))))

	return w
}

// shopRole takes each policy as "ACTION, OBJECT, EFFECT".
func shopRole(name, group string, policies ...string) string {
	lines := make([]string, len(policies))
	for i, policy := range policies {
		lines[i] = fmt.Sprintf(`"p, proj:shop:%s, applications, %s"`, name, policy)
	}

	return fmt.Sprintf(`{"name":%q,"groups":[%q],"policies":[%s]}`, name, group, strings.Join(lines, ","))
}

func (w *roleWorld) reader(as *events.Credential) kinds.Reader {
	w.t.Helper()

	subject, err := rbac.Identify(w, as, time.Now())
	if err != nil {
		w.t.Fatal(err)
	}

	return kinds.ReadAs(subject, w)
}

// may takes "VERB PROJECT NAMESPACE NAME".
func (w *roleWorld) may(as *events.Credential, question string) bool {
	w.t.Helper()

	words := strings.Fields(question)
	key := events.Key{Resource: argocd.Applications, Namespace: words[2], Name: words[3]}

	return argocd.Authorize(w.reader(as), words[0], key, words[1]) == nil
}

func (w *roleWorld) expect(as *events.Credential, answers map[string]bool) {
	w.t.Helper()

	for question, want := range answers {
		if w.may(as, question) != want {
			w.t.Errorf("%s: allowed = %t", question, !want)
		}
	}
}

func (w *roleWorld) setSpec(as *events.Credential, spec string) enginetest.Result {
	return w.Do(events.Command{
		Credential: as, Action: events.Patch, Target: shop, MediaType: string(types.MergePatchType),
		Payload: []byte(`{"spec":{` + spec + `}}`),
	})
}

func TestRolesGrantWhatTheirPoliciesSay(t *testing.T) {
	w := newRoleWorld(t,
		shopRole("dev", "devs", "get, shop/*, allow", "*, shop/web-*, allow", "sync, shop/team-a/api, allow",
			"create, shop/other/*, allow", "update, shop/argocd/db, allow"),
		shopRole("careful", `"devs"`, "delete, shop/*-prod, deny"),
		shopRole("ops", "ops", "*, shop/*, allow"))

	w.expect(w.dana, map[string]bool{
		"get shop argocd db": true, "list shop argocd db": true, "get shop team-a db": true, "get shop other db": false,
		"get default argocd db": false, "get missing argocd db": false, "history shop argocd web-1": false,
		"sync shop argocd db": false, "sync shop argocd web-1": true, "override shop argocd web-1": true,
		"sync shop team-a web-1": false, "sync shop team-a api": true, "sync shop argocd api": false,
		"delete shop argocd web-1": true, "delete shop argocd web-prod": false, "create shop other api": false,
		"patch shop argocd db": true, "update shop team-a db": false,
	})
	w.expect(w.Login("sam"), map[string]bool{"get shop argocd db": false})

	for verb, want := range map[string]bool{"get": true, "update": false, "delete": false} {
		if err := argocd.AuthorizeProject(w.reader(w.dana), verb, shop); (err == nil) != want {
			t.Errorf("%s of the project: %v", verb, err)
		}
	}

	// A denial takes nothing from RBAC.
	w.Grant(argocd.Namespace, "edit", "dana")
	w.expect(w.dana, map[string]bool{
		"delete shop argocd web-prod": true, "sync default argocd db": true, "override default argocd db": false,
	})
}

func TestRolesStopAtScopesImpersonationAndOtherInstallations(t *testing.T) {
	w := newRoleWorld(t, shopRole("dev", "devs", "*, shop/*, allow"))

	w.expect(w.Login("dana", "user:info"), map[string]bool{"get shop argocd web": false})
	w.expect(w.Login("dana", "'role:view:argocd'"),
		map[string]bool{"get shop argocd web": true, "sync shop argocd web": false, "get shop team-a web": false})

	w.Login("sam")
	w.Grant("", "cluster-admin", "dana")
	w.expect(&events.Credential{Token: w.dana.Token, As: "sam"}, map[string]bool{"get shop argocd web": false})

	asDana := &events.Credential{Token: w.Login("admin").Token, As: "sam", AsGroups: []string{"devs"}}
	w.expect(asDana, map[string]bool{"get shop team-a web": true, "get default argocd web": false})

	w.Must(w.Patch(events.Key{Resource: "namespaces", Name: "team-a"}, `{"metadata":{"labels":{"`+argocd.ControlLabel+`":"true"}}}`))
	w.expect(asDana, map[string]bool{"get shop team-a web": false, "get shop argocd web": true})

	w.Must(w.Patch(shop, `{"metadata":{"finalizers":["example.com/hold"]}}`))
	w.Must(w.Delete(shop))
	w.expect(asDana, map[string]bool{"get shop argocd web": false})
}

func TestWhatIsVisibleIsWhatMayBeRead(t *testing.T) {
	base := newRoleWorld(t)
	base.Must(base.Create(rbac.ClusterRoles, "", `{metadata: {name: one}, rules: [
		{verbs: [get], apiGroups: [argoproj.io], resources: [applications], resourceNames: [db]}]}`))

	objects := []string{"*", "web", "w*", "team-a/*", "*/db", "other/web"}
	policies := make([]string, 0, 3*len(objects))

	for _, object := range objects {
		policies = append(policies, "get, shop/"+object+", allow", "*, shop/"+object+", deny", "sync, shop/"+object+", allow")
	}

	answers := map[bool]int{}

	rapid.Check(t, func(t *rapid.T) {
		w := &roleWorld{World: new(*base.World), t: base.t}
		drawn := rapid.SliceOfNDistinct(rapid.SampledFrom(policies), 0, 4, rapid.ID).Draw(t, "policies")
		w.Must(w.setSpec(nil, `"roles":[`+shopRole("dev", "devs", drawn...)+`]`))
		w.Grant(rapid.SampledFrom([]string{"argocd", "other"}).Draw(t, "namespace"),
			rapid.SampledFrom([]string{"one", "view", "basic-user"}).Draw(t, "role"), "dana")

		as := w.Login("dana", rapid.SampledFrom([]string{"user:full", "user:info", "'role:view:team-a'"}).Draw(t, "scope"))
		visible := argocd.Visible(w.reader(as))

		for _, namespace := range []string{"argocd", "team-a", "other"} {
			for _, named := range [][2]string{{"shop", "web"}, {"shop", "db"}, {"default", "web"}, {"default", "db"}} {
				question := fmt.Sprintf("get %s %s %s", named[0], namespace, named[1])
				seen := visible(&kinds.Record{
					Key:  events.Key{Resource: argocd.Applications, Namespace: namespace, Name: named[1]},
					JSON: fmt.Appendf(nil, `{"spec":{"project":%q}}`, named[0]),
				})

				if answers[seen]++; seen != w.may(as, question) {
					t.Fatalf("%s: visible = %t", question, seen)
				}
			}
		}

		if seen := visible(w.Get(shop)); seen != (argocd.AuthorizeProject(w.reader(as), "get", shop) == nil) {
			t.Fatalf("the project: visible = %t", seen)
		}
	})

	if answers[true] < 20 || answers[false] < 20 {
		t.Errorf("one answer was hardly given: %v", answers)
	}
}

func TestNobodyGivesOutByAProjectWhatTheyDoNotHold(t *testing.T) {
	w := newRoleWorld(t)
	owner, steward := w.Login("owner"), w.Login("steward")

	w.Grant(argocd.Namespace, "admin", "owner")
	w.Must(w.Create(rbac.ClusterRoles, "", `{metadata: {name: steward}, rules: [
		{verbs: [get, patch], apiGroups: [argoproj.io], resources: [appprojects]},
		{verbs: [get], apiGroups: [argoproj.io], resources: [applications]}]}`))
	w.Grant(argocd.Namespace, "steward", "steward")

	roles := func(roles ...string) string { return `"roles":[` + strings.Join(roles, ",") + `]` }
	everything, denial := shopRole("dev", "devs", "*, shop/*, allow"), shopRole("careful", "devs", "delete, shop/*, deny")

	for _, step := range []struct {
		as            *events.Credential
		spec, refusal string
	}{
		{owner, roles(everything), `in the namespace "team-a"`},
		{owner, roles(shopRole("dev", "devs", "get, shop/other/web, allow")), `in the namespace "other"`},
		{owner, roles(shopRole("dev", "devs", "*, shop/web, allow")), ""},
		{owner, roles(everything, denial) + `,"sourceNamespaces":null`, ""},
		{owner, `"sourceNamespaces":["other"]`, `in the namespace "other"`},
		{owner, `"sourceNamespaces":["argo*"]`, "in every namespace"},
		{owner, `"sourceNamespaces":["/./"]`, "in every namespace"},
		{w.Login("owner", "'role:admin:argocd'"), roles(everything), "scopes"},
		{steward, `"description":"no grant"`, ""},
		{steward, roles(everything), "such as create"},
		{steward, roles(shopRole("dev", "stewards", "*, shop/*, allow"), denial), "such as create"},
		{steward, roles(shopRole("dev", "devs", "get, shop/*, allow")), ""},
		{steward, `"roles":null,"sourceNamespaces":["other"]`, "such as create"},
		{owner, `"roles":null,"sourceNamespaces":["other"]`, ""},
		{w.Login("admin"), roles(everything) + `,"sourceNamespaces":["*"]`, ""},
		{owner, `"sourceNamespaces":null`, ""},
	} {
		switch err := w.setSpec(step.as, step.spec).Err; {
		case step.refusal == "" && err != nil:
			t.Fatalf("%s: %v", step.spec, err)
		case step.refusal != "" && (!apierrors.IsForbidden(err) || !strings.Contains(err.Error(), step.refusal)):
			t.Fatalf("%s: got %v, want a 403 with %q", step.spec, err, step.refusal)
		}
	}
}

func TestRolesAreValidated(t *testing.T) {
	w := newRoleWorld(t)
	valid := shopRole("dev", "devs", "get, shop/*, allow")

	for roles, cause := range map[string]string{
		shopRole("-dev", "devs"):                               "invalid role name '-dev'",
		valid + "," + valid:                                    "role 'dev' already exists",
		shopRole("dev", "a,b"):                                 "group 'a,b' must be quoted",
		shopRole("dev", " a"):                                  "contains a leading space",
		shopRole("dev", `""`):                                  "is empty",
		`{"name":"dev","groups":["a","a"]}`:                    "group 'a' already exists for role 'dev'",
		shopRole("dev", "devs", "get, shop/*"):                 "must be of the form",
		shopRole("dev", "devs", "eat, shop/*, allow"):          "invalid action 'eat'",
		shopRole("dev", "devs", "get, default/*, allow"):       "object must be of form 'shop/*'",
		shopRole("dev", "devs", "get, */*, allow"):             "object must be of form",
		shopRole("dev", "devs", "get, shop/*, maybe"):          "effect must be",
		strings.Replace(valid, "shop:dev", "shop:ops", 1):      "policy subject must be: 'proj:shop:dev', not 'proj:shop:ops'",
		strings.Replace(valid, "applications", "projects", 1):  "project resource must be",
		strings.Join(slices.Repeat([]string{valid}, 700), ","): "at most 2000",
	} {
		if err := w.setSpec(nil, `"roles":[`+roles+`]`).Err; err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.80s: got %v, want %q", roles, err, cause)
		}
	}
}

func TestAnAllowanceCopiedFromAnotherProjectIsStoredAndGrantsNothing(t *testing.T) {
	t.Parallel()

	w := newRoleWorld(t)
	stray := strings.ReplaceAll(shopRole("dev", "devs", "get, shop/*, allow"), "shop", "default")

	w.Must(w.setSpec(nil, `"roles":[`+stray+`]`))
	w.expect(w.dana, map[string]bool{"get default argocd web": false, "get shop argocd web": false})

	if w.setSpec(nil, `"roles":[`+strings.Replace(stray, "allow", "deny", 1)+`]`).Err == nil {
		t.Error("a denial that denies nothing was accepted")
	}
}

// Whatever a policy says, it is refused or stays within its project.
func FuzzPolicy(f *testing.F) {
	for _, seed := range []string{
		"p, proj:shop:dev, applications, *, shop/*/*, allow", "p,,,,,", "g, devs, role:admin",
		"p, proj:shop:dev, applications, get, shop/../default/*, allow", "p, proj:shop:dev, applications, *, shop/[, allow",
	} {
		f.Add(seed)
	}

	f.Fuzz(func(t *testing.T, line string) {
		w := newRoleWorld(t)
		w.setSpec(nil, fmt.Sprintf(`"roles":[{"name":"dev","groups":["devs"],"policies":[%q]}]`, line))
		w.expect(w.dana, map[string]bool{"get default argocd web": false, "get shop other web": false})
	})
}
