package state

import "fmt"

// Rows is a table outside the store. A sealed epoch counts as committed only once its changes are
// there, so a value that is no longer pinned can be read back as from the store.
type Rows[V any] interface {
	// Load fills in what into returns, for the index of each routed key that has a row.
	Load(routed [][]byte, into func(index int) *V) error
	// Change adds a row to the sealed epoch, or a delete if it is nil.
	Change(routed []byte, row *V) error
}

// fetchRows caches the rows of keys that have just been given empty slots.
func (v *Values[V]) fetchRows(slots ...Slot) {
	routed := make([][]byte, len(slots))
	for i, slot := range slots {
		routed[i] = v.Key(slot)
	}
	err := v.Rows.Load(routed, func(i int) *V {
		e := v.at(slots[i])
		e.flags |= live | stored | recent
		return &e.value
	})
	if err != nil {
		v.space.fail(&Error{Name: v.Name, Err: err})
	}
	for _, slot := range slots {
		if e := v.at(slot); v.indirect && e.flags&live != 0 {
			v.charge(e, v.encodedBytes(&e.value))
		}
	}
}

// prefetchRows reads all that a batch lacks in one request.
func (v *Values[V]) prefetchRows(routes []uint32, keys RoutedKeys) {
	var missing []Slot
	for i, route := range routes {
		if v.Find(route, keys.Routed(i)) == NoSlot {
			missing = append(missing, v.Insert(route, keys.Routed(i)))
		}
	}
	if len(missing) > 0 {
		v.fetchRows(missing...)
	}
}

func (t *table[V]) changeRow(slot Slot, row *V) {
	if err := t.Rows.Change(t.Key(slot), row); err != nil {
		t.fail(t.Key(slot), fmt.Errorf("cannot write the row: %w", err))
	}
}
