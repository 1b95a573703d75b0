package argocd_test

import (
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/engine"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/rbac"
)

func (w *roleWorld) onToken(as *events.Credential, action events.Action, role, id string) (*events.Credential, error) {
	w.t.Helper()

	now := time.Now()
	token := argocd.RoleToken{
		Role: role, TokenName: oauth.ObjectName(w.Position.String()),
		Entry: message.IssuedToken{ID: id, IssuedAt: now.Unix(), Expires: now.Add(oauth.MaxLifetime).Unix()},
	}

	payload, err := document.Encode(&token)
	if err != nil {
		w.t.Fatal(err)
	}

	return &events.Credential{Token: token.TokenName},
		w.Do(events.Command{Credential: as, Action: action, Target: shop, Payload: payload}).Err
}

func (w *roleWorld) issue(as *events.Credential, role, id string) *events.Credential {
	w.t.Helper()

	token, err := w.onToken(as, argocd.IssueToken, role, id)
	if err != nil {
		w.t.Fatal(err)
	}

	return token
}

func (w *roleWorld) works(token *events.Credential) bool {
	_, err := rbac.Identify(w, token, time.Now())

	return err == nil
}

func TestARoleTokenIsGoodForItsRoleAlone(t *testing.T) {
	w := newRoleWorld(t, shopRole("ci", "devs", "sync, shop/*, allow"), shopRole("all", rbac.Authenticated, "get, shop/*, allow"))
	token := w.issue(nil, "ci", "one")

	w.Grant("", "cluster-admin", w.reader(token).Subject().Name)
	w.expect(token, map[string]bool{"sync shop argocd web": true, "get shop argocd web": false, "sync default argocd web": false})

	if rules := rbac.Rules(w.reader(token), argocd.Namespace); len(rules) > 0 {
		t.Errorf("RBAC gives it %v", rules)
	}

	if _, err := w.onToken(token, argocd.IssueToken, "ci", "two"); !apierrors.IsForbidden(err) {
		t.Errorf("issuing another: %v", err)
	}

	minted := w.Do(events.Command{
		Credential: token, Action: oauth.Mint, Target: events.Key{Resource: rbac.AccessTokens},
		Payload: []byte(`{"tokenName":"` + oauth.ObjectName("x") + `"}`),
	})
	if !apierrors.IsForbidden(minted.Err) {
		t.Errorf("minting another: %v", minted.Err)
	}

	if got := w.Get(shop).Get("status.jwtTokensByRole.ci.items.#.id").Raw; got != `["one"]` {
		t.Errorf("the status lists %s", got)
	}
}

func TestARoleTokenStaysDead(t *testing.T) {
	role := shopRole("ci", "devs", "sync, shop/*, allow")

	for name, end := range map[string]func(*roleWorld){
		"revoked":         func(w *roleWorld) { _, _ = w.onToken(nil, argocd.RevokeToken, "ci", "one") },
		"entry removed":   func(w *roleWorld) { w.Must(w.setSpec(nil, `"roles":[{"name":"ci","jwtTokens":[]}]`)) },
		"role removed":    func(w *roleWorld) { w.Must(w.setSpec(nil, `"roles":null`)) },
		"project deleted": func(w *roleWorld) { w.Must(w.Delete(shop)) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newRoleWorld(t, role)
			token := w.issue(nil, "ci", "one")

			w.Must(w.setSpec(nil, `"description":"a manifest that lists no tokens","roles":[`+role+`]`))

			if !w.works(token) {
				t.Fatal("it does not work to begin with")
			}

			restoration := engine.Restoration{At: w.Position, Objects: []engine.Earlier{{Key: shop, Before: w.Get(shop).JSON}}}

			if end(w); w.works(token) {
				t.Fatal("it still works")
			}

			restore, err := restoration.Command("")
			if err != nil {
				t.Fatal(err)
			}

			restore.Credential = w.Login("admin")
			w.Must(w.Do(restore))

			if w.Get(shop).Get("spec.roles.0.jwtTokens.0.id").Str != "one" || w.works(token) {
				t.Errorf("works = %t in %s", w.works(token), w.Get(shop).JSON)
			}
		})
	}
}

func TestWhoMayIssueARoleToken(t *testing.T) {
	w := newRoleWorld(t, shopRole("dev", "devs", "get, shop/web, allow"), shopRole("ops", "ops", "*, shop/*, allow"))
	owner := w.Login("owner")
	w.Grant(argocd.Namespace, "admin", "owner")

	if own := w.issue(w.dana, "dev", "dana"); w.reader(own).Subject().Expires.After(w.reader(w.dana).Subject().Expires) {
		t.Error("a member's token outlasts the one that asked for it")
	}

	if lasting := w.issue(owner, "dev", "owner"); time.Until(w.reader(lasting).Subject().Expires) < oauth.MaxLifetime-time.Hour {
		t.Error("the owner's token is cut short")
	}

	refuses := func(as *events.Credential, role, id, cause string) {
		t.Helper()

		if _, err := w.onToken(as, argocd.IssueToken, role, id); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s %q: got %v, want %q", role, id, err, cause)
		}
	}

	refuses(w.dana, "ops", "x", "permission denied")
	refuses(w.dana, "missing", "x", "permission denied")
	refuses(w.Login("dana", "'role:view:argocd'"), "dev", "x", "permission denied")
	refuses(w.Login("owner", "'role:admin:argocd'"), "dev", "x", "scopes")
	refuses(owner, "ops", "x", `in the namespace "team-a"`)
	refuses(owner, "missing", "x", "project 'shop' does not have role 'missing'")
	refuses(owner, "dev", "dana", "Token id 'dana' has been used.")
	refuses(owner, "dev", "\x1b[2J", "printable")

	if _, err := w.onToken(w.Login("sam"), argocd.RevokeToken, "dev", "dana"); !apierrors.IsForbidden(err) {
		t.Errorf("a stranger revokes: %v", err)
	}

	// The token would be free of the other role's denial.
	w.Must(w.setSpec(nil, `"roles":[`+shopRole("dev", "devs", "get, shop/*, allow")+","+
		shopRole("careful", "devs", "get, shop/db, deny")+`]`))
	refuses(w.dana, "dev", "x", "permission denied")

	w.Must(w.setSpec(nil, `"roles":null`))

	for token := range w.Scan(kinds.Query{Scope: events.Scope{Resource: rbac.AccessTokens}}) {
		if _, isRole := rbac.ParseProjectRole(token.Get("userName").Str); isRole {
			t.Errorf("the token %s outlived its entry", oauth.IDOf(token))
		}
	}
}
