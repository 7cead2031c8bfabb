package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/catalog"
	"github.com/weirstream/weir/internal/outbox"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/internal/task"
)

// A share is some tasks of each stage, with the store and the source partitions that are theirs.
// An embedded run has one, with every task. On a cluster each has one task of each stage.
type share struct {
	// index is that of its first task in each stage.
	index int
	store store.Store
	// manifest is that of the last sealed epoch.
	manifest manifest
	inputs   []*input
	outbox   *outbox.Outbox
	// link is nil outside a cluster.
	link *link
	// unsaved holds changes that go with the next commit and survive a rollback.
	unsaved store.Changes
	// counts are the open epoch's.
	counts Counts

	// workers holds width tasks of each stage in turn, or is nil while they are closed.
	workers []*worker
	width   int
	// life is that of the calls that they ask for.
	life    context.Context
	endLife context.CancelFunc
}

// loadShare checks a store against the pipeline, and the sources against the store. It opens no sink.
// After an error the share must still be closed.
func (e *Engine) loadShare(s *share, sources map[string]connect.Source, isFinite func(source string) bool) (err error) {
	view := s.store.View()
	defer view.Close()
	if s.manifest, err = loadManifest(view, e.Pipeline.Spec.ID, e.Incarnation); err != nil {
		return err
	}
	stale, err := catalog.Check(view, e.Pipeline.Plan, &s.unsaved)
	for _, name := range stale {
		err = cmp.Or(err, catalog.Drop(s.store, name))
	}
	if err != nil {
		return err
	}
	for _, source := range e.Pipeline.Sources {
		in := newInput(s, source, sources[source.Name], e.Pipeline.Spec.Sources[source.Name], !isFinite(source.Name))
		if err := in.load(view, s.manifest.source(source.Name)); err != nil {
			return err
		}
		s.inputs = append(s.inputs, in)
	}
	if s.manifest.Ending && !s.sourcesEnded() {
		return errors.New("the pipeline has a new source, but its input has ended and its windows and timers are closed: start over with the reset command")
	}
	loadOutbox := outbox.Load
	if e.Cluster != nil {
		loadOutbox = outbox.LoadShare
	}
	if s.outbox, err = loadOutbox(view, e.Sinks); err != nil {
		return err
	}
	for _, in := range s.inputs {
		if err := in.start(e.ctx); err != nil {
			return fmt.Errorf("source %q: %w", in.Name, err)
		}
	}
	for _, step := range s.manifest.Completed {
		e.completeVisitor(step)
	}
	e.taskNow = max(e.taskNow, s.manifest.Clock)
	e.readClock()
	return nil
}

// gather lists the inputs and the workers of all shares, the workers a stage at a time.
func (e *Engine) gather() {
	e.inputs, e.workers = nil, nil
	for _, s := range e.shares {
		e.inputs = append(e.inputs, s.inputs...)
	}
	for _, stage := range e.Pipeline.Stages {
		for _, s := range e.shares {
			if s.workers != nil {
				e.workers = append(e.workers, e.tasksOf(s, stage)...)
			}
		}
	}
}

// openTasks gives each share that has none tasks that go on from its last committed epoch.
func (e *Engine) openTasks() error {
	for _, s := range e.shares {
		if s.workers != nil {
			continue
		}
		if err := e.watched(func() error { return e.openTasksOf(s) }); err != nil {
			return errors.Join(err, e.watched(s.closeTasks()))
		}
		e.gather()
	}
	return nil
}

func (e *Engine) openTasksOf(s *share) error {
	tasks := e.Pipeline.Spec.Runtime.Tasks
	if s.manifest.Ending { // some tasks may have had their OnEnd, so they must stay who they are
		tasks = s.manifest.Tasks
	}
	for _, stage := range e.Pipeline.Stages {
		stage.Tasks = tasks
	}
	var remote []bool
	if s.width = tasks; s.link != nil {
		s.width, remote = 1, s.link.remote
	}
	if e.Journal != nil {
		e.env.Recorder = e.Journal.Recorder()
		e.Journal.Opened(s.index, e.origin, tasks)
	}
	s.life, s.endLife = context.WithCancel(e.ctx)
	for _, stage := range e.Pipeline.Stages {
		for i := range s.width {
			seat := task.Seat{Stage: stage, Index: s.index + i, Remote: remote}
			t, err := task.Open(&e.env, seat, s.store.View(), s.manifest.checkpoint(stage.Name, i, tasks))
			if s.workers = append(s.workers, &worker{Task: t, share: s}); err != nil {
				return err
			}
		}
	}
	if s.link != nil {
		e.remindOfMarkers(s)
	}
	for _, in := range s.inputs {
		in.promised = task.Unstarted
	}
	e.sendProgress(s)
	return nil
}

func (e *Engine) tasksOf(s *share, stage *task.Stage) []*worker {
	return s.workers[slices.Index(e.Pipeline.Stages, stage)*s.width:][:s.width]
}

// closeTasks lets go of the tasks, and returns what tears their functions down.
func (s *share) closeTasks() (tearDown func() error) {
	if s.endLife != nil {
		s.endLife()
	}
	workers := s.workers
	s.workers = nil
	for _, w := range workers {
		w.Space.Close()
	}
	return func() error {
		var errs []error
		for _, w := range workers {
			errs = append(errs, w.TearDown())
		}
		return errors.Join(errs...)
	}
}

func (e *Engine) closeTasks(of ...*share) (tearDown func() error) {
	each := make([]func() error, len(of))
	for i, s := range of {
		each[i] = s.closeTasks()
	}
	e.calls.forget()
	e.gather()
	return func() (err error) {
		for _, tearDown := range each {
			err = errors.Join(err, e.watched(tearDown))
		}
		return err
	}
}

// watched runs user code outside a round through the scheduler too, which is where a hang is noticed.
func (e *Engine) watched(call func() error) (err error) {
	e.Scheduler.All(1, func(int) { err = call() })
	return err
}

// disconnect closes the share's readers and writers.
func (s *share) disconnect() (err error) {
	for _, in := range s.inputs {
		for _, p := range in.partitions {
			err = errors.Join(err, p.closeReader())
		}
	}
	if s.link != nil {
		s.link.close()
	}
	if s.outbox != nil {
		err = errors.Join(err, s.outbox.Close())
	}
	return err
}

// rewind goes back to the last seal.
func (s *share) rewind() error {
	for _, in := range s.inputs {
		if err := in.rewind(); err != nil {
			return fmt.Errorf("source %q: %w", in.Name, err)
		}
	}
	if s.link != nil {
		s.link.rewind(s.manifest.Link)
	}
	s.outbox.Drop()
	s.counts = Counts{}
	return nil
}

func (s *share) sourcesEnded() bool {
	return !slices.ContainsFunc(s.inputs, func(in *input) bool { return !in.record.Ended })
}

func (s *share) isComplete() bool {
	return s.manifest.Complete || len(s.workers) > 0 && !slices.ContainsFunc(s.workers, func(w *worker) bool { return !w.Ended() })
}

// heldBytes is the size of the input and output that the open epoch keeps in memory.
func (s *share) heldBytes() int {
	held := s.outbox.Bytes()
	for _, in := range s.inputs {
		held += int(in.keptBytes.Load())
	}
	if s.link != nil {
		held += s.link.heldBytes
	}
	return held
}

// record brings the manifest up to date, and adds it and the positions to some changes.
func (e *Engine) record(s *share, changes *store.Changes) error {
	m := &s.manifest
	m.Epoch, m.Ending, m.Complete = m.Epoch+1, s.sourcesEnded(), s.isComplete()
	m.Clock, m.Completed = e.taskNow, slices.Clone(e.completed)
	m.Counts.add(s.counts)
	for _, in := range s.inputs {
		if err := in.seal(changes); err != nil {
			return err
		}
		// A source that the pipeline has dropped keeps its record, in case it comes back.
		m.Sources = append(slices.DeleteFunc(m.Sources, func(s sourceRecord) bool { return s.Name == in.Name }), in.record)
	}
	if len(s.workers) > 0 {
		m.Tasks, m.Stages = e.Pipeline.Stages[0].Tasks, m.Stages[:0]
		for _, stage := range e.Pipeline.Stages {
			checkpoints := make([]task.Checkpoint, s.width)
			for i, w := range e.tasksOf(s, stage) {
				checkpoints[i] = w.checkpoint
			}
			m.Stages = append(m.Stages, stageRecord{stage.Name, checkpoints})
		}
	}
	return m.save(changes)
}
