package harness_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/kinds/harness"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/projections/enginetest"
)

var (
	registry = catalog.New()

	account = harness.Scope{Account: "acct"}
	web     = harness.Scope{Account: "acct", Org: "web"}
	shop    = harness.Scope{Account: "acct", Org: "web", Project: "shop"}
	blog    = harness.Scope{Account: "acct", Org: "web", Project: "blog"}
)

const sharedNamespace = "harness-acct--shared"

// world is a state as one caller sees it: decklog itself, unless there is a credential.
type world struct {
	*enginetest.World

	t          *testing.T
	credential *events.Credential
}

// newWorld has two projects, each with an AppProject of its name under the account's agent "shared".
func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()

	w := &world{World: enginetest.New(t, registry), t: t}

	w.ok(create(w, harness.Organizations, at(account, "web"), harness.Details{Name: "Web"}))
	w.ok(create(w, harness.Agents, at(account, "shared"), agent))

	for _, scope := range []harness.Scope{shop, blog} {
		w.ok(create(w, harness.Projects, at(web, scope.Project), project))
		w.ok(create(w, harness.Mappings, at(scope, ""), harness.Mapping{ArgoProject: scope.Project}))
	}

	return w
}

var (
	agent   = harness.AgentDetails{Details: harness.Details{Name: "An agent"}}
	project = harness.ProjectDetails{Details: harness.Details{Name: "A project"}}
)

func at(scope harness.Scope, identifier string) harness.Address {
	return harness.Address{Identity: harness.Identity{Scope: scope, Identifier: identifier}, Agent: "account.shared"}
}

// member returns the world as a new user sees it, who has a role in a namespace.
func (w *world) member(name, role, namespace string) *world {
	w.Must(w.Create(rbac.RoleBindings, namespace, fmt.Sprintf(
		`{metadata: {name: %s}, roleRef: {kind: ClusterRole, name: %s}, subjects: [{kind: User, name: %[1]s}]}`, name, role)))

	return &world{w.World, w.t, w.LoginWith(name, name)}
}

func (w *world) reader() kinds.Reader {
	if w.credential == nil {
		return kinds.ReadAs(&kinds.Subject{System: true}, w.Snapshot)
	}

	subject, err := rbac.Identify(w.Snapshot, w.credential, time.Now())
	w.ok(err)

	return kinds.ReadAs(subject, w.Snapshot)
}

func write[Body any](w *world, collection harness.Collection[Body], verb harness.Write, request harness.Request[Body]) error {
	w.t.Helper()

	command, err := harness.CommandFor(collection, verb, &request)
	w.ok(err)

	command.Credential = w.credential
	result := w.Do(command)

	if result.Err == nil {
		w.ok(json.Unmarshal(result.Preview, new(harness.Entity[Body])))
	}

	return result.Err
}

func create[Body any](w *world, collection harness.Collection[Body], address harness.Address, body Body) error {
	return write(w, collection, harness.Create, harness.Request[Body]{Address: address, Body: body})
}

func upsert[Body any](w *world, collection harness.Collection[Body], address harness.Address, body Body) error {
	return write(w, collection, harness.Create, harness.Request[Body]{Address: address, Body: body, Force: true})
}

func update[Body any](w *world, collection harness.Collection[Body], address harness.Address, body Body) error {
	return write(w, collection, harness.Update, harness.Request[Body]{Address: address, Body: body})
}

func remove[Body any](w *world, collection harness.Collection[Body], address harness.Address, force bool) error {
	return write(w, collection, harness.Delete, harness.Request[Body]{Address: address, Force: force})
}

func get[Body any](w *world, collection harness.Collection[Body], address harness.Address) Body {
	w.t.Helper()

	entity, err := collection.Get(w.reader(), address)
	w.ok(err)

	return entity.Body
}

func look[Body any](w *world, collection harness.Collection[Body], address harness.Address) error {
	_, err := collection.Get(w.reader(), address)

	return err
}

func identifiers[Body any](w *world, collection harness.Collection[Body], scope harness.Scope) string {
	w.t.Helper()

	listed, err := collection.List(w.reader(), at(scope, ""))
	w.ok(err)

	names := make([]string, len(listed))
	for i, entity := range listed {
		names[i] = entity.Identifier
	}

	return strings.Join(names, " ")
}

func (w *world) ok(err error) {
	w.t.Helper()

	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) refused(err error, code int32, words string) {
	w.t.Helper()

	if status, ok := err.(apierrors.APIStatus); !ok || status.Status().Code != code || !strings.Contains(err.Error(), words) {
		w.t.Errorf("got %v, want a %d with %q", err, code, words)
	}
}

func same[T comparable](t *testing.T, got, want T) {
	t.Helper()

	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func (w *world) sharedAgent() harness.Agent {
	found, err := harness.ResolveAgent(w, shop, "shared")
	w.ok(err)

	return found
}

// deploy makes an application that holds on to its finalizer.
func (w *world) deploy(argoProject, url, server string) events.Key {
	w.Must(w.Create(argocd.Applications, sharedNamespace, fmt.Sprintf(`{metadata: {name: %s, finalizers: [%s]}, spec: {project: %[1]s, `+
		`source: {repoURL: %[3]q, path: x}, destination: {server: %q}}}`, argoProject, argocd.ResourcesFinalizer, url, server)))

	return events.Key{Resource: argocd.Applications, Namespace: sharedNamespace, Name: argoProject}
}

func cluster(server, token string) harness.ClusterBody {
	return harness.ClusterBody{Cluster: harness.Cluster{Server: server, Config: harness.ClusterConfig{BearerToken: token}}}
}

func repository(url, password string) harness.Repository {
	return harness.Repository{Repo: url, Username: "bot", Password: password}
}

var sharedRepositories = argocd.Store{Namespace: sharedNamespace, Type: argocd.RepositorySecret}

func namespace(name string) events.Key { return events.Key{Resource: "namespaces", Name: name} }
