package weirtest

import (
	"cmp"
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
	"github.com/weirstream/weir/internal/task"
	"github.com/weirstream/weir/internal/testkit"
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
	crashes        int
}

// Start starts a pipeline whose sources stay open. It is stopped when the test ends.
func Start(t testing.TB, build func(*weir.Pipeline), options ...Option) *Runner {
	t.Helper()
	return start(t, build, options, false)
}

// Run runs a pipeline to its end on the records given by [Input]. Its clock stands still, except
// to wait out a retryable error that [AllowFailures] lets through.
func Run(t testing.TB, build func(*weir.Pipeline), options ...Option) *Runner {
	t.Helper()
	return start(t, build, options, true)
}

func start(t testing.TB, build func(*weir.Pipeline), options []Option, isBounded bool) *Runner {
	t.Helper()
	r := &Runner{build: build, sources: map[string]*source{}, sinks: map[string]*sink{}}
	r.init(t, options)
	r.refuseDeclarations()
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
	if r.settings.Remote != nil {
		r.refuseTracing()
		r.openRemote()
		return r
	}
	r.queueInputs()
	for _, s := range r.pipeline.Sources {
		if isBounded || r.pipeline.Spec.Sources[s.Name].Finite {
			r.sources[s.Name].end()
		}
	}
	if isBounded {
		r.do(r.runToEnd)
	} else {
		r.settle()
	}
	return r
}

// runToEnd moves the clock past each wait for a call or a retry, as nothing else would.
func (r *Runner) runToEnd() error {
	// Many calls that each fail in their own time make many short waits, so time must have passed too.
	const mostWaits, patience = 50, 5 * time.Minute
	for waits, since := 0, r.now; ; {
		if err := r.catchUp(); err != nil || !r.engine.IsWaiting() {
			return err
		}
		if r.Trouble() == nil {
			waits, since = 0, r.now
		} else if waits++; waits > mostWaits && r.now.Sub(since) >= patience {
			return fmt.Errorf("the run has not ended after %d retries: %w", waits-1, r.Trouble())
		}
		r.now = r.engine.NextWake()
	}
}

// connect binds a pipeline, and gives its sources and sinks their places in the test's world.
func (r *Runner) connect(built *plan.Plan) error {
	if err := r.bind(built); err != nil {
		return err
	}
	for _, s := range built.Sources {
		if r.sources[s.Name] == nil {
			r.sources[s.Name] = &source{name: s.Name}
		}
		given := r.settings.Endpoints[testkit.EndpointID{Kind: "source", Name: s.Name}]
		r.sources[s.Name].configure(given.PartitionsOr(defaultPartitions), given.Partitions != nil, given.IsLossy)
	}
	for _, s := range built.Sinks {
		if r.sinks[s.Name] == nil {
			r.sinks[s.Name] = &sink{name: s.Name}
		}
		given := r.settings.Endpoints[testkit.EndpointID{Kind: "sink", Name: s.Name}]
		r.sinks[s.Name].partitions, r.sinks[s.Name].isLossy = given.PartitionsOr(defaultPartitions), given.IsLossy
	}
	for id, given := range r.settings.Endpoints {
		if !hasEndpoint(built, id) {
			return fmt.Errorf("%s %q is given an option, but the pipeline has no such %[1]s", id.Kind, id.Name)
		}
		if n := given.PartitionsOr(defaultPartitions); n < 1 {
			return fmt.Errorf("%s %q is given %d partitions, and needs at least 1", id.Kind, id.Name, n)
		}
	}
	return nil
}

func hasEndpoint(p *plan.Plan, id testkit.EndpointID) bool {
	return id.Kind == "source" && slices.ContainsFunc(p.Sources, func(s *plan.Source) bool { return s.Name == id.Name }) ||
		id.Kind == "sink" && slices.ContainsFunc(p.Sinks, func(s *plan.Sink) bool { return s.Name == id.Name })
}

func (r *Runner) queueInputs() {
	r.t.Helper()
	for _, queue := range r.settings.Inputs {
		queue(r)
	}
	r.settings.Inputs = nil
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
	if r.settings.Tracer != nil {
		config.Tracer = r.settings.Tracer(r.Now)
	}
	for _, s := range r.pipeline.Sources {
		config.Sources[s.Name], s.Decoded = r.sources[s.Name], r.sources[s.Name].takeDecoded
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
	if r.settings.Remote != nil {
		r.handOver()
		return
	}
	r.do(r.catchUp)
}

// commitSeeds commits what the test has written to the state before any more input comes, so that
// a crash or a retry cannot undo it. [Runner.CrashAtCommit] does not count this commit.
func (r *Runner) commitSeeds() {
	if !r.mayHaveSeeds || r.err != nil {
		return
	}
	r.t.Helper()
	countdown := r.commitsToCrash
	r.mayHaveSeeds, r.commitsToCrash = false, 0
	r.settle()
	r.commitsToCrash = countdown
}

// Advance moves the clock on. Each clock timer on the way fires at its own time.
func (r *Runner) Advance(d time.Duration) {
	r.t.Helper()
	if d < 0 {
		r.t.Fatalf("the clock cannot go back by %v", -d)
	}
	r.commitSeeds()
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
	r.checkWatermark(to)
	r.commitSeeds()
	for _, s := range r.pipeline.Sources {
		r.sources[s.Name].addWatermark(to)
	}
	r.settle()
}

// End ends every source, which closes all windows and fires all timers. It moves the clock as far as
// calls and retries need.
func (r *Runner) End() {
	r.t.Helper()
	r.commitSeeds()
	for _, s := range r.sources {
		s.end()
	}
	r.do(r.runToEnd)
}

// CompleteVisitor tells the endless key visitor of a step to make its last pass once the input has ended.
func (r *Runner) CompleteVisitor(step string) {
	r.t.Helper()
	r.settle()
	if err := r.engine.CompleteVisitor(step); err != nil {
		r.t.Fatalf("%v", err)
	}
	r.do(func() error {
		for crashes := -1; crashes != r.Crashes(); { // a crash may lose the command
			crashes = r.Crashes()
			if err := cmp.Or(r.engine.CompleteVisitor(step), r.catchUp()); err != nil {
				return err
			}
		}
		return nil
	})
}
