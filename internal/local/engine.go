// Package local drives the tasks that one process has: all of a pipeline's in the embedded runtime,
// and some shares of them in a cluster's worker.
//
// Work goes in rounds. In a round, reading, decoding and every task that has input run at once, on
// what the round before left for them; between rounds one goroutine moves their results along.
// So no task needs a lock, what is in flight is bounded by what a round reads, and the order of
// delivery does not depend on the cores.
//
// All stages share one epoch. To end it the engine stops reading, lets the rounds run dry and seals
// every task. One write to the store, or one transaction, commits it while the next epoch is computed.
package local

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/keys"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/span"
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
	// Cluster is nil in the embedded runtime. With one there is no Store, and Sources only stand for
	// those that come with each share.
	Cluster Cluster
	Store   store.Store
	// Sources and Sinks have a connector for each of the pipeline's, and for the dead letters.
	Sources map[string]connect.Source
	Sinks   map[string]connect.Sink
	Until   Until
	Skip    []task.Digest

	// Incarnation is used if the store is new.
	Incarnation uint64
	Now         func() time.Time
	Scheduler   Scheduler
	// Cores is how many the scheduler has, which only a cluster needs to say.
	Cores  int
	Logger *slog.Logger
	// Monitor may be nil.
	Monitor *Monitor
	// Tracer is nil unless the run traces.
	Tracer *span.Tracer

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

// An Engine runs one pipeline. Other goroutines may call only the methods that say so.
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

	shares []*share
	// inputs and workers are those of all the shares, and the workers are in the order of the stages.
	inputs  []*input
	workers []*worker
	// held has each of a cluster's shares at its index, or nil. mayReroute says that their links may be out of date.
	held       []*share
	mayReroute bool
	// completed names the endless visitors that have been told to complete.
	completed []string
	isWoken   atomic.Bool

	rounds   rounds
	calls    calls
	epoch    epoch
	inFlight *commit
	// seals counts the epochs that this engine has sealed.
	seals uint64
	retry retry
	// sinkOutage is the error of a sink that is being waited for.
	sinkOutage atomic.Pointer[error]

	statusMu sync.Mutex
	status   Status
	// completing names the endless visitors that have been told so since the last round.
	completing []string
}

// A worker is a task, with what the engine knows of it.
type worker struct {
	*task.Task
	share *share
	turn  task.Turn
	err   error
	// hasRun says that it has run in the open epoch, and timers counts those that it handled.
	hasRun                                bool
	timers                                int
	bytes, dirtyBytes, spareBytes, grewBy int64
	// changes, checkpoint and tally are those of its last seal.
	changes    store.Changes
	checkpoint task.Checkpoint
	tally      task.Tally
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
	e.taskNow, e.Sinks = instant.None, e.Pipeline.WithTables(e.Sinks)
	if err := e.makeEnv(); err != nil {
		return nil, err
	}
	if e.Cluster != nil {
		e.readClock()
		e.epoch.started = e.now
		return e, nil
	}
	s := &share{store: e.Store}
	e.shares = []*share{s}
	isFinite := func(source string) bool { return e.Until == End || e.Pipeline.Spec.Sources[source].Finite }
	if err := e.loadShare(s, e.Sources, isFinite); err != nil {
		return nil, err
	}
	e.gather()
	e.status = Status{Total: s.manifest.Counts.clone(), Complete: s.manifest.Complete, WasComplete: s.manifest.Complete}
	if e.env.Incarnation, e.epoch.started = s.manifest.Incarnation, e.now; s.manifest.Complete && s.outbox.IsDrained() {
		return e, nil
	}
	if err := e.openSinks(s); err != nil {
		return nil, err
	}
	return e, nil
}

func (e *Engine) makeEnv() error {
	standstill, err := Standstill(e.Pipeline, e.Sources, e.Until)
	e.env = task.Env{
		Incarnation: e.Incarnation, Sinks: e.Sinks, Origin: e.origin, Params: e.Pipeline.Params, Standstill: standstill,
		Endless:  e.endlessVisitors(),
		Resource: func(name string) (any, error) { return e.Pipeline.Resources.Get(e.ctx, name) },
		Logger:   e.Logger, Tracer: e.Tracer, Context: e.ctx, Strict: e.Strict, Watch: e.Watch,
	}
	if len(e.Skip) > 0 {
		e.env.Skip = map[task.Digest]bool{}
		for _, digest := range e.Skip {
			e.env.Skip[digest] = true
		}
	}
	return err
}

func (e *Engine) origin(source, partition uint32) task.Origin {
	for i, declared := range e.Pipeline.Sources {
		switch {
		case declared.Hash != source:
		case e.Cluster != nil || e.inputs[i].isNumbered: // the partition may be another share's
			return task.Origin{Source: declared.Name, Partition: strconv.Itoa(int(partition))}
		case int(partition) < len(e.inputs[i].partitions):
			return e.inputs[i].partitions[partition].origin()
		}
	}
	return task.Origin{}
}

// width is how many jobs keep the cores busy.
func (e *Engine) width() int {
	if e.Cluster != nil {
		return max(e.Cores, 1)
	}
	return e.Pipeline.Stages[0].Tasks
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

// Close tears the functions down and closes the readers and writers. It commits nothing.
func (e *Engine) Close() error {
	tearDown, err := e.Abandon()
	e.calls.running.Wait() // they are cancelled, and must be over before their resources close
	return errors.Join(err, tearDown())
}

// Abandon is Close as a crash would do it: tearing the functions down is left to the caller.
func (e *Engine) Abandon() (tearDown func() error, err error) {
	err = e.awaitCommit()
	for _, s := range e.shares {
		err = errors.Join(err, s.disconnect())
	}
	return e.closeTasks(e.shares...), err
}

func (e *Engine) warnOfTearDown(err error) {
	if err != nil {
		e.Logger.Warn("a function that was being discarded failed to tear down", "error", err)
	}
}

// StepFor returns, for a test to read and write state through between settles, the instance of a
// function's step that owns a routed key.
func (e *Engine) StepFor(node *task.Node, routed []byte) (*task.Step, error) {
	if err := e.openTasks(); err != nil {
		return nil, err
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
