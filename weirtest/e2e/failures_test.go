package e2e_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/internal/clustertest"
	"github.com/weirstream/weir/spec"
	"github.com/weirstream/weir/weirtest"
	"github.com/weirstream/weir/weirtest/e2e"
)

// A recorder is a test whose failures are noted instead of reported.
type recorder struct {
	testing.TB
	said      strings.Builder
	hasFailed bool
	cleanups  []func()
}

func (r *recorder) Cleanup(f func())                  { r.cleanups = append(r.cleanups, f) }
func (r *recorder) Failed() bool                      { return r.hasFailed }
func (r *recorder) Logf(format string, args ...any)   { fmt.Fprintf(&r.said, format+"\n", args...) }
func (r *recorder) Errorf(format string, args ...any) { r.hasFailed = true; r.Logf(format, args...) }
func (r *recorder) Fatalf(format string, args ...any) { r.Errorf(format, args...); runtime.Goexit() }

// failureOf runs a test that must fail, and its cleanups, and returns all that they said.
func failureOf(t *testing.T, test func(testing.TB)) string {
	t.Helper()
	r := &recorder{TB: t}
	var running sync.WaitGroup
	running.Go(func() { test(r) })
	running.Wait()
	for _, cleanup := range slices.Backward(r.cleanups) {
		running.Go(cleanup)
		running.Wait()
	}
	if !r.hasFailed {
		t.Fatalf("the test passed, and said:\n%s", &r.said)
	}
	return r.said.String()
}

func TestWhatFailsATest(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs the compiler")
	}
	t.Parallel()
	one, ann := e2e.Workers(1), weirtest.Input(events, event{User: "ann"})
	for name, c := range map[string]struct {
		test func(testing.TB)
		want []string
	}{
		"a wrong record": {
			func(t testing.TB) {
				e2e.Output(launch(t, e2e.Run, "counting", one, ann), counts).InOrder(countOf("bo", 1))
			},
			[]string{`sink "counts": got 1 record, want 1`, "missing    {User:bo N:1 Version:1}"},
		},
		"a worker that fails": {
			func(t testing.TB) {
				launch(t, e2e.Run, "counting", one, weirtest.Input(events, event{User: clustertest.Poison}))
			},
			[]string{"worker-1 exited by itself, with exit status 1", "worker-1.1.log:\n", "a poisoned event"},
		},
		"a dead letter that is not taken": {
			func(t testing.TB) {
				c := launch(t, e2e.Start, "counting", one)
				e2e.SendBytes(c, events, []byte("not JSON"))
				c.Wait(e2e.CaughtUp)
			},
			[]string{"1 dead letter that the test did not expect", "not JSON"},
		},
		"faults with no work to strike": {
			func(t testing.TB) {
				launch(t, e2e.Run, "counting", one, e2e.Faults(3), e2e.When(0.5, func(*e2e.Cluster) {}))
			},
			[]string{"no fault of e2e.Faults struck while work was in flight", "e2e.When(0.5) was never called"},
		},
		"output that cannot come": {
			func(t testing.TB) { e2e.WaitForOutput(launch(t, e2e.Run, "counting", one, ann), counts, 2) },
			[]string{`sink "counts" has 1 of the 2 records that the test waits for, and the pipeline is complete`},
		},
		"output that does not come": {
			func(t testing.TB) {
				e2e.WaitForOutput(launch(t, e2e.Start, "counting", one, weirtest.Timeout(300*time.Millisecond)), counts, 1)
			},
			[]string{"has 0 of the 1 records that the test waits for after 300ms"},
		},
		"a wait with no workers": {
			func(t testing.TB) {
				c := launch(t, e2e.Start, "counting", one)
				c.Workers()[0].Kill()
				e2e.Send(c, events, event{User: "ann"})
				c.Wait(e2e.CaughtUp)
			},
			[]string{"and no worker is running"},
		},
		"a wait for an end that cannot come": {
			func(t testing.TB) { launch(t, e2e.Start, "counting", one).Wait(e2e.Complete) },
			[]string{"never complete: call End"},
		},
		"sending after the end": {
			func(t testing.TB) { e2e.Send(launch(t, e2e.Run, "counting", one), events, event{}) },
			[]string{`source "events" has ended`},
		},
		"a step with no visitor": {
			func(t testing.TB) { launch(t, e2e.Start, "counting", one).CompleteVisitor("count") },
			[]string{"the command complete ended with exit status"},
		},
		"a package that is no program": {
			func(t testing.TB) { launch(t, e2e.Start, "counting", e2e.Program(".")) },
			[]string{`cannot build the workers' program from ".", which e2e.Program sets`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			contains(t, failureOf(t, c.test), c.want...)
		})
	}
}

func TestOptionsThatWorkersCannotFollowAreRefused(t *testing.T) {
	resource := weir.NewResource[struct{}, int]("number", nil)
	for want, option := range map[string]e2e.Option{
		"weirtest.Fake cannot reach another process":   weirtest.Fake(resource).With(1),
		"weirtest.Params cannot reach another process": weirtest.Params(weir.NewParams(struct{}{}), struct{}{}),
		"weirtest.Spec cannot reach another process":   weirtest.Spec(&spec.Spec{}),
		"remove weirtest.Clock":                        weirtest.Clock(time.Now()),
		"remove weirtest.AllowFailures":                weirtest.AllowFailures(),
		"are for weirtest.Simulate":                    weirtest.Seeds(1),
		"e2e.Workers needs at least 1":                 e2e.Workers(0),
		"e2e.Faults needs at least 1":                  e2e.Faults(0),
		`cannot make the fault "flood"`:                e2e.Faults(1, "flood"),
		"above 0 and below 1, not 1":                   e2e.When(1, nil),
	} {
		contains(t, failureOf(t, func(t testing.TB) { e2e.Start(t, clustertest.Pipelines["counting"], option) }), want)
	}
	inMemory := func(t testing.TB) { weirtest.Start(t, clustertest.Pipelines["counting"], e2e.Workers(2)) }
	contains(t, failureOf(t, inMemory), "the options of package e2e have no effect in memory")
}
