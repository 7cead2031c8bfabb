package state

import (
	"bytes"

	"github.com/weirstream/weir/internal/store"
)

// Values holds one value for each routed key. A pointer to a value is good until the space is
// recycled, trimmed or sealed.
type Values[V any] struct {
	table[V]
	// complete says that every stored key is cached, so that a miss needs no read.
	complete bool
	evicted  evictedSet
	cold     coldCache
	expiry   *expiry[V]
	// unread is where reading ahead goes on from, and misses is what has been paid towards that.
	// It is nil once the state has proved too large for the cache.
	unread []byte
	misses int
	// lookups counts those since the last batch was prefetched, which had so many records.
	lookups, prefetched int
	missing             []uint64
}

// OpenValues adds a state to a space.
func OpenValues[V any](space *Space, def Table[V]) *Values[V] {
	v := openValues(space, def, Entries)
	v.expiry = openExpiry(&v.table, v)
	space.caches = append(space.caches, v)
	return v
}

func openValues[V any](space *Space, def Table[V], part Part) *Values[V] {
	v := &Values[V]{complete: def.Rows == nil}
	v.init(space, def, part)
	from, to := v.bounds()
	v.unread = from
	space.scan(def.Name, from, to, func(_, _ []byte) bool {
		v.complete = false
		return false
	})
	return v
}

func (v *Values[V]) bounds() (from, to []byte) {
	if v.Replicated {
		return v.prefix.Bounds()
	}
	return v.space.bounds(v.prefix)
}

// readAhead makes the cache complete again after a restart, at which point misses become free.
// Scanning is so much cheaper than looking up that this at most doubles what a short run pays.
func (v *Values[V]) readAhead() {
	const missesPerScan, rowsPerMiss = 256, 16
	if v.misses++; v.unread == nil || v.misses%missesPerScan != 0 {
		return
	}
	from, rows := v.unread, missesPerScan*rowsPerMiss
	_, to := v.bounds()
	v.complete = true
	v.space.scan(v.Name, from, to, func(key, data []byte) bool {
		if rows--; rows < 0 {
			v.unread, v.complete = v.prefix.Key(nil, key), false
		} else if v.Find(routeHash(key), key) == NoSlot {
			v.at(v.adopt(routeHash(key), key, data)).flags &^= recent
		}
		return v.complete
	})
}

// lookup returns the slot that says whether a key has a value, or NoSlot if it has none.
func (v *Values[V]) lookup(key []byte) Slot {
	v.lookups++
	if slot := v.Find(routeHash(key), key); slot != NoSlot || v.complete {
		return slot
	}
	return v.fetch(key)
}

// fetch is lookup for a key that has no slot.
func (v *Values[V]) fetch(key []byte) (slot Slot) {
	hash := routeHash(key)
	if v.evicted.lacks(hash) {
		return NoSlot
	}
	if data, found := v.cold.take(key); found {
		return v.adopt(hash, key, data)
	}
	if v.Rows != nil {
		slot = v.Insert(hash, key)
		v.fetchRows(slot)
		return slot
	}
	if slot = v.load(hash, key); slot == NoSlot {
		slot = v.Insert(hash, key)
	}
	v.readAhead()
	return slot
}

// Get returns a key's value, which must not be changed, or nil.
func (v *Values[V]) Get(key []byte) *V {
	slot := v.lookup(key)
	if slot == NoSlot {
		return nil
	}
	e := v.at(slot)
	e.flags |= recent
	if e.flags&live == 0 {
		return nil
	}
	if v.read != nil {
		return v.reading(slot)
	}
	return &e.value
}

// Mut returns a key's value for changing, and makes it zero if there is none.
func (v *Values[V]) Mut(key []byte) *V {
	slot := v.lookup(key)
	if slot == NoSlot {
		slot = v.Insert(routeHash(key), key)
	}
	if v.expiry != nil {
		v.expiry.renew(slot)
	}
	return v.write(slot)
}

// Clear removes a key's value.
func (v *Values[V]) Clear(key []byte) {
	if slot := v.lookup(key); v.isLive(slot) {
		v.expiry.cancel(slot)
		v.remove(slot)
	}
}

func (v *Values[V]) expire(key []byte) { v.Clear(key) }

// Has reports whether a key has a value.
func (v *Values[V]) Has(key []byte) bool { return v.Get(key) != nil }

// StoredKeys returns, in order, up to limit keys that come after the given bytes and start with the
// same one, and so are of one key group. They are keys that had a value at the last commit, and
// [Values.Has] says whether they still do. A later call, even in another run, can go on from the last.
func (v *Values[V]) StoredKeys(after []byte, limit int) [][]byte {
	from, to := successor(v.prefix, after), v.prefix.Key(nil, []byte{after[0] + 1})
	if after[0] == 0xFF {
		_, to = v.prefix.Bounds()
	}
	var found [][]byte
	v.space.scan(v.Name, from, to, func(key, _ []byte) bool {
		found = append(found, bytes.Clone(key))
		return len(found) < limit
	})
	return found
}

func (v *Values[V]) bytes() (all, changed int64) {
	all, changed = v.table.bytes()
	return all + v.cold.bytes() + v.evicted.bytes(), changed
}

// evict lets the cold cache grow to most of the state's memory. What is left holds the values that are
// pinned, and those most in use.
func (v *Values[V]) evict(fraction float64) {
	const coldShare = 0.7
	all, _ := v.bytes()
	target := (1 - fraction) * float64(all)
	if v.Rows == nil {
		v.cold.setRoom(int64(coldShare * target))
	}
	v.fitEvicted(target)
	// The cold cache takes back a part of what each pass frees.
	for enough, hasMore := target+fraction*float64(all)/8, true; hasMore; {
		decoded, _ := v.table.bytes()
		if all, _ = v.bytes(); float64(all) <= enough && target > 0 {
			return
		}
		hasMore = v.demote(share(v.count, (float64(all)-target)/float64(max(decoded, 1))))
	}
}

// fitEvicted gives up the set of evicted keys if that would take most of what the state may keep.
func (v *Values[V]) fitEvicted(target float64) {
	if float64(v.evicted.bytes()) > target/2 {
		v.evicted = nil
	}
}

// demote drops so many values, and reports whether it could.
func (v *Values[V]) demote(n int) bool {
	// Each value that leaves goes to three places all over memory, so many go at once.
	var few [WarmBatch]Slot
	leaving := few[:0]
	dropAll := func() {
		for _, slot := range leaving {
			v.warmHome(v.at(slot).hash)
			v.warmBeyond(v.at(slot).hash)
		}
		for _, slot := range leaving {
			v.drop(slot, v.at(slot))
		}
		leaving = leaving[:0]
	}
	defer dropAll()
	return v.sweep(n, func(slot Slot, e *entry[V]) int {
		if len(leaving) > 0 && slot <= leaving[len(leaving)-1] || len(leaving) == len(few) {
			dropAll() // before the hand comes round to them again
		}
		if v.isPinned(e) || e.flags&used == 0 {
			return 0
		}
		leaving = append(leaving, slot)
		return 1
	})
}

// warmBeyond starts to load what is known of a route's keys that are not in the table.
func (v *Values[V]) warmBeyond(route uint32) {
	v.cold.warm(route)
	if v.evicted != nil {
		word, _ := v.evicted.place(route)
		v.warmed += uint32(*word)
	}
}

func (v *Values[V]) drop(slot Slot, e *entry[V]) int {
	if v.isPinned(e) {
		return 0
	}
	if e.flags&live != 0 {
		if v.complete {
			// A sixteenth of the memory remembers some four times as many keys as the rest can hold.
			all, _ := v.bytes()
			v.evicted = newEvictedSet(min(all, v.space.budget) / 16)
		}
		v.complete, v.unread = false, nil
		v.evicted.add(e.hash)
		v.keepCold(slot)
	}
	v.release(slot)
	return 1
}

// keepCold passes over a value that does not encode, as the store still has it.
func (v *Values[V]) keepCold(slot Slot) {
	if v.cold.room == 0 || v.at(slot).size.bytes() > largestBucket {
		return
	}
	data, err := v.Format.encode(v.space.storeKey[:0], v.Value(slot), v.leaseOrNone(slot))
	if err == nil {
		v.space.storeKey = data
		v.cold.put(v.Key(slot), data)
	}
}

// successor returns the first store key after a table's key.
func successor(table store.Prefix, key []byte) []byte { return append(table.Key(nil, key), 0) }
