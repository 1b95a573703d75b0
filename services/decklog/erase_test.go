package main

import (
	"net/http"
	"strings"
	"testing"
)

func TestEraseFromTheCommandLine(t *testing.T) {
	t.Parallel()
	n := newNotarised(t)
	leaked := n.api.Expect(t, http.StatusOK, "PATCH "+configMaps+"/o1", `{"data":{"k":"hunter2"}}`).Version()
	n.api.Expect(t, http.StatusOK, "PATCH "+configMaps+"/o1", `{"data":{"k":"rotated"}}`)
	n.api.Expect(t, http.StatusOK, "DELETE /api/v1/namespaces/default/secrets/o4", "")

	expect := func(want string, args ...string) {
		t.Helper()
		if got := n.run(t, args...); !strings.Contains(got, want) {
			t.Errorf("%q printed %q, want %q", args, got, want)
		}
	}
	answer := func(typed string, code int, want string) {
		t.Helper()
		p := n.startWith(t, strings.NewReader(typed), "erase", "cm/o1", "--reason", "pasted by mistake")
		if p.wait() != code || !strings.Contains(p.stderr.String()+p.stdout.String(), want) {
			t.Errorf("after %q it exited with %d; want %d and %q", typed, p.wait(), code, want)
		}
	}

	expect("Would erase 2 past versions of configmaps/o1 -n default", "erase", "configmap", "o1", "--dry-run")
	n.with("DECKLOG_YES=true").refuse(t, "a script passes --yes", "erase", "cm/o1")
	n.refuse(t, "one object", "erase", "cm", "--yes")
	n.refuse(t, "not found", "erase", "cm/o1", "-n", "other", "--yes")
	answer("yes\n", 1, "nothing was erased")
	expect("hunter2", "log", "cm/o1")

	answer("o1\n", 0, "Erased 2 past versions")
	expect("Nothing to erase", "erase", "cm/o1")
	if got := n.run(t, "erase", "cm/o1", "-o", "json"); !strings.Contains(got, `"versions":0`) || strings.Contains(got, "dryRun") {
		t.Errorf("with nothing left to erase it printed %s", got)
	}
	expect(`"versions":2`, "erase", "secret/o4", "--yes", "-o", "json")
	expect("why: pasted by mistake", "log", "erasures")
	expect("changes unknown: erased by event", "log", "cm/o1")
	expect(",erased,", "log", "cm/o1", "-o", "csv")
	expect("(erased by event", "blame", "cm/o1")
	expect("cm/o2\n", "__complete", "erase", "cm/")
	n.refuse(t, `configmaps "o1": the version at position `+leaked+" was erased", "restore", "cm/o1", "--at", leaked)
	n.refuse(t, "--skip-erased restores the rest", "restore", "cm", "--at", leaked)
	expect("Nothing to change", "restore", "cm", "--at", leaked, "--prune", "--skip-erased")

	expect("Erased bodies: 4", "verify", "--checkpoint", n.checkpoint)
	expect("erased 2 of secrets/default/o4", "verify", "--checkpoint", n.checkpoint)
	if got := n.run(t, "verify", "--checkpoint", saved(t, n.run(t, "checkpoint"))); strings.Contains(got, "o4") {
		t.Errorf("an erasure that the checkpoint covers is listed again:\n%s", got)
	}
	export, key := saved(t, n.run(t, "replay")), saved(t, n.run(t, "checkpoint", "--print-key"))
	expect("Erased bodies: 4", "verify", "--checkpoint", n.checkpoint, "--file", export, "--public-key", key)
	expect("rotated", "replay", "--state", "--file", export)

	then := n.start(t, "replay", "--state", "--file", export, "--to", leaked)
	if then.await("configmaps/default/o1 is left out"); then.wait() != 0 || strings.Contains(then.stdout.String(), `"o1"`) {
		t.Error("the state then has the erased object, or is not printed")
	}
}

func TestNoVariableNarrowsAQuestion(t *testing.T) {
	t.Parallel()
	n := newNotarised(t)
	ambient := n.with("DECKLOG_USER=deployer", "DECKLOG_TYPE=Deleted", "DECKLOG_FIELD=spec", "DECKLOG_TAIL=1",
		"DECKLOG_NAMESPACE=other", "DECKLOG_SINCE=0s", "DECKLOG_AFTER=5", "DECKLOG_TO=9")
	for _, command := range []string{"log", "replay"} {
		if got, want := ambient.run(t, command), n.run(t, command); got != want || !strings.Contains(got, "o1") {
			t.Errorf("%s printed\n%s\nwant\n%s", command, got, want)
		}
	}
}
