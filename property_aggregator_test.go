package weir_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/window"
)

// An aggregation is an aggregator with its types hidden, and its naive twin.
type aggregation struct {
	name     string
	isKeyed  bool
	windowed func(r rig, w window.Windows) weir.Stream[string]
	trailing func(r rig, length time.Duration) weir.Stream[string]
	of       func([]sent) any
}

// aggregating pairs an aggregator with what computes its result from facts in event order.
func aggregating[A, R any](name string, a window.Aggregator[fact, A, R], naive func([]sent) R) aggregation {
	return aggregation{
		name: name, isKeyed: true,
		windowed: func(r rig, w window.Windows) weir.Stream[string] { return windowLines(r, r.keyed(0), w, a) },
		trailing: func(r rig, length time.Duration) weir.Stream[string] { return trailingLines(r, r.keyed(0), length, a) },
		of:       func(facts []sent) any { return naive(inEventOrder(facts)) },
	}
}

// Each pair of key and accumulator types takes long to compile, so just one aggregator is tried with no keys.
var withNoKeys = aggregation{
	name: "Collect with no keys",
	windowed: func(r rig, w window.Windows) weir.Stream[string] {
		return windowLines(r, r.sides[0], w, window.Collect(fact.serial))
	},
	trailing: func(r rig, length time.Duration) weir.Stream[string] {
		return trailingLines(r, r.sides[0], length, window.Collect(fact.serial))
	},
	of: func(facts []sent) any { return each(inEventOrder(facts), fact.serial) },
}

func (d *dice) aggregation() aggregation {
	if d.oneIn(6) {
		return withNoKeys
	}
	return oneOf(d, aggregations...)
}

func windowLines[K, A, R any](r rig, in weir.Input[K, fact], w window.Windows, a window.Aggregator[fact, A, R]) weir.Stream[string] {
	results := window.Aggregate("step", in, w, a)
	takeLate(r, results, in)
	return weir.Map(results, resultText)
}

func trailingLines[K, A, R any](r rig, in weir.Input[K, fact], length time.Duration, a window.Aggregator[fact, A, R]) weir.Stream[string] {
	trails := window.Trailing("step", in, length, a)
	takeLate(r, trails, in)
	return weir.Map(trails, func(t window.Trail[K, fact, R]) string { return fmt.Sprintln(t.Key, t.Record.Serial, t.Value) })
}

func resultText[K, R any](r window.Result[K, R]) string {
	return fmt.Sprintln(r.Key, r.Start.UnixNano(), r.End.UnixNano(), r.Value, r.Pane, r.Early)
}

func each[V any](facts []sent, of func(fact) V) (values []V) {
	for _, f := range facts {
		values = append(values, of(f.fact))
	}
	return values
}

func sumOf(of func(fact) int64) func([]sent) int64 {
	return func(facts []sent) (sum int64) {
		for _, n := range each(facts, of) {
			sum += n
		}
		return sum
	}
}

// exactQuotient divides the sum of some floats, and rounds once.
func exactQuotient(floats []float64, divisor int) float64 {
	const enoughBits = 2200
	sum, special := new(big.Float).SetPrec(enoughBits), 0.0
	for _, f := range floats {
		if math.IsNaN(f) || math.IsInf(f, 0) {
			special += f
		} else {
			sum.Add(sum, big.NewFloat(f))
		}
	}
	if special != 0 {
		return special
	}
	ratio, _ := sum.Rat(nil)
	quotient, _ := ratio.Quo(ratio, big.NewRat(int64(divisor), 1)).Float64()
	return quotient
}

func (f fact) wide() int64 { return int64(f.Bits) }

func (f fact) signed() int64 { return f.wide() >> 16 }

// tiny is so near zero that it has fewer bits than other floats.
func (f fact) tiny() float64 { return math.Float64frombits(f.Bits & (1<<52 - 1)) }

func meanOf(of func(fact) float64) func([]sent) float64 {
	return func(facts []sent) float64 { return exactQuotient(each(facts, of), len(facts)) }
}

func meanOfWide(facts []sent) float64 {
	sum := new(big.Int)
	for _, f := range facts {
		sum.Add(sum, big.NewInt(f.wide()))
	}
	mean, _ := new(big.Rat).SetFrac(sum, big.NewInt(int64(len(facts)))).Float64()
	return mean
}

// A tally holds a map, so a merge or a pane that shares memory with another shows.
type tally struct{ Counts map[int64]int }

func (t *tally) add(f fact) { t.merge(&tally{map[int64]int{f.N: 1}}) }

func (t *tally) merge(other *tally) {
	if other.Counts == nil {
		panic("merge is given a zero accumulator to merge from")
	}
	if t.Counts == nil {
		t.Counts = maps.Clone(other.Counts)
		return
	}
	for n, count := range other.Counts {
		t.Counts[n] += count
	}
}

var aggregations = []aggregation{
	aggregating("Counting", window.Counting[fact](), func(facts []sent) int64 { return int64(len(facts)) }),
	aggregating("Sum", window.Sum(fact.number), sumOf(fact.number)),
	aggregating("Sum of both signs", window.Sum(fact.signed), sumOf(fact.signed)),
	aggregating("Min", window.Min(fact.float), func(facts []sent) float64 { return slices.Min(each(facts, fact.float)) }),
	aggregating("Max", window.Max(fact.float), func(facts []sent) float64 { return slices.Max(each(facts, fact.float)) }),
	aggregating("SumFloat", window.SumFloat(fact.float), func(facts []sent) float64 { return exactQuotient(each(facts, fact.float), 1) }),
	aggregating("Mean of floats", window.Mean(fact.float), meanOf(fact.float)),
	aggregating("Mean of tiny floats", window.Mean(fact.tiny), meanOf(fact.tiny)),
	aggregating("Mean of integers", window.Mean(fact.wide), meanOfWide),
	aggregating("Collect", window.Collect(fact.serial), func(facts []sent) []int { return each(facts, fact.serial) }),
	aggregating("Top", window.Top(3, func(f fact) int64 { return f.N / 2 }), func(facts []sent) []fact {
		slices.SortStableFunc(facts, func(a, b sent) int { return cmp.Compare(b.N/2, a.N/2) })
		return each(facts[:min(len(facts), 3)], func(f fact) fact { return f })
	}),
	aggregating("Fold", window.Fold((*tally).add, (*tally).merge), func(facts []sent) tally {
		counts := map[int64]int{}
		for _, f := range facts {
			counts[f.N]++
		}
		return tally{counts}
	}),
}
