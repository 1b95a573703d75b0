package discovery_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	client "k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/services/gateway/kube/discovery"
)

func served() []*kinds.Kind {
	named := func(group, version, kind string) schema.GroupVersionKind {
		return schema.GroupVersionKind{Group: group, Version: version, Kind: kind}
	}
	all := []*kinds.Kind{
		{GroupVersionKind: named("", "v1", "Pod"), Plural: "pods", Namespaced: true, AlwaysEmpty: true},
		{GroupVersionKind: named("", "v1", "Namespace"), Plural: "namespaces"},
		{
			GroupVersionKind: named("apps", "v1", "Deployment"), Plural: "deployments", Namespaced: true,
			ShortNames: []string{"deploy"}, Categories: []string{"all"}, HasStatus: true, Scale: &kinds.Scale{},
			Requests: map[string]*kinds.Kind{"token": {GroupVersionKind: named("authentication.k8s.io", "v1", "TokenRequest")}},
		},
		{GroupVersionKind: named("a.example.com", "v1alpha1", "Widget"), Plural: "widgets"},
		{GroupVersionKind: named("a.example.com", "odd", "Widget"), Plural: "widgets"},
		{GroupVersionKind: named("a.example.com", "v2", "Widget"), Plural: "widgets"},
		{GroupVersionKind: named("a.example.com", "v11beta2", "Widget"), Plural: "widgets"},
		{GroupVersionKind: named("a.example.com", "v10", "Widget"), Plural: "widgets"},
	}

	return kinds.NewRegistry(all...).BuiltIn()
}

func TestClientsFindTheSameInBothForms(t *testing.T) {
	everything := []string{"create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"}
	below := []string{"get", "patch", "update"}
	wantVersions := []string{
		"v1", "apps/v1",
		"a.example.com/v10", "a.example.com/v2", "a.example.com/v11beta2", "a.example.com/v1alpha1", "a.example.com/odd",
	}
	wantResources := map[string][]metav1.APIResource{
		"v1": {
			{Name: "namespaces", SingularName: "namespace", Kind: "Namespace", Verbs: everything},
			{Name: "pods", SingularName: "pod", Kind: "Pod", Namespaced: true, Verbs: []string{"get", "list", "watch"}},
		},
		"apps/v1": {
			{
				Name: "deployments", SingularName: "deployment", Kind: "Deployment", Namespaced: true, Verbs: everything,
				ShortNames: []string{"deploy"}, Categories: []string{"all"},
			},
			{Name: "deployments/scale", Group: "autoscaling", Version: "v1", Kind: "Scale", Namespaced: true, Verbs: below},
			{Name: "deployments/status", Kind: "Deployment", Namespaced: true, Verbs: below},
			{
				Name: "deployments/token", Group: "authentication.k8s.io", Version: "v1", Kind: "TokenRequest", Namespaced: true,
				Verbs: []string{"create"},
			},
		},
	}
	for _, version := range wantVersions[2:] {
		wantResources[version] = []metav1.APIResource{{Name: "widgets", SingularName: "widget", Kind: "Widget", Verbs: everything}}
	}

	for form, plain := range map[string]bool{"plain": true, "aggregated": false} {
		t.Run(form, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if !plain && r.URL.Path != "/api" && r.URL.Path != "/apis" {
					t.Errorf("the client had to ask for %s", r.URL.Path)
				}
				if err := discovery.Serve(w, r, served()); err != nil {
					t.Errorf("%s: %v", r.URL.Path, err)
				}
			}))
			defer server.Close()

			finder := client.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: server.URL})
			finder.UseLegacyDiscovery = plain
			groups, lists, err := finder.ServerGroupsAndResources()
			if err != nil {
				t.Fatal(err)
			}

			if diff := cmp.Diff(wantVersions, versionsOf(t, groups)); diff != "" {
				t.Errorf("versions (-want +got):\n%s", diff)
			}

			resources := map[string][]metav1.APIResource{}
			for _, list := range lists {
				resources[list.GroupVersion] = withoutImplied(list)
			}
			if diff := cmp.Diff(wantResources, resources, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("resources (-want +got):\n%s", diff)
			}
		})
	}
}

func versionsOf(t *testing.T, groups []*metav1.APIGroup) (versions []string) {
	t.Helper()
	for _, group := range groups {
		if group.PreferredVersion != group.Versions[0] {
			t.Errorf("group %q prefers %v", group.Name, group.PreferredVersion)
		}
		for _, version := range group.Versions {
			versions = append(versions, version.GroupVersion)
		}
	}

	return versions
}

// withoutImplied removes what client-go spells out when it reads the aggregated form.
func withoutImplied(list *metav1.APIResourceList) []metav1.APIResource {
	for i := range list.APIResources {
		resource := &list.APIResources[i]
		if (schema.GroupVersion{Group: resource.Group, Version: resource.Version}).String() == list.GroupVersion {
			resource.Group, resource.Version = "", ""
		}
		if strings.Contains(resource.Name, "/") {
			resource.SingularName = ""
		}
	}

	return list.APIResources
}

func get(t *testing.T, path, accept string) (*httptest.ResponseRecorder, error) {
	t.Helper()
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil)
	request.Header.Set("Accept", accept)
	reply := httptest.NewRecorder()

	return reply, discovery.Serve(reply, request, served())
}

func TestEachDocumentSaysWhatItIs(t *testing.T) {
	const plain, beta = "application/json", "application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList"

	for _, test := range []struct{ path, mediaType, apiVersion, kind string }{
		{"/api/", plain, "", "APIVersions"},
		{"/api/v1/", plain, "v1", "APIResourceList"},
		{"/apis/", plain, "v1", "APIGroupList"},
		{"/apis/apps", plain, "v1", "APIGroup"},
		{"/apis/apps/v1/", plain, "v1", "APIResourceList"},
		{"/apis", beta, "apidiscovery.k8s.io/v2beta1", "APIGroupDiscoveryList"},
	} {
		reply, err := get(t, test.path, test.mediaType)
		if err != nil {
			t.Fatalf("%s: %v", test.path, err)
		}

		var got metav1.TypeMeta
		if err := json.Unmarshal(reply.Body.Bytes(), &got); err != nil {
			t.Fatalf("%s: %v", test.path, err)
		}
		mediaType := reply.Header().Get("Content-Type")
		if got.APIVersion != test.apiVersion || got.Kind != test.kind || mediaType != test.mediaType {
			t.Errorf("got %+v as %s, want %+v", got, mediaType, test)
		}
	}
}

func TestRefusalsWriteNothing(t *testing.T) {
	for _, test := range []struct {
		path, accept string
		is           func(error) bool
	}{
		{"/", "", apierrors.IsNotFound},
		{"/api/v2", "", apierrors.IsNotFound},
		{"/api/apps/v1", "", apierrors.IsNotFound},
		{"/apis//v1", "", apierrors.IsNotFound},
		{"/apis/batch", "text/html", apierrors.IsNotFound},
		{"/apis/apps/v2", "", apierrors.IsNotFound},
		{"/apis/apps/v1/deployments", "", apierrors.IsNotFound},
		{"/apis", "text/html", apierrors.IsNotAcceptable},
		{"/apis/apps/v1", client.AcceptV2, apierrors.IsNotAcceptable},
	} {
		reply, err := get(t, test.path, test.accept)
		if !test.is(err) || reply.Body.Len() != 0 || len(reply.Header()) != 0 {
			t.Errorf("%s as %q: got error %v, headers %v, body %q", test.path, test.accept, err, reply.Header(), reply.Body)
		}
	}
}
