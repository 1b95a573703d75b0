package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	kubeconfig "k8s.io/client-go/tools/clientcmd/api"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/services/projector"
	"github.com/decklog/decklog/services/servicetest"
)

// notarised is a server with a short history, and a user who has kept its checkpoint.
type notarised struct {
	installation

	cluster    *servicetest.Cluster
	api        *servicetest.Gateway
	checkpoint string
	// positions turns $1 to $4 into the positions of three ConfigMaps and then a Secret, the last events.
	positions *strings.Replacer
}

func newNotarised(t *testing.T) *notarised {
	t.Helper()
	n := &notarised{cluster: servicetest.New(t)}
	n.cluster.Handler()
	n.api = n.cluster.Gateway()

	path := filepath.Join(t.TempDir(), "config")
	check(t, clientcmd.WriteToFile(kubeconfig.Config{
		Clusters:       map[string]*kubeconfig.Cluster{"it": {Server: n.api.URL, CertificateAuthorityData: n.api.CA}},
		AuthInfos:      map[string]*kubeconfig.AuthInfo{"it": {Token: n.api.Token}},
		Contexts:       map[string]*kubeconfig.Context{"it": {Cluster: "it", AuthInfo: "it"}},
		CurrentContext: "it",
	}, path))
	n.installation = newInstallation(t, "KUBECONFIG="+path)

	n.api.Expect(t, http.StatusOK, "GET "+ledgerPath+"/checkpoint", "")
	n.api.Exec(t, `create table early as select * from ledger`)
	pairs := make([]string, 0, 8)
	for i, collection := range []string{configMaps, configMaps, configMaps, "/api/v1/namespaces/default/secrets"} {
		created := n.api.Expect(t, http.StatusCreated, "POST "+collection, servicetest.Named(fmt.Sprint("o", i+1)))
		pairs = append(pairs, fmt.Sprint("$", i+1), created.Version())
	}
	n.positions = strings.NewReplacer(pairs...)
	n.checkpoint = saved(t, n.run(t, "checkpoint"))
	return n
}

func saved(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "saved")
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (n *notarised) expectFinding(t *testing.T, finding string, args ...string) {
	t.Helper()
	verify := n.start(t, append([]string{"verify"}, args...)...)
	code, printed := verify.wait(), verify.stdout.String()+verify.stderr.String()
	if finding = n.positions.Replace(finding); code != 1 || !strings.Contains(printed, finding) {
		t.Errorf("verify %q exited with %d, want 1 and %q:\n%s", args, code, finding, printed)
	}
}

func TestVerifyNamesWhatWasDoneBehindTheServersBack(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ statement, finding string }{
		"actor": {`update events set actor = 'mallory' where position = $2`, "event $2 is not as it was recorded"},
		"time":  {`update events set time = time - interval '1 microsecond' where position = $2`, "event $2 is not as"},
		"body": {
			`update events set body = (select body from events where position = $1) where position = $2`, "event $2 is not as",
		},
		"garbled body": {`update events set body = 'junk' where position = $2`, "the body of event $2"},
		"sealed body":  {`delete from data_keys where position = $4`, "the body of event $4"},
		"blanked body": {
			`update events set encoding = 'erased', body = sha256('') || int8send($3::bigint) where position = $2`,
			"the body of event $2 is gone, and event $3",
		},
		"removed":         {`delete from events where position = $2`, "1 event is missing between events $1 and $3"},
		"removed, a leaf": {`delete from events where position = $2; delete from ledger_leaves where position = $2`, "1 event is missing"},
		"first removed":   {`delete from events where position < 3`, "2 events are missing before event 3"},
		"reordered": {
			`update events set position = -position where position in ($1, $2);
			 update events set position = $1 + $2 + position where position < 0`, "event $1 is not as",
		},
		"inserted": {
			`create table copy as select * from events where position = $2; update copy set position = -1;
			 insert into events select * from copy`, "event -1 has a position or a size",
		},
		"size":      {`update events set size = -1 where position = $2`, "event $2 has a position or a size"},
		"truncated": {`delete from events where position > $2`, "the log has lost event $4"},
		"truncated, read model too": {
			`delete from events where position > $2; truncate state_generations`, "but there are only $2",
		},
		"stored hashes": {`update ledger_leaves set hashes = substr(hashes, 1, 32) || sha256('') where leaf = 1`, "decklog rebuild"},
		"stale object": {
			`update state_objects set position = $1 where name = 'o2'`,
			"configmaps/default/o2 is at event $1 in the read model, but at event $2 in a replay",
		},
		"hidden object": {`delete from state_objects where name = 'o4'`, "secrets/default/o4 is absent in the read model"},
		"new ledger":    {`truncate ledger, ledger_leaves`, "is not signed by the key"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newNotarised(t)
			check(t, projector.Rebuild(t.Context(), n.api.Log, func(_, _ events.Position) {}))
			n.api.Exec(t, n.positions.Replace(test.statement))
			n.expectFinding(t, test.finding, "--checkpoint", n.checkpoint)
		})
	}
}

func TestOnlyAKeptCheckpointShowsALogThatWasSignedAgain(t *testing.T) {
	t.Parallel()
	n := newNotarised(t)
	n.api.Exec(t, n.positions.Replace(`update events set actor = 'mallory' where position = $2;
		delete from ledger; insert into ledger select * from early`))
	n.refuse(t, "restored or rewritten", "checkpoint")

	n.cluster.Gateway().Expect(t, http.StatusOK, "GET "+ledgerPath+"/checkpoint", "")
	key := saved(t, n.run(t, "checkpoint", "--print-key"))
	export := saved(t, n.run(t, "replay"))
	if printed := n.run(t, "verify", "--file", export, "--public-key", key); !strings.Contains(printed, "Only --checkpoint") {
		t.Errorf("it claims too much:\n%s", printed)
	}
	n.expectFinding(t, "are not those that the checkpoint that you kept covers",
		"--file", export, "--public-key", key, "--checkpoint", n.checkpoint)
}

func TestVerifyPassesASoundLogWithAndWithoutAServer(t *testing.T) {
	t.Parallel()
	n := newNotarised(t)
	begun := n.run(t, "replay")
	servicetest.Concurrently(t, 1100, func(i int) {
		n.api.Expect(t, http.StatusCreated, "POST "+configMaps, servicetest.Named(strconv.Itoa(i)), `Decklog-Reason: "é" <&>`)
	})
	n.api.Expect(t, http.StatusOK, "DELETE "+configMaps+"/o1", "")
	check(t, projector.Rebuild(t.Context(), n.api.Log, func(_, _ events.Position) {}))

	want := fmt.Sprintf("Verified %d events", len(n.api.Events(t, 0)))
	if printed := n.run(t, "verify", "--checkpoint", n.checkpoint); !strings.Contains(printed, want) {
		t.Errorf("got %s, want %s", printed, want)
	}

	export := begun + n.run(t, "replay", "--after", n.positions.Replace("$4"))
	key, latest := strings.TrimSpace(n.run(t, "checkpoint", "--print-key")), saved(t, n.run(t, "checkpoint"))
	n.api.Stop()
	if printed := n.run(t, "verify", "--file", saved(t, export), "--public-key", key, "--checkpoint", latest); !strings.Contains(printed, want) {
		t.Errorf("got %s, want %s", printed, want)
	}

	lines := strings.SplitAfter(export, "\n")
	for finding, changed := range map[string]string{
		"event $2 is not as":       strings.Replace(export, `"name":"o2","namespace"`, `"name":"o9","namespace"`, 1),
		"covered by no checkpoint": strings.Join(lines[:len(lines)-2], ""),
		"but there are only $4":    begun,
		"out of order":             lines[1] + lines[0] + strings.Join(lines[2:], ""),
		"line 1 is not an event":   "position,time\n",
		"there are no events":      "",
	} {
		n.expectFinding(t, finding, "--file", saved(t, changed), "--public-key", key, "--checkpoint", latest)
	}
	n.refuse(t, "needs --public-key", "verify", "--file", saved(t, export))
	n.refuse(t, "is not a public key", "verify", "--file", saved(t, export), "--public-key", latest)
	n.refuse(t, "is not a checkpoint", "verify", "--file", saved(t, export), "--public-key", key, "--checkpoint", saved(t, ""))
	n.refuse(t, "--checkpoint is empty", "verify", "--checkpoint", "")
}

func TestReplaySelectsFoldsAndFollows(t *testing.T) {
	t.Parallel()
	n := newNotarised(t)
	at := n.positions.Replace
	n.api.Expect(t, http.StatusOK, "DELETE "+configMaps+"/o1", "")

	if span := n.run(t, "replay", "--from", at("$1"), "--to", at("$3")); strings.Count(span, "\n") != 2 ||
		!strings.HasPrefix(span, at(`{"position":$2,`)) {
		t.Errorf("got:\n%s", span)
	}

	export := saved(t, n.run(t, "replay"))
	for to, want := range map[string]string{"0s": "o2 o3", at("$2"): "o1 o2", "2001-01-01": ""} {
		state := n.run(t, "replay", "--state", "--file", export, "--to", to)
		var got []string
		for object := range strings.Lines(state) {
			if object := (servicetest.Reply{Body: object}); object.Get("kind") == "ConfigMap" {
				got = append(got, object.Get("metadata.name"))
			}
		}
		if strings.Join(got, " ") != want || (want != "" && state != n.run(t, "replay", "--state", "--to", to)) {
			t.Errorf("at %s the file has %q, want %s and the same from the server", to, got, want)
		}
	}
	n.refuse(t, "not at the start", "replay", "--state", "--file", saved(t, n.run(t, "replay", "--after", "3")))
	n.refuse(t, "later than", "replay", "--from", at("$3"), "--to", at("$1"))
	n.refuse(t, "is no moment", "replay", "--from", "yesterday")

	follower := n.start(t, "replay", "-f")
	for _, name := range []string{"next", "after-that"} {
		n.api.Expect(t, http.StatusCreated, "POST "+configMaps, servicetest.Named(name))
		servicetest.Poll(t, name, func() bool { return strings.Contains(follower.stdout.String(), `"name":"`+name) })
	}
	follower.stop()
	n.run(t, "verify", "--file", saved(t, follower.stdout.String()), "--public-key", saved(t, n.run(t, "checkpoint", "--print-key")))
}
