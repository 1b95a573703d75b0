package argocd_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/typed"
	"github.com/decklog/decklog/projections/enginetest"
)

var (
	repositories = argocd.Store{Namespace: argocd.Namespace, Type: argocd.RepositorySecret}
	templates    = argocd.Store{Namespace: argocd.Namespace, Type: argocd.CredentialsSecret}
	clusters     = argocd.Store{Namespace: argocd.Namespace, Type: argocd.ClusterSecret}
)

func secretNamed(name string) events.Key {
	return events.Key{Resource: "secrets", Namespace: argocd.Namespace, Name: name}
}

// declare creates a Secret as a declarative set-up would.
func (w *roleWorld) declare(name string, of argocd.SecretType, data string) {
	w.Must(w.Create("secrets", argocd.Namespace,
		fmt.Sprintf(`{metadata: {name: %s, labels: {%s: %s}}, stringData: {%s}}`, name, argocd.SecretTypeLabel, of, data)))
}

// send takes the members of a payload in YAML, and among them "upsert: true, " for that option. Every credential in
// these tests has "hush" in it, which no reply may.
func (w *roleWorld) send(as *events.Credential, store argocd.Store, action events.Action, members string) enginetest.Result {
	w.t.Helper()

	members, upsert := strings.CutPrefix(members, "upsert: true, ")

	payload, err := yaml.YAMLToJSON([]byte("{" + members + "}"))
	if err != nil {
		w.t.Fatal(err)
	}

	result := w.Do(events.Command{
		Credential: as, Action: action, Target: store.Key(), Options: events.Options{Force: upsert}, Payload: payload,
	})
	if reply := fmt.Sprint(result.Err, string(result.Preview), result.Objects); strings.Contains(reply, "hush") {
		w.t.Errorf("a credential is in %s", reply)
	}

	return result
}

func (w *roleWorld) dataOf(key events.Key) map[string]string {
	w.t.Helper()

	if w.Get(key) == nil {
		w.t.Fatalf("there is no %v", key)
	}

	data := map[string]string{}
	for key, value := range typed.Read[corev1.Secret](w.Get(key)).Data {
		data[key] = string(value)
	}

	return data
}

func TestARepositoryIsStoredAsArgoCDStoresIt(t *testing.T) {
	const repository = `repo: "https://github.com/argoproj/argo-cd", enableLfs: true, githubAppID: 7, `

	w, key := newRoleWorld(t), secretNamed("repo-42374749")
	register := func(members string) error { return w.send(nil, repositories, argocd.RegisterRepository, members).Err }

	wantError(t, register(repository+`password: hush`), "")
	wantError(t, register(repository+`password: hush, type: git`), "")
	wantError(t, register(repository+`password: hush2`), `existing repository spec is different; use upsert flag`)

	want := map[string]string{
		"url": "https://github.com/argoproj/argo-cd", "enableLfs": "true", "githubAppID": "7", "password": "hush",
	}
	if diff := cmp.Diff(want, w.dataOf(key)); diff != "" || !w.Log[len(w.Log)-1].Sealed {
		t.Errorf("not sealed, or %s", diff)
	}

	w.Must(w.Patch(key, `{"metadata":{"labels":{"a":"b"}},"stringData":{"connectionType":"HTTPS"}}`))
	wantError(t, register(`upsert: true, `+repository+`bearerToken: hush`), "")

	if data := w.dataOf(key); data["password"] != "" || data["connectionType"] != "HTTPS" || w.Read(key).GetLabels()["a"] != "b" {
		t.Errorf("the upsert left %v", w.Read(key))
	}

	wantError(t, w.send(nil, repositories, argocd.UnregisterRepository,
		`repo: "https://GitHub.com/argoproj/argo-cd.git"`).Err, "")

	if w.Get(key) != nil {
		t.Error("the Secret is still there")
	}

	w.declare("mine", argocd.CredentialsSecret, `url: "https://h/a", azureServicePrincipalClientID: c`)

	if got := templates.Repositories(w.reader(w.Login("admin"))); len(got) != 1 || got[0].AzureServicePrincipalClientID != "c" {
		t.Errorf("the templates are %v", got)
	}

	wantError(t, w.send(nil, templates, argocd.UnregisterRepository, `repo: "https://h/a/b"`).Err, "not found")
	wantError(t, w.send(nil, templates, argocd.UnregisterRepository, `repo: "https://h/a"`).Err, "")

	if labels := w.Read(secretNamed("mine")).GetLabels(); len(labels) != 0 {
		t.Errorf("a declared Secret should stay, without its label: %v", labels)
	}
}

func TestNoCredentialOfARepositoryIsShown(t *testing.T) {
	w, data := newRoleWorld(t), []string{`url: "https://me:hush@h/a", proxy: "http://me:hush@proxy", depth: hush`}

	for field := range typed.Fields(reflect.TypeFor[message.Repository]()) {
		for _, mark := range []string{"password", "Key", "Token", "Secret", "CertData"} {
			if strings.HasSuffix(field.JSONName, mark) && field.Type.Kind() == reflect.String {
				data = append(data, field.JSONName+": hush")
			}
		}
	}

	w.declare("a", argocd.RepositorySecret, strings.Join(data, ", "))

	got, err := repositories.Repository(w.reader(w.Login("admin")), &message.RepositoryQuery{Repo: "https://me@h/a"})
	if diff := cmp.Diff(message.Repository{
		Repo: "https://me@h/a", Proxy: "http://me@proxy", Type: "git",
		ConnectionState: message.ConnectionState{Status: "Failed", Message: "Configuration error: depth must be a whole number"},
	}, got); diff != "" || err != nil {
		t.Error(err, diff)
	}
}

func TestBadRepositories(t *testing.T) {
	w := newRoleWorld(t)

	for members, refusal := range map[string]string{
		`password: hush`:                                     "must specify URL",
		`repo: "https://me:hush@h/a b"`:                      "without spaces",
		`repo: "file:///srv/hush"`:                           "must name a host",
		`repo: /srv/hush`:                                    "must name a host",
		`repo: registry/charts`:                              "must name a host",
		`repo: "https://h", type: svn`:                       "git, helm or oci",
		`repo: "https://h", proxy: "me:hush@proxy"`:          "the proxy must be",
		`repo: "https://h", project: "A B"`:                  "not the name of a project",
		`repo: "https://h", depth: hush`:                     "cannot read",
		`repo: "git@h:a/b.git"`:                              "",
		`repo: registry/charts, type: helm, enableOCI: true`: "",
	} {
		wantError(t, w.send(nil, repositories, argocd.RegisterRepository, members).Err, refusal)
	}

	admin := w.reader(w.Login("admin"))
	wantError(t, repositories.CheckAccess(admin, &message.Repository{Repo: "git@h:a", SSHPrivateKey: "x"}), "not a private key")
	wantError(t, repositories.CheckAccess(admin, &message.Repository{Repo: "https://h", TLSClientCertKey: "x"}), "certificate")
}

func TestWhichCredentialsAURLGets(t *testing.T) {
	w := newRoleWorld(t)
	w.declare("host", argocd.CredentialsSecret, `url: "https://example.com", password: host`)
	w.declare("team", argocd.CredentialsSecret, `url: "https://example.com/team", password: team`)
	w.declare("user", argocd.CredentialsSecret, `url: "https://me@example.org", password: user`)
	w.declare("all", argocd.RepositorySecret, `url: "https://example.com/team/a.git", password: all`)
	w.declare("shop", argocd.RepositorySecret, `url: "https://example.com/team/a", password: shop, project: shop`)
	w.declare("bare", argocd.RepositorySecret, `url: "https://example.com/team/b"`)

	for question, want := range map[string]string{
		"shop https://example.com/team/a":         "shop",
		"blog https://example.com/team/a":         "all",
		"blog https://example.com/team/b":         "team",
		"blog https://example.com/else":           "host",
		"blog https://example.com.example.net/a":  "",
		"blog https://example.com@example.net/a":  "",
		"blog https://example.com:x@example.net/": "",
		"blog https://me:80#@example.org/a":       "",
		"blog http://example.com/team/b":          "",
	} {
		project, url, _ := strings.Cut(question, " ")
		if got := repositories.RepositoryFor(w, project, url); got.Password != want ||
			got.InheritedCreds != (want == "team" || want == "host") {
			t.Errorf("%s: got %+v, want %q", question, got, want)
		}
	}

	elsewhere := argocd.Store{Namespace: "other", Type: argocd.RepositorySecret}
	if elsewhere.RepositoryFor(w, "", "https://example.com/a").Password != "" {
		t.Error("another control namespace got the credentials")
	}
}

const selfService = `{name: dev, groups: [devs], policies: [
	"p, proj:shop:dev, repositories, *, shop/*, allow", "p, proj:shop:dev, clusters, *, shop/*, allow",
	"p, proj:shop:dev, repositories, delete, shop/*kept, deny"]}`

func TestARoleManagesItsProjectsRepositoriesAlone(t *testing.T) {
	w := newRoleWorld(t, selfService)
	w.declare("all", argocd.RepositorySecret, `url: "https://h/a", password: hush`)
	w.declare("blog", argocd.RepositorySecret, `url: "https://h/b", project: blog`)
	w.declare("kept", argocd.RepositorySecret, `url: "https://h/kept", project: shop`)

	for members, refusal := range map[string]string{
		`repo: "https://h/a", project: shop`:                                         "",
		`repo: "https://h/c", project: shop, proxy: "http://p", password: hush`:      "",
		`repo: "https://h/d", project: shop, proxy: "http://p"`:                      "takes the right to get the Secrets",
		`repo: "https://h/d", project: shop, insecure: true`:                         "takes the right to get the Secrets",
		`repo: "https://h/d", project: shop, githubAppEnterpriseBaseUrl: "http://p"`: "takes the right to get the Secrets",
		`repo: "https://h/d", project: shop, useAzureWorkloadIdentity: true`:         "takes the right to get the Secrets",
		`upsert: true, repo: "https://h/a"`:                                          "cannot create",
		`repo: "https://h/b", project: blog`:                                         "cannot create",
	} {
		wantError(t, w.send(w.dana, repositories, argocd.RegisterRepository, members).Err, refusal)
	}

	wantError(t, w.send(w.dana, templates, argocd.RegisterRepository, `repo: "https://h", project: shop`).Err, "cannot create")
	wantError(t, w.send(w.dana, repositories, argocd.UnregisterRepository, `repo: "https://h/b"`).Err, "permission denied")
	wantError(t, w.send(w.dana, repositories, argocd.UnregisterRepository, `repo: "https://h/kept"`).Err, "cannot delete")
	wantError(t, w.send(w.dana, repositories, argocd.UnregisterRepository, `repo: "https://h/a"`).Err, "")

	if seen := repositories.Repositories(w.reader(w.dana)); len(seen) != 2 || w.dataOf(secretNamed("all"))["password"] != "hush" {
		t.Errorf("dana sees %v", seen)
	}

	// Such a role is not for everyone to give who may edit the project.
	steward := w.Login("steward")
	w.Must(w.Create("clusterroles.rbac.authorization.k8s.io", "",
		`{metadata: {name: steward}, rules: [{verbs: [get, patch], apiGroups: [argoproj.io], resources: [appprojects]}]}`))
	w.Grant(argocd.Namespace, "steward", "steward")
	wantError(t, w.setSpec(steward, `"roles":[{"name":"a","policies":["p, proj:shop:a, clusters, *, shop/*, allow"]}]`).Err,
		"such as create on clusters")
}

func TestARepositoryThatIsReadAndSentBackKeepsItsCredentials(t *testing.T) {
	w := newRoleWorld(t, selfService)
	w.declare("host", argocd.CredentialsSecret, `url: "https://h", username: bot, password: hush`)
	w.declare("heir", argocd.RepositorySecret, `url: "https://h/heir", project: shop`)
	w.declare("own", argocd.RepositorySecret, `url: "https://h/own", project: shop, username: me, password: hush, proxy: "http://u:hush@p"`)
	w.declare("inline", argocd.RepositorySecret, `url: "https://me:hush@h/inline", project: shop`)

	update := func(members string) error { return w.send(w.dana, repositories, argocd.UpdateRepository, members).Err }

	for _, name := range []string{"heir", "own", "inline"} {
		want := w.dataOf(secretNamed(name))
		want["name"] = "renamed"

		read, err := repositories.Repository(w.reader(w.dana), &message.RepositoryQuery{Repo: want["url"]})
		wantError(t, err, "")

		read.Name = "renamed"
		wantError(t, update(membersOf(t, &read)), "")

		if diff := cmp.Diff(want, w.dataOf(secretNamed(name))); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}

	const own = `repo: "https://h/own", project: shop, `

	wantError(t, update(own+`username: me, proxy: "http://mine"`), "takes the right to get the Secrets")
	wantError(t, update(own+`username: other, proxy: "http://mine"`), "")

	if data := w.dataOf(secretNamed("own")); data["password"] != "" {
		t.Errorf("another user was given the password: %v", data)
	}
}

func membersOf[T any](t *testing.T, value *T) string {
	t.Helper()

	encoded, err := document.Encode(value)
	wantError(t, err, "")

	return string(encoded[1 : len(encoded)-1])
}
