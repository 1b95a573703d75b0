package main

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/services/gateway/login"
)

// listed returns the cells after the name in each row of `token list`, by name.
func (e environment) listed(t *testing.T, flags ...string) map[string][]string {
	t.Helper()
	_, table, _ := strings.Cut(e.run(t, append([]string{"token", "list"}, flags...)...), "\n")
	rows := map[string][]string{}
	for line := range strings.Lines(table) {
		cells := strings.Fields(line)
		rows[cells[0]] = cells[1:]
	}
	return rows
}

func TestTokensAreCreatedListedAndRevoked(t *testing.T) {
	t.Parallel()
	site := newInstallation(t)
	site.up(t)
	site.feed(t, "first password", "user", "add", "deployer", "--password-stdin").expect(0)
	site.refuse(t, "absent", "token", "create", "--user", "absent")
	site.refuse(t, "--user is empty", "token", "create", "--user", "")
	site.refuse(t, "--expires-in", "token", "create", "--expires-in", "0s")
	site.refuse(t, "user:everything", "token", "create", "--scope", "user:everything")

	admins, full, spare := site.newToken(t), site.newToken(t, "--user", "deployer"), site.newToken(t, "--user", "deployer")
	narrow := site.newToken(t, "--user", "deployer", "--expires-in", "90m", "--scope", "user:info", "--scope", "user:list-projects")
	site.expectHolder(t, admins, "admin")
	site.expectHolder(t, narrow, "deployer")

	theirs := site.listed(t, "--user", "deployer")
	row := theirs[oauth.ObjectName(narrow)]
	if len(theirs) != 3 || len(row) != 5 || len(site.listed(t)) != 5 {
		t.Fatalf("want 3 of 5 tokens to be listed for deployer, got %v", theirs)
	}
	created, err := time.Parse(time.RFC3339, row[2])
	check(t, err)
	want := []string{"deployer", row[1], row[2], created.Add(90 * time.Minute).Format(time.RFC3339), "user:info,user:list-projects"}
	if diff := cmp.Diff(want, row); diff != "" {
		t.Errorf("row (-want +got):\n%s", diff)
	}

	deployer := site.as(t, full)
	for _, own := range []map[string][]string{deployer.listed(t), deployer.listed(t, "--user", "deployer")} {
		if diff := cmp.Diff(theirs, own); diff != "" {
			t.Errorf("a user's own list (-want +got):\n%s", diff)
		}
	}
	deployer.refuse(t, "403", "token", "list", "--user", "admin")
	deployer.refuse(t, "403", "token", "create", "--user", "admin")

	deployer.refuse(t, "argument 1: no token", "token", "revoke", oauth.ObjectName(admins), narrow, oauth.ObjectName(spare))
	site.expectHolder(t, admins, "admin")
	site.expectHolder(t, narrow, "")
	site.expectHolder(t, spare, "")

	site.run(t, "token", "revoke", admins, oauth.ObjectName(full))
	site.expectHolder(t, admins, "")
	deployer.refuse(t, "refuses these credentials", "token", "list")
}

func TestATokenThatCannotBeRevokedIsNeitherSentNorPrinted(t *testing.T) {
	t.Parallel()
	token := login.NewToken()
	site := newInstallation(t, "KUBECONFIG="+kubeconfigOf(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, token) {
			t.Errorf("the token is in %s", r.URL)
		}
		if r.Method == http.MethodDelete {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, `{"message":"not found"}`)
	}))
	if p := site.refuse(t, "no token", "token", "revoke", token); strings.Contains(p.stderr.String(), token) {
		t.Error("the token was printed")
	}
}

func TestAServersTextCannotCommandTheTerminal(t *testing.T) {
	t.Parallel()
	const hostile, shown = `"a\u001b[2J\n\u202eb"`, `a\x1b[2J\n\u202eb`
	site := newInstallation(t, "KUBECONFIG="+kubeconfigOf(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			w.WriteHeader(http.StatusConflict)
		}
		_, _ = io.WriteString(w, `{"message":`+hostile+`,"items":[{"metadata":{"name":`+hostile+`},"userName":`+hostile+
			`,"clientName":`+hostile+`,"scopes":[`+hostile+`]}]}`)
	}))
	site.refuse(t, shown, "token", "create")
	if table := site.run(t, "token", "list"); strings.Count(table, shown) != 4 {
		t.Errorf("want %s in four cells of %q", shown, table)
	}
}
