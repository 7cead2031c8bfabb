package weir

import (
	"fmt"
	"iter"
	"time"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/task"
)

// bound returns what a step has for a handle, and stops the run if the step did not declare it.
func bound[V any, H interface {
	comparable
	describe() string
}](s *task.Step, handle H) V {
	value, ok := task.Bound[H, V](s, handle)
	if !ok {
		if s.Misused != nil {
			s.Misused(fmt.Errorf("%s does not have %s in its weir.Uses", s.Node.Describe(), handle.describe()))
		}
		task.Abort(task.Fatal(task.Blameless(fmt.Errorf("it uses %s, which is not in its weir.Uses", handle.describe()))))
	}
	return value
}

func withCodec[V any](h *plan.StateHandle[V], c codec.Codec[V]) *plan.StateHandle[V] {
	return h.With(func(f *state.Format[V]) { f.Codec = c })
}

func withTTL[V any](h *plan.StateHandle[V], ttl time.Duration) *plan.StateHandle[V] {
	return h.With(func(f *state.Format[V]) { f.TTL = ttl })
}

// valueOf returns what a pointer that may be nil points to.
func valueOf[V any](p *V) (value V, ok bool) {
	if p == nil {
		return value, false
	}
	return *p, true
}

// A Value is state that holds one T for each key of each step that uses it.
//
// State is kept decoded and is encoded once per epoch, with [codec.CBOR] unless it is given a codec.
// An encoded value may take up to 16 MiB. What Get returns shares its slices, maps and pointers
// with the state, so change a value only through Mut or Set, and emit a copy.
type Value[T any] plan.StateHandle[T]

// NewValue declares a value. The name identifies it in the store, together with the step's.
func NewValue[T any](name string) *Value[T] { return (*Value[T])(plan.NewStateHandle[T](name)) }

func (v *Value[T]) handle() *plan.StateHandle[T] { return (*plan.StateHandle[T])(v) }
func (v *Value[T]) describe() string             { return fmt.Sprintf("state %q", v.handle().Name()) }

// WithCodec returns a state like v that is stored through the given codec.
func (v *Value[T]) WithCodec(c codec.Codec[T]) *Value[T] {
	return (*Value[T])(withCodec(v.handle(), c))
}

// WithTTL returns a state like v whose values are removed once they have not been written for so
// long, by the clock.
func (v *Value[T]) WithTTL(ttl time.Duration) *Value[T] { return (*Value[T])(withTTL(v.handle(), ttl)) }

// External returns a state like v that the spec can bind to a table of the user's, with
// steps.STEP.state.NAME.table. Each key's value is then a row, which other programs can read once it
// has committed. Unbound, and in tests, it is ordinary state.
func (v *Value[T]) External() *Value[T] { return (*Value[T])(v.handle().Externally()) }

func (v *Value[T]) declare(step *plan.Step) {
	open := v.handle().DeclareValue(step)
	step.Binders = append(step.Binders, func(s *task.Step) { s.Bind(v, open(s.Task)) })
}

func (v *Value[T]) in(c KeyScope) (*state.Values[T], []byte) {
	s := c.keyedStep()
	return bound[*state.Values[T]](s, v), s.Key
}

// Get returns the key's value, and whether it has one.
func (v *Value[T]) Get(c KeyScope) (T, bool) {
	values, key := v.in(c)
	return valueOf(values.Get(key))
}

// Mut returns the key's value for changing in place, after making it zero if there was none.
// The pointer is good until the function returns.
func (v *Value[T]) Mut(c KeyScope) *T {
	values, key := v.in(c)
	return values.Mut(key)
}

// Set sets the key's value.
func (v *Value[T]) Set(c KeyScope, value T) { *v.Mut(c) = value }

// Clear removes the key's value.
func (v *Value[T]) Clear(c KeyScope) {
	values, key := v.in(c)
	values.Clear(key)
}

// A List is state that holds a list of T for each key. It stores one entry per element, so an
// append costs the same however long the list is. What [Value] says of values holds for elements.
type List[T any] plan.StateHandle[T]

// NewList declares a list. The name identifies it in the store, together with the step's.
func NewList[T any](name string) *List[T] { return (*List[T])(plan.NewStateHandle[T](name)) }

func (l *List[T]) handle() *plan.StateHandle[T] { return (*plan.StateHandle[T])(l) }
func (l *List[T]) describe() string             { return fmt.Sprintf("state %q", l.handle().Name()) }

// WithCodec returns a state like l whose elements are stored through the given codec.
func (l *List[T]) WithCodec(c codec.Codec[T]) *List[T] { return (*List[T])(withCodec(l.handle(), c)) }

// WithTTL returns a state like l whose elements are each removed so long after they were appended.
func (l *List[T]) WithTTL(ttl time.Duration) *List[T] { return (*List[T])(withTTL(l.handle(), ttl)) }

func (l *List[T]) declare(step *plan.Step) {
	bindMaps(step, l, l.handle().Declare(step, plan.ListKind))
}

func bindMaps[V any](step *plan.Step, handle any, table *state.Table[V]) {
	step.Binders = append(step.Binders, func(s *task.Step) { s.Bind(handle, state.OpenMaps(s.Task.Space, *table)) })
}

func (l *List[T]) in(c KeyScope) (*state.Maps[T], []byte) {
	s := c.keyedStep()
	return bound[*state.Maps[T]](s, l), s.Key
}

// Append adds elements to the end of the key's list.
func (l *List[T]) Append(c KeyScope, elements ...T) {
	lists, key := l.in(c)
	for _, element := range elements {
		*lists.Append(key) = element
	}
}

// Len returns the length of the key's list.
func (l *List[T]) Len(c KeyScope) int {
	lists, key := l.in(c)
	return lists.Len(key)
}

// All yields the elements of the key's list, oldest first. The loop may change the list, and then
// sees what is appended.
func (l *List[T]) All(c KeyScope) iter.Seq[T] {
	lists, key := l.in(c)
	return func(yield func(T) bool) {
		lists.Scan(key, nil, func(_ []byte, element *T) bool { return yield(*element) })
	}
}

// DropFirst removes the n oldest elements of the key's list, or all if there are fewer.
func (l *List[T]) DropFirst(c KeyScope, n int) {
	lists, key := l.in(c)
	lists.Scan(key, nil, func(index []byte, _ *T) bool {
		n--
		return n >= 0 && lists.Delete(key, index)
	})
}

// Clear removes all the elements of the key's list.
func (l *List[T]) Clear(c KeyScope) {
	lists, key := l.in(c)
	lists.Clear(key)
}
