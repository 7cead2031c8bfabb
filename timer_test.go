package weir_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/weirtest"
	"github.com/weirstream/weir/window"
)

// timing sets or cancels the timer that each event stands for, and reports those that fire.
func timing(timerFor func(*eventContext, event) weir.Timer) func(*weir.Pipeline) weir.Stream[string] {
	return func(p *weir.Pipeline) weir.Stream[string] {
		return weir.ProcessFunc("step", keyedEvents(p, events), func(c *eventContext, e event) error {
			if e.Says == "cancel" {
				c.CancelTimer(timerFor(c, e))
			} else {
				c.SetTimer(timerFor(c, e))
			}
			return nil
		}, weir.OnTimer(func(c *eventContext, _ weir.Timer) error {
			c.Emit(fmt.Sprint(c.Key(), "@", secondOf(c.Time())))
			return nil
		}))
	}
}

func toLines(build func(*weir.Pipeline) weir.Stream[string]) func(*weir.Pipeline) {
	return func(p *weir.Pipeline) { build(p).To(lines) }
}

var (
	inTenSeconds = timing(func(_ *eventContext, e event) weir.Timer { return weir.Timer{At: second(e.Second + 10)} })
	inAMinute    = timing(func(c *eventContext, _ event) weir.Timer {
		return weir.Timer{At: c.Now().Add(time.Minute), Clock: true}
	})
)

func wantNothingStored(t *testing.T, r *weirtest.Runner) {
	t.Helper()
	if stored := r.Stored(); len(stored) > 0 {
		t.Errorf("the store still holds %v", stored)
	}
}

func TestEventTimersFireOnceInTimeOrderThroughACrash(t *testing.T) {
	r := weirtest.Start(t, toLines(inTenSeconds))
	weirtest.Send(r, events, event{"a", 5, ""}, event{"a", 1, ""}, event{"a", 1, ""}, event{"b", 3, ""}, event{"a", 30, ""})
	r.Watermark(second(11).Add(-1))
	weirtest.Output(r, lines).Empty()
	r.Upgrade(toLines(inTenSeconds), weirtest.Set("runtime.tasks", 2), weirtest.Set("runtime.epoch_records", 1))
	r.CrashAtCommit(2)
	r.Watermark(second(15))
	weirtest.Output(r, lines).PerKey(func(line string) any { return line[0] }, "a@11", "b@13", "a@15")
	r.End()
	weirtest.Output(r, lines).InOrder("a@40")
	wantNothingStored(t, r)
}

func TestACancelledTimerNeverFires(t *testing.T) {
	r := weirtest.Start(t, toLines(inTenSeconds))
	weirtest.Send(r, events, event{Key: "a"}, event{Key: "b"}, event{Key: "c"})
	r.Crash()
	weirtest.Send(r, events, event{Key: "d"}, event{Key: "d", Says: "cancel"}, event{Key: "a", Says: "cancel"})
	r.End()
	weirtest.Output(r, lines).AnyOrder("b@10", "c@10")
}

func TestAClockTimerFiresAtItsTime(t *testing.T) {
	r := weirtest.Start(t, toLines(inAMinute))
	weirtest.Send(r, events, event{Key: "a", Second: 7})
	r.Advance(59 * time.Second)
	r.Crash()
	weirtest.Output(r, lines).Empty()
	r.Advance(time.Second)
	weirtest.Output(r, lines).InOrder("a@7")
	wantNothingStored(t, r)
}

// countedPerTen counts a stream's records in windows of ten seconds.
func countedPerTen(build func(*weir.Pipeline) weir.Stream[string]) func(*weir.Pipeline) {
	return func(p *weir.Pipeline) {
		weir.Map(window.Count("count", build(p), window.Tumbling(10*time.Second)), func(r window.Result[weir.NoKey, int64]) string {
			return fmt.Sprint(r.Value, " from ", secondOf(r.Start))
		}).To(lines)
	}
}

func TestATimerWithAnEarlierEventTimeHoldsTheWatermarkBack(t *testing.T) {
	r := weirtest.Start(t, countedPerTen(timing(func(_ *eventContext, e event) weir.Timer {
		return weir.Timer{At: second(e.Second + 100), EventTime: e.time()}
	})))
	weirtest.Send(r, events, event{Key: "a", Second: 1}, event{Key: "b", Second: 2})
	r.Watermark(second(101))
	r.Crash()
	weirtest.Output(r, lines).Empty()
	r.Watermark(second(102))
	weirtest.Output(r, lines).InOrder("2 from 0")
	wantNothingStored(t, r)
}

func TestAPendingClockTimerHoldsTheWatermarkBack(t *testing.T) {
	r := weirtest.Start(t, countedPerTen(inAMinute))
	weirtest.Send(r, events, event{Key: "a", Second: 1})
	r.Watermark(second(50))
	r.Advance(time.Minute)
	weirtest.Output(r, lines).InOrder("1 from 0")
}

// periodic emits at each firing, and sets the timer again.
func periodic(clock bool) func(*weir.Pipeline) weir.Stream[string] {
	return func(p *weir.Pipeline) weir.Stream[string] {
		return weir.ProcessFunc("step", keyedEvents(p, events), func(c *eventContext, e event) error {
			c.SetTimer(weir.Timer{At: map[bool]time.Time{true: c.Now(), false: e.time()}[clock].Add(time.Second), Clock: clock})
			return nil
		}, weir.OnTimer(func(c *eventContext, t weir.Timer) error {
			c.Emit(fmt.Sprint("ending ", c.Ending()))
			c.SetTimer(weir.Timer{At: t.At.Add(time.Second), Clock: clock})
			return nil
		}))
	}
}

func TestAPeriodicClockTimerLetsTimeMoveOn(t *testing.T) {
	r := weirtest.Start(t, countedPerTen(periodic(true)))
	weirtest.Send(r, events, event{Key: "a", Second: 1})
	r.Watermark(second(50))
	r.Advance(time.Second)
	weirtest.Output(r, lines).InOrder("1 from 0")
}

func TestAtTheEndPendingClockTimersFireOnceAndNewOnesAreDropped(t *testing.T) {
	r := weirtest.Start(t, toLines(periodic(true)))
	weirtest.Send(r, events, event{Key: "a"})
	r.Advance(2 * time.Second)
	r.End()
	weirtest.Output(r, lines).InOrder("ending false", "ending false", "ending true")
	if dropped := r.Counter("step", "clock timers dropped at the end"); dropped != 1 {
		t.Errorf("%d timers were dropped, want 1", dropped)
	}
	wantNothingStored(t, r)
}

func TestAClockTimerWaitsWhileAnySourceIsOpen(t *testing.T) {
	r := weirtest.Start(t, func(p *weir.Pipeline) {
		inAMinute(p).To(lines)
		weir.Read(p, others).Discard()
	})
	weirtest.Send(r, events, event{Key: "a"})
	weirtest.EndSource(r, events)
	weirtest.Output(r, lines).Empty()
	weirtest.EndSource(r, others)
	weirtest.Output(r, lines).InOrder("a@0")
}

func TestAStepSeesTheWatermarkOfEachInput(t *testing.T) {
	report := func(_ struct{}, c *eventContext, _ event) error {
		c.Emit(fmt.Sprint(secondOf(c.InputWatermark(0)), secondOf(c.InputWatermark(1)), secondOf(c.Watermark())))
		return nil
	}
	r := weirtest.Start(t, func(p *weir.Pipeline) {
		weir.ProcessAll("step", func() struct{} { return struct{}{} },
			weir.On(keyedEvents(p, events), report), weir.On(keyedEvents(p, others), report)).To(lines)
	})
	weirtest.Watermark(r, events, second(9))
	weirtest.Watermark(r, others, second(4))
	weirtest.Watermark(r, others, second(2))
	r.Crash()
	weirtest.Send(r, events, event{Second: 20})
	weirtest.Output(r, lines).InOrder("9 4 4")
}
