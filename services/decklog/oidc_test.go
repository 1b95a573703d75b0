package main

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestOIDCFlagsAreCheckedBeforeAnythingStarts(t *testing.T) {
	t.Parallel()
	const issuer = "--oidc-issuer=https://127.0.0.1"
	site := newInstallation(t)
	site.refuse(t, "need --oidc-issuer", "up", "--oidc-client-id=decklog")
	site.refuse(t, "https URL", "up", "--oidc-issuer=127.0.0.1", "--oidc-client-id=decklog")
	site.refuse(t, "needs a client id", "up", issuer)
	site.refuse(t, "no PEM certificate", "up", issuer, "--oidc-client-id=decklog", "--oidc-ca-file", os.DevNull)
	if _, err := os.Stat(site.dir); err == nil {
		t.Error("the data directory was created")
	}
}

func TestOIDCFlagsReachTheProvider(t *testing.T) {
	t.Parallel()
	provider := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"issuer":"https://%s","authorization_endpoint":"https://%[1]s/authorize"}`,
			r.Context().Value(http.LocalAddrContextKey))
	}))
	t.Cleanup(provider.Close)
	authority := filepath.Join(t.TempDir(), "provider.crt")
	check(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: provider.Certificate().Raw}), 0o600))

	site := newInstallation(t, "DECKLOG_OIDC_CLIENT_SECRET=hunter2")
	site.up(t, "--oidc-issuer", provider.URL, "--oidc-client-id=deck", "--oidc-name=company", "--oidc-scopes=teams",
		"--oidc-ca-file", authority)
	page := site.ask(t, "/oauth/token/request", func(*http.Request) {})
	defer page.Body.Close()
	form, err := io.ReadAll(page.Body)
	check(t, err)
	ticket := regexp.MustCompile(`(?s)name="ticket" value="([^"]+)".*Log in with company`).FindSubmatch(form)
	if ticket == nil {
		t.Fatalf("the login page does not offer the provider:\n%s", form)
	}
	response := site.ask(t, "/oauth/login", func(r *http.Request) {
		r.Method, r.Body = http.MethodPost, io.NopCloser(strings.NewReader("choice=provider&ticket="+string(ticket[1])))
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		r.AddCookie(page.Cookies()[0])
	})
	defer response.Body.Close()
	next, err := response.Location()
	check(t, err)
	if !strings.HasPrefix(next.String(), provider.URL+"/authorize?") ||
		next.Query().Get("client_id") != "deck" || next.Query().Get("scope") != "openid teams" {
		t.Errorf("a login is sent on to %s", next)
	}
}
