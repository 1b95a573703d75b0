package main

import (
	"context"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/tests/servers"
)

// busyVersions is more than a page goes back by, so that the busy object fills its pages in the short log too.
const busyVersions = 150

// admitConsoleUsers comes before the history, since a member sees none from before its bindings.
func (t *target) admitConsoleUsers(ctx context.Context) (err error) {
	member, err := t.administrator.AddAccount(ctx, "console-member")
	if err != nil {
		return err
	}
	for _, namespace := range []string{"audited", "default"} {
		if _, err := t.administrator.Expect(ctx, http.StatusCreated,
			servers.Binding(namespace, "admin", member.Name)); err != nil {
			return err
		}
	}
	administrator, err := t.administrator.Administrator()
	for user, account := range map[string]servers.Account{"member": member, "administrator": administrator} {
		if err == nil {
			t.trail.sessions[user], err = logIn(ctx, t.administrator, account)
		}
	}
	return err
}

// furnishConsole adds what the pages need beside the trail's ConfigMaps.
func (t *target) furnishConsole(ctx context.Context) (err error) {
	const builds = "/apis/build.openshift.io/v1/namespaces/audited/builds"

	write := func(code int, request servers.Request) gjson.Result {
		var reply []byte
		if err == nil {
			reply, err = t.administrator.Expect(ctx, code, request)
		}
		return gjson.GetBytes(reply, "metadata")
	}
	write(http.StatusCreated, post("/apis/argoproj.io/v1alpha1/namespaces/audited/applications", []byte(`{
		"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": "shop"}, "spec": {"project": "default",
		"source": {"repoURL": "https://git.example/shop.git", "path": "."}, "destination": {"name": "in-cluster"}}}`)))
	build := write(http.StatusCreated, post(builds, []byte(`{
		"metadata": {"name": "web-1"}, "spec": {"source": {"dockerfile": "FROM scratch"}, "strategy": {"type": "Docker"}}}`)))
	write(http.StatusOK, mergePatch(builds+"/web-1", `{"status": {"phase": "Running"}}`))
	write(http.StatusOK, post(builds+"/web-1/artifacts/log?offset=0&uid="+build.Get("uid").Str, []byte("STEP 1\n")))

	// Later versions keep this field, so it can always be reverted.
	noted := write(http.StatusOK, mergePatch(fillerPath+"/map-0", `{"data": {"note": "kept", "revision": "0"}}`))
	write(http.StatusOK, mergePatch(fillerPath+"/map-0", `{"data": {"revision": "1"}}`))
	changed := write(http.StatusOK, mergePatch(fillerPath+"/map-0", `{"data": {"note": "changed"}}`))
	t.trail.event, t.trail.revertible = int(noted.Get("resourceVersion").Int()), int(changed.Get("resourceVersion").Int())
	if err != nil {
		return err
	}
	return t.revise(ctx, fillerPath, 1, busyVersions)
}

var loginForm = regexp.MustCompile(`(?s)action="([^"]*)".*name="ticket" value="([^"]*)"`)

// logIn does as a browser would, and returns the header Cookie of the session.
func logIn(ctx context.Context, server *servers.Endpoint, account servers.Account) (string, error) {
	jar, _ := cookiejar.New(nil) // It fails for no options.
	browser := &http.Client{Jar: jar, Transport: &http.Transport{TLSClientConfig: server.TLS.Clone()}}
	defer browser.CloseIdleConnections()

	visit := func(method, path string, form url.Values) (*url.URL, string, error) {
		request, err := http.NewRequestWithContext(ctx, method, server.URL+path, strings.NewReader(form.Encode()))
		if err != nil {
			return nil, "", fmt.Errorf("log in: %w", err)
		}
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		response, err := browser.Do(request)
		if err != nil {
			return nil, "", fmt.Errorf("log in: %w", err)
		}
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		return response.Request.URL, string(page), err
	}
	_, page, err := visit(http.MethodGet, "/console/", nil)
	form := loginForm.FindStringSubmatch(page)
	if form == nil {
		return "", errors.Join(err, fmt.Errorf("the console led to no login form: %.300s", page))
	}
	arrived, page, err := visit(http.MethodPost, html.UnescapeString(form[1]),
		url.Values{"ticket": {html.UnescapeString(form[2])}, "username": {account.Name}, "password": {account.Password}})
	if err != nil || arrived.Path != "/console/" {
		return "", errors.Join(err, fmt.Errorf("%s was not logged in: %.300s", account.Name, page))
	}
	var cookies []string
	for _, cookie := range jar.Cookies(arrived) {
		cookies = append(cookies, cookie.String())
	}
	return strings.Join(cookies, "; "), nil
}
