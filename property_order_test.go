package weir_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weirstream/weir"
)

// previous is the serial of a key's last fact, unless a timer has fired since.
var previous = weir.NewValue[int]("previous")

// A chain emits each fact with what came before it, so any change of order shows.
type chain struct {
	// unit is 0 if it sets no timers.
	unit time.Duration
}

// timersOf gives the times at which a fact cancels a timer and then sets one, which may be its own.
func (ch *chain) timersOf(f fact) (cancelled, set int64) {
	return f.At + 2*int64(ch.unit), f.At + (f.N+3)*int64(ch.unit)
}

func (ch *chain) take(c *eventContext, f fact) error {
	before, _ := previous.Get(c)
	c.Emit(fmt.Sprintln(c.Key(), f.Serial, "after", before))
	if previous.Set(c, f.Serial); ch.unit > 0 {
		cancelled, set := ch.timersOf(f)
		c.CancelTimer(weir.Timer{At: time.Unix(0, cancelled)})
		c.SetTimer(weir.Timer{At: time.Unix(0, set)})
	}
	return nil
}

func (ch *chain) ProcessBatch(batch *weir.Batch[string, fact, string]) error {
	for c, f := range batch.All() {
		if err := ch.take(c, f); err != nil {
			return err
		}
	}
	return nil
}

func endChain(c *eventContext, t weir.Timer) error {
	before, _ := previous.Get(c)
	c.Emit(fmt.Sprintln(c.Key(), "timer", t.At.UnixNano(), "after", before))
	previous.Clear(c)
	return nil
}

func (ch *chain) want(_ *script, facts []sent) (want []line) {
	for key, own := range byKey(inEventOrder(facts)) {
		var timers []int64
		before := 0
		fireUpTo := func(at int64) {
			for slices.Sort(timers); len(timers) > 0 && timers[0] <= at; timers, before = timers[1:], 0 {
				want = append(want, line{text: fmt.Sprintln(key, "timer", timers[0], "after", before), at: timers[0], watermark: timers[0] + 1})
			}
		}
		for _, f := range own {
			fireUpTo(f.At)
			want = append(want, line{text: fmt.Sprintln(key, f.Serial, "after", before), at: f.At, watermark: f.At + 1})
			if before = f.Serial; ch.unit > 0 {
				cancelled, set := ch.timersOf(f.fact)
				timers = append(slices.DeleteFunc(timers, func(at int64) bool { return at == cancelled || at == set }), set)
			}
		}
		fireUpTo(forever)
	}
	return want
}

func TestAFunctionInEventOrderEqualsABatch(t *testing.T) {
	forAll(t, func(d *dice) property {
		ch, how := &chain{oneOf(d, 0, d.unit, d.unit)}, oneOf(d, "ProcessFunc", "ProcessBatch", "ProcessAll")
		options, factory := []weir.Option{weir.Uses(previous)}, func() *chain { return ch }
		p := property{about: []any{how, ch.unit}, isLate: beforeItsMark, want: ch.want}
		if ch.unit > 0 {
			options = append(options, weir.OnTimer(endChain))
		} else {
			p.remains = func(facts []sent) map[string]int {
				stored := map[string]int{}
				for range byKey(facts) {
					stored["step/previous"]++
				}
				return stored
			}
		}
		if how == "ProcessAll" {
			p.sides = 2
		}
		p.wire = func(r rig) (out weir.Stream[string]) {
			in := r.keyed(0).InEventOrder()
			switch how {
			case "ProcessFunc":
				out = weir.ProcessFunc("step", in, ch.take, options...)
			case "ProcessBatch":
				out = weir.ProcessBatch("step", in, factory, options...)
			case "ProcessAll":
				other := r.keyed(1).InEventOrder()
				out = weir.ProcessAll("step", factory, weir.On(in, (*chain).take), weir.On(other, (*chain).take), options...)
				takeLate(r, out, other)
			}
			takeLate(r, out, in)
			return out
		}
		return p
	})
}

func serialText(f fact) string { return fmt.Sprintln(f.Serial) }

// firsts keeps the facts that are not within some time after the last of their key that was kept.
func firsts(facts []sent, within time.Duration, timeOf func(sent) int64) []sent {
	kept := map[string]int64{}
	return where(facts, func(f sent) bool {
		if last, isSeen := kept[f.Key]; isSeen && timeOf(f)-last < int64(within) {
			return false
		}
		kept[f.Key] = timeOf(f)
		return true
	})
}

func TestDistinctEqualsABatch(t *testing.T) {
	forAll(t, func(d *dice) property {
		within := d.units(1, 15)
		return property{
			about: within, isLate: beforeItsMark,
			wire: func(r rig) weir.Stream[string] {
				in := r.keyed(0)
				out := weir.Distinct("step", in, within)
				takeLate(r, out, in)
				return weir.Map(out, serialText)
			},
			want: func(_ *script, facts []sent) (want []line) {
				for _, f := range firsts(inEventOrder(facts), within, func(f sent) int64 { return f.At }) {
					want = append(want, line{text: serialText(f.fact), at: f.At, watermark: f.At + 1})
				}
				return want
			},
		}
	})
}

// atOnce is a line that a fact gives as soon as it arrives.
func atOnce(f sent, text string) line {
	return line{text: text, at: f.At, burst: f.burst, watermark: never, isBehind: beforeItsMark(f)}
}

func TestDistinctOnClockEqualsAModel(t *testing.T) {
	forAll(t, func(d *dice) property {
		within := d.units(1, 10)
		return property{
			shape: shape{inTurn: true, lastWait: within}, about: within,
			wire: func(r rig) weir.Stream[string] {
				return weir.Map(weir.DistinctOnClock("step", r.keyed(0), within), serialText)
			},
			want: func(sc *script, facts []sent) (want []line) {
				for _, f := range firsts(facts, within, func(f sent) int64 { return sc.bursts[f.burst].now }) {
					want = append(want, atOnce(f, serialText(f.fact)))
				}
				return want
			},
		}
	})
}

func TestStateWithATTLEqualsAModel(t *testing.T) {
	forAll(t, func(d *dice) property {
		ttl := d.units(1, 10)
		last, all, byNumber := weir.NewValue[int]("last").WithTTL(ttl), weir.NewList[int]("all").WithTTL(ttl), weir.NewMap[int64, int]("by-number").WithTTL(ttl)
		remember := func(c *eventContext, f fact) error {
			before, _ := last.Get(c)
			alike, _ := byNumber.Get(c, f.N)
			c.Emit(fmt.Sprintln(f.Serial, before, all.Len(c), alike))
			last.Set(c, f.Serial)
			all.Append(c, f.Serial)
			byNumber.Set(c, f.N, f.Serial)
			return nil
		}
		return property{
			shape: shape{inTurn: true, lastWait: ttl}, about: ttl,
			wire: func(r rig) weir.Stream[string] {
				return weir.ProcessFunc("step", r.keyed(0), remember, weir.Uses(last, all, byNumber))
			},
			want: func(sc *script, facts []sent) (want []line) {
				for _, own := range byKey(facts) {
					for i, f := range own {
						var before, live, alike int
						for _, old := range own[:i] {
							if sc.bursts[f.burst].now-sc.bursts[old.burst].now >= int64(ttl) {
								continue
							}
							if before, live = old.Serial, live+1; old.N == f.N {
								alike = old.Serial
							}
						}
						want = append(want, atOnce(f, fmt.Sprintln(f.Serial, before, live, alike)))
					}
				}
				return want
			},
		}
	})
}
