package weir_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/weirtest"
)

// A metronome emits the clock at each tick, and does what its records say.
type metronome struct{}

func (metronome) Process(c *eventContext, e event) error {
	switch c.Emit(e.Key); e.Says {
	case "commit":
		c.RequestCommit()
	case "stop":
		c.RequestStop()
	}
	return nil
}

func (metronome) OnTick(c *weir.TaskContext[string]) error {
	c.Emit(c.Now().Format("tick 4:05"))
	return nil
}

func newMetronome() metronome { return metronome{} }

func ticking(p *weir.Pipeline) {
	weir.Process("step", keyedEvents(p, events), newMetronome, weir.TickEvery(time.Minute)).To(lines)
}

func TestEachTaskTicksOnceAtEachMultipleWhicheverCommitFails(t *testing.T) {
	atEveryCommit(t, func(t *testing.T) *weirtest.Runner {
		return weirtest.Start(t, ticking, weirtest.Set("runtime.tasks", 2), weirtest.Clock(second(30)))
	}, func(t *testing.T, r *weirtest.Runner) {
		weirtest.Send(r, events, event{Key: "a"})
		r.Advance(90 * time.Second)
		weirtest.Output(r, lines).InOrder("a", "tick 1:00", "tick 1:00", "tick 2:00", "tick 2:00")
		r.Upgrade(ticking, weirtest.Set("runtime.tasks", 1))
		r.Advance(time.Minute)
		r.End()
		r.Advance(time.Hour)
		weirtest.Output(r, lines).InOrder("tick 3:00")
	})
}

func TestTicksThatAreMissedWhileTheRunIsStoppedCountAsOne(t *testing.T) {
	r := weirtest.Start(t, ticking, weirtest.Set("runtime.tasks", 1))
	weirtest.Send(r, events, event{"a", 0, "stop"})
	r.Advance(330 * time.Second)
	r.Crash()
	r.Advance(30 * time.Second)
	weirtest.Output(r, lines).InOrder("a", "tick 5:30", "tick 6:00")
}

func TestAHarnessTicksAndShowsRequests(t *testing.T) {
	h := weirtest.Function(t, newMetronome, weirtest.TickEvery(time.Minute))
	h.Advance(2*time.Minute).InOrder("tick 1:00", "tick 2:00")
	for _, says := range []string{"commit", "stop", "nothing"} {
		result := h.Process("a", event{Says: says})
		wantEqual(t, says, [2]bool{result.AskedToCommit, result.AskedToStop}, [2]bool{says == "commit", says == "stop"})
	}
}

func TestAStopThatIsAskedForCommitsFirstAndTheNextRunGoesOn(t *testing.T) {
	atEveryCommit(t, func(t *testing.T) *weirtest.Runner {
		return weirtest.Start(t, ticking, weirtest.Set("runtime.epoch_records", 1))
	}, func(t *testing.T, r *weirtest.Runner) {
		weirtest.Send(r, events, event{Key: "a"}, event{"b", 0, "stop"}, event{Key: "c"}, event{Key: "d"})
		weirtest.Output(r, lines).InOrder("a", "b")
		wantEqual(t, "whether it stopped", r.AskedToStop(), true)
		r.Upgrade(ticking)
		weirtest.Output(r, lines).InOrder("c", "d")
		wantEqual(t, "whether it stopped again", r.AskedToStop(), false)
	})
}

func TestMistakesInTicksAreReported(t *testing.T) {
	wantError(t, wiringError(func(p *weir.Pipeline) {
		in := keyedEvents(p, events)
		weir.Process("no-period", in, newMetronome).Discard()
		weir.Process("backwards", in, newMetronome, weir.TickEvery(-time.Second)).Discard()
		weir.ProcessFunc("no-hook", in, ignore, weir.TickEvery(time.Hour)).Discard()
	}),
		`step "no-period" has OnTick, which needs the option weir.TickEvery`,
		`step "backwards" has OnTick every -1s, which must be from 1ms to ten years`,
		`step "no-hook" has the option weir.TickEvery, but its function has no OnTick`)
}

func TestStateByPartitionFollowsItsPartitionThroughCrashesAndRescaling(t *testing.T) {
	for name, input := range map[string]func(*weir.Pipeline) weir.Records[event]{
		"from its source": func(p *weir.Pipeline) weir.Records[event] { return weir.Read(p, events) },
		"after a merge": func(p *weir.Pipeline) weir.Records[event] {
			return weir.Merge(weir.Read(p, events), weir.Read(p, others))
		},
		"after a shuffle": func(p *weir.Pipeline) weir.Records[event] {
			return weir.ProcessFunc("pass", keyedEvents(p, events), func(c *weir.Context[string, event], e event) error {
				c.Emit(e)
				return nil
			})
		},
	} {
		build := func(p *weir.Pipeline) {
			weir.ProcessFunc("count", weir.KeyByPartition(input(p)), func(c *weir.Context[weir.Partition, string], _ event) error {
				*total.Mut(c)++
				c.Emit(fmt.Sprint(c.Key().Source, "/", c.Key().Name, "=", *total.Mut(c)))
				return nil
			}, weir.Uses(total)).To(lines)
		}
		t.Run(name, func(t *testing.T) {
			atEveryCommit(t, func(t *testing.T) *weirtest.Runner { return weirtest.Start(t, build) }, func(t *testing.T, r *weirtest.Runner) {
				var want []string
				for round, tasks := range []int{5, 1, 2} {
					for partition := range 3 {
						weirtest.SendTo(r, events, partition, event{Key: fmt.Sprint(round, partition)})
						want = append(want, fmt.Sprint("events/", partition, "=", round+1))
					}
					r.Upgrade(build, weirtest.Set("runtime.tasks", tasks))
				}
				weirtest.Output(r, lines).InOrder(want...)
			})
		})
	}
}
