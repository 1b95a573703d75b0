package oapi

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// difference is a field that deliberately does not come back as it was sent.
type difference struct {
	resources, fields []string
	// becomes returns what comes back. Without it, nothing does.
	becomes func(sent string) string
}

// differences and neverSent are the exceptions, beside what a create clears in a DeploymentConfig (see replies).
// docs/openshift.md gives the reasons.
var (
	differences = []difference{
		{[]string{"oauthaccesstokens", "oauthauthorizetokens"}, []string{"metadata.name", "authorizeToken", "refreshToken"}, hashed},
		{[]string{"routes"}, []string{"spec.to.namespace", "spec.to.uid", "spec.to.apiVersion", "spec.to.resourceVersion", "spec.to.fieldPath"}, nil},
		{
			[]string{"policies", "policybindings", "clusterpolicies", "clusterpolicybindings", "useridentitymappings"},
			[]string{"metadata.labels", "metadata.annotations"},
			nil,
		},
	}
	neverSent = map[string]string{"v1.BuildLog": "a log is plain text"}
)

func hashed(token string) string {
	sum := sha256.Sum256([]byte(token))
	return "sha256~" + base64.RawURLEncoding.EncodeToString(sum[:])
}

// roundTrips writes every sample and reads it back, and then does the same with what it read.
func roundTrips(t *testing.T, proof *proof) {
	t.Helper()
	for _, plural := range slices.Sorted(maps.Keys(resources)) {
		for index := range (&scene{t: t}).samples(plural) {
			t.Run(fmt.Sprint(plural, " ", index+1), func(t *testing.T) {
				s, r := newScene(t, subject, proof), resources[plural]
				sent := s.sample(plural, index)
				path := collection(plural) + "/" + text(sent, "metadata.name")
				read := func() object { return s.get(path) }
				if r.standing {
					s.replace(path, func(current object) {
						present := current[r.members].([]any)
						merge(current, sent)
						current[r.members] = slices.Concat(present, sent[r.members].([]any))
					})
					read = func() object { return onlyMember(s.get(path), r.members, s.values["name"]) }
				} else {
					s.post(collection(plural), sent)
				}
				s.expectEqual(plural, read(), sent)
				if r.change != "" {
					s.replace(path, func(object) {})
					s.expectEqual(plural, read(), sent)
				}
			})
		}
	}
}

// expectEqual compares every field of the reference, but for those that the server sets.
func (s *scene) expectEqual(plural string, got, sent object) {
	s.t.Helper()
	r, want := resources[plural], runtime.DeepCopyJSON(sent)
	for _, d := range differences {
		for _, field := range d.fields {
			if !slices.Contains(d.resources, plural) || at(want, field) == nil {
				continue
			}
			if path := strings.Split(field, "."); d.becomes == nil {
				unstructured.RemoveNestedField(want, path...)
			} else {
				must(s.t, unstructured.SetNestedField(want, d.becomes(text(want, field)), path...))
			}
		}
	}
	if r.members != "" {
		s.holds(r.definition(), got, `lastModified: `+anyTime)
	}

	narrowed := s.proof.narrow(r.definition(), runtime.DeepCopyJSON(got)).(object)
	dropServerFields(narrowed)
	if sent["status"] == nil {
		delete(narrowed, "status")
	}
	if diff := cmp.Diff(want, narrowed); diff != "" {
		s.t.Errorf("%s (-sent +read):\n%s", plural, diff)
	}
	s.proof.record(r.definition(), want)
}

// dropServerFields removes them from an object, and from the objects in a policy.
func dropServerFields(o object) {
	for _, name := range []string{"selfLink", "uid", "resourceVersion", "generation", "creationTimestamp"} {
		unstructured.RemoveNestedField(o, "metadata", name)
	}
	delete(o, "lastModified")
	for _, entry := range objectsAt(o, "roles") {
		dropServerFields(entry["role"].(object))
	}
	for _, entry := range objectsAt(o, "roleBindings") {
		dropServerFields(entry["roleBinding"].(object))
	}
}

// replies assert the fields that only the server sets, where no operation's check has.
var replies = map[string]func(*scene){
	"metadata": func(s *scene) {
		routes := collection("routes")
		created := s.post(routes, s.parse(`{metadata: {generateName: cart-, finalizers: [shop.example/hold]}, spec: {to: {name: cart}}}`))
		s.values["name"] = text(created, "metadata.name")
		s.expect(http.StatusOK, http.MethodDelete, routes+"/$name", nil)
		s.holds("v1.Route", s.get(routes+"/$name"), `metadata: {name: "~cart-.{5}", generateName: cart-, namespace: $project,
			selfLink: `+prefix+routes+`/$name, uid: "~[0-9a-f-]{36}", resourceVersion: '~\d+',
			creationTimestamp: `+anyTime+`, deletionTimestamp: `+anyTime+`}`)
	},
	"generation": func(s *scene) {
		path, created := s.create("imagestreams")
		s.holds("v1.ImageStream", created, `metadata: {generation: 1}`)
		s.holds("v1.ImageStream", s.patch(path, mergeType, s.change("imagestreams", created)), `metadata: {generation: 2}`)
	},
	"a trigger's last image": func(s *scene) {
		const fired = `spec: {triggers: [{type: ImageChange, imageChangeParams:
			{containerNames: [web], from: {name: "shop:latest"}, lastTriggeredImage: "registry.example/shop/web:1"}}]}`
		sent := s.sample("deploymentconfigs", 0)
		merge(sent, s.parse(fired))
		s.holds("", s.post(collection("deploymentconfigs"), sent), `spec: {triggers: [{imageChangeParams: {lastTriggeredImage: null}}]}`)
		s.replace(deploymentConfig, func(current object) { merge(current, s.parse(fired)) })
		s.holds("v1.DeploymentConfig", s.get(deploymentConfig), fired)
	},
	"an invalid object": func(s *scene) {
		sent := s.parse(`{metadata: {name: $name}, spec: {path: cart, to: {name: cart}}}`)
		s.holds("v1.Status", s.expect(http.StatusUnprocessableEntity, http.MethodPost, collection("routes"), sent), `
{kind: Status, apiVersion: v1, metadata: {}, status: Failure, reason: Invalid, code: 422, message: "~Route .* is invalid: .*",
 details: {name: $name, kind: Route, causes: [{reason: FieldValueInvalid, field: spec.path, message: "~.*cart.*"}]}}`)
	},
	"a version that is yet to come": func(s *scene) {
		s.holds("v1.Status", s.expect(http.StatusGatewayTimeout, http.MethodGet, "/routes?resourceVersion=999999999", nil),
			`details: {retryAfterSeconds: 1}`)
	},
}
