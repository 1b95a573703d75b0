package syncer

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/manifest"
	"github.com/decklog/decklog/services/servicetest"
)

func TestHooksRunInTheirPhases(t *testing.T) {
	w := newWorld(t)
	w.start(options(), deployment("web"), workflow("alarm", "hook=SyncFail"), workflow("farewell", "hook=PreDelete"),
		configMap("script", "helm.sh/hook=pre-install,pre-upgrade", "helm.sh/hook-weight=-1",
			"helm.sh/hook-delete-policy=hook-succeeded"),
		workflow("migrate", "hook=PreSync"), workflow("smoke", "hook=PostSync", "hook-delete-policy=HookFailed"))

	w.staysAt("waiting for completion of hook argoproj.io/Workflow/migrate")
	w.end("migrate", "Succeeded")
	w.staysAt("waiting for healthy state of apps/Deployment/web")
	w.rollOut("web")
	w.staysAt("waiting for completion of hook argoproj.io/Workflow/smoke")
	w.end("smoke", "Succeeded")
	w.until(noMoreTasks)
	w.wrote("POST script", "POST migrate", "POST web", "POST smoke", "DELETE script")
	w.shows("script Synced Succeeded", "migrate Synced Succeeded", "web Synced Succeeded", "smoke Synced Succeeded")

	if hook := w.done[1]; hook.HookType != "PreSync" || hook.SyncPhase != "PreSync" || w.done[2].HookType != "" {
		t.Errorf("the results are %+v", w.done)
	}
}

func TestAHookThatIsRenderedUnderAnotherNameDoesNotRunAgain(t *testing.T) {
	w := newWorld(t)
	drawn := func(suffix string) []*manifest.Object {
		return []*manifest.Object{
			workflow("migrate-"+suffix, "hook=PreSync"), configMap("web"), workflow("after-"+suffix, "hook=PreSync", "sync-wave=1"),
		}
	}

	w.start(options(), drawn("x")...)
	w.staysAt("waiting for completion of hook argoproj.io/Workflow/migrate-x")

	w.objects = drawn("y")
	w.end("migrate-x", "Succeeded")
	w.staysAt("waiting for completion of hook argoproj.io/Workflow/after-y")
	w.wrote("POST migrate-x", "POST after-y")
}

func TestAHookOfAWaveThatWasNotReportedDoesNotRunAgainUnderAnotherName(t *testing.T) {
	w := newWorld(t)
	w.start(options(), workflow("x1-notify", "hook=PreSync"), workflow("migrate-x1", "hook=PreSync"))
	w.lostStep()
	w.writes = nil

	// The agent died before it had made the third hook, and the next one draws other names.
	w.objects = []*manifest.Object{
		workflow("y2-backup", "hook=PreSync"), workflow("y2-notify", "hook=PreSync"), workflow("migrate-y2", "hook=PreSync"),
		configMap("web"),
	}
	w.staysAt("waiting for completion of hook")
	w.wrote("POST y2-backup")

	for _, name := range []string{"migrate-x1", "x1-notify", "y2-backup"} {
		w.end(name, "Succeeded")
	}

	w.until(allTasksRun)
	w.wrote("POST y2-backup", "POST web")
	w.shows("migrate-x1 Synced Succeeded", "y2-backup Synced Succeeded", "x1-notify Synced Succeeded", "web Synced")
}

func TestAnOldHookIsGoneBeforeTheNewOneIsMade(t *testing.T) {
	w := newWorld(t)
	w.sync(options(), configMap("hook", "hook=Sync"))
	w.patch(configMaps+"hook", hold)

	w.start(options(), configMap("hook", "hook=Sync"), deployment("web"))
	w.staysAt("waiting for deletion of hook /ConfigMap/hook")
	w.patch(configMaps+"hook", letGo)
	w.until(noMoreTasks)
	w.wrote("DELETE hook", "POST hook", "POST web")
}

func TestAFailureRunsTheSyncFailHooks(t *testing.T) {
	w := newWorld(t)
	w.start(options(), workflow("migrate", "hook=PreSync", "hook-delete-policy=HookFailed"), configMap("never"),
		workflow("alarm", "hook=SyncFail"), configMap("note", "hook=SyncFail", "sync-wave=1", "hook-delete-policy=HookSucceeded"))

	w.step()
	w.end("migrate", "Failed")
	w.staysAt("waiting for completion of hook argoproj.io/Workflow/alarm")
	w.end("alarm", "Failed")
	w.fails(tasksFailed + ", reason: argoproj.io/Workflow/migrate: Degraded\none or more SyncFail hooks failed")
	w.wrote("POST migrate", "POST alarm", "POST note", "DELETE migrate", "DELETE note")

	w.start(options(), with(deployment("web", "sync-options=Validate=false"), "metadata.namespace", "absent"),
		configMap("told", "hook=SyncFail"))
	w.fails(applyFailed + ", reason: ")
	w.wrote("POST told")
}

func TestAHookMayMakeWayForAnImmutableChange(t *testing.T) {
	w := newWorld(t)
	w.sync(options(), deployment("web"))

	moved := with(with(deployment("web"), "spec.selector.matchLabels.app", "b"), "spec.template.metadata.labels.app", "b")
	w.start(options(), moved, workflow("too-late", "hook=PostSync"))
	w.fails("(dry run)")

	w.start(options(), moved, workflow("clear", "hook=PreSync"))
	w.until("waiting for completion of hook")
	w.server.Expect(t, http.StatusOK, "DELETE "+deployments+"web", "")
	w.end("clear", "Succeeded")
	w.until(allTasksRun)
}

func TestPartialSyncsAndTheApplyStrategySkipHooks(t *testing.T) {
	w, objects := newWorld(t), []*manifest.Object{configMap("a"), configMap("b"), workflow("hook", "hook=PreSync")}

	w.sync(message.SyncOperation{Resources: []message.SyncResource{{Kind: "ConfigMap", Name: "b"}}}, objects...)
	w.wrote("POST b")
	w.sync(message.SyncOperation{SyncStrategy: &message.SyncStrategy{Apply: &message.ApplyStrategy{}}}, objects...)
	w.wrote("POST a")
	w.sync(message.SyncOperation{Prune: true, Resources: []message.SyncResource{{Kind: "ConfigMap", Name: "b"}}})
	w.wrote("DELETE b")
}

func TestAHookThatDeletesItselfStaysUntilItsEndIsKnown(t *testing.T) {
	w := newWorld(t)
	w.start(options(), with(workflow("brief", "hook=Sync"), "spec.ttlStrategy", "{}"))
	w.step()
	w.end("brief", "Succeeded")
	w.server.Expect(t, http.StatusOK, "DELETE "+workflows+"brief", "")
	w.lostStep()
	w.until(noMoreTasks)
	w.shows("brief Synced Succeeded")
	w.awaitGone(workflows + "brief")
}

func TestTerminateDeletesRunningHooks(t *testing.T) {
	w := newWorld(t)
	w.start(options(), workflow("ended", "hook=PreSync"), with(workflow("running", "hook=Sync"), "spec.ttlStrategy", "{}"))
	w.step()
	w.end("ended", "Succeeded")
	w.step()
	w.lostStep()

	w.objects = nil
	progress := Terminate(t.Context(), w.fresh(), w.done)

	if w.done = progress.Resources; progress.Phase != argocd.PhaseFailed || progress.Message != "Operation terminated" {
		t.Errorf("it ends with %+v", progress)
	}

	w.shows("ended Synced Succeeded", "running Synced Failed: Terminated")
	w.wrote("POST ended", "POST running", "PATCH running", "DELETE running")
	w.awaitGone(workflows + "running")
}

// However steps are repeated or cut short, each hook is made once for each of its phases, in order, and every sync succeeds.
func TestNoCrashRunsAHookTwice(t *testing.T) {
	w := newWorld(t)

	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 1))
		objects, runs := randomHooks(random, seed)
		w.become(fmt.Sprint("shop-", seed))

		// The second sync finds what the first has left.
		for range 2 {
			w.start(options(), objects...)

			if progress := w.syncWithCrashes(random); progress.Phase != argocd.PhaseSucceeded {
				t.Fatalf("seed %d: %s, after %q", seed, progress.Message, w.writes)
			}

			var made []string

			for _, write := range w.writes {
				if name, is := strings.CutPrefix(write, "POST hook"); is {
					made = append(made, name[:1])
				}
			}

			if !slices.Equal(made, runs) {
				t.Fatalf("seed %d: the hooks %q were made, and not %q: %q", seed, made, runs, w.writes)
			}
		}
	}
}

// randomHooks returns hooks whose names hold their waves, and the order in which they should be made.
func randomHooks(random *rand.Rand, seed uint64) (objects []*manifest.Object, runs []string) {
	byPhase := map[string][]string{}

	for wave := range 3 {
		phases := [][]string{{"PreSync"}, {"Sync"}, {"PostSync"}, {"PreSync", "PostSync"}}[random.IntN(4)]
		policy := []string{"BeforeHookCreation", "BeforeHookCreation,HookSucceeded"}[random.IntN(2)]
		hook := []func(string, ...string) *manifest.Object{workflow, workflow, configMap}[random.IntN(3)](
			fmt.Sprintf("hook%d-%d", wave, seed),
			"hook="+strings.Join(phases, ","), "hook-delete-policy="+policy, fmt.Sprint("sync-wave=", wave))

		if random.IntN(2) == 0 {
			hook.SetGenerateName(hook.GetName() + "-")
			hook.SetName("")
		}

		if hook.GetKind() == "Workflow" && random.IntN(2) == 0 {
			with(hook, "spec.ttlStrategy", "{}")
		}

		for _, phase := range phases {
			byPhase[phase] = append(byPhase[phase], strconv.Itoa(wave))
		}

		objects = append(objects, hook, configMap(fmt.Sprintf("plain%d-%d", wave, seed), fmt.Sprint("sync-wave=", wave)))
	}

	return objects, slices.Concat(byPhase["PreSync"], byPhase["Sync"], byPhase["PostSync"])
}

// syncWithCrashes ends hooks at random moments, and deletes those that have a time to live, as their controller would.
func (w *world) syncWithCrashes(random *rand.Rand) (progress Progress) {
	w.Helper()

	servicetest.Poll(w, "the end of the sync", func() bool {
		for random.IntN(2) == 0 {
			w.dieAfter = random.IntN(4) - 1
			w.lostStep()
			w.dieAfter = -1
			w.endSomeWorkflows(random)
		}

		progress = w.step()
		w.endSomeWorkflows(random)

		return progress.Phase != argocd.PhaseRunning
	})

	return progress
}

func (w *world) endSomeWorkflows(random *rand.Rand) {
	w.Helper()

	for _, resource := range w.fresh().Resources {
		if live := resource.Live; live != nil && live.GetKind() == "Workflow" && live.Object["status"] == nil &&
			live.GetDeletionTimestamp() == nil && random.IntN(3) > 0 {
			if w.end(live.GetName(), "Succeeded"); live.Object["spec"] != nil {
				w.server.Do(w, "DELETE "+workflows+live.GetName(), "")
			}
		}
	}
}
