package argocd_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/document"
)

func isOutOfTurn(err error) bool {
	return apierrors.ReasonForError(err) == argocd.ReasonFailedPrecondition
}

func TestASyncIsRecordedAndCanBeTerminated(t *testing.T) {
	a := newSubjectApp(t)
	a.must(argocd.Upsert, `{metadata: {name: shop}, spec: {`+soundSpec+`, syncPolicy: {syncOptions: [A=b], retry: {limit: 2}}}}`)
	a.refuses(a.act(argocd.Terminate, applicationOptions{}, ""), apierrors.IsBadRequest, "No operation is in progress")

	const first = `{"initiatedBy":{"username":"tester"},"retry":{"limit":2},` +
		`"sync":{"prune":true,"revision":"HEAD","source":{"path":"p","repoURL":"r"},"syncOptions":["A=b"]}}`

	a.must(argocd.Sync, `{"prune":true}`)
	a.has("operation", first)
	a.refuses(a.act(argocd.Sync, applicationOptions{}, "{}"), isOutOfTurn, "another operation is already in progress")

	a.must(argocd.Terminate, "")
	a.has("operation", "", "status.operationState.phase", "Failed", "status.operationState.operation", first)
	a.lastWas(argocd.SyncRequested, argocd.SyncWithdrawn)

	a.must(argocd.Sync, `{"revision":"v2","syncOptions":{},"retryStrategy":{"limit":7}}`)
	a.has("status.operationState", "", "operation.retry.limit", "7", "operation.sync.syncOptions", "", "operation.sync.revision", "v2")

	// One that has begun is its agent's to end.
	a.Must(a.Patch(a.key, `{"status":{"operationState":{"operation":{},"phase":"Running","startedAt":"2026-01-01T00:00:00Z"}}}`))
	a.must(argocd.Terminate, "")
	a.has("status.operationState.phase", "Terminating", "operation.sync.revision", "v2")
	a.lastWas(argocd.TerminationRequested)
}

func TestWhatAnAutomatedApplicationMayBeSyncedTo(t *testing.T) {
	a := newSubjectApp(t)
	a.must(argocd.Upsert, `{metadata: {name: shop}, spec: {`+soundSpec+`, syncPolicy: {automated: {}}}}`)

	a.refuses(a.act(argocd.Sync, applicationOptions{}, `{"revision":"main"}`), isOutOfTurn, "Cannot sync to main: auto-sync currently set to HEAD")
	a.refuses(a.act(argocd.Sync, applicationOptions{}, `{"manifests":["{}"]}`), isOutOfTurn, "cannot use local sync")
	a.refuses(a.act(argocd.Rollback, applicationOptions{}, `{"id":0}`), isOutOfTurn, "when auto-sync is enabled")
	a.must(argocd.Sync, `{"revision":"main","manifests":["{}"],"dryRun":true}`)
	a.must(argocd.Terminate, "")

	a.must(argocd.Amend, `{"spec":{"sources":[{"repoURL":"a","path":"p"},{"repoURL":"b","path":"p","targetRevision":"v1"}]}}`)

	const second = `{"sourcePositions":[2],"revisions":["v2"]}`

	a.refuses(a.act(argocd.Sync, applicationOptions{}, second), isOutOfTurn, "Cannot sync source b to v2: auto-sync currently set to v1")

	for request, want := range map[string]string{
		`{"sourcePositions":[3],"revisions":["x"]}`: "out of range", `{"sourcePositions":[1]}`: "same length", `{"revision":"x"}`: "several sources",
	} {
		a.refuses(a.act(argocd.Sync, applicationOptions{}, request), apierrors.IsBadRequest, want)
	}

	a.must(argocd.Amend, `{"spec":{"syncPolicy":{"automated":{"enabled":false}}}}`)
	a.must(argocd.Sync, second)
	a.has("operation.sync.revisions", `["HEAD","v2"]`, "operation.sync.sources.#", "2", "operation.sync.source", "")
}

func TestRollback(t *testing.T) {
	a := newSubjectApp(t)
	a.must(argocd.Upsert, `{metadata: {name: shop}, spec: {`+soundSpec+`},
		status: {history: [{id: 0, deployedAt: "2026-01-01T00:00:00Z", revision: abc, source: {repoURL: r, path: old}}]}}`)

	a.refuses(a.act(argocd.Rollback, applicationOptions{}, `{"id":9}`), apierrors.IsBadRequest,
		"application argocd/shop does not have deployment with id 9")
	a.must(argocd.Rollback, `{"id":0}`)
	a.has("operation.sync", `{"revision":"abc","source":{"path":"old","repoURL":"r"},"syncStrategy":{"apply":{}}}`, "spec.source.path", "p")
	a.lastWas(argocd.RollbackRequested)
}

// Whatever is stored, what is shown is that laid over what is always there, with one condition more.
func TestShownAddsOnlyWhatIsPromised(t *testing.T) {
	a := newSubjectApp(t)
	a.must(argocd.Upsert, shopWithIt)

	parse := func(text string) document.Tree {
		parsed, err := document.ParseJSON([]byte(text))
		if err != nil {
			t.Fatalf("%v in %s", err, text)
		}

		return parsed.Value.(document.Tree)
	}

	const operation = `{"initiatedBy":{},"retry":{}}`

	patches := []string{
		`{"status":null}`, `{"status":{}}`, `{"operation":null}`, `{"operation":{}}`, `{"operation":{"retry":{"limit":1}}}`,
		`{"status":{"sync":{"status":"Synced"}}}`, `{"status":{"health":{"message":"}\"{"}}}`, `{"status":{"conditions":[]}}`,
		`{"status":{"sync":{"status":"","comparedTo":{"destination":{}}}}}`, `{"status":{"summary":{}}}`,
		`{"status":{"conditions":[{"type":"SyncError","message":"m"},{"type":"NoAgentWarning","message":"m"}]}}`,
		`{"status":{"operationState":{"operation":{},"phase":"Running","startedAt":"2026-01-01T00:00:00Z"}}}`,
	}

	for random := rand.New(rand.NewPCG(7, 7)); len(a.Log) < 300; {
		a.Must(a.Patch(a.key, patches[random.IntN(len(patches))]))

		record := a.Get(a.key)
		shown := string(argocd.Shown(record, false).Bytes())
		always := document.Value(parse(`{"status":{"health":{},"summary":{},"sourceHydrator":{},
			"sync":{"status":"","comparedTo":{"source":{"repoURL":""},"destination":{}}}}}`))

		for path, patch := range map[string]string{
			"operation": `{"operation":` + operation + `}`, "status.operationState": `{"status":{"operationState":{"operation":` + operation + `}}}`,
		} {
			if record.Get(path).Exists() {
				always = document.Merge(always, parse(patch))
			}
		}

		noConditions := parse(`{"apiVersion":null,"kind":null,"status":{"conditions":null}}`)
		want := document.Merge(document.Merge(always, parse(string(record.JSON))), noConditions)

		if diff := cmp.Diff(want, document.Merge(parse(shown), noConditions)); diff != "" {
			t.Fatalf("%s\nin %s", diff, shown)
		}

		wantTypes := `["NoAgentWarning"]`
		if record.Get("status.conditions.0").Exists() {
			wantTypes = `["SyncError","NoAgentWarning"]`
		}

		if got := gjson.Get(shown, "status.conditions.#.type").Raw; got != wantTypes {
			t.Fatalf("got the conditions %s, want %s", got, wantTypes)
		}
	}
}

func TestLocalManifestsAreNoWayRoundSignatures(t *testing.T) {
	const keys = `"signatureKeys":[{"keyID":"4AEE18F83AFDEB23"}]`

	policy := func(repos, mode string) string {
		return `"sourceIntegrity":{"git":{"policies":[{"repos":[` + repos + `],"gpg":{"mode":"` + mode + `","keys":[]}}]}}`
	}

	for rules, isRefused := range map[string]bool{
		keys:                          true,
		policy(`{"url":"*"}`, "head"): true,
		policy(`{"url":"*"}`, "none"): false,
		policy(`{"url":"*"},{"url":"!r"}`, "head"):     false,
		policy(`{"url":"other"}`, "head") + "," + keys: false,
	} {
		a := newSubjectApp(t)
		a.must(argocd.Upsert, shopWithIt)
		a.Must(a.Patch(argocd.ProjectKey(argocd.Namespace, argocd.DefaultProject), `{"spec":{`+rules+`}}`))

		if local := a.act(argocd.Sync, applicationOptions{}, `{"manifests":["{}"]}`); isRefused {
			a.refuses(local, isOutOfTurn, "source integrity is enforced")
			a.must(argocd.Sync, "{}")
		} else {
			a.Must(local)
		}
	}
}

func TestLocalManifestsCannotBringASecretIntoTheLog(t *testing.T) {
	const secret = `{"apiVersion":"v1","kind":"Secret","stringData":{"password":"hush"}}`

	for manifest, want := range map[string]string{
		secret: "holds a Secret's values",
		`{"kind":"List","items":[{},` + secret + `]}`: "holds a Secret's values",
		"kind: Secret\ndata: {password: hush}":        "holds a Secret's values",
		"kind: Service\n---\n" + secret:               "must be one document",
		`{"kind":"Secret","data":{}}`:                 "",
		`{"kind":"ConfigMap","data":{"a":"b"}}`:       "",
	} {
		w, key := newRoleWorld(t), events.Key{Resource: argocd.Applications, Namespace: argocd.Namespace, Name: "shop"}
		admin, manifests := w.Login("admin"), fmt.Sprintf(`{"manifests":[%q]}`, manifest)

		create := applicationOptions{}.CommandFor(argocd.Upsert, key, []byte(shopWithIt))
		create.MediaType = document.YAML
		w.Must(w.Do(create))

		for _, command := range []events.Command{
			applicationOptions{}.CommandFor(argocd.Sync, key, []byte(manifests)),
			{
				Action: events.Patch, Target: key, MediaType: "application/merge-patch+json",
				Payload: []byte(`{"operation":{"sync":` + manifests + `}}`),
			},
		} {
			command.Credential, command.Options.DryRun = admin, true

			if err := w.Do(command).Err; (err == nil) != (want == "") ||
				err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush")) {
				t.Errorf("%s of %s: got %v, want %q", command.Action, manifest, err, want)
			}
		}
	}
}

func TestAMadeUpHistoryIsNoWayRoundOverride(t *testing.T) {
	w, key := newRoleWorld(t), events.Key{Resource: argocd.Applications, Namespace: argocd.Namespace, Name: "web"}
	w.Grant(argocd.Namespace, "edit", "dana")
	w.Must(w.setSpec(nil, `"sourceRepos":["r","earlier"],"destinations":[{"server":"*","namespace":"*"}]`))

	send := func(action events.Action, payload string) error {
		command := applicationOptions{}.CommandFor(action, key, []byte(payload))
		command.Credential, command.MediaType = w.dana, document.YAML

		return w.Do(command).Err
	}

	wantError(t, send(argocd.Upsert, `{metadata: {name: web}, spec: {project: shop, `+soundSpec+`}, status: {history: [
		{id: 0, deployedAt: "2026-01-01T00:00:00Z", source: {repoURL: mine, path: p}},
		{id: 1, deployedAt: "2026-01-01T00:00:00Z", sources: [{repoURL: r, path: p}, {repoURL: mine, path: p}]},
		{id: 2, deployedAt: "2026-01-01T00:00:00Z", source: {repoURL: earlier, path: p}}]}}`), "")
	wantError(t, send(argocd.Rollback, `{"id":0}`), "cannot override")
	wantError(t, send(argocd.Rollback, `{"id":1}`), "cannot override")
	wantError(t, send(argocd.Rollback, `{"id":2}`), "")
}
