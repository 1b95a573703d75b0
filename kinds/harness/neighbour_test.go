package harness_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/harness"
)

const prodServer = "https://prod.example"

var blogsApp = appRequest{Beside: harness.Beside{Scope: blog, References: harness.References{SkipRepoValidation: true}}}

func namedCluster(name, server, token string) harness.ClusterBody {
	body := cluster(server, token)
	body.Cluster.Name = name

	return body
}

func appTo(destination string) string {
	return `{"spec":{"destination":{` + destination + `},` + appSource + `}}`
}

// tokenFor returns what an AppProject's applications log in to a server with.
func (w *world) tokenFor(argoProject, server string) string {
	reached, _ := argocd.ClusterFor(w, sharedNamespace, argoProject, message.Destination{Server: server})

	return reached.Config.BearerToken
}

func TestAProjectGetsTheSameAnswersWhateverItsNeighbourHasRegistered(t *testing.T) {
	for _, busy := range []bool{false, true} {
		t.Run(fmt.Sprint("busy=", busy), func(t *testing.T) {
			w := newWorld(t)

			if busy {
				w.ok(create(w, harness.Clusters, at(shop, "c"), namedCluster("prod", prodServer, "shop's")))
				w.ok(create(w, harness.Clusters, at(shop, "d"), namedCluster("test", "https://test.example", "shop's")))
				w.ok(create(w, harness.Repositories, at(shop, "r"), repository("https://git.example/shop", "shop's")))
				w.deploy("shop", "https://git.example/shop", prodServer)
			}

			bo := w.member("bo", "edit", blog.Namespace())
			byName, byServer := appTo(`"name":"prod"`), appTo(`"server":"`+prodServer+`"`)
			registered := appRequest{Upsert: true, Beside: harness.Beside{Scope: blog}}

			bo.refused(bo.app(argocd.Upsert, blogsApp, byName), 400, `the agent has no cluster "prod" for project acct/web/blog`)
			bo.ok(create(bo, harness.Clusters, at(blog, "c"), namedCluster("prod", prodServer, "blog's")))
			bo.refused(bo.app(argocd.Upsert, registered, byName), 400, "is not registered for this project")
			bo.ok(create(bo, harness.Repositories, at(blog, "r"), repository("https://git.example/shop", "blog's")))
			bo.ok(bo.app(argocd.Upsert, registered, byName))
			bo.ok(bo.app(argocd.Upsert, registered, byServer))
			same(t, w.tokenFor("blog", prodServer), "blog's")
			same(t, identifiers(bo, harness.Clusters, account), "c")

			bo.refused(remove(bo, harness.Clusters, at(blog, "c"), false), 400, "in use by 1 applications")
			bo.refused(remove(bo, harness.Repositories, at(blog, "r"), false), 400, "in use by 1 applications")
			bo.ok(upsert(bo, harness.Clusters, at(blog, "c"), namedCluster("test", "https://test.example", "blog's")))
			bo.ok(remove(bo, harness.Clusters, at(blog, "c"), false))

			// The application that is left behind does not fall back on the neighbour's credentials.
			same(t, w.tokenFor("blog", prodServer), "")
			bo.refused(bo.app(argocd.Update, registered, byServer), 400, "the agent has no cluster")
			same(t, w.tokenFor("shop", prodServer) == "shop's", busy)
		})
	}
}

func TestAClusterDiffersFromThoseAboveAndWithinItsScope(t *testing.T) {
	w := newWorld(t)
	w.ok(create(w, harness.Clusters, at(web, "c"), namedCluster("web", "https://web.example", "web's")))
	same(t, w.tokenFor("blog", "https://web.example"), "web's")

	w.ok(create(w, harness.Clusters, at(shop, "c"), namedCluster("prod", prodServer, "shop's")))
	same(t, w.tokenFor("default", prodServer), "shop's")
	w.ok(create(w, harness.Clusters, at(blog, "c"), namedCluster("prod", prodServer, "blog's")))
	same(t, w.tokenFor("default", prodServer), "")

	for _, scope := range []harness.Scope{account, web, shop} {
		for name, server := range map[string]string{"web": "https://web.example", "prod": prodServer} {
			w.refused(upsert(w, harness.Clusters, at(scope, "new"), namedCluster("new", server, "t")), 409, "another cluster at")
			w.refused(upsert(w, harness.Clusters, at(scope, "new"), namedCluster(name, "https://new", "t")), 400, "another cluster is")
		}
	}
}

func TestTheAgentsOwnClusterIsForTheScopesThatItIsRegisteredIn(t *testing.T) {
	w := newWorld(t)
	reaches := func(scope harness.Scope) bool {
		check := func(to message.Destination) bool {
			return w.sharedAgent().CheckDestination(w, scope, scope.Project, to) == nil
		}
		byServer := check(message.Destination{Server: argocd.InClusterServer})
		same(t, check(message.Destination{Name: argocd.InClusterName}), byServer)

		return byServer
	}

	same(t, reaches(shop) && reaches(blog), true)
	w.ok(create(w, harness.Clusters, at(shop, "c"), cluster(argocd.InClusterServer, "")))
	same(t, reaches(shop) && !reaches(blog), true)
	w.ok(create(w, harness.Clusters, at(blog, "c"), cluster(argocd.InClusterServer, "")))
	same(t, reaches(shop) && reaches(blog), true)
}

func TestOnlyACreateThatWouldSucceedFindsANameTaken(t *testing.T) {
	w := newAppWorld(t)
	bo, upserting := w.member("bo", "admin", blog.Namespace()), blogsApp
	upserting.Upsert = true

	refusals := func(payloads ...string) string {
		var said strings.Builder

		for _, payload := range payloads {
			for _, request := range []appRequest{blogsApp, upserting} {
				err := bo.app(argocd.Upsert, request, payload)
				same(t, err == nil, false)
				fmt.Fprintf(&said, "%#v\n", err.Error())
			}
		}

		return said.String()
	}
	unsound := []string{
		`{}`, appTo(`"name":"nowhere"`), `{"spec":{"project":"shop"}}`, `{"metadata":{"labels":{"":""}},` + appPlain[1:],
		`{"metadata":{"resourceVersion":"1"},` + appPlain[1:], `{"spec":{"info":7,` + appPlain[len(`{"spec":{`):],
	}
	whileFree := refusals(unsound...)

	w.ok(w.app(argocd.Upsert, appRequest{}, appPlain))
	bo.refused(bo.app(argocd.Upsert, upserting, appPlain), http.StatusConflict, "not available")

	taken := strings.Repeat(`"application \"web\" cannot be created: that name is not available under this agent"`+"\n", 2)

	for _, change := range []func(){
		func() {},
		func() {
			w.Must(w.Patch(appKey, `{"metadata":{"finalizers":["example.com/held"]},"spec":{"project":"default"}}`))
		},
		func() { w.Must(w.Delete(appKey)) },
	} {
		change()

		before := w.Position
		same(t, refusals(unsound...), whileFree)
		same(t, refusals(appPlain), taken)
		same(t, w.Position, before)
	}
}
