package harness_test

import (
	"testing"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/harness"
)

// furnished has a cluster and a repository in each scope, named after it.
func furnished(t *testing.T) *world {
	t.Helper()

	w := newWorld(t)

	for name, scope := range map[string]harness.Scope{"acct": account, "web": web, "shop": shop, "blog": blog} {
		w.ok(create(w, harness.Clusters, at(scope, name), cluster("https://"+name+".example", name)))
		w.ok(create(w, harness.Repositories, at(scope, name), repository("https://git.example/"+name, name)))
	}

	return w
}

func TestAProjectSeesItselfAndWhatIsAboveIt(t *testing.T) {
	w := furnished(t)
	w.ok(create(w, harness.Agents, at(blog, "theirs"), agent))
	w.ok(create(w, harness.Organizations, at(account, "ops"), harness.Details{Name: "Ops"}))

	member := w.member("ann", "view", shop.Namespace())

	same(t, identifiers(member, harness.Organizations, account), "web")
	same(t, identifiers(member, harness.Projects, account), "shop")
	same(t, identifiers(member, harness.Agents, account), "shared")
	same(t, identifiers(member, harness.Clusters, account), "acct web shop")
	same(t, identifiers(member, harness.Repositories, account), "acct web shop")
	same(t, identifiers(member, harness.ArgoProjects, shop), "shop")

	// What exists and what does not are refused alike.
	for _, identifier := range []string{"blog", "absent"} {
		w.refused(look(member, harness.Projects, at(web, identifier)), 403, "cannot get")
		w.refused(look(member, harness.Clusters, at(blog, identifier)), 403, "cannot get")
		w.refused(look(member, harness.Clusters, at(shop, identifier)), 404, "not found")
		w.refused(look(member, harness.ArgoProjects, at(shop, identifier)), 404, "not found")
		w.refused(look(member, harness.ArgoProjects, at(account, identifier)), 403, "cannot get")
	}

	w.refused(look(member, harness.Mappings, at(shop, identifiers(w, harness.Mappings, blog))), 404, "not found")
	w.refused(look(member, harness.Agents, at(harness.Scope{Account: "other"}, "shared")), 403, "cannot get")
	w.refused(create(member, harness.Clusters, at(shop, "c"), cluster("https://c.example", "t")), 403, "cannot create")
}

func TestAProjectDeploysOnlyToItsOwnClustersAndThoseAboveIt(t *testing.T) {
	w := furnished(t)
	shared := w.sharedAgent()

	for name, allowed := range map[string]bool{"acct": true, "web": true, "shop": true, "blog": false, "absent": false} {
		server := "https://" + name + ".example"

		for _, destination := range []message.Destination{{Server: server}, {Server: server + "/"}, {Name: server}} {
			same(t, shared.CheckDestination(w, shop, "shop", destination) == nil, allowed)
		}

		_, err := shared.ResolveCluster(w, shop, name)
		same(t, err == nil, allowed)
		same(t, shared.HasRepository(w, "shop", "https://git.example/"+name), allowed)
	}
}

func TestAProjectsAdministratorCannotReachBeyondIt(t *testing.T) {
	w := furnished(t)
	member := w.member("ann", "admin", shop.Namespace())
	before := w.Position

	scoped := repository(url, "mine")
	scoped.Project = "blog"

	w.refused(upsert(member, harness.Repositories, at(shop, "r"), scoped), 400, "not mapped")
	w.refused(upsert(member, harness.Repositories, at(account, "acct"), repository(url, "p")), 403, "cannot create")
	w.refused(upsert(member, harness.Clusters, at(shop, "web"), cluster("https://web.example", "t")), 409, "another cluster")
	w.refused(update(member, harness.Clusters, at(shop, "shop"), cluster("https://acct.example", "t")), 409, "another cluster")
	w.refused(update(member, harness.Clusters, at(shop, "account.acct"), cluster("https://acct.example", "t")), 404, "not found")
	w.refused(remove(member, harness.Clusters, at(shop, "acct"), true), 404, "not found")
	w.refused(create(member, harness.Clusters, at(shop, "c"), cluster(argocd.InClusterServer, "")), 403, "own identity")
	w.refused(create(member, harness.Mappings, at(shop, ""), harness.Mapping{ArgoProject: "default"}), 403, "account acct")
	w.refused(remove(member, harness.Mappings, at(shop, identifiers(w, harness.Mappings, shop)), true), 403, "account acct")
	w.refused(upsert(member, harness.ArgoProjects, at(shop, ""), argoProject("shop", `{}`)), 403, "account acct")
	w.refused(update(member, harness.Agents, at(shop, "account.shared"), agent), 403, "cannot update")
	w.refused(remove(member, harness.Agents, at(shop, "account.shared"), true), 403, "cannot delete")
	w.refused(remove(member, harness.Projects, at(web, "shop"), true), 403, "cannot delete")
	w.refused(create(member, harness.Organizations, at(harness.Scope{Account: "new"}, "o"), project.Details), 403, "cannot create")
	w.refused(w.Do(events.Command{
		Action: events.Delete, Target: events.Key{Resource: "projects.project.openshift.io", Name: shop.Namespace()},
		Credential: member.credential,
	}).Err, 403, "is part of Harness project")

	same(t, w.Position, before)

	// The same URL as another project's is a repository, or a cluster, of its own.
	w.ok(upsert(member, harness.Repositories, at(shop, "r"), repository("https://git.example/blog", "mine")))
	same(t, sharedRepositories.RepositoryFor(w, "blog", "https://git.example/blog").Password, "blog")
	w.ok(upsert(member, harness.Clusters, at(shop, "blog"), cluster("https://blog.example", "mine")))
	same(t, w.tokenFor("blog", "https://blog.example")+"|"+w.tokenFor("shop", "https://blog.example"), "blog|mine")
}

func TestAGrantCoversTheScopesWithinIt(t *testing.T) {
	w := newWorld(t)
	owner := w.member("olga", "admin", account.Namespace())

	w.ok(create(owner, harness.Projects, at(web, "new"), project))
	w.ok(create(owner, harness.Mappings, at(shop, ""), harness.Mapping{ArgoProject: "default"}))
	w.ok(create(owner, harness.Clusters, at(blog, "c"), cluster(argocd.InClusterServer, "")))
	w.ok(upsert(owner, harness.ArgoProjects, at(shop, ""), argoProject("shop", `{"roles":[{"name":"ci"}]}`)))
	w.refused(create(owner, harness.Agents, at(harness.Scope{Account: "ACCT"}, "a"), agent), 403, "cannot create")
}

func TestARequestedProjectIsNoAccount(t *testing.T) {
	w := newWorld(t)
	claimed := harness.Scope{Account: "claimed"}

	w.refused(w.Create("projectrequests.project.openshift.io", "", "metadata: {name: harness-claimed}").Err, 403, "cannot request")
	w.Must(w.Create("namespaces", "", `metadata: {name: harness-claimed, annotations: {openshift.io/requester: eve}}`))
	w.refused(create(w.member("eve", "admin", "harness-claimed"), harness.Agents, at(claimed, "a"), agent), 403, "cannot create")
	w.refused(create(w, harness.Agents, at(claimed, "a"), agent), 400, "a user's project")

	w.Must(w.Create("namespaces", "", `metadata: {name: own, annotations: {harness.decklog.io/scope: acct/web/shop}}`))
	w.refused(look(w.member("max", "admin", "own"), harness.Agents, at(account, "shared")), 403, "cannot get")

	w.Must(w.Create("namespaces", "", `metadata: {name: harness-given}`))
	w.ok(create(w.member("gil", "admin", "harness-given"), harness.Agents, at(harness.Scope{Account: "given"}, "a"), agent))
}
