package weir

import (
	"fmt"
	"strconv"

	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/task"
)

// An Output is a second output of a function, with its own type.
type Output[T any] struct{ name string }

// NewOutput declares an output. The name is used in messages.
func NewOutput[T any](name string) *Output[T] { return &Output[T]{name} }

// Name returns the output's name.
func (o *Output[T]) Name() string { return o.name }

// Of returns the stream that a step emits to this output, given that step's main stream.
func (o *Output[T]) Of(main interface {
	step() (*plan.Plan, *plan.Step)
}) Stream[T] {
	p, step := main.step()
	if step == nil || step.Function == nil {
		p.Problem(task.Calling(), "output %q is asked of a stream that does not come straight from a Process step", o.name)
		return Stream[T](plan.Nowhere[T](p))
	}
	out, isNew := plan.SecondOutput[T](step, step.Node, o, strconv.Quote(o.name))
	if isNew {
		step.Binders = append(step.Binders, func(s *task.Step) { s.Bind(o, task.OpenOutput[T](s, out.Port(), o)) })
	}
	return Stream[T](out)
}

func (s Stream[T]) step() (*plan.Plan, *plan.Step) {
	return s.records().Plan(), plan.StepBehind(s.records())
}

// Emit is [Context.Emit] for this output.
func (o *Output[T]) Emit(c KeyScope, record T) { o.in(c.keyedStep()).Emit(record) }

// EmitFor is [TaskContext.EmitFor] for this output.
func (o *Output[T]) EmitFor(c Scope, parent Parent, record T) {
	o.in(c.anyStep()).EmitFor(parent.checked(), record)
}

func (o *Output[T]) in(s *task.Step) *task.StepOutput[T] {
	out, ok := task.Bound[*Output[T], *task.StepOutput[T]](s, o)
	if !ok && s.Task.Env.AnyOutput {
		out = task.OpenOutput[T](s, &task.Port{Node: s.Node}, o)
		s.Bind(o, out)
	} else if !ok {
		task.Abort(task.Fatal(task.Blameless(fmt.Errorf(
			"it emits to output %q, which goes nowhere: take its stream with the output's Of method", o.name))))
	}
	return out
}
