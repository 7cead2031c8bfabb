package task

import (
	"slices"

	"github.com/weirstream/weir/internal/deep"
)

// A Recorder is told all that goes into each step and comes out of it, so that a simulation can
// give a step the same again. Its methods are called before what they tell of.
type Recorder interface {
	// Input is of a step or a sink, and Output of a step. The batch is good during the call.
	Input(t *Task, node *Node, port *Port, batch AnyBatch)
	Output(t *Task, port *Port, batch AnyBatch)
	Advance(t *Task, step *Node)
	Expire(t *Task, step string)
	// Note is told that a step's results have come to depend on timing.
	Note(step *Node, trait Trait)
}

// A Trait is a way in which a step's results depend on when its records come.
type Trait uint8

// The traits.
const (
	// ByOrder steps say so themselves, or read the watermark, or emit once for each task.
	ByOrder Trait = 1 << iota
	ByClock
)

// Note tells a simulation of a step's trait.
func (t *Task) Note(step *Node, trait Trait) {
	if t.Env.Recorder != nil {
		t.Env.Recorder.Note(step, trait)
	}
}

// NoteWrite is called before a write to a latest-value table. One that comes after the table has
// loaded, as those that an earlier step held back do, races the records that look it up.
func (s *Step) NoteWrite() {
	if s.Task.Env.Recorder != nil && s.tablesAreLoaded() {
		s.Task.Note(s.Node, ByOrder)
	}
}

// IsStep reports whether the node is a step itself, rather than one that sends to a step.
func (n *Node) IsStep() bool { return n.ID != "" && n.ID == n.Name }

// An AnyBatch is a batch whose type is known only at run time.
type AnyBatch interface {
	Len() int
	// Record returns a pointer to a value, and its envelope.
	Record(i int) (value any, meta *Meta)
	// Copy returns some of the records, sharing nothing that can change.
	Copy(from, to int) AnyBatch
	// PushTo hands the batch to a task's wire.
	PushTo(t *Task, port *Port) error
}

// Len implements [AnyBatch].
func (b *Batch[T]) Len() int { return len(b.Values) }

// Record implements [AnyBatch].
func (b *Batch[T]) Record(i int) (any, *Meta) { return &b.Values[i], &b.Metas[i] }

// Copy implements [AnyBatch].
func (b *Batch[T]) Copy(from, to int) AnyBatch { return new(b.copy(from, to)) }

func (b *Batch[T]) copy(from, to int) Batch[T] {
	return Batch[T]{deep.CloneAll(b.Values[from:to]), slices.Clone(b.Metas[from:to])}
}

// PushTo implements [AnyBatch].
func (b *Batch[T]) PushTo(t *Task, port *Port) error { return WireOf[Batch[T]](t, port).Push(b) }

// Copy implements [AnyBatch].
func (b *Keyed[K, T]) Copy(from, to int) AnyBatch {
	copied := &Keyed[K, T]{Batch: b.copy(from, to), Routes: slices.Clone(b.Routes[from:to])}
	if len(b.Keys) > 0 {
		copied.Keys = slices.Clone(b.Keys[from:to])
	}
	start := b.ends[from] - uint32(len(b.Routed(from)))
	copied.routed, copied.ends = slices.Clone(b.routed[start:b.ends[to-1]]), slices.Clone(b.ends[from:to])
	for i := range copied.ends {
		copied.ends[i] -= start
	}
	return copied
}

// PushTo implements [AnyBatch].
func (b *Keyed[K, T]) PushTo(t *Task, port *Port) error { return WireOf[Keyed[K, T]](t, port).Push(b) }

// Replay does one thing that a recorder was told of, in a task that has only that step: it takes a
// batch, or if that is nil lets so many values expire, or if that is 0 advances. Any error is a [*Failure].
func (t *Task) Replay(turn Turn, port *Port, batch AnyBatch, expiries int) (err error) {
	defer t.recoverInto(&err)
	defer t.Space.Recycle()
	t.Turn, t.Space.Now, t.at = turn, turn.Now, nil
	switch {
	case batch != nil:
		err = batch.PushTo(t, port)
	case expiries > 0:
		t.Space.Expire(expiries, nil)
	default:
		t.Signals = Signals{}
		err = t.advance(&t.nodes[0])
	}
	if err != nil {
		return t.failure(err)
	}
	return nil
}
