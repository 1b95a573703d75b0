package seal_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/decklog/decklog/events/seal"
)

func TestTheLastKeyOfAFileSealsAndAnyOpens(t *testing.T) {
	older, newer := seal.Generate(), seal.Generate()
	both := parse(t, slices.Concat(older, []byte("\r\n"), older, newer))

	want := []string{parse(t, newer).Fingerprint(), parse(t, older).Fingerprint()}
	if got := both.Fingerprints(); !slices.Equal(got, want) {
		t.Fatalf("fingerprints %v, want %v", got, want)
	}

	if _, err := both.Open(parse(t, older).Seal(nil, place), place); err != nil {
		t.Errorf("what the older key sealed: %v", err)
	}

	if _, err := parse(t, newer).Open(both.Seal(nil, place), place); err != nil {
		t.Errorf("the newer key alone: %v", err)
	}

	if _, err := seal.Parse(slices.Concat(older, newer[:20])); err == nil {
		t.Error("a file that was cut short was accepted")
	}
}

func TestAKeyIsAdoptedUsedAndThenTheOtherForgotten(t *testing.T) {
	key, next := parse(t, seal.Generate()), parse(t, seal.Generate())
	first := key.Only(key.Fingerprint())
	before := key.Seal(nil, place)

	key.Use(next.Fingerprint())
	key.Adopt(next)
	key.Forget(first.Fingerprint())

	if _, err := first.Open(key.Seal(nil, place), place); err != nil {
		t.Errorf("before the switch, another key seals: %v", err)
	}

	key.Use(next.Fingerprint())

	if _, err := key.Open(before, place); err != nil || key.Fingerprint() != next.Fingerprint() {
		t.Errorf("after the switch, %s seals, and the old key gives %v", key.Fingerprint(), err)
	}

	key.Forget(first.Fingerprint())

	if _, err := key.Open(before, place); !errors.Is(err, seal.ErrBroken) || key.Only(first.Fingerprint()) != nil {
		t.Errorf("a forgotten key: %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(slices.Concat(seal.Generate(), seal.Generate()))
	f.Add([]byte(" \n"))
	f.Fuzz(func(t *testing.T, file []byte) {
		if key, err := seal.Parse(file); err == nil {
			if _, err := key.Open(key.Seal(file, place), place); err != nil {
				t.Error(err)
			}
		}
	})
}
