package weir_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/weirstream/weir"
)

func pairText(left, right fact, found bool) string {
	return fmt.Sprintln(left.Serial, right.Serial, found)
}

func foundPairText(left, right fact) string { return pairText(left, right, true) }

func streamJoin(isLeft bool) func(*dice) property {
	return func(d *dice) property {
		from, isSelf := d.units(-12, 8), d.oneIn(4)
		within, rightSide := weir.Interval{From: from, To: from + d.units(1, 12)}, 1
		if isSelf {
			rightSide = 0
		}
		return property{
			shape: shape{sides: rightSide + 1}, about: []any{within, isSelf}, isLate: beforeItsMark, readsTwice: isSelf,
			wire: func(r rig) (out weir.Stream[string]) {
				left, right := r.keyed(0), r.keyed(rightSide)
				if isLeft {
					out = weir.LeftJoinWithin("step", left, right, within, pairText)
				} else {
					out = weir.JoinWithin("step", left, right, within, foundPairText)
				}
				if takeLate(r, out, left); !isSelf {
					takeLate(r, out, right)
				}
				return out
			},
			want: func(_ *script, facts []sent) (want []line) {
				rights := byKey(ofSide(facts, rightSide))
				for _, l := range ofSide(facts, 0) {
					from, to := l.At+int64(within.From), l.At+int64(within.To)
					matches := where(rights[l.Key], func(r sent) bool { return from <= r.At && r.At < to })
					for _, r := range matches {
						want = append(want, line{text: foundPairText(l.fact, r.fact), at: max(l.At, r.At), burst: max(l.burst, r.burst), watermark: never})
					}
					if isLeft && len(matches) == 0 {
						want = append(want, line{text: pairText(l.fact, fact{}, false), at: l.At, burst: l.burst, watermark: to})
					}
				}
				return want
			},
		}
	}
}

func TestJoinWithinEqualsABatch(t *testing.T)     { forAll(t, streamJoin(false)) }
func TestLeftJoinWithinEqualsABatch(t *testing.T) { forAll(t, streamJoin(true)) }

// A tabling is a table, which side 1 writes, and the way in which side 0 reads it.
type tabling struct {
	isAsOf, isBroadcast, deletes, forgets bool
	reader                                string
}

// deletesKept is longer than any script takes.
const deletesKept = 100 * time.Hour

func (tb tabling) isDelete(f fact) bool { return tb.deletes && f.N < 0 }

func (tb tabling) wire(r rig) (out weir.Stream[string]) {
	in, writes := r.keyed(0), r.keyed(1)
	table := weir.NewTable("rows", writes)
	if tb.deletes {
		table = table.DeleteIf(tb.isDelete)
	}
	if tb.forgets {
		table = table.ForgetDeletes(deletesKept)
	}
	if tb.isAsOf {
		table = table.AsOf()
	}
	if tb.isBroadcast {
		table = table.Broadcast()
	}
	switch tb.reader {
	case "Join":
		out = weir.Join("step", in, table, foundPairText)
	case "LeftJoin":
		out = weir.LeftJoin("step", in, table, pairText)
	case "Get":
		out = weir.ProcessFunc("step", in, func(c *eventContext, f fact) error {
			row, found := table.Get(c)
			c.Emit(pairText(f, row, found))
			return nil
		}, weir.Uses(table))
	case "Lookup":
		out = weir.ProcessFunc("step", weir.KeyBy(in, fact.serial), func(c *weir.Context[int, string], f fact) error {
			row, found := table.Lookup(c, f.Key)
			c.Emit(pairText(f, row, found))
			return nil
		}, weir.Uses(table))
	}
	takeLate(r, out, in, writes)
	return out
}

func (tb tabling) want(_ *script, facts []sent) (want []line) {
	writes := byKey(inEventOrder(ofSide(facts, 1)))
	for _, f := range ofSide(facts, 0) {
		l := line{at: f.At, burst: f.burst, watermark: never, isBehind: beforeItsMark(f)}
		// The whole of the first burst is loaded before any look-up, wherever that stands in it.
		isSeen := func(write sent) bool { return write.burst <= f.burst }
		if tb.isAsOf {
			l.watermark, isSeen = f.At+1, func(write sent) bool { return write.At <= f.At }
		}
		var row fact
		for _, write := range writes[f.Key] {
			if isSeen(write) {
				row = write.fact
			}
		}
		if tb.isDelete(row) {
			row = fact{}
		}
		found := row != fact{}
		if l.text = pairText(f.fact, row, found); found || tb.reader != "Join" {
			want = append(want, l)
		}
	}
	return want
}

func (tb tabling) remains(facts []sent) map[string]int {
	stored := map[string]int{}
	for writes := range maps.Values(byKey(inEventOrder(ofSide(facts, 1)))) {
		if !tb.isDelete(writes[len(writes)-1].fact) {
			stored["step/rows"]++
		} else if !tb.isAsOf && !tb.forgets {
			stored["step/@deletes-rows"]++
		}
	}
	return stored
}

func (tb tabling) property(d *dice, readers ...string) property {
	tb.deletes, tb.reader = d.oneIn(2), oneOf(d, slices.Concat(readers, []string{"Join", "LeftJoin", "Get"})...)
	tb.forgets = tb.deletes && !tb.isAsOf && !tb.isBroadcast && d.oneIn(2)
	p := property{shape: shape{sides: 2, sidesApart: !tb.isAsOf}, about: tb, wire: tb.wire, want: tb.want, remains: tb.remains}
	if tb.forgets {
		p.lastWait = deletesKept
	}
	if tb.isAsOf {
		p.isLate = beforeItsMark
	}
	return p
}

func TestALatestTableEqualsABatch(t *testing.T) {
	forAll(t, func(d *dice) property { return tabling{}.property(d) })
}

func TestABroadcastTableEqualsABatch(t *testing.T) {
	forAll(t, func(d *dice) property { return tabling{isBroadcast: true}.property(d, "Lookup") })
}

func TestAnAsOfTableEqualsABatch(t *testing.T) {
	forAll(t, func(d *dice) property { return tabling{isAsOf: true}.property(d) })
}
