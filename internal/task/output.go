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

// A Parent is a record that a function may emit for once it is no longer in hand.
type Parent struct {
	meta Meta
	// bundle is the step's count of finished bundles when the record came.
	bundle uint64
}

// Parent returns the record in hand.
func (s *Step) Parent() Parent { return Parent{*s.Meta, s.bundles} }

// EmitFor adds an output of an earlier record.
func (o *StepOutput[T]) EmitFor(parent *Parent, value T) {
	s := o.step
	var meta Meta
	if parent.bundle == s.bundles {
		if s.emittedFor == nil {
			s.emittedFor = map[identity]uint32{}
		}
		id := parent.meta.identity()
		meta = parent.meta.Child(^s.Node.Salt, s.emittedFor[id])
		s.emittedFor[id]++
	} else { // how many outputs the parent has had is forgotten, so the ID is only unique
		unique := s.orphan()
		meta = parent.meta.Child(unique.Lineage+mix(uint64(unique.Offset)), 0)
		s.Task.Note(s.Node, ByOrder)
	}
	meta.Mark = max(meta.Mark, s.Promised())
	if o.Add(value, &meta); o.watched {
		o.watch(&parent.meta)
	}
}

// EmitOrphan adds an output of no record.
func (o *StepOutput[T]) EmitOrphan(value T) {
	s := o.step
	if s.Hook == "OnEnd" || s.Hook == "OnTick" { // as many times as there are tasks
		s.Task.Note(s.Node, ByOrder)
	}
	meta := s.orphan()
	s.Task.BeginTrace(&meta, s.Node, "emit", nil)
	if o.Add(value, &meta); o.watched {
		o.watch(nil)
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
