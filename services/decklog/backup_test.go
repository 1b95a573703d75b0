package main

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/decklog/decklog/events/seal"
	"github.com/decklog/decklog/services/decklog/local/localtest"
)

func TestABackupUnderLoadHasWhatWasAcknowledgedBeforeIt(t *testing.T) {
	t.Parallel()
	site := newInstallation(t, "DECKLOG_DATABASE_URL="+localtest.Database(t))
	_, client := site.up(t)
	load := client.startLoad(t)
	load.mutex.Lock()
	acknowledged := slices.Clone(load.acknowledged)
	load.mutex.Unlock()
	file := site.backUp(t, "--with-keys")
	if _, failures := load.finish(); len(failures) > 0 {
		t.Errorf("writes failed beside the backup: %v", failures)
	}

	elsewhere := newInstallation(t, "DECKLOG_DATABASE_URL="+localtest.Database(t))
	expectPrinted(t, elsewhere.run(t, "recover", "--from", file), "no witness.json or --export")
	_, client = elsewhere.up(t)
	client.expectStored(t, acknowledged...)
	elsewhere.run(t, "verify")
	if elsewhere.credential(t, "ca.crt") != site.credential(t, "ca.crt") {
		t.Error("clients would have to trust another authority")
	}
}

func TestABackupIsClosedAndChecked(t *testing.T) {
	t.Parallel()
	site := newInstallation(t)
	up, client := site.up(t)
	check(t, client.create(t.Context(), "confidential"))
	up.stop()

	file := site.backUp(t)
	site.expectNoPostgres(t)
	site.refuse(t, "replaces nothing", "backup", file)
	expectPrinted(t, site.run(t, "backup", "--check", file), "is sound")

	content, err := os.ReadFile(file)
	check(t, err)
	info, err := os.Stat(file)
	check(t, err)
	neighbours, err := os.ReadDir(filepath.Dir(file))
	check(t, err)
	if info.Mode() != 0o600 || len(neighbours) != 1 || bytes.Contains(content, []byte("confidential")) ||
		bytes.Contains(content, []byte(`"files"`)) {
		t.Errorf("it has mode %v, is among %v, or shows what it holds", info.Mode(), neighbours)
	}

	elsewhere := newInstallation(t)
	elsewhere.refuse(t, "needs a seal.key with the fingerprint", "recover", "--from", file)
	elsewhere.refuse(t, "either --from", "recover")
	check(t, os.Mkdir(elsewhere.dir, 0o700)) // Neither has left anything.
	check(t, os.WriteFile(filepath.Join(elsewhere.dir, "seal.key"), seal.Generate(), 0o600))
	elsewhere.refuse(t, "and this one has", "recover", "--from", file)

	flipped := slices.Clone(content)
	flipped[len(flipped)/2] ^= 1
	for complaint, damaged := range map[string][]byte{
		"is damaged":         flipped,
		"cut short":          content[:len(content)-1],
		"follows its end":    slices.Concat(content, []byte{0}),
		"part 1 of it":       bytes.Replace(content, []byte(`"position":`), []byte(`"position":1`), 1),
		"this is not a file": content[1:],
	} {
		site.refuse(t, complaint, "recover", "--from", saved(t, string(damaged)))
	}
}
