package weirtest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/internal/task"
	"github.com/weirstream/weir/internal/testkit"
	"github.com/weirstream/weir/spec"
)

// A rig is what a runner and a harness both stand on: the test, its clock, store and pipeline.
type rig struct {
	t        testing.TB
	settings testkit.Settings
	now      time.Time
	logger   *slog.Logger
	ctx      context.Context
	cancel   context.CancelFunc

	pipeline  *plan.Bound
	openStore func() (store.Store, error)
	store     store.Store
	letters   *sink

	// running is the node that user code was last entered from.
	running atomic.Pointer[task.Node]
	// isAbandoned says that a call never returned, so that nothing it could reach may be touched.
	isAbandoned atomic.Bool
	// err is what ended the run, and errIsSeen says that the test has been told.
	err       error
	errIsSeen bool
}

const (
	defaultPartitions = 3
	// incarnation is fixed, so that record IDs are the same each time that a test runs.
	incarnation = 1
)

func (g *rig) init(t testing.TB, options []Option) {
	g.t, g.letters = t, &sink{name: deadletter.Sink, partitions: 1}
	g.settings = testkit.Settings{Start: time.Date(2050, 1, 1, 0, 0, 0, 0, time.UTC), Timeout: 30 * time.Second}
	for _, option := range options {
		option(&g.settings)
	}
	g.now = g.settings.Start
	g.ctx, g.cancel = context.WithCancel(context.Background())
	g.logger = slog.New(slog.NewTextHandler(testLog{g}, &slog.HandlerOptions{ReplaceAttr: withoutTime}))
	if g.settings.Store != nil {
		g.openStore = g.settings.Store(t)
	} else {
		memory := new(store.Memory)
		g.openStore = func() (store.Store, error) { return memory, nil }
	}
}

type testLog struct{ *rig }

func (l testLog) Write(line []byte) (int, error) {
	if l.isAbandoned.Load() { // the test may be over
		return len(line), nil
	}
	return l.t.Output().Write(line)
}

func withoutTime(groups []string, a slog.Attr) slog.Attr {
	if len(groups) == 0 && a.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return a
}

// Now returns the time on the test's clock.
func (g *rig) Now() time.Time { return g.now }

func buildPlan(build func(*weir.Pipeline)) (*plan.Plan, error) {
	return plan.Build(func(p *plan.Pipeline) { build((*weir.Pipeline)(p)) })
}

// bind applies the test's options to a pipeline.
func (g *rig) bind(built *plan.Plan) (err error) {
	settings, given := &g.settings, new(spec.Spec)
	if settings.Spec != nil {
		if given, err = settings.Spec(); err != nil {
			return err
		}
	}
	for _, override := range settings.Overrides {
		if err := given.Set(override[0], override[1]); err != nil {
			return err
		}
	}
	if given.Runtime.Tasks == 0 {
		given.Runtime.Tasks = defaultPartitions
	}
	if g.pipeline, err = built.Bind(given, settings.Fakes); err != nil {
		return err
	}
	for _, resource := range settings.Real {
		if !slices.Contains(built.Resources, resource) {
			return fmt.Errorf("resource %q is marked real, but no step of the pipeline uses it", resource.Name)
		}
	}
	g.pipeline.Resources.Allow = func(r *plan.Resource) error {
		if slices.Contains(settings.Real, r) {
			return nil
		}
		return task.Fatal(fmt.Errorf("resource %q is neither faked nor real: add the option weirtest.Fake(…).With(…) or weirtest.Real(…)", r.Name))
	}
	for handle, value := range settings.Params {
		if err := g.pipeline.SetParams(handle, value); err != nil {
			return err
		}
	}
	return nil
}

var errExited = errors.New("the goroutine was ended")

// guarded runs something that calls user code. It ends the test if that hangs or ends its goroutine.
func (g *rig) guarded(work func() error) error {
	g.t.Helper()
	if g.isAbandoned.Load() {
		g.t.FailNow()
	}
	done, timeout := make(chan error, 1), time.NewTimer(g.settings.Timeout)
	defer timeout.Stop()
	go func() {
		err := errExited
		defer func() { done <- err }()
		err = work()
	}()
	select {
	case err := <-done:
		if !errors.Is(err, errExited) {
			return err
		}
		g.abandon("%s ended its goroutine, as t.Fatal and a mock's unexpected call do", g.whatRuns())
	case <-timeout.C:
		g.abandon("%s is still running after %v: it hangs, or needs a longer weirtest.Timeout", g.whatRuns(), g.settings.Timeout)
	}
	return nil
}

func (g *rig) whatRuns() string {
	if node := g.running.Load(); node != nil {
		return node.Describe()
	}
	return "the pipeline"
}

func (g *rig) abandon(format string, args ...any) {
	g.t.Helper()
	g.isAbandoned.Store(true)
	g.cancel()
	g.t.Fatalf(format, args...)
}

// failed deals with an error that has ended the run. Mistakes in the program are never allowed.
func (g *rig) failed(err error) {
	g.t.Helper()
	if err == nil {
		return
	}
	g.err = err
	if failure, inTask := errors.AsType[*task.Failure](err); g.settings.AllowFailures && (!inTask || !failure.Fatal) {
		g.errIsSeen = false
		return
	}
	g.errIsSeen = true
	if panicked, ok := errors.AsType[*task.Panic](err); ok {
		g.t.Fatalf("%v\n%s", err, userFrames(panicked.Stack))
	}
	g.t.Fatalf("%v", err)
}

// userFrames cuts a stack down to what lies between the panic and the engine.
func userFrames(stack []byte) string {
	_, frames, _ := strings.Cut(string(stack), "\npanic(")
	lines := strings.SplitAfter(frames, "\n")
	lines = lines[min(2, len(lines)):]
	isEngine := func(line string) bool {
		return strings.HasPrefix(line, "github.com/weirstream/weir.") || strings.HasPrefix(line, "github.com/weirstream/weir/internal/")
	}
	if i := slices.IndexFunc(lines, isEngine); i > 0 {
		lines = lines[:i]
	}
	return strings.TrimSuffix(strings.Join(lines, ""), "\n")
}

// Err returns the error that ended the run, if any. It is for tests that have [AllowFailures].
func (g *rig) Err() error {
	g.errIsSeen = true
	return g.err
}

// finish closes what the test opened, and reports what it should have looked at.
func (g *rig) finish(closeEngine func() error) {
	g.t.Helper()
	defer g.cancel()
	if g.isAbandoned.Load() {
		return
	}
	if err := g.guarded(func() error { return errors.Join(closeEngine(), g.closeParts()) }); err != nil {
		g.t.Errorf("%v", err)
	}
	if g.err != nil && !g.errIsSeen {
		g.t.Errorf("the run failed, and the test never called Err: %v", g.err)
	}
	if unseen := g.letters.unread(); len(unseen) > 0 {
		g.t.Errorf("%s that the test did not expect; check them with DeadLetters:\n%s",
			counted(len(unseen), "dead letter"), listed(unseen, describeLetter))
	}
}

func (g *rig) closeParts() error {
	var errs []error
	if g.pipeline != nil {
		errs = append(errs, g.pipeline.Resources.Close())
	}
	if g.store != nil {
		errs = append(errs, g.store.Close())
		g.store = nil
	}
	return errors.Join(errs...)
}

// functionStep finds a step that runs a function.
func (g *rig) functionStep(name string) *plan.Step {
	g.t.Helper()
	step := g.pipeline.Step(name)
	if step == nil {
		g.t.Fatalf("the pipeline has no step %q: its steps are %q", name, g.pipeline.Names().Steps)
	}
	if step.Function == nil {
		g.t.Fatalf("step %q is built in, and runs no function of yours", name)
	}
	return step
}

func (g *rig) routedKey(step *plan.Step, key any) []byte {
	g.t.Helper()
	if step.Node.Keys == nil {
		g.t.Fatalf("step %q has no keys, and so no state", step.Node.Name)
	}
	routed, err := step.Node.Keys.RoutedValue(key)
	if err != nil {
		g.t.Fatalf("step %q: %v", step.Node.Name, err)
	}
	return routed
}

// stored counts the committed entries of each state that has any.
func (g *rig) stored() map[string]int {
	g.t.Helper()
	counts, view := map[string]int{}, g.store.View()
	defer view.Close()
	for _, step := range g.pipeline.Steps {
		for _, info := range step.States {
			from, to := info.Name.Prefix(state.Entries).Bounds()
			if err := view.Scan(from, to, func(_, _ []byte) bool {
				counts[info.Name.Step+"/"+info.Name.State]++
				return true
			}); err != nil {
				g.t.Fatalf("%v", err)
			}
		}
	}
	return counts
}
