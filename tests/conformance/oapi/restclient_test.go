package oapi

import (
	"crypto/rand"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/decklog/decklog/tests/servers"
)

// TestRestClient has npm's openshift-rest-client do all that it can under /oapi/v1, as an ordinary user wherever
// one may. It needs no reference.
func TestRestClient(t *testing.T) {
	node, err := servers.Tool("node")
	must(t, err)

	for _, login := range []string{"token", "password"} {
		t.Run(login, func(t *testing.T) {
			s := newScene(t, subject, nil)
			s.values["password"] = rand.Text()
			call := func(path, body string) []byte {
				request := s.request(http.MethodPost, "", s.parse(body))
				request.Path = path
				return s.send(http.StatusCreated, request)
			}
			call("/login/v1/users", `{name: $name, password: $password}`)
			s.push()
			s.post(collection("rolebindings"), s.parse(`{metadata: {name: view}, roleRef: {name: view}, userNames: [$name]}`))

			command := exec.CommandContext(bounded(t), node, "--test-reporter=tap", "testdata/rest-client/check.js")
			command.Env = []string{
				"NODE_PATH=" + filepath.Join(filepath.Dir(node), "..", "rest-client", "node_modules"),
				"CLUSTER=" + subject.URL, "CA_FILE=" + subject.CAFile, "ADMIN_TOKEN=" + subject.Token, s.expand("USERNAME=$name"),
				s.expand("IMAGE=$digest"), s.expand("IMAGE_PROJECT=$project"),
			}
			if login == "token" {
				command.Env = append(command.Env, "TOKEN="+text(s.decode(call("/login/v1/tokens", `user: $name`)), "token"))
			} else {
				command.Env = append(command.Env, s.expand("PASSWORD=$password"))
			}
			output, err := command.CombinedOutput()
			if err != nil || !strings.Contains(string(output), "# pass 11\n") {
				t.Errorf("want 11 checks to pass: %v\n%s", err, output)
			}
		})
	}
}
