package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/decklog/decklog/services/servicetest"
)

func TestRepliesToWrites(t *testing.T) {
	t.Parallel()

	const (
		path    = configMaps + "/a"
		applied = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {key: applied}}"
	)

	s := serve(t)
	created := s.Expect(t, http.StatusCreated, "PATCH "+path+"?fieldManager=first", applied, asApply)
	expectFields(t, s.patch(t, path+"?fieldManager=first", applied, asApply), fields{"metadata.resourceVersion": created.Version()})

	expectFields(t, s.patch(t, path, `{"data":{"key":"patched"}}`, "User-Agent: editor/1.0 (linux)"),
		fields{`metadata.managedFields.#(operation=="Update").manager`: "editor"})
	s.Expect(t, http.StatusConflict, "PUT "+path, created.Body)
	s.Expect(t, http.StatusConflict, "PATCH "+path+"?fieldManager=first", applied, asApply)
	expectFields(t, s.patch(t, path+"?fieldManager=first&force=true", applied, asApply), fields{"data.key": "applied"})

	expectFields(t, s.delete(t, path), fields{"kind": "Status", "status": "Success", "details.uid": created.Get("metadata.uid")})

	s.create(t, configMaps, servicetest.Named("a"), "Content-Type: application/json; charset=utf-8")
	expectFields(t, s.Expect(t, http.StatusOK, "DELETE "+path, `{"orphanDependents":true}`),
		fields{"kind": "ConfigMap", "metadata.finalizers": `["orphan"]`})
}

func TestEachReplyShowsItsOwnWrite(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.create(t, configMaps, servicetest.Named("hot"))

	servicetest.Concurrently(t, 100, func(i int) {
		writer := fmt.Sprint("writer-", i)
		expectFields(t, s.patch(t, configMaps+"/hot", coloured("hot", writer)), fields{"metadata.labels.colour": writer})
	})
}

func TestStatusAndScale(t *testing.T) {
	t.Parallel()

	const path = widgets + "/a"

	s := serve(t)
	s.defineWidgets(t)

	expectFields(t, s.create(t, widgets, `{"metadata":{"name":"a"},"spec":{"size":1},"status":{"size":9}}`), fields{"status": ""})
	expectFields(t, s.patch(t, path+"/status", `{"spec":{"size":9},"status":{"size":1}}`),
		fields{"spec.size": "1", "status.size": "1", "metadata.generation": "1"})
	expectFields(t, s.get(t, path+"/status"), fields{"kind": "Widget", "status.size": "1"})

	scale := s.get(t, path+"/scale")
	expectFields(t, scale, fields{"apiVersion": "autoscaling/v1", "kind": "Scale", "spec.replicas": "1", "status.replicas": "1"})

	doubled := strings.Replace(scale.Body, `"spec":{"replicas":1}`, `"spec":{"replicas":2}`, 1)
	expectFields(t, s.Expect(t, http.StatusOK, "PUT "+path+"/scale", doubled), fields{"kind": "Scale", "spec.replicas": "2"})
	s.Expect(t, http.StatusConflict, "PUT "+path+"/scale", doubled)
	expectFields(t, s.patch(t, path+"/scale", `{"spec":{"replicas":3}}`), fields{"kind": "Scale", "spec.replicas": "3"})
	expectFields(t, s.patch(t, path+"/scale?dryRun=All", `{"spec":{"replicas":4}}`), fields{"kind": "Scale", "spec.replicas": "4"})
	expectFields(t, s.get(t, path), fields{"spec.size": "3", "metadata.generation": "3"})

	s.Expect(t, http.StatusMethodNotAllowed, "DELETE "+path+"/status", "")
	s.Expect(t, http.StatusNotFound, "GET "+widgets+"/missing/scale", "")
	expectFields(t, s.get(t, "/api/v1/namespaces/default/status"), fields{"kind": "Namespace", "status.phase": "Active"})
}

func TestDryRunsShowTheirResultAndWriteNothing(t *testing.T) {
	t.Parallel()

	const path = configMaps + "/a"

	s := serve(t)
	version := s.create(t, configMaps, coloured("a", "red")).Version()

	defer s.forbidWrites(t)()

	for _, test := range []struct {
		line, body string
		code       int
		want       fields
	}{
		{"POST " + configMaps + "?dryRun=All", coloured("b", "red"), 201, fields{"metadata.name": "b", "metadata.resourceVersion": ""}},
		{"POST " + configMaps + "?dryRun=All", coloured("a", "red"), 409, fields{"reason": "AlreadyExists"}},
		{"PUT " + path + "?dryRun=All", coloured("a", "blue"), 200, fields{"metadata.labels.colour": "blue"}},
		{"PATCH " + path + "?dryRun=All", coloured("a", "blue"), 200, fields{"metadata.resourceVersion": version}},
		{"PATCH " + path + "?dryRun=All", "{}", 200, fields{"metadata.labels.colour": "red"}},
		{"DELETE " + path + "?dryRun=All", "", 200, fields{"status": "Success"}},
		{"DELETE " + path, `{"dryRun":["All"]}`, 200, fields{"status": "Success"}},
		{"DELETE " + path + "?dryRun=All", `{"propagationPolicy":"Orphan"}`, 200, fields{"metadata.finalizers.0": "orphan"}},
		{"DELETE " + configMaps + "?dryRun=All", "", 200, fields{"items.#": "1"}},
	} {
		expectFields(t, s.Expect(t, test.code, test.line, test.body), test.want)
	}
}

func TestDeleteCollectionOfSeveralSteps(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.create(t, "/api/v1/namespaces/argocd/configmaps", coloured("elsewhere", "red"))
	s.create(t, configMaps, coloured("other-colour", "blue"))

	// Held objects stay in the selection, so each step must go on after them.
	servicetest.Concurrently(t, 450, func(i int) {
		s.create(t, configMaps, fmt.Sprintf(`{"metadata":{"name":"object-%d","labels":{"colour":"red"},"finalizers":%s}}`,
			i, []string{`[]`, `["example.com/hold"]`}[i%2]))
	})

	selection := configMaps + "?labelSelector=colour=red"
	selected := s.get(t, selection)

	for _, query := range []string{"&dryRun=All", ""} {
		if deleted := s.delete(t, selection+query); deleted.Get("items") != selected.Get("items") {
			t.Errorf("%q: %s objects were selected, and the reply lists %s others", query, selected.Get("items.#"), deleted.Get("items.#"))
		}
	}

	expectFields(t, s.get(t, selection), fields{"items.#": "225", "items.#.metadata.deletionTimestamp|#": "225"})
	expectFields(t, s.delete(t, selection), fields{"kind": "ConfigMapList", "items.#": "225"})
	expectFields(t, s.delete(t, secrets), fields{"items": "[]"})
	expectFields(t, s.get(t, "/api/v1/configmaps"), fields{"items.#": "227"})
}

func TestWarnings(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.defineWidgets(t)

	const strays = `{"metadata":{"generateName":"a"},"dta":{},"data":{"k":"1","k":"2"}}`

	long := strings.Repeat("x", 1000)

	for _, test := range []struct {
		line, body string
		code       int
		want       []string
	}{
		{"POST " + configMaps, strays, 201, []string{`299 - "duplicate field \"data.k\""`, `299 - "unknown field \"dta\""`}},
		{"POST " + configMaps + "?fieldValidation=Ignore", strays, 201, nil},
		{"POST " + configMaps + "?fieldValidation=Strict", strays, 400, nil},
		{"POST " + configMaps, `{"metadata":{"name":"!"},"dta":{}}`, 422, []string{`299 - "unknown field \"dta\""`}},
		{"POST " + configMaps, `{"` + long + `":1}`, 422, []string{`299 - "unknown field \"` + long[:241] + `..."`}},
		{"GET " + strings.Replace(widgets, "v1", "v1beta1", 1), "", 200, []string{`299 - "use v1"`}},
	} {
		if diff := cmp.Diff(test.want, s.Expect(t, test.code, test.line, test.body).Header.Values("Warning")); diff != "" {
			t.Errorf("%s: -want +got:\n%s", test.line, diff)
		}
	}
}
