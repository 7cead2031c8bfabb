package weir_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/window"
)

// A cut is windows as an oracle sees them. Sessions have no slide, and their gap as their size.
type cut struct{ size, slide, offset time.Duration }

// A span is the times from start up to, and without, end.
type span struct{ start, end int64 }

func (d *dice) tumbling() cut {
	size := d.units(1, 10)
	return cut{size, size, oneOf(d, 0, d.units(-25, 25))}
}

func (d *dice) sliding() cut {
	slide := d.units(1, 6)
	return cut{slide + d.units(1, 14), slide, oneOf(d, 0, d.units(-25, 25))}
}

func (d *dice) session() cut { return cut{size: d.units(1, 8)} }

func (d *dice) anyCut() cut { return oneOf(d, d.tumbling, d.sliding, d.session)() }

func (c cut) windows() window.Windows {
	switch c.slide {
	case 0:
		return window.Session(c.size)
	case c.size:
		return window.Tumbling(c.size).Offset(c.offset)
	}
	return window.Sliding(c.size, c.slide).Offset(c.offset)
}

// holding lists the windows of a time, earliest first. For sessions, that is before any merging.
func (c cut) holding(at int64) (spans []span) {
	size, slide, offset := int64(c.size), int64(c.slide), int64(c.offset)
	if slide == 0 {
		return []span{{at, at + size}}
	}
	for start := ((at-offset-size)/slide-1)*slide + offset; start <= at; start += slide {
		if at < start+size {
			spans = append(spans, span{start, start + size})
		}
	}
	return spans
}

func (c cut) isLate(f sent) bool {
	if c.slide == 0 {
		return beforeItsMark(f)
	}
	return c.holding(f.At)[0].end <= f.mark
}

// group puts one key's facts into their windows.
func (c cut) group(facts []sent) map[span][]sent {
	groups, last := map[span][]sent{}, span{never, never}
	for _, f := range inEventOrder(facts) {
		for _, s := range c.holding(f.At) {
			held := groups[s]
			if c.slide == 0 && f.At < last.end {
				held, s.start = groups[last], last.start
				delete(groups, last)
			}
			groups[s], last = append(held, f), s
		}
	}
	return groups
}

// keyedOrNot groups facts under the keys that results show.
func keyedOrNot(facts []sent, isKeyed bool) map[string][]sent {
	if isKeyed {
		return byKey(facts)
	}
	return map[string][]sent{fmt.Sprint(weir.NoKey{}): facts}
}

func (c cut) results(facts []sent, isKeyed bool, of func([]sent) any) (want []line) {
	for key, own := range keyedOrNot(facts, isKeyed) {
		for s, held := range c.group(own) {
			want = append(want, line{text: fmt.Sprintln(key, s.start, s.end, of(held), 0, false), at: s.end - 1, watermark: s.end})
		}
	}
	return want
}

func windowsOf(draw func(*dice) cut) func(*dice) property {
	return func(d *dice) property {
		c, a := draw(d), d.aggregation()
		return property{
			about:  []any{c, a.name},
			wire:   func(r rig) weir.Stream[string] { return a.windowed(r, c.windows()) },
			isLate: c.isLate,
			want:   func(_ *script, facts []sent) []line { return c.results(facts, a.isKeyed, a.of) },
		}
	}
}

func TestTumblingWindowsEqualABatch(t *testing.T) { forAll(t, windowsOf((*dice).tumbling)) }
func TestSlidingWindowsEqualABatch(t *testing.T)  { forAll(t, windowsOf((*dice).sliding)) }
func TestSessionsEqualABatch(t *testing.T)        { forAll(t, windowsOf((*dice).session)) }

func TestChainedWindowsEqualABatch(t *testing.T) {
	type sum = window.Result[string, int64]
	total := window.Sum(func(s sum) int64 { return s.Value })
	forAll(t, func(d *dice) property {
		first, next, how := d.anyCut(), d.anyCut(), oneOf(d, "in place", "keyed again", "with no keys")
		return property{
			about: []any{first, next, how},
			wire: func(r rig) weir.Stream[string] {
				in := r.keyed(0)
				sums := window.Aggregate("first", in, first.windows(), window.Sum(fact.number))
				switch takeLate(r, sums, in); how {
				case "keyed again":
					sums = weir.KeyBy(sums, func(s sum) string { return s.Key })
				case "with no keys":
					return weir.Map(window.Aggregate("next", weir.Merge[sum](sums), next.windows(), total), resultText)
				}
				return weir.Map(window.Aggregate("next", sums, next.windows(), total), resultText)
			},
			isLate: first.isLate,
			want: func(_ *script, facts []sent) []line {
				var sums []sent
				for key, own := range byKey(facts) {
					for s, held := range first.group(own) {
						sums = append(sums, sent{fact: fact{Key: key, At: s.end - 1, N: sumOf(fact.number)(held)}})
					}
				}
				return next.results(sums, how != "with no keys", func(held []sent) any { return sumOf(fact.number)(held) })
			},
		}
	})
}

func TestTrailingEqualsABatch(t *testing.T) {
	forAll(t, func(d *dice) property {
		length, a := d.units(1, 20), d.aggregation()
		return property{
			about:  []any{length, a.name},
			wire:   func(r rig) weir.Stream[string] { return a.trailing(r, length) },
			isLate: beforeItsMark,
			want: func(_ *script, facts []sent) (want []line) {
				for key, own := range keyedOrNot(inEventOrder(facts), a.isKeyed) {
					for i, f := range own {
						recent := own[slices.IndexFunc(own, func(other sent) bool { return f.At-other.At < int64(length) }) : i+1]
						want = append(want, line{text: fmt.Sprintln(key, f.Serial, a.of(recent)), at: f.At, watermark: f.At + 1})
					}
				}
				return want
			},
		}
	})
}
