package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/tests/servers"
)

var (
	// server has the demo's history, which the tests share. Each changes only what no other looks at.
	server *servers.Decklog
	// chromium is the context of one browser for all of them.
	chromium context.Context
)

func TestMain(m *testing.M) {
	if servers.SubjectIsPeer() {
		return
	}
	if err := runAll(context.Background(), m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runAll(ctx context.Context, m *testing.M) (err error) {
	program, err := exec.LookPath("chromium")
	if err != nil {
		return fmt.Errorf("the console's checks need Chromium: %w", err)
	}
	if server, err = servers.StartDecklog(ctx, "--no-agent=false"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Stop()) }()

	if _, err := server.Run(ctx, "", "demo"); err != nil {
		return err
	}

	allocator, release := chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		// It can reach nothing but loopback, where the server has an authority of its own.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true),
		chromedp.IgnoreCertErrors,
	)...)
	defer release()

	browser, release := chromedp.NewContext(allocator)
	defer release()
	if err := chromedp.Do(browser); err != nil {
		return fmt.Errorf("start Chromium: %w", err)
	}
	chromium = browser //nolint:fatcontext // It is set once, for the tests to share.
	m.Run()
	return nil
}

var must = servers.Must

// api sends a line such as "GET /api" as the administrator, and expects success. A patch is a merge patch.
func api(t *testing.T, line, body string, arguments ...any) gjson.Result {
	t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request := servers.Request{Method: method, Path: path, Body: fmt.Appendf(nil, body, arguments...)}
	if method == http.MethodPatch {
		request.ContentType = "application/merge-patch+json"
	}
	reply, err := server.Do(t.Context(), request)
	if must(t, err); reply.Code >= http.StatusMultipleChoices {
		t.Fatalf("%s: %d: %s", line, reply.Code, reply.Body)
	}
	return gjson.ParseBytes(reply.Body)
}

// logOf returns the entries that `decklog log` prints, oldest first.
func logOf(t *testing.T, arguments string) []gjson.Result {
	t.Helper()
	printed, err := server.Run(t.Context(), "", strings.Fields("log -o json "+arguments)...)
	must(t, err)
	return parseLines(printed)
}

func parseLines(text string) (lines []gjson.Result) {
	for line := range strings.Lines(text) {
		lines = append(lines, gjson.Parse(line))
	}
	return lines
}

// asAdministrator returns a tab that has logged in on its way to a page.
func asAdministrator(t *testing.T, path string) *tab {
	t.Helper()
	account, err := server.Administrator()
	must(t, err)
	return logIn(t, account, path)
}

// newMember makes a project and a user who is its admin, both of this name.
func newMember(t *testing.T, name string) servers.Account {
	t.Helper()
	account, err := server.AddAccount(t.Context(), name)
	must(t, err)
	api(t, "POST /api/v1/namespaces", `{"metadata": {"name": %q}}`, name)
	_, err = server.Expect(t.Context(), http.StatusCreated, servers.Binding(name, "admin", name))
	must(t, err)
	return account
}

func logIn(t *testing.T, account servers.Account, path string) *tab {
	t.Helper()
	b := newTab(t)
	b.open(path)
	b.fill("username", account.Name)
	b.fill("password", account.Password)
	b.follow("Log in")
	return b
}
