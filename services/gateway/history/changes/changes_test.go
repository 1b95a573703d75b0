package changes_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/decklog/decklog/services/servicetest"
)

const firstChange = "changes.0.path changes.0.before changes.0.after"

func TestALogSpansDeletionAndCanBeNarrowed(t *testing.T) {
	admin := serve(t)
	created := admin.create(configMaps, holding("a", "1"), "Decklog-Reason: first")
	admin.create(configMaps, holding("other", "0"))
	patched := admin.patch(configMaps+"/a", holding("a", "2"), "Impersonate-User: bob", "Impersonate-Group: system:cluster-admins")
	admin.patch(configMaps+"/a", `{"metadata":{"annotations":{"kubernetes.io/change-cause":"noted"}}}`)
	admin.remove(configMaps + "/a")
	admin.create(configMaps, holding("a", "3"))

	const a = "log?kind=cm&namespace=default&name=a"

	admin.expect(a, "type actor.name actor.impersonator reason",
		"Created admin first", "Patched bob admin", "Patched admin noted", "Deleted admin", "Created admin")
	admin.expect(a+"&field=data.k", firstChange, "data.k 1", "data.k 1 2", "data.k 2", "data.k 3")
	admin.expect(a+"&user=bob", "position", patched)
	admin.expect(a+"&type=deleted&type=Created", "type", "Created", "Deleted", "Created")
	admin.expect(a+"&since="+created+"&until="+patched, "position", patched)
	admin.expect(a+"&since=1h&tail=2", "type", "Deleted", "Created")
	admin.expect(a+"&tail=0", "type")
	admin.expect(a+"&until=2001-01-01", "type")
	admin.expect("log?namespace=default&since="+created+"&until="+patched, "name", "other", "a")
	admin.expect("log?kind=ConfigMap&type=Created", "name", "a", "other", "a")
	admin.expect("log?kind=ns&name=default&namespace=ignored", "type", "Created")
}

func TestStatusIsFoldedAwayAndAKindOutlivesItsDefinition(t *testing.T) {
	admin := serve(t)
	admin.create(servicetest.Definitions, servicetest.WidgetDefinition)
	admin.create(widgets, `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"w"},"spec":{"size":1}}`)
	admin.patch(widgets+"/w/status", `{"status":{"size":1}}`)
	admin.patch(widgets+"/w", `{"spec":{"size":2}}`)

	const w = "log?namespace=default&name=w&kind="

	admin.expect(w+"widget", firstChange, "spec.size 1", "spec.size 1 2")
	admin.expect(w+"widgets.v1.example.com&status=true", firstChange, "spec.size 1", "status.size 1", "spec.size 1 2")
	admin.expect(w+"widget&field=status", firstChange, "status.size 1")

	admin.remove(servicetest.Definitions + "/widgets.example.com")
	admin.expect(w+"widgets.example.com", "type", "Created", "Patched", "Deleted")
	admin.expect("log?namespace=default&type=Deleted", "resource", "widgets.example.com")
	admin.refused(http.StatusNotFound, w+"widget", "plural and group")
	admin.user("nobody", 3600).refused(http.StatusNotFound, w+"widgets.example.com", "no kind")
}

func TestLongHistoriesAndLargeObjectsSpanPages(t *testing.T) {
	admin := serve(t)
	created := admin.create(configMaps, `{"metadata":{"name":"a"},"data":{"fixed":"x","k":"0"}}`)

	want := make([]string, 0, 260)

	for i := range 260 {
		admin.patch(configMaps+"/a", holding("a", strconv.Itoa(i+1)))
		want = append(want, fmt.Sprint("data.k ", i, " ", i+1))
	}

	admin.expect("log?kind=cm&namespace=default&name=a&type=Patched", firstChange, want...)
	admin.expect("log?kind=cm&namespace=default&name=a&tail=255", firstChange, want[5:]...)
	admin.expect("blame?kind=cm&namespace=default&name=a", "setBy.position", created, admin.head())

	want = want[:0]

	for i := range 7 {
		admin.create(configMaps, fmt.Sprintf(`{"metadata":{"name":"big%d"},"data":{"k":"%[1]d","pad":%q}}`, i, strings.Repeat("x", 900_000)))
		want = append(want, fmt.Sprint("data.k ", i, " new"))
	}

	before := admin.head()
	for i := range 7 {
		admin.patch(configMaps+"/big"+strconv.Itoa(i), `{"data":{"k":"new"}}`)
	}

	admin.expect("log?namespace=default&since="+before, firstChange, want...)
	admin.expect("diff?namespace=default&from="+before, firstChange, want...)
}

func TestBlameNamesTheEventThatLastSetEachField(t *testing.T) {
	admin := serve(t)
	created := admin.create(configMaps, `{"metadata":{"name":"a"},"data":{"back":"1","kept":"1"}}`)
	away := admin.patch(configMaps+"/a", `{"data":{"back":"2"}}`)
	back := admin.patch(configMaps+"/a?fieldManager=mallory", `{"data":{"back":"1"}}`)

	const a, shown = "blame?kind=cm&namespace=default&name=a", "path value setBy.position setBy.actor.name"

	admin.expect(a, shown, "data.back 1 "+back+" admin", "data.kept 1 "+created+" admin")
	admin.remove(configMaps + "/a")
	admin.refused(http.StatusNotFound, a, "blame it at "+back)
	admin.expect(a+"&field=data.back&at="+away, shown, "data.back 2 "+away+" admin")

	again := admin.create(configMaps, `{"metadata":{"name":"a"},"data":{"kept":"1"}}`)
	admin.expect(a, shown, "data.kept 1 "+again+" admin")
}

func TestADiffShowsOnlyWhatEndedUpDifferent(t *testing.T) {
	admin := serve(t)
	for _, name := range []string{"changed", "recreated", "removed", "undone", "untouched"} {
		admin.create(configMaps, holding(name, "1"))
	}

	from := admin.head()
	to := admin.patch(configMaps+"/changed", holding("changed", "2"))
	admin.patch(configMaps+"/changed", holding("changed", "3"))
	admin.patch(configMaps+"/undone", holding("undone", "2"))
	admin.patch(configMaps+"/undone", holding("undone", "1"))
	admin.create(configMaps, holding("added", "1"))
	admin.create(configMaps, holding("fleeting", "1"))

	for _, name := range []string{"recreated", "removed", "fleeting"} {
		admin.remove(configMaps + "/" + name)
	}

	admin.create(configMaps, holding("recreated", "1"))

	admin.expect("diff?namespace=default&from="+from, "op "+firstChange,
		"added data.k 1", "changed data.k 1 3", "recreated", "removed data.k 1")
	admin.expect("diff?kind=cm&from="+from, "name", "added", "changed", "recreated", "removed")
	admin.expect("diff?kind=cm&namespace=default&name=changed&from="+from+"&to="+to, firstChange, "data.k 1 2")
}

func TestBadQuestionsAreToldWhy(t *testing.T) {
	admin := serve(t)

	for question, complaint := range map[string]string{
		"log?kind=projects":                         "stored as namespaces",
		"log?kind=pods":                             "no history",
		"log?name=a":                                "needs a kind",
		"log?kind=cm&name=a":                        "across all namespaces",
		"log?usr=a":                                 `no parameter "usr"`,
		"log?user=a&user=b":                         "2 times",
		"log?user=%00":                              "UTF-8 text",
		"log?user=%zz":                              "malformed",
		"log?namespace=":                            "namespace must be",
		"log?field=a..b":                            "not the path of a field",
		"log?tail=-1":                               "whole number",
		"log?follow=maybe":                          "true or false",
		"log?follow=true&until=1h":                  "do not go together",
		"log?since=soon":                            "soon",
		"log?until=1h&since=0s":                     "later than",
		"blame?kind=cm&namespace=default":           "one object",
		"diff?kind=cm&namespace=default":            "needs from",
		"log?kind=roles.authorization.openshift.io": "roles.rbac.authorization.k8s.io",
	} {
		admin.refused(http.StatusBadRequest, question, complaint)
	}
}
