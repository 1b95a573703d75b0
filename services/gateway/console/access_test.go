package console_test

import (
	"encoding/base64"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

const (
	application = `{"metadata":{"name":"web"},
		"spec":{"project":"default","destination":{"name":"in-cluster","namespace":"shop"},
		"source":{"repoURL":"https://127.0.0.1/web.git","path":"deploy"}}}`
	builds = "/apis/build.openshift.io/v1/namespaces/shop/builds"
)

var inline = regexp.MustCompile(`<style|<script>|<[^>]* (style|on\w+)="`)

func TestNoPageHasASecretOrTakesTextForMarkup(t *testing.T) {
	s := newSite(t)
	b := s.auditor()

	const (
		hostile = `</title><script>alert(1)</script>`
		configs = "/apis/build.openshift.io/v1/namespaces/shop/buildconfigs"
	)

	trigger := func(secret string) string {
		return `"spec":{"strategy":{"dockerStrategy":{}},"source":{"dockerfile":"FROM scratch"},
			"triggers":[{"type":"Generic","generic":{"secret":"` + secret + `"}}]}`
	}
	copied := `"annotations":{"kubectl.kubernetes.io/last-applied-configuration":"hush-copy",
		"kubernetes.io/change-cause":"hush-cause"}`

	s.create(shopSecrets, `{"metadata":{"name":"db",`+copied+`},"stringData":{"password":"hush-one"}}`)
	s.create(configs, `{"metadata":{"name":"web",`+copied+`},`+trigger("hush-hook")+`}`)
	s.create(shopApps, application)
	s.create(shopMaps, `{"metadata":{"name":"settings","annotations":{"note":"`+hostile+`"}}}`, "Decklog-Reason: "+hostile)
	s.create("/apis/rbac.authorization.k8s.io/v1/namespaces/shop/roles", `{"metadata":{"name":"<script>alert(1)?#\""}}`)
	s.create(builds, `{"metadata":{"name":"web-1"},"spec":{"strategy":{"dockerStrategy":{}},"source":{"dockerfile":"FROM a"}}}`)

	uid := s.Expect(t, http.StatusOK, "PATCH "+builds+"/web-1", `{"status":{"phase":"Running"}}`).Get("metadata.uid")
	s.Expect(t, http.StatusOK, "POST "+builds+"/web-1/artifacts/log?offset=0&uid="+uid, "\x1b[31mSTEP 1\x1b[0m "+hostile+"\n")

	then := s.patch(shopSecrets+"/db", `{"stringData":{"password":"hush-two"}}`)

	s.patch(configs+"/web", "{"+trigger("hush-later")+"}")
	s.patch(shopMaps+"/settings", `{"data":{"sum":"=1+1","turned":"a\u202eb"}}`, "Decklog-Reason: @cmd")
	s.Expect(t, http.StatusOK, "DELETE "+shopSecrets+"/db", "")

	secrets := []string{"hush-", base64.StdEncoding.EncodeToString([]byte("hush-x"))[:6], s.Token}
	visited := 0

	b.crawl(func(found page) {
		visited++

		// A preview may be refused, and what is linked to need not exist at the link's moment.
		if found.lacks(secrets...); found.Code >= http.StatusInternalServerError {
			t.Errorf("%s: %d", found.path, found.Code)
		}

		if !strings.HasPrefix(found.Header.Get("Content-Type"), "text/html") {
			return
		}

		if strings.Contains(found.Body, "\u202e") || inline.MatchString(found.Body) {
			t.Errorf("%s has text that is not inert, or inline code: %q", found.path, inline.FindString(found.Body))
		}

		if found.Header.Get("Cache-Control") != "no-store" ||
			!strings.HasPrefix(found.Header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self';") {
			t.Errorf("%s has the headers %v", found.path, found.Header)
		}
	}, "/console/?status=true", "/console/projects/shop?at="+then, "/console/export.jsonl?status=true",
		"/console/objects/secrets/shop/db/diff?from=1&to="+then)

	if visited < 100 {
		t.Errorf("only %d pages were found", visited)
	}

	b.open("/console/events/"+then).shows("data.password changed, value hidden", "password: hidden")
	b.open(settingsPage).shows(hostile, `a\u202eb`)
	b.open("/console/builds/shop/web-1").shows("STEP 1 " + hostile)
	b.open("/console/objects/roles.rbac.authorization.k8s.io/shop/%3Cscript%3Ealert%281%29%3F%23%22").shows("kind: Role")
	b.open("/console/export.csv?project=shop").shows(",'@cmd,", ",'=1+1")

	// Without the history verb an object is shown by another way.
	s.grant("editor", "edit", "shop")
	s.create(shopSecrets, `{"metadata":{"name":"db",`+copied+`},"stringData":{"password":"hush-three"}}`)

	editor := s.logIn("editor")
	editor.open("/console/objects/secrets/shop/db").shows("password: hidden", "takes the history verb")
	editor.crawl(func(found page) { found.lacks(secrets...) }, "/console/")
}

func TestAnOutsiderSeesNothingOfAProject(t *testing.T) {
	s := newSite(t)
	s.grant("outsider", "admin", "other")

	b := s.logIn("outsider")

	s.create(shopApps, strings.Replace(application, "deploy", "private-path", 1))
	s.create(shopMaps, `{"metadata":{"name":"private-name"}}`)

	written := s.create(shopMaps, `{"metadata":{"name":"settings"},"data":{"mode":"private-value"}}`,
		"Decklog-Reason: private-why")

	b.crawl(func(found page) { found.lacks("private-", "shop") }, "/console/", "/console/?at="+written, "/console/export.csv")

	for _, path := range []string{
		"/console/?project=shop", "/console/export.csv?project=shop", "/console/export.jsonl?project=shop",
		"/console/deleted?project=shop", "/console/projects/shop", "/console/projects/absent",
		"/console/objects/configmaps?project=shop", settingsPage, settingsPage + "?at=" + written, settingsPage + "/versions",
		settingsPage + "/diff?from=1", settingsPage + "/restore?to=" + written, "/console/objects/configmaps/shop/absent",
		"/console/applications/shop/web", "/console/applications/shop/web/sync", "/console/applications/shop/web/manifests",
		"/console/builds/shop/web-1", "/console/builds/shop/web-1/log", "/console/events/" + written + "/revert",
		"/console/proof", "/console/proof/checkpoint", "/console/events/" + written + "/proof",
	} {
		b.want(http.StatusForbidden, b.get(path)).lacks("private-")
	}

	b.want(http.StatusNotFound, b.get("/console/events/"+written)).lacks("private-")
	s.logIn("nobody").open("/console/").shows("no history for you to see")
}

func TestAMemberSeesTheirProjectsSinceTheyJoined(t *testing.T) {
	s := newSite(t)

	before := s.create(shopMaps, `{"metadata":{"name":"settings"},"data":{"mode":"earlier-value","kept":"yes"}}`)
	s.patch(shopMaps+"/settings", `{"data":{"mode":"safe"}}`, "Decklog-Reason: earlier-why")
	s.grant("member", "admin", "shop")
	s.grant("member", "admin", "other")

	b := s.logIn("member")
	changed := s.patch(shopMaps+"/settings", `{"data":{"mode":"fast"}}`)
	elsewhere := s.create("/api/v1/namespaces/other/configmaps", `{"metadata":{"name":"elsewhere"}}`)

	// An admin of a project has no history on its Secrets, so these must not show even as a number.
	for i := range 7 {
		s.create(shopSecrets, `{"metadata":{"name":"s`+strconv.Itoa(i)+`"}}`)
	}

	timeline := b.open("/console/").shows("2 writes", "may not read their history")
	if got := strings.Join(timeline.events(), " "); got != elsewhere+" "+changed {
		t.Errorf("the timeline has the events %s", got)
	}

	b.open(settingsPage).shows("Before your access", "#"+changed)
	b.open("/console/objects/configmaps").shows("settings", "elsewhere")
	b.want(http.StatusNotFound, b.get("/console/events/"+before))
	b.want(http.StatusForbidden, b.get(settingsPage+"?at="+before))
	b.want(http.StatusForbidden, b.get(settingsPage+"/diff?from="+before))
	b.crawl(func(found page) { found.lacks("earlier-") }, "/console/", "/console/?at="+before)

	s.Expect(t, http.StatusOK, "DELETE /apis/rbac.authorization.k8s.io/v1/namespaces/shop/rolebindings/member", "")
	b.open("/console/").lacks("settings")
}
