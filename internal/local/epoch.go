package local

import (
	"fmt"
	"slices"

	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/internal/task"
)

// An epoch is the work since the last seal.
type epoch struct {
	started int64
	records int
	// hasWork says that something besides reading has happened, such as a timer.
	hasWork bool
	counts  Counts
}

// A commit is a sealed epoch on its way to the store and the sinks.
type commit struct {
	counts Counts
	wait   func()
	done   chan struct{}
	err    error
}

// hasChanges reports whether the open epoch is worth a commit.
func (e *Engine) hasChanges() bool {
	return e.hasDoneWork() || slices.ContainsFunc(e.workers, func(w *worker) bool { return w.dirtyBytes > 0 }) ||
		slices.ContainsFunc(e.inputs, func(in *input) bool {
			return in.record != in.sealed || slices.ContainsFunc(in.partitions, func(p *partition) bool { return p.changed })
		})
}

func (e *Engine) hasDoneWork() bool {
	return e.epoch.records > 0 || e.epoch.hasWork || e.outbox.Bytes() > 0 || e.isComplete() != e.manifest.Complete
}

func (e *Engine) isComplete() bool {
	return e.manifest.Complete || len(e.workers) > 0 && !slices.ContainsFunc(e.workers, func(w *worker) bool { return !w.Ended() })
}

// isFull reports whether the open epoch must end before more is done.
func (e *Engine) isFull() bool {
	runtime, limit := &e.Pipeline.Spec.Runtime, e.epochLimit()
	held, dirty := e.outbox.Bytes(), int64(0)
	for _, in := range e.inputs {
		held += int(in.keptBytes.Load())
	}
	for _, w := range e.workers {
		if dirty += w.dirtyBytes; w.timers >= limit.timers || w.Requests != (task.Requests{}) || w.AwaitsCommit && e.inFlight == nil {
			return true
		}
	}
	// One epoch's changes are pinned while the next makes its own, so each gets half the budget.
	return e.epoch.records >= limit.records || held >= int(runtime.EpochBytes) || dirty > int64(runtime.StateBudget)/2
}

// trim evicts from each task's cache in proportion, and reports whether they now fit the budget.
func (e *Engine) trim() bool {
	budget := int64(e.Pipeline.Spec.Runtime.StateBudget)
	cached := func() (total int64) {
		for _, w := range e.workers {
			total += w.bytes
		}
		return total
	}
	total := cached()
	if total <= budget {
		return true
	}
	e.Scheduler.All(len(e.workers), func(i int) {
		w := e.workers[i]
		w.err = w.Guard(func() {
			w.Space.Trim(int64(float64(w.bytes) / float64(total) * float64(budget)))
			w.measure()
		})
	})
	return cached() <= budget
}

func (e *Engine) firstError() error {
	for _, w := range e.workers {
		if w.err != nil {
			return w.err
		}
	}
	return nil
}

// cut ends the open epoch and starts its commit.
func (e *Engine) cut() error {
	for worked := true; worked; {
		var err error
		if worked, err = e.round(true); err != nil {
			return err
		}
	}
	if err := e.awaitCommit(); err != nil {
		return err
	}
	isToStop := slices.ContainsFunc(e.workers, func(w *worker) bool { return w.Requests.Stop })
	checkpoints, tallies := make([]task.Checkpoint, len(e.workers)), make([]task.Tally, len(e.workers))
	e.Scheduler.All(len(e.workers), func(i int) {
		w := e.workers[i]
		w.changes.Reset()
		w.err = errGoexit
		checkpoints[i], tallies[i], w.err = w.Seal(&w.changes)
	})
	if err := e.firstError(); err != nil {
		return err
	}

	// Nothing that can be retried fails from here on, so the sealed epoch is where a rollback goes.
	if e.Journal != nil {
		e.Journal.Sealed()
	}
	e.retry.succeeded(e.epochWork())
	e.rounds.pace.committed()
	own, counts := new(e.unsaved), e.epoch.counts
	e.unsaved = store.Changes{}
	changes := []*store.Changes{own}
	for i, w := range e.workers {
		counts.addTally(tallies[i])
		if w.timers, w.dirtyBytes = 0, 0; w.changes.Len() > 0 {
			changes = append(changes, &w.changes)
		}
	}
	if err := e.sealManifest(own, checkpoints, counts); err != nil {
		return fmt.Errorf("cannot encode the epoch: %w", err)
	}
	e.epoch, e.askedToStop = epoch{started: e.now}, e.askedToStop || isToStop
	e.startCommit(changes, counts)
	return nil
}

func (e *Engine) sealManifest(changes *store.Changes, checkpoints []task.Checkpoint, counts Counts) error {
	m := &e.manifest
	m.Epoch, m.Ending, m.Complete = m.Epoch+1, e.sourcesEnded(), e.isComplete()
	m.Clock = e.taskNow
	m.Counts.add(counts)
	for _, in := range e.inputs {
		if err := in.seal(changes); err != nil {
			return err
		}
		// A source that the pipeline has dropped keeps its record, in case it comes back.
		m.Sources = append(slices.DeleteFunc(m.Sources, func(s sourceRecord) bool { return s.Name == in.Name }), in.record)
	}
	if len(e.workers) > 0 {
		m.Tasks, m.Stages = e.Pipeline.Stages[0].Tasks, m.Stages[:0]
		for _, stage := range e.Pipeline.Stages {
			m.Stages = append(m.Stages, stageRecord{stage.Name, checkpoints[e.first[stage]:][:stage.Tasks]})
		}
	}
	return m.save(changes)
}

func (e *Engine) startCommit(changes []*store.Changes, counts Counts) {
	c, output := &commit{counts: counts, done: make(chan struct{})}, e.outbox.Seal()
	e.inFlight = c
	c.wait = e.Scheduler.Go(func() {
		defer e.calls.wake()
		defer close(c.done)
		output.Stage(changes[0])
		if c.err = e.Store.Commit(changes); c.err == nil {
			c.err = output.Publish(e.ctx)
		}
	})
}

// noticeCommit finishes the commit in flight if it is done.
func (e *Engine) noticeCommit() error {
	if e.inFlight != nil {
		select {
		case <-e.inFlight.done:
			return e.awaitCommit()
		default:
		}
	}
	return nil
}

// awaitCommit waits for the commit in flight, if any. If it failed, nobody knows what the store
// holds, and the run must end.
func (e *Engine) awaitCommit() error {
	c := e.inFlight
	if c == nil {
		return nil
	}
	c.wait()
	<-c.done
	if e.inFlight = nil; c.err != nil {
		return commitError{c.err}
	}
	for _, w := range e.workers {
		w.Committed(e.Store.View())
	}
	e.updateStatus(func(s *Status) {
		s.Run.add(c.counts)
		s.Total.add(c.counts)
		s.Epochs, s.Complete, s.AskedToStop = s.Epochs+1, e.manifest.Complete, e.askedToStop
		s.Trouble = e.trouble()
	})
	return nil
}

type commitError struct{ error }

func (e commitError) Unwrap() error { return e.error }

// finish commits what there is, and then once more so that the store holds no payloads.
func (e *Engine) finish() error {
	if e.hasChanges() {
		if err := e.cut(); err != nil {
			return err
		}
	}
	if err := e.awaitCommit(); err != nil || e.outbox.IsDrained() {
		return err
	}
	e.startCommit([]*store.Changes{{}}, Counts{})
	return e.awaitCommit()
}
