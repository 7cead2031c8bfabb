package state

import (
	"math/bits"

	"github.com/zeebo/xxh3"
)

// An evictedSet is a Bloom filter of the keys that have left a cache which once held them all. A key
// that is in neither is new, and needs no read. A key's bits are in one word, so it costs one cache miss.
type evictedSet []uint64

func newEvictedSet(bytes int64) evictedSet { return make(evictedSet, bytes/8+1) }

func (s evictedSet) place(key []byte) (word *uint64, mask uint64) {
	hash := xxh3.Hash(key)
	index, _ := bits.Mul64(hash, uint64(len(s)))
	return &s[index], 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63)
}

func (s evictedSet) add(key []byte) {
	if s != nil {
		word, mask := s.place(key)
		*word |= mask
	}
}

// lacks is false for a nil set, which knows nothing.
func (s evictedSet) lacks(key []byte) bool {
	if s == nil {
		return false
	}
	word, mask := s.place(key)
	return *word&mask != mask
}
