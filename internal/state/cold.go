package state

import (
	"encoding/binary"
	"math/bits"

	"github.com/weirstream/weir/internal/keys"
)

// A coldCache keeps evicted values encoded. They take a third of the room that they did, and come
// back ten times as fast as from the store. The store has them all too, so any may be forgotten.
//
// It is a linear hash table: it grows and shrinks by a bucket at a time, and so never holds two
// copies of itself. A full bucket forgets its oldest entries. The zero value has no room.
type coldCache struct {
	// A bucket is two bytes for the length of its entries, and then those, the oldest first. An entry
	// is a key without its route, and then a value, each after its length.
	pages       [][]byte
	buckets     uint32
	bucketBytes int
	// filled is the size of all the entries, and room the size that the buckets may grow to.
	filled, room int64
	scratch      []byte
	warmed       byte
}

const (
	pageBuckets                = 16
	leastBucket, largestBucket = 256, 8 << 10
	bucketHeader               = 2
)

func (c *coldCache) bytes() int64 { return int64(c.buckets) * int64(c.bucketBytes) }

func (c *coldCache) indexOf(route uint32) uint32 {
	width := bits.Len32(c.buckets - 1)
	i := route & (1<<width - 1)
	if i >= c.buckets { // that bucket has yet to be split off
		i -= 1 << (width - 1)
	}
	return i
}

func (c *coldCache) bucket(i uint32) []byte {
	return c.pages[i/pageBuckets][int(i%pageBuckets)*c.bucketBytes:][:c.bucketBytes]
}

func entriesOf(bucket []byte) []byte {
	return bucket[bucketHeader:][:binary.LittleEndian.Uint16(bucket)]
}

// setEntries takes entries that may lie in the bucket itself.
func (c *coldCache) setEntries(bucket, first, rest []byte) {
	c.filled += int64(len(first) + len(rest) - len(entriesOf(bucket)))
	n := copy(bucket[bucketHeader:], first)
	n += copy(bucket[bucketHeader+n:], rest)
	binary.LittleEndian.PutUint16(bucket, uint16(n))
}

func appendSized(dst, data []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(data))), data...)
}

func cutSized(src []byte) (data, rest []byte) {
	size, start := int(src[0]), 1
	if size >= 0x80 { // no length in a bucket takes more than two bytes
		size, start = size&0x7F|int(src[1])<<7, 2
	}
	return src[start : start+size], src[start+size:]
}

func cutEntry(entries []byte) (key, value, rest []byte) {
	key, rest = cutSized(entries)
	value, rest = cutSized(rest)
	return key, value, rest
}

// put adds the value of a routed key that is not there.
func (c *coldCache) put(routed, value []byte) {
	if len(routed)+len(value) > largestBucket/2 {
		return
	}
	entry := appendSized(appendSized(c.scratch[:0], routed[keys.RouteBytes:]), value)
	if c.scratch = entry; c.buckets == 0 {
		const entriesEach = 10
		c.bucketBytes = min(max(1<<bits.Len(uint(entriesEach*len(entry))), leastBucket), largestBucket)
	}
	// A bucket that has yet to be split may have twice the entries of the others.
	if 2*c.filled >= c.bytes() && c.bytes()+int64(c.bucketBytes) <= c.room {
		c.grow()
	}
	if c.buckets == 0 || len(entry) > c.bucketBytes-bucketHeader {
		return
	}
	bucket := c.bucket(c.indexOf(routeHash(routed)))
	kept := entriesOf(bucket)
	for bucketHeader+len(kept)+len(entry) > len(bucket) {
		_, _, kept = cutEntry(kept)
	}
	c.setEntries(bucket, kept, entry)
}

// take removes the value of a routed key and returns it. The bytes are good until the next call.
func (c *coldCache) take(routed []byte) (value []byte, found bool) {
	if c.buckets == 0 {
		return nil, false
	}
	bucket := c.bucket(c.indexOf(routeHash(routed)))
	entries, wanted := entriesOf(bucket), routed[keys.RouteBytes:]
	for unread := entries; len(unread) > 0; {
		key, value, rest := cutEntry(unread)
		if string(key) == string(wanted) {
			c.scratch = append(c.scratch[:0], value...)
			c.setEntries(bucket, entries[:len(entries)-len(unread)], rest)
			return c.scratch, true
		}
		unread = rest
	}
	return nil, false
}

// warm starts to load the bucket of a route into the processor's cache.
func (c *coldCache) warm(route uint32) {
	if c.buckets > 0 {
		bucket := c.bucket(c.indexOf(route))
		c.warmed += bucket[0] + bucket[64] + bucket[128] + bucket[192]
	}
}

// grow adds a bucket, which takes about half of another's entries.
func (c *coldCache) grow() {
	added := c.buckets
	if c.buckets++; added%pageBuckets == 0 {
		c.pages = append(c.pages, make([]byte, pageBuckets*c.bucketBytes))
	}
	if added == 0 {
		return
	}
	from, to := c.bucket(added-1<<(bits.Len32(added)-1)), c.bucket(added)
	kept := entriesOf(from)[:0]
	for unread := entriesOf(from); len(unread) > 0; {
		key, _, rest := cutEntry(unread)
		if entry := unread[:len(unread)-len(rest)]; c.indexOf(uint32(keys.RouteFor(key))) == added {
			c.setEntries(to, entriesOf(to), entry)
		} else {
			kept = append(kept, entry...)
		}
		unread = rest
	}
	c.setEntries(from, kept, nil)
}

// setRoom forgets the buckets that no longer fit.
func (c *coldCache) setRoom(room int64) {
	for c.room = room; c.bytes() > max(room, 0); {
		c.buckets--
		c.setEntries(c.bucket(c.buckets), nil, nil)
		if last := len(c.pages) - 1; c.buckets%pageBuckets == 0 {
			c.pages[last], c.pages = nil, c.pages[:last]
		}
	}
}
