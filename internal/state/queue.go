package state

import (
	"encoding/binary"

	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/keys"
)

// A Queue holds values in time order. Each is identified by a time, a routed key and a name, and
// is stored under those, in that order. Timers are queues, and so are open windows.
//
// The earliest values are cached, and the rest are read from the store a page at a time.
type Queue[V any] struct {
	table[V]
	heap dueHeap
	// Every value before the horizon is cached.
	horizon due
	key     []byte
}

// TimeBytes is the length of an encoded time.
const TimeBytes = 8

// OpenQueue adds a queue to a space.
func OpenQueue[V any](space *Space, def Table[V]) *Queue[V] { return openQueue(space, def, Entries) }

func openQueue[V any](space *Space, def Table[V], part Part) *Queue[V] {
	q := &Queue[V]{horizon: due{at: instant.None}}
	q.init(space, def, part)
	q.keyStart = TimeBytes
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

func dueOf(at int64, routed, name []byte) due {
	d := due{at: at, route: routeHash(routed)}
	if d.hash = QueueHash(at, d.route); len(name) > 0 {
		d.hash ^= Hash(name)
	}
	return d
}

// lookup leaves the value's key in q.key.
func (q *Queue[V]) lookup(at int64, routed, name []byte) due {
	d := dueOf(at, routed, name)
	q.key = append(append(AppendTime(q.key[:0], at), routed...), name...)
	if d.slot = q.Find(d.hash, q.key); d.slot == NoSlot && !d.before(q.horizon) {
		if d.slot = q.load(d.hash, q.key); d.slot != NoSlot {
			q.heap.push(d)
		}
	}
	return d
}

// Get returns a value, which must not be changed, or nil.
func (q *Queue[V]) Get(at int64, routed, name []byte) *V {
	if d := q.lookup(at, routed, name); q.isLive(d.slot) {
		return q.Value(d.slot)
	}
	return nil
}

// Mut returns a value for changing, and whether it is new.
func (q *Queue[V]) Mut(at int64, routed, name []byte) (value *V, isNew bool) {
	d := q.lookup(at, routed, name)
	if isNew = !q.isLive(d.slot); isNew {
		if d.slot == NoSlot {
			d.slot = q.Insert(d.hash, q.key)
		}
		q.heap.push(d)
	}
	return q.write(d.slot), isNew
}

// Cancel removes a value and returns it, if it was there.
func (q *Queue[V]) Cancel(at int64, routed, name []byte) (value V, found bool) {
	d := q.lookup(at, routed, name)
	if !q.isLive(d.slot) {
		return value, false
	}
	value = *q.Value(d.slot)
	q.remove(d.slot)
	// The heap keeps the value's place until it comes to the top, or such places are most of it.
	if len(q.heap) > 2*q.count+1024 {
		q.heap.sortKeeping(q.isCurrent)
	}
	return value, true
}

func (q *Queue[V]) isCurrent(d due) bool {
	e := q.at(d.slot)
	return e.flags&live != 0 && e.hash == d.hash && TimeOf(q.Key(d.slot)) == d.at
}

// Next returns the time of the earliest value, or [instant.End] if there is none.
func (q *Queue[V]) Next() int64 {
	for {
		switch {
		case len(q.heap) > 0 && !q.isCurrent(q.heap[0]):
			q.heap.pop()
		case len(q.heap) > 0 && q.heap[0].before(q.horizon):
			return q.heap[0].at
		case q.horizon.at == instant.End:
			return instant.End
		default:
			q.loadPage()
		}
	}
}

// Pop removes the value whose time [Queue.Next] has just returned. Its key is the routed key and
// the name, and is good until the space is recycled.
func (q *Queue[V]) Pop() (at int64, key []byte, value V) {
	d := q.heap.pop()
	key, value = q.Key(d.slot)[TimeBytes:], *q.Value(d.slot)
	q.remove(d.slot)
	return d.at, key, value
}

// loadPage moves the horizon on. The store and the heap agree on the order of times and routes
// but not of names, so a page ends only where the route changes.
func (q *Queue[V]) loadPage() {
	const pageValues = 1024
	from := q.prefix.Key(nil, binary.BigEndian.AppendUint32(AppendTime(nil, q.horizon.at), q.horizon.route))
	_, to := q.prefix.Bounds()
	q.horizon = due{at: instant.End}
	var last due
	loaded := 0
	q.space.scan(q.Name, from, to, func(key, value []byte) bool {
		if !q.space.owns(keys.RouteOf(key[TimeBytes:])) {
			return true
		}
		routed, name := q.Keys.Split(key[TimeBytes:])
		d := dueOf(TimeOf(key), routed, name)
		if loaded >= pageValues && (d.at != last.at || d.route != last.route) {
			q.horizon = due{at: d.at, route: d.route}
			return false
		}
		if q.Find(d.hash, key) == NoSlot {
			d.slot = q.adopt(d.hash, key, value)
			q.heap.push(d)
		}
		last, loaded = d, loaded+1
		return true
	})
}

// evict drops the latest values. Finding them takes a sort, so it drops many at once.
func (q *Queue[V]) evict(fraction float64) {
	q.heap.sortKeeping(q.isCurrent)
	n := share(q.count, max(fraction, 0.25))
	for i := len(q.heap) - 1; i >= 0 && n > 0; i-- {
		d := q.heap[i]
		if q.isPinned(q.at(d.slot)) {
			continue
		}
		q.release(d.slot)
		if n--; d.before(q.horizon) {
			q.horizon = due{at: d.at, route: d.route}
		}
	}
	q.heap.keep(q.isCurrent)
}
