package weir_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// A fact is a generated record.
type fact struct {
	// Serial counts the facts of a script in the order in which they are sent.
	Serial int
	// Side is the input of the operator that the fact is for.
	Side int
	Key  string
	At   int64
	N    int64
	// Bits is a float, which JSON could not always carry as one.
	Bits uint64
}

func (f fact) key() string     { return f.Key }
func (f fact) time() time.Time { return time.Unix(0, f.At) }
func (f fact) serial() int     { return f.Serial }
func (f fact) number() int64   { return f.N }
func (f fact) float() float64  { return math.Float64frombits(f.Bits) }

// A sent fact has what an oracle knows of it, and a pipeline is not told.
type sent struct {
	fact
	source, partition, burst int
	mark                     int64
}

// A burst is facts that are sent at once, after the clock has moved.
type burst struct {
	wait  time.Duration
	facts []sent
	// now is the clock when they are sent, and watermark is the least of all partitions' afterwards.
	now, watermark int64
}

// A script is the whole input of a run. Its first burst is there before the pipeline starts.
type script struct {
	// partitions and maxDelays have an element for each source. A negative delay is none.
	partitions []int
	maxDelays  []time.Duration
	bursts     []burst
}

// A shape is what a property asks of its script.
type shape struct {
	sides int
	// inTurn gives each burst one partition, so that the order of arrival is known.
	inTurn bool
	// sidesApart gives each burst but the first one side.
	sidesApart bool
	// lastWait passes on the clock after the last fact.
	lastWait time.Duration
}

const (
	never   = math.MinInt64
	forever = math.MaxInt64
)

var clockStart = time.Date(2050, 1, 1, 0, 0, 0, 0, time.UTC)

// A dice makes one seed's choices. All lengths of time are small multiples of its unit, so that
// times often fall on a boundary or, where the unit is a nanosecond, right beside one.
type dice struct {
	*rand.Rand
	unit time.Duration
}

func newDice(seed, stream uint64) *dice {
	d := &dice{Rand: rand.New(rand.NewPCG(seed, stream))}
	d.unit = oneOf(d, 1, 1, time.Second, 7*time.Minute)
	return d
}

func oneOf[T any](d *dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d *dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d *dice) units(least, most int) time.Duration {
	return time.Duration(least+d.IntN(most-least+1)) * d.unit
}

func (d *dice) float() float64 {
	switch d.IntN(40) {
	case 0:
		return oneOf(d, math.Inf(1), math.Inf(-1), math.NaN(), math.Copysign(0, -1), 0)
	case 1, 2:
		return math.Float64frombits(d.Uint64())
	case 3, 4, 5, 6:
		return oneOf(d, 1e17, -1e17, math.MaxFloat64, -math.MaxFloat64, math.SmallestNonzeroFloat64)
	}
	return d.NormFloat64()
}

func (d *dice) script(s shape) *script {
	sc := new(script)
	for range 1 + d.IntN(s.sides) { // two sides may share a source
		sc.partitions = append(sc.partitions, 1+d.IntN(4))
		sc.maxDelays = append(sc.maxDelays, oneOf(d, -1, 0, d.units(0, 4), d.units(0, 12)))
	}
	bursts, mostFacts, keys := 1+d.IntN(12), 12, 1+d.IntN(6)
	if d.oneIn(40) && !s.inTurn { // more than the state reads from the store at once
		bursts, mostFacts, keys = 3, 1200, 1+d.IntN(2)
	}
	at := oneOf(d, -int64(d.units(0, 60)), second(0).UnixNano(), time.Date(1750, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano())
	disorder, serial := oneOf(d, 0, 3, 15), 0
	for i := range bursts {
		b, side, partition := burst{}, d.IntN(s.sides), d.IntN(12)
		if i > 0 {
			b.wait = d.units(0, 5)
		}
		for range d.IntN(mostFacts + 1) {
			if !s.inTurn {
				partition = d.IntN(12)
			}
			if !s.sidesApart || i == 0 {
				side = d.IntN(s.sides)
			}
			if at += int64(d.units(0, 2)); d.oneIn(20) {
				at += int64(d.units(0, 30))
			}
			serial++
			f := fact{serial, side, string(rune('a' + d.IntN(keys))), at - int64(d.units(0, disorder)), d.Int64N(9) - 3, math.Float64bits(d.float())}
			source := side % len(sc.partitions)
			b.facts = append(b.facts, sent{fact: f, source: source, partition: partition % sc.partitions[source], burst: i})
		}
		sc.bursts = append(sc.bursts, b)
	}
	sc.bursts = append(sc.bursts, burst{wait: s.lastWait})
	sc.mark()
	return sc
}

// mark works out each fact's mark from its own partition alone, and each burst's clock and watermark.
func (sc *script) mark() {
	var watermarks [][]int64
	for _, n := range sc.partitions {
		watermarks = append(watermarks, slices.Repeat([]int64{never}, n))
	}
	now := clockStart.UnixNano()
	for i := range sc.bursts {
		b := &sc.bursts[i]
		for j := range b.facts {
			f := &b.facts[j]
			own := &watermarks[f.source][f.partition]
			if f.mark = *own; sc.maxDelays[f.source] >= 0 {
				*own = max(*own, f.At-int64(sc.maxDelays[f.source]))
			}
		}
		now += int64(b.wait)
		b.now, b.watermark = now, slices.Min(slices.Concat(watermarks...))
	}
}

func (sc *script) facts() (all []sent) {
	for _, b := range sc.bursts {
		all = append(all, b.facts...)
	}
	return all
}

// inEventOrder sorts facts by time, input, partition and offset.
func inEventOrder(facts []sent) []sent {
	return slices.SortedFunc(slices.Values(facts), func(a, b sent) int {
		return cmp.Or(cmp.Compare(a.At, b.At), a.Side-b.Side, a.partition-b.partition, a.Serial-b.Serial)
	})
}

func byKey(facts []sent) map[string][]sent {
	groups := map[string][]sent{}
	for _, f := range facts {
		groups[f.Key] = append(groups[f.Key], f)
	}
	return groups
}

func where(facts []sent, keep func(sent) bool) (kept []sent) {
	for _, f := range facts {
		if keep(f) {
			kept = append(kept, f)
		}
	}
	return kept
}

func ofSide(facts []sent, side int) []sent {
	return where(facts, func(f sent) bool { return f.Side == side })
}
