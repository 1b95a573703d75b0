package authorization_test

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/types"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/projections/enginetest"
)

// client acts as one user in a world where "owner" is admin of the namespace "default".
type client struct {
	*enginetest.World

	t          *testing.T
	credential *events.Credential
}

// newWorld returns the administrator's client.
func newWorld(t *testing.T) client {
	t.Helper()

	root := client{World: enginetest.New(t, catalog.New()), t: t}.login(rbac.Administrator)
	root.expect("ok", "POST rolebindings", `{metadata: {name: owner}, roleRef: {name: admin}, userNames: [owner]}`)

	return root
}

func (c client) login(name string, scopes ...string) client {
	c.credential = c.Login(name, scopes...)

	return c
}

// target reads "PLURAL" or "PLURAL/NAME", which is in "default" if the kind is namespaced.
func (c client) target(path string) (*kinds.Kind, events.Key) {
	plural, name, _ := strings.Cut(path, "/")

	kind := c.Registry.Must(plural + ".authorization.openshift.io")
	if kind.Namespaced {
		return kind, kind.Key("default", name)
	}

	return kind, kind.Key("", name)
}

// expect sends a line such as "PUT roles/x". want is "ok", or the code and the fields of a refusal.
func (c client) expect(want, line, body string) enginetest.Result {
	c.t.Helper()

	method, path, _ := strings.Cut(line, " ")
	_, key := c.target(path)
	command := events.Command{Credential: c.credential, Target: key, Payload: []byte(body)}

	return c.Expect(want, method, types.MergePatchType, command)
}

// shown returns an object's JSON, which is empty if there is none.
func (c client) shown(path string) string {
	kind, key := c.target(path)
	if record := kind.View(kinds.ReadAs(&kinds.Subject{System: true}, c)).Get(key); record != nil {
		return string(record.JSON)
	}

	return ""
}

func (c client) stored(resource, name string) string {
	return string(c.Get(events.Key{Resource: resource, Namespace: "default", Name: name}).JSON)
}

// has checks the value at a path of a document, in gjson's syntax.
func has(t *testing.T, json, path, want string) {
	t.Helper()

	if got := gjson.Get(json, path).String(); got != want {
		t.Errorf("%s is %s, want %s", path, got, want)
	}
}
