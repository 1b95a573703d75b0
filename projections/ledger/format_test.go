package ledger

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
	"golang.org/x/text/encoding/unicode"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/seal"
)

func check(tb testing.TB, err error) {
	tb.Helper()

	if err != nil {
		tb.Fatal(err)
	}
}

func sample() events.Event {
	return events.Event{
		Position: 7, Previous: 5, Cause: 3, Time: time.Unix(1798882200, 123456000).UTC(), Type: events.Patched,
		Key: events.Key{Resource: "configmaps", Namespace: "shop", Name: "colours"}, UID: "u-1",
		Actor: events.Actor{Name: "alice", Impersonator: "admin"}, Reason: "première",
		Command: uuid.UUID{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}, Last: true,
		Body: []byte(`{"metadata":{"name":"colours"}}`),
	}
}

// The hash was worked out from the documented format, by a program that shares no code with this one.
func TestTheLeafIsFrozen(t *testing.T) {
	t.Parallel()

	const want = "L2Uuhn6FA87PB5/AiVK0eKkeKRbsxOlOYD2dTfrUJx8="

	event := sample()
	if got := hashLeaf(&event, digestOf(Salt{1}, sha256.Sum256(event.Body))); got.String() != want {
		t.Errorf("the leaf hashes to %s, want %s: no checkpoint that anyone has kept would verify", got, want)
	}
}

func TestTheFrontierAgreesWithTlog(t *testing.T) {
	t.Parallel()

	var (
		edge   frontier
		stored []tlog.Hash
	)

	reader := tlog.HashReaderFunc(func(indexes []int64) (found []tlog.Hash, _ error) {
		for _, index := range indexes {
			found = append(found, stored[index])
		}

		return found, nil
	})

	for n := range int64(300) {
		root, err := tlog.TreeHash(n, reader)
		check(t, err)

		if peaks, _ := reader(peakIndexes(n)); edge.tree() != (tlog.Tree{N: n, Hash: root}) || !slices.Equal(peaks, edge.peaks) {
			t.Fatalf("the trees of %d leaves differ", n)
		}

		hashes, err := tlog.StoredHashes(n, []byte{byte(n)}, reader)
		check(t, err)

		var want []byte
		for _, hash := range hashes {
			want = append(want, hash[:]...)
		}

		if stored = append(stored, hashes...); !bytes.Equal(edge.add(hashes[0]), want) {
			t.Fatalf("the hashes of leaf %d differ", n)
		}
	}
}

// fixedKeys are the same in each process of a fuzzing run.
func fixedKeys(tb testing.TB) *keys {
	tb.Helper()

	signing, public, err := note.GenerateKey(bytes.NewReader(make([]byte, 32)), "decklog/test")
	check(tb, err)
	key, err := seal.Parse(seal.Generate())
	check(tb, err)
	sealed, err := seal.Marshal(key, secret{Signing: signing, Public: public}, []byte(secretContext))
	check(tb, err)
	opened, err := openSecret(key, sealed)
	check(tb, err)

	return opened
}

func sampleExport(tb testing.TB) (*Head, string) {
	tb.Helper()

	var (
		head   = &Head{keys: fixedKeys(tb), Position: 20}
		log    = []events.Event{sample(), sample(), sample()}
		edge   frontier
		export bytes.Buffer
		err    error
	)

	log[0].Reason = `,"object":{} <&>` + "\n"
	log[1].Position, log[1].Sealed = 8, true
	log[2].Position = head.Position

	rows := grow(&edge, head.keys, log)
	head.Checkpoint, err = head.keys.sign(edge.tree())
	check(tb, err)

	out := bufio.NewWriter(&export)
	for i := range log {
		check(tb, writeLine(out, head, &log[i], &StoredLeaf{Index: rows.leaf[i], Hash: tlog.Hash(rows.hashes[i])}))
	}

	check(tb, out.Flush())

	return head, export.String()
}

// verified returns what an export says, and what is wrong with it.
func verified(head *Head, export string) (said, problems []string) {
	verifier := NewVerifier(head.PublicKey(), nil, func(problem string) { problems = append(problems, problem) })

	for line, err := range Lines(strings.NewReader(export)) {
		if err != nil {
			return said, append(problems, err.Error())
		}

		verifier.Add(line)

		line.Time = line.Time.UTC()
		said = append(said, fmt.Sprintf("%+v %s", line.Event, line.Object))
	}

	verifier.Finish()

	return said, problems
}

func TestFilesAreReadAsPeopleSaveThem(t *testing.T) {
	t.Parallel()

	head, export := sampleExport(t)

	for name, save := range map[string]func(string) string{
		"unchanged":        func(text string) string { return text },
		"CRLF and a BOM":   func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"no final newline": strings.TrimSpace,
		"indented":         func(text string) string { return "\n  " + strings.ReplaceAll(text, "\n", " \n  ") + "\n\n" },
		"UTF-16": func(text string) string {
			saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			check(t, err)

			return saved
		},
	} {
		key, err := ParsePublicKey([]byte(save(head.PublicKey().String() + "\n")))
		check(t, err)

		if checkpoint, err := key.Open([]byte(save(head.Signed))); err != nil || checkpoint != head.Checkpoint {
			t.Errorf("%s: the checkpoint reads %v, %v", name, checkpoint, err)
		}

		if _, problems := verified(head, save(export)); problems != nil {
			t.Errorf("%s: %q", name, problems)
		}
	}
}

func expectSameOrRefused(t *testing.T, head *Head, original, changed string) {
	t.Helper()

	want, _ := verified(head, original)
	if got, problems := verified(head, changed); problems == nil && !slices.Equal(got, want) {
		t.Errorf("this passes, and says something else:\n%s", changed)
	}
}

func TestNoChangeToAnExportPasses(t *testing.T) {
	t.Parallel()

	head, export := sampleExport(t)

	for i := range len(export) {
		expectSameOrRefused(t, head, export, export[:i])
		expectSameOrRefused(t, head, export, export[:i]+export[i+1:])
		expectSameOrRefused(t, head, export, export[:i]+string(export[i]^1)+export[i+1:])
	}

	for _, change := range [][2]string{
		{`"last":`, `"approvedBy":"bob","last":`},
		{`"uid":`, `"uid":"other","uid":`},
		{`.123456Z`, `.1234567Z`},
		{"=\"}}\n", `="},"object":{"data":"made up"}}` + "\n"},
	} {
		if _, problems := verified(head, strings.Replace(export, change[0], change[1], 1)); problems == nil {
			t.Errorf("%s passes", change[1])
		}
	}
}

func FuzzExport(f *testing.F) {
	head, export := sampleExport(f)
	f.Add(export)
	f.Fuzz(func(t *testing.T, changed string) { expectSameOrRefused(t, head, export, changed) })
}

func FuzzCheckpoint(f *testing.F) {
	head, _ := sampleExport(f)
	f.Add([]byte(head.Signed))
	f.Add([]byte(head.PublicKey().String()))
	f.Fuzz(func(t *testing.T, file []byte) {
		if checkpoint, err := head.PublicKey().Open(file); err == nil && checkpoint.Tree != head.Tree {
			t.Errorf("%q passes as signed", file)
		}

		if key, err := ParsePublicKey(file); err == nil && key.Origin() == "" {
			t.Errorf("%q passes as a key", file)
		}
	})
}
