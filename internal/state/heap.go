package state

import "slices"

// A due is the place of a queue's value in time order. Its hash breaks ties, so that the order
// depends on neither the slot nor the order of writes.
type due struct {
	at          int64
	route, hash uint32
	slot        Slot
}

func (d due) before(other due) bool {
	if d.at != other.at {
		return d.at < other.at
	}
	return uint64(d.route)<<32|uint64(d.hash) < uint64(other.route)<<32|uint64(other.hash)
}

// A dueHeap is a four-way heap. container/heap would box each element.
type dueHeap []due

const heapFanOut = 4

func (h *dueHeap) push(d due) {
	*h = append(*h, d)
	h.siftUp(len(*h)-1, d)
}

func (h dueHeap) siftUp(i int, d due) {
	for i > 0 {
		parent := (i - 1) / heapFanOut
		if !d.before(h[parent]) {
			break
		}
		h[i], i = h[parent], parent
	}
	h[i] = d
}

func (h *dueHeap) pop() due {
	all := *h
	top, last := all[0], all[len(all)-1]
	all = all[:len(all)-1]
	if *h = all; len(all) == 0 {
		return top
	}
	// The last element belongs near the bottom, so sink the hole all the way and then look up.
	hole := 0
	for first := 1; first < len(all); first = hole*heapFanOut + 1 {
		least := first
		for child := first + 1; child < min(first+heapFanOut, len(all)); child++ {
			if all[child].before(all[least]) {
				least = child
			}
		}
		all[hole], hole = all[least], least
	}
	all.siftUp(hole, last)
	return top
}

// keep drops the unwanted elements of a sorted heap.
func (h *dueHeap) keep(wanted func(due) bool) {
	*h = slices.DeleteFunc(*h, func(d due) bool { return !wanted(d) })
}

// sortKeeping drops unwanted and repeated elements and sorts the rest, which leaves them a heap.
func (h *dueHeap) sortKeeping(wanted func(due) bool) {
	h.keep(wanted)
	slices.SortFunc(*h, func(a, b due) int {
		switch {
		case a.before(b):
			return -1
		case b.before(a):
			return 1
		}
		return int(a.slot - b.slot)
	})
	*h = slices.Compact(*h)
}
