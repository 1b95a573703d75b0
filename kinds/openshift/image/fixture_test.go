package image_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/types"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/projections/enginetest"
)

// client acts as one user in one project.
type client struct {
	*enginetest.World

	t          *testing.T
	project    string
	credential *events.Credential
}

// newWorld returns the client of "shop", the admin of a project of that name with an empty stream "app".
func newWorld(t *testing.T) client {
	t.Helper()

	return client{World: enginetest.New(t, catalog.New()), t: t}.owning("shop")
}

// owning is the same for a further user and project.
func (c client) owning(name string) client {
	c.project = name
	c.Must(c.Create("namespaces", "", "metadata: {name: "+name+"}"))
	c.grant("admin", name)
	c = c.as(name)
	c.expect("ok", "POST imagestreams", "metadata: {name: app}")

	return c
}

func (c client) grant(role, user string) {
	c.Must(c.Create(rbac.RoleBindings, c.project, fmt.Sprintf(
		`{metadata: {generateName: b-}, roleRef: {kind: ClusterRole, name: %q}, subjects: [{kind: User, name: %s}]}`, role, user)))
}

func (c client) as(name string) client {
	if c.Get(rbac.Account(name)) == nil {
		c.Must(c.Create(rbac.Users, "", "metadata: {name: "+name+"}"))
	}

	c.credential = &events.Credential{Token: oauth.ObjectName(c.Position.String())}
	c.Must(c.Create(rbac.AccessTokens, "", fmt.Sprintf(`{metadata: {name: %s}, clientName: test, userName: %s, userUID: %s}`,
		c.credential.Token, name, c.Get(rbac.Account(name)).UID)))

	return c
}

// target reads "PLURAL[/NAME[/SUBRESOURCE]]".
func (c client) target(path string) (kind *kinds.Kind, key events.Key, subresource string) {
	plural, rest, _ := strings.Cut(path, "/")
	name, subresource, _ := strings.Cut(rest, "/")

	if kind = c.Registry.Must(plural + ".image.openshift.io"); kind.Namespaced {
		return kind, kind.Key(c.project, name), subresource
	}

	return kind, kind.Key("", name), subresource
}

// expect sends a line such as "PUT imagestreams/app". want is "ok", or the code and the fields of a refusal.
func (c client) expect(want, line, body string) enginetest.Result {
	c.t.Helper()

	method, path, _ := strings.Cut(line, " ")
	command := events.Command{Credential: c.credential, Payload: []byte(body)}
	_, command.Target, command.Subresource = c.target(path)

	return c.Expect(want, method, types.StrategicMergePatchType, command)
}

// digest returns an id that starts with a number's digits.
func digest(n int) string {
	return fmt.Sprintf("sha256:%sf%063d", strconv.Itoa(n), 0)[:len("sha256:")+64]
}

func (c client) pullSpec(n int) string {
	return "registry.example.com/" + c.project + "/app@" + digest(n)
}

// push maps an image to a tag of "app". Its metadata names the project as its author.
func (c client) push(tag string, n int) {
	c.t.Helper()
	c.expect("ok", "POST imagestreammappings", fmt.Sprintf(`{metadata: {name: app}, tag: %q,
image: {metadata: {name: %q}, dockerImageReference: %q, dockerImageMetadata: {Author: %s}}}`,
		tag, digest(n), c.pullSpec(n), c.project))
}

// tag does to a tag of "app" what `oc tag` does. The source is "KIND NAME [NAMESPACE]".
func (c client) tag(want, tag, source string) enginetest.Result {
	c.t.Helper()

	from := append(strings.Fields(source), "")

	return c.expect(want, "PUT imagestreamtags/app:"+tag, fmt.Sprintf(
		`{metadata: {name: "app:%s"}, tag: {from: {kind: %s, name: %q, namespace: %q}}}`, tag, from[0], from[1], from[2]))
}

func (c client) reader() kinds.Reader { return kinds.ReadAs(&kinds.Subject{}, c) }

// shown returns an object's JSON, which is empty if there is none.
func (c client) shown(path string) string {
	kind, key, _ := c.target(path)
	if record := kind.View(c.reader()).Get(key); record != nil {
		return string(record.JSON)
	}

	return ""
}

// has checks the value at a path of an object, in gjson's syntax.
func (c client) has(object, path, want string) {
	c.t.Helper()

	if got := gjson.Get(c.shown(object), path).String(); got != want {
		c.t.Errorf("%s of %s is %s, want %s", path, object, got, want)
	}
}

// hasHistory checks the images that a tag of "app" has pointed at, newest first.
func (c client) hasHistory(tag string, images ...int) {
	c.t.Helper()

	ids := make([]string, len(images))
	for i, n := range images {
		ids[i] = strconv.Quote(digest(n))
	}

	c.has("imagetags/app:"+tag, "status.items.#.image", "["+strings.Join(ids, ",")+"]")
}

// writesNothing checks that what it runs adds no event.
func (c client) writesNothing(run func()) {
	c.t.Helper()

	before := len(c.Log)

	if run(); len(c.Log) != before {
		c.t.Errorf("wrote %+v", c.Log[before].Key)
	}
}
