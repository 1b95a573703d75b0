package main

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/services/decklog/local/localtest"
)

// reset runs `admin reset`, and returns a check that only the new credentials work.
func (i installation) reset(t *testing.T, effect string) (expectReplaced func()) {
	t.Helper()
	token, password := i.credential(t, "admin.token"), i.credential(t, "admin.password")
	i.start(t, "admin", "reset").expect(0, effect)
	return func() {
		t.Helper()
		i.expectHolder(t, token, "")
		i.expectHolder(t, i.credential(t, "admin.token"), "admin")
		i.expectLogin(t, "admin", i.credential(t, "admin.password"), true)
		i.expectLogin(t, "admin", password, false)
		check(t, dial(t, i.dir).create(t.Context(), "after-"+strings.ToLower(password)))
	}
}

func TestResetRestoresTheAdministratorBesideUp(t *testing.T) {
	t.Parallel()
	site := newInstallation(t)
	_, client := site.up(t)
	other := site.newToken(t)
	_, err := client.call(t.Context(), http.MethodDelete,
		"/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/cluster-admins", "", http.StatusOK)
	check(t, err)
	site.refuse(t, "403", "replay")

	site.reset(t, "They work now")()
	site.expectHolder(t, other, "")
	_, since, _ := strings.Cut(site.run(t, "replay"), `"type":"Deleted"`)
	if !strings.Contains(since, "system:enrolment") || !strings.Contains(since, oauth.ObjectName(site.credential(t, "admin.token"))) {
		t.Errorf("the reset is not in the log:\n%s", since)
	}

	for _, name := range []string{"admin.token", "admin.password", "admin.kubeconfig"} {
		check(t, os.Remove(filepath.Join(site.dir, name)))
	}
	site.run(t, "admin", "reset", "--listen", strings.TrimPrefix(client.server, "https://"))
	check(t, dial(t, site.dir).create(t.Context(), "from-nothing"))
}

func TestResetWaitsForTheNextStartOfUp(t *testing.T) {
	t.Parallel()
	site := newInstallation(t)
	up, _ := site.up(t)
	revoked := site.credential(t, "admin.token")
	site.run(t, "token", "revoke", revoked)
	up.stop()

	up, _ = site.up(t)
	site.expectHolder(t, revoked, "")
	up.stop()

	expectReplaced := site.reset(t, "when it next starts")
	site.up(t)
	expectReplaced()
}

func TestResetWorksBesideSeparateServices(t *testing.T) {
	t.Parallel()
	site := newInstallation(t, "DECKLOG_DATABASE_URL="+localtest.Database(t), "DECKLOG_NATS_URL="+localtest.NATS(t).URL)
	site.refuse(t, "seal.key", "admin", "reset")
	site.run(t, "init")
	site.worker(t, "handler")
	site.gateway(t)

	token := site.credential(t, "admin.token")
	site.with("DECKLOG_DATABASE_URL=").refuse(t, "--database-url", "admin", "reset")
	site.refuse(t, "nothing was changed", "admin", "reset", "--database-url", "postgres:///decklog?host="+t.TempDir())
	site.refuse(t, "decklog init", "admin", "reset", "--database-url", localtest.Database(t))
	if site.credential(t, "admin.token") != token {
		t.Error("a reset that failed has replaced the token")
	}
	site.reset(t, "They work now")()
}
