package state

import (
	"bytes"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/deep"
	"github.com/weirstream/weir/internal/keys"
	"github.com/weirstream/weir/internal/store"
)

// A table is the write-back cache of one range of the store.
type table[V any] struct {
	Slots[V]
	Table[V]
	space  *Space
	prefix store.Prefix
	// keyStart is where the routed key starts within the table's keys.
	keyStart int

	changed []Slot
	// buried holds the deletes of the sealed epoch. Each hides a stored value until it commits.
	buried []Slot
	leases []lease
	hand   Slot
	// bytesBeside is what the table's owner keeps for each entry.
	bytesBeside int64

	// A value that points to other memory is charged twice the size of its encoding. So many of the
	// changed ones have been charged, and come to so many bytes.
	indirect     bool
	measured     int
	changedBytes int64

	// read has, in a strict space, the values that were read and so must not have changed.
	read map[Slot]readValue[V]
}

func (t *table[V]) init(space *Space, def Table[V], part Part) {
	t.Table, t.space, t.prefix = def, space, def.Name.Prefix(part)
	t.indirect = deep.HasPointers(reflect.TypeFor[V]())
	space.isIndirect = space.isIndirect || t.indirect
	if space.Strict && !def.Format.Trusted && deep.CanChange[V]() {
		t.read = map[Slot]readValue[V]{}
	}
}

func (t *table[V]) fail(key []byte, err error) {
	routed, _ := t.Keys.Split(key[t.keyStart:])
	t.space.fail(&Error{Name: t.Name, Key: bytes.Clone(routed), KeyText: t.Keys.Text(routed), Err: err})
}

func (t *table[V]) isLive(slot Slot) bool { return slot != NoSlot && t.at(slot).flags&live != 0 }

func (t *table[V]) isPinned(e *entry[V]) bool {
	return e.flags&dirty != 0 || e.sealed > t.space.committed
}

// load caches a key that is not cached, and returns NoSlot if the store does not have it.
func (t *table[V]) load(hash uint32, key []byte) Slot {
	s := t.space
	s.storeKey = t.prefix.Key(s.storeKey[:0], key)
	data, found, err := s.view.Get(s.storeKey)
	if err != nil {
		s.fail(&Error{Name: t.Name, Err: err})
	}
	if !found {
		return NoSlot
	}
	return t.adopt(hash, key, data)
}

// adopt caches a value that was read from the store.
func (t *table[V]) adopt(hash uint32, key, data []byte) Slot {
	slot := t.Insert(hash, key)
	e := t.at(slot)
	e.flags |= live | stored | recent
	if l := t.decode(key, data, &e.value); t.Format.TTL != 0 {
		*t.lease(slot) = l
	}
	t.charge(e, len(data))
	return slot
}

func (t *table[V]) decode(key, data []byte, into *V) lease {
	l, err := t.Format.decode(data, into)
	if err != nil {
		t.fail(key, fmt.Errorf("cannot decode the stored value: %w", err))
	}
	return l
}

func (t *table[V]) lease(slot Slot) *lease {
	for int(slot) >= len(t.leases) {
		t.leases = append(t.leases, lease{})
	}
	return &t.leases[slot]
}

// write marks a slot's value as present and changed, and returns it.
func (t *table[V]) write(slot Slot) *V {
	e := t.at(slot)
	if e.flags&(live|dirty|recent) != live|dirty|recent {
		t.change(slot, e)
		if e.flags&live == 0 {
			var zero V // a pointer from before the value was cleared may have been written through
			e.value = zero
		}
		e.flags |= live | recent
	}
	return &e.value
}

func (t *table[V]) change(slot Slot, e *entry[V]) {
	if e.flags&dirty == 0 {
		e.flags |= dirty
		t.changed = append(t.changed, slot)
	}
	delete(t.read, slot)
}

// remove deletes a live value. One that never reached the store leaves no trace.
func (t *table[V]) remove(slot Slot) {
	e := t.at(slot)
	if delete(t.read, slot); e.flags&(stored|queued) == 0 {
		t.release(slot)
		return
	}
	var zero V
	if e.flags, e.value = e.flags&^live, zero; e.flags&stored != 0 {
		t.change(slot, e)
	}
}

func (t *table[V]) seal(changes *store.Changes) {
	t.checkRead()
	changes.Grow(len(t.changed), inlineBytes)
	// Where much has changed, a pass in the order of memory is quicker than one in that of the changes.
	if len(t.changed) > int(t.end)/8 {
		t.listChanged()
	}
	for _, slot := range t.changed {
		e := t.at(slot)
		e.flags &^= dirty
		isOurs := !t.Replicated || t.space.IsAlone || t.space.owns(keys.RouteOf(t.Key(slot)))
		switch {
		case e.flags&live != 0:
			if t.Rows != nil {
				t.changeRow(slot, &e.value)
			} else if isOurs {
				t.put(changes, slot, e)
			}
			e.flags, e.sealed = e.flags|stored, t.space.sealed
		case e.flags&stored != 0:
			if t.Rows != nil {
				t.changeRow(slot, nil)
			} else if isOurs {
				changes.Delete(t.prefix, t.Key(slot))
			}
			e.sealed = t.space.sealed
			t.buried = append(t.buried, slot)
		}
	}
	t.changed, t.measured, t.changedBytes = t.changed[:0], 0, 0
}

func (t *table[V]) listChanged() {
	t.changed = t.changed[:0]
	for slot := range t.end {
		if t.at(slot).flags&dirty != 0 {
			t.changed = append(t.changed, slot)
		}
	}
}

func (t *table[V]) leaseOrNone(slot Slot) lease {
	if t.Format.TTL == 0 {
		return lease{}
	}
	return *t.lease(slot)
}

func (t *table[V]) put(changes *store.Changes, slot Slot, e *entry[V]) {
	key := t.Key(slot)
	buffer, err := t.Format.encode(changes.Begin(t.prefix, key), &e.value, t.leaseOrNone(slot))
	if err != nil {
		t.fail(key, fmt.Errorf("cannot encode the value: %w", err))
	}
	data := changes.End(buffer)
	if len(data) > MaxEntryBytes {
		t.fail(key, fmt.Errorf("the value is %w: %d bytes, and the limit is %d; a List or Map stores one entry per element",
			connect.ErrTooLarge, len(data), MaxEntryBytes))
	}
	t.charge(e, len(data))
	if t.space.Strict && !t.Format.Trusted {
		back := new(V)
		t.decode(key, data, back)
		if deep.Identical(&e.value, back) {
			return
		}
		if err := deep.Inside.Survived(&e.value, back); err != nil {
			t.fail(key, err)
		}
		e.value = *back
	}
}

func (t *table[V]) onCommit() {
	for _, slot := range t.buried {
		if e := t.at(slot); e.flags&(live|dirty) == 0 {
			if e.flags &^= stored; e.flags&queued == 0 {
				t.release(slot)
			}
		}
	}
	t.buried = t.buried[:0]
}

func (t *table[V]) charge(e *entry[V], encodedBytes int) {
	if t.indirect {
		t.resize(e, classOf(2*encodedBytes))
	}
}

// measure charges the values that have changed since it was last called. It encodes only a few, and
// takes those between to be like them.
func (t *table[V]) measure() {
	const samples = 16
	fresh, size := t.changed[t.measured:], 0
	t.measured = len(t.changed)
	for i, step := 0, len(fresh)/samples+1; i < len(fresh); i++ {
		e := t.at(fresh[i])
		if e.flags&live == 0 {
			continue
		}
		if size == 0 || i%max(step, samples) == 0 {
			size = t.encodedBytes(&e.value)
		}
		t.resize(e, max(e.size, classOf(2*size)))
		t.changedBytes += e.size.bytes()
	}
}

// encodedBytes ignores a value that does not encode, which is reported when it is sealed.
func (t *table[V]) encodedBytes(value *V) int {
	t.space.storeKey, _ = t.Format.Codec.Encode(t.space.storeKey[:0], value)
	return len(t.space.storeKey)
}

// indexBytes is an entry's usual share of the index and of the lists of slots.
const indexBytes = 28

func (t *table[V]) bytes() (all, changed int64) {
	if t.indirect {
		t.measure()
	}
	each := int64(unsafe.Sizeof(entry[V]{})) + indexBytes + t.bytesBeside
	if t.Format.TTL != 0 {
		each += leaseBytes
	}
	return int64(t.count)*each + t.otherBytes, int64(min(len(t.changed), t.count))*each + min(t.changedBytes, t.otherBytes)
}

// sweep offers drop the entries that have not been used lately, as a clock hand passes them, until
// it has dropped n, which it reports, or been offered all.
func (t *table[V]) sweep(n int, drop func(Slot, *entry[V]) int) bool {
	for range 2 * t.end {
		if n <= 0 {
			break
		}
		t.hand = (t.hand + 1) % t.end
		if e := t.at(t.hand); e.flags&recent != 0 {
			e.flags &^= recent
		} else if e.flags&used != 0 {
			n -= drop(t.hand, e)
		}
	}
	return n <= 0
}

func share(count int, fraction float64) int { return int(float64(count)*fraction) + 1 }
