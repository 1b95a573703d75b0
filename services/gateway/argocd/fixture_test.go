package argocd_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/decklog/decklog/services/decklog/local/localtest"
	"github.com/decklog/decklog/services/servicetest"
)

func TestMain(m *testing.M) { localtest.Main(m) }

const (
	applications     = "/api/v1/applications"
	kubeApplications = "/apis/argoproj.io/v1alpha1/namespaces/argocd/applications"
	kubeProjects     = "/apis/argoproj.io/v1alpha1/namespaces/argocd/appprojects"
	rbacPath         = "/apis/rbac.authorization.k8s.io/v1"
	tokensPath       = "/apis/oauth.openshift.io/v1/oauthaccesstokens"

	asJSON = "Content-Type: application/json"
)

type reply = servicetest.Reply

// client is someone's connection to a gateway, in a cluster that has a handler.
type client struct {
	*servicetest.Gateway

	t *testing.T
}

// serve returns the administrator's.
func serve(t *testing.T) client {
	t.Helper()
	t.Parallel()

	cluster := servicetest.New(t)
	cluster.Handler()

	return client{cluster.Gateway(), t}
}

// ok makes a call of Argo CD's API that must succeed.
func (c client) ok(line, body string) reply {
	c.t.Helper()

	return c.Expect(c.t, http.StatusOK, line, body, asJSON)
}

// refused makes one that must fail with an HTTP status, a gRPC code and a message that holds some text.
func (c client) refused(status, code int, text, line, body string, headers ...string) reply {
	c.t.Helper()

	got := c.Expect(c.t, status, line, body, append([]string{asJSON}, headers...)...)
	c.expect(got, fields{"@keys": `["error","code","message"]`, "code": strconv.Itoa(code), "error": got.Get("message")})

	if !strings.Contains(got.Get("message"), text) {
		c.t.Errorf("%s: got %s, want %q", line, got.Body, text)
	}

	return got
}

// create and patch go through the Kubernetes API.
func (c client) create(collection, body string) {
	c.t.Helper()

	c.Expect(c.t, http.StatusCreated, "POST "+collection, body)
}

func (c client) patch(path, body string) {
	c.t.Helper()

	c.Expect(c.t, http.StatusOK, "PATCH "+path, body)
}

// newUser creates a user with no rights, and returns a client that is logged in as it.
func (c client) newUser(name string) client {
	c.t.Helper()

	return client{c.NewUser(c.t, name, 3600), c.t}
}

// grant binds a user to a cluster role in a namespace, and returns the path of the binding.
func (c client) grant(namespace, role, user string) string {
	c.t.Helper()

	bindings := rbacPath + "/namespaces/" + namespace + "/rolebindings"
	c.create(bindings, servicetest.Binding(role, "User", user))

	return bindings + "/" + role + "-" + user
}

// fields maps paths, in gjson's syntax, to the values expected there. Nothing reads as the empty string.
type fields map[string]string

func (c client) expect(got reply, want fields) {
	c.t.Helper()

	found := fields{}
	for path := range want {
		found[path] = got.Get(path)
	}

	if diff := cmp.Diff(want, found); diff != "" {
		c.t.Errorf("-want +got:\n%s\nin %.1500s", diff, got.Body)
	}
}

// names returns the names in a list, with spaces between.
func names(list reply) string {
	return strings.NewReplacer(`[`, "", `]`, "", `"`, "", `,`, " ").Replace(list.Get("items.#.metadata.name"))
}
