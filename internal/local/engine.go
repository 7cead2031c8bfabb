// Package local is the embedded runtime: it drives all of a pipeline's tasks in one process.
//
// Work goes in rounds. In a round, reading, decoding and every task that has input run at once, on
// what the round before left for them; between rounds one goroutine moves their results along.
// So no task needs a lock, what is in flight is bounded by what a round reads, and the order of
// delivery does not depend on the cores.
//
// All stages share one epoch. To end it the engine stops reading, lets the rounds run dry and seals
// every task. One write to the store commits it, while the next epoch is computed.
package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/catalog"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/keys"
	"github.com/weirstream/weir/internal/outbox"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/internal/task"
)

// Until says when a run is over.
type Until int

// The ways for a run to end.
const (
	// End reads every source to its end, and closes all windows and timers.
	End Until = iota
	// CaughtUp takes what is there, and closes nothing.
	CaughtUp
	// Stopped follows the sources.
	Stopped
)

// Config is a pipeline and the parts that it runs on. The engine closes none of them.
type Config struct {
	Pipeline *plan.Bound
	Store    store.Store
	// Sources and Sinks have a connector for each of the pipeline's, and for the dead letters.
	Sources map[string]connect.Source
	Sinks   map[string]connect.Sink
	Until   Until
	Skip    []task.Digest

	// Incarnation is used if the store is new.
	Incarnation uint64
	Now         func() time.Time
	Scheduler   Scheduler
	Logger      *slog.Logger

	// FirstBatch is how many records the first read takes. Reads grow from there.
	FirstBatch int
	// FailFast ends the run at the first failure, with no retry.
	FailFast bool
	Strict   bool
	// Choices and Journal are nil outside a simulation.
	Choices Choices
	Journal Journal
	Watch   *atomic.Pointer[task.Node]
}

// An Engine runs one pipeline. Only [Engine.Status] may be called from other goroutines.
type Engine struct {
	Config
	ctx context.Context
	env task.Env
	// now is the time as of the last round, for the engine's own waits, and taskNow what the tasks are told.
	now, taskNow int64
	// isSettling says that a test moves the clock.
	isSettling  bool
	openedAt    time.Time
	askedToStop bool

	// manifest is that of the last sealed epoch.
	manifest manifest
	inputs   []*input
	outbox   *outbox.Outbox
	// workers holds the tasks of each stage in turn. endLife cancels the calls that they asked for.
	workers []*worker
	first   map[*task.Stage]int
	life    context.Context
	endLife context.CancelFunc

	rounds   rounds
	calls    calls
	epoch    epoch
	inFlight *commit
	// unsaved holds changes that go with the next commit and survive a rollback.
	unsaved store.Changes
	retry   retry

	statusMu sync.Mutex
	status   Status
	// completing names the endless visitors that have been told to complete since the last round.
	completing []string
}

// A worker is a task, with what the engine knows of it.
type worker struct {
	*task.Task
	turn task.Turn
	err  error
	// timers counts those handled in the open epoch.
	timers                    int
	bytes, dirtyBytes, grewBy int64
	changes                   store.Changes
}

// Open resumes a pipeline from its store, or starts it if the store is new. It checks the state
// and the inputs before it touches a sink. Cancelling ctx gives up whatever is in progress.
func Open(ctx context.Context, config Config) (_ *Engine, err error) {
	e := &Engine{Config: config, ctx: ctx, calls: calls{signal: make(chan struct{}, 1)}}
	defer func() {
		if err != nil {
			_ = e.Close() // the error that matters is the first
		}
	}()
	e.rounds.pace, e.retry.resumeAt, e.openedAt = newPace(config.FirstBatch), instant.None, config.Now()
	if err := e.load(); err != nil {
		return nil, err
	}
	e.taskNow = e.manifest.Clock
	e.readClock()
	for _, in := range e.inputs {
		if err := in.start(ctx); err != nil {
			return nil, fmt.Errorf("source %q: %w", in.Name, err)
		}
	}
	e.status = Status{Total: e.manifest.Counts.clone(), Complete: e.manifest.Complete, WasComplete: e.manifest.Complete}
	if e.manifest.Complete && e.outbox.IsDrained() {
		return e, nil
	}
	if err := e.outbox.Open(ctx); err != nil {
		return nil, err
	}
	e.epoch.started = e.now
	return e, nil
}

func (e *Engine) load() (err error) {
	view := e.Store.View()
	defer view.Close()
	if e.manifest, err = loadManifest(view, e.Pipeline.Spec.ID, e.Incarnation); err != nil {
		return err
	}
	stale, err := catalog.Check(view, e.Pipeline.Plan, &e.unsaved)
	for _, name := range stale {
		err = cmp.Or(err, catalog.Drop(e.Store, name))
	}
	if err != nil {
		return err
	}
	for _, source := range e.Pipeline.Sources {
		in := newInput(source, e.Sources[source.Name], e.Pipeline.Spec.Sources[source.Name], e.Until)
		if err := in.load(view, e.manifest.source(source.Name)); err != nil {
			return err
		}
		e.inputs = append(e.inputs, in)
	}
	if e.manifest.Ending && !e.sourcesEnded() {
		return errors.New("the pipeline has a new source, but its input has ended and its windows and timers are closed: start with new state")
	}
	standstill, err := Standstill(e.Pipeline, e.Sources, e.Until)
	if err != nil {
		return err
	}
	e.env = task.Env{
		Incarnation: e.manifest.Incarnation, Sinks: e.Sinks, Origin: e.origin, Params: e.Pipeline.Params, Standstill: standstill,
		Endless:  e.endlessVisitors(),
		Resource: func(name string) (any, error) { return e.Pipeline.Resources.Get(e.ctx, name) },
		Logger:   e.Logger, Context: e.ctx, Strict: e.Strict, Watch: e.Watch,
	}
	if len(e.Skip) > 0 {
		e.env.Skip = map[task.Digest]bool{}
		for _, digest := range e.Skip {
			e.env.Skip[digest] = true
		}
	}
	e.outbox, err = outbox.Load(view, e.Sinks)
	return err
}

// Standstill finds the steps whose event time could never move, and says why for each.
// It fails if one of them is of no use without.
func Standstill(p *plan.Bound, connectors map[string]connect.Source, until Until) (map[string]string, error) {
	var reasons map[string]string
	var errs []error
	for _, step := range p.Steps {
		for _, source := range step.Sources {
			_, setsWatermarks := connectors[source.Name].(connect.Watermarked)
			if until == End || p.Spec.Sources[source.Name].Finite || source.MaxDelay != nil || setsWatermarks {
				continue
			}
			why := fmt.Sprintf("source %q does not end and has no watermark: set sources.%[1]s.max_delay", source.Name)
			if !source.HasTime {
				why = fmt.Sprintf("source %q does not end and has no event time: read it with weir.EventTime", source.Name)
			}
			if step.NeedsTime {
				errs = append(errs, fmt.Errorf("step %q would wait for ever, because %s", step.Node.Name, why))
			}
			if reasons == nil {
				reasons = map[string]string{}
			}
			reasons[step.Node.Name] = why
		}
	}
	return reasons, errors.Join(errs...)
}

// readClock keeps the tasks' clock from going back, which would reopen closed windows, unless it was
// so wrong that waiting for it would be worse.
func (e *Engine) readClock() {
	read := e.Now()
	e.now = e.steady(read)
	if wall := instant.Clamp(read); wall > e.taskNow || wall < instant.Add(e.taskNow, -time.Hour) {
		e.taskNow = wall
	}
}

// steady converts a reading of the clock to a time that does not jump when the clock is set.
func (e *Engine) steady(read time.Time) int64 {
	return instant.Add(instant.Clamp(e.openedAt), read.Sub(e.openedAt))
}

// openTasks makes tasks that go on from the last committed epoch.
func (e *Engine) openTasks() error {
	tasks := e.Pipeline.Spec.Runtime.Tasks
	if e.manifest.Ending { // some tasks may have had their OnEnd, so they must stay who they are
		tasks = e.manifest.Tasks
	}
	e.first = make(map[*task.Stage]int, len(e.Pipeline.Stages))
	for i, stage := range e.Pipeline.Stages {
		stage.Tasks, e.first[stage] = tasks, i*tasks
	}
	if e.Journal != nil {
		e.env.Recorder = e.Journal.Recorder()
		e.Journal.Opened(e.origin, tasks)
	}
	e.life, e.endLife = context.WithCancel(e.ctx)
	for _, stage := range e.Pipeline.Stages {
		for i := range tasks {
			t, err := task.Open(&e.env, stage, i, e.Store.View(), e.manifest.checkpoint(stage.Name, i, tasks))
			if e.workers = append(e.workers, &worker{Task: t}); err != nil {
				return err
			}
		}
	}
	for _, in := range e.inputs {
		in.promised = task.Unstarted
	}
	e.sendProgress()
	return nil
}

func (e *Engine) tasksOf(stage *task.Stage) []*worker {
	return e.workers[e.first[stage]:][:stage.Tasks]
}

// closeTasks lets go of the tasks, and returns what tears their functions down.
func (e *Engine) closeTasks() (tearDown func() error) {
	if e.endLife != nil {
		e.endLife()
	}
	e.calls.forget()
	workers := e.workers
	e.workers = nil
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

// Close tears the functions down and closes the readers and writers. It commits nothing.
func (e *Engine) Close() error {
	tearDown, err := e.Abandon()
	e.calls.running.Wait() // they are cancelled, and must be over before their resources close
	return errors.Join(err, tearDown())
}

// Abandon is Close as a crash would do it: tearing the functions down is left to the caller.
func (e *Engine) Abandon() (tearDown func() error, err error) {
	errs := []error{e.awaitCommit()}
	for _, in := range e.inputs {
		for _, p := range in.partitions {
			errs = append(errs, p.closeReader())
		}
	}
	if e.outbox != nil {
		errs = append(errs, e.outbox.Close())
	}
	return e.closeTasks(), errors.Join(errs...)
}

// StepFor returns, for a test to read and write state through between settles, the instance of a
// function's step that owns a routed key.
func (e *Engine) StepFor(node *task.Node, routed []byte) (*task.Step, error) {
	if e.workers == nil {
		if err := e.openTasks(); err != nil {
			return nil, err
		}
	}
	for _, w := range e.workers {
		if s := w.Step(node); s != nil && keys.RouteOf(routed).Task(w.Stage.Tasks) == w.Index {
			e.epoch.hasWork, w.Space.Now = true, instant.Clamp(e.Now())
			w.WakeAt(instant.None) // a write may have set the timer of a TTL
			return s.WithKey(routed), nil
		}
	}
	return nil, fmt.Errorf("no task runs %s", node.Describe())
}
