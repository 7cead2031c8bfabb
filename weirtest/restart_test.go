package weirtest_test

import (
	"errors"
	"testing"

	"go.uber.org/goleak"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/weirtest"
	"github.com/weirstream/weir/weirtest/pebbletest"
)

// A forgetful counts in a field, which no crash keeps.
type forgetful struct{ n int }

func (f *forgetful) Process(c *weir.Context[string, count], word string) error {
	f.n++
	c.Emit(count{word, f.n})
	return nil
}

func TestCrashKeepsStateAndOpenWindows(t *testing.T) {
	onEachStore(t, func(t *testing.T, store ...weirtest.Option) {
		r := weirtest.Start(t, func(p *weir.Pipeline) { counting(p); windowing(p) }, store...)
		weirtest.Send(r, words, "a")
		weirtest.Send(r, events, event{"u", at(1)})
		r.Crash()
		weirtest.Send(r, words, "a")
		r.Watermark(at(10))
		weirtest.Output(r, counts).InOrder(count{"a", 1}, count{"a", 2}, count{"u", 1})
		equal(t, r.Crashes(), 1)
	})
}

func TestCrashLosesTheFieldsOfInstances(t *testing.T) {
	t.Parallel()
	r := weirtest.Start(t, func(p *weir.Pipeline) {
		weir.Process("count", byWord(p), func() *forgetful { return &forgetful{} }).To(counts)
	})
	weirtest.Send(r, words, "a", "a")
	r.Crash()
	weirtest.Send(r, words, "a")
	weirtest.Output(r, counts).InOrder(count{"a", 1}, count{"a", 2}, count{"a", 1})
}

func TestCrashedInstancesAreTornDownOnlyWhenTheTestEnds(t *testing.T) {
	t.Parallel()
	tornDown := 0
	t.Run("crash", func(t *testing.T) {
		r := weirtest.Start(t, func(p *weir.Pipeline) {
			weir.Process("hooks", byWord(p), func() *allHooks { return &allHooks{&tornDown} }).To(texts)
		})
		r.Crash()
		equal(t, tornDown, 0)
	})
	equal(t, tornDown, 6) // three tasks, twice
}

func TestCrashAtCommitRepeatsCallsButNotOutput(t *testing.T) {
	onEachStore(t, func(t *testing.T, store ...weirtest.Option) {
		fake := &fakePager{}
		r := weirtest.Start(t, paging, append(store, weirtest.Fake(pager).With(fake), weirtest.Set("runtime.epoch_records", 1))...)
		r.CrashAtCommit(2)
		equal(t, r.Crashes(), 0)
		weirtest.Send(r, words, "a", "b", "a")
		weirtest.Output(r, counts).InOrder(count{"a", 1}, count{"b", 1}, count{"a", 2})
		equal(t, fake.pages, []string{"a", "b", "b", "a"})
		equal(t, r.Crashes(), 1)
	})
}

func TestSeededStateOutlastsCrashes(t *testing.T) {
	onEachStore(t, func(t *testing.T, store ...weirtest.Option) {
		fake := &fakePager{}
		r := weirtest.Start(t, paging, append(store, weirtest.Fake(pager).With(fake))...)
		a := r.State("count", "a")
		total.Set(a, 40)
		r.Crash()
		r.CrashAtCommit(1)
		total.Set(r.State("count", "b"), 6)
		weirtest.Send(r, words, "b")
		weirtest.Output(r, counts).InOrder(count{"b", 7})
		equal(t, fake.pages, []string{"b", "b"})
		equal(t, *total.Mut(a), 40)
		equal(t, r.Stored(), map[string]int{"count/total": 2})
	})
}

func TestUpgradeReadsTheOldStateWithANewField(t *testing.T) {
	onEachStore(t, func(t *testing.T, store ...weirtest.Option) {
		type before struct{ N int }
		type after struct {
			N    int
			Last string
		}
		oldState, newState := weir.NewValue[before]("seen"), weir.NewValue[after]("seen")
		r := weirtest.Start(t, eachWord(func(c *weir.Context[string, count], _ string) error {
			oldState.Mut(c).N++
			return nil
		}, weir.Uses(oldState)), store...)
		weirtest.Send(r, words, "a", "a")

		r.Upgrade(eachWord(func(c *weir.Context[string, count], _ string) error {
			newState.Mut(c).N++
			return nil
		}, weir.Uses(newState)), weirtest.Input(words, "a"))
		equal(t, *newState.Mut(r.State("count", "a")), after{N: 3})
	})
}

func TestUpgradeKeepsTheOptionsThatStillApply(t *testing.T) {
	t.Parallel()
	r := weirtest.Start(t, func(p *weir.Pipeline) { paging(p); multiplying(p) },
		weirtest.Fake(pager).With(&fakePager{}), weirtest.Partitions(words, 5), weirtest.Partitions(numbers, 5),
		weirtest.Params(scale, scaling{2}), weirtest.Set("steps.multiply.params.factor", 3))
	r.Upgrade(paging)
	weirtest.SendTo(r, words, 4, "a")
	r.Upgrade(counting)
	weirtest.SendTo(r, words, 4, "a")
	weirtest.Output(r, counts).InOrder(count{"a", 1}, count{"a", 2})
}

func TestRefusedUpgradeCanBeRolledBack(t *testing.T) {
	t.Parallel()
	r := weirtest.Start(t, counting, weirtest.AllowFailures(), weirtest.Input(words, "a"))
	r.Upgrade(func(p *weir.Pipeline) { weir.Read(p, words).To(texts) })
	if r.Err() == nil {
		t.Fatal("an upgrade that drops state was accepted")
	}
	r.Upgrade(counting)
	weirtest.Send(r, words, "a")
	weirtest.Output(r, counts).InOrder(count{"a", 1}, count{"a", 2})
}

func TestRunThatFailedGoesOnOnceItIsMended(t *testing.T) {
	t.Parallel()
	broken := eachWord(func(*weir.Context[string, count], string) error { return errBoom })
	r := weirtest.Start(t, broken, weirtest.AllowFailures(), weirtest.Input(words, "a"))
	equal(t, errors.Is(r.Err(), errBoom), true)
	r.Upgrade(counting)
	weirtest.Output(r, counts).InOrder(count{"a", 1})
}

// It is not parallel, so any new goroutine is its own.
func TestNoGoroutineOutlastsATest(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	t.Run("passes", func(t *testing.T) {
		weirtest.Start(t, counting, pebbletest.Store(), weirtest.Input(words, "a")).Crash()
		weirtest.Func(t, countWord, pebbletest.Store(), weirtest.Uses(total)).Process("a", "a")
	})
	failed := record(t, func(t testing.TB) { weirtest.Start(t, paging, pebbletest.Store(), weirtest.Input(words, "a")) })
	equal(t, len(failed.failures), 1)
}
