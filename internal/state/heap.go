package state

import (
	"bytes"
	"slices"

	"github.com/weirstream/weir/internal/radix"
)

// A due is the place of a queue's value in time order: the start of its key, and its slot.
type due struct {
	at    int64
	route uint32
	slot  Slot
}

// A dueHeap is a four-way heap. container/heap would box each element.
type dueHeap struct {
	items []due
	// front holds, the earliest last, some that were taken off the top together. So many are not yet warm.
	front []due
	cold  int
	keyOf keyOf
}

const heapFanOut = 4

func (h *dueHeap) before(a, b due) bool {
	if a.at != b.at {
		return a.at < b.at
	}
	return a.route < b.route || a.route == b.route && h.breaksTie(a, b)
}

func (h *dueHeap) breaksTie(a, b due) bool {
	return bytes.Compare(h.keyOf(a.slot), h.keyOf(b.slot)) < 0
}

func (h *dueHeap) push(d due) {
	h.items = append(h.items, d)
	h.siftUp(len(h.items)-1, d)
}

func (h *dueHeap) siftUp(i int, d due) {
	for i > 0 {
		parent := (i - 1) / heapFanOut
		if !h.before(d, h.items[parent]) {
			break
		}
		h.items[i], i = h.items[parent], parent
	}
	h.items[i] = d
}

func (h *dueHeap) len() int { return len(h.items) + len(h.front) }

func (h *dueHeap) topIsInFront() bool {
	return len(h.front) > 0 && (len(h.items) == 0 || h.before(h.front[len(h.front)-1], h.items[0]))
}

func (h *dueHeap) top() due {
	if h.topIsInFront() {
		return h.front[len(h.front)-1]
	}
	return h.items[0]
}

func (h *dueHeap) pop() due {
	if !h.topIsInFront() {
		return h.popItem()
	}
	top := h.top()
	h.front = h.front[:len(h.front)-1]
	return top
}

// nextToWarm returns the elements that will come next, if the heap is large and they have not been returned yet.
func (h *dueHeap) nextToWarm() []due {
	const warmed, fitsInCache = 64, 2048
	if len(h.front) == 0 && len(h.items) >= fitsInCache {
		if !h.takeTies() {
			for range warmed {
				h.front = append(h.front, h.popItem())
			}
		}
		slices.Reverse(h.front)
		h.cold = len(h.front)
	}
	if len(h.front) > h.cold {
		return nil
	}
	h.cold = max(len(h.front)-warmed, 0)
	return h.front[h.cold:]
}

// takeTies moves all that have the earliest time to the front, in order, if those are a good part
// of the heap, as when a window closes for every key. One sort is then far cheaper than their pops.
func (h *dueHeap) takeTies() bool {
	const samples = 32
	at, found := h.items[0].at, 0
	for i := range samples {
		if h.items[(i+1)*len(h.items)/samples-1].at == at {
			found++
		}
	}
	if found < samples/8 {
		return false
	}
	words := make([]uint64, 0, len(h.items)*found/samples)
	h.keep(func(d due) bool {
		if d.at == at {
			words = append(words, uint64(d.route)<<32|uint64(d.slot))
		}
		return d.at != at
	})
	radix.SortByHighHalf(words, make([]uint64, len(words)))
	for i, start := 0, 0; i < len(words); i++ {
		h.front = append(h.front, due{at, uint32(words[i] >> 32), Slot(uint32(words[i]))})
		if i+1 == len(words) || words[i+1]>>32 != words[i]>>32 {
			if i > start {
				h.sort(h.front[start:])
			}
			start = i + 1
		}
	}
	return true
}

func (h *dueHeap) popItem() due {
	top, last := h.items[0], h.items[len(h.items)-1]
	all := h.items[:len(h.items)-1]
	if h.items = all; len(all) == 0 {
		return top
	}
	// The last element belongs near the bottom, so sink the hole all the way and then look up.
	hole := 0
	for first := 1; first < len(all); first = hole*heapFanOut + 1 {
		least := first
		for child := first + 1; child < min(first+heapFanOut, len(all)); child++ {
			if h.before(all[child], all[least]) {
				least = child
			}
		}
		all[hole], hole = all[least], least
	}
	h.siftUp(hole, last)
	return top
}

// keep drops the elements that are not wanted.
func (h *dueHeap) keep(wanted func(due) bool) {
	all := append(h.items, h.front...)
	h.items, h.front = all[:0], h.front[:0]
	for _, d := range all {
		if wanted(d) {
			h.push(d)
		}
	}
}

func (h *dueHeap) sort(items []due) {
	slices.SortFunc(items, func(a, b due) int {
		if h.before(a, b) {
			return -1
		}
		return 1
	})
}
