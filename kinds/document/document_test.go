package document_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"pgregory.net/rapid"

	"github.com/decklog/decklog/kinds/document"
)

const cleanJSON = `{"metadata":{"name":"shop"},"data":{"note":"one\ntwo\n","port":"007"},"big":9007199254740993,"half":0.5}`

const cleanYAML = "metadata:\n  name: shop\ndata:\n  note: |\n    one\n    two\n  port: '007'\nbig: 9007199254740993\nhalf: 0.5\n"

func inUTF16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)

	return encoded
}

func TestBodiesAsPeopleSaveThem(t *testing.T) {
	want := document.Document{Value: document.Tree{
		"metadata": document.Tree{"name": "shop"},
		"data":     document.Tree{"note": "one\ntwo\n", "port": "007"},
		"big":      int64(1<<53 + 1),
		"half":     0.5,
	}}

	for name, body := range map[string]struct{ mediaType, text string }{
		"JSON":                 {document.JSON, cleanJSON},
		"JSON with a BOM":      {document.JSON, "\ufeff" + cleanJSON + "\r\n"},
		"JSON in UTF-16":       {document.JSON, inUTF16(cleanJSON)},
		"JSON sent as YAML":    {document.YAML, cleanJSON},
		"YAML":                 {document.YAML, cleanYAML},
		"YAML with a BOM":      {document.YAML, "\ufeff---\n" + cleanYAML},
		"YAML with CRLF":       {document.YAML, strings.ReplaceAll("---\n"+cleanYAML+"---\n", "\n", "\r\n")},
		"YAML in UTF-16":       {document.YAML, inUTF16(cleanYAML)},
		"YAML among comments":  {document.YAML, "# licence\n---\n# nothing\n---\n" + cleanYAML + "---\n# the end\n"},
		"YAML with an end":     {document.YAML, cleanYAML + "...\n"},
		"YAML with a preamble": {document.YAML, "%YAML 1.1\n---\n" + cleanYAML},
		"YAML with merge keys": {document.YAML, "metadata: {<<: &base {name: other}, name: shop} # overridden\n" +
			"data: {note: \"one\\ntwo\\n\", port: '007'}\nbig: 9007199254740993\nhalf: 0.5"},
	} {
		got, err := document.Parse(body.mediaType, []byte(body.text), nil)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	bomb := []byte("a0: &a0 [" + strings.Repeat("x", 1000) + "]\n")
	for level := range 10 {
		bomb = fmt.Appendf(bomb, "a%d: &a%[1]d [%s]\n", level+1, strings.Repeat(fmt.Sprintf("*a%d,", level), 10))
	}

	deep := strings.Repeat("[", document.MaxDepth) + strings.Repeat("]", document.MaxDepth)

	for _, body := range []struct{ mediaType, text, cause string }{
		{document.JSON, "", "empty"},
		{document.JSON, `{"a": `, "unexpected EOF"},
		{document.JSON, `{"a": [1,]}`, "invalid character"},
		{document.JSON, `{} {}`, "one at a time"},
		{document.JSON, "{\"a\": \"\xff\"}", "invalid UTF-8"},
		{document.JSON, `{"a": 1e999}`, "out of range"},
		{document.JSON, `{"a":` + deep + "}", "levels deep"},
		{document.JSON, strings.Repeat("[", 1<<20), "levels deep"},
		{document.JSON, `{"a":[` + strings.Repeat("0,", document.MaxWidth) + "0]}", "members"},
		{document.YAML, "a: " + deep, "levels deep"},
		{document.YAML, "a: &self [*self]", "levels deep"},
		{document.YAML, string(bomb), "aliases expanded"},
		{document.YAML, "a: 1\n---\nb: 2\n", "several YAML documents"},
		{document.YAML, "a: 1\n...\n---\nb: 2\n", "several YAML documents"},
		{document.YAML, "--- {a: 1}\n--- {b: 2}\n", "several YAML documents"},
		{document.YAML, "# only a comment\n", "empty"},
		{document.YAML, "# one\n---\na: 1\nb: c: d\n", "line 4"},
		{document.Protobuf, "k8s\x00", "no protobuf form"},
	} {
		parsed, err := document.Parse(body.mediaType, []byte(body.text), nil)
		if err == nil {
			_, err = parsed.Tree()
		}

		if err == nil || !strings.Contains(err.Error(), body.cause) {
			t.Errorf("%.40q: got %v, want %q", body.text, err, body.cause)
		}
	}
}

func TestDuplicatesAreLocated(t *testing.T) {
	for mediaType, text := range map[string]string{
		document.JSON: `{"spec":{"sources":[{},{"path":"a","path":"b"}]}}`,
		document.YAML: "spec:\n  sources:\n  - {}\n  - path: a\n    path: b\n",
	} {
		got, err := document.Parse(mediaType, []byte(text), nil)

		want := document.Document{
			Value:      document.Tree{"spec": document.Tree{"sources": []document.Value{document.Tree{}, document.Tree{"path": "b"}}}},
			Duplicates: []string{"spec.sources[1].path"},
		}
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", mediaType, err, diff)
		}
	}
}

func trees(depth int, leaves ...document.Value) *rapid.Generator[document.Tree] {
	values := rapid.SampledFrom(leaves)
	if depth > 0 {
		values = rapid.OneOf(values, trees(depth-1, leaves...).AsAny())
	}

	return rapid.MapOfN(rapid.SampledFrom([]string{"a", "b", "c"}), values, 0, 3)
}

func TestMergeAgreesWithTheReferenceLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		target := trees(2, "x", int64(1), []document.Value{"y"}).Draw(t, "target")
		patch := trees(2, "z", nil, []document.Value{}).Draw(t, "patch")
		before, _ := document.Encode(target)
		encodedPatch, _ := document.Encode(patch)

		merged, err := jsonpatch.MergePatch(before, encodedPatch)
		if err != nil {
			t.Fatal(err)
		}

		if want, _ := document.ParseJSON(merged); !document.Equal(want.Value, document.Merge(target, patch)) {
			t.Fatalf("got %v, want %s", document.Merge(target, patch), merged)
		}

		if after, _ := document.Encode(target); string(after) != string(before) {
			t.Fatalf("the target changed from %s to %s", before, after)
		}
	})
}

// Whatever is accepted must come back the same from its own encoding, which is what makes no-op writes free.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{cleanJSON, cleanYAML, `[1.0,1e2,-0,1e19,"\u0000"]`, "a: &x [1]\nb: *x\n", `{"a":1,"a":{}}`} {
		f.Add([]byte(seed))
	}

	f.Fuzz(func(t *testing.T, data []byte) {
		for _, mediaType := range []string{document.JSON, document.YAML} {
			parsed, err := document.Parse(mediaType, data, nil)
			if err != nil {
				continue
			}

			encoded, err := document.Encode(parsed.Value)
			if err != nil || !json.Valid(encoded) {
				t.Fatalf("%s encodes as %q: %v", mediaType, encoded, err)
			}

			if again, err := document.ParseJSON(encoded); err != nil || !document.Equal(parsed.Value, again.Value) {
				t.Fatalf("%s: %#v came back as %#v: %v", mediaType, parsed.Value, again.Value, err)
			}
		}
	})
}
