// Package ledger keeps an RFC 6962 Merkle tree over the events and signs its head, so that altering the record
// can be detected (G7). It also reads and writes the export, from which a [Verifier] recomputes the tree with
// nothing but the public key.
//
// The nth event of the log is leaf n, whatever its position. Version 1 of a leaf is frozen:
//
//	"decklog leaf v1\n"
//	position, previous, cause      8 bytes each; all numbers are big-endian
//	time                           8 bytes of Unix seconds, then 4 of nanoseconds
//	command                        16 bytes
//	last, sealed                   1 byte each, 0 or 1
//	type, resource, namespace, name, uid, actor, impersonator, reason
//	                               each as 4 bytes of length, then its UTF-8
//	digest                         SHA-256(salt || SHA-256(body))
//
// The body is the JSON and not the stored bytes, so it may be compressed or sealed anew, or destroyed if its
// digest is kept, and no leaf changes.
package ledger

import (
	"crypto/sha256"
	"encoding/binary"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/decklog/decklog/events"
)

const leafVersion = "decklog leaf v1\n"

type (
	// Salt keeps a [Digest] from confirming a guess at the body.
	Salt [32]byte
	// Digest stands for a body in a leaf.
	Digest [sha256.Size]byte
)

func digestOf(salt Salt, bodyHash [sha256.Size]byte) Digest {
	return sha256.Sum256(append(salt[:], bodyHash[:]...))
}

// encodeLeaf returns what the tree hashes for an event.
func encodeLeaf(event *events.Event, digest Digest) []byte {
	leaf := append(make([]byte, 0, 320), leafVersion...)

	for _, number := range [...]int64{int64(event.Position), int64(event.Previous), int64(event.Cause), event.Time.Unix()} {
		leaf = binary.BigEndian.AppendUint64(leaf, uint64(number)) //nolint:gosec // two's complement loses nothing
	}

	leaf = binary.BigEndian.AppendUint32(leaf, uint32(event.Time.Nanosecond())) //nolint:gosec // below a billion
	leaf = append(leaf, event.Command[:]...)
	leaf = append(leaf, flag(event.Last), flag(event.Sealed))

	for _, text := range [...]string{
		string(event.Type), event.Resource, event.Namespace, event.Name, event.UID,
		event.Actor.Name, event.Actor.Impersonator, event.Reason,
	} {
		leaf = binary.BigEndian.AppendUint32(leaf, uint32(len(text))) //nolint:gosec // Postgres's text ends at 1 GB
		leaf = append(leaf, text...)
	}

	return append(leaf, digest[:]...)
}

func hashLeaf(event *events.Event, digest Digest) tlog.Hash {
	return tlog.RecordHash(encodeLeaf(event, digest))
}

func flag(set bool) byte {
	if set {
		return 1
	}

	return 0
}
