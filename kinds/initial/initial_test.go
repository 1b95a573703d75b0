package initial_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/kinds/initial"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/typed"
	"github.com/decklog/decklog/projections/enginetest"
	"github.com/decklog/decklog/projections/state"
)

func role(name string) events.Key { return events.Key{Resource: rbac.ClusterRoles, Name: name} }

// nextVersion has two more roles, one of them in a namespace, and a further rule in three that were there.
func nextVersion() *kinds.Registry {
	registry := catalog.New()
	clusterRoles, roles := registry.Must(rbac.ClusterRoles), registry.Must(rbac.Roles)
	earlier := clusterRoles.Initial

	clusterRoles.Initial = func() []*kinds.Object {
		all := append(earlier(), typed.Object(&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "pilot"}}))

		for _, object := range all {
			if slices.Contains([]string{"view", "edit", "admin"}, object.Name) {
				object.Content["rules"] = append(object.Content["rules"].([]any),
					map[string]any{"apiGroups": []any{""}, "resources": []any{"buoys"}, "verbs": []any{"get"}})
			}
		}

		return all
	}
	roles.Initial = func() []*kinds.Object { return []*kinds.Object{roles.NewObject("openshift", "pilot")} }

	return registry
}

// start does what a handler of a version does, and returns what that wrote, but for the record itself.
func start(t *testing.T, world *enginetest.World, version *kinds.Registry) (written string, warnings []string) {
	t.Helper()

	command, err := initial.Command(version, world.Log)
	if err != nil {
		t.Fatal(err)
	}

	world.Registry = version
	before, result := len(world.Log), world.Do(command)

	if world.Must(result); !initial.IsOffered(version, world) {
		t.Error("there is more to offer")
	}

	var words []string

	for _, event := range world.Log[before:] {
		if event.Resource != "offers.decklog" {
			words = append(words, string(event.Type), event.Name)
		}
	}

	return strings.Join(words, " "), result.Warnings
}

func TestAnUpgradeBringsWhatIsNewAndRespectsTheAdministrator(t *testing.T) {
	t.Parallel()

	for name, recorded := range map[string]bool{"by the record": true, "by the log's first command": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()

			world := enginetest.New(t, catalog.New())
			if !recorded {
				world.Log = world.Log[:len(world.Log)-1]
				draft := state.NewDraft(world.Registry, state.Empty())

				if err := draft.Append(world.Log, time.Now()); err != nil {
					t.Fatal(err)
				}

				world.Snapshot = draft.Snapshot
			}

			world.Must(world.Delete(events.Key{Resource: rbac.ClusterRoleBindings, Name: "self-provisioners"}))
			world.Must(world.Delete(events.Key{Resource: "namespaces", Name: "openshift"}))
			world.Must(world.Delete(role("admin")))
			world.Must(world.Patch(role("edit"), `{"rules":null}`))
			world.Must(world.Patch(role("view"), `{"metadata":{"labels":{"team":"deck"}}}`))
			world.Collect()

			written, warnings := start(t, world, nextVersion())
			if written != "Upgraded view Created pilot" || len(warnings) != 1 || !strings.Contains(warnings[0], "/edit ") {
				t.Errorf("it wrote %q, and warned %q", written, warnings)
			}

			if view := string(world.Get(role("view")).JSON); !strings.Contains(view, "buoys") || !strings.Contains(view, `"team"`) {
				t.Errorf("view lacks its new rule, or has lost its label: %s", view)
			}
		})
	}
}

func TestNoVersionWritesTwice(t *testing.T) {
	t.Parallel()

	world := enginetest.New(t, catalog.New())
	if initial.IsOffered(nextVersion(), world) {
		t.Error("the next version has nothing to offer")
	}

	start(t, world, nextVersion())
	world.Must(world.Delete(role("pilot")))

	upgraded := world.Position

	for _, version := range []*kinds.Registry{nextVersion(), catalog.New(), nextVersion()} {
		if written, _ := start(t, world, version); world.Position != upgraded {
			t.Errorf("a restart wrote %q", written)
		}
	}
}

func TestAnAdministratorsObjectKeepsItsName(t *testing.T) {
	t.Parallel()

	world := enginetest.New(t, catalog.New())
	own := world.Must(world.Create(rbac.ClusterRoles, "",
		`{metadata: {name: pilot}, rules: [{nonResourceURLs: [/x], verbs: [get]}]}`))

	if start(t, world, nextVersion()); world.Read(role("pilot")).GetResourceVersion() != own.GetResourceVersion() {
		t.Error("the upgrade changed it")
	}
}
