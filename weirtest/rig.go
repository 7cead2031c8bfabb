package weirtest

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/plan"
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
	// mayHaveSeeds says that the test has reached into the state since the last commit.
	mayHaveSeeds bool
}

const (
	defaultPartitions = testkit.DefaultPartitions
	// incarnation is fixed, so that record IDs are the same each time that a test runs.
	incarnation = 1
)

func (g *rig) init(t testing.TB, options []Option) {
	g.t, g.letters = t, &sink{name: deadletter.Sink, partitions: 1}
	g.settings = testkit.Settings{Start: time.Date(2050, 1, 1, 0, 0, 0, 0, time.UTC), Timeout: 30 * time.Second}
	for _, option := range options {
		option(&g.settings)
	}
	if g.settings.Cluster != nil && g.settings.Remote == nil {
		t.Helper()
		t.Fatalf("the options of package e2e have no effect in memory: give them to e2e.Start or e2e.Run")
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

// nextStop is the next time at which a clock on its way to until must stop.
func nextStop(now, wake, until time.Time) time.Time {
	if wake.After(now) && wake.Before(until) {
		return wake
	}
	return until
}

func (g *rig) checkWatermark(to time.Time) {
	if to.IsZero() {
		g.t.Helper()
		g.t.Fatalf("a watermark cannot be the zero time")
	}
}

// refuseDeclarations is for a test that has a pipeline, where they would have no effect.
func (g *rig) refuseDeclarations() {
	if len(g.settings.Declarations) > 0 {
		g.t.Helper()
		g.t.Fatalf("weirtest.Uses, OnTimer, VisitEvery and TickEvery are for a function on its own: a pipeline declares them in Build")
	}
}

// refuseTracing is for a test that would record no spans.
func (g *rig) refuseTracing() {
	if g.settings.Tracer != nil {
		g.t.Helper()
		g.t.Fatalf("spans are recorded only by weirtest.Start and weirtest.Run")
	}
}

func buildPlan(build func(*weir.Pipeline)) (*plan.Plan, error) {
	return plan.Build(func(p *plan.Pipeline) { build((*weir.Pipeline)(p)) })
}

func specOf(settings *testkit.Settings) (*spec.Spec, error) { return settings.LoadSpec() }

// bind applies the test's options to a pipeline.
func (g *rig) bind(built *plan.Plan) (err error) {
	settings := &g.settings
	given, err := specOf(settings)
	if err != nil {
		return err
	}
	if given.Runtime.Tasks == 0 {
		given.Runtime.Tasks = defaultPartitions
	}
	if err := built.Wire(given); err != nil {
		return err
	}
	for _, fake := range settings.Fakes {
		if !slices.Contains(built.Resources, fake.Resource()) {
			return fmt.Errorf("resource %q is faked, but no step of the pipeline uses it", fake.Resource().Name)
		}
	}
	bound, err := built.Bind(given, settings.Fakes)
	if err != nil {
		return err
	}
	g.pipeline = bound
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
