package argocd_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
)

func (w *roleWorld) onProject(action events.Action, name string, force bool, body string) error {
	return w.Do(events.Command{
		Action: action, Target: argocd.ProjectKey(argocd.Namespace, name), Options: events.Options{Force: force},
		MediaType: document.YAML, Payload: []byte(body),
	}).Err
}

// updateShop replaces the spec of the project shop, at its present version.
func (w *roleWorld) updateShop(spec string) error {
	return w.onProject(argocd.UpdateProject, "shop", false,
		fmt.Sprintf(`{metadata: {name: shop, resourceVersion: "%d"}, spec: {%s}}`, w.Get(shop).Position, spec))
}

func (w *roleWorld) addApplication(namespace, project, repository string) {
	w.Must(w.Create(argocd.Applications, namespace, fmt.Sprintf(`{metadata: {generateName: a-}, spec: {project: %q,
		sources: [{repoURL: "https://git.example.com/base"}, {repoURL: %q}], destination: {name: in-cluster, namespace: web}}}`,
		project, repository)))
}

func (w *roleWorld) configure(data string) {
	w.Must(w.Create("configmaps", argocd.Namespace, `{metadata: {name: argocd-cm}, data: {`+data+`}}`))
}

// wantError wants an error with a text, or none if that is empty.
func wantError(t *testing.T, err error, text string) {
	t.Helper()

	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func TestPermitsSource(t *testing.T) {
	project := parsed[message.Project](t, `spec: {sourceRepos: ["https://Git.example.com/a/*", "git@host:b/c.git"]}`)
	denying := parsed[message.Project](t, `spec: {sourceRepos: ["*", "!https://git.example.com/a/**"]}`)

	for url, want := range map[string][2]bool{
		"https://git.example.com/a/B.git": {true, false},
		"https://git.example.com/a/b/c":   {false, false},
		"ssh://git@host/b/c":              {true, true},
		"https://git.example.com/other":   {false, true},
	} {
		if got := [2]bool{argocd.PermitsSource(project, url), argocd.PermitsSource(denying, url)}; got != want {
			t.Errorf("%s: got %v, want %v", url, got, want)
		}
	}
}

func TestPermitsDestination(t *testing.T) {
	w := newRoleWorld(t)
	w.declare("own", argocd.ClusterSecret, `server: "https://own", project: shop`)

	const anywhere = `{server: "*", namespace: "*"}`

	for spec, want := range map[string]string{
		`destinations: [{server: "https://e*", namespace: "w*"}]`:                 "edge/web",
		`destinations: [{name: own, namespace: "*"}]`:                             "own/web own/sys",
		`destinations: [` + anywhere + `, {server: "*", namespace: "!sys"}]`:      "edge/web own/web",
		`destinations: [` + anywhere + `, {name: edge, namespace: "!sys"}]`:       "edge/web own/web own/sys",
		`destinations: [` + anywhere + `, {server: "!*//own", namespace: sys}]`:   "edge/web edge/sys own/web",
		`destinations: [` + anywhere + `], permitOnlyProjectScopedClusters: true`: "own/web own/sys",
	} {
		project := parsed[message.Project](t, `{metadata: {name: shop, namespace: argocd}, spec: {`+spec+`}}`)

		var got []string

		for _, place := range []string{"edge/web", "edge/sys", "own/web", "own/sys"} {
			if name, namespace, _ := strings.Cut(place, "/"); argocd.PermitsDestination(w, project, "https://"+name, name, namespace) {
				got = append(got, place)
			}
		}

		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", spec, got, want)
		}
	}
}

func TestAProjectGainsFromGlobalProjectsAndScopedEntries(t *testing.T) {
	w := newRoleWorld(t)
	w.Must(w.Create(argocd.Projects, argocd.Namespace, `{metadata: {name: base}, spec: {sourceRepos: ["https://base/*"]}}`))
	w.Must(w.Patch(shop, `{"metadata":{"labels":{"tier":"a"}},"spec":{"sourceNamespaces":["/^team-.$/"]}}`))
	w.configure(`globalProjects: "[{projectName: base, labelSelector: {matchLabels: {tier: a}}}]"`)
	w.declare("r", argocd.RepositorySecret, `url: "https://own/*", project: shop`)
	w.declare("c", argocd.ClusterSecret, `server: "https://edge/", project: shop, namespaces: "a, b"`)

	project, found := argocd.ProjectOf(w, "team-a", "shop")
	if _, elsewhere := argocd.ProjectOf(w, "other", "shop"); !found || elsewhere {
		t.Fatalf("found from team-a: %t, from other: %t", found, elsewhere)
	}

	if diff := cmp.Diff([]bool{true, true, false, true, false}, []bool{
		argocd.PermitsSource(project, "https://base/x"),
		argocd.PermitsSource(project, "https://own/*"), argocd.PermitsSource(project, "https://own/x"),
		argocd.PermitsDestination(w, project, "https://edge", "", "b"), argocd.PermitsDestination(w, project, "https://edge", "", "c"),
	}); diff != "" {
		t.Error(diff)
	}
}

func TestCreatingAProject(t *testing.T) {
	w := newRoleWorld(t)
	create := func(force bool, spec string) error {
		return w.onProject(argocd.CreateProject, "", force, `{metadata: {name: blog}, spec: {`+spec+`}}`)
	}

	wantError(t, create(false, `description: a`), "")

	logged := len(w.Log)
	wantError(t, create(false, `description: a, sourceRepos: []`), "")
	wantError(t, create(false, `description: b`), `use upsert flag to force update; difference in keys "Description"`)

	const window = `syncWindows: [{applications: [a], kind: allow, schedule: "* * * * *", duration: 1h`

	for spec, refusal := range map[string]string{
		`sourceRepos: [a, a]`:                                                     "source repository 'a' already added",
		`sourceRepos: ["!*"]`:                                                     "source repository has an invalid format, '!*'",
		`sourceRepos: ["!{a"]`:                                                    "source repository has an invalid format",
		`sourceNamespaces: ["/(/"]`:                                               "source namespace has an invalid format",
		`destinations: [{name: a}, {name: a}]`:                                    "destination 'a/' already added",
		`destinations: [{server: a, namespace: "!*"}]`:                            "namespace has an invalid format, '!*'",
		window + `, timeZone: Local}]`:                                            "unknown time zone",
		strings.Replace(window, "allow", "maybe", 1) + "}]":                       "kind 'maybe' mismatch",
		strings.Replace(window, "* *", "*", 1) + "}]":                             "cannot parse schedule",
		strings.Replace(window, "1h", "1d", 1) + "}]":                             "cannot parse duration '1d'",
		strings.Replace(window, "[a]", "[]", 1) + "}]":                            "requires one of application",
		`destinationServiceAccounts: [{server: a, defaultServiceAccount: "a/b"}]`: "defaultServiceAccount has an invalid format",
		`sourceRepos: [` + strings.Repeat("a,", 1001) + `]`:                       "at most 1000",
		`sourceRepos: 1`:                                                          "cannot read the project",
	} {
		err := create(true, spec)
		if wantError(t, err, refusal); !apierrors.IsBadRequest(err) {
			t.Errorf("%s: %v is no 400", spec, err)
		}
	}

	if wantError(t, create(true, `description: b`), ""); len(w.Log) != logged+1 || w.Log[logged].Type != argocd.Upserted {
		t.Errorf("%d events were written", len(w.Log)-logged)
	}
}

func TestAProjectDoesNotAbandonItsApplications(t *testing.T) {
	const (
		sources    = `sourceRepos: ["https://git.example.com/*"], `
		places     = `destinations: [{name: "*", namespace: web}], `
		namespaces = `sourceNamespaces: [team-a], `
	)

	w := newRoleWorld(t)
	w.Must(w.Patch(shop, `{"metadata":{"labels":{"harness.decklog.io/scope":"a","team":"b"}}}`))
	wantError(t, w.updateShop(sources+places+namespaces), "")

	if diff := cmp.Diff(map[string]string{"harness.decklog.io/scope": "a"}, w.Read(shop).GetLabels()); diff != "" {
		t.Error(diff)
	}

	w.addApplication(argocd.Namespace, "shop", "https://git.example.com/one")
	w.addApplication("team-a", "shop", "https://never.example.com/two")
	w.addApplication("other", "shop", "https://git.example.com/one")
	w.addApplication(argocd.Namespace, "", "https://git.example.com/one")

	for spec, refusal := range map[string]string{
		`sourceRepos: ["https://git.example.com/base"], ` + places + namespaces: "update 1 applications source became invalid",
		namespaces:       "2 applications source became invalid and 2 applications destination became invalid",
		sources + places: "update 1 applications namespace became invalid",
		`sourceRepos: ["https://git.example.com/{base,one}"], ` + places + namespaces: "",
	} {
		wantError(t, w.updateShop(spec), refusal)
	}

	wantError(t, w.onProject(argocd.CreateProject, "", true, `{metadata: {name: shop}, spec: {}}`), "became invalid")
	wantError(t, w.onProject(argocd.UpdateProject, "shop", false, `{metadata: {name: shop}, spec: {}}`), "must be specified")
	wantError(t, w.onProject(argocd.DeleteProject, "shop", false, ""), "project is referenced by 2 applications")
	wantError(t, w.onProject(argocd.DeleteProject, "default", false, ""), "name 'default' is reserved")
}
