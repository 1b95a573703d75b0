package syncer

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/manifest"
	"github.com/decklog/decklog/services/servicetest"
)

func (w *world) deleteStep(finalizer string) (finished bool, err error) {
	job := w.fresh()
	job.Operation = nil

	return Delete(w.Context(), job, finalizer)
}

func (w *world) finalize(finalizer string) {
	w.Helper()

	servicetest.Poll(w, finalizer, func() bool {
		finished, err := w.deleteStep(finalizer)
		servicetest.Check(w, err)

		return finished
	})
}

// isHeldUp checks that several steps make just these writes, and do not finish.
func (w *world) isHeldUp(finalizer string, writes ...string) {
	w.Helper()

	for range 3 {
		if finished, err := w.deleteStep(finalizer); finished || err != nil {
			w.Fatalf("%s: finished is %t, and the error is %v", finalizer, finished, err)
		}
	}

	w.wrote(writes...)
}

func TestACascadeGoesFromTheHighestWaveAndSparesWhatIsKept(t *testing.T) {
	w := newWorld(t)
	objects := []*manifest.Object{
		configMap("low"), configMap("high", "sync-wave=1"), object(servicetest.WidgetDefinition),
		configMap("helms", "helm.sh/resource-policy=keep"),
		namespace("shelter"), within("shelter", configMap("kept", "sync-options=Delete=false")),
		object(`{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {namespace: default, name: shop},
			spec: {project: default, destination: {}}}`),
	}

	w.sync(options(), objects...)
	w.job.Application.Metadata.UID = types.UID(
		w.field("/apis/argoproj.io/v1alpha1/namespaces/default/applications/shop", "metadata.uid"))
	w.patch(configMaps+"high", hold)

	w.start(options(), objects...)
	w.isHeldUp(argocd.ResourcesFinalizer, "DELETE high")
	w.patch(configMaps+"high", letGo)
	w.finalize(argocd.ResourcesFinalizer)
	w.wrote("DELETE high", "DELETE low")
	w.server.Expect(t, http.StatusNotFound, "GET "+configMaps+"low", "")
}

func TestACascadeWaitsForDependentsUnlessInTheBackground(t *testing.T) {
	w := newWorld(t)

	for _, name := range []string{"background", "foreground"} {
		w.sync(options(), configMap(name))
		w.server.Expect(t, http.StatusCreated, "POST "+strings.TrimSuffix(configMaps, "/"), `{"metadata": {
			"name": "of-`+name+`", "finalizers": ["example.com/hold"], "ownerReferences": [{"apiVersion": "v1",
			"kind": "ConfigMap", "name": "`+name+`", "blockOwnerDeletion": true,
			"uid": "`+w.field(configMaps+name, "metadata.uid")+`"}]}}`)

		if w.start(options()); name == "background" {
			w.finalize(argocd.ResourcesFinalizer + "/background")
		}
	}

	w.isHeldUp(argocd.ResourcesFinalizer, "DELETE foreground")
	w.patch(configMaps+"of-foreground", letGo)
	w.finalize(argocd.ResourcesFinalizer)
}

func TestACascadeAwaitsConfirmation(t *testing.T) {
	w := newWorld(t)
	w.sync(options(), configMap("precious", "sync-options=Delete=confirm"), configMap("plain", "sync-wave=1"))

	metadata := &w.job.Application.Metadata
	metadata.DeletionTimestamp = new(metav1.Now().Rfc3339Copy())
	metadata.Annotations = map[string]string{approvalAnnotation: "2001-01-01T00:00:00Z"}

	w.start(options())
	w.isHeldUp(argocd.ResourcesFinalizer)

	metadata.Annotations[approvalAnnotation] = time.Now().Format(time.RFC3339)

	w.finalize(argocd.ResourcesFinalizer)
	w.wrote("DELETE plain", "DELETE precious")
}

func TestDeleteHooksRunOnceAndInWaves(t *testing.T) {
	const pre, post = argocd.PreDeleteFinalizer, argocd.PostDeleteFinalizer

	w := newWorld(t)
	w.start(options(), workflow("backup", "hook=PreDelete", "hook-delete-policy=HookSucceeded"),
		configMap("receipt", "hook=PreDelete", "sync-wave=1"), workflow("farewell-", "helm.sh/hook=post-delete"))

	if got := Finalizers(w.fresh().Resources); !slices.Equal(got, []string{pre, pre + "/cleanup", post, post + "/cleanup"}) {
		t.Fatalf("the finalizers are %q", got)
	}

	w.isHeldUp(pre, "POST backup")
	w.end("backup", "Succeeded")
	w.finalize(pre)
	w.finalize(pre)
	w.finalize(pre + "/cleanup")
	w.server.Expect(t, http.StatusNotFound, "GET "+workflows+"backup", "")
	w.finalize(argocd.ResourcesFinalizer)
	w.wrote("POST backup", "POST receipt", "DELETE backup", "DELETE receipt")

	w.writes = nil
	_, err := w.deleteStep(post)
	servicetest.Check(t, err)

	name := strings.TrimPrefix(w.writes[0], "POST ")
	w.isHeldUp(post, "POST "+name)
	w.end(name, "Failed")

	if finished, err := w.deleteStep(post); finished || err == nil || !strings.Contains(err.Error(), "farewell-postdelete-") {
		t.Fatalf("after a failure, finished is %t and the error is %v", finished, err)
	}

	w.server.Expect(t, http.StatusOK, "DELETE "+workflows+name, "")
	w.isHeldUp(post, "POST "+name, "POST "+name)
	w.end(name, "Succeeded")
	w.finalize(post)
}

func TestADeleteHookWithARandomNameIsNotRunAgainUnderAnother(t *testing.T) {
	const pre, hook = argocd.PreDeleteFinalizer, "hook=PreDelete"

	w := newWorld(t)
	w.start(options(), workflow("notify-x1", hook, "hook-delete-policy=HookSucceeded"))
	w.isHeldUp(pre, "POST notify-x1")

	// The agent died before it had made the other hook, and the next one draws other names.
	w.objects = []*manifest.Object{workflow("backup-y2", hook), workflow("notify-y2", hook, "hook-delete-policy=HookSucceeded")}
	w.isHeldUp(pre, "POST notify-x1", "POST backup-y2")
	w.end("notify-x1", "Succeeded")
	w.end("backup-y2", "Succeeded")
	w.finalize(pre)
	w.finalize(pre + "/cleanup")
	w.wrote("POST notify-x1", "POST backup-y2", "DELETE notify-x1")
}

func TestANamespaceIsSparedWhileAnotherApplicationHasObjectsInIt(t *testing.T) {
	w := newWorld(t)
	w.sync(options(), namespace("common"), configMap("a"))
	w.become("till")
	w.sync(options(), within("common", configMap("b")))
	w.become("shop")

	w.sync(message.SyncOperation{Prune: true}, configMap("a"))
	w.wrote()

	w.finalize(argocd.ResourcesFinalizer)
	w.wrote("DELETE a")
}

func TestAForgedResultTellsNothingOfWhatTheProjectForbids(t *testing.T) {
	w := newWorld(t)
	w.job.Permits = func(key manifest.Key) error {
		if key.Namespace == "" {
			return errDead
		}

		return nil
	}

	w.start(options(), configMap("a"))
	w.done = []message.ResourceResult{{Version: "v1", Kind: "Namespace", Name: "argocd", HookPhase: argocd.PhaseRunning}}
	w.fails("is missing")
}
