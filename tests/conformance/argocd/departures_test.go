package argocd

import (
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
)

// difference is a way in which decklog departs from Argo CD on purpose: the title of a row in docs/argocd.md.
type difference string

const (
	noAgent          difference = "No agent"
	agentsStatus     difference = "Status"
	liveStates       difference = "Live states"
	notConnected     difference = "Connections"
	mistakes         difference = "A user's mistake"
	wording          difference = "The wording of errors"
	contentType      difference = "Content type"
	generatedNames   difference = "Generated names"
	otherShapes      difference = "The API page's shapes"
	repeatedCreate   difference = "A repeated create"
	emptyOptions     difference = "Empty options of two tools"
	twoNames         difference = "Two names in one update"
	staleUpdate      difference = "A stale update"
	untypedPatch     difference = "A patch without a type"
	eventsFromTheLog difference = "Events"
	unknownRoutes    difference = "Unknown routes and verbs"
	accounts         difference = "Accounts"
	ownVersion       difference = "Version"
)

// departure says what decklog answers in place of what was recorded.
type departure struct {
	why  difference
	edit edit
}

// departures holds every exchange that is not replayed to the letter.
func departures() map[string]departure {
	const noAgentFor = "no agent serves application argocd/demo, and it takes one for "

	invalid := func(message string) edit { return refused(http.StatusBadRequest, codes.InvalidArgument, message) }
	unserved := func(what string) edit {
		return refused(http.StatusBadRequest, codes.FailedPrecondition, noAgentFor+what)
	}

	return map[string]departure{
		"get-refresh":       {noAgent, unserved("a refresh")},
		"resource-tree":     {noAgent, unserved("its resources")},
		"manifests":         {noAgent, unserved("its manifests")},
		"managed-resources": {noAgent, unserved("its resources")},

		"repo-list": {noAgent, unreached(`{}`)},
		"cluster-list": {noAgent, unreached(`{"serverVersion":null,"info":{"serverVersion":null,"apiVersions":null,
			"cacheInfo":{"apisCount":null,"resourcesCount":null,"lastCacheSyncTime":null}}}`)},

		"create-bad-path":         {noAgent, created(`{}`)},
		"create-unreachable-repo": {noAgent, created(`{}`)},
		"sync-bad-revision":       {noAgent, stored("demo", `{"operation":{"sync":{"revision":"nope"}}}`)},
		"sync":                    {noAgent, patched(`{"operation":{"sync":{"revision":"HEAD"}}}`)},

		"create-no-name":               {mistakes, invalid(asRecorded)},
		"create-empty-body":            {mistakes, invalid("the body is empty")},
		"create-duplicate-source-name": {mistakes, invalid(asRecorded)},
		"create-with-resource-version": {mistakes, invalid(asRecorded)},
		"list-bad-selector":            {mistakes, invalid(asRecorded)},
		"rollback-no-id":               {mistakes, invalid("a rollback needs the id of an entry in the application's history")},
		"patch-bad-path": {mistakes, invalid("the JSON patch does not apply: error in remove for path: '/spec/nope': " +
			"Unable to remove nonexistent key: nope: missing value")},
		"watch-bad-selector": {mistakes, answered(http.StatusBadRequest, `{"error":{"grpc_code":3,"http_code":400,
			"message":"error parsing the selector: found '==', expected: !, identifier, or 'end of string'",
			"http_status":"Bad Request"}}`)},

		"list-malformed-token": {wording, refused(http.StatusUnauthorized, codes.Unauthenticated,
			"invalid session: the token is unknown, expired or revoked")},
		"create-malformed-json": {wording, invalid(
			`cannot read the request: invalid JSON: unexpected EOF within "/metadata" after offset 12`)},
		"create-bad-query-bool": {wording, invalid(`cannot parse parameter "upsert": must be true or false, not "maybe"`)},

		"create-charset-content-type": {contentType, created(`{}`)},
		"delete-no-content-type":      {contentType, answered(http.StatusOK, `{}`)},
		"create-generate-name":        {generatedNames, created(`{}`)},
		"create-real-shapes-again":    {repeatedCreate, stored("real", `{"metadata":{"generation":1}}`)},
		"create-two-source-types":     {emptyOptions, created(`{"source":{"helm":null,"kustomize":null}}`)},
		"patch-no-type":               {untypedPatch, stored("demo", `{"spec":{"revisionHistoryLimit":3}}`)},

		"create-int64-as-string": {otherShapes, created(`{"revisionHistoryLimit":5}`)},
		"create-intorstring-as-object": {otherShapes, created(
			`{"source":{"kustomize":{"replicas":[{"name":"w","count":2}]}}}`)},
		"create-api-page-shapes": {otherShapes, created(`{"source":{"helm":{"valuesObject":{"raw":null}},
			"kustomize":{"patches":[{"patch":"[]","target":{"kind":"Deployment","name":"w"}}]}}}`)},

		"update-path-exists-body-name-missing": {twoNames, invalid(`the path names "demo", and the body "other"`)},
		"update-path-missing-body-name-exists": {twoNames, invalid(`the path names "nope", and the body "demo"`)},
		"update-stale-resource-version": {staleUpdate, refused(http.StatusConflict, codes.Aborted,
			`Operation cannot be fulfilled on applications.argoproj.io "demo": it is not known what has changed since `+
				`resourceVersion 1; get the application again, and apply your changes to that`)},

		"events":       {eventsFromTheLog, toldFromTheLog},
		"wrong-method": {unknownRoutes, refused(http.StatusMethodNotAllowed, codes.Unimplemented, "Method Not Allowed")},
		"unknown-route": {unknownRoutes, answered(http.StatusNotFound, `{"apiVersion":"v1","kind":"Status","metadata":{},
			"status":"Failure","code":404,"reason":"NotFound","details":{},
			"message":"the server could not find the requested resource"}`)},

		"account-list":      {accounts, patched(`{"items":[{"name":"admin","enabled":true,"capabilities":["apiKey","login"]}]}`)},
		"version-anonymous": {ownVersion, versioned(`{}`)},
		"version": {ownVersion, versioned(`{"BuildDate":null,"GitCommit":null,"GitTreeState":null,"HelmVersion":null,
			"JsonnetVersion":null,"KustomizeVersion":null,"ExtraBuildInfo":"decklog, serving Argo CD's API"}`)},
	}
}

func TestEachDifferenceIsInTheManualOnce(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../../docs/argocd.md")
	must(t, err)

	differences := map[difference]bool{}
	for _, d := range departures() {
		differences[d.why] = true
	}
	for _, d := range servedDepartures() {
		differences[d.why] = true
	}
	for _, title := range slices.Sorted(maps.Keys(differences)) {
		if count := strings.Count(string(manual), "\n| "+string(title)+" |"); count != 1 {
			t.Errorf("docs/argocd.md has %d rows for %q, want one", count, title)
		}
	}
}
