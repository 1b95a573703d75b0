package wire_test

import (
	"bytes"
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/gateway/argocd/wire"
)

// full has a field of every form, in canonical JSON.
const full = `{"metadata":{"name":"shop","generation":3,"creationTimestamp":"2026-01-02T03:04:05Z",` +
	`"labels":{"a":"","b":"é\n"},"managedFields":[{"manager":"m","fieldsV1":{"f:spec":{}}}]},` +
	`"spec":{"source":{"repoURL":"https://git.example/shop","helm":{"valuesObject":{"z":[1.5,null],"a":{}}},` +
	`"kustomize":{"replicas":[{"name":"a","count":0},{"name":"b","count":"2"}],` +
	`"patches":[{"target":{"group":"apps","kind":"Deployment","name":"web","labelSelector":"a=b"},"options":{"x":false}}]},` +
	`"plugin":{"parameters":[{"map":{},"name":"m"},{"array":[],"name":"a"},{"array":["","x"]},{"string":""}]}},` +
	`"destination":{},"project":"","syncPolicy":{"automated":{"prune":false},"retry":{"limit":-1}},` +
	`"revisionHistoryLimit":0},"operation":{"sync":{"syncStrategy":{"hook":{"force":true}}}}}`

func canonical[T any](encoded string) (string, error) {
	protobuf, err := wire.Of[T]().AppendRequest(nil, "", []byte(encoded))
	if err != nil {
		return "", err
	}

	again, err := wire.Of[T]().JSON(protobuf)

	return string(again), err
}

func TestEveryFormSurvivesTheTrip(t *testing.T) {
	t.Parallel()

	if got, err := canonical[message.Application](full); err != nil || got != full {
		t.Errorf("got  %s, %v\nwant %s", got, err, full)
	}
}

func TestOtherSpellingsBecomeCanonical(t *testing.T) {
	t.Parallel()

	for sent, want := range map[string]string{
		`"PATH":"a","stray":{"x":[1]},"chart":"","helm":null`:          `"path":"a"`,
		`"directory":{"recurse":false,"jsonnet":{}}`:                   `"directory":{}`,
		`"helm":{"valuesObject":{"raw":"eyJhIjoxfQ=="}}`:               `"helm":{"valuesObject":{"a":1}}`,
		`"helm":{"valuesObject":{"raw":"text"}}`:                       `"helm":{"valuesObject":{"raw":"text"}}`,
		`"helm":{"valuesObject":{"raw":"e30=","b":1}}`:                 `"helm":{"valuesObject":{"raw":"e30=","b":1}}`,
		`"kustomize":{"replicas":[{"count":{"intVal":"3"}}]}`:          `"kustomize":{"replicas":[{"name":"","count":3}]}`,
		`"kustomize":{"replicas":[{"count":{"type":1,"strVal":"3"}}]}`: `"kustomize":{"replicas":[{"name":"","count":"3"}]}`,
		`"kustomize":{"patches":[{"target":{"resId":{"gvk":{"kind":"K"},"name":"n"}}}]}`: `"kustomize":{"patches":` +
			`[{"target":{"kind":"K","name":"n"}}]}`,
	} {
		if got, err := canonical[message.Source]("{" + sent + "}"); err != nil || got != `{"repoURL":"",`+want+"}" {
			t.Errorf("%s became %s, %v; want %s", sent, got, err, want)
		}
	}
}

func TestMistakesNameTheirPlace(t *testing.T) {
	t.Parallel()

	for sent, want := range map[string]string{
		`{"spec":{"revisionHistoryLimit":1.5}}`:           "spec.revisionHistoryLimit: must be a whole number",
		`{"spec":{"sources":[{},{"path":7}]}}`:            "spec.sources.1.path: must be a string",
		`{"spec":{"sources":{}}}`:                         "spec.sources: must be a list",
		`{"metadata":{"creationTimestamp":"today"}}`:      "metadata.creationTimestamp: must be a time",
		`{"spec":{"project":"a","project":"b"}}`:          "duplicate",
		`{"spec":{"syncPolicy":{"retry":{"refresh":1}}}}`: "must be true or false",
		`{"metadata":{"labels":{"a":null}}}`:              "metadata.labels.a: must be a string",
		`{"spec":`:                                        "invalid JSON",
		`{} {}`:                                           "more follows",
		`[]`:                                              "must be an object",
	} {
		if _, err := canonical[message.Application](sent); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", sent, err, want)
		}
	}
}

func TestMetadataIsEncodedAsKubernetesDoes(t *testing.T) {
	t.Parallel()

	application, err := message.JSON[message.Application]{[]byte(full)}.Decode()
	if err != nil {
		t.Fatal(err)
	}

	theirs, _ := application.Metadata.Marshal()
	encoded, _ := message.Encode(&application.Metadata)

	var read metav1.ObjectMeta

	ours, err := wire.Of[metav1.ObjectMeta]().AppendReply(nil, encoded)
	if err = errors.Join(err, read.Unmarshal(ours)); err != nil {
		t.Fatal(err)
	}

	if again, _ := read.Marshal(); !bytes.Equal(again, theirs) {
		t.Errorf("Kubernetes read %v, want %v", &read, &application.Metadata)
	}

	got, err := wire.Of[metav1.ObjectMeta]().JSON(theirs)
	if want, _ := canonical[metav1.ObjectMeta](string(encoded.Bytes())); err != nil || string(got) != want {
		t.Errorf("read %s, %v; want %s", got, err, want)
	}
}

func TestSmallProtobufCannotBecomeHugeJSON(t *testing.T) {
	t.Parallel()

	emptyItem := protowire.AppendBytes(protowire.AppendTag(nil, 2, protowire.BytesType), nil)
	emptyItems := bytes.Repeat(emptyItem, 2*document.MaxWidth)

	if _, err := wire.Of[message.List[message.Application]]().JSON(emptyItems); !errors.Is(err, wire.ErrTooLarge) {
		t.Errorf("got %v, want %v", err, wire.ErrTooLarge)
	}
}

func TestEscapesAndSpaceAnywhere(t *testing.T) {
	t.Parallel()

	// The padding moves each quote and backslash through every byte of a word.
	for padding := range 17 {
		text := strings.Repeat("x", padding) + `\"}]\\`
		sent := ` { "stray" : [ "` + text + `" , { } ] , "p\u0061th" : "` + text + `" , "helm" : { "skipCrds" : true } } `

		if got, err := canonical[message.Source](sent); got != `{"repoURL":"","path":"`+text+`","helm":{"skipCrds":true}}` {
			t.Errorf("%s became %s, %v", sent, got, err)
		}
	}
}

func listOf(tb testing.TB, count int) message.JSON[message.List[message.Application]] {
	tb.Helper()

	items := make([]message.JSON[message.Application], count)
	for i := range items {
		items[i] = [][]byte{[]byte("{"), []byte(strings.Replace(full[1:], "shop", "shop-"+strconv.Itoa(i), 1))}
	}

	list, err := message.ListOf(metav1.ListMeta{ResourceVersion: "7"}, items)
	if err != nil {
		tb.Fatal(err)
	}

	return list
}

func TestAListInPagesIsTheSameList(t *testing.T) {
	t.Parallel()

	shape := wire.Of[message.List[message.Application]]()

	for _, count := range []int{0, 1, 2, 3, 4, 5, 100} {
		list := listOf(t, count)
		want, err := shape.AppendRequest(nil, "", list.Bytes())

		var got []byte

		pages := message.Pages(list, 3*len(full))
		for i := 0; i < len(pages) && err == nil; i++ {
			got, err = shape.AppendReply(got, pages[i])
		}

		if err != nil || !bytes.Equal(got, want) || len(pages) < count/4 {
			t.Errorf("%d items: got %d bytes in %d pages and %v, want %d bytes", count, len(got), len(pages), err, len(want))
		}
	}
}

// FuzzReply gives the scanner what it is never given otherwise: JSON that has not been checked.
func FuzzReply(f *testing.F) {
	for end := range len(full) + 1 {
		f.Add(full[:end])
	}

	f.Fuzz(func(t *testing.T, sent string) {
		shape := wire.Of[message.Application]()
		got, err := shape.AppendReply(nil, [][]byte{[]byte(sent)})

		want, invalid := shape.AppendRequest(nil, "", []byte(sent))
		if invalid == nil && !strings.Contains(strings.ToLower(sent), `"raw"`) && (err != nil || !bytes.Equal(got, want)) {
			t.Errorf("%s became %x, %v; want %x", sent, got, err, want)
		}
	})
}

func FuzzJSON(f *testing.F) {
	f.Add(full)
	f.Fuzz(func(t *testing.T, sent string) {
		if once, err := canonical[message.Application](sent); err == nil && !jsontext.Value(once).IsValid() {
			t.Errorf("%s became %s", sent, once)
		}
	})
}

func FuzzProtobuf(f *testing.F) {
	shape := wire.Of[message.Application]()
	seed, _ := shape.AppendRequest(nil, "", []byte(full))

	f.Add(seed)
	f.Fuzz(func(t *testing.T, sent []byte) {
		encoded, err := shape.JSON(sent)
		if err != nil {
			return
		}

		if _, err := shape.AppendReply(nil, [][]byte{encoded}); err != nil {
			t.Errorf("%x became %s, which cannot be sent back: %v", sent, encoded, err)
		}
	})
}

func BenchmarkReply(b *testing.B) {
	shape, parts := wire.Of[message.Application](), [][]byte{[]byte(full)}

	b.SetBytes(int64(len(full)))

	for out := []byte(nil); b.Loop(); {
		out, _ = shape.AppendReply(out[:0], parts)
	}
}
