package state

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestALargeHeapPopsInOrderHoweverManyShareATime(t *testing.T) {
	for _, times := range []int64{1, 3, 20, 10_000} {
		random := rand.New(rand.NewPCG(uint64(times), 1))
		h := dueHeap{keyOf: func(slot Slot) []byte { return binary.LittleEndian.AppendUint32(nil, uint32(slot)) }}
		var want []due
		added := Slot(0)
		add := func(from int64) {
			d := due{from + random.Int64N(times), random.Uint32N(3000) << 20, added}
			at, _ := slices.BinarySearchFunc(want, d, func(a, b due) int { return map[bool]int{true: -1, false: 1}[h.before(a, b)] })
			want, added = slices.Insert(want, at, d), added+1
			h.push(d)
		}
		for range 5000 {
			add(0)
		}
		for len(want) > 0 {
			got := h.pop()
			if h.nextToWarm(); got != want[0] {
				t.Fatalf("with %d times, popped %v before %v", times, got, want[0])
			}
			if want = want[1:]; random.IntN(3) == 0 {
				add(got.at)
			}
		}
	}
}
