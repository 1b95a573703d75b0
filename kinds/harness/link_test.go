package harness_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/harness"
)

const url = "https://git.example/a.git"

func TestAMaskKeepsACredentialOnlyWhereItWent(t *testing.T) {
	w := newWorld(t)
	w.ok(create(w, harness.Repositories, at(shop, "r"), repository(url, "hunter2")))

	shown := get(w, harness.Repositories, at(shop, "r"))
	same(t, shown.Password+"|"+shown.Project, harness.Mask+"|")

	shown.Name = "renamed"
	w.ok(update(w, harness.Repositories, at(shop, "r"), shown))
	same(t, sharedRepositories.RepositoryFor(w, "shop", url).Password, "hunter2")

	proxied := shown
	proxied.Proxy = "https://proxy.example"
	w.refused(update(w, harness.Repositories, at(shop, "r"), proxied), 400, "must be sent again")
	w.refused(update(w, harness.Repositories, at(shop, "r"), repository("https://b.example/a", harness.Mask)), 400, "sent again")
	w.refused(create(w, harness.Repositories, at(blog, "r"), shown), 400, "no stored value")

	w.ok(update(w, harness.Repositories, at(shop, "r"), repository("https://b.example/a", "new")))
	same(t, len(sharedRepositories.Repositories(w.reader())), 1)

	for _, event := range w.Log {
		if !event.Sealed && bytes.Contains(event.Body, []byte("hunter2")) {
			t.Errorf("%v is not sealed", event.Key)
		}
	}
}

func TestAClusterComesBackAsItWasSent(t *testing.T) {
	w := newWorld(t)

	sent := cluster("https://prod.example/", "token")
	sent.Cluster.Namespaces = []string{"", "", "a", "b"}
	sent.Cluster.Config.TLS = harness.TLSConfig{CAData: "Y2E=", KeyData: "a2V5"}
	sent.Cluster.Config.Exec = &message.ExecProviderConfig{Args: []string{"", "x"}, Env: map[string]string{"KEY": "k"}}
	w.ok(create(w, harness.Clusters, at(account, "c"), sent))
	w.ok(update(w, harness.Clusters, at(account, "c"), get(w, harness.Clusters, at(account, "c"))))

	shown := get(w, harness.Clusters, at(account, "c"))
	config := shown.Cluster.Config
	same(t, shown.Cluster.Server+"|"+shown.Cluster.Name, "https://prod.example/|")
	same(t, strings.Join(append(shown.Cluster.Namespaces, config.Exec.Args...), ","), "a,b,x")
	same(t, config.TLS, harness.TLSConfig{CAData: "Y2E=", KeyData: harness.Mask})
	same(t, config.BearerToken+config.Exec.Env["KEY"], harness.Mask+harness.Mask)

	store := argocd.Store{Namespace: sharedNamespace, Type: argocd.ClusterSecret}
	stored, _ := store.ClusterIn(store.SecretFor(w, "", "https://prod.example"))
	same(t, stored.Config.BearerToken+string(stored.Config.TLSClientConfig.KeyData)+stored.Config.ExecProviderConfig.Env["KEY"], "tokenkeyk")

	shown.Cluster.Server = "https://other.example"
	w.refused(update(w, harness.Clusters, at(account, "c"), shown), 400, "must be sent again")
	w.ok(update(w, harness.Clusters, at(account, "c"), cluster("https://other.example", "t")))
	same(t, store.SecretFor(w, "", "https://prod.example"), nil)
}

func TestCredentialsAreLentDownwardsOnly(t *testing.T) {
	w := newWorld(t)
	password := func(argoProject string) string { return sharedRepositories.RepositoryFor(w, argoProject, url).Password }

	w.ok(create(w, harness.Repositories, at(shop, "r"), repository(url, "shop's")))
	same(t, password("shop")+"|"+password("blog"), "shop's|")

	w.ok(create(w, harness.Repositories, at(web, "r"), repository(url, "web's")))
	same(t, password("blog")+"|"+password("default"), "web's|")

	w.ok(create(w, harness.Repositories, at(account, "r"), repository(url, "everyone's")))
	same(t, password("shop")+"|"+password("default"), "shop's|everyone's")

	w.deploy("blog", url, "https://a")
	w.refused(remove(w, harness.Repositories, at(web, "r"), false), 400, "in use by 1 applications")
	w.ok(remove(w, harness.Repositories, at(account, "r"), false))
	w.ok(remove(w, harness.Repositories, at(web, "r"), true))
}

func TestAClusterInUseIsDeletedOnlyByForce(t *testing.T) {
	w := newWorld(t)
	w.ok(create(w, harness.Clusters, at(account, "c"), cluster("https://a.example", "t")))
	w.refused(create(w, harness.Clusters, at(account, "c"), cluster("https://a.example", "u")), 409, "upsert")
	w.ok(upsert(w, harness.Clusters, at(account, "c"), cluster("https://a.example", "u")))
	w.deploy("shop", url, "https://a.example")

	w.refused(remove(w, harness.Clusters, at(account, "c"), false), 400, "in use by 1 applications")
	w.ok(remove(w, harness.Clusters, at(account, "c"), true))
	w.refused(look(w, harness.Clusters, at(account, "c")), 404, "not found")
}

func TestTheIdentifierOutlastsOtherDialectsWritesAndNotTheSecret(t *testing.T) {
	w := newWorld(t)
	w.ok(create(w, harness.Repositories, at(account, "r"), repository(url, "p")))

	key := sharedRepositories.SecretFor(w, "", url).Key
	declared := `{metadata: {name: ` + key.Name + `, labels: {argocd.argoproj.io/secret-type: repository}},
		stringData: {url: "` + url + `", name: declared}}`
	declared = strings.ReplaceAll(declared, "\t", " ")

	w.Must(w.Replace(key, declared))
	same(t, get(w, harness.Repositories, at(account, "r")).Name, "declared")

	w.Must(w.Delete(key))
	w.Must(w.Create("secrets", sharedNamespace, declared))
	w.refused(look(w, harness.Repositories, at(account, "r")), 404, "not found")

	w.refused(create(w, harness.Repositories, at(account, "r"), repository(url, "p")), 409, "another repository")
	w.ok(upsert(w, harness.Repositories, at(account, "r"), repository(url, "p")))

	w.Must(w.Delete(key))
	w.Collect()
	same(t, w.Get(events.Key{Resource: "repositories." + harness.Group, Namespace: sharedNamespace, Name: "acct--r"}), nil)
}
