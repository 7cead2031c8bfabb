// Package murmur places keys in partitions as Kafka's Java client does.
package murmur

import "encoding/binary"

// Partition returns the partition of a key.
func Partition(key []byte, partitions int) int { return int(hash(key)&0x7FFFFFFF) % partitions }

// hash is 32-bit MurmurHash2, with Kafka's seed.
func hash(key []byte) uint32 {
	const seed, multiplier = 0x9747B28C, 0x5BD1E995
	h := seed ^ uint32(len(key))
	for ; len(key) >= 4; key = key[4:] {
		word := binary.LittleEndian.Uint32(key) * multiplier
		h = h*multiplier ^ (word^word>>24)*multiplier
	}
	if len(key) > 0 {
		var tail [4]byte
		copy(tail[:], key)
		h = (h ^ binary.LittleEndian.Uint32(tail[:])) * multiplier
	}
	h = (h ^ h>>13) * multiplier
	return h ^ h>>15
}
