package state

import (
	"encoding/binary"
	"errors"

	"github.com/weirstream/weir/internal/store"
)

// Maps holds a sorted map for each routed key, with one stored entry per element. An element's key
// is the routed key and then its subkey. A list is a map whose subkeys count up.
// A pointer to a value is good until the space is recycled, trimmed or sealed.
type Maps[V any] struct {
	table[V]
	heads  *Values[head]
	expiry *expiry[V]
	keyOf  keyOf
	key    []byte
	// edits counts changes to any order, so that a scan knows when to find its place again.
	edits uint64
	// While there are scans, a list that is emptied goes on counting from where any has got to.
	scans   int
	counted uint64
}

// A head describes one map that is not empty. It stays cached while any of its elements is.
type head struct {
	count    int64
	appended uint64
	// cached is not stored. It lists the elements that are cached and live.
	cached order
}

// isWhole says that the store has no element that the cache lacks.
func (h *head) isWhole() bool { return int64(h.cached.len) == h.count }

type headCodec struct{}

func (headCodec) Encode(dst []byte, h *head) ([]byte, error) {
	return binary.AppendUvarint(binary.AppendUvarint(dst, uint64(h.count)), h.appended), nil
}

func (headCodec) Decode(data []byte, h *head) error {
	count, n := binary.Uvarint(data)
	appended, m := binary.Uvarint(data[max(n, 0):])
	if n <= 0 || m <= 0 {
		return errors.New("the stored length is damaged")
	}
	h.count, h.appended = int64(count), appended
	return nil
}

// OpenMaps adds a state to a space.
func OpenMaps[V any](space *Space, def Table[V]) *Maps[V] {
	m := &Maps[V]{}
	m.init(space, def, Entries)
	m.keyOf = m.Key
	m.heads = openValues(space, Table[head]{Name: def.Name, Keys: def.Keys, Format: Format[head]{Codec: headCodec{}, Trusted: true}}, Heads)
	const memberBytes, orderBytes = 24, 48
	m.bytesBeside, m.heads.bytesBeside = memberBytes, orderBytes
	m.expiry = openExpiry(&m.table, m)
	space.caches = append(space.caches, m)
	return m
}

// Warm is [Slots.Warm] for the maps of these routes.
func (m *Maps[V]) Warm(routes []uint32) { m.heads.Warm(routes) }

// WarmFirst is Warm for the maps' first elements too.
func (m *Maps[V]) WarmFirst(routes []uint32) {
	var heads [WarmBatch]Slot
	var runs [WarmBatch][]member
	n := 0
	for _, slot := range m.heads.warm(routes, &heads) {
		if cached := &m.heads.Value(slot).cached; cached.len > 0 {
			runs[n], n = cached.runs[0], n+1
		}
	}
	for i, run := range runs[:n] {
		heads[i] = run[0].slot
	}
	for _, slot := range heads[:n] {
		m.warmed += m.at(slot).hash
	}
}

// StoredKeys is [Values.StoredKeys] for the keys whose maps are not empty.
func (m *Maps[V]) StoredKeys(after []byte, limit int) [][]byte {
	return m.heads.StoredKeys(after, limit)
}

// Has reports whether a key's map has any elements.
func (m *Maps[V]) Has(routed []byte) bool { return m.heads.Has(routed) }

// Len returns the number of elements in a key's map.
func (m *Maps[V]) Len(routed []byte) int {
	if h := m.heads.Get(routed); h != nil {
		return int(h.count)
	}
	return 0
}

func (m *Maps[V]) join(routed, sub []byte) []byte {
	m.key = append(append(m.key[:0], routed...), sub...)
	return m.key
}

// find returns the slot that says whether a map has an element, or NoSlot if it has not.
// It leaves the element's key in m.key.
func (m *Maps[V]) find(h *head, routed, sub []byte) Slot {
	key := m.join(routed, sub)
	hash := Hash(key)
	slot := m.Find(hash, key)
	if slot == NoSlot && h != nil && !h.isWhole() {
		if slot = m.load(hash, key); slot != NoSlot {
			m.list(h, routed, slot)
		}
	}
	return slot
}

func (m *Maps[V]) list(h *head, routed []byte, slot Slot) {
	h.cached.insert(slot, len(routed), m.keyOf)
	m.edits++
}

// Get returns an element, which must not be changed, or nil.
func (m *Maps[V]) Get(routed, sub []byte) *V {
	if slot := m.find(m.heads.Get(routed), routed, sub); m.isLive(slot) {
		return m.reading(slot)
	}
	return nil
}

// Mut returns an element for changing, and makes it zero if it is not there.
func (m *Maps[V]) Mut(routed, sub []byte) *V {
	return m.writeElement(routed, m.find(m.heads.Get(routed), routed, sub))
}

// Append adds a zero element to the end of a list, and returns it for changing.
func (m *Maps[V]) Append(routed []byte) *V {
	h := m.heads.Mut(routed)
	if m.scans > 0 {
		h.appended = max(h.appended, m.counted)
	}
	var index [8]byte
	binary.BigEndian.PutUint64(index[:], h.appended)
	h.appended++
	return m.Add(routed, index[:])
}

// Add is Mut for an element that is known not to be there.
func (m *Maps[V]) Add(routed, sub []byte) *V {
	return m.writeElement(routed, m.find(nil, routed, sub))
}

func (m *Maps[V]) writeElement(routed []byte, slot Slot) *V {
	if slot == NoSlot {
		slot = m.Insert(Hash(m.key), m.key)
	}
	if !m.isLive(slot) {
		h := m.heads.Mut(routed)
		h.count++
		m.list(h, routed, slot)
	}
	if m.expiry != nil {
		m.expiry.renew(slot)
	}
	return m.write(slot)
}

// Delete removes an element, and reports whether it was there.
func (m *Maps[V]) Delete(routed, sub []byte) bool {
	slot := m.find(m.heads.Get(routed), routed, sub)
	if !m.isLive(slot) {
		return false
	}
	h := m.heads.Mut(routed)
	h.cached.remove(slot, len(routed), m.keyOf)
	m.edits++
	if h.count--; h.count == 0 {
		m.counted = max(m.counted, h.appended)
		m.heads.Clear(routed)
	}
	m.expiry.cancel(slot)
	m.remove(slot)
	return true
}

// Clear removes all the elements of a key's map.
func (m *Maps[V]) Clear(routed []byte) {
	m.Scan(routed, nil, func(sub []byte, _ *V) bool { return m.Delete(routed, sub) })
}

func (m *Maps[V]) lookup(key []byte) Slot {
	routed, sub := m.Keys.Split(key)
	return m.find(m.heads.Get(routed), routed, sub)
}

func (m *Maps[V]) expire(key []byte) { m.Delete(m.Keys.Split(key)) }

func (m *Maps[V]) seal(changes *store.Changes) {
	m.heads.seal(changes)
	m.table.seal(changes)
}

func (m *Maps[V]) onCommit() {
	m.heads.onCommit()
	m.table.onCommit()
}

func (m *Maps[V]) recycle() {
	m.heads.recycle()
	m.table.recycle()
}

func (m *Maps[V]) bytes() (all, changed int64) {
	all, changed = m.table.bytes()
	allHeads, changedHeads := m.heads.bytes()
	return all + allHeads, changed + changedHeads
}

// evict drops whole maps, or all that is not pinned of them.
func (m *Maps[V]) evict(fraction float64) {
	m.edits++
	all, _ := m.bytes()
	m.heads.fitEvicted((1 - fraction) * float64(all))
	m.heads.sweep(share(m.count+m.heads.count, fraction), func(slot Slot, e *entry[head]) int {
		cached := &e.value.cached
		before := cached.len
		cached.keep(func(element Slot) bool {
			if m.isPinned(m.at(element)) {
				return true
			}
			m.release(element)
			return false
		})
		if cached.len > 0 {
			return before - cached.len
		}
		return before + m.heads.drop(slot, e)
	})
}
