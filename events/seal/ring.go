package seal

import (
	"crypto/cipher"
	"slices"
)

// member is one line of a key file.
type member struct {
	aead        cipher.AEAD
	fingerprint string
}

// ring is never changed once it is in use. Its first member seals.
type ring []member

func keyOf(members ...member) *Key {
	key := &Key{}
	key.ring.Store((*ring)(&members))

	return key
}

func (r ring) index(fingerprint string) int {
	return slices.IndexFunc(r, func(m member) bool { return m.fingerprint == fingerprint })
}

func (k *Key) members() ring { return *k.ring.Load() }

// Fingerprint identifies the key that seals, and reveals nothing about it.
func (k *Key) Fingerprint() string { return k.members()[0].fingerprint }

// Fingerprints identifies every key that opens, starting with the one that seals.
func (k *Key) Fingerprints() []string {
	members := k.members()

	fingerprints := make([]string, len(members))
	for i := range members {
		fingerprints[i] = members[i].fingerprint
	}

	return fingerprints
}

// Only returns one of the keys by itself, or nil. Later changes to k do not affect it.
func (k *Key) Only(fingerprint string) *Key {
	members := k.members()
	if i := members.index(fingerprint); i >= 0 {
		return keyOf(members[i])
	}

	return nil
}

// Adopt makes k open whatever other does.
func (k *Key) Adopt(other *Key) {
	k.change(func(members ring) ring {
		for _, offered := range other.members() {
			if members.index(offered.fingerprint) < 0 {
				members = append(members, offered)
			}
		}

		return members
	})
}

// Use seals with a key from now on, if k has it.
func (k *Key) Use(fingerprint string) {
	k.change(func(members ring) ring {
		if i := members.index(fingerprint); i > 0 {
			members[0], members[i] = members[i], members[0]
		}

		return members
	})
}

// Forget drops a key, unless it is the one that seals.
func (k *Key) Forget(fingerprint string) {
	k.change(func(members ring) ring {
		if i := members.index(fingerprint); i > 0 {
			return slices.Delete(members, i, i+1)
		}

		return members
	})
}

func (k *Key) change(edit func(ring) ring) {
	k.changing.Lock()
	defer k.changing.Unlock()

	edited := edit(slices.Clone(k.members()))
	k.ring.Store(&edited)
}
