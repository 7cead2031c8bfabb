// Package task is Weir's core: it runs the steps of one stage for one share of the keys.
//
// A task has no goroutine, clock, randomness or I/O of its own. Its runtime delivers messages,
// calls [Task.Run] with the time, and collects what came of it: messages for other tasks, output
// for sinks, calls to make. On request the task seals an epoch into bytes. So one runtime can put
// tasks on all cores, and another can replay any interleaving of them from a seed.
//
// After any error a task is of no more use. The runtime closes it and opens a new one on the last
// committed epoch, which is how all uncommitted work is undone.
package task

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/span"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/store"
)

// Env is what all the tasks of a run share. Nothing in it changes while a task runs.
type Env struct {
	// Incarnation sets the record IDs of this state apart from those of any other.
	Incarnation uint64

	Sinks map[string]connect.Sink
	// Origin says where the records of a source partition were read.
	Origin func(source, partition uint32) Origin
	// Params holds, for each step, a pointer to each of its parameter structs.
	Params map[string][]any
	// Standstill names, for each step whose event time can never move, the source that is why.
	Standstill map[string]string
	// Resource returns a resource, and opens it if need be.
	Resource func(name string) (any, error)
	// Endless holds the steps whose visitors go on after the input has ended.
	Endless map[string]bool
	Skip    map[Digest]bool
	Logger  *slog.Logger
	// Tracer is nil unless the run traces.
	Tracer *span.Tracer
	// Context is cancelled when the tasks are given up.
	Context context.Context

	// Overrun, unless nil, may be set while tasks run, to make them give up with [ErrOverrun].
	// So does a task whose changed state passes DirtyLimit bytes, unless that is 0.
	Overrun    *atomic.Bool
	DirtyLimit int64

	// Strict passes values through their codecs wherever some runtime would, and checks them.
	Strict bool
	// AnyOutput lets a function emit to a second output that nothing takes, for the Observer to see.
	AnyOutput bool
	// Observer, unless nil, is told what steps do.
	Observer Observer
	// Recorder, unless nil, is told what steps are given and give.
	Recorder Recorder
	// Watch, unless nil, is kept pointing at the node that is running, so that a hang can be named.
	Watch *atomic.Pointer[Node]
}

// A Message is a batch or a marker of progress, on its way to a task.
type Message struct {
	Edge *Edge
	// To is the receiving task's index in its stage, and Sender numbers those that send on the edge.
	To, Sender int
	// Data is nil in a marker, and a [*Packed] on its way to a remote task.
	Data     any
	Progress Progress
}

// A Turn is what a task is allowed in one run.
type Turn struct {
	// Now is the clock, in Unix nanoseconds.
	Now int64
	// Timers is how many timers, closing windows and the like it may handle.
	Timers int
	// Flush makes it pass on all that it holds outside state, as it must before a seal.
	Flush bool
	// Careful makes it note each key's last record, to name one if that key's state cannot be stored.
	Careful bool
}

// A Task is one partition of one stage.
type Task struct {
	Env *Env
	Seat
	Space *state.Space
	// Turn is the present run's. Its Timers counts down.
	Turn Turn
	Signals
	Requests Requests

	nodes    []nodeState
	wires    map[*Port]any
	inlets   map[*Edge]func(Message) error
	steps    []*Step
	at       *Place
	onExpiry func(step string)

	inbox, outbox       []Message
	requested, finished []*Call
	outputs             []*Output
	checks              []func() error
	tally               Tally
	sequence            int64
}

type nodeState struct {
	place    Place
	operator Operator
	// from holds the index of the node behind each input, or -1 if that is in another stage.
	from     []int
	inputs   []Progress
	progress Progress
	saved    Saved
}

// A Tally counts what a task did in one epoch.
type Tally struct {
	DeadLetters map[deadletter.Reason]int64
	// Counters are those of user code, by step and name.
	Counters map[[2]string]int64
	// Letters is a sample of the dead letters.
	Letters []deadletter.Letter
	Spans   []span.Span
}

// A Seat is a task's place among the others.
type Seat struct {
	Stage *Stage
	Index int
	// Remote is nil if all tasks share a process and a store. Otherwise it says, by index, whose
	// records must be packed. The runtime changes its elements between runs.
	Remote []bool
	// Outside is for a stage that a test has cut out of a pipeline. It holds the progress of the nodes
	// that feed it.
	Outside map[*Node]*Progress
}

// Open makes a task that goes on from a checkpoint and from the state in a view, which it takes.
func Open(env *Env, seat Seat, view store.View, from Checkpoint) (t *Task, err error) {
	stage := seat.Stage
	t = &Task{
		Env: env, Seat: seat, Space: state.NewSpace(view, seat.Index, stage.Tasks),
		nodes: make([]nodeState, len(stage.Nodes)), wires: map[*Port]any{}, inlets: map[*Edge]func(Message) error{},
		Signals: Signals{Wake: instant.None}, sequence: from.Sequence,
	}
	if t.Space.Strict, t.Space.IsAlone = env.Strict, seat.Remote != nil; env.Recorder != nil {
		t.onExpiry = func(step string) { env.Recorder.Expire(t, step) }
	}
	defer t.recoverInto(&err)
	for i, node := range stage.Nodes {
		n := &t.nodes[i]
		n.place.Node, n.progress, n.inputs = node, Unstarted, make([]Progress, len(node.Inputs))
		for _, saved := range from.Nodes {
			if saved.ID == node.ID {
				n.progress, n.saved = saved.Progress, saved.Saved
			}
		}
		for _, input := range node.Inputs {
			n.from = append(n.from, t.indexOf(input.Node))
		}
		t.enter(&n.place)
		if n.operator, err = node.Open(t); err != nil {
			return t, t.failure(err)
		}
	}
	return t, nil
}

func (t *Task) indexOf(node *Node) int {
	for i, n := range t.Stage.Nodes {
		if n == node {
			return i
		}
	}
	return -1
}

func (t *Task) enter(at *Place) {
	if t.at = at; t.Env.Watch != nil && at != nil {
		t.Env.Watch.Store(at.Node)
	}
}

// Here returns the place of the node that is being opened, for it to keep up to date.
func (t *Task) Here() *Place { return t.at }

// ProgressOf returns where the progress that a node has promised is kept.
func (t *Task) ProgressOf(node *Node) *Progress {
	if i := t.indexOf(node); i >= 0 {
		return &t.nodes[i].progress
	}
	return cmp.Or(t.Outside[node], &absent)
}

// Deliver queues a message for the next run.
func (t *Task) Deliver(m Message) { t.inbox = append(t.inbox, m) }

// Ready reports whether a run with this turn would do anything.
func (t *Task) Ready(turn Turn) bool {
	return len(t.inbox) > 0 || len(t.finished) > 0 || turn.Flush && t.holding || turn.Timers > 0 && t.Wake <= turn.Now
}

// Run handles all that was delivered, and then what has fallen due. Any error is a [*Failure].
func (t *Task) Run(turn Turn) (err error) {
	defer t.recoverInto(&err)
	t.Turn, t.Space.Now, t.at = turn, turn.Now, nil
	t.Signals = Signals{Wake: instant.End}
	t.Turn.Timers -= t.Space.Expire(turn.Timers, t.onExpiry)
	if err := t.finishCalls(); err != nil {
		return err
	}
	for _, m := range t.inbox {
		if err := t.inlets[m.Edge](m); err != nil {
			return t.failure(err)
		}
		t.Space.Recycle()
	}
	clear(t.inbox)
	t.inbox = t.inbox[:0]
	for i := range t.nodes {
		if err := t.advance(&t.nodes[i]); err != nil {
			return t.failure(err)
		}
	}
	t.at = nil
	if t.WakeAt(t.Space.NextExpiry()); t.Wake <= turn.Now {
		t.Wake = instant.None
	}
	t.Space.Recycle()
	if err := t.Space.Err(); err != nil {
		return t.failure(err)
	}
	return nil
}

func (t *Task) advance(n *nodeState) error {
	for i, from := range n.from {
		if n.inputs[i] = absent; from >= 0 {
			n.inputs[i] = t.nodes[from].progress
		}
	}
	t.enter(&n.place)
	if r := t.Env.Recorder; r != nil && n.place.Node.IsStep() {
		r.Advance(t, n.place.Node)
	}
	var progress Progress
	var err error
	if n.operator == nil {
		progress = Least(n.inputs)
	} else if progress, err = n.operator(n.inputs); err != nil {
		return err
	}
	n.place.Meta, n.place.Key = nil, nil
	// A promise is never taken back.
	n.progress = Progress{
		Watermark: max(progress.Watermark, n.progress.Watermark), Idle: progress.Idle,
		Loaded: progress.Loaded || n.progress.Loaded, Ended: progress.Ended || n.progress.Ended,
	}
	return nil
}

// NextInSequence returns a number above all that the task, or any that had its keys, has given out.
func (t *Task) NextInSequence() int64 {
	t.sequence++
	return t.sequence
}

// Guard runs something that reaches the task's state from outside a run, and so may fail.
func (t *Task) Guard(f func()) (err error) {
	defer t.recoverInto(&err)
	f()
	return nil
}

// Sent hands over the messages for other tasks, in the order in which they must arrive.
func (t *Task) Sent(deliver func(Message)) {
	for _, m := range t.outbox {
		deliver(m)
	}
	clear(t.outbox)
	t.outbox = t.outbox[:0]
}

// Ended reports whether every node has ended.
func (t *Task) Ended() bool {
	for i := range t.nodes {
		if !t.nodes[i].progress.Ended {
			return false
		}
	}
	return true
}

// Seal ends an epoch, and adds its changes of state to the list. The task must have been flushed,
// and the last epoch committed, which the runtime reports to [Task.Committed].
func (t *Task) Seal(changes *store.Changes) (checkpoint Checkpoint, tally Tally, err error) {
	defer t.recoverInto(&err)
	for _, check := range t.checks {
		if err := check(); err != nil {
			return checkpoint, tally, err
		}
	}
	t.at = nil
	t.Space.Seal(changes)
	for i := range t.nodes {
		n := &t.nodes[i]
		if n.place.lastOfKey = nil; n.place.Node.ID != "" {
			checkpoint.Nodes = append(checkpoint.Nodes, NodeProgress{n.place.Node.ID, n.progress, n.saved})
		}
	}
	checkpoint.Sequence, tally, t.tally = t.sequence, t.tally, Tally{}
	t.Requests = Requests{}
	return checkpoint, tally, nil
}

// Count adds to one of a step's counters.
func (t *Task) Count(step *Node, name string, n int64) {
	if t.tally.Counters == nil {
		t.tally.Counters = map[[2]string]int64{}
	}
	t.tally.Counters[[2]string{step.Name, name}] += n
}

// Step returns the task's instance of a function's step, or nil.
func (t *Task) Step(node *Node) *Step {
	for _, s := range t.steps {
		if s.Node == node {
			return s
		}
	}
	return nil
}

// TearDown ends the life of the task's functions, all of them even if some fail.
func (t *Task) TearDown() error {
	var errs []error
	for _, s := range t.steps {
		errs = append(errs, s.tearDown())
	}
	return errors.Join(errs...)
}
