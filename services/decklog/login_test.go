package main

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// feed gives a command its standard input, and waits for it to end.
func (e environment) feed(t *testing.T, input string, args ...string) *process {
	t.Helper()
	p := e.startWith(t, strings.NewReader(input), args...)
	p.wait()
	return p
}

// as returns an environment whose kubeconfig is the administrator's with another token.
func (i installation) as(t *testing.T, token string) environment {
	t.Helper()
	config, err := clientcmd.LoadFromFile(filepath.Join(i.dir, "admin.kubeconfig"))
	check(t, err)
	for _, user := range config.AuthInfos {
		user.Token = token
	}
	path := filepath.Join(t.TempDir(), "config")
	check(t, clientcmd.WriteToFile(*config, path))
	return i.with("KUBECONFIG=" + path)
}

func (i installation) credential(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(i.dir, name))
	check(t, err)
	return strings.TrimSpace(string(content))
}

func (i installation) newToken(t *testing.T, flags ...string) string {
	t.Helper()
	return strings.TrimSuffix(i.run(t, append([]string{"token", "create"}, flags...)...), "\n")
}

// ask sends a GET with no credential, as prepare changes it, and follows no redirect.
func (i installation) ask(t *testing.T, path string, prepare func(*http.Request)) *http.Response {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(i.dir, "admin.kubeconfig"))
	check(t, err)
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(config))
	check(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, config.Host+path, nil)
	check(t, err)
	prepare(request)
	response, err := transport.RoundTrip(request)
	check(t, err)
	return response
}

// expectHolder checks whose a token is. Nobody's is the empty name.
func (i installation) expectHolder(t *testing.T, token, want string) {
	t.Helper()
	response := i.ask(t, "/apis/user.openshift.io/v1/users/~", func(r *http.Request) {
		r.Header.Set("Authorization", "Bearer "+token)
	})
	defer response.Body.Close()
	var user struct {
		Metadata struct {
			Name string `json:"name"`
		} `json:"metadata"`
	}
	check(t, json.NewDecoder(response.Body).Decode(&user))
	if user.Metadata.Name != want || (response.StatusCode == http.StatusUnauthorized) != (want == "") {
		t.Errorf("the token gets %s as %q, want it to be %q's", response.Status, user.Metadata.Name, want)
	}
}

// expectLogin checks whether the OAuth server takes a password.
func (i installation) expectLogin(t *testing.T, user, password string, want bool) {
	t.Helper()
	response := i.ask(t, "/oauth/authorize?client_id=openshift-challenging-client&response_type=token", func(r *http.Request) {
		r.SetBasicAuth(user, password)
		r.Header.Set("X-Csrf-Token", "1")
	})
	defer response.Body.Close()
	granted := strings.Contains(response.Header.Get("Location"), "access_token=")
	if granted != want || !granted && response.StatusCode != http.StatusUnauthorized {
		t.Errorf("%s logging in with %q gets %s, want success to be %t", user, password, response.Status, want)
	}
}

// expect checks how a process has ended, and that it printed each text on either stream.
func (p *process) expect(code int, texts ...string) {
	p.t.Helper()
	if got := p.wait(); got != code {
		p.t.Errorf("%s exited with %d, want %d", p.cmd.Args[1:], got, code)
	}
	for _, text := range texts {
		if !strings.Contains(p.stdout.String()+p.stderr.String(), text) {
			p.t.Errorf("%s did not print %q", p.cmd.Args[1:], text)
		}
	}
}
