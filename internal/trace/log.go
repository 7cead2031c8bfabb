// Package trace records what each step of a simulated run was given and what it gave, in the epochs
// that committed, and gives the steps the same again with no faults.
//
// A correct step is a function of what it is given: its batches, the progress of its inputs, the
// clock, and where the commits fell. So the replay must match the run, however much the step
// depends on order or time. One that does not match kept something outside its state.
package trace

import (
	"fmt"
	"slices"

	"github.com/weirstream/weir/internal/deep"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/task"
)

type kind uint8

const (
	input kind = iota
	advance
	expire
	// output is what a step gave, or a sink was given.
	output
	// answer is whether a fake that asked was made to fail.
	answer
	seal
	commit
	// open is the start of some number of tasks.
	open
)

type event struct {
	kind kind
	// node is a step's name, or for what a sink was given, a [SinkName].
	node  string
	task  int
	stage string
	// port is an input's index, and label tells a step's outputs apart.
	port  int
	label string
	batch task.AnyBatch

	turn    task.Turn
	inputs  []task.Progress
	endless bool
	// count is of expiries or of tasks, or 1 if a fake failed.
	count int
}

// A Log is the [task.Recorder] of one run.
type Log struct {
	// OutputsOnly spares it what only a replay needs.
	OutputsOnly bool
	// Traits is by step.
	Traits map[string]task.Trait

	events []event
	// sealed and landed are the lengths of the log after the last seal, and the last that committed.
	sealed, landed int
	sinkNames      map[*task.Node]string
}

// SinkName names one of the nodes that write to a sink, by its place in the plan.
func SinkName(sink string, index int) string { return fmt.Sprintf("%s#%d", sink, index) }

// Start is called with each new build of the pipeline.
func (l *Log) Start(p *plan.Plan) {
	l.sinkNames = map[*task.Node]string{}
	for i, node := range p.Nodes() {
		if node.Kind == "sink" {
			l.sinkNames[node] = SinkName(node.Name, i)
		}
	}
}

func (l *Log) given(k kind, t *task.Task, step *task.Node) event {
	e := event{kind: k, node: step.Name, task: t.Index, stage: t.Stage.Name, turn: t.Turn, endless: t.Env.Endless[step.Name]}
	e.inputs = make([]task.Progress, len(step.Inputs))
	for i, port := range step.Inputs {
		e.inputs[i] = *t.ProgressOf(port.Node)
	}
	return e
}

// Input implements [task.Recorder].
func (l *Log) Input(t *task.Task, node *task.Node, port *task.Port, batch task.AnyBatch) {
	switch {
	case batch.Len() == 0:
	case !node.IsStep():
		l.events = append(l.events, event{kind: output, node: l.sinkNames[node], task: t.Index, batch: batch.Copy(0, batch.Len())})
	case !l.OutputsOnly:
		e := l.given(input, t, node)
		e.port, e.batch = slices.Index(node.Inputs, port), batch.Copy(0, batch.Len())
		l.events = append(l.events, e)
	}
}

// Output implements [task.Recorder].
func (l *Log) Output(t *task.Task, port *task.Port, batch task.AnyBatch) {
	if batch.Len() > 0 {
		l.events = append(l.events, event{kind: output, node: port.Node.Name, task: t.Index, label: port.Label, batch: batch.Copy(0, batch.Len())})
	}
}

// Advance implements [task.Recorder].
func (l *Log) Advance(t *task.Task, step *task.Node) {
	if !l.OutputsOnly {
		l.events = append(l.events, l.given(advance, t, step))
	}
}

// Expire implements [task.Recorder].
func (l *Log) Expire(t *task.Task, step string) {
	if !l.OutputsOnly {
		l.events = append(l.events, event{kind: expire, node: step, task: t.Index, turn: t.Turn, count: 1})
	}
}

// Note implements [task.Recorder].
func (l *Log) Note(step *task.Node, trait task.Trait) {
	if l.Traits == nil {
		l.Traits = map[string]task.Trait{}
	}
	l.Traits[step.Name] |= trait
}

// Answer notes whether a fake, called by a step, was made to fail.
func (l *Log) Answer(step string, fails bool) {
	e := event{kind: answer, node: step}
	if fails {
		e.count = 1
	}
	l.events = append(l.events, e)
}

// Sealed notes that every task has been sealed.
func (l *Log) Sealed() {
	l.events = append(l.events, event{kind: seal})
	l.sealed = len(l.events)
}

// Landed notes that the store has the sealed epoch, whatever the engine is told.
func (l *Log) Landed() {
	if l.landed < l.sealed {
		l.landed, l.events = l.sealed, append(l.events, event{kind: commit})
	}
}

// Opened notes that new tasks start from the last commit, so that all since has been undone.
func (l *Log) Opened(tasks int) {
	l.Undo()
	l.events = append(l.events, event{kind: open, count: tasks})
}

// Undo forgets what has not committed.
func (l *Log) Undo() {
	if l.events, l.sealed = l.events[:l.landed], l.landed; l.landed > 0 {
		l.events = append(l.events, event{kind: commit})
	}
}

// Append adds what has committed in another log.
func (l *Log) Append(other *Log) {
	other.Undo()
	l.events = append(l.events, other.events...)
	l.landed = len(l.events)
}

// An Output is one record that a step gave, or a sink was given.
type Output struct {
	Task  int
	Label string
	// Value is a pointer.
	Value       any
	Meta        *task.Meta
	Fingerprint uint64
}

// Outputs returns those of each step and sink node, in order.
func (l *Log) Outputs() map[string][]Output {
	outputs := map[string][]Output{}
	for i := range l.events {
		e := &l.events[i]
		if e.kind != output {
			continue
		}
		all := slices.Grow(outputs[e.node], e.batch.Len())
		for j := range e.batch.Len() {
			value, meta := e.batch.Record(j)
			all = append(all, Output{e.task, e.label, value, meta, deep.Fingerprint(value)})
		}
		outputs[e.node] = all
	}
	return outputs
}

// Swallowed lists the steps that were given a failure, and committed all the same.
func (l *Log) Swallowed() (steps []string) {
	for i := range l.events {
		if e := &l.events[i]; e.kind == answer && e.count > 0 {
			steps = append(steps, e.node)
		}
	}
	return steps
}

// HasBundles reports whether any function that can tell was given several records at once.
func (l *Log) HasBundles(p *plan.Plan) bool {
	return slices.ContainsFunc(l.events, func(e event) bool {
		return e.kind == input && e.batch.Len() > 1 && p.Step(e.node).Function != nil && p.Step(e.node).Function.SeesBundles
	})
}
