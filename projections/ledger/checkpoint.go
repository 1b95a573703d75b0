package ledger

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Checkpoint is a head of the tree whose signature has been checked.
type Checkpoint struct {
	tlog.Tree

	// Signed is the note in C2SP's tlog-checkpoint format.
	Signed string
}

// PublicKey checks the checkpoints of one ledger.
type PublicKey struct {
	verifier note.Verifier
	text     string
}

// ParsePublicKey reads a key in the form ORIGIN+ID+KEY.
func ParsePublicKey(file []byte) (PublicKey, error) {
	text := tidy(file)

	verifier, err := note.NewVerifier(text)
	if err != nil {
		return PublicKey{}, errors.New("this is not a public key, which is one line of the form decklog/NAME+ID+KEY")
	}

	return PublicKey{verifier: verifier, text: text}, nil
}

// String gives the key as [ParsePublicKey] reads it.
func (k PublicKey) String() string { return k.text }

// Origin names the ledger.
func (k PublicKey) Origin() string { return k.verifier.Name() }

var errNoCheckpoint = errors.New("this is not a checkpoint, which has an origin, a size, a hash and then a signature")

// Open reads a checkpoint that the key has signed. Other signatures, such as a witness's, are passed over.
func (k PublicKey) Open(file []byte) (Checkpoint, error) {
	signed := tidy(file) + "\n"
	opened, err := note.Open([]byte(signed), note.VerifierList(k.verifier))

	if other, ok := errors.AsType[*note.UnverifiedNoteError](err); ok {
		origin, _, _ := strings.Cut(other.Note.Text, "\n")

		claimed, err := parseCheckpoint(origin, other.Note.Text, signed)
		if err == nil {
			err = &OtherLedgerError{Checkpoint: claimed, expected: k.Origin(), origin: origin}
		}

		return Checkpoint{}, err
	} else if _, ok := errors.AsType[*note.InvalidSignatureError](err); ok {
		return Checkpoint{}, errors.New("its signature is wrong: it was changed after it was signed")
	} else if err != nil {
		return Checkpoint{}, errNoCheckpoint
	}

	return parseCheckpoint(k.Origin(), opened.Text, signed)
}

func parseCheckpoint(origin, text, signed string) (Checkpoint, error) {
	lines := strings.Split(text, "\n")
	if len(lines) < 4 || lines[0] != origin {
		return Checkpoint{}, errNoCheckpoint
	}

	size, sizeErr := strconv.ParseUint(lines[1], 10, 62)
	root, rootErr := tlog.ParseHash(lines[2])

	if sizeErr != nil || rootErr != nil {
		return Checkpoint{}, errNoCheckpoint
	}

	return Checkpoint{Tree: tlog.Tree{N: int64(size), Hash: root}, Signed: signed}, nil
}

// asUTF8 drops a byte order mark, and converts the UTF-16 that Windows PowerShell redirects into.
func asUTF8(file io.Reader) io.Reader {
	return transform.NewReader(file, unicode.BOMOverride(transform.Nop))
}

// tidy undoes what editors and mail do to a short text: its encoding, its line ends and the space around lines.
func tidy(file []byte) string {
	text, _ := io.ReadAll(asUTF8(bytes.NewReader(file))) // what cannot be converted does not parse either

	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	for i := range lines {
		lines[i] = strings.TrimSpace(lines[i])
	}

	return strings.Join(lines, "\n")
}
