package state

import (
	"bytes"
	"errors"
	"maps"
	"slices"

	"github.com/weirstream/weir/internal/deep"
)

type readValue[V any] struct {
	key         []byte
	value       V
	fingerprint uint64
}

// reading returns a value that is only to be read. In a strict space, the seal checks that it was.
func (t *table[V]) reading(slot Slot) *V {
	e := t.at(slot)
	if t.read != nil && e.flags&dirty == 0 {
		if _, isWatched := t.read[slot]; !isWatched {
			t.read[slot] = readValue[V]{bytes.Clone(t.Key(slot)), e.value, deep.Fingerprint(&e.value)}
		}
	}
	return &e.value
}

var errChangedInPlace = errors.New("a value was changed through what reading it returned, so the change would be lost in a crash: " +
	"change it through Mut, or Set it afterwards")

func (t *table[V]) checkRead() {
	if len(t.read) == 0 {
		return
	}
	for _, slot := range slices.Sorted(maps.Keys(t.read)) {
		if r := t.read[slot]; deep.Fingerprint(&r.value) != r.fingerprint {
			t.fail(r.key, errChangedInPlace)
		}
	}
	clear(t.read)
}
