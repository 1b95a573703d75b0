package seal

import (
	"crypto/rand"

	"golang.org/x/crypto/chacha20poly1305"
)

// SealForGood is for what is never rewritten. It seals plaintext under a key of its own, and returns that data
// key sealed under k. Destroying the data key erases the message, and k can be replaced by sealing the data
// keys again.
func (k *Key) SealForGood(plaintext, context []byte) (sealed, dataKey []byte) {
	secret := make([]byte, chacha20poly1305.KeySize)
	_, _ = rand.Read(secret) // documented never to fail

	aead, _ := chacha20poly1305.NewX(secret) // fails only for a key of another size

	return member{aead: aead}.seal(plaintext, context), k.Seal(secret, context)
}

// OpenForGood reverses [Key.SealForGood].
func (k *Key) OpenForGood(sealed, dataKey, context []byte) ([]byte, error) {
	secret, err := k.Open(dataKey, context)
	if err != nil {
		return nil, err
	}

	aead, err := chacha20poly1305.NewX(secret)
	if err != nil {
		return nil, ErrBroken
	}

	return member{aead: aead}.open(sealed, context)
}
