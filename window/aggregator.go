package window

import (
	"cmp"
	"slices"
	"sort"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/task"
)

// An Aggregator sums records of type T up in an accumulator of type A, and makes a result of type R.
// The results of the built-in ones do not depend on the order of the records.
type Aggregator[T, A, R any] struct {
	add    func(acc *A, record *T, meta *task.Meta)
	merge  func(acc, other *A)
	result func(acc *A) R
	// refuse, unless nil, says why an accumulator has no result.
	refuse func(acc *A) error
	codec  codec.Codec[A]
	// mistake is a wiring error that waits for a step.
	mistake string
}

func (a Aggregator[T, A, R]) check(step *plan.Step) {
	if a.add == nil && a.mistake == "" {
		a.mistake = "is given a zero Aggregator"
	}
	if a.mistake != "" {
		step.Problem("%s", a.mistake)
	}
}

func (a *Aggregator[T, A, R]) whyNoResult(acc *A) error {
	if a.refuse == nil {
		return nil
	}
	return a.refuse(acc)
}

func (a Aggregator[T, A, R]) unless(isNil bool) Aggregator[T, A, R] {
	if isNil {
		a.mistake = "has an aggregator that is given a nil function"
	}
	return a
}

// WithCodec sets how accumulators are stored and shuffled. The default is [codec.CBOR].
func (a Aggregator[T, A, R]) WithCodec(c codec.Codec[A]) Aggregator[T, A, R] {
	a.codec = c
	return a
}

func itself[A any](acc *A) A { return *acc }

// Fold returns an aggregator whose result is its accumulator, which starts as the zero A.
//
// Parts of a window are added up in several places and then merged, in any order, so the result
// must not depend on that. merge may be given a zero accumulator to merge into, but never to merge
// from. It must neither change the other one nor keep its slices and maps.
func Fold[T, A any](add func(acc *A, record T), merge func(acc, other *A)) Aggregator[T, A, A] {
	return Aggregator[T, A, A]{
		add: func(acc *A, record *T, _ *task.Meta) { add(acc, *record) }, merge: merge, result: itself[A],
	}.unless(add == nil || merge == nil)
}

// Counting returns the aggregator of [Count], as in Counting[Payment]().
func Counting[T any]() Aggregator[T, int64, int64] {
	return Aggregator[T, int64, int64]{
		add: func(n *int64, _ *T, _ *task.Meta) { *n++ }, merge: func(n, more *int64) { *n += *more }, result: itself[int64],
	}
}

// An Extreme is the accumulator of [Min] and [Max].
type Extreme[V any] struct {
	Value V    `cbor:"1,keyasint"`
	IsSet bool `cbor:"2,keyasint"`
}

// Min gives the least of a value of each record. As with Go's min, a NaN makes it NaN.
func Min[T any, V cmp.Ordered](of func(T) V) Aggregator[T, Extreme[V], V] {
	return extreme(of, func(a, b V) V { return min(a, b) })
}

// Max gives the greatest of a value of each record. As with Go's max, a NaN makes it NaN.
func Max[T any, V cmp.Ordered](of func(T) V) Aggregator[T, Extreme[V], V] {
	return extreme(of, func(a, b V) V { return max(a, b) })
}

func extreme[T, V any](of func(T) V, choose func(a, b V) V) Aggregator[T, Extreme[V], V] {
	offer := func(acc *Extreme[V], value V) {
		if acc.IsSet {
			value = choose(acc.Value, value)
		}
		*acc = Extreme[V]{value, true}
	}
	return Aggregator[T, Extreme[V], V]{
		add:    func(acc *Extreme[V], record *T, _ *task.Meta) { offer(acc, of(*record)) },
		merge:  func(acc, other *Extreme[V]) { offer(acc, other.Value) },
		result: func(acc *Extreme[V]) V { return acc.Value },
	}.unless(of == nil)
}

// An Item is a value, in the accumulator of [Collect] or [Top], with its place in event order.
type Item[V any] struct {
	Value V         `cbor:"1,keyasint"`
	Place [5]uint64 `cbor:"2,keyasint"`
}

func itemOf[V any](value V, m *task.Meta) Item[V] {
	const sign = 1 << 63
	return Item[V]{value, [...]uint64{uint64(m.Time) ^ sign, uint64(m.Source)<<32 | uint64(m.Partition), uint64(m.Offset) ^ sign, m.Order, m.Lineage}}
}

func inEventOrder[V any](a, b Item[V]) int { return slices.Compare(a.Place[:], b.Place[:]) }

func valuesOf[V any](items []Item[V]) []V {
	values := make([]V, len(items))
	for i := range items {
		values[i] = items[i].Value
	}
	return values
}

// Collect lists a value of each record, in event order. A window's list is one entry of state, and
// so may encode to at most 16 MiB.
func Collect[T, V any](of func(T) V) Aggregator[T, []Item[V], []V] {
	return Aggregator[T, []Item[V], []V]{
		add:   func(acc *[]Item[V], record *T, meta *task.Meta) { *acc = append(*acc, itemOf(of(*record), meta)) },
		merge: func(acc, other *[]Item[V]) { *acc = append(*acc, *other...) },
		result: func(acc *[]Item[V]) []V {
			slices.SortFunc(*acc, inEventOrder)
			return valuesOf(*acc)
		},
	}.unless(of == nil)
}

// Top lists the n records that score highest, highest first. Of those with one score, the earlier
// in event order comes first.
func Top[T any, S cmp.Ordered](n int, score func(T) S) Aggregator[T, []Item[T], []T] {
	offer := func(acc *[]Item[T], item Item[T]) bool {
		own := score(item.Value)
		outranks := func(other *Item[T]) bool {
			order := cmp.Compare(own, score(other.Value))
			return order > 0 || order == 0 && inEventOrder(item, *other) < 0
		}
		top := *acc
		if len(top) >= n && !outranks(&top[n-1]) {
			return false
		}
		i := sort.Search(len(top), func(i int) bool { return outranks(&top[i]) })
		*acc = slices.Insert(top[:min(len(top), n-1)], i, item)
		return true
	}
	a := Aggregator[T, []Item[T], []T]{
		add: func(acc *[]Item[T], record *T, meta *task.Meta) { offer(acc, itemOf(*record, meta)) },
		merge: func(acc, other *[]Item[T]) {
			for i := 0; i < len(*other) && offer(acc, (*other)[i]); {
				i++
			}
		},
		result: func(acc *[]Item[T]) []T { return valuesOf(*acc) },
	}
	if n < 1 {
		a.mistake = "has a Top of fewer than 1"
	}
	return a.unless(score == nil)
}
