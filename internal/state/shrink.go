package state

import (
	"math/bits"
	"slices"
	"unsafe"
)

// A forwarding says where the entry that was in a slot is now.
type forwarding func(Slot) Slot

// pack gives back the memory of the free slots, by moving the last entries into them. It tells
// moved of each. No pointer to a value may be held.
func (s *Slots[V]) pack(moved func(from, to Slot)) forwarding {
	s.recycle()
	end, to := Slot(s.count), Slot(0)
	places := make([]Slot, s.end-end)
	for from := end; from < s.end; from++ {
		if s.at(from).flags&used == 0 {
			continue
		}
		for s.at(to).flags&used != 0 {
			to++
		}
		if *s.at(to), places[from-end] = *s.at(from), to; s.at(to).keyLen == longKey {
			*s.longKeyAt(to), *s.longKeyAt(from) = *s.longKeyAt(from), nil
		}
		moved(from, to)
	}
	pages := int(end+pageSlots-1) / pageSlots
	for slot := end; int(slot) < pages*pageSlots; slot++ {
		*s.at(slot) = entry[V]{}
	}
	s.pages, s.longKeys = slices.Clone(s.pages[:pages]), slices.Clone(s.longKeys[:min(pages, len(s.longKeys))])
	s.end, s.free, s.retired = end, nil, nil
	s.index = make([]uint64, 1<<bits.Len(uint(2*s.count)))
	for slot := range end {
		s.place(indexWord(s.at(slot).hash, slot))
	}
	return func(slot Slot) Slot {
		if slot < end {
			return slot
		}
		return places[slot-end]
	}
}

func (t *table[V]) spare() int64 {
	return int64(int(t.end)-t.count) * (int64(unsafe.Sizeof(entry[V]{})) + indexBytes)
}

func (t *table[V]) shrinkTable() forwarding {
	if t.indirect {
		t.measure() // while it can still tell which changes are new
	}
	forward := t.pack(func(from, to Slot) {
		if t.Format.TTL != 0 {
			moved := *t.lease(from)
			*t.lease(to) = moved
		}
		delete(t.read, to)
		if watched, ok := t.read[from]; ok {
			t.read[to] = watched
			delete(t.read, from)
		}
	})
	t.leases, t.changed = slices.Clone(t.leases[:min(len(t.leases), t.count)]), nil
	t.listChanged()
	t.measured = len(t.changed)
	for i, slot := range t.buried {
		t.buried[i] = forward(slot)
	}
	return forward
}

func (v *Values[V]) shrink() { v.shrinkTable() }

func (q *Queue[V]) shrink() {
	forward := q.shrinkTable()
	q.heap.items, q.heap.front = slices.Clone(q.heap.items), slices.Clone(q.heap.front)
	for _, list := range [][]due{q.heap.items, q.heap.front} {
		for i := range list {
			list[i].slot = forward(list[i].slot)
		}
	}
}

func (m *Maps[V]) spare() int64 { return m.table.spare() + m.heads.spare() }

func (m *Maps[V]) shrink() {
	m.edits++
	m.heads.shrink()
	forward := m.shrinkTable()
	for slot := range m.heads.end {
		for _, run := range m.heads.Value(slot).cached.runs {
			for i := range run {
				run[i].slot = forward(run[i].slot)
			}
		}
	}
}

// Spare returns the memory that the cache holds for entries which it no longer has.
func (s *Space) Spare() (bytes int64) {
	for _, c := range s.caches {
		bytes += c.spare()
	}
	return bytes
}

// Shrink gives that memory back, so that other states can have it. No pointer to a value may be held.
func (s *Space) Shrink() {
	for _, c := range s.caches {
		if c.spare() > 0 {
			c.shrink()
		}
	}
}
