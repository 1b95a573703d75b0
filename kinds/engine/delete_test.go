package engine_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/engine"
	"github.com/decklog/decklog/projections/enginetest"
)

func deleteWith(world *enginetest.World, key events.Key, options string) enginetest.Result {
	return world.Do(events.Command{Action: events.Delete, Target: key, Payload: []byte(options)})
}

func names(world *enginetest.World, resource string) (found []string) {
	for record := range world.Scan(kinds.Query{Scope: events.Scope{Resource: resource}}) {
		found = append(found, record.Key.Name)
	}

	return found
}

func expectNames(t *testing.T, world *enginetest.World, resource string, want ...string) {
	t.Helper()

	if diff := cmp.Diff(want, names(world, resource)); diff != "" {
		t.Errorf("%s: %s", resource, diff)
	}
}

func TestFinalizersHoldADelete(t *testing.T) {
	world := newWorld(t)
	world.Must(world.Create(crates, "default", `metadata: {name: a, finalizers: [cargo.example/hold]}`))
	start := len(world.Log)

	expectRefusal(t, deleteWith(world, crate("a"), `{"preconditions":{"uid":"other"}}`), 409, "UID")
	expectRefusal(t, deleteWith(world, crate("a"), `{"preconditions":{"resourceVersion":"1"}}`), 409, "ResourceVersion")
	expect(t, world.Must(world.Delete(crate("a"))), "metadata.generation", "2")
	world.Must(world.Delete(crate("a")))
	expectRefusal(t, world.Create(crates, "default", `metadata: {name: a}`), 409, "being deleted")
	expectRefusal(t, world.Patch(crate("a"), `{"metadata":{"finalizers":["cargo.example/more"]}}`), 422, "no new finalizers")
	world.Must(world.Patch(crate("a"), `{"metadata":{"finalizers":null}}`))
	expectNames(t, world, crates)

	if log := world.Log[start:]; len(log) != 2 || log[0].Type != events.DeletionRequested || log[1].Type != events.Deleted {
		t.Errorf("events = %+v", log)
	}
}

func TestDeleteCollectionTakesSteps(t *testing.T) {
	world := newWorld(t)
	for i := range 500 {
		world.Must(world.Create(configMaps, "default", fmt.Sprintf(`metadata: {name: m%03d, labels: {keep: "%t"}}`, i, i == 250)))
	}

	step := events.Command{Action: events.DeleteCollection, Target: configMap(""), Options: events.Options{LabelSelector: "keep=false"}}

	var sizes []int

	for more := true; more; {
		result := world.Do(step)
		world.Must(result)
		sizes, more, step.Target = append(sizes, len(result.Objects)), result.More, result.Objects[len(result.Objects)-1].Key
	}

	if !slices.Equal(sizes, []int{200, 200, 99}) {
		t.Errorf("steps of %v", sizes)
	}

	expectNames(t, world, configMaps, "m250")
}

// family makes top, its child, its grandchild with a finalizer, and one that top shares with another owner.
func family(t *testing.T) *enginetest.World {
	t.Helper()

	world := newWorld(t)
	top := world.Must(world.Create(configMaps, "default", `metadata: {name: top}`))
	other := world.Must(world.Create(configMaps, "default", `metadata: {name: other}`))
	child := world.Must(world.Create(configMaps, "default", `metadata: {name: child, ownerReferences: [`+ownedBy(top, true)+`]}`))
	world.Must(world.Create(configMaps, "default",
		`metadata: {name: grandchild, finalizers: [a/hold], ownerReferences: [`+ownedBy(child, true)+`]}`))
	world.Must(world.Create(configMaps, "default",
		`metadata: {name: shared, ownerReferences: [`+ownedBy(top, true)+`, `+ownedBy(other, false)+`]}`))

	return world
}

func TestPropagationPolicies(t *testing.T) {
	for policy, want := range map[string]struct{ held, released []string }{
		"Background": {[]string{"grandchild", "other", "shared"}, []string{"other", "shared"}},
		"Foreground": {[]string{"child", "grandchild", "other", "shared", "top"}, []string{"other", "shared"}},
		"Orphan":     {[]string{"child", "grandchild", "other", "shared"}, []string{"child", "grandchild", "other", "shared"}},
	} {
		t.Run(policy, func(t *testing.T) {
			world := family(t)
			world.Must(deleteWith(world, configMap("top"), `{"propagationPolicy":"`+policy+`"}`))
			world.Collect()
			expectNames(t, world, configMaps, want.held...)

			if left := world.Read(configMap("shared")).GetOwnerReferences(); len(left) != 1 || left[0].Name != "other" {
				t.Errorf("shared is owned by %v", left)
			}

			world.Must(world.Patch(configMap("grandchild"), `{"metadata":{"finalizers":null}}`))
			world.Collect()
			expectNames(t, world, configMaps, want.released...)
		})
	}
}

func TestForegroundDeletionGetsOutOfACycle(t *testing.T) {
	world := newWorld(t)
	a := world.Must(world.Create(configMaps, "default", `metadata: {name: a}`))
	b := world.Must(world.Create(configMaps, "default", `metadata: {name: b, ownerReferences: [`+ownedBy(a, true)+`]}`))
	world.Must(world.Replace(configMap("a"), `metadata: {name: a, ownerReferences: [`+ownedBy(b, true)+`]}`))

	world.Must(deleteWith(world, configMap("a"), `{"propagationPolicy":"Foreground"}`))
	world.Collect()
	expectNames(t, world, configMaps)
}

func TestOnlyOwnersKnownToBeGoneLoseTheirDependents(t *testing.T) {
	world := newWorld(t)
	world.Must(world.Create(configMaps, "default", `metadata: {name: recreated}`))

	for name, owner := range map[string]string{
		"of-a-pod":      "apiVersion: v1, kind: Pod, name: p",
		"of-a-stranger": "apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, name: s",
		"of-the-gone":   "apiVersion: v1, kind: ConfigMap, name: gone",
		"of-the-former": "apiVersion: v1, kind: ConfigMap, name: recreated",
	} {
		world.Must(world.Create(configMaps, "default", `metadata: {name: `+name+`, ownerReferences: [{`+owner+`, uid: u}]}`))
	}

	world.Collect()
	expectNames(t, world, configMaps, "of-a-pod", "of-a-stranger", "recreated")
}

func TestANamespaceOutlastsItsContents(t *testing.T) {
	world := newWorld(t)
	hold := events.Key{Resource: namespaces, Name: "hold"}
	held := events.Key{Resource: crates, Namespace: "hold", Name: "held"}

	world.Must(world.Create(namespaces, "", `metadata: {name: hold, finalizers: [a/own]}`))
	world.Must(world.Create(crates, "hold", `metadata: {name: held, finalizers: [a/hold]}`))
	world.Must(world.Create(configMaps, "default", `metadata: {name: elsewhere}`))

	for range 450 {
		world.Must(world.Create(configMaps, "hold", `metadata: {generateName: m-}`))
	}

	world.Must(world.Delete(hold))
	expectRefusal(t, world.Create(configMaps, "hold", `metadata: {name: late}`), 403, "being terminated")
	world.Collect()
	expectNames(t, world, configMaps, "elsewhere")

	// Stripping the namespace's own finalizers must not leave the crate to a later namespace of that name.
	expect(t, world.Must(world.Patch(hold, `{"metadata":{"finalizers":null}}`)), "status.phase", `"Terminating"`)

	before := world.Get(held)
	world.Must(world.Patch(held, `{"metadata":{"finalizers":null}}`))

	if affected := engine.Affected(world.Registry, world, before, nil); !slices.Contains(affected, hold) {
		t.Errorf("removing its last object affects %v", affected)
	}

	if world.Collect(); world.Get(hold) != nil {
		t.Error("the empty namespace is still there")
	}
}

func TestADefinitionTakesItsObjectsAndTheirDependents(t *testing.T) {
	world := newWorld(t)
	owner := world.Must(world.Create(crates, "default", `metadata: {name: a}`))
	world.Must(world.Create(configMaps, "default", `metadata: {name: label, ownerReferences: [`+ownedBy(owner, false)+`]}`))

	early := world.Must(world.Create(crates, "default", `metadata: {name: b}`))
	world.Must(world.Create(configMaps, "default", `metadata: {name: left, ownerReferences: [`+ownedBy(early, false)+`]}`))
	world.Must(world.Delete(crate("b")))

	definition := events.Key{Resource: definitions, Name: crates}
	world.Must(world.Delete(definition))
	expectRefusal(t, world.Create(crates, "default", `metadata: {name: late}`), 403, "terminating")

	// The worst order: the definition gets every chance to go before the dependent is looked at.
	for range 3 {
		world.Must(world.Do(events.Command{Action: events.Collect, Target: definition}))
	}

	world.Collect()
	expectNames(t, world, definitions)
	expectNames(t, world, crates)
	expectNames(t, world, configMaps)
}

func TestAReplicationControllerOrphansByDefault(t *testing.T) {
	world := newWorld(t)
	owner := world.Must(world.Create("replicationcontrollers", "default", `
metadata: {name: web}
spec: {template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}}`))
	world.Must(world.Create(configMaps, "default", `metadata: {name: kept, ownerReferences: [`+ownedBy(owner, true)+`]}`))

	world.Must(world.Delete(events.Key{Resource: "replicationcontrollers", Namespace: "default", Name: "web"}))
	world.Collect()
	expectNames(t, world, "replicationcontrollers")
	expectNames(t, world, configMaps, "kept")
}

func TestADeleteThroughAViewIsADeleteOfWhatItShows(t *testing.T) {
	world := newWorld(t)
	owner := world.Must(world.Create("roles.rbac.authorization.k8s.io", "default", `metadata: {name: owner}`))
	world.Must(world.Create(configMaps, "default", `metadata: {name: kept, ownerReferences: [`+ownedBy(owner, true)+`]}`))

	view := events.Key{Resource: "roles.authorization.openshift.io", Namespace: "default", Name: "owner"}
	if result := deleteWith(world, view, `{"propagationPolicy":"Orphan"}`); result.Err != nil || result.Removed {
		t.Errorf("a role that is still held gave %+v", result)
	}

	world.Collect()
	expectNames(t, world, "roles.rbac.authorization.k8s.io", "shared-resource-viewer")
	expectNames(t, world, configMaps, "kept")
}
