// Package seeded makes the benchmarks' random numbers. Any one of a sequence can be had without the
// others, so that each core of each engine can generate its own share of the same input.
package seeded

// Scramble mixes the bits of x. No two numbers give the same result.
func Scramble(x uint64) uint64 {
	x = (x ^ x>>31) * 0x9FB21C651E98DF25
	x = (x ^ x>>29) * 0xD6E8FEB86659FD93
	return x ^ x>>32
}

// At returns a number of the sequence that a seed stands for.
func At(seed uint64, index int) uint64 { return Scramble(uint64(index) + seed<<40) }

// Aside returns a number of the seed's second sequence, which shares none with the first.
func Aside(seed uint64, index int) uint64 { return Scramble(^uint64(index) - seed<<40) }

// Below maps the upper half of a random number to one from 0 up to, and without, the limit.
func Below(limit int64, random uint64) int64 { return int64(random >> 32 * uint64(limit) >> 32) }
