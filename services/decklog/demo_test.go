package main

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/kinds/rbac"
)

func TestTheDemoLeavesAHistoryToExplore(t *testing.T) {
	t.Parallel()
	site := newInstallation(t, "DECKLOG_NO_AGENT=false")
	_, client := site.up(t)
	before := strings.Count(site.run(t, "replay"), "\n")
	printed := site.run(t, "demo")

	var toured strings.Builder
	for _, line := range regexp.MustCompile(`(?m)^    \S+ ([^#\n]+)`).FindAllStringSubmatch(printed, -1) {
		toured.WriteString(site.run(t, strings.Fields(line[1])...))
	}
	for _, want := range []string{"300ms", "demo-on-call", "security update", "SyncSucceeded", "Wrote 1 object"} {
		if !strings.Contains(toured.String(), want) {
			t.Errorf("the commands that it suggests do not show %q:\n%s%s", want, printed, &toured)
		}
	}
	const deployed = "/api/v1/namespaces/demo-shop/configmaps/storefront"
	released, err := client.call(t.Context(), http.MethodGet, deployed, "", http.StatusOK)
	if check(t, err); !strings.Contains(string(released), `"giftCards":"on"`) {
		t.Errorf("the second release was not deployed: %s", released)
	}

	after := site.run(t, "replay")
	for _, line := range slices.Collect(strings.Lines(after))[before:] {
		event := gjson.GetMany(line, "resource", "namespace", "name")
		resource, namespace, name := event[0].String(), event[1].String(), event[2].String()
		own := strings.HasPrefix(namespace, "demo-") || strings.HasPrefix(name, "demo") || strings.HasPrefix(resource, "images.")
		opensToAgent := resource == rbac.RoleBindings && strings.HasPrefix(namespace, "demo-") && name == rbac.DestinationAccount
		if !own || regexp.MustCompile(`binding|token|user|group`).MatchString(resource) && !opensToAgent {
			t.Errorf("the demo wrote %s %s/%s", resource, namespace, name)
		}
	}

	again := site.run(t, "demo")
	if _, tour, _ := strings.Cut(printed, "Things"); !strings.HasSuffix(again, tour) || strings.Contains(again, "permanent") {
		t.Errorf("a second run printed:\n%s", again)
	}
	if strings.Count(site.run(t, "replay"), `"impersonator"`) != strings.Count(after, `"impersonator"`) {
		t.Error("a second run wrote something")
	}
}

func TestTheDemoSyncsNothingWithoutAnAgentAndKeepsOffTakenNames(t *testing.T) {
	t.Parallel()
	site := newInstallation(t)
	_, client := site.up(t)

	const project = "/apis/argoproj.io/v1alpha1/namespaces/argocd/appprojects"
	_, err := client.call(t.Context(), http.MethodPost, project,
		`{"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": {"name": "demo"}, "spec": {}}`,
		http.StatusCreated)
	check(t, err)
	before := site.run(t, "replay")
	if site.refuse(t, "appprojects/demo", "demo"); site.run(t, "replay") != before {
		t.Error("it wrote something before it refused")
	}

	_, err = client.call(t.Context(), http.MethodDelete, project+"/demo", "", http.StatusOK)
	check(t, err)
	if printed := site.run(t, "demo"); !strings.Contains(printed, "synced none: no agent") {
		t.Errorf("it printed:\n%s", printed)
	}
	if strings.Contains(site.run(t, "log", "-n", "argocd"), "Sync") {
		t.Error("a sync is on record")
	}
}

func TestTheDemoDeploysToNoOtherCluster(t *testing.T) {
	t.Parallel()
	other := newInstallation(t)
	other.up(t)
	before := other.run(t, "replay")

	site := newInstallation(t, "DECKLOG_NO_AGENT=false")
	site.up(t, "--cluster-kubeconfig", other.dir+"/admin.kubeconfig")
	if printed := site.run(t, "demo"); !strings.Contains(printed, "not decklog itself") || other.run(t, "replay") != before {
		t.Errorf("it printed:\n%s", printed)
	}
}

func TestTheDemoWritesOnlyToDecklog(t *testing.T) {
	t.Parallel()
	cluster := kubeconfigOf(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Errorf("it sent %s %s", r.Method, r.URL)
		}
		http.NotFound(w, r)
	})
	newInstallation(t).refuse(t, "is not decklog", "demo", "--kubeconfig", cluster)
}
