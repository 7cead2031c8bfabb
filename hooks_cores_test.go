package weir_test

import (
	"slices"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
)

func TestAJobsEndlessVisitorOutlastsItsInputAndARestart(t *testing.T) {
	const keys = 300
	f := newFolder(t, keys, keys, "steps.census.visitor.endless=true", "steps.census.visitor.period=5ms")
	build := visitingWith(func(c *eventContext) error {
		if c.Count("visits", 1); c.Ending() {
			c.Emit(c.Key())
		}
		return nil
	})
	awaitPasses := func(job *app.Job) {
		f.await("it has made two passes", func() bool { return job.Status().Run.Counters["census.visits"] >= 2*keys })
	}
	job := f.start(build)
	awaitPasses(job)
	f.must(job.Stop())

	job = f.start(build)
	awaitPasses(job)
	wantError(t, job.CompleteVisitor("other"), `no step "other" with an endless visitor`)
	f.must(job.CompleteVisitor("census"))
	f.must(job.Wait())
	wantEqual(t, "whether it is complete", job.Status().Complete, true)
	wantEqual(t, "the last pass", slices.Sorted(slices.Values(f.output())), slices.Sorted(slices.Values(numbersBelow(keys))))
}

func TestARequestedCommitShowsOutputLongBeforeItsEpochWouldEnd(t *testing.T) {
	f := newFolder(t, 1, 1, "runtime.epoch=1h", "runtime.idle_epoch=1h")
	f.config.Until = app.UntilStopped
	job := f.start(processing(func(c *eventContext, e event) error {
		c.Emit(e.Says)
		c.RequestCommit()
		return nil
	}))
	f.await("the record is written", func() bool { return job.Status().Run.Written.Sum() == 1 })
}

// An egg timer stops the run at its first tick.
type eggTimer struct{ metronome }

func (eggTimer) OnTick(c *weir.TaskContext[string]) error {
	c.Emit("ring")
	c.RequestStop()
	return nil
}

func TestATickOnTheRealClockCanStopAJob(t *testing.T) {
	f := newFolder(t, 0, 1, "runtime.tasks=1")
	f.config.Until = app.UntilStopped
	job := f.start(func(p *weir.Pipeline) {
		weir.Process("step", keyedEvents(p, events), func() eggTimer { return eggTimer{} }, weir.TickEvery(5*time.Millisecond)).To(lines)
	})
	f.must(job.Wait())
	wantEqual(t, "the output", f.output(), []string{"ring"})
	wantEqual(t, "whether it was asked to stop", job.Status().AskedToStop, true)
}
