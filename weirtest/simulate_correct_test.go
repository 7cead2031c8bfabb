package weirtest_test

import (
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/weirtest"
)

func someItems() (options []weirtest.Option) {
	for i := range 12 {
		options = append(options, weirtest.InputTo(itemSources[0], i%2, item{i % 3, at(i), i * 3}))
	}
	return options
}

func timedItems(p *weir.Pipeline) weir.KeyedStream[int, item] {
	return weir.KeyBy(weir.Read(p, itemSources[0], weir.EventTime(func(i item) time.Time { return i.At }).MaxDelay(0)), keyOfItem)
}

func TestPipelineThatLivesByTheClockPassesUnderEveryKindOfFault(t *testing.T) {
	t.Parallel()
	build := func(p *weir.Pipeline) {
		asked := weir.ProcessFunc("ask", timedItems(p), askOracle, weir.Uses(oracles, tallies))
		called := weir.Call("call", asked, oracles, (*oracle).answer, weir.Fallback(func(i item, _ error) item { return i }))
		reminded := weir.Process("remind", weir.KeyBy(called, keyOfItem), fresh[reminder], weir.Uses(expiringSum), weir.OrderDependent())
		weir.Process("sweep", weir.KeyBy(reminded, keyOfItem), fresh[sweeper],
			weir.Uses(lastItem), weir.VisitEvery(24*time.Hour), weir.TickEvery(time.Second)).To(itemSinks[0])
	}
	fakes := weirtest.EachRun(func(run *weirtest.Trial) { run.Use(weirtest.Fake(oracles).With(&oracle{run})) })
	report := weirtest.Simulate(t, build, append(someItems(), fakes, weirtest.Seeds(200))...)
	if len(report.Faults) != 13 {
		t.Errorf("not every kind of fault struck: %v", report.Faults)
	}
	equal(t, report.Exempt, []string{"remind", "sweep"})
}

func TestEveryRunHasAFault(t *testing.T) {
	t.Parallel()
	before := 0
	for seeds := 1; seeds <= 20; seeds++ {
		faults := 0
		for _, n := range weirtest.Simulate(t, counting, weirtest.Input(words, "a"), weirtest.Seeds(seeds)).Faults {
			faults += n
		}
		if faults <= before {
			t.Errorf("seed %d has no fault", seeds)
		}
		before = faults
	}
}

func TestClockTimerThatIsAlreadyDuePasses(t *testing.T) {
	t.Parallel()
	weirtest.Simulate(t, func(p *weir.Pipeline) {
		weir.ProcessFunc("soon", timedItems(p), func(c *itemContext, _ item) error {
			c.SetTimer(weir.Timer{At: c.Now(), Clock: true})
			return nil
		}, weir.OnTimer(func(c *itemContext, _ weir.Timer) error {
			c.Emit(item{Key: c.Key()})
			return nil
		})).To(itemSinks[0])
	}, someItems()...)
}

func TestTableWhoseWritesAreHeldBackPasses(t *testing.T) {
	t.Parallel()
	weirtest.Simulate(t, func(p *weir.Pipeline) {
		firsts := weir.Distinct("distinct", timedItems(p), time.Second)
		weir.Join("join", firsts, weir.NewTable("rows", firsts), paired).To(itemSinks[0])
	}, someItems()...)
}

func TestSourceThatReadsTheClockPasses(t *testing.T) {
	t.Parallel()
	build := func(p *weir.Pipeline) { weir.Distinct("distinct", timedItems(p), time.Second).To(itemSinks[0]) }
	t.Run("max_ahead", func(t *testing.T) {
		weirtest.Simulate(t, build, append(someItems(), weirtest.Clock(at(5).Add(-time.Hour)))...)
	})
	t.Run("idle_after", func(t *testing.T) {
		weirtest.Simulate(t, build, append(someItems(), weirtest.Set("sources.left.idle_after", time.Second))...)
	})
}
