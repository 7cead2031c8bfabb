package weirtest

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/internal/task"
)

// A Runner runs a whole pipeline for a test, with each stage split into three tasks.
type Runner struct {
	rig
	build  func(*weir.Pipeline)
	engine *local.Engine
	// sources and sinks are the outside world, and last through crashes and upgrades.
	sources map[string]*source
	sinks   map[string]*sink
	// tearDowns are those of crashed instances. They wait until they can hide nothing.
	tearDowns []func() error
	// commitsToCrash counts down to a commit that is lost.
	commitsToCrash int
	isNew          bool
}

// Start starts a pipeline whose sources stay open. It is stopped when the test ends.
func Start(t testing.TB, build func(*weir.Pipeline), options ...Option) *Runner {
	t.Helper()
	return start(t, build, options, false)
}

// Run runs a pipeline to its end on the records given by [Input].
func Run(t testing.TB, build func(*weir.Pipeline), options ...Option) *Runner {
	t.Helper()
	return start(t, build, options, true)
}

func start(t testing.TB, build func(*weir.Pipeline), options []Option, isBounded bool) *Runner {
	t.Helper()
	r := &Runner{isNew: true, build: build, sources: map[string]*source{}, sinks: map[string]*sink{}}
	r.init(t, options)
	t.Cleanup(func() {
		t.Helper()
		r.finish(r.closeEngine)
	})
	built, err := buildPlan(build)
	if err == nil {
		err = r.connect(built)
	}
	if err != nil {
		t.Fatalf("%v", err)
	}
	r.isNew = false
	r.queueInputs()
	for _, s := range r.pipeline.Sources {
		if isBounded || r.pipeline.Spec.Sources[s.Name].Finite {
			r.sources[s.Name].end()
		}
	}
	r.settle()
	return r
}

// connect binds a pipeline, and gives its sources and sinks their places in the test's world.
func (r *Runner) connect(built *plan.Plan) error {
	if err := r.bind(built); err != nil {
		return err
	}
	handles := make([]any, 0, len(built.Sources)+len(built.Sinks))
	partitions := func(handle any) (n int, isSet, isLossy bool) {
		handles = append(handles, handle)
		if n, isSet = r.settings.Partitions[handle]; !isSet {
			n = defaultPartitions
		}
		return n, isSet, slices.Contains(r.settings.Lossy, handle)
	}
	for _, s := range built.Sources {
		if r.sources[s.Name] == nil {
			r.sources[s.Name] = &source{name: s.Name}
		}
		n, isSet, isLossy := partitions(s.Handle)
		r.sources[s.Name].configure(n, isSet, isLossy)
	}
	for _, s := range built.Sinks {
		if r.sinks[s.Name] == nil {
			r.sinks[s.Name] = &sink{name: s.Name}
		}
		r.sinks[s.Name].partitions, _, r.sinks[s.Name].isLossy = partitions(s.Handle)
	}
	for handle, n := range r.settings.Partitions {
		if name := handle.(Endpoint).Name(); n < 1 {
			return fmt.Errorf("%q is given %d partitions, and needs at least 1", name, n)
		} else if r.isNew && !slices.Contains(handles, handle) {
			return fmt.Errorf("%q is given partitions, but is no source or sink of the pipeline", name)
		}
	}
	return nil
}

func (r *Runner) queueInputs() {
	r.t.Helper()
	for _, queue := range r.settings.Inputs {
		queue(r)
	}
	r.settings.Inputs = nil
}

var errCrash = errors.New("the test crashed the pipeline")

// crashingStore loses the commit that the runner has been told to.
type crashingStore struct {
	store.Store
	runner *Runner
}

func (s crashingStore) Commit(changes []*store.Changes) error {
	if r := s.runner; r.commitsToCrash > 0 {
		if r.commitsToCrash--; r.commitsToCrash == 0 {
			return errCrash
		}
	}
	return s.Store.Commit(changes)
}

func (r *Runner) openEngine() (err error) {
	if r.store, err = r.openStore(); err != nil {
		r.store = nil
		return err
	}
	config := local.Config{
		Pipeline: r.pipeline, Store: crashingStore{r.store, r}, Until: local.Stopped,
		Sources: map[string]connect.Source{}, Sinks: map[string]connect.Sink{deadletter.Sink: r.letters},
		Incarnation: incarnation, Now: r.Now, Scheduler: local.Serial{}, Logger: r.logger,
		FirstBatch: task.BatchRecords, FailFast: !r.settings.AllowFailures, Strict: true, Watch: &r.running,
	}
	for _, s := range r.pipeline.Sources {
		config.Sources[s.Name] = r.sources[s.Name]
	}
	for _, s := range r.pipeline.Sinks {
		config.Sinks[s.Name] = r.sinks[s.Name]
	}
	r.engine, err = local.Open(r.ctx, config)
	return err
}

func (r *Runner) closeEngine() error {
	errs := []error{r.dropEngine()}
	for _, tearDown := range r.tearDowns {
		errs = append(errs, tearDown())
	}
	r.tearDowns = nil
	return errors.Join(errs...)
}

func (r *Runner) dropEngine() error {
	if r.engine == nil {
		return nil
	}
	tearDown, err := r.engine.Abandon()
	r.engine, r.tearDowns = nil, append(r.tearDowns, tearDown)
	return err
}

// rebuild forgets all that the process held, and builds the pipeline again.
func (r *Runner) rebuild() error {
	if err := errors.Join(r.dropEngine(), r.closeParts()); err != nil {
		return err
	}
	built, err := buildPlan(r.build)
	if err != nil {
		return err
	}
	return r.connect(built)
}

// catchUp runs the engine until it has nothing to do, through any crash that was asked for.
func (r *Runner) catchUp() error {
	for {
		if r.engine == nil {
			if err := r.openEngine(); err != nil {
				return err
			}
		}
		if err := r.engine.Settle(); !errors.Is(err, errCrash) {
			return err
		}
		if err := r.rebuild(); err != nil {
			return err
		}
	}
}

// do runs work on an engine that has not failed.
func (r *Runner) do(work func() error) {
	r.t.Helper()
	if r.err != nil {
		r.errIsSeen = true
		r.t.Fatalf("the run has failed, and only Crash or Upgrade can start it again: %v", r.err)
	}
	r.failed(r.guarded(work))
}

func (r *Runner) settle() {
	r.t.Helper()
	r.do(r.catchUp)
}

// Advance moves the clock on. Each clock timer on the way fires at its own time.
func (r *Runner) Advance(d time.Duration) {
	r.t.Helper()
	if d < 0 {
		r.t.Fatalf("the clock cannot go back by %v", -d)
	}
	until := r.now.Add(d)
	r.do(func() error {
		for {
			if err := r.catchUp(); err != nil || r.now.Equal(until) {
				return err
			}
			r.now = nextStop(r.now, r.engine.NextWake(), until)
		}
	})
}

// Watermark moves the watermark of every source, in all its partitions.
func (r *Runner) Watermark(to time.Time) {
	r.t.Helper()
	for _, s := range r.pipeline.Sources {
		r.sources[s.Name].addWatermark(to)
	}
	r.settle()
}

// End ends every source, which closes all windows and fires all timers.
func (r *Runner) End() {
	r.t.Helper()
	for _, s := range r.sources {
		s.end()
	}
	r.settle()
}

// Crash kills the pipeline and starts it again. Only what was committed is left: function instances
// and cached state are gone, and Build is called anew. Teardown is not called until the test ends.
func (r *Runner) Crash() {
	r.t.Helper()
	r.restart(r.rebuild)
}

// CrashAtCommit makes the pipeline crash at its nth commit from now, counted from 1. That epoch's
// work is lost and done again, so calls to other systems repeat.
func (r *Runner) CrashAtCommit(n int) { r.commitsToCrash = n }

// Upgrade stops the pipeline and starts a changed one on the same state, sources and sinks.
// The options are added to the earlier ones, of which those that no longer apply are dropped.
func (r *Runner) Upgrade(build func(*weir.Pipeline), options ...Option) {
	r.t.Helper()
	built, err := buildPlan(build)
	if err != nil {
		r.t.Fatalf("%v", err)
	}
	r.restart(func() error {
		if err := r.closeEngine(); err != nil {
			return err
		}
		s := &r.settings
		s.Fakes = slices.DeleteFunc(s.Fakes, func(p plan.Provision) bool { return !slices.Contains(built.Resources, p.Resource()) })
		s.Real = slices.DeleteFunc(s.Real, func(real *plan.Resource) bool { return !slices.Contains(built.Resources, real) })
		for handle := range s.Params {
			if !slices.ContainsFunc(built.Steps, func(step *plan.Step) bool { return step.Declares(handle) }) {
				delete(s.Params, handle)
			}
		}
		for _, option := range options {
			option(s)
		}
		r.build = build
		return r.rebuild()
	})
	if r.err == nil && len(r.settings.Inputs) > 0 {
		r.queueInputs()
		r.settle()
	}
}

func (r *Runner) restart(rebuild func() error) {
	r.t.Helper()
	if r.err == nil {
		r.settle() // to commit any state that the test has set
	} else if !r.errIsSeen {
		r.t.Errorf("the run failed, and the test never called Err: %v", r.err)
	}
	r.err = nil
	r.do(func() error {
		if err := rebuild(); err != nil {
			return err
		}
		return r.catchUp()
	})
}

// State returns a scope through which the test reads and writes the state of one key of a step,
// with the methods that the function itself uses: total.Get(r.State("count", "info")).
func (r *Runner) State(step string, key any) weir.KeyScope {
	r.t.Helper()
	routed := r.routedKey(r.functionStep(step), key)
	return r.functionStep(step).Function.Scope(func() *task.Step {
		r.t.Helper()
		if r.engine == nil || r.err != nil {
			r.t.Fatalf("the state cannot be reached, because the run has failed: %v", r.err)
		}
		found, err := r.engine.StepFor(r.functionStep(step).Node, routed)
		if err != nil {
			r.t.Fatalf("%v", err)
		}
		return found
	}).(weir.KeyScope)
}

// Stored counts what the store holds, under "step/state". Timers and open windows count too, so an
// empty map means that the pipeline has left nothing behind.
func (r *Runner) Stored() map[string]int {
	r.t.Helper()
	if r.err == nil {
		r.settle()
	}
	return r.stored()
}

// Counter returns the committed value of one of a step's counters.
func (r *Runner) Counter(step, name string) int64 {
	if r.engine == nil {
		return 0
	}
	return r.engine.Status().Total.Counters[step+"."+name]
}

// Trouble returns what a health check would report: the failure that is being waited out or that
// ended the run, or nil.
func (r *Runner) Trouble() error {
	if r.engine == nil {
		return r.err
	}
	return r.engine.Status().Trouble
}
