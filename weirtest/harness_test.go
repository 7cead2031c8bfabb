package weirtest_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/weirtest"
)

type keyed = weirtest.Keyed[string, string]

func TestHarnessStateLastsFromCallToCallAndThroughRestart(t *testing.T) {
	onEachStore(t, func(t *testing.T, store ...weirtest.Option) {
		h := weirtest.Step[string, string, count](t, counting, "count", store...)
		total.Set(h.State("a"), 40)
		h.Process("a", "x", "y").InOrder(count{"a", 41}, count{"a", 42})
		h.Restart()
		h.Process("b", "x").InOrder(count{"b", 1})
		equal(t, *total.Mut(h.State("a")), 42)
		equal(t, h.Stored(), map[string]int{"count/total": 2})
	})
}

func TestHarnessSeedsAndReadsListsAndMaps(t *testing.T) {
	onEachStore(t, func(t *testing.T, store ...weirtest.Option) {
		recent, tally := weir.NewList[string]("recent"), weir.NewMap[string, int]("tally")
		h := weirtest.Func(t, func(c *weir.Context[string, weir.None], page string) error {
			recent.Append(c, page)
			*tally.Mut(c, page)++
			return nil
		}, append(store, weirtest.Uses(recent, tally))...)
		ann := h.State("ann")
		recent.Append(ann, "home")
		tally.Set(ann, "home", 1)

		h.Process("ann", "jobs", "home").Empty()
		h.Restart()
		equal(t, slices.Collect(recent.All(ann)), []string{"home", "jobs", "home"})
		equal(t, maps.Collect(tally.All(ann)), map[string]int{"home": 2, "jobs": 1})
		equal(t, recent.Len(h.State("bob")), 0)
	})
}

func TestHarnessClockExpiresSeededState(t *testing.T) {
	t.Parallel()
	brief := weir.NewValue[int]("brief").WithTTL(time.Minute)
	h := weirtest.Func(t, countWord, weirtest.Uses(total, brief))
	brief.Set(h.State("a"), 1)
	h.Advance(59 * time.Second)
	equal(t, h.Stored()["function/brief"], 1)
	h.Advance(time.Second)
	equal(t, h.Stored(), map[string]int{})
}

func TestHarnessTakesParameters(t *testing.T) {
	t.Parallel()
	uses := weirtest.Uses(scale)
	weirtest.Func(t, multiply, uses).Process(weir.NoKey{}, 7).InOrder(7)
	weirtest.Func(t, multiply, uses, weirtest.Params(scale, scaling{2})).Process(weir.NoKey{}, 7).InOrder(14)
	weirtest.Func(t, multiply, uses, weirtest.Set("steps.function.params.factor", 3)).Process(weir.NoKey{}, 7).InOrder(21)
	h := weirtest.Step[weir.NoKey, int, int](t, multiplying, "multiply", weirtest.SpecFile("testdata/spec.yaml"))
	h.Process(weir.NoKey{}, 7).InOrder(70)
}

func TestHarnessGivesTimesAndHeaders(t *testing.T) {
	t.Parallel()
	h := weirtest.Func(t, func(c *weir.Context[string, string], _ string) error {
		c.Emit(fmt.Sprintf("%d %s %d", c.Time().Second(), c.Headers()[0].Value, c.Now().Year()))
		return nil
	}, weirtest.Clock(at(0)))
	headers := []connect.Header{{Key: "via", Value: []byte("web")}}
	result := h.ProcessRecords(keyed{Key: "a", Time: at(5), Headers: headers})
	result.InOrder("5 web 2026")
	equal(t, result.Raw()[0].Time, at(5))
	equal(t, result.Raw()[0].Headers, headers)
}

func TestOutputsAreGroupedByTheIDOfTheirParent(t *testing.T) {
	t.Parallel()
	var ids []string
	h := weirtest.Func(t, func(c *weir.Context[string, int], n int) error {
		ids = append(ids, c.ID())
		for i := range n {
			c.Emit(10*n + i)
		}
		return nil
	})
	groups := h.Process("a", 2, 0, 1).Groups
	equal(t, groups, []weirtest.Group[int]{
		{ParentID: ids[0], Outputs: []int{20, 21}}, {ParentID: ids[1]}, {ParentID: ids[2], Outputs: []int{10}},
	})
}

// A reverser counts a batch from its last record to its first.
type reverser struct{}

func (*reverser) ProcessBatch(b *weir.Batch[string, string, count]) error {
	b.Count("batches", 1)
	for i, word := range slices.Backward(b.Values()) {
		if err := countWord(b.At(i), word); err != nil {
			return err
		}
	}
	return nil
}

func TestBatchFunctionGetsMixedKeysAtOnce(t *testing.T) {
	t.Parallel()
	h := weirtest.BatchFunction(t, func() *reverser { return &reverser{} }, weirtest.Uses(total))
	result := h.ProcessRecords(keyed{Key: "a"}, keyed{Key: "a"}, keyed{Key: "b"})
	result.InOrder(count{"b", 1}, count{"a", 1}, count{"a", 2})
	equal(t, result.Groups[0].Outputs, []count{{"a", 2}})
	equal(t, h.Calls(), []string{"ProcessBatch"})
	equal(t, h.Counter("batches"), 1)
}

// A merger reports the watermarks that it sees.
type merger struct{}

func (*merger) Event(c *weir.Context[string, string], e event) error {
	c.SetTimer(weir.Timer{At: e.At})
	return nil
}

func (*merger) Word(c *weir.Context[string, string], word string) error {
	c.Emit(fmt.Sprint(word, " ", c.InputWatermark(0).Second(), c.InputWatermark(1).Second(), c.Watermark().Second()))
	return nil
}

func (*merger) OnTimer(c *weir.Context[string, string], _ weir.Timer) error {
	c.Emit("due")
	return nil
}

func merging(p *weir.Pipeline) {
	weir.ProcessAll("merge", func() *merger { return &merger{} },
		weir.On(byUser(p), (*merger).Event), weir.On(byWord(p), (*merger).Word)).To(texts)
}

func TestEachInputHasItsOwnTypeAndWatermark(t *testing.T) {
	t.Parallel()
	h := weirtest.Step[string, event, string](t, merging, "merge")
	h.Process("a", event{At: at(10)}).Empty()
	h.Watermark(at(20), 0).Empty()
	h.Watermark(at(5), 1).Empty()
	weirtest.ProcessInput(h, 1, keyed{Key: "a", Value: "seen"}).InOrder("seen 20 5 5")
	h.Watermark(at(10), 1).InOrder("due")
}

// alarms sets each timer that it is given, or cancels it if the key is in the set state.
func alarms(t *testing.T) *weirtest.Harness[string, weir.Timer, string] {
	return weirtest.Func(t, func(c *weir.Context[string, string], timer weir.Timer) error {
		if _, cancels := total.Get(c); cancels {
			c.CancelTimer(timer)
		} else {
			c.SetTimer(timer)
		}
		return nil
	}, weirtest.OnTimer(func(c *weir.Context[string, string], timer weir.Timer) error {
		c.Emit(fmt.Sprint(timer.Name, " at ", c.Now().Second()))
		return nil
	}), weirtest.Uses(total), weirtest.Clock(at(0)))
}

func TestHarnessReportsTimersSetCancelledAndFired(t *testing.T) {
	t.Parallel()
	h := alarms(t)
	first, second := weir.Timer{Name: "first", At: at(10)}, weir.Timer{Name: "second", At: at(20)}
	set := h.Process("a", first, second)
	equal(t, set.Set, []weir.Timer{first, second})
	equal(t, set.Groups[1].Set, []weir.Timer{second})

	total.Set(h.State("a"), 1)
	equal(t, h.Process("a", first).Cancelled, []weir.Timer{first})
	h.Watermark(at(19)).Empty()
	h.Watermark(at(20)).InOrder("second at 0")
}

func TestHarnessClockStopsAtEachTimer(t *testing.T) {
	t.Parallel()
	h := alarms(t)
	h.Process("a", weir.Timer{Name: "late", At: at(20), Clock: true}, weir.Timer{Name: "early", At: at(10), Clock: true})
	fired := h.Advance(time.Minute)
	fired.InOrder("early at 10", "late at 20")
	equal(t, len(fired.Groups), 2)
	equal(t, h.Now(), at(60))
}

func TestTimerFiredByHandIsNoLongerSet(t *testing.T) {
	t.Parallel()
	h, timer := alarms(t), weir.Timer{Name: "set", At: at(10)}
	h.Process("a", timer)
	h.Fire("a", timer).InOrder("set at 0")
	h.Fire("a", weir.Timer{Name: "never set", At: at(5)}).InOrder("never set at 0")
	h.End().Empty()
}

func TestSecondOutputsAndDeadLettersAreApartFromTheMainOutput(t *testing.T) {
	t.Parallel()
	large, unused := weir.NewOutput[string]("large"), weir.NewOutput[string]("unused")
	h := weirtest.Func(t, func(c *weir.Context[string, int], n int) error {
		switch {
		case n < 0:
			c.Reject("negative")
		case n > 9:
			large.Emit(c, fmt.Sprint(n))
		default:
			c.Emit(n)
		}
		return nil
	})
	result := h.Process("a", 1, 50, -1, 2)
	result.InOrder(1, 2)
	weirtest.SecondOutput(result, large).InOrder("50")
	weirtest.SecondOutput(result, unused).Empty()
	h.DeadLetters().Reasons(deadletter.Rejected)
}

// An allHooks has the whole lifecycle, and notes its tearing down.
type allHooks struct{ tornDown *int }

func (*allHooks) Setup(*weir.SetupContext) error                          { return nil }
func (*allHooks) StartBundle(*weir.TaskContext[string]) error             { return nil }
func (*allHooks) OnTimer(*weir.Context[string, string], weir.Timer) error { return nil }
func (*allHooks) FinishBundle(*weir.TaskContext[string]) error            { return nil }

func (*allHooks) Process(c *weir.Context[string, string], _ string) error {
	c.SetTimer(weir.Timer{At: at(1)})
	return nil
}

func (*allHooks) OnEnd(c *weir.TaskContext[string]) error {
	c.Emit("the end")
	return nil
}

func (f *allHooks) Teardown() error {
	*f.tornDown++
	return nil
}

func TestHarnessRunsTheWholeLifecycleInOrder(t *testing.T) {
	t.Parallel()
	h := weirtest.Function(t, func() *allHooks { return &allHooks{new(int)} })
	h.Process("a", "x", "y")
	h.Restart()
	equal(t, h.End().Groups[1], weirtest.Group[string]{Outputs: []string{"the end"}})
	equal(t, h.Calls(), []string{
		"Setup", "StartBundle", "Process", "Process", "FinishBundle", "Teardown",
		"Setup", "StartBundle", "OnTimer", "FinishBundle", "OnEnd", "Teardown",
	})
}

func TestFailedCallUndoesItsWorkButNotTheSeeds(t *testing.T) {
	t.Parallel()
	h := weirtest.Step[string, string, count](t, paging, "count",
		weirtest.AllowFailures(), weirtest.Fake(pager).With(&fakePager{errs: []error{nil, errBoom}}))
	total.Set(h.State("a"), 40)
	h.Process("a", "x", "y").Empty()
	equal(t, errors.Is(h.Err(), errBoom), true)
	h.Process("a", "x").InOrder(count{"a", 41})
}
