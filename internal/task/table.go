package task

import (
	"cmp"

	"github.com/weirstream/weir/internal/state"
)

// Rows is one task's part of a table: for each key, the last write. That is the one with the
// greatest event time and then origin, whatever the order of their arrival.
type Rows[V any] struct {
	rows *state.Values[Stamped[V]]
	// deletes remembers when each deleted row was, so that an earlier write cannot bring it back.
	// It is nil where writes come in order.
	deletes  *state.Values[Stamped[struct{}]]
	isDelete func(V) bool
}

// OpenRows returns a table's rows. deletes and isDelete may be nil.
func OpenRows[V any](t *Task, rows state.Table[Stamped[V]], deletes *state.Table[Stamped[struct{}]], isDelete func(V) bool) *Rows[V] {
	r := &Rows[V]{rows: state.OpenValues(t.Space, rows), isDelete: isDelete}
	if deletes != nil {
		r.deletes = state.OpenValues(t.Space, *deletes)
	}
	return r
}

// Get returns a row, which must not be changed, or nil.
func (r *Rows[V]) Get(routed []byte) *V {
	if row := r.rows.Get(routed); row != nil {
		return &row.Value
	}
	return nil
}

// Warm implements [Warmer].
func (r *Rows[V]) Warm(routes []uint32) { r.rows.Warm(routes) }

// Prefetch implements [Warmer].
func (r *Rows[V]) Prefetch(routes []uint32, keys state.RoutedKeys) { r.rows.Prefetch(routes, keys) }

// CompareInEventOrder orders records by event time, and then by origin.
func CompareInEventOrder(a, b *Meta) int {
	return cmp.Or(cmp.Compare(a.Time, b.Time), CompareOrigins(a, b))
}

// Write applies the writes of a batch.
func Write[K, V any](r *Rows[V], at *Place, b *Keyed[K, V]) {
	r.Prefetch(b.Routes, b)
	for i := range b.Values {
		if i%state.WarmBatch == 0 {
			r.Warm(b.Routes[i:min(i+state.WarmBatch, len(b.Routes))])
		}
		at.Meta, at.Key = &b.Metas[i], nil
		r.write(b.Routed(i), &b.Values[i], b.Metas[i])
	}
}

func (r *Rows[V]) write(routed []byte, value *V, meta Meta) {
	meta.Extra, meta.Mark = nil, 0 // only its place in the order is kept
	if row := r.rows.Get(routed); row != nil {
		if CompareInEventOrder(&meta, &row.Meta) < 0 {
			return
		}
	} else if r.deletes != nil {
		if deleted := r.deletes.Get(routed); deleted != nil && CompareInEventOrder(&meta, &deleted.Meta) < 0 {
			return
		}
		r.deletes.Clear(routed)
	}
	if r.isDelete == nil || !r.isDelete(*value) {
		*r.rows.Mut(routed) = Stamped[V]{meta, *value}
		return
	}
	if r.rows.Clear(routed); r.deletes != nil {
		r.deletes.Mut(routed).Meta = meta
	}
}
