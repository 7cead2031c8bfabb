package weirtest

import (
	"context"
	"errors"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/async"
)

// A Trial is one run of a simulation.
type Trial struct {
	// given is the simulation's, and has a pipeline before the run's own is built.
	runner, given *Runner
	checks        []func() error
	// failSync and failAsync say whether a fake that asks should fail.
	failSync  func(step string) bool
	failAsync func() bool
}

// Use adds options, such as fakes, to this run.
func (t *Trial) Use(options ...Option) {
	for _, option := range options {
		option(&t.runner.settings)
	}
}

// Check adds an invariant, which must hold when the run has ended. A failure is shrunk by leaving
// records out, so it should speak of those that [Given] returns.
func (t *Trial) Check(invariant func() error) { t.checks = append(t.checks, invariant) }

// ErrSimulated is the failure that [Trial.MayFail] gives.
var ErrSimulated = errors.New("a simulated failure")

// MayFail is for a fake to call. Under [weir.Call] and its kin it needs the call's context, and
// elsewhere any will do.
// Now and then it returns [ErrSimulated], which the fake should return in turn. Call it after the
// fake has had its effect, too, to be a service whose reply was lost. It never uses up all of a
// record's attempts.
func (t *Trial) MayFail(ctx context.Context) error {
	fails := false
	if info := async.InfoOf(ctx); info != nil {
		fails = !info.IsLast && t.failAsync != nil && t.failAsync()
	} else if node := t.runner.running.Load(); node != nil && t.failSync != nil {
		fails = t.failSync(node.Title())
	}
	if fails {
		return ErrSimulated
	}
	return nil
}

// Given returns the values that a run gives a source, a partition after another.
func Given[T any](run *Trial, source *weir.Source[T]) (values []T) {
	r := run.runner
	r.t.Helper()
	if r.sources[source.Name()] == nil {
		r.t.Fatalf("the pipeline does not read source %q: it reads %q", source.Name(), run.given.pipeline.Names().Sources)
	}
	e := newEncoder(run.given, source, 0) // whose codec the spec may have chosen
	for _, record := range r.sources[source.Name()].records() {
		if value, isGood := e.valueOf(record.Value, string(record.Key), record.Tombstone); isGood {
			values = append(values, value)
		}
	}
	return values
}

// Written returns all the values that a run has written to a sink.
func Written[T any](run *Trial, sink *weir.Sink[T]) []T {
	run.runner.t.Helper()
	if run.runner.pipeline == nil {
		run.runner.t.Fatalf("nothing is written before the run: call weirtest.Written in a function given to Check")
	}
	if s := run.runner.sinks[sink.Name()]; s != nil {
		s.taken = 0
	}
	return Output(run.runner, sink).Values()
}

// DeadLetters returns all the dead letters of the run.
func (t *Trial) DeadLetters() []deadletter.Letter {
	t.runner.letters.taken = 0
	return t.runner.DeadLetters().Values()
}
