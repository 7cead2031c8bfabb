package weirtest

import (
	"errors"
	"slices"
	"strings"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/internal/testkit"
)

// Crash kills the pipeline and starts it again. Only what was committed is left: function instances
// and cached state are gone, and Build is called anew. Teardown is not called until the test ends.
func (r *Runner) Crash() {
	r.t.Helper()
	r.restart(r.rebuild)
	r.crashes++
}

// CrashAtCommit makes the pipeline crash at its nth commit from now, counted from 1. That epoch's
// work is lost and done again, so calls to other systems repeat. An n of 0 calls the crash off.
func (r *Runner) CrashAtCommit(n int) { r.commitsToCrash = n }

// Crashes counts the crashes so far. It shows whether the commit that [Runner.CrashAtCommit] named
// was ever reached.
func (r *Runner) Crashes() int { return r.crashes }

// Upgrade stops the pipeline and starts a changed one on the same state, sources and sinks.
// The options are added to the earlier ones, of which those that no longer apply are dropped.
// The clock and the store stay as they are.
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
		// What the pipeline has may depend on the new spec. Any mistake in that is reported below.
		next := testkit.Settings{Spec: r.settings.Spec, Overrides: slices.Clone(r.settings.Overrides)}
		for _, option := range options {
			option(&next)
		}
		if given, err := specOf(&next); err == nil {
			_ = built.Wire(given)
		}
		dropStale(&r.settings, built)
		for _, option := range options {
			option(&r.settings)
		}
		r.build = build
		return r.rebuild()
	})
	if r.err == nil && len(r.settings.Inputs) > 0 {
		r.queueInputs()
		r.settle()
	}
}

// dropStale removes the settings for what a pipeline no longer has.
func dropStale(s *testkit.Settings, p *plan.Plan) {
	s.Fakes = slices.DeleteFunc(s.Fakes, func(fake plan.Provision) bool { return !slices.Contains(p.Resources, fake.Resource()) })
	s.Real = slices.DeleteFunc(s.Real, func(r *plan.Resource) bool { return !slices.Contains(p.Resources, r) })
	for handle := range s.Params {
		if !slices.ContainsFunc(p.Steps, func(step *plan.Step) bool { return step.Declares(handle) }) {
			delete(s.Params, handle)
		}
	}
	for id := range s.Endpoints {
		if !hasEndpoint(p, id) {
			delete(s.Endpoints, id)
		}
	}
	names := p.Names()
	sections := map[string][]string{"sources": names.Sources, "sinks": names.Sinks, "steps": names.Steps, "resources": names.Resources}
	s.Overrides = slices.DeleteFunc(s.Overrides, func(override [2]string) bool {
		path := strings.Split(override[0], ".")
		known, isNamed := sections[path[0]]
		return isNamed && len(path) > 1 && !slices.Contains(known, path[1])
	})
}

func (r *Runner) restart(rebuild func() error) {
	r.t.Helper()
	if r.commitSeeds(); r.err != nil && !r.errIsSeen {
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

var errCrash = errors.New("the test crashed the pipeline")

// crashingStore loses the commit that the runner has been told to.
type crashingStore struct {
	store.Store
	runner *Runner
}

func (s crashingStore) Commit(changes []*store.Changes) error {
	if r := s.runner; r.commitsToCrash > 0 {
		if r.commitsToCrash--; r.commitsToCrash == 0 {
			r.crashes++
			return errCrash
		}
	}
	return s.Store.Commit(changes)
}
