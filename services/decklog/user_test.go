package main

import (
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/term"
)

func TestUsersAreAddedAndPasswordsChanged(t *testing.T) {
	t.Parallel()
	site := newInstallation(t)
	up, _ := site.up(t)
	up.await(`password in \S+admin\.password:\s+oc login -u admin https://`)
	up.await(`the console, at https://\S+/console/\. `)

	site.feed(t, "\ufefffirst password\r\n", "user", "add", "deployer", "--password-stdin").expect(0, "Added user deployer")
	site.feed(t, "taken password", "user", "add", "deployer", "--password-stdin").expect(1, "already exists")
	site.feed(t, "some password", "user", "add", "system:admin", "--password-stdin").expect(1, "system:admin")
	site.feed(t, "two lines of\npassword text", "user", "add", "other", "--password-stdin").expect(1, "one line")
	site.feed(t, "some password", "user", "add", "other").expect(1, "--password-stdin")
	site.expectLogin(t, "deployer", "first password", true)

	site.feed(t, "second password\n", "user", "passwd", "deployer", "--password-stdin").expect(0)
	site.expectLogin(t, "deployer", "second password", true)
	site.expectLogin(t, "deployer", "first password", false)

	deployer := site.as(t, site.newToken(t, "--user", "deployer"))
	deployer.feed(t, "some password", "user", "add", "other", "--password-stdin").expect(1, "403")
	deployer.feed(t, "some password", "user", "passwd", "admin", "--password-stdin").expect(1, "403")
	deployer.feed(t, "third password", "user", "passwd", "--password-stdin").expect(1, "current")
	deployer.feed(t, "second password\nthird password\n", "user", "passwd", "--password-stdin").expect(0, "Changed your password")
	site.expectLogin(t, "deployer", "third password", true)
}

func TestAPasswordIsReadAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	for input, want := range map[string]passwords{
		"pé":                                {chosen: "pé"},
		"pé\n":                              {chosen: "pé"},
		"pé\r\n\r\n":                        {chosen: "pé"},
		"\ufeffpé\r\n":                      {chosen: "pé"},
		"\xff\xfep\x00\xe9\x00\r\x00\n\x00": {chosen: "pé"},
		"\ufeff spaced \n":                  {chosen: " spaced "},
		"\ufeffold\r\nnew\r\n":              {current: "old", chosen: "new"},
	} {
		got, err := parsePasswords([]byte(input))
		if err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", input, got, err, want)
		}
	}
	for _, input := range []string{"", "\ufeff\r\n", "a\nb\nc", "p\xe9", strings.Repeat("x", maxPasswordInput+1)} {
		if _, err := parsePasswords([]byte(input)); err == nil {
			t.Errorf("%.20q was taken for a password", input)
		}
	}
}

func TestATerminalIsPromptedWithoutEcho(t *testing.T) {
	t.Parallel()
	var sent atomic.Value
	site := newInstallation(t, "KUBECONFIG="+kubeconfigOf(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		sent.Store(string(body))
		w.WriteHeader(http.StatusNoContent)
	}))
	keyboard, terminal, err := pty.Open()
	check(t, err)
	t.Cleanup(func() { _, _ = keyboard.Close(), terminal.Close() })
	descriptor := int(terminal.Fd())
	echoing, err := term.GetState(descriptor)
	check(t, err)
	echoes := func() bool {
		state, err := term.GetState(descriptor)
		check(t, err)
		return *state == *echoing
	}
	awaitPrompt := func(p *process, question string) {
		p.await(question + ": $")
		eventually(t, func() error {
			if echoes() {
				return os.ErrDeadlineExceeded
			}
			return nil
		})
	}
	answer := func(p *process, question, text string) {
		awaitPrompt(p, question)
		_, err := keyboard.WriteString(text + "\n")
		check(t, err)
	}

	change := site.startWith(t, terminal, "user", "passwd")
	answer(change, "Current password", "hunter1")
	answer(change, "New password", "hunter2")
	answer(change, "New password again", "hunter2")
	change.expect(0)
	if diff := cmp.Diff(`{"password":"hunter2","currentPassword":"hunter1"}`, sent.Load()); diff != "" {
		t.Errorf("request (-want +got):\n%s", diff)
	}

	mistyped := site.startWith(t, terminal, "user", "add", "deployer")
	answer(mistyped, "New password", "hunter2")
	answer(mistyped, "New password again", "hunter3")
	mistyped.expect(1, "differ")

	interrupted := site.startWith(t, terminal, "user", "add", "deployer")
	awaitPrompt(interrupted, "New password")
	interrupted.signal(syscall.SIGINT)
	interrupted.expect(1)
	if !echoes() {
		t.Error("Ctrl-C left the terminal without its echo")
	}

	check(t, terminal.Close())
	// With the terminal closed, the read ends in an error once it has returned all that was shown.
	if shown, _ := io.ReadAll(keyboard); strings.Contains(string(shown), "hunter") {
		t.Errorf("the terminal showed %q", shown)
	}
}

func TestAPasswordDoesNotFollowARedirect(t *testing.T) {
	t.Parallel()
	site := newInstallation(t, "KUBECONFIG="+kubeconfigOf(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/elsewhere" {
			t.Error("the redirect was followed")
			return
		}
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	}))
	site.feed(t, "hunter2", "user", "add", "deployer", "--password-stdin").expect(1, "307", "may not be decklog")
}

func TestWrongArgumentsAreNotRepeated(t *testing.T) {
	t.Parallel()
	site := newInstallation(t)
	for _, p := range []*process{
		site.refuse(t, "takes one NAME", "user", "add", "deployer", "hunter2"),
		site.refuse(t, "at most one NAME", "user", "passwd", ""),
		site.refuse(t, "create, list, revoke", "token", "hunter2"),
	} {
		if strings.Contains(p.stderr.String(), "hunter2") {
			t.Errorf("the argument is in: %s", &p.stderr)
		}
	}
}
