package changes_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/decklog/decklog/services/servicetest"
)

func (c client) expectNone(forbidden string, questions ...string) {
	c.t.Helper()

	for _, question := range questions {
		if body := c.Do(c.t, "GET /history/v1/"+question, "").Body; strings.Contains(body, forbidden) {
			c.t.Errorf("%s shows %s: %.900s", question, forbidden, body)
		}
	}
}

func TestHistoryTakesBothVerbsInThatProject(t *testing.T) {
	admin := serve(t)
	admin.create("/api/v1/namespaces", servicetest.Named("shop"))
	admin.role("historian", "history", "*")

	members := map[string]client{}
	for _, role := range []string{"admin", "edit", "historian"} {
		members[role] = admin.user("an-"+role, 3600)
		admin.grant(role, "an-"+role)
	}

	from := admin.head()
	admin.create(shop+"/configmaps", holding("a", "1"))
	admin.create(shop+"/secrets", servicetest.Named("a"))
	admin.create(configMaps, holding("a", "1"))

	for _, question := range []string{"log?", "log?kind=cm&", "blame?kind=cm&name=a&", "diff?from=" + from + "&", "names?kind=cm&"} {
		members["admin"].ask(question + "namespace=shop")
		members["admin"].refused(http.StatusForbidden, question+"namespace=default", "cannot")
		members["edit"].refused(http.StatusForbidden, question+"namespace=shop", "history")
		members["historian"].refused(http.StatusForbidden, question+"namespace=shop", "cannot")
	}

	for _, question := range []string{"log", "log?kind=cm", "log?kind=users&namespace=shop", "log?kind=ns&name=default&namespace=shop"} {
		members["admin"].refused(http.StatusForbidden, question, "cannot")
	}

	members["admin"].expect("log?namespace=shop&since="+from, "resource", "configmaps")
	members["admin"].expect("diff?namespace=shop&from="+from, "resource", "configmaps")

	if answer := members["admin"].ask("log?namespace=shop"); !strings.Contains(pick(answer, "warning"), "secrets") {
		t.Errorf("nothing says that Secrets are left out: %s", answer)
	}
}

func TestAMemberSeesNothingFromBeforeItsAccess(t *testing.T) {
	admin := serve(t)
	alice := admin.user("alice", 3600)

	admin.create("/api/v1/namespaces", servicetest.Named("shop"))
	admin.grant("admin", "alice")
	earlier := admin.create(shop+"/configmaps", holding("a", "bygone"))
	admin.create(shop+"/configmaps", holding("gone", "bygone"))
	admin.remove(shop)

	admin.create("/api/v1/namespaces", servicetest.Named("shop"))
	replaced := admin.create(shop+"/configmaps", holding("a", "bygone"), "Decklog-Reason: bygone")
	admin.patch(shop+"/configmaps/a", `{"data":{"k":"found","old":"found"},"metadata":{"labels":{"l":"found"}}}`, "Decklog-Reason: bygone")
	granted := admin.grant("admin", "alice")
	since := admin.patch(shop+"/configmaps/a", holding("a", "new"))

	const a = "kind=cm&namespace=shop&name=a"

	alice.expect("log?"+a, "position "+firstChange, since+" data.k found new")
	alice.expect("log?namespace=shop&tail=100", "position", since)
	alice.expect("blame?"+a, "path setBy.position", "metadata.labels.l", "data.k "+since, "data.old")
	alice.expect("diff?namespace=shop&from="+granted, firstChange, "data.k found new")
	alice.expectNone("bygone", "log?"+a, "log?namespace=shop&causes=true", "blame?"+a, "log?namespace=shop&until="+replaced)
	alice.expectNone("deleted", "blame?kind=cm&namespace=shop&name=gone")

	for _, moment := range []string{earlier, replaced} {
		alice.refused(http.StatusForbidden, "blame?"+a+"&at="+moment, "position "+granted)
		alice.refused(http.StatusForbidden, "diff?"+a+"&from="+moment, "position "+granted)
		alice.refused(http.StatusForbidden, "diff?namespace=shop&from="+moment, "position "+granted)
	}

	admin.expect("log?"+a+"&type=Created", "position", earlier, replaced)
}

func TestARefusalNamesAMomentThatWorks(t *testing.T) {
	alice := serve(t).user("alice", 3600)
	alice.create("/apis/project.openshift.io/v1/projectrequests", servicetest.Named("shop"))

	words := strings.Fields(alice.Expect(t, http.StatusForbidden, "GET /history/v1/diff?namespace=shop&from=1h", "").Get("message"))
	alice.ask("diff?namespace=shop&from=" + words[len(words)-1])
}

func TestACauseIsShownOnlyToWhoMaySeeIt(t *testing.T) {
	admin := serve(t)
	alice := admin.user("alice", 3600)
	admin.create("/api/v1/namespaces", servicetest.Named("shop"))
	admin.grant("admin", "alice")

	own := func(collection, kind, owner, name string) {
		admin.create(shop+"/configmaps", fmt.Sprintf(`{"metadata":{"name":%q,"ownerReferences":[{"apiVersion":"v1","kind":%q,"name":%q,"uid":%q}]}}`,
			name, kind, owner, admin.Do(t, "GET "+shop+collection+"/"+owner, "").Get("metadata.uid")))
	}

	admin.create(shop+"/secrets", servicetest.Named("root"))
	own("/secrets", "Secret", "root", "child")
	own("/configmaps", "ConfigMap", "child", "grandchild")
	admin.Expect(t, http.StatusOK, "DELETE "+shop+"/secrets/root", "", "Decklog-Reason: leaked")
	admin.awaitRemoval(shop + "/configmaps/grandchild")

	const question = "log?kind=cm&namespace=shop&name=grandchild&type=Deleted&causes=true"

	admin.expect(question, "causes.#.name causes.1.reason", `["child","root"] leaked`)
	alice.expect(question, "causes.#.name", `["child"]`)
}

func TestNotEvenTheAdministratorIsShownASecretValueOrAHiddenKind(t *testing.T) {
	admin := serve(t)

	const secrets = "/api/v1/namespaces/default/secrets"

	secret := func(value string) string {
		return fmt.Sprintf(`{"metadata":{"name":"s","annotations":{"kubectl.kubernetes.io/last-applied-configuration":%q,`+
			`"copy":%[1]q,"kubernetes.io/change-cause":%[1]q}},"stringData":{"password":%[1]q}}`, value)
	}

	from := admin.create(secrets, secret("hunter1"))
	at := admin.patch(secrets+"/s", secret("hunter2"))
	admin.remove(secrets + "/s")

	const s = "kind=secret&namespace=default&name=s"

	questions := []string{"log?" + s, "log?status=true&causes=true", "blame?" + s + "&at=" + at, "diff?from=0&to=" + at, "diff?" + s + "&from=" + from}
	admin.expectNone("hunter", questions...)
	admin.expectNone(base64.StdEncoding.EncodeToString([]byte("hunter")), questions...)
	admin.expect("log?"+s+"&field=data", "sealed changes.0.op "+firstChange,
		"true added data.password", "true changed data.password", "true removed data.password")

	for _, kind := range admin.Store.Registry().BuiltIn() {
		if kind.Hidden {
			admin.expectNone(kind.Resource(), "log", "diff?from=0", "names")
			admin.refused(http.StatusNotFound, "log?kind="+kind.Resource(), "no kind")
		}
	}
}

func TestASlowFollowerIsNotSentAProjectThatCameBetweenTwoOfItsOwn(t *testing.T) {
	admin := serve(t)
	alice := admin.user("alice", 3600)
	admin.create("/api/v1/namespaces", servicetest.Named("shop"))
	admin.grant("admin", "alice")

	// More than the connection holds, so that the gateway waits for the client while the project changes hands.
	for i := range 6 {
		admin.create(shop+"/configmaps", holding(fmt.Sprint("big", i), strings.Repeat("x", 1_000_000)))
	}

	slow := alice.follow("kind=cm&namespace=shop&type=Created")

	admin.remove(shop)
	admin.create("/api/v1/namespaces", servicetest.Named("shop"))
	admin.create(shop+"/configmaps", servicetest.Named("theirs"))
	admin.remove(shop)
	admin.create("/api/v1/namespaces", servicetest.Named("shop"))
	admin.grant("admin", "alice")
	admin.create(shop+"/configmaps", servicetest.Named("hers"))

	for name := ""; name != "hers"; {
		line, err := slow.lines.ReadString('\n')
		if servicetest.Check(t, err); pick(line, "error.code") == "403" {
			break
		}

		if name = pick(line, "name"); name == "theirs" {
			t.Fatalf("she was sent %s", line)
		}
	}
}

func TestAFollowEndsWithEitherVerbItsTokenOrTheGateway(t *testing.T) {
	admin := serve(t)
	admin.create("/api/v1/namespaces", servicetest.Named("shop"))
	admin.role("historian", "history", "configmaps")

	followers := map[string]follower{}

	for _, name := range []string{"unread", "unhistoried", "deleted"} {
		member := admin.user(name, 3600)
		admin.grant("view", name)
		admin.grant("historian", name)
		followers[name] = member.follow("kind=cm&namespace=shop")
	}

	admin.create(shop+"/configmaps", holding("a", "1"))
	lasting := admin.follow("kind=cm&namespace=shop&name=a")
	lasting.expect("type", "Created")

	for _, member := range followers {
		member.expect("name", "a")
	}

	admin.remove(shopPolicy + "/rolebindings/view-unread")
	admin.remove(shopPolicy + "/rolebindings/historian-unhistoried")
	admin.remove("/apis/user.openshift.io/v1/users/deleted")
	admin.create(shop+"/configmaps", holding("b", "1"))
	admin.patch(shop+"/configmaps/a", holding("a", "2"))

	followers["unread"].expectEnd("403")
	followers["unhistoried"].expectEnd("403")
	followers["deleted"].expectEnd("401")
	lasting.expect(firstChange, "data.k 1 2")

	admin.grant("admin", "brief")
	admin.user("brief", 3).follow("namespace=shop&tail=0").expectEnd("401")

	admin.Stop()
	lasting.expectEnd("503")
}
