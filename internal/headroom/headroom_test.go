package headroom

import "testing"

func TestGarbageFollowsWhatIsScannedWithinBounds(t *testing.T) {
	for _, c := range []struct {
		liveMiB, scannedMiB uint64
		want                int
	}{{0, 0, 400}, {32, 8, 200}, {100, 100, 100}, {100, 10, 64}, {384, 384, 50}, {768, 500, 25}, {100_000, 100_000, 15}} {
		if got := percentFor(c.liveMiB<<20, c.scannedMiB<<20); got != c.want {
			t.Errorf("a heap of %d MiB, with pointers in %d, may grow by %d%%, want %d%%", c.liveMiB, c.scannedMiB, got, c.want)
		}
	}
}
