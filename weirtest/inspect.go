package weirtest

import (
	"github.com/weirstream/weir"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/task"
)

// State returns a scope through which the test reads and writes the state of one key of a step,
// with the methods that the function itself uses: total.Get(r.State("count", "info")).
func (r *Runner) State(step string, key any) weir.KeyScope {
	r.t.Helper()
	routed := r.routedKey(r.functionStep(step), key)
	return r.functionStep(step).Function.Scope(func() *task.Step {
		r.t.Helper()
		if r.engine == nil || r.err != nil {
			r.t.Fatalf("the state cannot be reached, because the run has failed: %v", r.Err())
		}
		found, err := r.engine.StepFor(r.functionStep(step).Node, routed)
		if err != nil {
			r.t.Fatalf("%v", err)
		}
		r.mayHaveSeeds = true
		found.Misused = r.misused
		return found
	}).(weir.KeyScope)
}

// Stored counts what the store holds, under "step/state". Timers and open windows count too, so an
// empty map means that the pipeline has left nothing behind.
func (r *Runner) Stored() map[string]int {
	r.t.Helper()
	r.commitSeeds()
	return r.stored()
}

// Counter returns the committed value of one of a step's counters.
func (r *Runner) Counter(step, name string) int64 {
	r.t.Helper()
	if r.namedStep(step); r.engine == nil {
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

func (g *rig) namedStep(name string) *plan.Step {
	g.t.Helper()
	step := g.pipeline.Step(name)
	if step == nil {
		g.t.Fatalf("the pipeline has no step %q: its steps are %q", name, g.pipeline.Names().Steps)
	}
	return step
}

func (g *rig) misused(err error) { g.t.Fatalf("%v", err) }

// functionStep finds a step that runs a function.
func (g *rig) functionStep(name string) *plan.Step {
	g.t.Helper()
	step := g.namedStep(name)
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
	if g.store == nil {
		g.t.Fatalf("the store cannot be reached, because the run has failed: %v", g.Err())
	}
	counts, view := map[string]int{}, g.store.View()
	defer view.Close()
	for _, step := range g.pipeline.Steps {
		for _, info := range step.States {
			if info.Name.State == task.Visits { // it belongs to no key, and is there however few keys are
				continue
			}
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

// Stall says which quiet partition keeps timers or windows waiting, as the log would in production.
// It is empty if nothing waits for event time.
func (r *Runner) Stall() string {
	if r.engine == nil {
		return ""
	}
	return r.engine.Status().Stall
}

// AskedToStop reports whether a function has stopped the run. It then reads nothing more until
// [Runner.Crash] or [Runner.Upgrade] starts it again.
func (r *Runner) AskedToStop() bool { return r.engine != nil && r.engine.Status().AskedToStop }
