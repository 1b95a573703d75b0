// Package seal encrypts what must not be readable in Postgres or on the bus.
//
// A sealed message is a random 24-byte nonce followed by the XChaCha20-Poly1305 ciphertext and tag. Nonces of
// that size can be drawn at random for as long as the log lives. Each message is bound to a context, which is
// authenticated but not stored, so that a ciphertext moved to another place does not open.
//
// A key file has a key on each line, the newest last, and more than one only during a rotation. A message does not
// name its key: each is tried, starting with the one that seals.
package seal

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/crypto/chacha20poly1305"
)

// ErrBroken means that a message was sealed under another key or context, or has been altered.
var ErrBroken = errors.New("sealed data does not open: it was altered, or sealed under another key")

// NonceSize is the length of what begins a sealed message, and tells it from every other.
const NonceSize = chacha20poly1305.NonceSizeX

// Key seals under one key of a file, and opens under any. It is safe for concurrent use, and takes no lock to do either.
type Key struct {
	ring     atomic.Pointer[ring]
	changing sync.Mutex
}

// Generate returns the content of a new key file.
func Generate() []byte {
	secret := make([]byte, chacha20poly1305.KeySize)
	_, _ = rand.Read(secret) // documented never to fail

	return append(hex.AppendEncode(nil, secret), '\n')
}

var errMalformed = fmt.Errorf("a sealing key is %d hexadecimal digits", 2*chacha20poly1305.KeySize)

// Parse reads the content of a key file. Its last key seals.
func Parse(file []byte) (*Key, error) {
	var members ring

	for _, line := range slices.Backward(bytes.Fields(file)) {
		secret, err := hex.AppendDecode(nil, line)
		if err != nil {
			return nil, errMalformed // the decoder's own error would quote part of the key
		}

		aead, err := chacha20poly1305.NewX(secret)
		if err != nil {
			return nil, errMalformed
		}

		digest := hmac.New(sha256.New, secret)
		digest.Write([]byte("decklog key fingerprint"))

		if fingerprint := hex.EncodeToString(digest.Sum(nil)[:8]); members.index(fingerprint) < 0 {
			members = append(members, member{aead: aead, fingerprint: fingerprint})
		}
	}

	if len(members) == 0 {
		return nil, errMalformed
	}

	return keyOf(members...), nil
}

// Seal encrypts plaintext, bound to context.
func (k *Key) Seal(plaintext, context []byte) []byte { return k.members()[0].seal(plaintext, context) }

// Open decrypts what [Key.Seal] made with the same context.
func (k *Key) Open(sealed, context []byte) ([]byte, error) {
	for _, candidate := range k.members() {
		if plaintext, err := candidate.open(sealed, context); err == nil {
			return plaintext, nil
		}
	}

	return nil, ErrBroken
}

func (m member) seal(plaintext, context []byte) []byte {
	nonce := make([]byte, NonceSize, NonceSize+len(plaintext)+m.aead.Overhead())
	_, _ = rand.Read(nonce)

	return m.aead.Seal(nonce, nonce, plaintext, context)
}

func (m member) open(sealed, context []byte) ([]byte, error) {
	if len(sealed) < NonceSize {
		return nil, ErrBroken
	}

	plaintext, err := m.aead.Open(nil, sealed[:NonceSize], sealed[NonceSize:], context)
	if err != nil {
		return nil, ErrBroken
	}

	return plaintext, nil
}
