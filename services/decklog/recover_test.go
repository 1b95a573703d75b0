package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/decklog/decklog/services/decklog/local/localtest"
)

const clusterBindings = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"

func (a api) must(t *testing.T, want int, method, path, body string) gjson.Result {
	t.Helper()
	answer, err := a.call(t.Context(), method, path, body, want)
	check(t, err)
	return gjson.ParseBytes(answer)
}

// put creates or replaces a ConfigMap, and returns its version.
func (a api) put(t *testing.T, want int, name, value string) int64 {
	t.Helper()
	method, path := http.MethodPut, configMaps+"/"+name
	if want == http.StatusCreated {
		method, path = http.MethodPost, configMaps
	}
	body := fmt.Sprintf(`{"metadata":{"name":%q},"data":{"k":%q}}`, name, value)
	return a.must(t, want, method, path, body).Get("metadata.resourceVersion").Int()
}

func (i installation) backUp(t *testing.T, flags ...string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "saved.backup")
	i.run(t, append([]string{"backup", file}, flags...)...)
	return file
}

func expectPrinted(t *testing.T, printed string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(printed, text) {
			t.Errorf("%q is not in:\n%s", text, printed)
		}
	}
}

func execute(t *testing.T, url, statements string) {
	t.Helper()
	connection, err := pgx.Connect(t.Context(), url)
	check(t, err)
	defer connection.Close(t.Context())
	_, err = connection.Exec(t.Context(), localtest.Unguarded(statements))
	check(t, err)
}

// inform starts an informer as a controller would, and returns a wait for it to hold exactly some ConfigMaps.
func (i installation) inform(t *testing.T) (await func(names ...string)) {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(i.dir, "admin.kubeconfig"))
	check(t, err)
	client, err := corev1client.NewForConfig(config)
	check(t, err)
	source := cache.NewListWatchFromClient(client.RESTClient(), "configmaps", "default", fields.Everything())
	informer := cache.NewSharedInformer(source, &corev1.ConfigMap{}, 0)
	go informer.RunWithContext(t.Context())

	return func(names ...string) {
		t.Helper()
		eventually(t, func() error {
			keys := slices.Sorted(slices.Values(informer.GetStore().ListKeys()))
			held := strings.ReplaceAll(strings.Join(keys, " "), "default/", "")
			if held != strings.Join(names, " ") {
				return fmt.Errorf("the informer holds %q, want %q", held, names)
			}
			return nil
		})
	}
}

func TestRecoveryDealsWithWhatWasRevokedAndErasedSince(t *testing.T) {
	t.Parallel()
	site := newInstallation(t)
	up, client := site.up(t)
	site.feed(t, "first password", "user", "add", "deployer", "--password-stdin").expect(0)
	token, oldAdmin := site.newToken(t, "--user", "deployer"), site.credential(t, "admin.token")
	client.put(t, http.StatusCreated, "mended", "hunter2")
	client.put(t, http.StatusOK, "mended", "clean")
	client.put(t, http.StatusCreated, "leaking", "hunter3")
	early, oldKey := saved(t, site.run(t, "checkpoint")), saved(t, site.run(t, "checkpoint", "--print-key"))
	file := site.backUp(t)

	site.run(t, "token", "revoke", token)
	client.must(t, http.StatusOK, http.MethodDelete, clusterBindings+"/self-provisioners", "")
	client.put(t, http.StatusOK, "leaking", "clean")
	site.run(t, "erase", "configmap/mended", "--yes")
	site.run(t, "erase", "configmap/leaking", "--yes")
	late, export := saved(t, site.run(t, "checkpoint")), saved(t, site.run(t, "replay"))

	site.refuse(t, "stop `decklog up` first", "recover", "--from", file)
	up.stop()
	site.refuse(t, "already holds a log", "recover", "--from", file)
	check(t, os.RemoveAll(filepath.Join(site.dir, postgresDir)))
	site.refuse(t, "witness.json has seen", "up")

	// This attempt ends after the load, as an interrupted one might.
	site.refuse(t, "line 1 is not an event", "recover", "--from", file, "--export", late)
	site.refuse(t, "`decklog recover` has not finished", "up")
	expectPrinted(t, site.run(t, "recover", "--from", file, "--export", export),
		"Erased again: the past versions of configmaps/default/mended", "it:\n      configmaps/default/leaking\n",
		"Deleted clusterrolebindings.rbac.authorization.k8s.io/self-provisioners, by admin", "passwd`:\n      deployer\n")
	expectPrinted(t, site.run(t, "recover", "--from", file), "Nothing was changed")

	site.up(t)
	site.expectHolder(t, token, "")
	site.expectHolder(t, oldAdmin, "")
	site.expectLogin(t, "admin", site.credential(t, "admin.password"), true)
	site.expectLogin(t, "deployer", "first password", false)
	site.feed(t, "second password", "user", "passwd", "deployer", "--password-stdin").expect(0)
	site.expectLogin(t, "deployer", "second password", true)
	recovered := site.run(t, "replay")
	if strings.Contains(recovered, "hunter2") || strings.Count(recovered, `"kind":"Recovery"`) != 1 {
		t.Errorf("the log has what was erased, or not one recovery:\n%s", recovered)
	}

	expectPrinted(t, site.run(t, "verify", "--checkpoint", early), "records a recovery", "are those of your checkpoint")
	site.start(t, "verify", "--checkpoint", late).expect(1, "are lost: at ")
	site.start(t, "verify", "--public-key", oldKey).expect(1, "ended with the recovery")
	site.run(t, "verify", "--checkpoint", late, "--file", export, "--public-key", oldKey)
}

func TestABackupFromBeforeARotationIsRecoveredUnderTodaysKey(t *testing.T) {
	t.Parallel()
	const secrets = "/api/v1/namespaces/default/secrets"
	site := newInstallation(t, "DECKLOG_DATABASE_URL="+localtest.Database(t))
	up, client := site.up(t)
	client.must(t, http.StatusCreated, http.MethodPost, secrets, `{"metadata":{"name":"kept"},"data":{"k":"dg=="}}`)
	file, former := site.backUp(t), site.credential(t, "seal.key")
	site.run(t, "keys", "rotate")
	up.stop()

	site.environment = site.with("DECKLOG_DATABASE_URL=" + localtest.Database(t))
	site.refuse(t, "retired-FINGERPRINT.key", "recover", "--from", file)
	current := site.credential(t, "seal.key")
	check(t, os.WriteFile(filepath.Join(site.dir, "seal.key"), []byte(former+"\n"+current+"\n"), 0o600))
	expectPrinted(t, site.run(t, "recover", "--from", file), "decklog keys rotate")

	_, client = site.up(t)
	if site.run(t, "keys", "rotate"); site.credential(t, "seal.key") != current {
		t.Error("seal.key is not left with today's key")
	}
	if got := client.must(t, http.StatusOK, http.MethodGet, secrets+"/kept", ""); got.Get("data.k").Str != "dg==" {
		t.Errorf("got %s", got.Raw)
	}
	site.run(t, "verify")
}

func TestNoVersionIsUsedAgainAndInformersRelist(t *testing.T) {
	t.Parallel()
	site := newInstallation(t, "DECKLOG_DATABASE_URL="+localtest.Database(t))
	up, client := site.up(t)
	backedUp := client.put(t, http.StatusCreated, "kept", "v")
	file := site.backUp(t)
	client.put(t, http.StatusCreated, "lost", "v")
	await := site.inform(t)

	// The second round recovers the same backup again, and so loses the first recovery too.
	for round, held := range []string{"lost", "round-0"} {
		await("kept", held)
		page := client.must(t, http.StatusOK, http.MethodGet, configMaps+"?limit=1", "")
		seen := page.Get("metadata.resourceVersion").Int()
		up.stop()

		site.environment = site.with("DECKLOG_DATABASE_URL=" + localtest.Database(t))
		site.run(t, "recover", "--from", file, "--keep-credentials")
		up, client = site.up(t, "--listen", strings.TrimPrefix(client.server, "https://"))

		if version := client.put(t, http.StatusCreated, fmt.Sprint("round-", round), "v"); version <= seen {
			t.Errorf("version %d follows %d", version, seen)
		}
		for _, path := range []string{
			configMaps + "?limit=1&continue=" + page.Get("metadata.continue").Str,
			fmt.Sprint(configMaps, "?resourceVersionMatch=Exact&resourceVersion=", seen),
			fmt.Sprint("/at/", seen, configMaps),
			fmt.Sprint(eventsPath, "?after=", seen),
		} {
			client.must(t, http.StatusGone, http.MethodGet, path, "")
		}
		for _, from := range []int64{seen, backedUp} {
			event := client.must(t, http.StatusOK, http.MethodGet, fmt.Sprint(configMaps, "?watch=1&resourceVersion=", from), "")
			if event.Get("object.code").Int() != http.StatusGone {
				t.Errorf("a watch from %d began with %s", from, event.Raw)
			}
		}
		client.must(t, http.StatusOK, http.MethodGet, fmt.Sprint("/at/", backedUp, configMaps, "/kept"), "")
	}
	await("kept", "round-1")
	site.run(t, "verify")
}

func TestServicesRefuseADatabaseThatWasPutBack(t *testing.T) {
	t.Parallel()
	for name, statements := range map[string]string{
		"as from a dump": `create temporary table dumped as table residence;
			delete from residence; insert into residence table dumped`,
		"as from Postgres's files": `delete from events where position > $1; truncate state_generations, ledger, ledger_leaves`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			database := localtest.Database(t)
			site := newInstallation(t, "DECKLOG_DATABASE_URL="+database, "DECKLOG_NATS_URL="+localtest.NATS(t).URL)
			site.run(t, "init")
			site.worker(t, "handler")
			_, client := site.gateway(t)
			kept := client.put(t, http.StatusCreated, "kept", "v")
			last := client.put(t, http.StatusCreated, "last", "v")

			execute(t, database, strings.ReplaceAll(statements, "$1", strconv.FormatInt(kept, 10)))
			expectPrinted(t, client.must(t, http.StatusServiceUnavailable, http.MethodPost, configMaps, "{}").Raw, "decklog recover")
			site.refuse(t, "decklog recover", "projector")

			// The processes that were running all along take up the recovered log.
			site.run(t, "recover", "--in-place", "--keep-credentials")
			if version := client.put(t, http.StatusCreated, "next", "v"); version <= last {
				t.Errorf("version %d follows %d", version, last)
			}
			site.run(t, "verify")
		})
	}
}

func TestServicesRefuseADatabaseThatIsNewer(t *testing.T) {
	t.Parallel()
	database := localtest.Database(t)
	site := newInstallation(t, "DECKLOG_DATABASE_URL="+database)
	up, client := site.up(t)

	execute(t, database, `insert into goose_db_version (version_id, is_applied) values (1000, true)`)
	expectPrinted(t, client.must(t, http.StatusServiceUnavailable, http.MethodGet, configMaps, "").Raw, "upgrade decklog")
	client.awaitReadiness(t, http.StatusServiceUnavailable)
	up.stop()
	site.refuse(t, "upgrade decklog", "up")
}
