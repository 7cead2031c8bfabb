package task

import (
	"fmt"

	"github.com/weirstream/weir/internal/deep"
)

// A StepOutput is where a step's function emits values of one type.
type StepOutput[T any] struct {
	*Emitter[T]
	step *Step
	// handle is that of a second output, and nil for the main one.
	handle any
	// watched says that Emit has more to do than append, as it does in tests.
	watched bool
	emitted []emission[T]
}

type emission[T any] struct {
	value       T
	fingerprint uint64
	meta        Meta
}

// OpenOutput adds an output to a step.
func OpenOutput[T any](s *Step, port *Port, handle any) *StepOutput[T] {
	env := s.Task.Env
	o := &StepOutput[T]{Emitter: AddOutput[T](s.Base, port), step: s, handle: handle, watched: env.Strict || env.Observer != nil}
	if env.Strict && deep.CanChange[T]() {
		o.emitted = []emission[T]{}
		s.Task.checks = append(s.Task.checks, o.checkUnchanged)
	}
	return o
}

// Emit adds an output of the record in hand.
func (o *StepOutput[T]) Emit(value T) {
	s := o.step
	o.AddChild(value, s.Meta, s.Node.Salt, s.Emitted)
	if s.Emitted++; o.watched {
		o.watch(s.Meta)
	}
}

// EmitFor adds an output of an earlier record, or of none if that is nil.
func (o *StepOutput[T]) EmitFor(parent *Meta, value T) {
	meta := o.step.orphan()
	if parent == nil && (o.step.Hook == "OnEnd" || o.step.Hook == "OnTick") { // as many times as there are tasks
		o.step.Task.Note(o.step.Node, ByOrder)
	}
	if parent != nil {
		// How many outputs the parent has had is not known, so the ID is only unique.
		meta = parent.Child(meta.Lineage+mix(uint64(meta.Offset)), 0)
		meta.Mark = max(meta.Mark, o.step.Promised())
	}
	if o.Add(value, &meta); o.watched {
		o.watch(parent)
	}
}

func (o *StepOutput[T]) watch(parent *Meta) {
	value, meta := &o.batch.Values[len(o.batch.Values)-1], &o.batch.Metas[len(o.batch.Metas)-1]
	if o.emitted != nil {
		o.emitted = append(o.emitted, emission[T]{*value, deep.Fingerprint(value), *meta})
	}
	if observer := o.step.Task.Env.Observer; observer != nil {
		observer.Emitted(o.step, o.handle, new(*value), parent, meta)
	}
}

// checkUnchanged fails if a value has changed since it was emitted. Values pass by reference and
// in batches, so in production a later step, on another core, could see either form.
func (o *StepOutput[T]) checkUnchanged() error {
	for i := range o.emitted {
		if e := &o.emitted[i]; deep.Fingerprint(&e.value) != e.fingerprint {
			return o.step.Task.Env.blame(&Place{Node: o.step.Node, Meta: &e.meta}, Fatal(fmt.Errorf(
				"a %T was changed after it was emitted: emit a copy of any slice, map or pointer that will change", e.value)))
		}
	}
	o.emitted = o.emitted[:0]
	return nil
}
