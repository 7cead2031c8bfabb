package weirtest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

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
}

// run takes a scenario to its end.
func (s *simulation) run(c scenario, isTelling bool) (*simRun, *outcome) {
	s.t.Helper()
	run := s.newRun(c)
	run.isTelling = isTelling
	r := run.runner
	o := &outcome{}
	o.err = r.guarded(func() error {
		err := run.toTheEnd()
		run.isDown = true
		for len(run.jobs) > 0 {
			run.doAnyJob()
		}
		if err == nil {
			o.broken = run.brokenInvariant()
		}
		if closeErr := errors.Join(r.closeEngine(), r.closeParts()); err == nil {
			err = closeErr
		}
		return err
	})
	if o.err == nil {
		run.log.Undo()
		o.gather(r.pipeline.Plan, &run.log, r.letters.published, &run.memory)
		o.clockMoved = !r.now.Equal(s.given.now)
	}
	return run, o
}

func (t *Trial) brokenInvariant() error {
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
	o.letters, o.states = map[string][]trace.Output{}, map[string][]trace.Output{}
	for _, w := range letters {
		letter := w.value.(*deadletter.Letter)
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

// A difference is what one side has more of than the other.
type difference struct {
	// what is "output", "dead letters" or "final state".
	what         string
	extra, lacks []trace.Output
}

type likeness struct {
	label       string
	fingerprint uint64
}

// differ compares two multisets, and returns nil if they are the same.
func differ(what string, got, want []trace.Output) *difference {
	var sum uint64
	for i := range got {
		sum += got[i].Fingerprint * uint64(2*len(got[i].Label)+1)
	}
	for i := range want {
		sum -= want[i].Fingerprint * uint64(2*len(want[i].Label)+1)
	}
	if sum == 0 && len(got) == len(want) {
		return nil
	}
	beyond := func(all, others []trace.Output) (left []trace.Output) {
		counts := map[likeness]int{}
		for _, o := range others {
			counts[likeness{o.Label, o.Fingerprint}]++
		}
		for _, o := range all {
			if counts[likeness{o.Label, o.Fingerprint}]--; counts[likeness{o.Label, o.Fingerprint}] < 0 {
				left = append(left, o)
			}
		}
		return left
	}
	return &difference{what, beyond(got, want), beyond(want, got)}
}

// differAt compares what a step came to in two outcomes.
func differAt(step string, got, want *outcome) *difference {
	return cmp.Or(
		differ("output", got.outputs[step], want.outputs[step]),
		differ("dead letters", got.letters[step], want.letters[step]),
		differ("final state", got.states[step], want.states[step]))
}

// published checks the engine: that each sink has just what was given to it in the epochs that committed.
func (run *simRun) published(o *outcome) (string, *difference) {
	for _, name := range slices.Sorted(maps.Keys(run.runner.sinks)) {
		ids := map[task.Digest]int{}
		var given []trace.Output
		for i, node := range o.plan.Nodes() {
			if node.Kind == "sink" && node.Name == name {
				given = append(given, o.outputs[trace.SinkName(name, i)]...)
			}
		}
		refused := len(slices.DeleteFunc(slices.Clone(o.letters[""]), func(l trace.Output) bool { return l.Label != name }))
		published := run.runner.sinks[name].published
		var balance uint64
		for _, out := range given {
			balance += out.Meta.Lineage + uint64(out.Meta.Offset)*0x9E3779B97F4A7C15
		}
		for _, w := range published {
			balance -= w.meta.Lineage + uint64(w.meta.Offset)*0x9E3779B97F4A7C15
		}
		if len(published)+refused == len(given) && (balance == 0 || refused > 0) {
			continue
		}
		d := &difference{what: "output"}
		for _, out := range given {
			ids[out.Meta.Digest()]++
		}
		for _, w := range published {
			if ids[w.meta.Digest()]--; ids[w.meta.Digest()] < 0 {
				d.extra = append(d.extra, outputOf(w.value))
			}
		}
		d.lacks = slices.DeleteFunc(given, func(out trace.Output) bool { return ids[out.Meta.Digest()] <= 0 })
		return name, d
	}
	return "", nil
}
