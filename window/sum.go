package window

import (
	"fmt"
	"math/big"
	"math/bits"

	"github.com/weirstream/weir/internal/task"
)

// An Integer is any of Go's.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

// Sum adds up an integer of each record. A result that does not fit N is a dead letter, which gives
// the sum. Only the result must fit, so that does not depend on the order of the records.
func Sum[T any, N Integer](of func(T) N) Aggregator[T, Total, N] {
	return Aggregator[T, Total, N]{
		add:    func(sum *Total, record *T, _ *task.Meta) { sum.add(totalOf(of(*record))) },
		merge:  func(sum, more *Total) { sum.add(*more) },
		result: func(sum *Total) N { return N(sum.Low) },
		refuse: func(sum *Total) error {
			if totalOf(N(sum.Low)) == *sum {
				return nil
			}
			exact := new(big.Int).Lsh(big.NewInt(sum.High), 64)
			return fmt.Errorf("the sum, %v, does not fit in %T", exact.Add(exact, new(big.Int).SetUint64(sum.Low)), N(0))
		},
	}.unless(of == nil)
}

// A Total is the accumulator of [Sum]: an integer of 128 bits.
type Total struct {
	Low  uint64 `cbor:"1,keyasint"`
	High int64  `cbor:"2,keyasint"`
}

func totalOf[N Integer](n N) Total {
	if n < 0 {
		return Total{uint64(n), -1}
	}
	return Total{uint64(n), 0}
}

func (t *Total) add(other Total) {
	low, carry := bits.Add64(t.Low, other.Low, 0)
	*t = Total{low, t.High + other.High + int64(carry)}
}
