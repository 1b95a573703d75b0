package changes_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/services/decklog/local/localtest"
	"github.com/decklog/decklog/services/servicetest"
)

func TestMain(m *testing.M) { localtest.Main(m) }

const (
	configMaps = "/api/v1/namespaces/default/configmaps"
	widgets    = "/apis/example.com/v1/namespaces/default/widgets"
	shop       = "/api/v1/namespaces/shop"
	shopPolicy = "/apis/rbac.authorization.k8s.io/v1/namespaces/shop"
)

// client is someone's connection to a gateway, in a cluster that has a handler and a controller.
type client struct {
	*servicetest.Gateway

	t *testing.T
}

func serve(t *testing.T) client {
	t.Helper()
	t.Parallel()

	return client{servicetest.Serve(t), t}
}

// create, like patch, returns the position of its event.
func (c client) create(collection, body string, headers ...string) string {
	c.t.Helper()

	return c.Expect(c.t, http.StatusCreated, "POST "+collection, body, headers...).Version()
}

func (c client) patch(path, body string, headers ...string) string {
	c.t.Helper()

	return c.Expect(c.t, http.StatusOK, "PATCH "+path, body, headers...).Version()
}

// remove returns once the object is gone.
func (c client) remove(path string) {
	c.t.Helper()
	c.Expect(c.t, http.StatusOK, "DELETE "+path, "")
	c.awaitRemoval(path)
}

func (c client) awaitRemoval(path string) {
	c.t.Helper()
	servicetest.Poll(c.t, path+" to go", func() bool { return c.Do(c.t, "GET "+path, "").Code == http.StatusNotFound })
}

func (c client) head() string { return c.Latest(c.t).Position.String() }

func holding(name, value string) string {
	return fmt.Sprintf(`{"metadata":{"name":%q},"data":{"k":%q}}`, name, value)
}

// user creates one, with a token that lasts for some seconds.
func (c client) user(name string, seconds int) client {
	c.t.Helper()

	return client{c.NewUser(c.t, name, seconds), c.t}
}

// grant binds a user to a cluster role in the project shop.
func (c client) grant(role, user string) string {
	c.t.Helper()

	return c.create(shopPolicy+"/rolebindings", servicetest.Binding(role, "User", user))
}

func (c client) role(name, verbs, resource string) {
	c.t.Helper()
	c.create("/apis/rbac.authorization.k8s.io/v1/clusterroles", fmt.Sprintf(
		`{"metadata":{"name":%q},"rules":[{"apiGroups":["*"],"resources":[%q],"verbs":["%s"]}]}`, name, resource, strings.ReplaceAll(verbs, " ", `","`)))
}

func (c client) ask(question string) string {
	c.t.Helper()

	return c.Expect(c.t, http.StatusOK, "GET /history/v1/"+question, "").Body
}

func (c client) refused(code int, question, complaint string) {
	c.t.Helper()

	if message := c.Expect(c.t, code, "GET /history/v1/"+question, "").Get("message"); !strings.Contains(message, complaint) {
		c.t.Errorf("%s: got %q, want %q", question, message, complaint)
	}
}

// pick returns the values at some paths of a line, which are in gjson's syntax, with spaces between.
func pick(line, paths string) string {
	var values []string
	for path := range strings.FieldsSeq(paths) {
		values = append(values, gjson.Get(line, path).String())
	}

	return strings.Join(strings.Fields(strings.Join(values, " ")), " ")
}

// expect checks what [pick] makes of each line of an answer, warnings aside.
func (c client) expect(question, paths string, want ...string) {
	c.t.Helper()

	var got []string

	for line := range strings.Lines(c.ask(question)) {
		if pick(line, "warning") == "" {
			got = append(got, pick(line, paths+" error.message"))
		}
	}

	if diff := cmp.Diff(want, got); diff != "" {
		c.t.Errorf("%s: -want +got:\n%s", question, diff)
	}
}

// follower is a log that is being followed.
type follower struct {
	t     *testing.T
	lines *bufio.Reader
}

func (c client) follow(query string) follower {
	c.t.Helper()

	response, err := c.Transport.RoundTrip(c.Request(c.t, "GET /history/v1/log?follow=true&"+query, ""))
	servicetest.Check(c.t, err)
	c.t.Cleanup(func() { _ = response.Body.Close() })

	return follower{c.t, bufio.NewReader(response.Body)}
}

// expect reads the next line that is no warning.
func (f follower) expect(paths, want string) {
	f.t.Helper()

	line, err := f.lines.ReadString('\n')
	if servicetest.Check(f.t, err); pick(line, "warning") != "" {
		f.expect(paths, want)
	} else if pick(line, paths) != want {
		f.t.Fatalf("got %.600s, want %s", line, want)
	}
}

func (f follower) expectEnd(code string) {
	f.t.Helper()
	f.expect("error.code", code)

	if rest, err := io.ReadAll(f.lines); err != nil || len(rest) > 0 {
		f.t.Errorf("got %.600q and %v after the error", rest, err)
	}
}
