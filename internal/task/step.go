package task

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/state"
)

// A Step runs one instance of a user's function: its lifecycle, its state and its timers.
// The typed parts, which call the function, are built around it.
type Step struct {
	*Base
	Hooks Hooks
	// Content returns the value of the record in hand, for a dead letter.
	Content func() any
	// Emitted counts the outputs of the record in hand.
	Emitted uint32
	// Misused, unless nil, is told of a handle that the step did not declare. It does not return.
	Misused func(error)

	bindings  []binding
	warmers   []Warmer
	timers    *timers
	visitor   *visitor
	visitable []Visitable
	saved     *Saved
	// TickEvery is the period of OnTick.
	TickEvery time.Duration
	// OnTime starts with so many inputs' held records, of which the first are tables'.
	held, heldTables int
	isSetUp          bool
	// bundles counts those that have finished, and emittedFor what EmitFor gave each record of the open one.
	bundles    uint64
	emittedFor map[identity]uint32
	// instance names the step and its task.
	instance []byte
	logger   *slog.Logger
	// tracedMeta and batchMetas are copies of envelopes, to give spans to.
	tracedMeta Meta
	batchMetas []Meta
}

// Hooks are the parts of a function's lifecycle. Any may be nil.
type Hooks struct {
	Setup, StartBundle, FinishBundle, OnTick, OnEnd, Teardown func() error
	// OnTimer and OnVisit are called with a key in hand.
	OnTimer func(Timer) error
	OnVisit func() error
	// OnTimers takes the place of OnTimer. [Step.TakeTimer] gives each of its n timers.
	OnTimers func(n int) error
}

// An Observer is told what steps do, for tests.
type Observer interface {
	Calling(s *Step, hook string)
	TimerChanged(s *Step, timer Timer, set bool)
	// Emitted is given the handle of a second output or nil, a pointer to the value, and a parent if it has one.
	Emitted(s *Step, output, value any, parent, meta *Meta)
}

type binding struct{ handle, value any }

// A Warmer is state that can get ready for the keys of some routes.
type Warmer interface {
	Warm(routes []uint32)
	Prefetch(routes []uint32, keys state.RoutedKeys)
}

// OpenStep starts the node that is being opened as a step.
func OpenStep(t *Task) *Step {
	s := &Step{Base: OpenBase(t)}
	s.saved = &t.nodes[t.indexOf(s.Node)].saved
	t.steps = append(t.steps, s)
	return s
}

func (s *Step) tearDown() (err error) {
	if !s.isSetUp {
		return nil
	}
	defer s.Task.recoverInto(&err)
	s.Task.enter(s.Place)
	s.isSetUp = false
	return s.call("Teardown", s.Hooks.Teardown)
}

// WithKey returns a step through which a test can reach the state of a routed key, between runs.
func (s *Step) WithKey(routed []byte) *Step {
	return &Step{Base: &Base{Place: &Place{Node: s.Node, Key: routed}, Task: s.Task}, bindings: s.bindings}
}

// Bind makes a value, such as a state's cache, reachable from the handle that user code holds.
func (s *Step) Bind(handle, value any) {
	s.bindings = append(s.bindings, binding{handle, value})
	if warmer, ok := value.(Warmer); ok {
		s.warmers = append(s.warmers, warmer)
	}
	if visitable, ok := value.(Visitable); ok {
		s.visitable = append(s.visitable, visitable)
	}
}

// Bound returns what was bound to a handle, or nil. A step has few, so a search beats a map.
func Bound[H comparable, V any](s *Step, handle H) (value V, ok bool) {
	for i := range s.bindings {
		if h, is := s.bindings[i].handle.(H); is && h == handle {
			value, ok = s.bindings[i].value.(V)
			break
		}
	}
	return value, ok
}

// Logger returns the run's logger, with the step's name and the trace of the record in hand.
func (s *Step) Logger() *slog.Logger {
	if s.logger == nil {
		s.logger = s.Task.Env.Logger.With("step", s.Node.Name)
	}
	return s.Task.Env.LoggerFor(s.logger, s.Meta)
}

// call runs a hook that has no record in hand.
func (s *Step) call(hook string, f func() error) error {
	s.Hook, s.Meta, s.Key = hook, nil, nil
	if f != nil {
		s.Observe(hook)
		if err := f(); err != nil {
			return s.Task.failure(err)
		}
	}
	s.Hook = ""
	return nil
}

// Observe is called before each call to the function.
func (s *Step) Observe(hook string) {
	s.Task.CheckTime()
	if o := s.Task.Env.Observer; o != nil {
		o.Calling(s, hook)
	}
}

func (s *Step) setUp() error {
	if s.isSetUp {
		return nil
	}
	err := s.call("Setup", s.Hooks.Setup)
	s.isSetUp = err == nil
	return err
}

// Bundle runs some work between StartBundle and FinishBundle, and passes its output on.
func (s *Step) Bundle(work func() error) error {
	if err := s.setUp(); err != nil {
		return err
	}
	if err := s.call("StartBundle", s.Hooks.StartBundle); err != nil {
		return err
	}
	if err := work(); err != nil {
		return s.Task.failure(err)
	}
	if s.Meta != nil {
		s.Last, s.LastKey = *s.Meta, append(s.LastKey[:0], s.Key...)
		if s.Task.Turn.Careful {
			s.noteLast(s.Key, s.Meta)
		}
	}
	if err := s.call("FinishBundle", s.Hooks.FinishBundle); err != nil {
		return err
	}
	if s.bundles++; len(s.emittedFor) > 0 {
		clear(s.emittedFor)
	}
	return s.Flush(1)
}

// Warm gets the step's state ready for the records of a batch from index i on.
func (s *Step) Warm(routes []uint32, keys state.RoutedKeys, i int) {
	if len(routes) < 2 {
		return
	}
	s.Task.CheckRoom()
	for _, warmer := range s.warmers {
		if i == 0 {
			warmer.Prefetch(routes, keys)
		}
		warmer.Warm(routes[i:min(i+state.WarmBatch, len(routes))])
	}
}

// Reject makes a dead letter of the record in hand.
func (s *Step) Reject(reason string) {
	if err := s.Task.Reject(s.Node, s.Meta, deadletter.Rejected, errors.New(reason), s.Content()); err != nil {
		Abort(err)
	}
}

// orphan returns an envelope for an output that has no parent, and so no event time.
func (s *Step) orphan() Meta {
	if s.instance == nil {
		s.instance = fmt.Appendf(nil, "%s %d", s.Task.Stage.Name, s.Task.Index)
	}
	meta := Unparented(s.Node.Salt, s.instance, s.Task.NextInSequence())
	meta.Time, meta.Mark = instant.None, s.promised.Watermark
	return meta
}

// Advance is the step's [Operator].
func (s *Step) Advance([]Progress) (Progress, error) {
	if s.promised.Ended {
		return *s.promised, nil
	}
	if err := s.setUp(); err != nil {
		return Progress{}, err
	}
	if !s.tablesAreLoaded() {
		return *s.promised, nil
	}
	input := s.Input()
	isInLastPass := s.saved.LastPass == passBegun && s.visitor != nil && s.visitor.turns.Next() != instant.End
	if s.due(input) != nil && s.Task.Turn.Timers > 0 && !isInLastPass {
		if err := s.Bundle(func() error { return s.DoDue(input) }); err != nil {
			return input, err
		}
	}
	if !input.Ended {
		if err := s.tickAndVisit(); err != nil {
			return input, err
		}
		return s.Promise(input, s.timers.hold()), nil
	}
	return s.end(input)
}

func (s *Step) tickAndVisit() error {
	if s.visitor != nil {
		if err := s.visitor.visitDue(); err != nil {
			return err
		}
	}
	if s.Hooks.OnTick == nil {
		return nil
	}
	// Ticks fall on the multiples of their period. Those that were missed count as one.
	t, period := s.Task, int64(s.TickEvery)
	latest := instant.Floor(t.Turn.Now, period)
	if s.saved.LastTick == 0 || s.saved.LastTick > t.Turn.Now {
		s.saved.LastTick = latest
	}
	if t.WakeAt(latest + period); s.saved.LastTick >= latest || !t.Spend() {
		return nil
	}
	s.saved.LastTick = latest
	return s.Bundle(func() error { return s.call("OnTick", s.Hooks.OnTick) })
}

// end takes the step through its timers, the visitor's last pass, the timers that sets, and OnEnd.
func (s *Step) end(input Progress) (Progress, error) {
	if s.visitor != nil && (s.saved.LastPass == passBegun || s.due(input) == nil) {
		if isDone, err := s.visitor.finish(); !isDone || err != nil {
			return *s.promised, err
		}
	}
	progress := s.Promise(input, s.timers.hold())
	if !progress.Ended || s.Hooks.OnEnd != nil && !s.Task.Spend() {
		return *s.promised, nil
	}
	if err := s.call("OnEnd", s.Hooks.OnEnd); err != nil {
		return progress, err
	}
	return progress, s.Flush(1)
}
