package argocd

import (
	"maps"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
)

// Each test here sends a message with every field set, in each of the three ways, and reads it back in all three. REST
// goes by names, so a field with the wrong number shows up even though it would survive a trip through gRPC alone.

// named adds the choices that make metadata acceptable. What the server sets, or acts on, is left out.
func named(name string, chosen choices) choices {
	maps.Copy(chosen, choices{"metadata.name": name, "metadata.namespace": "argocd", "metadata.finalizers": "example.com/held"})
	for _, field := range []string{
		"selfLink", "uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
		"deletionGracePeriodSeconds", "managedFields", "ownerReferences",
	} {
		chosen["metadata."+field] = nil
	}
	return chosen
}

// sameObject compares an object with the one that was sent, leaving out the metadata that the server adds.
func sameObject(t *testing.T, what string, got, sent any) {
	t.Helper()
	takeAgentCondition(t, got)
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		if at[any](got, "metadata", field) == nil {
			t.Errorf("%s has no %s", what, field)
		}
		delete(at[object](got, "metadata"), field)
	}
	same(t, what, got, sent)
}

func (c *client) sent(t *testing.T, request proto.Message, field string) any {
	t.Helper()
	return at[any](c.asJSON(t, request.ProtoReflect()), field)
}

func TestAFullApplication(t *testing.T) {
	t.Parallel()
	c := connect(t)

	for name, call := range c.transports() {
		t.Run(name, func(t *testing.T) {
			// A create drops the operation. The status holds one too.
			request := c.full(c.method(t, "ApplicationService/Create").Request, named(name, choices{
				"application.operation": nil, "validate": false, "spec.project": "default",
				"spec.destination.server": inCluster, "spec.destination.name": nil, "currentOperation.phase": "Hydrated",
			}))
			sent := c.sent(t, request, "application")
			sameObject(t, "the reply", c.succeed(t, call, "ApplicationService/Create", request), sent)

			query := object{"name": name}
			got := c.read(t, "ApplicationService/Get", query)
			same(t, "the list", at[[]any](c.read(t, "ApplicationService/List", query), "items"), []any{got})
			watched := c.read(t, "ApplicationService/Watch", query)
			same(t, "the watch", watched, object{"type": "ADDED", "application": got})
			sameObject(t, "the application", got, sent)

			if events := at[[]any](c.read(t, "ApplicationService/ListResourceEvents", query), "items"); len(events) == 0 {
				t.Error("it has no events")
			}
		})
	}
}

func TestAFullSync(t *testing.T) {
	t.Parallel()
	c := connect(t)

	for name, call := range c.transports() {
		send(t, c.server, http.StatusOK, http.MethodPost, applications, object{"metadata": object{"name": name}, "spec": object{
			"destination": object{"server": inCluster},
			"sources":     []object{{"repoURL": "git://a", "path": "."}, {"repoURL": "git://b", "path": "."}},
		}})
		request := c.full(c.method(t, "ApplicationService/Sync").Request, choices{
			".name": name, "appNamespace": "argocd", "project": "default", "revision": nil, "sourcePositions": int64(2),
		})
		sent, reply := c.asJSON(t, request), c.succeed(t, call, "ApplicationService/Sync", request)

		same(t, name, at[any](reply, "operation"), object{
			"initiatedBy": object{"username": "admin"}, "info": at[any](sent, "infos"), "retry": at[any](sent, "retryStrategy"),
			"sync": object{
				"sources": at[any](reply, "spec", "sources"), "revisions": append([]any{"HEAD"}, at[[]any](sent, "revisions")...),
				"prune": true, "dryRun": true, "syncStrategy": at[any](sent, "strategy"), "resources": at[any](sent, "resources"),
				"manifests": at[any](sent, "manifests"), "syncOptions": at[any](sent, "syncOptions", "items"),
			},
		})
	}
}

func TestAFullProject(t *testing.T) {
	t.Parallel()
	c := connect(t)

	for name, call := range c.transports() {
		t.Run(name, func(t *testing.T) {
			request := c.full(c.method(t, "ProjectService/Create").Request, named(name, choices{
				"roles.name": "key", "roles.policies": "p, proj:" + name + ":key, applications, get, " + name + "/*, allow",
				"syncWindows.kind": "deny", "syncWindows.schedule": "* * * * *", "syncWindows.duration": "1h",
				"syncWindows.timeZone": "Europe/Paris", "syncWindows.applications": "*",
				// The status repeats the tokens of each role.
				"iat": int64(1), "exp": int64(2), "id": "token",
			}))
			sent, query := c.sent(t, request, "project"), object{"name": name}
			sameObject(t, "the reply", c.succeed(t, call, "ProjectService/Create", request), sent)
			sameObject(t, "the project", c.read(t, "ProjectService/Get", query), sent)
			sameObject(t, "its details", at[any](c.read(t, "ProjectService/GetDetailedProject", query), "project"), sent)
			same(t, "its windows", at[any](c.read(t, "ProjectService/GetSyncWindowsState", query), "windows"),
				at[any](sent, "spec", "syncWindows"))
		})
	}
}

// TestFullCredentials looks at the Secrets, since credentials are never read back.
func TestFullCredentials(t *testing.T) {
	t.Parallel()
	c := connect(t)
	const address, proxy = "https://git.example/shop", "https://proxy.example"

	for _, kind := range []struct {
		create, list, field string
		chosen              choices
	}{
		{
			"RepositoryService/CreateRepository", "RepositoryService/ListRepositories", "repo",
			choices{"repo.repo": address, "type": "git", "proxy": proxy, "connectionState": nil, "credsOnly": nil},
		},
		{
			"RepoCredsService/CreateRepositoryCredentials", "RepoCredsService/ListRepositoryCredentials", "creds",
			choices{"url": address, "type": "git", "proxy": proxy},
		},
		{
			"ClusterService/Create", "ClusterService/List", "cluster",
			choices{
				"server": address, "proxyUrl": proxy,
				// These are the server's to say.
				"connectionState": nil, "info": nil, "serverVersion": nil, "configHash": nil, "refreshRequestedAt": nil,
			},
		},
	} {
		t.Run(kind.create, func(t *testing.T) {
			const secrets = "/api/v1/namespaces/argocd/secrets"
			request, stored := c.full(c.method(t, kind.create).Request, kind.chosen), map[string]object{}

			for name, call := range c.transports() {
				send(t, c.server, http.StatusOK, http.MethodDelete, secrets, nil)
				c.succeed(t, call, kind.create, request)
				found := at[[]any](get(t, c.server, secrets), "items")
				if len(found) != 1 {
					t.Fatalf("%s: got %d Secrets, want one", name, len(found))
				}
				stored[name] = at[object](found[0])
				delete(at[object](stored[name], "metadata"), "managedFields")
				(&replay{}).mask(stored[name])
			}
			same(t, "through gRPC", stored["grpc"], stored["rest"])
			same(t, "through gRPC-Web", stored["grpc-web"], stored["rest"])
			holdsEveryText(t, stored["rest"], c.sent(t, request, kind.field))

			if items := at[[]any](c.read(t, kind.list, object{}), "items"); len(items) == 0 {
				t.Error("it is not listed")
			}
		})
	}
}

func holdsEveryText(t *testing.T, secret object, sent any) {
	t.Helper()
	held := encode(t, secret["metadata"])
	for _, value := range at[object](secret, "data") {
		held = append(held, decode[[]byte](t, encode(t, value))...)
	}
	eachObject(sent, func(members object) {
		for name, value := range members {
			if text, _ := value.(string); !strings.Contains(string(held), strings.Trim(string(encode(t, text)), `"`)) {
				t.Errorf("the Secret lacks %s: %q", name, text)
			}
		}
	})
}
