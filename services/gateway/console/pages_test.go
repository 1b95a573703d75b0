package console_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/decklog/decklog/projections/ledger"
	"github.com/decklog/decklog/services/servicetest"
)

// turnPages returns what a pattern finds on a page and on each after it, and how many there were.
func (b *browser) turnPages(path, pattern string) (found []string, pages int) {
	b.t.Helper()

	for ; path != ""; pages++ {
		opened := b.open(path)
		found, path = append(found, opened.all(pattern)...), opened.next()
	}

	return found, pages
}

func TestPagesHaveEverythingOnceAndASearchStopsAndGoesOn(t *testing.T) {
	s := newSite(t)
	s.grant("member", "admin", "shop")
	s.grant("member", "admin", "other")

	const many = 1100

	b := s.logIn("member")
	rare := s.create(shopMaps, `{"metadata":{"name":"z-rare"},"data":{"rare":"yes"}}`)

	servicetest.Concurrently(t, many, func(i int) {
		s.create(shopMaps, servicetest.Named(fmt.Sprintf("map-%04d", i)))

		if i%11 == 0 {
			s.create("/api/v1/namespaces/other/configmaps", servicetest.Named(fmt.Sprintf("other-%04d", i)))
		}
	})

	for path, pattern := range map[string]string{
		"/console/": `id="event-(\d+)"`, "/console/objects/configmaps": `<a class="name"[^>]*>([^<]+)`,
		"/console/export.csv": `(?m)^(\d+),`, "/console/export.jsonl": `"position":(\d+)`,
	} {
		found, _ := b.turnPages(path, pattern)
		distinct := len(slices.Compact(slices.Sorted(slices.Values(found))))

		if distinct != many+many/11+1 || distinct != len(found) {
			t.Errorf("%s: got %d, of which %d differ", path, len(found), distinct)
		}
	}

	busy := b.open("/console/?project=shop").shows("The latest 1000 writes")
	b.open(busy.first(`href="([^"]+)">Earlier activity<`)).shows("101 writes").lacks("Earlier activity")

	b.open("/console/?field=data.rare").shows("Nothing so far", "Search further")

	found, pages := b.turnPages("/console/?field=data.rare", `id="event-(\d+)"`)
	if !slices.Equal(found, []string{rare}) || pages != 3 {
		t.Errorf("the search found %v in %d pages", found, pages)
	}

	// Each name that came later is a step in the log, so a list of the past stops too.
	found, pages = b.turnPages("/console/objects/configmaps?project=shop&at="+rare, `<a class="name"[^>]*>([^<]+)`)
	if !slices.Equal(found, []string{"z-rare"}) || pages != 2 {
		t.Errorf("the list of the past found %v in %d pages", found, pages)
	}

	b.open("/console/objects/configmaps?q=RARE").shows("z-rare").lacks("map-0")
}

func TestADeepHistoryIsPagedAndBlamedOnRequest(t *testing.T) {
	s := newSite(t)
	b := s.auditor()

	first := s.create(shopMaps, `{"metadata":{"name":"settings"},"data":{"old":"yes"}}`, "Decklog-Reason: at the start")
	for i := range 120 {
		s.patch(shopMaps+"/settings", fmt.Sprintf(`{"data":{"count":"%d"}}`, i))
	}

	if found, pages := b.turnPages(settingsPage+"/versions", `aria-label="From (\d+)"`); len(found) != 121 || pages != 3 {
		t.Errorf("got %d versions in %d pages", len(found), pages)
	}

	b.open(settingsPage).shows("Over 100 versions ago", "Trace every field").lacks("at the start")
	b.open(settingsPage + "?trace=all").shows("at the start")
	b.open(settingsPage+"/diff?from="+first).shows(`data.count "119" added`, `count: "119"`)
}

func TestThePastHasWhatIsGoneAndARestoreBringsItBack(t *testing.T) {
	s := newSite(t)
	b := s.auditor()

	then := s.create(shopApps, application)
	s.Expect(t, http.StatusOK, "DELETE "+shopApps+"/web", "", "Decklog-Reason: tidying up")

	b.open("/console/applications").shows("No applications")
	b.open("/console/applications?at="+then).shows("You are viewing the past", "web Deleted since")
	b.open("/console/applications/shop/web?at="+then).shows("Deleted since", "web.git")
	b.open("/console/applications/shop/web").shows("Deleted by admin", "tidying up", "path: deploy")
	b.want(http.StatusBadRequest, b.get("/console/?at=soon")).shows("is no moment")

	if got := b.open("/console/?at=" + then).events()[0]; got != then {
		t.Errorf("the timeline of position %s begins at %s", then, got)
	}

	preview := b.open(b.open("/console/deleted").first(`href="([^"]+)">Restore<`)).shows("added Application web")
	b.want(http.StatusBadRequest, b.confirm(preview, " ")).shows("Give a reason")

	done := b.want(http.StatusSeeOther, b.confirm(preview, "still needed"))
	b.open(done.Header.Get("Location")).shows("The restore is done", "Restored", "auditor", "still needed")
	s.Expect(t, http.StatusOK, "GET "+shopApps+"/web", "")
}

func TestAConfirmationDoesOnlyWhatWasPreviewed(t *testing.T) {
	s := newSite(t)
	b := s.auditor()

	then := s.create(shopMaps, `{"metadata":{"name":"settings"},"data":{"mode":"safe"}}`)
	changed := s.patch(shopMaps+"/settings", `{"data":{"mode":"fast"}}`)

	for i, c := range []struct{ preview, method, path, body string }{
		{settingsPage + "/restore?to=" + then, "PATCH ", "/settings", `{"data":{"more":"1"}}`},
		{"/console/events/" + changed + "/revert", "PATCH ", "/settings", `{"data":{"more":"2"}}`},
		{"/console/objects/namespaces/-/shop/restore?prune=true&to=" + then, "POST ", "", servicetest.Named("unseen")},
	} {
		preview := b.open(c.preview).shows("fast → safe")
		meanwhile := s.Do(t, c.method+shopMaps+c.path, c.body).Version()

		again := b.want(http.StatusConflict, b.confirm(preview, "go back")).shows("has changed since the preview")
		if head := s.Latest(t).Position.String(); head != meanwhile {
			t.Fatalf("%s wrote although the preview was stale", c.preview)
		}

		if i == 2 {
			b.want(http.StatusSeeOther, b.confirm(again.shows("removed ConfigMap unseen"), "go back"))
		}
	}

	if got := s.Do(t, "GET "+shopMaps, "").Get("items.#.data"); got != `[{"mode":"safe"}]` {
		t.Errorf("the project has %s", got)
	}
}

func TestAReportOfStatusLeavesAPreviewGood(t *testing.T) {
	s := newSite(t)
	b := s.auditor()

	then := s.create(shopApps, application)
	s.patch(shopApps+"/web", `{"spec":{"source":{"targetRevision":"v2"}}}`)

	preview := b.open("/console/objects/applications.argoproj.io/shop/web/restore?to=" + then)
	s.patch(shopApps+"/web", `{"status":{"health":{"status":"Degraded"}}}`)
	b.want(http.StatusSeeOther, b.confirm(preview, "go back"))
	b.open("/console/applications/shop/web").shows("Degraded").lacks("@ v2")

	// Nothing but its position stands for an object that holds a secret.
	then = s.create(shopSecrets, `{"metadata":{"name":"key"},"stringData":{"pin":"1"}}`)
	s.patch(shopSecrets+"/key", `{"stringData":{"pin":"2"}}`)

	preview = b.open("/console/objects/secrets/shop/key/restore?to=" + then)
	s.patch(shopSecrets+"/key", `{"stringData":{"pin":"3"}}`)
	s.patch(shopSecrets+"/key", `{"stringData":{"pin":"2"}}`)
	b.want(http.StatusConflict, b.confirm(preview, "go back"))
}

func TestAPreviewExplainsAWriteThatChangesNoValue(t *testing.T) {
	s := newSite(t)

	then := s.create(shopMaps, servicetest.Named("settings"))
	s.patch(shopMaps+"/settings", `{"metadata":{"annotations":{"kubectl.kubernetes.io/last-applied-configuration":"{}"}}}`)

	s.auditor().open(settingsPage+"/restore?to="+then).shows("changed ConfigMap settings", "No value changes")
}

func TestBuildsAreNewestFirstAndOneThatBrokeOffHasItsLog(t *testing.T) {
	s := newSite(t)
	b := s.auditor()

	const builds = "/apis/build.openshift.io/v1/namespaces/shop/builds"

	var names []string

	for i := range 60 {
		names = slices.Insert(names, 0, fmt.Sprint("web-", i+1))
		s.create(builds, `{"metadata":{"name":"`+names[0]+`"},"spec":{"source":{"dockerfile":"x"},"strategy":{"type":"Docker"}}}`)
	}

	found, pages := b.turnPages("/console/builds", `<a class="name"[^>]*>([^<]+)`)
	if !slices.Equal(found, names) || pages != 2 {
		t.Errorf("got %v in %d pages", found, pages)
	}

	b.want(http.StatusBadRequest, b.get("/console/builds?skip=-1"))

	for name, phase := range map[string]string{"web-1": "Cancelled", "web-2": "Error"} {
		uid := s.Do(t, "GET "+builds+"/"+name, "").Get("metadata.uid")
		s.Do(t, "POST "+builds+"/"+name+"/artifacts/log?offset=0&uid="+uid, "got this far\n")
		s.patch(builds+"/"+name, `{"status":{"phase":"`+phase+`"}}`)

		b.open("/console/builds/shop/"+name).shows(phase, "got this far")
		b.open("/console/builds/shop/" + name + "/log").shows("got this far")
	}
}

func TestASyncIsAskedForWithItsReason(t *testing.T) {
	s := newSite(t)
	b := s.auditor()

	const apps, web = "/apis/argoproj.io/v1alpha1/namespaces/argocd/applications", "/console/applications/argocd/web"

	s.create(apps, application)
	b.open(web).shows("No agent serves this application")

	stale := b.open(web + "/sync")
	s.patch(apps+"/web", `{"spec":{"source":{"targetRevision":"v2"}}}`)

	fresh := b.want(http.StatusConflict, b.confirm(stale, "release")).shows("deploy @ v2", "spec has changed")
	s.patch(apps+"/web", `{"status":{"health":{"status":"Degraded"}}}`)

	for _, version := range []string{"0", "1", "999999"} {
		s.Expect(t, http.StatusConflict, "POST /api/v1/applications/web/sync?resourceVersion="+version, "{}")
	}

	b.open(b.want(http.StatusSeeOther, b.confirm(fresh, "release")).Header.Get("Location")).shows("asked for by auditor")
	b.open("/console/?type=SyncRequested").shows("web in argocd by auditor release")
}

func TestALivePageIsSentAgainOnlyOnceTheLogHasMoved(t *testing.T) {
	s := newSite(t)
	b := s.auditor()

	seen := "Decklog-Seen: " + b.open("/console/").first(`data-seen="(\d+)"`)
	b.want(http.StatusNoContent, b.get("/console/", seen))

	s.create(shopMaps, servicetest.Named("news"))
	b.want(http.StatusOK, b.get("/console/", seen)).shows("ConfigMap news")
}

func TestADownloadedProofLeadsToItsSignedCheckpoint(t *testing.T) {
	s := newSite(t)
	b := s.auditor()

	position := s.create(shopMaps, servicetest.Named("proved"))

	var file struct {
		Checkpoint string           `json:"checkpoint"`
		Inclusion  ledger.Inclusion `json:"inclusion"`
	}

	servicetest.Check(t, json.Unmarshal([]byte(b.open("/console/events/"+position+"/proof").Body), &file))

	verifier, err := note.NewVerifier(strings.TrimSpace(b.open("/console/proof/key").Body))
	servicetest.Check(t, err)
	signed, err := note.Open([]byte(file.Checkpoint), note.VerifierList(verifier))
	servicetest.Check(t, err)
	root, err := tlog.ParseHash(strings.Split(signed.Text, "\n")[2])
	servicetest.Check(t, err)

	proof := file.Inclusion
	servicetest.Check(t, tlog.CheckRecord(proof.Hashes, proof.Size, root, proof.Index, tlog.RecordHash(proof.Leaf)))

	if !strings.Contains(string(proof.Leaf), "proved") {
		t.Error("the proof is of another event")
	}
}

func TestABadAddressIsRefusedWithItsCause(t *testing.T) {
	b := newSite(t).auditor()

	for path, code := range map[string]int{
		"?before=x": 400, "?field=a..b": 400, "?user=%00": 400, "?kind=nothing": 404, "?at=999999": 400, "?name=lone": 400,
		"?user=" + strings.Repeat("a", 2000): 400, "nothing": 404, "events/0": 404, "events/999999": 404, "events/x": 400,
		"objects/nothing": 404, "objects/configmaps/-/a": 404, "objects/configmaps/shop/%00": 404, "projects/absent": 404,
		"objects/configmaps?after=x": 400, "objects/configmaps/shop/a/diff": 400, "objects/configmaps/shop/a/restore": 400,
		"objects/configmaps/-/a/versions": 400, "builds/shop/a%2Fb/log": 404, "applications/shop/a/sync": 404,
	} {
		if got := b.get("/console/" + path); got.Code != code || !strings.Contains(got.Body, `role="alert"`) {
			t.Errorf("%.60s: got %d, want %d: %s", path, got.Code, code, got.text())
		}
	}
}

func TestAnExportIsNotCutShortInSilence(t *testing.T) {
	s := newSite(t)

	for i := range 21 {
		name := fmt.Sprint("team-", i)
		s.create("/api/v1/namespaces", servicetest.Named(name))
		s.grant("member", "admin", name)
	}

	b := s.logIn("member")
	b.want(http.StatusBadRequest, b.get("/console/export.csv")).shows("at most 20 of your projects")
	b.open("/console/export.csv?project=team-20")
}
