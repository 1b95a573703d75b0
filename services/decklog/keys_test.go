package main

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/decklog/decklog/services/decklog/local/localtest"
)

const (
	secrets     = "/api/v1/namespaces/default/secrets"
	secretValue = "aHVudGVyMg=="
)

func (a api) createSecret(t *testing.T, name string) {
	t.Helper()
	body := `{"metadata":{"name":"` + name + `"},"data":{"password":"` + secretValue + `"}}`
	_, err := a.call(t.Context(), http.MethodPost, secrets, body, http.StatusCreated)
	check(t, err)
}

func (a api) expectSecrets(t *testing.T, count int) {
	t.Helper()
	list, err := a.call(t.Context(), http.MethodGet, secrets, "", http.StatusOK)
	check(t, err)
	if got := strings.Count(string(list), secretValue); got != count {
		t.Errorf("%d Secrets have their value, want %d", got, count)
	}
}

func (i installation) file(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(i.dir, name))
	check(t, err)
	return string(content)
}

// put replaces a file in one step.
func (i installation) put(t *testing.T, name, content string) {
	t.Helper()
	path := filepath.Join(i.dir, name)
	check(t, os.MkdirAll(i.dir, 0o700))
	check(t, errors.Join(os.WriteFile(path+".new", []byte(content), 0o600), os.Rename(path+".new", path)))
}

func TestTheKeyOfARunningUpIsRotatedUnderLoad(t *testing.T) {
	t.Parallel()
	site := newInstallation(t)
	up, client := site.up(t)
	client.createSecret(t, "before")
	checkpoint, old := saved(t, site.run(t, "checkpoint")), site.file(t, "seal.key")

	writes := client.startLoad(t)
	printed := site.run(t, "keys", "rotate")
	acknowledged, failures := writes.finish()
	check(t, errors.Join(failures...))
	client.createSecret(t, "after")
	printed += site.run(t, "keys", "status")
	up.stop()
	site.refuse(t, "`decklog up` must be running", "keys", "rotate")

	fresh := site.file(t, "seal.key")
	if printed += up.stderr.String(); len(fresh) != len(old) || fresh == old ||
		strings.Contains(printed, old[:32]) || strings.Contains(printed, fresh[:32]) {
		t.Errorf("seal.key was not replaced, or a key is in:\n%s", printed)
	}
	site.put(t, "seal.key", old)
	site.refuse(t, "lacks a key", "up")
	site.put(t, "seal.key", fresh)

	_, client = site.up(t)
	client.expectStored(t, acknowledged...)
	client.expectSecrets(t, 2)
	site.run(t, "verify", "--checkpoint", checkpoint)
}

func TestTheKeyIsRotatedAcrossMachinesWithoutAFailedWrite(t *testing.T) {
	t.Parallel()
	servers := []string{"DECKLOG_DATABASE_URL=" + localtest.Database(t), "DECKLOG_NATS_URL=" + localtest.NATS(t).URL}
	near, far := newInstallation(t, servers...), newInstallation(t, servers...)
	distribute := func() { far.put(t, "seal.key", near.file(t, "seal.key")) }
	near.run(t, "init")
	distribute()
	handler, health := far.worker(t, "handler")
	awaitReady(t, health)
	_, client := near.gateway(t)
	client.createSecret(t, "before")
	writes := client.startLoad(t)

	near.run(t, "keys", "add")
	near.refuse(t, "handler on ", "keys", "switch", "--wait", "0s")
	near.refuse(t, "keys switch", "keys", "retire")
	distribute()
	near.run(t, "keys", "switch")
	near.refuse(t, "keys reseal", "keys", "retire")
	near.run(t, "keys", "reseal")
	near.run(t, "keys", "retire")
	distribute()

	acknowledged, failures := writes.finish()
	check(t, errors.Join(failures...))
	handler.stop()
	far.worker(t, "handler")
	_, client = near.gateway(t)
	client.createSecret(t, "after")
	client.expectStored(t, acknowledged...)
	client.expectSecrets(t, 2)
}
