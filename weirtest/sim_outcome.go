package weirtest

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/deep"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/internal/task"
	"github.com/weirstream/weir/internal/trace"
)

// An outcome is what a run or a replay came to.
type outcome struct {
	// err is what ended it early, and broken the first of the test's invariants that does not hold.
	err, broken error
	plan        *plan.Plan
	// outputs is by step and by sink node. letters and states are by step, where a source's letters
	// and those of operations with no name are under "".
	outputs, letters, states map[string][]trace.Output
	traits                   map[string]task.Trait
	clockMoved               bool
	// badTimes counts, by source, the records that were refused for their event time.
	badTimes map[string]int
}

// run takes a scenario to its end.
func (s *simulation) run(c scenario, isTelling bool) (*simRun, *outcome) {
	s.t.Helper()
	run := s.newRun(c)
	run.isTelling = isTelling
	r := run.runner
	o := &outcome{}
	shutDown := func() error { return errors.Join(r.closeEngine(), r.closeParts()) }
	o.err = r.guarded(func() error {
		err := run.toTheEnd()
		run.isDown = true
		for run.doAny() {
		}
		if err != nil || len(run.checks) == 0 {
			return cmp.Or(err, shutDown())
		}
		return nil
	})
	// Invariants run on the test's own goroutine, where they may fail it, and before Teardown,
	// which a crash would not have called.
	if o.err == nil && len(run.checks) > 0 {
		o.broken = run.brokenInvariant()
		o.err = r.guarded(shutDown)
	}
	if o.err == nil {
		run.log.Undo()
		o.gather(r.pipeline.Plan, &run.log, r.letters.published, &run.memory)
		o.clockMoved = !r.now.Equal(s.given.now)
	}
	return run, o
}

func (t *Trial) brokenInvariant() (err error) {
	t.runner.t.Helper()
	defer func() {
		if value := recover(); value != nil {
			err = task.Recovered(value)
		}
	}()
	for _, invariant := range t.checks {
		if err := invariant(); err != nil {
			return err
		}
	}
	return nil
}

// replay gives each step of a new build what it was given in the epochs of a run that committed.
func (s *simulation) replay(run *simRun, singly bool) *outcome {
	s.t.Helper()
	trial := s.newTrial(nil)
	r, o := trial.runner, &outcome{}
	replay := &trace.Replay{Singly: singly}
	trial.failSync = replay.Fails
	o.err = r.guarded(func() error {
		if err := r.rebuild(); err != nil {
			return err
		}
		letters, _ := r.letters.Open(r.ctx, nil)
		replay.Plan, replay.Written = r.pipeline.Plan, func(out task.Output) { _ = letters.Publish(r.ctx, [][]byte{out.Payload}) }
		replay.Env = task.Env{
			Incarnation: incarnation, Sinks: map[string]connect.Sink{deadletter.Sink: r.letters}, Origin: run.origin, Params: r.pipeline.Params,
			Resource: func(name string) (any, error) { return r.pipeline.Resources.Get(r.ctx, name) },
			Logger:   silence, Context: r.ctx, Watch: &r.running,
		}
		return errors.Join(replay.Run(&run.log), r.closeParts())
	})
	if o.err == nil {
		o.gather(r.pipeline.Plan, &replay.Log, r.letters.published, &replay.Store)
	}
	return o
}

// A briefLetter is what two runs must agree on of a dead letter.
type briefLetter struct {
	Reason  deadletter.Reason
	Content string
}

// A storedEntry is one of the user's, or the number of the engine's own in some state.
type storedEntry struct {
	State, Key string
	Value      any
}

func outputOf(pointer any) trace.Output {
	return trace.Output{Value: pointer, Fingerprint: deep.Fingerprint(pointer)}
}

func (o *outcome) gather(p *plan.Plan, log *trace.Log, letters []*written, stored store.Store) {
	o.plan, o.outputs, o.traits = p, log.Outputs(), log.Traits
	o.letters, o.states, o.badTimes = map[string][]trace.Output{}, map[string][]trace.Output{}, map[string]int{}
	for _, w := range letters {
		letter := w.value.(*deadletter.Letter)
		if letter.Reason == deadletter.BadTime && w.by != nil && w.by.Kind == "source" {
			o.badTimes[w.by.Name]++
		}
		by := ""
		if w.by != nil && w.by.IsStep() {
			by = w.by.Name
		}
		out := outputOf(&briefLetter{letter.Reason, letter.Content + string(letter.Binary)})
		out.Label = letter.Step
		o.letters[by] = append(o.letters[by], out)
	}
	view := stored.View()
	defer view.Close()
	for _, step := range p.Steps {
		for _, info := range step.States {
			o.states[step.Node.Name] = append(o.states[step.Node.Name], entriesOf(view, info)...)
		}
	}
}

func entriesOf(view store.View, info plan.StateInfo) (entries []trace.Output) {
	from, to := info.Name.Prefix(state.Entries).Bounds()
	own, lastKey, place := 0, "", 0
	_ = view.Scan(from, to, func(key, data []byte) bool { // the memory store cannot fail
		if own++; info.Read == nil {
			return true
		}
		text, subkey, value := info.Read(key[store.PrefixBytes:], data)
		if place++; text != lastKey {
			lastKey, place = text, 0
		}
		switch {
		case info.Kind == plan.ListKind: // its indexes depend on what was dropped when
			text = fmt.Sprintf("%s[%d]", text, place)
		case len(subkey) > 0:
			text = fmt.Sprintf("%s[%q]", text, subkey)
		}
		entries = append(entries, outputOf(&storedEntry{info.Name.State, text, value}))
		return true
	})
	if info.Read == nil && own > 0 && !info.IsCache {
		return []trace.Output{outputOf(&storedEntry{info.Name.State, "all keys", own})}
	}
	return entries
}
