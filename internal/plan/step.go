package plan

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/task"
)

// A Step is a node that the user named. Its maker gives it inputs, then calls [Step.Add], and then
// gives it outputs.
type Step struct {
	Plan *Plan
	Node *task.Node
	// NeedsTime says that the step is of no use unless its inputs have event time that moves.
	NeedsTime bool
	// Function is nil unless the step runs a function of the user's.
	Function *Function
	// Binders give an open step what it declared.
	Binders []func(*task.Step)

	// Bound, unless nil, does what needs the spec, given the step's parameters.
	Bound func(params []any) error
	// Traits are those that the step has whatever it does, and MakesCalls says that it is an async one.
	Traits     task.Trait
	MakesCalls bool
	// VisitEvery is the period of the step's visitor, or 0 if it has none.
	VisitEvery time.Duration

	States []StateInfo
	Params []Params
	// Sources lists those whose records reach the step.
	Sources []*Source

	node         *node
	fedBy        []*task.Port
	gates        []gate
	handles      []any
	codecSetters map[string]func(name string) error
	outputs      []sideOutput
}

// A Function is what tests need to know of a step that runs one.
type Function struct {
	Inputs []reflect.Type
	Output reflect.Type
	// SeesBundles says that the function can tell where bundles are cut.
	SeesBundles bool
	// Scope returns a weir.KeyScope that reaches state through the step that find returns.
	Scope func(find func() *task.Step) any
}

type sideOutput struct {
	handle any
	port   *task.Port
}

// Params is one of a step's parameter structs.
type Params struct {
	Handle any
	// Defaults returns a pointer to a new copy of the struct.
	Defaults func() any
}

// NewStep starts a step.
func (p *Plan) NewStep(site task.Caller, name string) *Step {
	p.CheckName(site, "step", name)
	for _, other := range p.Steps {
		p.checkUnique(site, "step", name, other.Node.Site, other.Node.Name)
	}
	step := &Step{Plan: p, Node: &task.Node{Kind: "step", Name: name, ID: name, Site: site}}
	p.Steps = append(p.Steps, step)
	return step
}

// Add puts the step in the graph.
func (s *Step) Add(open func(*task.Task) (task.Operator, error)) {
	s.Node.Open = open
	s.node = s.Plan.add(s.Node)
	s.node.pins = s.Node.Keys == nil
	s.Sources = s.node.sources
}

// Problem notes a wiring mistake in the step.
func (s *Step) Problem(format string, args ...any) {
	s.Plan.Problem(s.Node.Site, "step %q "+format, append([]any{s.Node.Name}, args...)...)
}

// Declare reports whether this is the first time that the step is given a handle.
func (s *Step) Declare(handle any) bool {
	if slices.Contains(s.handles, handle) {
		return false
	}
	s.handles = append(s.handles, handle)
	return true
}

// Declares reports whether the step was given a handle.
func (s *Step) Declares(handle any) bool { return slices.Contains(s.handles, handle) }

// Output gives a step its main output.
func Output[T any](s *Step) Stream[T] { return Stream[T]{s.Plan, s.Plan.output(s.node)} }

// SecondOutput returns the output that a handle stands for at a step, and whether it is new.
// It leaves the given node, which is the step's own or one that sends to it.
func SecondOutput[T any](s *Step, from *task.Node, handle any, label string) (out Stream[T], isNew bool) {
	if port := s.SidePort(handle); port != nil {
		return Stream[T]{s.Plan, port}, false
	}
	i := slices.IndexFunc(s.Plan.nodes, func(n *node) bool { return n.Node == from })
	port := s.Plan.output(s.Plan.nodes[i])
	s.Plan.ports[port].label, port.Label = label+" ", label
	s.outputs = append(s.outputs, sideOutput{handle, port})
	return Stream[T]{s.Plan, port}, true
}

// SidePort returns the port of the side output that a handle stands for, or nil.
func (s *Step) SidePort(handle any) *task.Port {
	for _, output := range s.outputs {
		if output.handle == handle {
			return output.port
		}
	}
	return nil
}

// Step returns the step with a name, or nil.
func (p *Plan) Step(name string) *Step {
	for _, step := range p.Steps {
		if step.Node.Name == name {
			return step
		}
	}
	return nil
}

// StepBehind returns the step whose output a stream is, or nil.
func StepBehind[T any](s Stream[T]) *Step {
	for _, step := range s.Plan().Steps {
		if step.Node == s.port.Node {
			return step
		}
	}
	return nil
}

// Nowhere returns a stream to go on with after a wiring mistake, so that others can be found.
func Nowhere[T any](p *Plan) Stream[T] {
	s := Stream[T]{p, p.output(p.add(&task.Node{Kind: "mistake"}))}
	s.Discard()
	return s
}

// Periods describes those that [IsPeriod] allows.
const Periods = "from 1ms to ten years"

// IsPeriod reports whether a hook can be called at this period.
func IsPeriod(d time.Duration) bool { return d >= time.Millisecond && d <= 10*365*24*time.Hour }

func (s *Step) check() {
	if s.VisitEvery > 0 && len(s.codecSetters) == 0 {
		s.Problem("has OnVisit, but uses no state whose keys it could visit")
	}
	if s.VisitEvery > 0 && s.hasExternal(func(string) bool { return true }) {
		s.Problem("has OnVisit, which cannot find the keys of external state: move one of them to another step")
	}
	if s.Node.Keys == nil && len(s.States) > 0 {
		s.Problem("has state or timers, but its input has no keys: give it some with weir.KeyBy")
	}
	for _, source := range s.Sources {
		if s.NeedsTime && !source.HasTime {
			s.Problem("works on event time, but source %q has none: read it with weir.EventTime", source.Name)
		}
	}
	for _, input := range s.Node.Inputs {
		if from := s.Plan.ports[input]; s.NeedsTime && from != nil && from.node.clocked != "" {
			s.Problem("works on event time, but follows step %q, whose windows are on the clock", from.node.clocked)
		}
	}
}

// OnClock says that the step's outputs have no event time, whatever its inputs had.
func (s *Step) OnClock() { s.node.clocked, s.node.sources = s.Node.Name, nil }

// MayIdle reports, once the plan is bound, whether time can move on without one of the step's inputs.
func (s *Step) MayIdle() bool {
	return slices.ContainsFunc(s.Sources, func(source *Source) bool { return source.MayIdle })
}

func isDeadLetters(sink string) bool { return strings.EqualFold(sink, deadletter.Sink) }
