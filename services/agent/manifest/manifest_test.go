package manifest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/services/agent/manifest"
)

func parse(t *testing.T, text string) *manifest.Object {
	t.Helper()

	object := &manifest.Object{}
	if err := yaml.Unmarshal([]byte(text), &object.Object); err != nil {
		t.Fatal(err)
	}

	return object
}

func TestOnlyAnAnnotationThatDescribesItsObjectMakesAnOwner(t *testing.T) {
	tracker := manifest.Tracker{ControlNamespace: "argocd"}
	role := parse(t, `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "a:b", annotations: null}}`)

	if err := tracker.Track(role, tracker.Instance("team", "shop"), "web"); err != nil {
		t.Fatal(err)
	}

	if got := manifest.Annotation(role, manifest.TrackingAnnotation); got != "team_shop:rbac.authorization.k8s.io/ClusterRole:web/a:b" {
		t.Errorf("tracked as %q", got)
	}

	if key := tracker.Application(tracker.Owner(role)); key.Namespace != "team" || key.Name != "shop" {
		t.Errorf("it belongs to %v", key)
	}

	if owner := (manifest.Tracker{ControlNamespace: "other", Installation: "other"}).Owner(role); owner != "" {
		t.Errorf("another installation takes it for that of its %s", owner)
	}

	if role.SetName("copy"); tracker.Owner(role) != "" {
		t.Error("a copied annotation makes an owner")
	}

	unquoted := parse(t, `{apiVersion: v1, kind: Secret, metadata: {name: s, annotations: {pin: 1234}}}`)
	if err := tracker.Track(unquoted, "shop", "web"); err == nil || strings.Contains(err.Error(), "1234") {
		t.Errorf("an annotation that is a number gives %v", err)
	}
}

func TestHooks(t *testing.T) {
	for annotations, want := range map[string][]manifest.Hook{
		`{}`: nil,
		`{argocd.argoproj.io/hook: "PreSync, PostSync"}`:             {manifest.PostSync, manifest.PreSync},
		`{helm.sh/hook: "pre-install,pre-upgrade"}`:                  {manifest.PreSync},
		`{helm.sh/hook: test}`:                                       {manifest.Skip},
		`{helm.sh/hook: crd-install}`:                                nil,
		`{argocd.argoproj.io/hook: Sync, helm.sh/hook: pre-install}`: {manifest.Sync},
	} {
		if diff := cmp.Diff(want, manifest.Hooks(parse(t, `{metadata: {annotations: `+annotations+`}}`))); diff != "" {
			t.Errorf("%s: %s", annotations, diff)
		}
	}
}

func TestAMaskTellsOnlyWhichValuesAgree(t *testing.T) {
	desired := parse(t, `{apiVersion: v1, kind: Secret, stringData: {same: hunter2, other: one}}`)
	live := parse(t, `{apiVersion: v1, kind: Secret, data: {same: aHVudGVyMg==, other: dHdv},
		metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter2}}}`)

	masked := manifest.Mask(desired, nil, live)

	const want = "map[other:++++++++ same:++++++++] map[other:++++++++++++ same:++++++++]"
	if got := fmt.Sprint(masked[0].Object["data"], masked[2].Object["data"]); got != want || masked[1] != nil {
		t.Errorf("got %s", got)
	}

	if text := fmt.Sprint(masked[0], masked[2]); strings.Contains(text, "hunter2") || desired.Object["stringData"] == nil {
		t.Errorf("got %s, and left %v", text, desired)
	}
}

func FuzzAnObjectBelongsToWhatTracksIt(f *testing.F) {
	f.Add("team_shop", "prod", "system:reader", "shop:/ConfigMap:prod/other")

	f.Fuzz(func(t *testing.T, instance, namespace, name, earlier string) {
		if strings.ContainsAny(instance+namespace, ":/") { // no name of an application or a namespace does
			return
		}

		tracker, object := manifest.Tracker{}, parse(t, "{apiVersion: v1, kind: ConfigMap}")
		object.SetNamespace(namespace)
		object.SetName(name)
		object.SetAnnotations(map[string]string{manifest.TrackingAnnotation: earlier})

		if owner := tracker.Owner(object); !strings.HasPrefix(earlier, owner) {
			t.Errorf("%q is read as %q's", earlier, owner)
		}

		if err := tracker.Track(object, instance, "default"); err != nil || tracker.Owner(object) != instance {
			t.Errorf("%q tracks it, and it is %q's: %v", instance, tracker.Owner(object), err)
		}
	})
}
