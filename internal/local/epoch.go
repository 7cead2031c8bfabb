package local

import (
	"fmt"
	"slices"

	"github.com/weirstream/weir/internal/span"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/internal/task"
)

// An epoch is the work since the last seal.
type epoch struct {
	started int64
	records int
	// hasWork says that something besides reading has happened, such as a timer.
	hasWork bool
}

// A commit is a sealed epoch on its way to the store and the sinks.
type commit struct {
	counts Counts
	spans  [][]span.Span
	wait   func()
	done   chan struct{}
	err    error
}

// hasChanges reports whether the open epoch is worth a commit.
func (e *Engine) hasChanges() bool {
	return e.hasDoneWork() || slices.ContainsFunc(e.shares, (*share).hasChanges)
}

func (s *share) hasChanges() bool {
	return s.owesNews() || slices.ContainsFunc(s.workers, func(w *worker) bool { return w.dirtyBytes > 0 }) ||
		slices.ContainsFunc(s.inputs, func(in *input) bool {
			return in.record != in.sealed || slices.ContainsFunc(in.partitions, func(p *partition) bool { return p.changed })
		})
}

func (e *Engine) hasDoneWork() bool {
	return e.epoch.records > 0 || e.epoch.hasWork || slices.ContainsFunc(e.shares, (*share).hasOutcome)
}

func (s *share) hasOutcome() bool {
	return s.outbox.Bytes() > 0 || s.isComplete() != s.manifest.Complete
}

// isComplete is never true in a cluster, where that depends on the other workers.
func (e *Engine) isComplete() bool { return e.Cluster == nil && e.shares[0].isComplete() }

// isFull reports whether the open epoch must end before more is done.
func (e *Engine) isFull() bool {
	runtime, limit := &e.Pipeline.Spec.Runtime, e.epochLimit()
	const mostSpans = 1 << 16
	held, dirty, spans := 0, int64(0), 0
	for _, s := range e.shares {
		held += s.heldBytes()
	}
	for _, w := range e.workers {
		if dirty, spans = dirty+w.dirtyBytes, spans+w.Spans(); spans >= mostSpans || w.timers >= limit.timers || w.Requests != (task.Requests{}) || w.AwaitsCommit && e.inFlight == nil {
			return true
		}
	}
	// One epoch's changes are pinned while the next makes its own, so each gets half the budget. Their
	// encoding and its sorting come on top of the budget, and so must not grow with it.
	const mostDirty = 128 << 20
	return e.epoch.records >= limit.records || held >= int(runtime.EpochBytes) || dirty > min(int64(runtime.StateBudget)/2, mostDirty)
}

// trim evicts from each task's cache in proportion, and reports whether they now fit the budget.
func (e *Engine) trim() bool {
	budget := int64(e.Pipeline.Spec.Runtime.StateBudget)
	cached, spare := e.cached()
	if cached > budget {
		e.tendCaches(func(w *worker) { w.Space.Trim(int64(float64(w.bytes) / float64(cached) * float64(budget))) })
		cached, spare = e.cached()
	}
	// A table keeps the room of what it has lost, to grow into again, until others need that.
	if spare > 0 && cached+spare > budget+min(budget/4, 64<<20) {
		e.tendCaches(func(w *worker) { w.Space.Shrink() })
	}
	return cached <= budget
}

func (e *Engine) cached() (used, spare int64) {
	for _, w := range e.workers {
		used, spare = used+w.bytes, spare+w.spareBytes
	}
	return used, spare
}

func (e *Engine) tendCaches(tend func(*worker)) {
	e.Scheduler.All(len(e.workers), func(i int) {
		if w := e.workers[i]; w.err == nil {
			w.err = w.Guard(func() {
				tend(w)
				w.measure()
			})
		}
	})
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
	if err := e.openTasks(); err != nil {
		return err
	}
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
	e.Scheduler.All(len(e.workers), func(i int) {
		w := e.workers[i]
		w.changes.Reset()
		w.err = errGoexit
		w.checkpoint, w.tally, w.err = w.Seal(&w.changes)
	})
	if err := e.firstError(); err != nil {
		return err
	}

	// Nothing that can be retried fails from here on, so the sealed epoch is where a rollback goes.
	if e.Journal != nil {
		indexes := make([]int, len(e.shares))
		for i, s := range e.shares {
			indexes[i] = s.index
		}
		e.Journal.Sealed(indexes)
	}
	e.retry.succeeded(e.epochWork())
	e.rounds.pace.committed()
	var sealed []SealedShare
	var counts Counts
	for _, s := range e.shares {
		if s.link != nil && !s.isWorthSealing() {
			continue
		}
		part, err := e.seal(s)
		if err != nil {
			return fmt.Errorf("cannot encode the epoch: %w", err)
		}
		counts.add(s.counts)
		sealed, s.counts = append(sealed, part), Counts{}
	}
	e.epoch, e.askedToStop, e.seals = epoch{started: e.now}, e.askedToStop || isToStop, e.seals+1
	if e.Cluster != nil {
		e.commitOnCluster(sealed, counts)
	} else {
		e.commitThroughOutbox(sealed[0].Changes, counts)
	}
	return nil
}

// isWorthSealing is false for a share that has done nothing, not even pass a message on.
func (s *share) isWorthSealing() bool {
	return s.hasChanges() || s.hasOutcome() || s.unsaved.Len() > 0 ||
		slices.ContainsFunc(s.workers, func(w *worker) bool { return w.hasRun || w.changes.Len() > 0 })
}

func (e *Engine) seal(s *share) (SealedShare, error) {
	own := new(s.unsaved)
	s.unsaved = store.Changes{}
	sealed := SealedShare{Index: s.index, Changes: []*store.Changes{own}}
	for _, w := range s.workers {
		s.counts.addTally(w.tally)
		w.Written(func(rows task.Output) { s.outbox.Add(rows.Sink, rows.Payload) }) // those of external state
		if w.timers, w.dirtyBytes, w.hasRun = 0, 0, false; w.changes.Len() > 0 {
			sealed.Changes = append(sealed.Changes, &w.changes)
		}
	}
	if s.link != nil {
		e.sealForCluster(s, &sealed)
	}
	return sealed, e.record(s, own)
}

func (e *Engine) startCommit(counts Counts, write func() error) {
	c := &commit{counts: counts, done: make(chan struct{})}
	e.inFlight, write = c, e.monitored(write)
	for _, w := range e.workers {
		if w.tally.Spans != nil {
			c.spans, w.tally.Spans = append(c.spans, w.tally.Spans), nil
		}
	}
	c.wait = e.Scheduler.Go(func() {
		defer e.calls.wake()
		defer close(c.done)
		c.err = write()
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
	for _, spans := range c.spans {
		e.Tracer.Export(spans)
	}
	for _, w := range e.workers {
		w.Committed(w.share.store.View())
	}
	e.updateStatus(func(s *Status) {
		s.Run.add(c.counts)
		s.Total.add(c.counts)
		s.Epochs, s.Complete, s.AskedToStop = s.Epochs+1, e.IsEnding(), e.askedToStop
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
	if err := e.awaitCommit(); err != nil || e.Cluster != nil || e.shares[0].outbox.IsDrained() {
		return err
	}
	e.commitThroughOutbox([]*store.Changes{{}}, Counts{})
	return e.awaitCommit()
}
