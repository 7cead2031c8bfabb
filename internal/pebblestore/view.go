package pebblestore

import (
	"bytes"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weirstream/weir/internal/store"
)

// A view reads through one iterator, which is several times as fast as a Get for each key.
// It opens that at the first read, since most views see none.
type view struct {
	store    *Store
	iterator *pebble.Iterator
	bounded  bool
}

// View implements [store.Store].
func (s *Store) View() store.View { return &view{store: s} }

func (v *view) within(from, to []byte) (err error) {
	if v.iterator == nil {
		// Without UseL6Filters, looking for a new key reads a block of the largest level.
		if v.iterator, err = v.store.db.NewIter(&pebble.IterOptions{UseL6Filters: true}); err != nil {
			return v.store.describe(err)
		}
	}
	if v.bounded || to != nil {
		v.iterator.SetBounds(from, to)
		v.bounded = to != nil
	}
	return nil
}

func (v *view) Get(key []byte) ([]byte, bool, error) {
	if err := v.within(nil, nil); err != nil {
		return nil, false, err
	}
	if !v.iterator.SeekPrefixGE(key) || !bytes.Equal(v.iterator.Key(), key) {
		return nil, false, v.err(nil)
	}
	value, err := v.iterator.ValueAndErr()
	return value, err == nil, v.err(err)
}

func (v *view) Scan(from, to []byte, visit func(key, value []byte) bool) error {
	if bytes.Compare(from, to) >= 0 {
		return nil
	}
	if err := v.within(from, to); err != nil {
		return err
	}
	for valid := v.iterator.First(); valid; valid = v.iterator.Next() {
		value, err := v.iterator.ValueAndErr()
		if err != nil || !visit(v.iterator.Key(), value) {
			return v.err(err)
		}
	}
	return v.err(nil)
}

func (v *view) err(err error) error {
	if err == nil {
		err = v.iterator.Error()
	}
	if err != nil {
		return v.store.describe(err)
	}
	return nil
}

func (v *view) Close() {
	if v.iterator == nil {
		return
	}
	// Closing can take Pebble's lock, which a parked goroutine may hold. Its only error is one
	// that a read has returned.
	_ = v.store.guard(v.iterator.Close)
	v.iterator = nil
}
