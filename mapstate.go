package weir

import (
	"fmt"
	"iter"
	"time"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/keys"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/task"
)

// A MapState is state that holds a sorted map from S to V for each key. It stores one entry per
// element. S can be any type that a key can, and what [Value] says of values holds for elements.
type MapState[S comparable, V any] plan.StateHandle[V]

// NewMap declares a map. The name identifies it in the store, together with the step's.
func NewMap[S comparable, V any](name string) *MapState[S, V] {
	return (*MapState[S, V])(plan.NewStateHandle[V](name))
}

func (m *MapState[S, V]) handle() *plan.StateHandle[V] { return (*plan.StateHandle[V])(m) }
func (m *MapState[S, V]) describe() string             { return fmt.Sprintf("state %q", m.handle().Name()) }

// WithCodec returns a state like m whose elements are stored through the given codec.
func (m *MapState[S, V]) WithCodec(c codec.Codec[V]) *MapState[S, V] {
	return (*MapState[S, V])(withCodec(m.handle(), c))
}

// WithTTL returns a state like m whose elements are each removed once they have not been written
// for so long.
func (m *MapState[S, V]) WithTTL(ttl time.Duration) *MapState[S, V] {
	return (*MapState[S, V])(withTTL(m.handle(), ttl))
}

type openMap[S, V any] struct {
	*state.Maps[V]
	subkeys keys.Codec[S]
	scratch []byte
}

func (m *MapState[S, V]) declare(step *plan.Step) {
	subkeys, err := keys.For[S]()
	if err != nil {
		step.Problem("has %s, a map in which %v", m.describe(), err)
	}
	table := m.handle().Declare(step, "a map by "+subkeys.Shape())
	step.States[len(step.States)-1].Subkeys = subkeys.Layout
	step.Binders = append(step.Binders, func(s *task.Step) {
		s.Bind(m, &openMap[S, V]{Maps: state.OpenMaps(s.Task.Space, *table), subkeys: subkeys})
	})
}

func (m *MapState[S, V]) in(c KeyScope) (*openMap[S, V], []byte) {
	s := c.keyedStep()
	return bound[*openMap[S, V]](s, m), s.Key
}

func (o *openMap[S, V]) encode(subkey S) []byte {
	if o.scratch = o.subkeys.Append(o.scratch[:0], &subkey); len(o.scratch) > keys.MaxBytes {
		task.Abort(fmt.Errorf("state %q is given a subkey of %d bytes, and the limit is %d", o.Name.State, len(o.scratch), keys.MaxBytes))
	}
	return o.scratch
}

// Get returns an element of the key's map, and whether it is there.
func (m *MapState[S, V]) Get(c KeyScope, subkey S) (V, bool) {
	maps, key := m.in(c)
	return valueOf(maps.Get(key, maps.encode(subkey)))
}

// Mut returns an element for changing in place, after making it zero if it was not there.
// The pointer is good until the function returns.
func (m *MapState[S, V]) Mut(c KeyScope, subkey S) *V {
	maps, key := m.in(c)
	return maps.Mut(key, maps.encode(subkey))
}

// Set sets an element of the key's map.
func (m *MapState[S, V]) Set(c KeyScope, subkey S, value V) { *m.Mut(c, subkey) = value }

// Delete removes an element of the key's map, if it is there.
func (m *MapState[S, V]) Delete(c KeyScope, subkey S) {
	maps, key := m.in(c)
	maps.Delete(key, maps.encode(subkey))
}

// Len returns the number of elements in the key's map.
func (m *MapState[S, V]) Len(c KeyScope) int {
	maps, key := m.in(c)
	return maps.Len(key)
}

// All yields the elements of the key's map in the order of their subkeys. The loop may change the
// map, and then sees what lies ahead of it.
func (m *MapState[S, V]) All(c KeyScope) iter.Seq2[S, V] {
	maps, key := m.in(c)
	return func(yield func(S, V) bool) { maps.scan(key, nil, yield) }
}

// From is [MapState.All] from the first subkey that is at least the given one.
func (m *MapState[S, V]) From(c KeyScope, subkey S) iter.Seq2[S, V] {
	maps, key := m.in(c)
	return func(yield func(S, V) bool) { maps.scan(key, maps.encode(subkey), yield) }
}

func (o *openMap[S, V]) scan(key, from []byte, yield func(S, V) bool) {
	o.Scan(key, from, func(encoded []byte, value *V) bool {
		var subkey S
		o.subkeys.Decode(encoded, &subkey)
		return yield(subkey, *value)
	})
}

// Clear removes all the elements of the key's map.
func (m *MapState[S, V]) Clear(c KeyScope) {
	maps, key := m.in(c)
	maps.Clear(key)
}
