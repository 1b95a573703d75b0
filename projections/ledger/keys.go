package ledger

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/events/seal"
)

const secretContext = "ledger"

// secret is drawn once and stored sealed, rather than derived from the sealing key. So that key can be replaced
// by sealing this again, and the leaves and the public key stay as they are. The names are stored.
type secret struct {
	Signing string   `cbor:"signing"`
	Public  string   `cbor:"public"`
	Salting [32]byte `cbor:"salting"`
}

// SealedColumn lets a rotation of the sealing key reach the secret.
var SealedColumn = log.SealedColumn{
	Name:  "ledger.secret",
	Page:  `select secret from ledger where only_row > $1`,
	Start: []any{false},
	Scan: func(row pgx.CollectableRow) (log.Cell, error) {
		cell := log.Cell{Row: []any{true}, Context: []byte(secretContext)}
		err := row.Scan(&cell.Sealed)

		return cell, err
	},
	Replace: `update ledger set secret = $1 where only_row = $3 and substr(secret, 1, length($2::bytea)) = $2`,
}

type keys struct {
	signer  note.Signer
	public  PublicKey
	salting [32]byte
}

// newSecret returns the sealed keys of a new ledger, under an origin that no other has.
func newSecret(key *seal.Key, salting [32]byte) (sealed []byte, err error) {
	drawn := secret{Salting: salting}

	drawn.Signing, drawn.Public, err = note.GenerateKey(rand.Reader, "decklog/"+strings.ToLower(rand.Text()))
	if err != nil {
		return nil, fmt.Errorf("generate the ledger's key: %w", err)
	}

	return seal.Marshal(key, drawn, []byte(secretContext))
}

func openSecret(key *seal.Key, sealed []byte) (*keys, error) {
	stored, err := seal.Unmarshal[secret](key, sealed, []byte(secretContext))
	if err != nil {
		return nil, fmt.Errorf("%w: its keys cannot be read: %w", ErrInconsistent, err)
	}

	opened := &keys{salting: stored.Salting}
	if opened.signer, err = note.NewSigner(stored.Signing); err != nil {
		return nil, fmt.Errorf("use the ledger's key: %w", err)
	}

	opened.public, err = ParsePublicKey([]byte(stored.Public))

	return opened, err
}

// commit returns the salt and the digest of an event's body. The salt is computed, so a rebuild arrives at the
// same leaves. It is keyed, so Postgres alone confirms no guess at a sealed body. And it depends on the body,
// so it is gone when that is.
func (k *keys) commit(event *events.Event) (salt Salt, digest Digest) {
	if event.ErasedBy != 0 {
		return Salt{}, Digest(event.Remnant)
	}

	bodyHash := sha256.Sum256(event.Body)

	mac := hmac.New(sha256.New, k.salting[:])
	mac.Write(binary.BigEndian.AppendUint64(nil, uint64(event.Position))) //nolint:gosec // two's complement loses nothing
	mac.Write(bodyHash[:])
	mac.Sum(salt[:0])

	return salt, digestOf(salt, bodyHash)
}

func (k *keys) hash(event *events.Event) tlog.Hash {
	_, digest := k.commit(event)

	return hashLeaf(event, digest)
}

func (k *keys) sign(tree tlog.Tree) (Checkpoint, error) {
	text := fmt.Sprintf("%s\n%d\n%s\n", k.signer.Name(), tree.N, tree.Hash)

	signed, err := note.Sign(&note.Note{Text: text}, k.signer)
	if err != nil {
		return Checkpoint{}, fmt.Errorf("sign a checkpoint: %w", err)
	}

	return Checkpoint{Tree: tree, Signed: string(signed)}, nil
}
