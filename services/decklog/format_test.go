package main

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/events/backup"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/services/decklog/credentials"
	"github.com/decklog/decklog/services/decklog/local/localtest"
)

// Each folder here is a database as some version left it, under a key that guards nothing. None is ever changed.
const formats = "testdata/formats"

const (
	controllers = "/api/v1/namespaces/default/replicationcontrollers"
	rolloutLog  = controllers + "/web-1/artifacts/log"
	leases      = "/apis/coordination.k8s.io/v1/namespaces/default/leases"

	// deltasSince is the first schema whose fixture has deltas and expired bodies.
	deltasSince = 11
)

// largeObject is a ConfigMap or a Secret whose changes are stored as deltas.
func largeObject(value string) string {
	return fmt.Sprintf(`{"metadata":{"name":"large"},"data":{"k":%q,"padding":%q}}`, value, strings.Repeat("ahoy", 500))
}

var addFormat = flag.Bool("add-format", false, "add a fixture of today's stored format to "+formats)

func TestAddFormat(t *testing.T) {
	if !*addFormat {
		t.Skip("it writes a fixture, and runs only with -add-format")
	}
	database := localtest.Database(t)
	site := newInstallation(t, "DECKLOG_DATABASE_URL="+database)
	first, client := site.up(t)

	// A Lease is put back in time, so that its bodies expire at the next start. That takes a new ledger.
	client.must(t, http.StatusCreated, http.MethodPost, leases, `{"metadata":{"name":"leader"}}`)
	client.must(t, http.StatusOK, http.MethodDelete, leases+"/leader", "")
	first.stop()
	execute(t, database, `update events set time = time - interval '2 hours'; truncate ledger, ledger_leaves`)
	_, client = site.up(t)

	for _, collection := range []string{configMaps, secrets} {
		client.must(t, http.StatusCreated, http.MethodPost, collection, largeObject("Zmlyc3Qh"))
		client.must(t, http.StatusOK, http.MethodPut, collection+"/large", largeObject("bGF0ZXIh"))
	}
	client.put(t, http.StatusCreated, "plain", "to be erased")
	client.put(t, http.StatusOK, "plain", "ahoy")
	client.must(t, http.StatusCreated, http.MethodPost, secrets,
		`{"metadata":{"name":"sealed"},"stringData":{"k":"to be erased"}}`)
	client.must(t, http.StatusOK, http.MethodPut, secrets+"/sealed", `{"metadata":{"name":"sealed"},"stringData":{"k":"ahoy"}}`)
	site.run(t, "erase", "configmap/plain", "--yes")
	site.run(t, "erase", "secret/sealed", "--yes")
	rollout := client.must(t, http.StatusCreated, http.MethodPost, controllers, `{"metadata":{"name":"web-1"},"spec":{
		"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"name":"web","image":"web"}]}}}}`)
	client.must(t, http.StatusOK, http.MethodPost, rolloutLog+"?offset=0&uid="+rollout.Get("metadata.uid").Str, `"rolled out"`)
	site.feed(t, "a throwaway password", "user", "add", "deployer", "--password-stdin").expect(0)

	dir := filepath.Join(formats, fmt.Sprintf("schema-%d", log.SchemaVersion()))
	check(t, os.MkdirAll(formats, 0o750))
	check(t, os.Mkdir(dir, 0o750))
	check(t, os.WriteFile(filepath.Join(dir, "checkpoint"), []byte(site.run(t, "checkpoint")), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "ledger.pub"), []byte(site.run(t, "checkpoint", "--print-key")), 0o600))
	site.run(t, "backup", "--with-keys", filepath.Join(dir, "backup"))
}

func TestEveryStoredFormatOpensWholeAndVerifies(t *testing.T) {
	t.Parallel()
	fixtures, err := os.ReadDir(formats)
	if check(t, err); len(fixtures) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, fixture := range fixtures {
		t.Run(fixture.Name(), func(t *testing.T) {
			t.Parallel()
			dir := filepath.Join(formats, fixture.Name())
			site, schema := installAsItWas(t, filepath.Join(dir, "backup"))
			_, client := site.up(t)

			expectPrinted(t, site.run(t, "verify",
				"--checkpoint", filepath.Join(dir, "checkpoint"), "--public-key", filepath.Join(dir, "ledger.pub")),
				"Erased bodies: 2,", "The read model agrees", "are those of your checkpoint")
			expectPrinted(t, client.must(t, http.StatusOK, http.MethodGet, configMaps+"/plain", "").Raw, `"k":"ahoy"`)
			expectPrinted(t, client.must(t, http.StatusOK, http.MethodGet, secrets+"/sealed", "").Raw, `"k":"YWhveQ=="`)
			expectPrinted(t, client.must(t, http.StatusOK, http.MethodGet, rolloutLog, "").Raw, "rolled out")
			if schema >= deltasSince {
				expectPrinted(t, site.run(t, "verify"), "Expired bodies: 2,")
				for _, collection := range []string{configMaps, secrets} {
					expectPrinted(t, client.must(t, http.StatusOK, http.MethodGet, collection+"/large", "").Raw, `"k":"bGF0ZXIh"`)
				}
			}
			site.expectLogin(t, "deployer", "a throwaway password", true)
			site.run(t, "rebuild")
		})
	}
}

// installAsItWas loads a fixture and does not recover it, so that `up` meets it as it would after an upgrade.
func installAsItWas(t *testing.T, name string) (_ installation, schema int) {
	t.Helper()
	database := localtest.Database(t)
	site := newInstallation(t, "DECKLOG_DATABASE_URL="+database)
	dir := credentials.Dir(site.dir)

	header, key, err := checkBackup(name, dir)
	check(t, err)
	check(t, dir.Create())
	check(t, dir.Adopt(header.Files))
	check(t, readBackup(name, func(file *backup.File) error { return file.Load(t.Context(), database, key) }))
	execute(t, database, `update residence set held_at = null, written_by = pg_current_xact_id()::xid`)

	connection, err := pgx.Connect(t.Context(), database)
	check(t, err)
	defer connection.Close(t.Context())
	rows, _ := connection.Query(t.Context(), `select distinct encoding from events`)
	encodings, err := pgx.CollectRows(rows, pgx.RowTo[string])
	check(t, err)
	wanted := []string{"snappy", "snappy+sealed", "erased", "erased+sealed"}
	if header.Schema >= deltasSince {
		wanted = append(wanted, "delta", "delta+sealed", "expired")
	}
	for _, encoding := range wanted {
		if !slices.Contains(encodings, encoding) {
			t.Errorf("the fixture has no body that is %s", encoding)
		}
	}
	return site, header.Schema
}
