package conformance

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const selfPath = "/apis/user.openshift.io/v1/users/~"

// account is a local user, and an oc that starts with no kubeconfig.
type account struct {
	terminal

	name, password string
}

func newAccount(t *testing.T) account {
	t.Helper()
	beyondPeer(t)
	a := account{terminal: openTerminal(t, "oc", filepath.Join(t.TempDir(), "config")), name: uniqueName(), password: rand.Text()}
	request := post("/login/v1/users", "", fmt.Appendf(nil, `{"name":%q,"password":%q}`, a.name, a.password))
	_, err := subject.Expect(bounded(t), http.StatusCreated, request)
	must(t, err)
	return a
}

func loginLine(credentials string) string {
	return "login " + subject.URL + " --certificate-authority=" + subject.CAFile + " " + credentials
}

func (a account) loggedIn() account {
	a.t.Helper()
	contains(a.t, a.run(loginLine("-u "+a.name+" -p "+a.password)), "Login successful")
	return a
}

func (a account) newProject() string {
	a.t.Helper()
	project := uniqueName()
	contains(a.t, a.run("new-project "+project, "--display-name=The shop"), `Now using project "`+project+`"`)
	return project
}

func expectTokenGets(t *testing.T, token string, code int, path string) {
	t.Helper()
	holder := *subject
	holder.Token = token
	expect[object](t, &holder, code, get(path))
}

func TestOcLoginAndLogout(t *testing.T) {
	t.Parallel()
	user := newAccount(t)
	contains(t, user.fails(loginLine("-u "+user.name+" -p wrong")), "Login failed (401 Unauthorized)")
	user.loggedIn().prints(user.name, "whoami")

	token := user.run("whoami --show-token")
	elsewhere := openTerminal(t, "oc", filepath.Join(t.TempDir(), "config"))
	contains(t, elsewhere.run(loginLine("--token="+token)), `as "`+user.name+`"`)
	elsewhere.prints(user.name, "whoami")
	expectTokenGets(t, token, http.StatusOK, selfPath)

	contains(t, user.run("logout"), `Logged "`+user.name+`" out`)
	expectTokenGets(t, token, http.StatusUnauthorized, selfPath)
	contains(t, elsewhere.fails("whoami"), "Unauthorized")
	contains(t, elsewhere.fails(loginLine("--token="+token)), "invalid or expired")
}

func TestOcSharesAProject(t *testing.T) {
	t.Parallel()
	owner, guest := newAccount(t).loggedIn(), newAccount(t).loggedIn()
	project := owner.newProject()
	owner.run("create configmap settings")
	owner.prints(project, "projects --short")
	contains(t, owner.run("projects"), "The shop")
	contains(t, guest.fails("new-project "+project), "already exists")

	contains(t, guest.run("projects"), "not a member of any projects")
	contains(t, guest.fails("get configmaps -n "+project), "Forbidden")
	readers := owner.run("adm policy who-can list configmaps")
	contains(t, readers, owner.name, "system:cluster-admins")
	same(t, "who-can names an outsider", strings.Contains(readers, guest.name), false)

	contains(t, owner.run("policy add-role-to-user view "+guest.name), "added")
	guest.prints(project, "projects --short")
	contains(t, guest.run("project "+project), project)
	guest.prints("configmap/settings", "get configmaps --output=name")
	contains(t, guest.fails("create configmap intruder"), "forbidden")
	contains(t, guest.fails("policy add-role-to-user admin "+guest.name), "Forbidden")
	contains(t, owner.run("adm policy who-can list configmaps"), guest.name)
	same(t, "who-can lets a viewer write", strings.Contains(owner.run("adm policy who-can create configmaps"), guest.name), false)

	same(t, "a viewer's verbs on ConfigMaps", guest.verbsOn("configmaps"), []string{"get", "list", "watch"})
	same(t, "a viewer's verbs on Secrets", guest.verbsOn("secrets"), nil)
	same(t, "the owner may create Secrets", slices.Contains(owner.verbsOn("secrets"), "create"), true)

	contains(t, owner.fails("policy add-role-to-user cluster-admin "+guest.name), "Forbidden")
	owner.run("policy remove-role-from-user view " + guest.name)
	contains(t, guest.fails("get configmaps"), "Forbidden")
}

// verbsOn reads a resource's row of `auth can-i --list`.
func (a account) verbsOn(resource string) []string {
	a.t.Helper()
	row := regexp.MustCompile(`(?m)^` + resource + ` .*\[(.*)\]$`).FindStringSubmatch(a.run("auth can-i --list"))
	if row == nil {
		return nil
	}
	return slices.Sorted(strings.FieldsSeq(row[1]))
}

func TestOcGroupsCarryRoles(t *testing.T) {
	t.Parallel()
	first, second := newAccount(t).loggedIn(), newAccount(t).loggedIn()
	administrator, group := newTerminal(t, "oc"), uniqueName()
	groups, create := administrator.clusterWide(), "create configmap --namespace="+administrator.namespace+" "

	groups.run("adm groups new " + group + " " + first.name)
	administrator.run("policy add-role-to-group edit " + group)
	first.run(create + "by-first")
	contains(t, second.fails(create+"by-second"), "forbidden")

	groups.run("adm groups add-users " + group + " " + second.name)
	second.run(create + "by-second")
	contains(t, administrator.run("adm policy who-can create configmaps"), group)

	groups.run("adm groups remove-users " + group + " " + first.name)
	groups.shows(second.name, "group/"+group, "{.users[*]}")
	contains(t, first.fails(create+"too-late"), "forbidden")
}

func TestOcDescribesAProjectAndItsSecret(t *testing.T) {
	t.Parallel()
	user := newAccount(t).loggedIn()
	project := user.newProject()
	contains(t, collapsed(user.run("describe project "+project)),
		"Display Name: The shop", "Status: Active", "Quota: <none>", "Resource limits: <none>")

	user.prints("secret/key created", "create secret generic key --from-literal=password=open-sesame")
	user.prints("open-sesame", "get secret key", "--output=go-template={{base64decode .data.password}}")
	contains(t, user.fails("get bc absent"), `"absent" not found`)

	contains(t, user.run("delete project "+project), "deleted")
	contains(t, user.fails("get secret key"), "Forbidden")
}

func TestOcGrantsAClusterRole(t *testing.T) {
	t.Parallel()
	user, administrator := newAccount(t).loggedIn(), newTerminal(t, "oc").clusterWide()
	const question = "auth can-i list routes --all-namespaces"
	same(t, question, strings.TrimSpace(user.fails(question)), "no")

	contains(t, administrator.run("adm policy add-cluster-role-to-user cluster-reader "+user.name), "added")
	user.prints("yes", question)
	contains(t, administrator.run("get clusterrolebindings --output=wide"), user.name, "ClusterRole/cluster-reader")

	administrator.run("adm policy remove-cluster-role-from-user cluster-reader " + user.name)
	same(t, question, strings.TrimSpace(user.fails(question)), "no")
}
