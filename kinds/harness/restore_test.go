package harness_test

import (
	"net/http"
	"testing"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/engine"
	"github.com/decklog/decklog/kinds/harness"
)

func (w *world) object(plural, namespace, name string) *kinds.Record {
	return w.Get(events.Key{Resource: plural + "." + harness.Group, Namespace: namespace, Name: name})
}

func (w *world) restore(earlier ...*kinds.Record) error {
	w.t.Helper()

	restoration := engine.Restoration{At: w.Position}
	for _, record := range earlier {
		restoration.Objects = append(restoration.Objects, engine.Earlier{Key: record.Key, Before: record.JSON})
	}

	command, err := restoration.Command("")
	w.ok(err)

	command.Credential = w.credential

	return w.Do(command).Err
}

func TestADeletedProjectIsRestoredWithANamespaceAndThenItsMapping(t *testing.T) {
	w := newWorld(t)
	entity, mapping := w.object("projects", web.Namespace(), "shop"), w.object("projectmappings", sharedNamespace, "shop")

	w.member("dana", "edit", shop.Namespace())
	w.ok(remove(w, harness.Projects, at(web, "shop"), false))
	w.refused(w.restore(entity), http.StatusTooManyRequests, "still being deleted")
	w.Collect()

	w.refused(w.restore(mapping), http.StatusBadRequest, "project acct/web/shop has been deleted")
	w.ok(w.member("olga", "admin", web.Namespace()).restore(entity))
	w.ok(w.restore(mapping))

	same(t, get(w, harness.Projects, at(web, "shop")).Name, project.Name)
	same(t, w.Get(namespace(shop.Namespace())) != nil, true)
	same(t, identifiers(w, harness.ArgoProjects, shop), "shop")
}

func TestAnAgentIsRestoredOnlyIntoItsOwnNamespace(t *testing.T) {
	w := newWorld(t)
	entity, own := w.object("agents", account.Namespace(), "shared"), w.Get(namespace(sharedNamespace))

	w.ok(remove(w, harness.Agents, at(account, "shared"), false))
	w.Collect()
	w.Must(w.Create("namespaces", "", "metadata: {name: "+sharedNamespace+"}"))
	w.refused(w.restore(entity), http.StatusConflict, "exists already")

	w.ok(w.restore(entity, own))
	same(t, argocd.ControlNamespace(w, sharedNamespace), sharedNamespace)
	same(t, identifiers(w, harness.ArgoProjects, account), "default")
}

func TestARestoreHandsNothingToAnotherProject(t *testing.T) {
	w := newWorld(t)
	w.ok(create(w, harness.Clusters, at(shop, "prod"), cluster("https://prod.example", "shop's")))

	mapping := w.object("projectmappings", sharedNamespace, "shop")
	link := w.object("clusters", sharedNamespace, "acct-web-shop--prod")

	w.ok(remove(w, harness.Clusters, at(shop, "prod"), false))
	w.refused(w.restore(link), http.StatusBadRequest, "the Secret of cluster")
	w.ok(create(w, harness.Clusters, at(blog, "live"), cluster("https://prod.example", "blog's")))
	w.refused(w.restore(link), http.StatusBadRequest, "the Secret of cluster")
	w.ok(create(w, harness.Clusters, at(shop, "live"), cluster("https://prod.example", "new")))
	w.refused(w.restore(link), http.StatusConflict, "is now that of acct-web-shop--live")

	w.ok(update(w, harness.Mappings, at(blog, identifiers(w, harness.Mappings, shop)), harness.Mapping{ArgoProject: "shop"}))
	w.deploy("shop", "https://a", "https://a")
	w.refused(w.restore(mapping), http.StatusBadRequest, "has applications")
}
