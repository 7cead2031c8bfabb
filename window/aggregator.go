package window

import (
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/task"
)

// An Aggregator sums records of type T up in an accumulator of type A, and makes a result of type R.
type Aggregator[T, A, R any] struct {
	add    func(acc *A, record *T, meta *task.Meta)
	merge  func(acc, other *A)
	result func(acc *A) R
	codec  codec.Codec[A]
}

// Fold returns an aggregator whose result is its accumulator, which starts as the zero A.
//
// Parts of a window are added up in several places and then merged, in any order, so the result
// must not depend on that. merge may be given a zero accumulator to merge into, and must neither
// change the other one nor keep its slices and maps.
func Fold[T, A any](add func(acc *A, record T), merge func(acc, other *A)) Aggregator[T, A, A] {
	if add == nil {
		return Aggregator[T, A, A]{}
	}
	return Aggregator[T, A, A]{
		add:    func(acc *A, record *T, _ *task.Meta) { add(acc, *record) },
		merge:  merge,
		result: func(acc *A) A { return *acc },
	}
}

// WithCodec sets how accumulators are stored and shuffled. The default is [codec.CBOR].
func (a Aggregator[T, A, R]) WithCodec(c codec.Codec[A]) Aggregator[T, A, R] {
	a.codec = c
	return a
}
