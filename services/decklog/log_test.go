package main

import (
	"encoding/csv"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/projections/history"
	"github.com/decklog/decklog/services/gateway/history/changes"
)

func expectMatch(t *testing.T, printed, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(printed) {
		t.Errorf("nothing matches %s in:\n%s", pattern, printed)
	}
}

func TestLogBlameAndDiffTellWhatHappenedToAnObject(t *testing.T) {
	t.Parallel()
	site := newInstallation(t)
	up, client := site.up(t)
	replace := func(data string) {
		_, err := client.call(t.Context(), http.MethodPut, configMaps+"/a", `{"metadata":{"name":"a"},"data":`+data+`}`, http.StatusOK)
		check(t, err)
	}
	check(t, client.create(t.Context(), "a"))
	replace(`{"k":"w","file":"one\ntwo\n"}`)

	follow, interrupted := site.start(t, "log", "cm/a", "-f"), site.start(t, "log", "-f", "--tail", "1")
	position := follow.await(`(\d+)  \S+  admin  Replaced  configmaps/a\n.*\n    ~ data.k: "v" → "w"\n`)
	replace(`{"k":"w","file":"one\n2\n"}`)
	follow.await(`  one\n +- two\n +\+ 2\n`)
	interrupted.await(`\+ 2`)
	interrupted.stop()

	expectMatch(t, site.run(t, "log", "ConfigMap", "a", "--type", "Created"), `^\d+ .* Created  configmaps/a\n$`)
	expectMatch(t, site.run(t, "log", "cm", "-A", "--tail", "1"), `configmaps/a -n default\n`)
	expectMatch(t, site.run(t, "log", "cm", "-n", "other"), `^$`)
	expectMatch(t, site.run(t, "blame", "cm/a"), position+`  \S+  admin  data.k: "w"\n`)
	expectMatch(t, site.run(t, "diff", "--from", position), `^configmaps/a  changed\n    ~ data.file:\n`)
	expectMatch(t, site.run(t, "diff", "cm/a", "--from", "1h", "-o", "csv"), `configmaps,default,a,added,data.k,added,,w\n`)
	expectMatch(t, site.run(t, "__complete", "log", "confi"), `^configmaps\n:4`)
	expectMatch(t, site.run(t, "__complete", "log", "--since", "1h", "cm/"), `^cm/a\n:4`)
	expectMatch(t, site.run(t, "__complete", "blame", "-n", "def"), `^default\n:4`)

	expectMatch(t, site.run(t, "log", "cm/a", "--as", "eve", "--as-group", "system:cluster-admins"), `Created  configmaps/a`)
	site.refuse(t, `User "eve" cannot`, "log", "cm/a", "--as", "eve")
	site.refuse(t, "Impersonate-User", "log", "cm/a", "--as-group", "system:cluster-admins")
	site.refuse(t, "stored as namespaces", "log", "project/default")
	site.refuse(t, "KIND/NAME", "log", "cm/a", "b")
	site.refuse(t, "--output must be", "log", "-o", "wide")
	site.refuse(t, "empty", "log", "--user", "")
	site.refuse(t, "--from", "diff", "cm/a")

	up.stop()
	follow.await(`the gateway is stopping; continue with --since \d+`)
}

func TestUsersTextStaysText(t *testing.T) {
	t.Parallel()
	const hostile = "=cmd()\x1b[2J\u009b\r\n\x7f"
	quoted, err := json.Marshal(hostile)
	check(t, err)
	line := strings.ReplaceAll(`{"position":7,"type":X,"actor":{"name":X},"reason":X,"resource":X,"namespace":X,"name":X,`+
		`"op":X,"path":X,"value":X,"setBy":{"actor":{"name":X}},"changes":[{"path":X,"op":"changed","before":X,"after":X},`+
		`{"path":X,"op":"added","after":X},{"path":X,"op":"changed","before":"a\n","after":"b\n"}]}`+"\n"+`{"warning":X}`+"\n", "X", string(quoted))
	user := environment{"KUBECONFIG=" + kubeconfigOf(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", changes.MediaType)
		_, _ = io.WriteString(w, line)
	})}

	for _, command := range [][]string{{"log", "-A"}, {"blame", "cm/a"}, {"diff", "--from", "1h"}} {
		for _, format := range reportFormats {
			p := user.start(t, append(command, "-o", format)...)
			code, printed := p.wait(), p.stdout.String()
			if code != 0 || !strings.Contains(printed, "cmd()") ||
				strings.ContainsFunc(printed+p.stderr.String(), func(c rune) bool { return c != '\n' && unicode.IsControl(c) }) {
				t.Errorf("%s -o %s exited with %d, and printed %q", command, format, code, printed)
			}
			switch format {
			case "json", "yaml":
				var entry history.Stamp
				if check(t, yaml.Unmarshal([]byte(printed), &entry)); entry.Reason != hostile {
					t.Errorf("%s changed the reason to %q", format, entry.Reason)
				}
			case "csv":
				rows, err := csv.NewReader(strings.NewReader(printed)).ReadAll()
				check(t, err)
				for _, cell := range rows[1] {
					if strings.HasPrefix(cell, "=") {
						t.Errorf("%s has the formula %s", command, cell)
					}
				}
			}
		}
	}
	expectMatch(t, user.run(t, "log", "--color", "always"), `^\x1b\[33m7\x1b\[0m`)
}
