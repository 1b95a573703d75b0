// Package seal encrypts what must not be readable in Postgres or on the bus.
//
// A sealed message is a random 24-byte nonce followed by the XChaCha20-Poly1305 ciphertext and tag. Nonces of
// that size can be drawn at random for as long as the log lives. Each message is bound to a context, which is
// authenticated but not stored, so that a ciphertext moved to another place does not open.
package seal

import (
	"bytes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"golang.org/x/crypto/chacha20poly1305"
)

// ErrBroken means that a message was sealed under another key or context, or has been altered.
var ErrBroken = errors.New("sealed data does not open: it was altered, or sealed under another key")

// Key seals and opens messages. It is safe for concurrent use.
type Key struct {
	aead        cipher.AEAD
	fingerprint string
}

// Generate returns the content of a new key file.
func Generate() []byte {
	secret := make([]byte, chacha20poly1305.KeySize)
	_, _ = rand.Read(secret) // documented never to fail

	return append(hex.AppendEncode(nil, secret), '\n')
}

// Parse reads the content of a key file.
func Parse(file []byte) (*Key, error) {
	secret, err := hex.AppendDecode(nil, bytes.TrimSpace(file))
	if err != nil || len(secret) != chacha20poly1305.KeySize {
		// The decoder's own error would quote part of the key.
		return nil, fmt.Errorf("a sealing key is %d hexadecimal digits", 2*chacha20poly1305.KeySize)
	}

	aead, err := chacha20poly1305.NewX(secret)
	if err != nil {
		return nil, fmt.Errorf("prepare the sealing key: %w", err)
	}

	digest := hmac.New(sha256.New, secret)
	digest.Write([]byte("decklog key fingerprint"))

	return &Key{aead: aead, fingerprint: hex.EncodeToString(digest.Sum(nil)[:8])}, nil
}

// Fingerprint identifies the key and reveals nothing about it.
func (k *Key) Fingerprint() string { return k.fingerprint }

// Seal encrypts plaintext, bound to context.
func (k *Key) Seal(plaintext, context []byte) []byte {
	nonce := make([]byte, k.aead.NonceSize(), k.aead.NonceSize()+len(plaintext)+k.aead.Overhead())
	_, _ = rand.Read(nonce)

	return k.aead.Seal(nonce, nonce, plaintext, context)
}

// Open decrypts what [Key.Seal] made with the same context.
func (k *Key) Open(sealed, context []byte) ([]byte, error) {
	size := k.aead.NonceSize()
	if len(sealed) < size {
		return nil, ErrBroken
	}

	plaintext, err := k.aead.Open(nil, sealed[:size], sealed[size:], context)
	if err != nil {
		return nil, ErrBroken
	}

	return plaintext, nil
}
