package argocd

import (
	"net/http"
	"slices"
	"testing"
)

// The recording was made with Argo CD's controller running, and leaves out some requests. This file does what they did.

func isReconciled(application any) bool {
	return at[string](application, "status", "reconciledAt") != ""
}

// observe stores what the controller had written to each application that a read shows. So the reads are checked with
// a real status, and every write that follows has to keep it.
func (r *replay) observe(t *testing.T, e exchange, recorded answer) {
	t.Helper()
	if e.Request.Method != http.MethodGet {
		return
	}
	eachObject(recorded.Body, func(shown object) {
		if !isReconciled(shown) {
			return
		}
		name := at[string](shown, "metadata", "name")
		if get(t, r.server, applications+"?name="+name)["items"] == nil {
			send(t, r.server, http.StatusOK, http.MethodPost, applications,
				object{"metadata": object{"name": name}, "spec": shown["spec"]})
		}
		stored := get(t, r.server, asKubernetes+"/"+name)
		stored["status"], stored["operation"] = shown["status"], shown["operation"]
		at[object](stored, "metadata")["annotations"] = at[any](shown, "metadata", "annotations")
		send(t, r.server, http.StatusOK, http.MethodPut, asKubernetes+"/"+name, stored)
	})
}

// prepare makes the unrecorded requests that came before an exchange, and undoes what follows from a departure.
func (r *replay) prepare(t *testing.T, name string) {
	t.Helper()
	const demo = applications + "/demo"

	switch name {
	case "create-bad-name", "create-bad-query-bool", "create-unreachable-repo", "create-no-path",
		"create-duplicate-source-name", "create-intorstring-as-object", "create-api-page-shapes", "get":
		for _, item := range at[[]any](get(t, r.server, applications), "items") {
			if other := at[string](item, "metadata", "name"); other != "demo" {
				send(t, r.server, http.StatusOK, http.MethodDelete, asKubernetes+"/"+other, nil)
			}
		}
	case "update-missing":
		stale := decode[object](t, r.recorded["update-stale-resource-version"].Request.Body)
		send(t, r.server, http.StatusOK, http.MethodPut, demo, merged(t, stale, `{"metadata":{"resourceVersion":null}}`))
	case "sync":
		// The watch showed the health of each resource, which Argo CD does not store but adds from the live tree.
		resources := at[any](decode[object](t, r.recorded[name].Response.Body), "status", "resources")
		r.change(t, "demo", `{"operation":null,"status":{"resources":`+string(encode(t, resources))+`}}`)
	case "get-after-terminate":
		terminated := get(t, r.server, applications+"/hooks")
		same(t, "the phase", at[string](terminated, "status", "operationState", "phase"), "Terminating")
	case "get-auto-synced":
		send(t, r.server, http.StatusOK, http.MethodDelete, applications+"/hooks?cascade=false", nil)
	case "delete-bad-policy":
		deleted := get(t, r.server, demo)
		r.change(t, "demo", `{"metadata":{"finalizers":null}}`)
		send(t, r.server, http.StatusOK, http.MethodPost, applications,
			object{"metadata": object{"name": "demo"}, "spec": deleted["spec"], "status": deleted["status"]})
	}
}

// duringWatch was recorded before the stream that it was made during.
const duringWatch = "delete"

// meanwhile does what was done while a stream was open.
func (r *replay) meanwhile(t *testing.T, stream string) {
	t.Helper()
	if stream == "watch-fields" {
		r.check(t, r.recorded[duringWatch])
		r.change(t, "demo", `{"metadata":{"finalizers":null}}`)
	}
}

// change applies a merge patch through the Kubernetes API.
func (r *replay) change(t *testing.T, name, patch string) {
	t.Helper()
	path := asKubernetes + "/" + name
	send(t, r.server, http.StatusOK, http.MethodPut, path, merged(t, get(t, r.server, path), patch))
}

// takeAgentCondition checks that every whole application says that no agent serves it, and leaves it as if it did not.
func takeAgentCondition(t *testing.T, body any) {
	t.Helper()
	eachObject(body, func(shown object) {
		if at[object](shown, "status", "sync", "comparedTo") == nil {
			return
		}
		status := at[object](shown, "status")
		all := at[[]any](status, "conditions")
		others := slices.DeleteFunc(slices.Clone(all), func(c any) bool { return at[string](c, "type") == "NoAgentWarning" })
		if len(others) != len(all)-1 {
			t.Errorf("got the conditions %v, want one that says that there is no agent", all)
		}
		if status["conditions"] = others; len(others) == 0 {
			delete(status, "conditions")
		}
	})
}
