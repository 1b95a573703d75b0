package seal_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/seal"
)

var place = []byte("row 7")

func parse(t *testing.T, file []byte) *seal.Key {
	t.Helper()

	key, err := seal.Parse(file)
	if err != nil {
		t.Fatal(err)
	}

	return key
}

func TestSealedMessageOpensUnderTheSameKeyFile(t *testing.T) {
	file := seal.Generate()

	for _, plaintext := range [][]byte{nil, {0}, []byte("hunter2"), bytes.Repeat([]byte{0xff, 0}, 1<<20)} {
		opened, err := parse(t, file).Open(parse(t, file).Seal(plaintext, place), place)
		if err != nil || !bytes.Equal(opened, plaintext) {
			t.Errorf("%d bytes came back as %d other bytes: %v", len(plaintext), len(opened), err)
		}
	}
}

func TestSealingHidesContentAndRepetition(t *testing.T) {
	key, plaintext := parse(t, seal.Generate()), []byte("correct horse battery staple")

	first, second := key.Seal(plaintext, place), key.Seal(plaintext, place)
	if bytes.Contains(first, plaintext) || bytes.Equal(first, second) {
		t.Errorf("the same plaintext was sealed as %x and %x", first, second)
	}
}

func TestMessageOpensNowhereElse(t *testing.T) {
	key := parse(t, seal.Generate())
	sealed := key.Seal([]byte("hunter2"), place)

	for name, attempt := range map[string]struct {
		key     *seal.Key
		context []byte
	}{
		"another key":     {parse(t, seal.Generate()), place},
		"another context": {key, []byte("row 8")},
		"no context":      {key, nil},
	} {
		if opened, err := attempt.key.Open(sealed, attempt.context); !errors.Is(err, seal.ErrBroken) || opened != nil {
			t.Errorf("%s: got %q, %v; want ErrBroken", name, opened, err)
		}
	}
}

func TestEveryAlterationIsNoticed(t *testing.T) {
	key := parse(t, seal.Generate())
	sealed := key.Seal([]byte("hunter2"), place)
	altered := append(make([][]byte, 0, 2*len(sealed)+1), append(bytes.Clone(sealed), 0))

	for i := range sealed {
		flipped := bytes.Clone(sealed)
		flipped[i] ^= 1
		altered = append(altered, flipped, sealed[:i])
	}

	for _, message := range altered {
		if _, err := key.Open(message, place); !errors.Is(err, seal.ErrBroken) {
			t.Errorf("%x, altered to %x: got %v, want ErrBroken", sealed, message, err)
		}
	}
}

func TestMalformedKeyIsRefusedWithoutBeingQuoted(t *testing.T) {
	digits := strings.Repeat("ab", 32)

	for _, file := range []string{"", digits[:62], digits[:63], digits + "ab", digits[:62] + "zz"} {
		const want = "a sealing key is 64 hexadecimal digits"
		if _, err := seal.Parse([]byte(file)); err == nil || err.Error() != want {
			t.Errorf("Parse(%q) = %v, want %q", file, err, want)
		}
	}
}

func TestFingerprintDependsOnTheKeyAlone(t *testing.T) {
	file := seal.Generate()
	fingerprint := parse(t, file).Fingerprint()

	if respaced := parse(t, []byte(" "+string(bytes.TrimSpace(file))+"\r\n")).Fingerprint(); respaced != fingerprint {
		t.Errorf("white space changed the fingerprint from %s to %s", fingerprint, respaced)
	}

	if parse(t, seal.Generate()).Fingerprint() == fingerprint || bytes.Contains(file, []byte(fingerprint)) {
		t.Errorf("fingerprint %s is shared with another key, or is part of the key", fingerprint)
	}
}

func TestCommandSurvivesMarshalling(t *testing.T) {
	key := parse(t, seal.Generate())
	command := events.Command{
		Action: events.Patch, Target: events.Key{Resource: "secrets", Name: "not\xffUTF-8"}, Payload: []byte{0, 0xff},
		Options: events.Options{DryRun: true, FieldManager: "kubectl"},
	}.Issued(time.Unix(1_800_000_000, 123_456_789))

	sealed, err := seal.Marshal(key, command, place)
	if err != nil {
		t.Fatal(err)
	}

	opened, err := seal.Unmarshal[*events.Command](key, sealed, place)
	if diff := cmp.Diff(command, opened); err != nil || diff != "" {
		t.Errorf("error %v; -sealed +opened:\n%s", err, diff)
	}

	if _, err := seal.Unmarshal[*events.Command](key, sealed, nil); !errors.Is(err, seal.ErrBroken) {
		t.Errorf("in another context: got %v, want ErrBroken", err)
	}

	if _, err := seal.Unmarshal[[]string](key, sealed, place); err == nil {
		t.Error("a command was decoded as a list")
	}
}
