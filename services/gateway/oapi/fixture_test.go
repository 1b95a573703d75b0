package oapi_test

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/decklog/decklog/services/decklog/local/localtest"
	"github.com/decklog/decklog/services/servicetest"
)

func TestMain(m *testing.M) { localtest.Main(m) }

const (
	root    = "/oapi/v1"
	shop    = root + "/namespaces/shop"
	configs = shop + "/deploymentconfigs"

	modernConfigs = "/apis/apps.openshift.io/v1/namespaces/shop/deploymentconfigs"

	asJSONPatch = "Content-Type: application/json-patch+json"
	asStrategic = "Content-Type: application/strategic-merge-patch+json"
)

// client is someone's connection to a gateway, in a cluster that has a handler and the project shop.
type client struct {
	*servicetest.Gateway

	t *testing.T
}

// serve returns the administrator's.
func serve(t *testing.T) client {
	t.Helper()

	cluster := servicetest.New(t)
	cluster.Handler()

	c := client{cluster.Gateway(), t}
	c.post(root+"/projects", servicetest.Named("shop"))

	return c
}

// reply can check itself.
type reply struct {
	servicetest.Reply

	t *testing.T
}

// has takes pairs of a path, in gjson's syntax, and what is expected there. Nothing reads as the empty string.
func (r reply) has(pairs ...string) reply {
	r.t.Helper()

	for i := 0; i < len(pairs); i += 2 {
		if got := r.Get(pairs[i]); got != pairs[i+1] {
			r.t.Errorf("%s is %q, want %q, in %.1500s", pairs[i], got, pairs[i+1], r.Body)
		}
	}

	return r
}

func (r reply) says(text string) {
	r.t.Helper()

	if !strings.Contains(r.Get("message"), text) {
		r.t.Errorf("got %s, want a message with %q", r.Body, text)
	}
}

func (c client) expect(code int, line, body string, headers ...string) reply {
	c.t.Helper()

	return reply{c.Expect(c.t, code, line, body, headers...), c.t}
}

func (c client) get(path string) reply {
	c.t.Helper()

	return c.expect(http.StatusOK, "GET "+path, "")
}

func (c client) post(path, body string, headers ...string) reply {
	c.t.Helper()

	return c.expect(http.StatusCreated, "POST "+path, body, headers...)
}

func (c client) holding(token string) client {
	return client{c.Holding(token), c.t}
}

// member creates a user with a role in shop, and a token of the old shape.
func (c client) member(name, role string) client {
	c.t.Helper()

	uid, token := c.post(root+"/users", servicetest.Named(name)).Get("metadata.uid"), name+strings.Repeat("-secret", 5)
	c.post(root+"/oauthaccesstokens",
		fmt.Sprintf(`{"metadata":{"name":%q},"clientName":"test","userName":%q,"userUID":%q}`, token, name, uid))
	c.post(shop+"/rolebindings", fmt.Sprintf(`{"metadata":{"name":%q},"roleRef":{"name":%q},"userNames":[%[1]q]}`, name, role))

	return c.holding(token)
}

// watch returns a function that reads the next event.
func (c client) watch(path string) func() reply {
	c.t.Helper()

	response, err := c.Transport.RoundTrip(c.Request(c.t, "GET "+path, ""))
	servicetest.Check(c.t, err)
	c.t.Cleanup(func() { _ = response.Body.Close() })

	lines := bufio.NewReader(response.Body)

	return func() reply {
		c.t.Helper()

		line, err := lines.ReadString('\n')
		servicetest.Check(c.t, err)

		return reply{servicetest.Reply{Body: line}, c.t}
	}
}

// config returns a DeploymentConfig with more metadata, each member of which follows a comma.
func config(name, metadata string) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"DeploymentConfig","metadata":{"name":%q%s},"spec":{
		"selector":{"app":"web"},"strategy":{"type":"Rolling","rollingParams":{"updatePercent":-20}},
		"template":{"metadata":{"labels":{"app":"web"}},"spec":{"host":"node-1","containers":[{"name":"web","image":"web"}]}}}}`,
		name, metadata)
}
