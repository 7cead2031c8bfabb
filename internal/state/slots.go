package state

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"github.com/zeebo/xxh3"
)

// Slots is a hash table from bytes to values of type V. It beats a Go map here in three ways:
// short keys lie inside their entries, where the collector need not look; entries move only
// on request, so a pointer to a value stays good; and a batch of look-ups can overlap its cache misses.
// The zero value is empty.
type Slots[V any] struct {
	// Each word of index is a hash in the high half and a slot plus one in the low half, or zero.
	// It is probed linearly and is at most half full.
	index []uint64
	pages []*[pageSlots]entry[V]
	// longKeys has the keys that do not fit their entries, by page. It keeps their buffers for reuse.
	longKeys []*[pageSlots][]byte
	// A released slot waits in retired until no pointer to it can be held, and then in free.
	free, retired []Slot
	end           Slot
	count         int
	// otherBytes is the memory of the long keys, and that which the values point to.
	otherBytes int64
	warmed     uint32
}

// A Slot is the place of an entry.
type Slot int32

// NoSlot stands for an entry that is not there.
const NoSlot Slot = -1

const (
	pageSlots   = 64
	inlineBytes = 29
	longKey     = inlineBytes + 1
)

type entry[V any] struct {
	hash uint32
	// sealed is the epoch that last wrote the entry out.
	sealed uint32
	flags  flags
	keyLen uint8
	// size is that of the memory which the value points to.
	size   sizeClass
	inline [inlineBytes]byte
	value  V
}

type flags uint8

const (
	used   flags = 1 << iota // the slot holds a key
	live                     // the key has a value; if not, the entry records its absence
	dirty                    // the slot is in the table's list of changes
	stored                   // the store has the key, or will have when the sealed epoch commits
	queued                   // a queue's heap has the slot
	recent                   // the entry was used since eviction last passed it
)

// Hash hashes a key for [Slots]. A routed key with nothing after it can use its route.
func Hash(key []byte) uint32 { return uint32(xxh3.Hash(key)) }

// Len returns the number of entries.
func (s *Slots[V]) Len() int { return s.count }

func (s *Slots[V]) at(slot Slot) *entry[V] {
	return &s.pages[uint32(slot)/pageSlots][uint32(slot)%pageSlots]
}

// Value returns the value in a slot.
func (s *Slots[V]) Value(slot Slot) *V { return &s.at(slot).value }

// Key returns the key in a slot. It must not be changed.
func (s *Slots[V]) Key(slot Slot) []byte {
	if e := s.at(slot); e.keyLen != longKey {
		return e.inline[:e.keyLen]
	}
	return s.longKeys[slot/pageSlots][slot%pageSlots]
}

// Find returns the slot of a key, or NoSlot.
func (s *Slots[V]) Find(hash uint32, key []byte) Slot {
	if s.count == 0 {
		return NoSlot
	}
	mask := uint32(len(s.index) - 1)
	for i := hash & mask; ; i = (i + 1) & mask {
		word := s.index[i]
		if word == 0 {
			return NoSlot
		}
		if uint32(word>>32) == hash {
			if slot := Slot(uint32(word) - 1); string(s.Key(slot)) == string(key) {
				return slot
			}
		}
	}
}

// Insert adds a key that is not there, with a zero value.
func (s *Slots[V]) Insert(hash uint32, key []byte) Slot {
	slot := s.allocate()
	e := s.at(slot)
	e.hash, e.sealed, e.flags = hash, 0, e.flags&dirty|used
	if len(key) <= inlineBytes {
		e.keyLen = uint8(copy(e.inline[:], key))
	} else {
		long := s.longKeyAt(slot)
		e.keyLen, *long = longKey, append((*long)[:0], key...)
		s.otherBytes += longKeyBytes(*long)
	}
	if s.count++; 2*s.count > len(s.index) {
		old := s.index
		s.index = make([]uint64, max(16, 2*len(old)))
		for _, word := range old {
			if word != 0 {
				s.place(word)
			}
		}
	}
	s.place(indexWord(hash, slot))
	return slot
}

func (s *Slots[V]) longKeyAt(slot Slot) *[]byte {
	for int(slot/pageSlots) >= len(s.longKeys) {
		s.longKeys = append(s.longKeys, nil)
	}
	if s.longKeys[slot/pageSlots] == nil {
		s.longKeys[slot/pageSlots] = new([pageSlots][]byte)
	}
	return &s.longKeys[slot/pageSlots][slot%pageSlots]
}

const longestKeptKey = 128

func longKeyBytes(key []byte) int64 { return int64(cap(key)) + int64(unsafe.Sizeof(key)) }

func indexWord(hash uint32, slot Slot) uint64 { return uint64(hash)<<32 | uint64(slot+1) }

func (s *Slots[V]) allocate() Slot {
	if last := len(s.free) - 1; last >= 0 {
		const ahead = 32 // free slots lie all over memory too
		if last%ahead == ahead-1 {
			s.touch(s.free[last+1-ahead:])
		}
		slot := s.free[last]
		s.free = s.free[:last]
		return slot
	}
	if int(s.end) == len(s.pages)*pageSlots {
		s.pages = append(s.pages, new([pageSlots]entry[V]))
	}
	s.end++
	return s.end - 1
}

func (s *Slots[V]) place(word uint64) {
	mask := uint32(len(s.index) - 1)
	i := uint32(word>>32) & mask
	for s.index[i] != 0 {
		i = (i + 1) & mask
	}
	s.index[i] = word
}

// release removes an entry. Its key and value can be read until the next recycle.
func (s *Slots[V]) release(slot Slot) {
	e := s.at(slot)
	mask := uint32(len(s.index) - 1)
	hole := e.hash & mask
	for word := indexWord(e.hash, slot); s.index[hole] != word; {
		hole = (hole + 1) & mask
	}
	// Pull back each later word of the run that the hole would cut off from its home.
	for i := (hole + 1) & mask; s.index[i] != 0; i = (i + 1) & mask {
		if home := uint32(s.index[i] >> 32); (i-home)&mask >= (i-hole)&mask {
			s.index[hole], hole = s.index[i], i
		}
	}
	s.index[hole] = 0
	e.flags &= dirty
	s.resize(e, 0)
	s.count--
	s.retired = append(s.retired, slot)
}

func (s *Slots[V]) recycle() {
	var zero V
	for _, slot := range s.retired {
		e := s.at(slot)
		e.value = zero
		if e.keyLen == longKey {
			key := s.longKeyAt(slot)
			if s.otherBytes -= longKeyBytes(*key); cap(*key) > longestKeptKey {
				*key = nil
			}
		}
	}
	s.free, s.retired = append(s.free, s.retired...), s.retired[:0]
}

// A sizeClass is a number of bytes, rounded down to three significant bits.
type sizeClass uint8

func classOf(bytes int) sizeClass {
	shift := max(bits.Len(uint(bytes))-3, 0)
	return sizeClass(shift<<2 + bytes>>shift)
}

func (c sizeClass) bytes() int64 {
	if c < 8 {
		return int64(c)
	}
	return int64(4+c&3) << (c>>2 - 1)
}

func (s *Slots[V]) resize(e *entry[V], size sizeClass) {
	s.otherBytes, e.size = s.otherBytes+size.bytes()-e.size.bytes(), size
}

// Reset removes every entry and keeps the memory. Slots are then given out from 0 upwards.
func (s *Slots[V]) Reset() {
	clear(s.index)
	for _, p := range s.pages[:(s.end+pageSlots-1)/pageSlots] {
		clear(p[:])
	}
	*s = Slots[V]{index: s.index, pages: s.pages, longKeys: s.longKeys}
}

// WarmBatch is how many hashes [Slots.Warm] takes at once. Their entries fit the nearest cache.
const WarmBatch = 128

// Warm brings the entries of these hashes into the processor's cache. Each of its loops makes loads
// that do not depend on each other, so their misses overlap instead of queueing.
func (s *Slots[V]) Warm(hashes []uint32) {
	var found [WarmBatch]Slot
	s.warm(hashes, &found)
}

// Place finds or adds up to [WarmBatch] keys, which lie one after another and end at the given
// places, and appends their slots to dst.
func (s *Slots[V]) Place(dst []Slot, hashes []uint32, keys []byte, ends []int) []Slot {
	var found [WarmBatch]Slot
	isWarm, start := s.warm(hashes, &found) != nil, 0
	for n, hash := range hashes {
		key, slot := keys[start:ends[n]], found[n]
		if start = ends[n]; !isWarm || s.at(slot).flags&used == 0 || string(s.Key(slot)) != string(key) {
			if slot = s.Find(hash, key); slot == NoSlot {
				slot = s.Insert(hash, key)
			}
		}
		dst = append(dst, slot)
	}
	return dst
}

// warmHome starts to load the place of a hash in the index.
func (s *Slots[V]) warmHome(hash uint32) { s.warmed += uint32(s.index[hash&uint32(len(s.index)-1)]) }

// warm returns the slots that it has warmed, which are likely to be those of the hashes.
func (s *Slots[V]) warm(hashes []uint32, found *[WarmBatch]Slot) []Slot {
	const fitsInCache = 4096
	if s.count < fitsInCache {
		return nil
	}
	index, mask := s.index, uint32(len(s.index)-1)
	var sum uint64
	for _, hash := range hashes {
		sum += index[hash&mask]
	}
	s.warmed += uint32(sum)
	for n, hash := range hashes {
		i := hash & mask
		for index[i] != 0 && uint32(index[i]>>32) != hash {
			i = (i + 1) & mask
		}
		found[n] = max(Slot(uint32(index[i]))-1, 0)
	}
	s.touch(found[:len(hashes)])
	return found[:len(hashes)]
}

func (s *Slots[V]) touch(slots []Slot) {
	const line = 64
	var sum byte
	last := min(unsafe.Sizeof(entry[V]{})-1, 2*line)
	for _, slot := range slots {
		e := unsafe.Pointer(s.at(slot))
		sum += *(*byte)(e) + *(*byte)(unsafe.Add(e, last/2)) + *(*byte)(unsafe.Add(e, last))
	}
	s.warmed += uint32(sum) // or the compiler drops the loads
}

func routeHash(routed []byte) uint32 { return binary.BigEndian.Uint32(routed) }
