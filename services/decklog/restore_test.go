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
