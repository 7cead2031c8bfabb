package headroom

import "testing"

func TestGarbageIsBoundedUntilTheHeapIsVeryLarge(t *testing.T) {
	for liveMiB, want := range map[uint64]int{0: 100, 100: 100, 384: 50, 768: 25, 100_000: 15} {
		if got := percentFor(liveMiB << 20); got != want {
			t.Errorf("a heap of %d MiB may grow by %d%%, want %d%%", liveMiB, got, want)
		}
	}
}
