package store

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/weirstream/weir/internal/radix"
)

// Changes is a list of writes and deletes, packed so that a million of them are two allocations.
// The zero value is empty.
type Changes struct {
	// Each change is a header (the key's length and the value's), the key and the value.
	data   []byte
	starts []int
	// shared holds the values that were not copied. Such a change has an index here for its value.
	shared      [][]byte
	sharedBytes int
	warmed      byte
}

const (
	headerBytes = 8
	// Lengths of a value that say it is elsewhere.
	deleted  = math.MaxUint32
	isShared = math.MaxUint32 - 1
)

// Len returns the number of changes.
func (c *Changes) Len() int { return len(c.starts) }

// Bytes returns the memory that the changes fill.
func (c *Changes) Bytes() int { return len(c.data) + c.sharedBytes }

// Reset empties the list and keeps its memory.
func (c *Changes) Reset() { *c = Changes{data: c.data[:0], starts: c.starts[:0]} }

// Grow makes room for n more changes of about the given size, key and value together.
func (c *Changes) Grow(n, bytesEach int) {
	c.data = slices.Grow(c.data, n*(headerBytes+PrefixBytes+bytesEach))
	c.starts = slices.Grow(c.starts, n)
}

// Begin starts a write and returns a buffer. The caller appends the value to it and calls End.
func (c *Changes) Begin(table Prefix, key []byte) []byte {
	c.starts = append(c.starts, len(c.data))
	c.data = binary.LittleEndian.AppendUint64(c.data, uint64(PrefixBytes+len(key))|deleted<<32)
	c.data = table.Key(c.data, key)
	return c.data
}

// End finishes the write that Begin started, and returns its value.
func (c *Changes) End(buffer []byte) []byte {
	value := buffer[len(c.data):]
	binary.LittleEndian.PutUint32(buffer[c.starts[len(c.starts)-1]+4:], uint32(len(value)))
	c.data = buffer
	return value
}

// Put adds a write.
func (c *Changes) Put(table Prefix, key, value []byte) {
	c.End(append(c.Begin(table, key), value...))
}

// PutShared adds a write without copying its value, which must not change.
func (c *Changes) PutShared(table Prefix, key, value []byte) {
	c.data = binary.LittleEndian.AppendUint32(c.Begin(table, key), uint32(len(c.shared)))
	binary.LittleEndian.PutUint32(c.data[c.starts[len(c.starts)-1]+4:], isShared)
	c.shared, c.sharedBytes = append(c.shared, value), c.sharedBytes+len(value)
}

// Delete adds a delete.
func (c *Changes) Delete(table Prefix, key []byte) { c.Begin(table, key) }

// At returns the change at index i. The key starts with its table's prefix.
func (c *Changes) At(i int) (key, value []byte, isDelete bool) {
	start := c.starts[i]
	key = c.keyAt(start)
	value = c.data[start+headerBytes+len(key):]
	switch size := binary.LittleEndian.Uint32(c.data[start+4:]); size {
	case deleted:
		return key, nil, true
	case isShared:
		return key, c.shared[binary.LittleEndian.Uint32(value)], false
	default:
		return key, value[:size], false
	}
}

// Warm is called with each index in turn by one who reads sorted changes. They lie all over memory,
// and it loads many at a time, so that the cache misses overlap.
func (c *Changes) Warm(i int) {
	const ahead = 64
	if i%ahead != 0 {
		return
	}
	for _, start := range c.starts[i:min(i+ahead, len(c.starts))] {
		c.warmed += c.data[start] + c.data[min(start+32, len(c.data)-1)]
	}
}

func (c *Changes) keyAt(start int) []byte {
	return c.data[start+headerBytes:][:binary.LittleEndian.Uint32(c.data[start:])]
}

// Sort puts the changes in key order.
func (c *Changes) Sort() {
	order := make([]uint64, len(c.starts))
	for i := range order {
		order[i] = uint64(i)
	}
	c.sortFrom(order, make([]uint64, len(order)), 0)
	sorted := make([]int, len(order))
	for i, word := range order {
		sorted[i] = c.starts[uint32(word)]
	}
	c.starts = sorted
}

// KeepLast puts the changes in key order, and leaves only the latest of each key.
func (c *Changes) KeepLast() {
	c.Sort()
	kept := c.starts[:0]
	for i, start := range c.starts {
		if c.Warm(i); i > 0 && bytes.Equal(c.keyAt(start), c.keyAt(kept[len(kept)-1])) {
			kept[len(kept)-1] = max(start, kept[len(kept)-1])
		} else {
			kept = append(kept, start)
		}
	}
	c.starts = kept
}

// sortFrom sorts changes whose keys agree on their first depth bytes. Each word of order has a
// change's index in its low half and gets four bytes of its key in its high half, so that sorting
// moves integers and seldom visits a key.
func (c *Changes) sortFrom(order, spare []uint64, depth int) {
	const fewChanges, longKey = 64, 64
	if len(order) < fewChanges || depth > longKey {
		slices.SortFunc(order, func(a, b uint64) int {
			return bytes.Compare(c.keyAt(c.starts[uint32(a)]), c.keyAt(c.starts[uint32(b)]))
		})
		return
	}
	for i, word := range order {
		var piece [4]byte
		if key := c.keyAt(c.starts[uint32(word)]); depth < len(key) {
			copy(piece[:], key[depth:])
		}
		order[i] = uint64(binary.BigEndian.Uint32(piece[:]))<<32 | word&math.MaxUint32
	}
	radix.SortByHighHalf(order, spare[:len(order)])
	for len(order) > 0 {
		ties := 1
		for ties < len(order) && order[ties]>>32 == order[0]>>32 {
			ties++
		}
		if ties > 1 {
			c.sortFrom(order[:ties], spare, depth+4)
		}
		order = order[ties:]
	}
}
