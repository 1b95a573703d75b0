package gateway_test

import (
	"net/http"
	"testing"
)

func TestWatchesOfPolicyViewsFollowRBAC(t *testing.T) {
	t.Parallel()

	const (
		stored = "/apis/rbac.authorization.k8s.io/v1/namespaces/default/rolebindings"
		views  = "/apis/authorization.openshift.io/v1/namespaces/default/"
	)

	s := serve(t)
	from := "?watch=true&resourceVersion=" + s.head(t)
	bindings, policies := s.watch(t, views+"rolebindings"+from), s.watch(t, views+"policybindings"+from)

	s.create(t, stored, `{"metadata":{"name":"a"},"roleRef":{"kind":"ClusterRole","name":"view"},"subjects":[{"kind":"User","name":"x"}]}`)
	expectFields(t, bindings.expect(t, "ADDED a"), fields{"object.apiVersion": "authorization.openshift.io/v1", "object.userNames": `["x"]`})
	policies.expect(t, "ADDED :default")

	created := s.create(t, views+"rolebindings", `{"metadata":{"name":"b"},"roleRef":{"name":"edit"},"groupNames":["g"]}`)
	expectFields(t, s.get(t, stored+"/b"), fields{"metadata.resourceVersion": created.Version(), "subjects.0.kind": "Group"})
	bindings.expect(t, "ADDED b")
	expectFields(t, policies.expect(t, "MODIFIED :default"), fields{"object.roleBindings.#.name": `["a","b"]`})

	s.delete(t, stored+"/a")
	bindings.expect(t, "DELETED a")
	expectFields(t, policies.expect(t, "MODIFIED :default"),
		fields{"object.roleBindings.#.name": `["b"]`, "object.metadata.resourceVersion": s.head(t)})

	s.delete(t, views+"policybindings/:default")
	bindings.expect(t, "DELETED b")
	policies.expect(t, "DELETED :default")
	s.Expect(t, http.StatusNotFound, "GET "+stored+"/b", "")
}
