package argocd_test

import (
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/projections/enginetest"
)

func (a *subjectApp) report(report argocd.Report) enginetest.Result {
	a.t.Helper()

	if report.UID == "" {
		report.UID = a.Get(a.key).UID
	}

	payload, err := document.Encode(&report)
	if err != nil {
		a.t.Fatal(err)
	}

	return a.Do(applicationOptions{}.CommandFor(argocd.Reported, a.key, payload))
}

// begun returns the first state of the operation that the application has.
func (a *subjectApp) begun() *message.OperationState {
	a.t.Helper()

	application, err := argocd.ApplicationOf(a.Get(a.key))
	if err != nil {
		a.t.Fatal(err)
	}

	return &message.OperationState{
		Operation: *application.Operation, Phase: argocd.PhaseRunning, StartedAt: metav1.NewTime(time.Unix(1e9, 0)),
		SyncResult: &message.SyncResult{Revision: "abc", Source: *application.Spec.Source},
	}
}

func ended(state *message.OperationState, phase string) *message.OperationState {
	last := *state
	last.Phase, last.FinishedAt = phase, new(metav1.NewTime(state.StartedAt.Add(time.Second)))

	return &last
}

func TestASyncIsReportedFromItsStartToItsHistory(t *testing.T) {
	a := newSubjectApp(t)
	a.must(argocd.Upsert, `{metadata: {name: shop}, spec: {`+soundSpec+`, revisionHistoryLimit: 2}}`)

	for range 3 {
		a.must(argocd.Sync, `{}`)
		requested, state := a.Get(a.key).Position, a.begun()

		a.refuses(a.report(argocd.Report{State: state}), apierrors.IsConflict, "has changed")
		a.Must(a.report(argocd.Report{State: state, Begins: true}))
		a.refuses(a.report(argocd.Report{State: state, Begins: true}), apierrors.IsConflict, "has changed")

		if last := a.Log[len(a.Log)-1]; last.Cause != requested || last.Reason != "sync for tester to abc" {
			t.Errorf("the start has the cause %d and the reason %q", last.Cause, last.Reason)
		}

		a.Must(a.Patch(a.key, `{"metadata":{"labels":{"edited":"`+requested.String()+`"}}}`))
		a.Must(a.report(argocd.Report{State: ended(state, argocd.PhaseSucceeded)}))
		a.has("operation", "", "metadata.labels.edited", requested.String())
		a.lastWas(argocd.SyncSucceeded)

		if strings.Contains(string(a.Get(a.key).JSON), `"f:operation"`) {
			t.Errorf("the operation still has a manager: %s", a.Get(a.key).JSON)
		}
	}

	a.has("status.history.#.id", "[1,2]", "status.history.0.revision", "abc", "status.history.0.initiatedBy.username", "tester")

	for request, phase := range map[string]string{
		`{}`: argocd.PhaseFailed, `{"dryRun":true}`: argocd.PhaseSucceeded,
		`{"resources":[{"kind":"Service","name":"web"}]}`: argocd.PhaseSucceeded,
	} {
		a.must(argocd.Sync, request)
		a.Must(a.report(argocd.Report{State: ended(a.begun(), phase), Begins: true}))
		a.has("status.history.#.id", "[1,2]", "operation", "")
	}
}

func TestAnOperationNamesWhoeverWroteIt(t *testing.T) {
	w := newRoleWorld(t)
	w.Grant(argocd.Namespace, "edit", "dana")

	a := &subjectApp{w.World, t, events.Key{Resource: argocd.Applications, Namespace: argocd.Namespace, Name: "shop"}}
	a.must(argocd.Upsert, shopWithIt)
	a.Must(a.Do(events.Command{
		Credential: w.dana, Action: events.Patch, Target: a.key, MediaType: "application/merge-patch+json",
		Payload: []byte(`{"operation":{"sync":{},"initiatedBy":{"username":"someone-else","automated":true}}}`),
	}))
	a.has("operation.initiatedBy.username", "dana")
	a.Must(a.report(argocd.Report{State: a.begun(), Begins: true}))

	if reason := a.Log[len(a.Log)-1].Reason; reason != "sync for dana to abc" {
		t.Errorf("the sync has the reason %q", reason)
	}
}

func TestProgressDoesNotUndoATermination(t *testing.T) {
	a := newSubjectApp(t)
	a.must(argocd.Upsert, shopWithIt)
	a.must(argocd.Sync, `{}`)

	state := a.begun()
	a.must(argocd.Terminate, "")
	a.refuses(a.report(argocd.Report{State: state, Begins: true}), apierrors.IsConflict, "has changed")

	a.must(argocd.Sync, `{}`)
	a.Must(a.report(argocd.Report{State: state, Begins: true}))
	a.must(argocd.Terminate, "")

	state.Message = "one more step"
	a.Must(a.report(argocd.Report{State: state}))
	a.has("status.operationState.phase", argocd.PhaseTerminating, "status.operationState.message", "one more step")
}

func TestAnAutomatedSyncRestsOnTheVersionThatCalledForIt(t *testing.T) {
	a := newSubjectApp(t)
	a.must(argocd.Upsert, shopWithIt)

	seen := a.Get(a.key).Position
	state := &message.OperationState{Phase: argocd.PhaseRunning, StartedAt: metav1.NewTime(time.Unix(1e9, 0)), Operation: message.Operation{
		Sync: &message.SyncOperation{Revision: "abc"}, InitiatedBy: message.Initiator{Automated: true},
		Info: []message.NamedValue{{Name: argocd.ManifestsInfo, Value: "sha256:0"}},
	}}

	a.must(argocd.Amend, `{"spec":{"source":{"path":"q"}}}`)
	a.refuses(a.report(argocd.Report{State: state, Begins: true, Automates: seen}), apierrors.IsConflict, "has changed")
	a.Must(a.report(argocd.Report{State: state, Begins: true, Automates: a.Get(a.key).Position}))
	a.has("operation", `{"initiatedBy":{"automated":true},"sync":{"revision":"abc"}}`,
		"status.operationState.operation.info.0.value", "sha256:0")

	// Taking the operation away leaves the agent only its end to report.
	a.Must(a.Patch(a.key, `{"operation":null}`))
	a.refuses(a.report(argocd.Report{State: state}), apierrors.IsConflict, "has changed")
	a.Must(a.report(argocd.Report{State: ended(state, argocd.PhaseFailed)}))
	a.lastWas(argocd.SyncFailed)
}

func TestAnObservationLeavesTheRestAlone(t *testing.T) {
	a := newSubjectApp(t)
	a.must(argocd.Upsert, `{metadata: {name: shop, finalizers: [other.example/hold], annotations: {argocd.argoproj.io/refresh: hard}},
		spec: {`+soundSpec+`}, status: {history: [{id: 4, deployedAt: "2026-01-01T00:00:00Z"}], sourceType: Helm}}`)

	observed := &message.ApplicationStatus{Sync: message.SyncStatus{Status: "Synced"}, History: []message.Deployment{{ID: 9}}}
	a.Must(a.report(argocd.Report{Observed: observed, Refreshed: true, Hold: []string{argocd.PostDeleteFinalizer}}))
	a.has("status.sync.status", "Synced", "status.sourceType", "", "status.history.#.id", "[4]", "metadata.annotations", "")

	length := len(a.Log)
	if a.Must(a.report(argocd.Report{Observed: observed})); len(a.Log) != length {
		t.Error("a report with nothing new made an event")
	}

	a.refuses(a.report(argocd.Report{UID: "earlier", Observed: observed}), apierrors.IsNotFound, "shop")
	a.refuses(a.report(argocd.Report{Release: []string{"other.example/hold"}}), apierrors.IsBadRequest, "only its own")

	a.Must(a.Patch(a.key, `{"metadata":{"finalizers":["`+argocd.PostDeleteFinalizer+`"]}}`))
	a.must(argocd.Remove, "")
	a.Must(a.report(argocd.Report{Release: []string{argocd.ResourcesFinalizer}}))
	a.lastWas(events.Released)
	a.report(argocd.Report{Release: []string{argocd.PostDeleteFinalizer}})

	if a.Get(a.key) != nil {
		t.Error("the application outlived its last finalizer")
	}
}

func TestNothingIsReportedOfAnApplicationThatNoProjectAdmits(t *testing.T) {
	a := newSubjectApp(t)
	a.key.Namespace = "default"
	a.Must(a.Create(argocd.Applications, "default", `{metadata: {name: shop}, spec: {project: default, `+soundSpec+`}}`))

	observed := argocd.Report{Observed: &message.ApplicationStatus{SourceType: "Directory"}}
	a.refuses(a.report(observed), apierrors.IsNotFound, "shop")

	a.Must(a.Patch(argocd.ProjectKey(argocd.Namespace, "default"), `{"spec":{"sourceNamespaces":["default"]}}`))
	a.Must(a.report(observed))
}
