package backup

import (
	"bytes"
	"testing"

	"github.com/decklog/decklog/events/seal"
)

// sample returns a file of one table, and the key that opens it. The key is the same in every process.
func sample(tb testing.TB, table []byte) ([]byte, *seal.Key) {
	tb.Helper()

	key, err := seal.Parse(bytes.Repeat([]byte("0"), 64))
	if err != nil {
		tb.Fatal(err)
	}

	var file bytes.Buffer

	frames, err := newFrameWriter(&file, key, &Header{Keys: key.Fingerprints(), Tables: []Table{{Name: "events"}}})
	if err == nil {
		_, err = frames.Write(table)
	}

	if err != nil || frames.frame(nil) != nil {
		tb.Fatal("cannot write the sample", err)
	}

	return file.Bytes(), key
}

func read(content []byte, key *seal.Key) ([]byte, error) {
	file, err := Open(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}

	var table bytes.Buffer

	err = file.copyTable(&table, key)

	return table.Bytes(), err
}

func TestATableOfSeveralFramesComesBack(t *testing.T) {
	table := bytes.Repeat([]byte("seven.."), frameBytes/2)

	if got, err := read(sample(t, table)); err != nil || !bytes.Equal(got, table) {
		t.Errorf("got %d of %d bytes: %v", len(got), len(table), err)
	}
}

func TestEveryChangeAndEveryCutIsNoticed(t *testing.T) {
	content, key := sample(t, []byte("rows"))

	for i := range content {
		changed := bytes.Clone(content)
		changed[i] ^= 1

		if _, err := read(changed, key); err == nil {
			t.Errorf("byte %d was changed", i)
		}

		if _, err := read(content[:i], key); err == nil {
			t.Errorf("it was cut after %d bytes", i)
		}
	}
}

func FuzzAFileGivesWhatWasWrittenOrNothing(f *testing.F) {
	content, key := sample(f, []byte("rows"))
	f.Add(content)
	f.Add([]byte(magic + `{"tables":[{}]}` + "\n\xff\xff\xff\xff"))

	f.Fuzz(func(t *testing.T, content []byte) {
		if table, err := read(content, key); err == nil && string(table) != "rows" {
			t.Errorf("it gave %q", table)
		}
	})
}
