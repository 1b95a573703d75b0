package syncer

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/manifest"
	"github.com/decklog/decklog/services/servicetest"
)

const degraded = `{"status": {"observedGeneration": 1, "conditions": [
	{"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}]}}`

func TestOneWaveTakesOneStepAndOneRequestAnObject(t *testing.T) {
	w := newWorld(t)
	w.start(options(), deployment("web"), configMap("settings"), configMap("notes", "hook=Skip"),
		object("{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: default, name: robot}}"))

	if progress := w.step(); progress.Phase != argocd.PhaseSucceeded || progress.Message != allTasksRun || w.dryRuns != 0 {
		t.Fatalf("after %d dry runs: %+v", w.dryRuns, progress)
	}

	w.wrote("POST robot", "POST settings", "POST web")
	w.shows("robot Synced", "settings Synced Running: configmap/settings created", "web Synced")

	if images := w.done[2].Images; !slices.Equal(images, []string{"web:1"}) {
		t.Errorf("the images are %q", images)
	}
}

func TestAWaveWaitsForTheOneBefore(t *testing.T) {
	w := newWorld(t)
	w.start(options(), deployment("web", "sync-wave=1"), deployment("database", "sync-wave=-1"))

	if progress := w.step(); !progress.Pause || progress.Again != 2*time.Second {
		t.Fatalf("no pause follows the first wave: %+v", progress)
	}

	w.staysAt("waiting for healthy state of apps/Deployment/database")
	w.wrote("POST database")
	w.rollOut("database")
	w.until(allTasksRun)
	w.shows("database Synced Succeeded", "web Synced Running")
}

func TestAWaveThatDegradesFailsTheSync(t *testing.T) {
	w := newWorld(t)
	w.start(options(), deployment("database"), configMap("later", "sync-wave=1"))
	w.step()
	w.patch(deployments+"database/status", degraded)
	w.fails(tasksFailed + ", reason: apps/Deployment/database: ")
	w.wrote("POST database")
}

func TestAnAwaitedObjectThatVanishesFailsTheSync(t *testing.T) {
	w := newWorld(t)
	w.start(options(), deployment("database"), configMap("later", "sync-wave=1"))
	w.step()
	w.server.Expect(t, http.StatusOK, "DELETE "+deployments+"database", "")
	w.fails("Resource apps/Deployment/database is missing")
}

func TestABadManifestLeavesNothingApplied(t *testing.T) {
	w := newWorld(t)
	w.job.Permits = func(key manifest.Key) error {
		if key.Name == "forbidden" {
			return errors.New("not permitted in project")
		}

		return nil
	}

	secret := object("{apiVersion: v1, kind: Secret, metadata: {namespace: default, name: a}, data: {key: hunter2!}}")
	unknown := object("{apiVersion: example.com/v1, kind: Widget, metadata: {namespace: default, name: a}}")

	for _, bad := range []struct {
		object *manifest.Object
		says   string
	}{
		{configMap("forbidden"), tasksInvalid + ": not permitted in project"},
		{configMap("forbidden", "hook=PostSync"), "not permitted in project"},
		{unknown, "Widget in example.com/v1: the cluster does not serve this kind"},
		{with(deployment("a"), "apiVersion", "apps/v1beta1"), "does not serve this kind"},
		{workflow("nameless-"), "only a hook may go by generateName"},
		{with(deployment("a"), "spec.replicaz", "2"), "replicaz"},
		{within("new", with(deployment("a"), "spec.replicaz", "2")), "replicaz"},
		{with(deployment("a", "sync-options=ServerSideApply=true"), "spec.replicaz", "2"), "replicaz"},
		{with(deployment("a"), "spec.replicas", "many"), applyFailed + " (dry run)"},
		{with(deployment("a"), "metadata.labels", "{version: 1}"), "quote labels"},
		{within("new", deployment("Capital")), "metadata.name"},
		{with(workflow("a"), "spec.parallelism", "many"), "parallelism"},
		{with(deployment("a", "sync-wave=1"), "spec.selector", "null"), "selector"},
		{secret, `Secret "a"`},
	} {
		w.start(options(), namespace("new"), configMap("good"), bad.object)

		progress := w.step()
		if progress.Phase != argocd.PhaseFailed || !strings.Contains(progress.Message, bad.says) ||
			strings.Contains(progress.Message, "hunter2") {
			t.Errorf("the sync is %s with %q, and has not failed with %q", progress.Phase, progress.Message, bad.says)
		}

		w.wrote()
	}

	w.sync(options(), with(deployment("a", "sync-options=Validate=false"), "spec.replicaz", "2"))
	w.start(message.SyncOperation{SyncOptions: []string{"SkipDryRunOnMissingResource=true"}}, configMap("good"), unknown)
	w.fails(applyFailed + ", reason: Widget")
	w.shows("a PruneSkipped", "good Synced", "a SyncFailed Failed")
}

func TestNamespacesAndDefinitionsComeBeforeWhatNeedsThem(t *testing.T) {
	w := newWorld(t)
	widget := object("{apiVersion: example.com/v1, kind: Widget, metadata: {namespace: new, name: first}}")
	objects := []*manifest.Object{widget, object(servicetest.WidgetDefinition, "sync-wave=3"), namespace("new", "sync-wave=2")}

	w.sync(message.SyncOperation{DryRun: true}, append(slices.Clone(objects), within("new", configMap("a")))...)
	w.wrote()
	w.sync(options(), objects...)
	w.wrote("POST new", "POST widgets.example.com", "POST first")
}

func TestADryRunAsksTheServerAndWritesNothing(t *testing.T) {
	w := newWorld(t)
	w.sync(options(), configMap("old"), configMap("hook", "hook=Sync"))

	dry := message.SyncOperation{DryRun: true, Prune: true}
	w.sync(dry, configMap("hook", "hook=Sync"), deployment("web", "sync-wave=1"))
	w.shows("hook Synced Succeeded: configmap/hook created (dry run)", "old Pruned Succeeded: pruned (dry run)",
		"web Synced Succeeded: deployment.apps/web created (dry run)")
	w.wrote()

	w.start(dry, with(deployment("web"), "spec.selector", "null"))
	w.fails("selector")
	w.wrote()
}

func TestPruningGoesByOptionsAndInReverse(t *testing.T) {
	w := newWorld(t)
	w.sync(options(), configMap("a", "sync-wave=1"), configMap("b", "sync-wave=2"), configMap("c", "sync-wave=3"),
		configMap("kept", "sync-options=Prune=false"), configMap("last", "sync-options=PruneLast=true"))

	w.sync(message.SyncOperation{}, configMap("kept", "sync-options=Prune=false"))
	w.shows("a PruneSkipped Succeeded: ignored (requires pruning)", "b PruneSkipped", "c PruneSkipped", "last PruneSkipped",
		"kept Synced")
	w.patch(configMaps+"c", hold)

	w.start(options(), configMap("new", "sync-wave=9"))
	w.staysAt("waiting for deletion of /ConfigMap/c")
	w.wrote("DELETE c")
	w.patch(configMaps+"c", letGo)
	w.until(allTasksRun)
	w.wrote("DELETE c", "DELETE b", "DELETE a", "POST new", "DELETE last")
	w.shows("kept PruneSkipped Succeeded: ignored (no prune)", "c Pruned", "b Pruned", "a Pruned", "new Synced", "last Pruned")
}

func TestAPruneAwaitsAFreshConfirmation(t *testing.T) {
	w := newWorld(t)
	w.sync(options(), configMap("precious", "sync-options=Prune=confirm"))

	w.start(options(), configMap("new"))
	w.job.Application.Metadata.Annotations = map[string]string{approvalAnnotation: "2001-01-01T00:00:00Z"}
	w.staysAt("waiting for pruning confirmation of /ConfigMap/precious")
	w.wrote()

	w.job.Application.Metadata.Annotations[approvalAnnotation] = time.Now().Format(time.RFC3339)
	w.until(allTasksRun)
	w.wrote("DELETE precious", "POST new")
}

func TestAnOrphaningPruneLeavesTheDependents(t *testing.T) {
	w := newWorld(t)
	w.sync(options(), configMap("parent"))
	w.server.Expect(t, http.StatusCreated, "POST "+strings.TrimSuffix(configMaps, "/"), `{"metadata": {"name": "child",
		"ownerReferences": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "parent", "uid": "`+
		w.field(configMaps+"parent", "metadata.uid")+`"}]}}`)

	w.sync(options("PrunePropagationPolicy=orphan"))
	w.awaitGone(configMaps + "parent")

	if owners := w.field(configMaps+"child", "metadata.ownerReferences"); owners != "" {
		t.Errorf("the child still has the owners %s", owners)
	}
}

func TestANamespaceInUseIsNotPruned(t *testing.T) {
	w := newWorld(t)
	w.sync(options(), namespace("new"), within("new", configMap("a")))
	w.sync(options(), within("new", configMap("a")))
	w.shows("new PruneSkipped", "a Synced")
	w.wrote()
}

func TestWhatAnotherApplicationOwnsIsNeverDeleted(t *testing.T) {
	w := newWorld(t)
	w.sync(options(), configMap("shared"))
	uid := w.field(configMaps+"shared", "metadata.uid")

	w.become("rival")

	for _, objects := range [][]*manifest.Object{
		{configMap("a"), configMap("shared", "hook=PostSync")},
		{configMap("a"), configMap("shared", "sync-options=FailOnSharedResource=true")},
	} {
		w.start(options(), objects...)
		w.fails("Shared resource found: ConfigMap/shared is part of applications rival and shop")
		w.wrote()
	}

	w.sync(options("Replace=true", "Force=true"), configMap("shared"))
	w.wrote("PUT shared")

	w.become("shop")
	w.sync(options())
	w.wrote()
	w.start(options(), configMap("shared"))
	w.finalize(argocd.ResourcesFinalizer)

	if w.field(configMaps+"shared", "metadata.uid") != uid {
		t.Error("it has been deleted")
	}
}

func TestCreateNamespace(t *testing.T) {
	const at = "/api/v1/namespaces/new"

	w, inside, operation := newWorld(t), within("new", configMap("a")), options("CreateNamespace=true", "Replace=true")
	w.job.Application.Spec.Destination.Namespace = "new"

	permits := w.job.Permits
	w.job.Permits = func(key manifest.Key) error {
		if key.Namespace == "" {
			return errors.New("nothing cluster-scoped")
		}

		return nil
	}

	w.start(operation, inside)
	w.fails("nothing cluster-scoped")
	w.wrote()

	w.job.Permits = permits
	w.start(operation, inside)

	if progress := w.step(); progress.Phase != argocd.PhaseSucceeded {
		t.Fatalf("the first step ends with %+v", progress)
	}

	w.wrote("POST new", "POST a")
	w.sync(operation, inside)
	w.wrote("PUT a")
	w.patch(at, `{"metadata": {"labels": {"theirs": "1"}}}`)

	for _, label := range []string{"first", "second"} {
		w.job.Application.Spec.SyncPolicy = &message.SyncPolicy{
			ManagedNamespaceMetadata: &message.NamespaceMetadata{Labels: map[string]string{label: "2"}},
		}
		w.sync(operation, inside)
	}

	if labels := w.field(at, "metadata.labels.[theirs,first,second]"); labels != `["1","2"]` {
		t.Errorf("the labels are %s", w.field(at, "metadata.labels"))
	}
}

func TestOptionsChooseHowAnObjectIsWritten(t *testing.T) {
	w := newWorld(t)
	w.sync(options("ServerSideApply=true"), configMap("a"), deployment("web", "sync-options=ServerSideApply=false"))
	w.wrote("PATCH a", "POST web")

	moved := with(with(deployment("web"), "spec.selector.matchLabels.app", "b"), "spec.template.metadata.labels.app", "b")
	w.start(message.SyncOperation{}, moved)
	w.fails("immutable")

	w.sync(message.SyncOperation{SyncStrategy: &message.SyncStrategy{Apply: &message.ApplyStrategy{Force: true}}}, moved)
	w.wrote("DELETE web", "POST web")

	w.job.Rules.Ignored = []message.IgnoredDifferences{{Group: "apps", Kind: "Deployment", JSONPointers: []string{"/spec/replicas"}}}

	for _, c := range [][2]string{{"true", "5"}, {"false", "1"}} {
		w.patch(deployments+"web", `{"spec": {"replicas": 5}}`)
		w.sync(options("RespectIgnoreDifferences="+c[0]), moved)

		if replicas := w.field(deployments+"web", "spec.replicas"); replicas != c[1] {
			t.Errorf("RespectIgnoreDifferences=%s leaves %s replicas", c[0], replicas)
		}
	}
}

func TestApplyOutOfSyncOnlyStillWaitsForAWaveThatIsRollingOut(t *testing.T) {
	w := newWorld(t)
	w.sync(options(), configMap("same"))

	w.start(options("ApplyOutOfSyncOnly=true"), configMap("same"), deployment("database"), configMap("later", "sync-wave=1"))
	w.lostStep()
	w.staysAt("waiting for healthy state of apps/Deployment/database")
	w.rollOut("database")
	w.until(allTasksRun)
	w.wrote("POST database", "POST later")
	w.shows("database Synced Succeeded", "later Synced")
}

func TestWritesAreMadeAsTheJobsUser(t *testing.T) {
	w := newWorld(t)
	w.job.As = "system:serviceaccount:default:powerless"
	w.start(options(), configMap("a"))
	w.fails("powerless")
	w.wrote()
}
