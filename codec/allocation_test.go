//go:build !race

// The race detector makes sync.Pool drop items at random, so allocations cannot be counted under it.

package codec_test

import (
	"testing"

	"github.com/weirstream/weir/codec"
)

func wantNoAllocation[T any](t *testing.T, c codec.Codec[T], v T) {
	t.Helper()
	encodeOnce, decodeOnce := operations(t, c, v)
	if encoding, decoding := testing.AllocsPerRun(100, encodeOnce), testing.AllocsPerRun(100, decodeOnce); encoding+decoding > 0 {
		t.Errorf("%T: %v allocations to encode and %v to decode, want none", c, encoding, decoding)
	}
}

func TestHotPathsDoNotAllocate(t *testing.T) {
	wantNoAllocation(t, codec.CBOR[int64](), 1234567)
	wantNoAllocation(t, codec.CBOR[total](), total{1234567, 8.5})
	wantNoAllocation(t, codec.CBOR[timedTotal](), timedTotal{1234567, noon})
	wantNoAllocation(t, codec.JSON[timedTotal](), timedTotal{1234567, noon})
}

func TestBuildingACodecAgainDoesNotAllocate(t *testing.T) {
	if n := testing.AllocsPerRun(100, func() { _, _ = checkCBOR[tagged](), checkJSON[logLine]() }); n > 0 {
		t.Errorf("got %v allocations, want none", n)
	}
}
