package ledger

import (
	"crypto/sha256"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// frontier is all that must be known of a tree in order to add to it: the hash of one complete subtree for each
// bit that is set in its size, largest first. With 6 leaves, those of leaves 0 to 3 and of leaves 4 and 5.
type frontier struct {
	size  int64
	peaks []tlog.Hash
}

// peakIndexes says where the frontier of a tree is among tlog's stored hashes.
func peakIndexes(size int64) (indexes []int64) {
	for level := 62; level >= 0; level-- {
		if size>>level&1 == 1 {
			indexes = append(indexes, tlog.StoredHashIndex(level, size>>level-1))
		}
	}

	return indexes
}

// add appends a leaf. It returns what [tlog.StoredHashes] would, joined: the leaf's hash, and then that of each
// subtree which it completes.
func (f *frontier) add(hash tlog.Hash) (stored []byte) {
	stored = append(stored, hash[:]...)

	for bits := f.size; bits&1 == 1; bits >>= 1 {
		last := len(f.peaks) - 1
		hash, f.peaks = tlog.NodeHash(f.peaks[last], hash), f.peaks[:last]
		stored = append(stored, hash[:]...)
	}

	f.size, f.peaks = f.size+1, append(f.peaks, hash)

	return stored
}

func (f *frontier) tree() tlog.Tree {
	if f.size == 0 {
		return tlog.Tree{Hash: sha256.Sum256(nil)}
	}

	last := len(f.peaks) - 1

	root := f.peaks[last]
	for _, peak := range slices.Backward(f.peaks[:last]) {
		root = tlog.NodeHash(peak, root)
	}

	return tlog.Tree{N: f.size, Hash: root}
}
