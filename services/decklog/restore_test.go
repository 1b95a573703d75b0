package main

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestRestoreAndRevertFromTheCommandLine(t *testing.T) {
	t.Parallel()
	site := newInstallation(t)
	_, client := site.up(t)
	check(t, client.create(t.Context(), "first"))
	at := gjson.Get(site.run(t, "log", "cm/first", "-o", "json"), "position").String()
	_, err := client.call(t.Context(), http.MethodDelete, "/api/v1/namespaces/default/configmaps/first", "", http.StatusOK)
	check(t, err)

	expect := func(want string, args ...string) {
		t.Helper()
		if got := site.run(t, args...); !strings.Contains(got, want) {
			t.Errorf("%q printed %q, want %q", args, got, want)
		}
	}
	expect("Would write 1 object", "restore", "cm/first", "--at", at, "--dry-run")
	restored := site.run(t, "restore", "namespace/default", "--at", at, "--reason", "deleted in error", "-o", "json")
	client.expectStored(t, "first")
	expect("deleted in error", "log", "cm/first", "--type", "Restored")
	expect("Nothing to change", "restore", "cm", "first", "--at", at)
	expect("configmaps/first -n default  removed", "revert", gjson.Get(restored, "position").String())

	site.refuse(t, "needs --at", "restore", "cm/first")
	site.refuse(t, "position of an event", "revert", "2h")
	site.refuse(t, "one line", "revert", at, "--reason", "a\nb")
	site.refuse(t, "--output", "revert", at, "-o", "csv")
}

func TestALongRestoreSaysThatItIsAtWork(t *testing.T) {
	t.Parallel()
	finish := make(chan struct{})
	slow := kubeconfigOf(t, func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-finish:
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write([]byte(`{"at":1,"objects":[]}`))
		case <-r.Context().Done():
		}
	})

	restore := newInstallation(t).start(t, "restore", "ns/shop", "--at", "1", "--kubeconfig", slow)
	restore.await(`Working on the restore: \d+s so far`)
	if close(finish); restore.wait() != 0 || !strings.HasPrefix(restore.stdout.String(), "Nothing to change") {
		t.Errorf("it exited with %d, and printed %q", restore.wait(), restore.stdout.String())
	}
}
