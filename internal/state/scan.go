package state

import "bytes"

// Scan visits the elements of a key's map in order, from the first whose subkey is at least from,
// until visit returns false. The values must not be changed, but visit may change the map, and the
// scan then sees what lies ahead of it. A subkey is good until the space is recycled.
func (m *Maps[V]) Scan(routed, from []byte, visit func(sub []byte, value *V) bool) {
	h := m.heads.Get(routed)
	if h == nil {
		return
	}
	m.scans++
	defer func() { m.scans-- }()
	const smallMap = 512
	if !h.isWhole() && h.count <= smallMap {
		m.loadWhole(routed, h)
	}
	var rows *storedRows
	if !h.isWhole() {
		rows = m.openRows(routed, from)
	}
	at, edits := h.cached.seek(m.join(routed, from), len(routed), m.keyOf), m.edits
	for {
		var key []byte
		var value *V
		if slot := h.cached.at(at); slot != NoSlot {
			key, value = m.Key(slot), m.reading(slot)
		}
		if row := m.nextRow(rows); row != nil && (key == nil || bytes.Compare(row.key, key) < 0) {
			key, value = row.key, new(V)
			m.decode(key, row.data, value)
		} else if key == nil {
			return
		} else {
			at = h.cached.next(at)
		}
		if !visit(key[len(routed):], value) {
			return
		}
		if rows != nil {
			rows.passed = key
		}
		if m.edits != edits {
			if h = m.heads.Get(routed); h == nil {
				return
			}
			at, edits = h.cached.seek(append(m.join(key, nil), 0), len(routed), m.keyOf), m.edits
		}
	}
}

// bounds returns the store's range for the elements of a map from a subkey on.
func (m *Maps[V]) bounds(routed, from []byte) (start, end []byte) {
	start, end = append(m.prefix.Key(nil, routed), from...), m.prefix.Key(nil, routed)
	for end[len(end)-1] == 0xFF { // no prefix is all 0xFF
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return start, end
}

func (m *Maps[V]) loadWhole(routed []byte, h *head) {
	start, end := m.bounds(routed, nil)
	m.space.scan(m.Name, start, end, func(key, data []byte) bool {
		if hash := Hash(key); m.Find(hash, key) == NoSlot {
			m.list(h, routed, m.adopt(hash, key, data))
		}
		return !h.isWhole()
	})
}

// storedRows reads a map that is too large to cache for one scan, in pages that grow.
type storedRows struct {
	// start is nil once the last page is read.
	start, end []byte
	page       []storedRow
	pageRows   int
	// passed is the last key that the scan visited.
	passed []byte
}

type storedRow struct{ key, data []byte }

func (m *Maps[V]) openRows(routed, from []byte) *storedRows {
	start, end := m.bounds(routed, from)
	return &storedRows{start: start, end: end, pageRows: 4}
}

// nextRow returns the first stored element ahead of the scan of which the cache knows nothing.
func (m *Maps[V]) nextRow(r *storedRows) *storedRow {
	for r != nil {
		for ; len(r.page) > 0; r.page = r.page[1:] {
			row := &r.page[0]
			if bytes.Compare(row.key, r.passed) > 0 && m.Find(Hash(row.key), row.key) == NoSlot {
				return row
			}
		}
		if r.start == nil {
			break
		}
		start := r.start
		r.start, r.pageRows = nil, min(2*r.pageRows, 256)
		m.space.scan(m.Name, start, r.end, func(key, data []byte) bool {
			if r.page = append(r.page, storedRow{bytes.Clone(key), bytes.Clone(data)}); len(r.page) == r.pageRows {
				r.start = successor(m.prefix, key)
			}
			return r.start == nil
		})
	}
	return nil
}
