package state

import "math/bits"

// An evictedSet is a Bloom filter of the routes of the keys that have left a cache which once held
// them all. A key that is in neither is new, and needs no read. A route's bits are in one word, so it
// costs one cache miss. A nil set knows nothing.
type evictedSet []uint64

func newEvictedSet(bytes int64) evictedSet { return make(evictedSet, bytes/8+1) }

func (s evictedSet) bytes() int64 { return 8 * int64(max(len(s)-1, 0)) }

func (s evictedSet) place(route uint32) (word *uint64, mask uint64) {
	high, low := bits.Mul64(uint64(route)^0xA0761D6478BD642F, 0xE7037ED1A0B428DB)
	hash := high ^ low
	index, _ := bits.Mul64(hash, uint64(len(s)))
	return &s[index], 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63)
}

func (s evictedSet) add(route uint32) {
	if s != nil {
		word, mask := s.place(route)
		*word |= mask
	}
}

func (s evictedSet) lacks(route uint32) bool {
	if s == nil {
		return false
	}
	word, mask := s.place(route)
	return *word&mask != mask
}
