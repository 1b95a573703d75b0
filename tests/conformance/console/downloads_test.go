package console

import (
	"encoding/csv"
	"encoding/json"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/decklog/decklog/tests/servers"
)

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func TestAnExportHasWhatTheFiltersSelect(t *testing.T) {
	t.Parallel()
	b := asAdministrator(t, "/console/?project=demo-shop&user=demo-on-call")

	want := logOf(t, "-n demo-shop --user demo-on-call")
	got := parseLines(read(t, b.download("Export JSON lines")))
	slices.Reverse(got)
	if len(want) == 0 || !slices.EqualFunc(got, want, func(a, b gjson.Result) bool { return a.Raw == b.Raw }) {
		t.Errorf("the export has\n%s\nand decklog log has\n%s", got, want)
	}

	rows, err := csv.NewReader(strings.NewReader(read(t, b.download("Export CSV")))).ReadAll()
	must(t, err)
	fields := make([]string, 0, len(rows)-1)
	for _, row := range rows[1:] {
		fields = append(fields, row[slices.Index(rows[0], "field")])
	}
	if !slices.Equal(fields, []string{"data.poolSize", "data.paymentTimeout", "data.retries"}) {
		t.Errorf("the CSV has %q", rows)
	}

	b.open("/console/builds/demo-shop/web-1")
	log, err := server.Do(t.Context(),
		servers.Request{Path: "/apis/build.openshift.io/v1/namespaces/demo-shop/builds/web-1/log"})
	if must(t, err); read(t, b.download("Download the log")) != string(log.Body) {
		t.Error("the build's log is not that of the API")
	}
}

func TestTheDownloadedProofsHold(t *testing.T) {
	t.Parallel()
	b := asAdministrator(t, "/console/proof")
	key := b.download("Download public key")
	_, err := server.Run(t.Context(), "", "verify", "--checkpoint", b.download("Download checkpoint"), "--public-key", key)
	must(t, err)

	var proof struct {
		Checkpoint string
		Inclusion  struct {
			Index, Size int64
			Leaf        []byte
			Hashes      tlog.RecordProof
		}
	}
	b.fill("position", strconv.FormatInt(mistake(t), 10))
	must(t, json.Unmarshal([]byte(read(t, b.download("Download inclusion proof"))), &proof)) //nolint:musttag // Names match whatever their case.

	verifier, err := note.NewVerifier(strings.TrimSpace(read(t, key)))
	must(t, err)
	signed, err := note.Open([]byte(proof.Checkpoint), note.VerifierList(verifier))
	must(t, err)
	root, err := tlog.ParseHash(strings.Split(signed.Text, "\n")[2])
	must(t, err)

	event := proof.Inclusion
	must(t, tlog.CheckRecord(event.Hashes, event.Size, root, event.Index, tlog.RecordHash(event.Leaf)))
	if !strings.Contains(string(event.Leaf), "fail fast") {
		t.Errorf("the proof is of another event: %q", event.Leaf)
	}
}
