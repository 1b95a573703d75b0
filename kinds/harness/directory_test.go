package harness_test

import (
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/harness"
)

func TestBadEntitiesAreRefusedWhole(t *testing.T) {
	w := newWorld(t)
	before := w.Position

	w.refused(create(w, harness.Organizations, at(account, "web"), harness.Details{Name: "x"}), 409, "exists already")
	w.refused(create(w, harness.Organizations, at(account, "a.b"), harness.Details{Name: "x"}), 400, "identifier must be")
	w.refused(create(w, harness.Organizations, at(harness.Scope{Account: "new"}, "x"), harness.Details{}), 422, "spec.name")
	w.refused(create(w, harness.Projects, at(account, "x"), project), 400, "needs an orgIdentifier")
	w.refused(create(w, harness.Projects, at(harness.Scope{Account: "acct", Org: "no"}, "x"), project), 400, `"no" not found`)
	w.refused(create(w, harness.Agents, at(account, "x"), harness.AgentDetails{Details: agent.Details, Type: "?"}), 422, "spec.type")
	w.refused(update(w, harness.Agents, at(account, "x"), agent), 404, "not found")
	w.refused(create(w, harness.Mappings, at(shop, ""), harness.Mapping{ArgoProject: "blog"}), 409, "mapped already")
	w.refused(create(w, harness.Mappings, at(shop, ""), harness.Mapping{ArgoProject: "No_"}), 400, "not the name")
	w.refused(create(w, harness.Mappings, at(shop, ""), harness.Mapping{ArgoProject: blog.Namespace()}), 400, "reserved")
	w.refused(create(w, harness.Mappings, at(web, ""), harness.Mapping{ArgoProject: "x"}), 400, "are required")

	same(t, w.Position, before)
}

func TestAnAgentComesAndGoesWithItsNamespace(t *testing.T) {
	w := newWorld(t)
	same(t, argocd.ControlNamespace(w, sharedNamespace), sharedNamespace)

	application := w.deploy("shop", "https://git.example/a", argocd.InClusterServer)
	w.refused(remove(w, harness.Agents, at(account, "shared"), false), 400, "in use by 1 applications")
	w.ok(remove(w, harness.Agents, at(account, "shared"), true))
	w.refused(create(w, harness.Agents, at(account, "shared"), agent), 429, "still being deleted")

	w.Collect()
	same(t, w.Get(namespace(sharedNamespace)), nil)
	same(t, w.Get(application), nil)

	w.ok(create(w, harness.Agents, at(account, "shared"), agent))
	same(t, identifiers(w, harness.Mappings, account), "")
}

func TestDeletingAScopeLeavesNothingOfItAndAllOfOthers(t *testing.T) {
	w := newWorld(t)

	for _, scope := range []harness.Scope{shop, blog} {
		w.ok(create(w, harness.Clusters, at(scope, scope.Project), cluster("https://"+scope.Project+".example", "t")))
		w.ok(create(w, harness.Repositories, at(scope, scope.Project), repository("https://git.example/a", scope.Project)))
		w.ok(create(w, harness.Agents, at(scope, "own"), agent))

		own := at(scope, "")
		own.Agent = "own"
		w.ok(create(w, harness.Mappings, own, harness.Mapping{ArgoProject: "default"}))
	}

	gone, kept := w.deploy("shop", "https://git.example/a", "https://shop.example"), w.deploy("blog", "https://b", "https://b")

	w.refused(remove(w, harness.Organizations, at(account, "web"), false), 400, "in use by 2 projects")
	w.refused(remove(w, harness.Projects, at(web, "shop"), false), 400, "in use by 1 applications")
	w.ok(remove(w, harness.Projects, at(web, "shop"), true))
	w.Collect()

	same(t, w.Get(gone), nil)
	same(t, w.Get(argocd.ProjectKey(sharedNamespace, "shop")), nil)
	same(t, w.Get(kept).Deleting, false)
	same(t, identifiers(w, harness.Clusters, account)+","+identifiers(w, harness.Repositories, account), "blog,blog")

	w.ok(remove(w, harness.Organizations, at(account, "web"), true))
	w.Collect()

	for _, name := range []string{web.Namespace(), shop.Namespace(), blog.Namespace(), blog.Namespace() + "--own"} {
		same(t, w.Get(namespace(name)), nil)
	}

	same(t, identifiers(w, harness.Agents, account), "shared")
	same(t, len(sharedRepositories.Repositories(w.reader())), 0)
}

func TestAMappingMakesMovesAndRemovesItsAppProject(t *testing.T) {
	w := newWorld(t)
	mapping := at(shop, identifiers(w, harness.Mappings, shop))

	w.ok(update(w, harness.Mappings, mapping, harness.Mapping{ArgoProject: "store", AutoCreateServiceEnv: true}))
	same(t, get(w, harness.Mappings, mapping).AutoCreateServiceEnv, true)
	same(t, identifiers(w, harness.ArgoProjects, account), "blog default store")

	w.deploy("store", "https://a", "https://a")
	w.refused(update(w, harness.Mappings, at(blog, mapping.Identifier), harness.Mapping{ArgoProject: "store"}), 400, "has applications")
	w.refused(remove(w, harness.Mappings, mapping, false), 400, "in use by 1 applications")
	w.refused(remove(w, harness.ArgoProjects, at(shop, "store"), false), 400, "project is referenced by 1 applications")
	w.ok(remove(w, harness.Mappings, mapping, true))
	w.ok(remove(w, harness.Mappings, at(blog, identifiers(w, harness.Mappings, blog)), false))

	same(t, identifiers(w, harness.ArgoProjects, account), "default store")
	same(t, identifiers(w, harness.ArgoProjects, shop), "")
}

func argoProject(name, spec string) harness.ArgoProject {
	return harness.ArgoProject{Metadata: metav1.ObjectMeta{Name: name}, Spec: jsontext.Value(spec)}
}

func TestAnArgoProjectIsMappedToTheProjectThatItIsMadeIn(t *testing.T) {
	w := newWorld(t)

	w.ok(create(w, harness.ArgoProjects, at(shop, ""), argoProject("extra", `{"description":"one"}`)))
	w.refused(create(w, harness.ArgoProjects, at(shop, ""), argoProject("extra", `{"description":"two"}`)), 400, "upsert")
	w.ok(update(w, harness.ArgoProjects, at(shop, "extra"), argoProject("", `{"description":"two"}`)))
	same(t, string(get(w, harness.ArgoProjects, at(shop, "extra")).Spec), `{"description":"two"}`)
	w.refused(upsert(w, harness.ArgoProjects, at(blog, ""), argoProject("extra", `{}`)), 409, "mapped already")

	w.ok(create(w, harness.Mappings, at(shop, ""), harness.Mapping{ArgoProject: "extra"}))
	w.ok(remove(w, harness.ArgoProjects, at(shop, "extra"), false))

	_, mapped := w.sharedAgent().ScopeOf(w, "extra")
	same(t, mapped, false)
}
