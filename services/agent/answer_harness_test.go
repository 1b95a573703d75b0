package agent_test

import (
	"fmt"
	"testing"
	"time"
)

func TestHarnessRoutesAskTheirAgent(t *testing.T) {
	l := newLoop(t)
	first := l.git.Commit(map[string]string{"shop/map.yaml": configMap("shop", "one"), "shop/secret.yaml": secret})

	const (
		account, agents = "?accountIdentifier=acct", "/gitops/api/v1/agents"
		scope           = account + "&orgIdentifier=web&projectIdentifier=shop"
		all, one        = agents + "/account.main/applications", agents + "/account.main/applications/shop"
		repositories    = agents + "/account.main/repositories"
		stored          = argoAPI + "harness-acct--main/applications/shop"
	)

	l.call(200, "POST /ng/api/organizations"+account, `{"organization":{"identifier":"web","name":"Web"}}`)

	for _, project := range []string{"shop", "blog"} {
		l.call(200, "POST /ng/api/projects"+account+"&orgIdentifier=web",
			fmt.Sprintf(`{"project":{"orgIdentifier":"web","identifier":%q,"name":%[1]q}}`, project))
	}

	l.call(200, "POST "+agents, `{"accountIdentifier":"acct","identifier":"main","name":"main"}`)
	l.call(200, "GET "+agents+"/main"+account, "", "health.connectionStatus", "DISCONNECTED")

	l.startFor("harness-acct--main", time.Hour)
	l.await(agents+"/main"+account, "health.harnessGitopsAgent.status", "HEALTHY", `health.[connectionStatus].#(=="CONNECTED")`, "CONNECTED")

	l.call(400, "POST "+repositories+scope+"&identifier=bad", `{"repo":{"repo":"http://127.0.0.1:1/none.git"}}`, "message", "connectivity")
	l.call(200, "POST "+repositories+scope+"&identifier=git", fmt.Sprintf(`{"repo":{"repo":%q}}`, l.git.URL))
	l.await(repositories+"/git"+scope, "repository.connectionState.status", "Successful")

	create := func(path string) string {
		return `{"validate":true,"application":` + applicationOf("shop", l.git.URL, path, `"revisionHistoryLimit":1`) + "}"
	}

	l.call(400, "POST "+all+scope, create("missing"), "message", "Unable to generate manifests in missing")
	l.call(200, "POST "+all+scope+"&skipRepoValidation=true", create("missing"))
	l.call(200, "PUT "+one+scope, create("shop"))
	l.call(200, "GET "+one+scope+"&query.refresh=normal", "", "stale", "", "app.status.sync.revision", first)

	l.call(400, "POST "+one+"/sync"+scope, `{"revision":"nope"}`, "code", "9")
	l.call(200, "POST "+one+"/sync"+scope, `{}`, "app.operation.sync.revision", first)
	l.await(stored, "operation", "", "status.history.#.id", "[0]")

	l.call(200, "GET "+one+"/resource-tree"+scope, "", "nodes.#.resourceRef.name", `["shop","login"]`, "nodes.0.createdAt", "seconds")
	l.call(200, "GET "+one+"/managed-resources"+scope+"&query.kind=Secret", "", "items.#.name", `["login"]`)
	l.call(200, "GET "+one+"/manifests"+scope, "", "manifests.#", "2")
	l.call(404, "GET "+one+"/manifests"+account+"&orgIdentifier=web&projectIdentifier=blog", "")

	l.git.Commit(map[string]string{"shop/map.yaml": configMap("shop", "two")})
	l.call(200, "POST "+one+"/sync"+scope, `{}`)
	l.await(stored, "operation", "", "status.history.#.id", "[1]")

	l.call(200, "GET "+one+"/history"+scope, "", "items.#.id", `["1","0"]`)
	l.call(200, "POST "+one+"/rollback"+scope, `{"id":"0"}`, "app.operation.sync.revision", first)
	l.await(configMaps+"shop", "data.value", "one")
}
