package state

import (
	"bytes"
	"encoding/binary"

	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/keys"
)

// A Queue holds values in time order. Each is identified by a time, a routed key and a name, and
// is stored and popped in the order of those. Timers are queues, and so are open windows.
//
// The earliest values are cached, and the rest are read from the store a page at a time.
type Queue[V any] struct {
	table[V]
	// Ahead, unless nil, is given the routes of values that are soon to be popped, to warm other state with.
	Ahead func(routes []uint32)
	// heap has each cached value, and so many that were cancelled and have not yet come to the top.
	heap      dueHeap
	cancelled int
	// Every value whose key is before the horizon is cached. It is nil if all are.
	horizon []byte
	key     []byte
	routes  []uint32
}

// TimeBytes is the length of an encoded time.
const TimeBytes = 8

// OpenQueue adds a queue to a space.
func OpenQueue[V any](space *Space, def Table[V]) *Queue[V] { return openQueue(space, def, Entries) }

func openQueue[V any](space *Space, def Table[V], part Part) *Queue[V] {
	q := &Queue[V]{horizon: []byte{}}
	q.init(space, def, part)
	const heapBytes = 36 // an entry's place in the heap, and in a sort of it
	q.keyStart, q.heap.keyOf, q.bytesBeside = TimeBytes, q.Key, heapBytes
	q.loadPage()
	space.caches = append(space.caches, q)
	return q
}

// AppendTime appends a time in a form that sorts.
func AppendTime(dst []byte, at int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(at)^1<<63)
}

// TimeOf reads what [AppendTime] wrote.
func TimeOf(src []byte) int64 { return int64(binary.BigEndian.Uint64(src) ^ 1<<63) }

// QueueHash is the hash of a queue's value that has no name.
func QueueHash(at int64, route uint32) uint32 {
	return route ^ uint32(uint64(at)*0x9E3779B97F4A7C15>>32)
}

func queueHash(at int64, routed, name []byte) uint32 {
	if len(name) == 0 {
		return QueueHash(at, routeHash(routed))
	}
	return QueueHash(at, routeHash(routed)) ^ Hash(name)
}

func (q *Queue[V]) isBeyondHorizon(key []byte) bool {
	return q.horizon != nil && bytes.Compare(key, q.horizon) >= 0
}

func (q *Queue[V]) enqueue(slot Slot) {
	key := q.Key(slot)
	q.at(slot).flags |= queued
	q.heap.push(due{TimeOf(key), routeHash(key[TimeBytes:]), slot})
}

// lookup leaves the value's key in q.key. isAbsent spares it from asking the store.
func (q *Queue[V]) lookup(at int64, routed, name []byte, isAbsent bool) (Slot, uint32) {
	hash := queueHash(at, routed, name)
	q.key = append(append(AppendTime(q.key[:0], at), routed...), name...)
	slot := q.Find(hash, q.key)
	if slot == NoSlot && !isAbsent && q.isBeyondHorizon(q.key) {
		if slot = q.load(hash, q.key); slot != NoSlot {
			q.enqueue(slot)
		}
	}
	return slot, hash
}

// Mut returns a value for changing, and whether it is new.
func (q *Queue[V]) Mut(at int64, routed, name []byte) (value *V, isNew bool) {
	return q.put(q.lookup(at, routed, name, false))
}

// Add is Mut for a value that is known to be new.
func (q *Queue[V]) Add(at int64, routed, name []byte) *V {
	value, _ := q.put(q.lookup(at, routed, name, true))
	return value
}

func (q *Queue[V]) put(slot Slot, hash uint32) (value *V, isNew bool) {
	if slot == NoSlot {
		slot = q.Insert(hash, q.key)
	}
	switch flags := q.at(slot).flags; {
	case flags&live != 0:
		return q.write(slot), false
	case flags&queued != 0:
		q.cancelled--
	default:
		q.enqueue(slot)
	}
	return q.write(slot), true
}

// Cancel removes a value and returns it, if it was there.
func (q *Queue[V]) Cancel(at int64, routed, name []byte) (value V, found bool) {
	slot, _ := q.lookup(at, routed, name, false)
	if !q.isLive(slot) {
		return value, false
	}
	value = *q.Value(slot)
	q.remove(slot)
	if q.cancelled++; q.cancelled > q.heap.len()/2+64 {
		q.heap.keep(q.isWanted)
	}
	return value, true
}

// isWanted reports whether a place in the heap is that of a value. If not, it lets go of the slot.
func (q *Queue[V]) isWanted(d due) bool {
	e := q.at(d.slot)
	if e.flags&live != 0 {
		return true
	}
	q.cancelled--
	if e.flags &^= queued; e.flags&stored == 0 {
		q.release(d.slot)
	}
	return false
}

// Next returns the time of the earliest value, or [instant.End] if there is none.
func (q *Queue[V]) Next() int64 {
	for {
		if q.heap.len() > 0 {
			top := q.heap.top()
			if q.cancelled > 0 && !q.isWanted(top) {
				q.heap.pop()
				continue
			}
			if q.horizon == nil || !q.isBeyondHorizon(q.Key(top.slot)) {
				return top.at
			}
		}
		if q.horizon == nil {
			return instant.End
		}
		q.loadPage()
	}
}

// Peek returns the key that [Queue.Pop] would.
func (q *Queue[V]) Peek() []byte { return q.Key(q.heap.top().slot)[TimeBytes:] }

// Pop removes the value whose time [Queue.Next] has just returned. Its key is the routed key and
// the name, and is good until the space is recycled.
func (q *Queue[V]) Pop() (at int64, key []byte, value V) {
	d := q.heap.pop()
	key, value = q.Key(d.slot)[TimeBytes:], *q.Value(d.slot)
	q.at(d.slot).flags &^= queued
	q.remove(d.slot)
	// Those that follow lie all over memory, and are likely to be popped too.
	if next := q.heap.nextToWarm(); len(next) > 0 {
		var hashes [WarmBatch]uint32
		for i := range next {
			hashes[i] = q.at(next[i].slot).hash
		}
		if q.Warm(hashes[:len(next)]); q.Ahead != nil {
			q.routes = q.routes[:0]
			for i := range next {
				q.routes = append(q.routes, next[i].route)
			}
			q.Ahead(q.routes)
		}
	}
	return d.at, key, value
}

// loadPage moves the horizon on.
func (q *Queue[V]) loadPage() {
	const pageValues = 1024
	from := q.prefix.Key(nil, q.horizon)
	_, to := q.prefix.Bounds()
	q.horizon = nil
	loaded := 0
	q.space.scan(q.Name, from, to, func(key, value []byte) bool {
		if !q.space.owns(keys.RouteOf(key[TimeBytes:])) {
			return true
		}
		if loaded++; loaded > pageValues {
			q.horizon = bytes.Clone(key)
			return false
		}
		routed, name := q.Keys.Split(key[TimeBytes:])
		if hash := queueHash(TimeOf(key), routed, name); q.Find(hash, key) == NoSlot {
			q.enqueue(q.adopt(hash, key, value))
		}
		return true
	})
}

// evict drops the latest values, which are those beyond a place that a sample finds.
func (q *Queue[V]) evict(fraction float64) {
	q.heap.keep(q.isWanted)
	var clean []due
	const samples = 512
	for i, step := 0, len(q.heap.items)/samples+1; i < len(q.heap.items); i += step {
		if d := q.heap.items[i]; !q.isPinned(q.at(d.slot)) {
			clean = append(clean, d)
		}
	}
	if len(clean) == 0 {
		return
	}
	// It takes a pass over all of them, so it drops many at once.
	q.heap.sort(clean)
	wanted := share(min(len(q.heap.items), samples), max(fraction, 0.25))
	first := clean[max(len(clean)-wanted, 0)]
	if key := q.Key(first.slot); !q.isBeyondHorizon(key) {
		q.horizon = bytes.Clone(key)
	}
	q.heap.keep(func(d due) bool {
		if q.heap.before(d, first) || q.isPinned(q.at(d.slot)) {
			return true
		}
		q.release(d.slot)
		return false
	})
}
