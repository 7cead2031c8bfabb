package weir

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/keys"
	"github.com/weirstream/weir/internal/task"
)

// A Scope is any of the contexts that a function is given. It reaches parameters and resources.
type Scope interface{ anyStep() *task.Step }

// A KeyScope reaches the state of one key. It is a [Context], or what a test asks the test kit for.
type KeyScope interface {
	Scope
	keyedStep() *task.Step
}

// A testScope is how a test reaches the state of a key.
type testScope func() *task.Step

func (find testScope) anyStep() *task.Step   { return find() }
func (find testScope) keyedStep() *task.Step { return find() }

type scope struct{ step *task.Step }

func (s scope) anyStep() *task.Step { return s.step }

// Now returns the clock. It stands still during a bundle, and tests move it by hand.
func (s scope) Now() time.Time { return instant.Time(s.reading(task.ByClock).Task.Turn.Now) }

// reading returns the step, for a reading that makes its results depend on timing.
func (s scope) reading(trait task.Trait) *task.Step {
	s.step.Task.Note(s.step.Node, trait)
	return s.step
}

// Watermark returns the least of the watermarks of the step's inputs. It is the zero time before
// event time has started, and later than any event time once they have ended.
func (s scope) Watermark() time.Time { return instant.Time(s.reading(task.ByOrder).Input().Watermark) }

// InputWatermark returns the watermark of one input, by its index.
func (s scope) InputWatermark(input int) time.Time {
	return instant.Time(s.reading(task.ByOrder).InputWatermark(input))
}

// Ending reports whether every source has ended and the step has had its last record.
func (s scope) Ending() bool { return s.reading(task.ByOrder).Input().Ended }

// Logger returns the run's logger, with the step's name, and the trace and flow IDs of the record in hand.
func (s scope) Logger() *slog.Logger { return s.step.Logger() }

// Count adds to one of the step's counters. What is undone is not counted.
func (s scope) Count(name string, n int64) { s.step.Task.Count(s.step.Node, name, n) }

// RequestCommit ends the epoch as soon as the work in flight is done, so that its output shows sooner.
func (s scope) RequestCommit() { s.step.Task.Requests.Commit = true }

// RequestStop stops the run as a signal would, once the work in flight has committed. That may
// include records after this one. It closes nothing, and the next run goes on from there.
func (s scope) RequestStop() { s.step.Task.Requests.Stop = true }

// Context returns a context for calls to other systems, which is safe to keep. It is cancelled
// when the run ends or a stop runs out of time. It carries the trace of the record in hand.
func (s scope) Context() context.Context { return s.step.Task.Env.ContextFor(s.step.Meta) }

// A SetupContext is given to Setup.
type SetupContext struct{ scope }

// A Context is given to a function with each record and timer. It is reused, so it must not be
// kept, or used on another goroutine.
type Context[K, O any] struct {
	scope
	// key is nil for what comes from state, whose key is decoded only if it is asked for.
	key *K
	out *task.StepOutput[O]
}

func (c *Context[K, O]) keyedStep() *task.Step { return c.step }

// Key returns the key of the record or timer.
func (c *Context[K, O]) Key() K {
	if c.key != nil {
		return *c.key
	}
	var key K
	if c.step.Key != nil {
		keys.Codec[K]{Layout: c.step.Node.Keys}.Decode(c.step.Key[keys.RouteBytes:], &key)
	}
	return key
}

// Emit adds a record to the step's output. It has the event time and headers of the record in
// hand. Nothing that it points to may be changed afterwards.
func (c *Context[K, O]) Emit(record O) { c.out.Emit(record) }

// Reject makes a dead letter of the record in hand. Like Emit, it undoes nothing.
func (c *Context[K, O]) Reject(reason string) { c.step.Reject(reason) }

// ID returns the ID of the record or timer, which is the same each time that the work is retried.
// Calls to other systems can repeat, and this is their idempotency key.
func (c *Context[K, O]) ID() string { return c.step.Task.Env.ID(c.step.Meta) }

// Time returns the event time, which is zero if there is none.
func (c *Context[K, O]) Time() time.Time { return instant.Time(c.step.Meta.Time) }

// Headers returns the headers of the source record that this one descends from. They must not be
// changed.
func (c *Context[K, O]) Headers() []connect.Header { return c.step.Meta.Headers() }

// Origin says where the source record that this one descends from was read.
func (c *Context[K, O]) Origin() Origin {
	meta := c.step.Meta
	found := c.step.Task.Env.Origin(meta.Source, meta.Partition)
	if found.Source == "" {
		return Origin{}
	}
	origin := Origin{Source: found.Source, Partition: found.Partition, Offset: meta.Offset}
	if meta.Extra != nil {
		origin.Key = string(meta.Extra.Key)
	}
	return origin
}

// An Origin is the place of a source record. In a file, Partition is the file's name and Offset the
// line's number. It is zero for what descends from no one record, such as a window's result.
type Origin struct {
	Source, Partition string
	Offset            int64
	// Key is the record's key in its connector, if it had one.
	Key string
}

// Parent returns the record in hand in a form that a keyless hook can emit for.
func (c *Context[K, O]) Parent() Parent { return Parent{c.step.Parent(), true} }

// A Parent stands for an earlier record of the same bundle.
type Parent struct {
	record task.Parent
	isSet  bool
}

func (p *Parent) checked() *task.Parent {
	if !p.isSet {
		task.Abort(task.Fatal(errors.New("EmitFor is given a zero Parent: get one from c.Parent()")))
	}
	return &p.record
}

// A TaskContext is given to the hooks that have no key. It cannot reach keyed state or timers.
type TaskContext[O any] struct {
	scope
	out *task.StepOutput[O]
}

// Emit adds a record that has no event time, which a step that works on time makes a dead letter.
func (c *TaskContext[O]) Emit(record O) { c.out.EmitOrphan(record) }

// EmitFor adds a record that has the event time and headers of an earlier one.
func (c *TaskContext[O]) EmitFor(parent Parent, record O) {
	c.out.EmitFor(parent.checked(), record)
}
