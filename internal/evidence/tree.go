package evidence

import (
	"crypto/sha256"
	"math/bits"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// span is a node of the tree: the leaves from lo up to hi, which are the events lo+1 to hi.
type span struct{ lo, hi int64 }

// split returns the end of the node's left child.
func (s span) split() int64 { return s.lo + 1<<(bits.Len64(uint64(s.hi-s.lo-1))-1) }

// indexes returns where the node's complete subtrees are stored, from left to right.
func (s span) indexes() (indexes []int64) {
	for s.lo < s.hi {
		level := bits.Len64(uint64(s.hi-s.lo)) - 1
		indexes = append(indexes, tlog.StoredHashIndex(level, s.lo>>level))
		s.lo += 1 << level
	}
	return indexes
}

// siblings returns the nodes beside the way from s down to an event, top first.
func (s span) siblings(seq int64) (beside []span) {
	for s.hi-s.lo > 1 {
		if middle := s.split(); seq <= middle {
			beside, s.hi = append(beside, span{middle, s.hi}), middle
		} else {
			beside, s.lo = append(beside, span{s.lo, middle}), middle
		}
	}
	return beside
}

// edge is a tree's complete subtrees, from left to right: one for each bit set in size.
type edge struct {
	size   int64
	hashes []tlog.Hash
}

// push adds a complete subtree of width leaves. It appends to made that
// subtree's hash, and then the hash of each one that it completes.
func (e *edge) push(width int64, hash tlog.Hash, made []tlog.Hash) []tlog.Hash {
	made = append(made, hash)
	for w := width; e.size&w != 0; w <<= 1 {
		last := len(e.hashes) - 1
		hash, e.hashes = tlog.NodeHash(e.hashes[last], hash), e.hashes[:last]
		made = append(made, hash)
	}
	e.size, e.hashes = e.size+width, append(e.hashes, hash)
	return made
}

func (e *edge) tree() tlog.Tree { return tlog.Tree{N: e.size, Hash: fold(e.hashes)} }

// fold returns the hash of a node from those of its complete subtrees.
func fold(hashes []tlog.Hash) tlog.Hash {
	if len(hashes) == 0 {
		return sha256.Sum256(nil)
	}
	hash := hashes[len(hashes)-1]
	for _, left := range slices.Backward(hashes[:len(hashes)-1]) {
		hash = tlog.NodeHash(left, hash)
	}
	return hash
}
