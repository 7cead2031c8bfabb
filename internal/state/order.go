package state

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sort"
)

// An order lists the slots of one map by their keys. It is cut into short runs, none empty, so that
// a change to a list of millions moves little. The zero value is empty.
type order struct {
	runs [][]member
	len  int
}

// A member has the first bytes of its subkey with it, which settle most comparisons without a
// visit to its entry.
type member struct {
	lead uint64
	slot Slot
}

func leadOf(sub []byte) uint64 {
	var lead [8]byte
	copy(lead[:], sub)
	return binary.BigEndian.Uint64(lead[:])
}

const longestRun = 128

// A place is a position in an order. It is good until the order changes.
type place struct{ run, index int }

type keyOf = func(Slot) []byte

// seek returns the place of the first slot whose key is at least key, in which the subkey starts at an index.
func (o *order) seek(key []byte, subStart int, keyOf keyOf) place {
	lead := leadOf(key[subStart:])
	reaches := func(m member) bool { return m.lead > lead || m.lead == lead && bytes.Compare(keyOf(m.slot), key) >= 0 }
	lastReaches := func(run int) bool { return reaches(o.runs[run][len(o.runs[run])-1]) }
	// Lists grow at the back and queues shrink at the front.
	if o.len == 0 || !lastReaches(len(o.runs)-1) {
		return place{len(o.runs), 0}
	}
	if reaches(o.runs[0][0]) {
		return place{}
	}
	run := sort.Search(len(o.runs)-1, lastReaches)
	members := o.runs[run]
	return place{run, sort.Search(len(members)-1, func(i int) bool { return reaches(members[i]) })}
}

// at returns the slot at a place, or NoSlot at the end.
func (o *order) at(p place) Slot {
	if p.run == len(o.runs) {
		return NoSlot
	}
	return o.runs[p.run][p.index].slot
}

func (o *order) next(p place) place {
	if p.index++; p.index == len(o.runs[p.run]) {
		return place{p.run + 1, 0}
	}
	return p
}

func (o *order) insert(slot Slot, subStart int, keyOf keyOf) {
	key := keyOf(slot)
	p, added := o.seek(key, subStart, keyOf), member{leadOf(key[subStart:]), slot}
	o.len++
	if p.run == len(o.runs) {
		if p.run == 0 || len(o.runs[p.run-1]) >= longestRun {
			o.runs = append(o.runs, append(make([]member, 0, 2), added))
		} else {
			o.runs[p.run-1] = append(o.runs[p.run-1], added)
		}
		return
	}
	run := slices.Insert(o.runs[p.run], p.index, added)
	if o.runs[p.run] = run; len(run) > longestRun {
		o.runs[p.run] = run[:longestRun/2]
		o.runs = slices.Insert(o.runs, p.run+1, slices.Clone(run[longestRun/2:]))
	}
}

func (o *order) remove(slot Slot, subStart int, keyOf keyOf) {
	p := o.seek(keyOf(slot), subStart, keyOf)
	o.len--
	if o.runs[p.run] = deleteAt(o.runs[p.run], p.index); len(o.runs[p.run]) == 0 {
		o.runs = deleteAt(o.runs, p.run)
	}
}

func deleteAt[E any](list []E, i int) []E {
	if i == 0 {
		return list[1:]
	}
	return slices.Delete(list, i, i+1)
}

// keep removes the slots that are not wanted.
func (o *order) keep(wanted func(Slot) bool) {
	o.len = 0
	for i, run := range o.runs {
		o.runs[i] = slices.DeleteFunc(run, func(m member) bool { return !wanted(m.slot) })
		o.len += len(o.runs[i])
	}
	o.runs = slices.DeleteFunc(o.runs, func(run []member) bool { return len(run) == 0 })
}
