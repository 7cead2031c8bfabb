package weir_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/weirtest"
)

// A census notes each key, and emits it at each visit unless it has something else to do then.
type census struct{ visit func(*eventContext) error }

func (census) Process(c *eventContext, _ event) error {
	*total.Mut(c)++
	return nil
}

func (f census) OnVisit(c *eventContext) error {
	if f.visit != nil {
		return f.visit(c)
	}
	c.Emit(c.Key())
	return nil
}

func (census) OnTimer(c *eventContext, t weir.Timer) error {
	c.Emit(t.Name + " " + c.Key())
	return nil
}

func visitingWith(visit func(*eventContext) error) func(*weir.Pipeline) {
	return func(p *weir.Pipeline) {
		weir.Process("census", keyedEvents(p, events), func() census { return census{visit} }, weir.Uses(total), weir.VisitEvery(time.Hour)).To(lines)
	}
}

var takingCensus = visitingWith(nil)

func sendKeys(r *weirtest.Runner, n int) (keys []string) {
	sent := make([]event, n)
	for i := range sent {
		sent[i].Key = fmt.Sprint("k", i)
		keys = append(keys, sent[i].Key)
	}
	weirtest.Send(r, events, sent...)
	return keys
}

func TestTheLastPassVisitsEachKeyOnceWhicheverCommitFails(t *testing.T) {
	atEveryCommit(t, func(t *testing.T) *weirtest.Runner { return weirtest.Start(t, takingCensus) }, func(t *testing.T, r *weirtest.Runner) {
		weirtest.Send(r, events, withKeys("abcd")...)
		weirtest.Send(r, events, withKeys("e")...)
		r.End()
		weirtest.Output(r, lines).AnyOrder("a", "b", "c", "d", "e")
	})
}

func TestACrashInTheMiddleOfAKeyGroupsTurnRepeatsNoVisit(t *testing.T) {
	var keys []string
	atEveryCommit(t, func(t *testing.T) *weirtest.Runner {
		r := weirtest.Start(t, takingCensus)
		keys = sendKeys(r, 1000)
		r.Upgrade(takingCensus, weirtest.Set("runtime.epoch_records", 1))
		return r
	}, func(t *testing.T, r *weirtest.Runner) {
		r.Advance(time.Minute)
		r.CrashAtCommit(0)
		r.Upgrade(takingCensus, weirtest.Set("runtime.epoch_records", 0))
		r.Advance(59 * time.Minute)
		weirtest.Output(r, lines).AnyOrder(keys...)
	})
}

// wantAPacedPass checks that each quarter of a period visits about a quarter of the keys, and all of them each once.
func wantAPacedPass(t *testing.T, r *weirtest.Runner, period time.Duration, keys []string) {
	t.Helper()
	got, want := map[string]int{}, map[string]int{}
	for _, key := range keys {
		want[key] = 1
	}
	for quarter := range 4 {
		r.Advance(period / 4)
		visited := weirtest.Output(r, lines).Values()
		if n := len(visited); n < len(keys)/6 || n > len(keys)/3 {
			t.Fatalf("quarter %d has %d of %d visits", quarter, n, len(keys))
		}
		for _, key := range visited {
			got[key]++
		}
	}
	wantEqual(t, "the visits", got, want)
}

func TestVisitsAreSpreadOverThePeriodEvenAfterItChanges(t *testing.T) {
	r := weirtest.Start(t, takingCensus)
	keys := sendKeys(r, 1000)
	wantAPacedPass(t, r, time.Hour, keys)

	r.Upgrade(takingCensus, weirtest.Set("steps.census.visitor.period", "8m"))
	wantAPacedPass(t, r, 8*time.Minute, keys)

	r.Upgrade(takingCensus, weirtest.Set("steps.census.visitor.period", "24h"))
	wantAPacedPass(t, r, 24*time.Hour, keys)
}

func TestALastPassOfManyPagesVisitsEachKeyOnce(t *testing.T) {
	if testing.Short() {
		t.Skip("a key group needs many keys to fill a page")
	}
	r := weirtest.Start(t, takingCensus)
	keys := sendKeys(r, 70_000)
	r.Upgrade(takingCensus, weirtest.Set("runtime.epoch_records", 5000))
	r.CrashAtCommit(4)
	r.End()
	weirtest.Output(r, lines).AnyOrder(keys...)
	wantEqual(t, "the crashes", r.Crashes(), 1)
}

func TestTimersThatAVisitSetsFire(t *testing.T) {
	r := weirtest.Start(t, visitingWith(func(c *eventContext) error {
		if c.Ending() {
			c.SetTimer(weir.Timer{Name: "last", At: second(5)})
		} else {
			c.SetTimer(weir.Timer{Name: "clock", At: c.Now().Add(time.Nanosecond), Clock: true})
		}
		return nil
	}))
	weirtest.Send(r, events, withKeys("ab")...)
	r.Advance(time.Hour)
	r.Crash()
	r.Advance(1)
	weirtest.Output(r, lines).AnyOrder("clock a", "clock b")
	r.CrashAtCommit(2)
	r.End()
	weirtest.Output(r, lines).AnyOrder("last a", "last b")
}

func TestTheLastPassSeesWhatTheLastTimersWrote(t *testing.T) {
	r := weirtest.Start(t, func(p *weir.Pipeline) {
		weir.Process("census", keyedEvents(p, events), func() lateCensus { return lateCensus{} }, weir.Uses(total), weir.VisitEvery(time.Hour)).To(lines)
	}, weirtest.Set("runtime.tasks", 1))
	weirtest.Send(r, events, withKeys("a")...)
	r.End()
	weirtest.Output(r, lines).InOrder("a", "end")
}

// A lateCensus stores a key only when its timer fires.
type lateCensus struct{ census }

func (lateCensus) Process(c *eventContext, e event) error {
	c.SetTimer(weir.Timer{At: e.time()})
	return nil
}

func (lateCensus) OnTimer(c *eventContext, _ weir.Timer) error {
	total.Set(c, 1)
	return nil
}

func (lateCensus) OnEnd(c *weir.TaskContext[string]) error {
	c.Emit("end")
	return nil
}

func TestAnEndlessVisitorGoesOnUntilItIsToldToComplete(t *testing.T) {
	r := weirtest.Start(t, visitingWith(func(c *eventContext) error {
		c.Emit(fmt.Sprint(c.Key(), " ", c.Ending()))
		return nil
	}), weirtest.Set("steps.census.visitor.endless", true))
	weirtest.Send(r, events, withKeys("ab")...)
	r.End()
	r.Advance(time.Hour)
	r.Crash()
	r.Advance(time.Hour)
	weirtest.Output(r, lines).AnyOrder("a false", "a false", "b false", "b false")

	r.CrashAtCommit(1)
	r.CompleteVisitor("census")
	r.Crash()
	r.Advance(time.Hour)
	weirtest.Output(r, lines).AnyOrder("a true", "b true")
}

func TestAVisitorThatIsToldToCompleteEarlyRemembersIt(t *testing.T) {
	r := weirtest.Start(t, takingCensus, weirtest.Set("steps.census.visitor.endless", true))
	weirtest.Send(r, events, withKeys("a")...)
	r.CompleteVisitor("census")
	r.Crash()
	weirtest.Output(r, lines).Empty()
	r.End()
	weirtest.Output(r, lines).InOrder("a")
}

func TestAVisitThatAlwaysFailsStopsTheRunAndNamesItsKey(t *testing.T) {
	r := weirtest.Start(t, visitingWith(func(c *eventContext) error {
		if c.Key() == "b" {
			return errors.New("broken")
		}
		c.Emit(c.Key())
		return nil
	}), weirtest.AllowFailures())
	weirtest.Send(r, events, withKeys("abc")...)
	r.End()
	wantError(t, r.Err(), `step "census", in OnVisit, key "b"`, "broken", "--skip")
	r.Upgrade(takingCensus)
	weirtest.Output(r, lines).AnyOrder("a", "b", "c")
}

func TestAVisitorCanBeAddedAndRemoved(t *testing.T) {
	plain := func(p *weir.Pipeline) {
		weir.ProcessFunc("census", keyedEvents(p, events), census{}.Process, weir.Uses(total)).To(lines)
	}
	r := weirtest.Start(t, plain)
	weirtest.Send(r, events, withKeys("ab")...)
	r.Upgrade(takingCensus)
	r.Advance(time.Hour)
	r.Upgrade(plain)
	r.Advance(time.Hour)
	weirtest.Output(r, lines).AnyOrder("a", "b")
	wantEqual(t, "the store", r.Stored(), map[string]int{"census/total": 2})
}

func TestAVisitorsOwnProgressIsNotStateLeftBehind(t *testing.T) {
	r := weirtest.Start(t, visitingWith(func(c *eventContext) error {
		total.Clear(c)
		return nil
	}))
	weirtest.Send(r, events, withKeys("ab")...)
	r.Advance(time.Hour)
	wantNothingStored(t, r)
}

func TestAHarnessVisitsAKeyByHandOrByTheClock(t *testing.T) {
	h := weirtest.Function(t, func() census { return census{} }, weirtest.Uses(total), weirtest.VisitEvery(time.Hour))
	h.Visit("no state").InOrder("no state")
	h.Process("a", event{})
	h.Advance(time.Hour).InOrder("a")
	h.End().InOrder("a")
}

func TestMistakesInAVisitorAreReported(t *testing.T) {
	newCensus := func() census { return census{} }
	wantError(t, wiringError(func(p *weir.Pipeline) {
		in := keyedEvents(p, events)
		weir.Process("no-period", in, newCensus, weir.Uses(total)).Discard()
		weir.Process("too-often", in, newCensus, weir.Uses(total), weir.VisitEvery(0)).Discard()
		weir.Process("no-state", in, newCensus, weir.VisitEvery(time.Hour)).Discard()
		weir.ProcessFunc("no-hook", in, ignore, weir.VisitEvery(time.Hour)).Discard()
	}),
		`step "no-period" has OnVisit, which needs the option weir.VisitEvery`,
		`step "too-often" has OnVisit every 0s, which must be from 1ms to ten years`,
		`step "no-state" has OnVisit, but uses no state whose keys it could visit`,
		`step "no-hook" has the option weir.VisitEvery, but its function has no OnVisit`)

	wantError(t, specError(processing(ignore), "", "steps.step.visitor.endless=true"), "steps.step.visitor is set, but the step has no visitor")
	for _, period := range []string{"1us", "2000000h"} {
		wantError(t, specError(takingCensus, "", "steps.census.visitor.period="+period), "steps.census.visitor.period must be from 1ms to ten years")
	}
}
