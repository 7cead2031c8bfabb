package window

import (
	"math"
	"math/big"
	"slices"

	"github.com/weirstream/weir/internal/task"
)

// A Float is any of Go's.
type Float interface{ ~float32 | ~float64 }

// SumFloat adds up a float of each record, exactly, and rounds once. Plain addition would give
// results that depend on the order of the records.
func SumFloat[T any, F Float](of func(T) F) Aggregator[T, Exact, float64] {
	return exactly(of, func(sum *Exact) float64 { return sum.dividedBy(1) })
}

// Mean gives the mean of a number of each record, exactly, and rounds once.
func Mean[T any, N Integer | Float](of func(T) N) Aggregator[T, Exact, float64] {
	return exactly(of, func(sum *Exact) float64 { return sum.dividedBy(sum.Count) })
}

func exactly[T any, N Integer | Float](of func(T) N, result func(*Exact) float64) Aggregator[T, Exact, float64] {
	isInteger := N(1)/2 == 0
	return Aggregator[T, Exact, float64]{
		add: func(sum *Exact, record *T, _ *task.Meta) {
			switch n := of(*record); {
			case !isInteger:
				sum.addFloat(float64(n))
			case n < 0:
				sum.add(-1, -uint64(int64(n)), 0)
			default:
				sum.add(1, uint64(n), 0)
			}
			sum.Count++
		},
		merge: (*Exact).merge, result: result,
	}.unless(of == nil)
}

// Exact is the accumulator of [SumFloat] and [Mean]: a sum in fixed point, as wide as it needs.
type Exact struct {
	// Digit i is worth 2^(32*(Lowest+i)). Digits may be negative or large, and carry only when they must.
	Digits []int64 `cbor:"1,keyasint"`
	Lowest int     `cbor:"2,keyasint"`
	// Special is the sum of the infinities and NaNs.
	Special float64 `cbor:"3,keyasint"`
	Count   int64   `cbor:"4,keyasint"`
}

const digitBits = 32

func (e *Exact) addFloat(f float64) {
	if math.IsInf(f, 0) || math.IsNaN(f) {
		e.Special += f
		return
	}
	const precision = 53
	fraction, exponent := math.Frexp(math.Abs(f))
	e.add(int64(math.Copysign(1, f)), uint64(fraction*(1<<precision)), exponent-precision)
}

// add adds sign × magnitude × 2^exponent.
func (e *Exact) add(sign int64, magnitude uint64, exponent int) {
	place, shift := exponent>>5, exponent&(digitBits-1)
	low, high := magnitude<<shift, magnitude>>1>>(63-shift)
	for i, digit := range [...]uint64{low & math.MaxUint32, low >> digitBits, high} {
		e.addDigit(place+i, sign*int64(digit))
	}
}

func (e *Exact) addDigit(place int, digit int64) {
	for ; digit != 0; place++ {
		switch {
		case len(e.Digits) == 0:
			e.Digits, e.Lowest = make([]int64, 1, 4), place
		case place < e.Lowest:
			e.Digits, e.Lowest = slices.Insert(e.Digits, 0, make([]int64, e.Lowest-place)...), place
		case place >= e.Lowest+len(e.Digits):
			e.Digits = append(e.Digits, make([]int64, place-e.Lowest-len(e.Digits)+1)...)
		}
		d := &e.Digits[place-e.Lowest]
		if *d, digit = *d+digit, 0; *d > 1<<61 || *d < -1<<61 {
			*d, digit = *d&math.MaxUint32, *d>>digitBits
		}
	}
}

func (e *Exact) merge(other *Exact) {
	for i, digit := range other.Digits {
		e.addDigit(other.Lowest+i, digit)
	}
	e.Special, e.Count = e.Special+other.Special, e.Count+other.Count
}

func (e *Exact) dividedBy(n int64) float64 {
	if e.Special != 0 {
		return e.Special
	}
	var sum, digit big.Int
	for _, d := range slices.Backward(e.Digits) {
		sum.Add(sum.Lsh(&sum, digitBits), digit.SetInt64(d))
	}
	var dividend, divisor, quotient big.Float
	dividend.SetMantExp(dividend.SetInt(&sum), digitBits*e.Lowest)
	// With so many bits to spare only Float64 rounds in effect, and it knows that tiny floats have fewer.
	const spareBits = 192
	result, _ := quotient.SetPrec(dividend.Prec()+spareBits).Quo(&dividend, divisor.SetInt64(n)).Float64()
	return result
}
