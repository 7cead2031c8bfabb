package task

import (
	"github.com/weirstream/weir/internal/keys"
)

// BatchRecords is the size at which an operator passes its batch on.
const BatchRecords = 4096

// A Batch is records in columns. A receiver neither changes nor keeps it.
type Batch[T any] struct {
	Values []T
	Metas  []Meta
}

// Add appends a record.
func (b *Batch[T]) Add(value T, meta *Meta) {
	b.Values, b.Metas = append(b.Values, value), append(b.Metas, *meta)
}

// Reset empties the batch and keeps its memory.
func (b *Batch[T]) Reset() { b.Values, b.Metas = b.Values[:0], b.Metas[:0] }

// A Keyed batch has a key for each record, both typed and routed.
type Keyed[K, T any] struct {
	Batch[T]
	Keys   []K
	Routes []uint32
	routed []byte
	ends   []uint32
}

// Add appends a record.
func (b *Keyed[K, T]) Add(key K, routed []byte, value T, meta *Meta) {
	b.Keys = append(b.Keys, key)
	b.AddRouted(routed, value, meta)
}

// AddRouted appends a record to a batch that has no typed keys.
func (b *Keyed[K, T]) AddRouted(routed []byte, value T, meta *Meta) {
	b.Batch.Add(value, meta)
	b.Routes = append(b.Routes, uint32(keys.RouteOf(routed)))
	b.routed = append(b.routed, routed...)
	b.ends = append(b.ends, uint32(len(b.routed)))
}

// Routed returns the routed key of the record at index i.
func (b *Keyed[K, T]) Routed(i int) []byte {
	start := uint32(0)
	if i > 0 {
		start = b.ends[i-1]
	}
	return b.routed[start:b.ends[i]]
}

// Reset empties the batch and keeps its memory.
func (b *Keyed[K, T]) Reset() {
	b.Batch.Reset()
	b.Keys, b.Routes, b.routed, b.ends = b.Keys[:0], b.Routes[:0], b.routed[:0], b.ends[:0]
}

// A Wire is a port within one task: it hands each batch, of type B, to the nodes that it feeds.
type Wire[B any] struct {
	task      *Task
	port      *Port
	receivers []func(*B) error
	// pushed counts records, for [Task.Flow].
	pushed int64
}

// WireOf returns a task's wire for a port.
func WireOf[B any](t *Task, port *Port) *Wire[B] {
	wire, ok := t.wires[port].(*Wire[B])
	if !ok {
		wire = &Wire[B]{task: t, port: port}
		t.wires[port] = wire
	}
	return wire
}

// Connect feeds the wire's batches to a node that stands at the given place.
func (w *Wire[B]) Connect(at *Place, receive func(*B) error) {
	w.receivers = append(w.receivers, func(b *B) error {
		caller := w.task.at
		w.task.enter(at)
		if r := w.task.Env.Recorder; r != nil && (at.Node.IsStep() || at.Node.Kind == "sink") {
			r.Input(w.task, at.Node, w.port, any(b).(AnyBatch))
		}
		if err := receive(b); err != nil {
			return w.task.failure(err)
		}
		at.Meta, at.Key = nil, nil
		w.task.enter(caller)
		return nil
	})
}

// Push hands a batch on.
func (w *Wire[B]) Push(b *B) error {
	if batch, ok := any(b).(interface{ Len() int }); ok {
		w.pushed += int64(batch.Len())
	}
	if r := w.task.Env.Recorder; r != nil && w.port.Node.IsStep() {
		r.Output(w.task, w.port, any(b).(AnyBatch))
	}
	for _, receive := range w.receivers {
		if err := receive(b); err != nil {
			return err
		}
	}
	return nil
}

// An Emitter collects the records that a node makes, and passes them on in batches.
type Emitter[T any] struct {
	// batch is nil while there are no records.
	batch   *Batch[T]
	batches pool[Batch[T]]
	wire    *Wire[Batch[T]]
	node    *Node
}

// NewEmitter returns an emitter for a port.
func NewEmitter[T any](t *Task, port *Port) *Emitter[T] {
	return &Emitter[T]{batches: poolOf[Batch[T]](), wire: WireOf[Batch[T]](t, port), node: port.Node}
}

// Add adds a record.
func (e *Emitter[T]) Add(value T, meta *Meta) {
	if e.batch == nil {
		e.batch = e.batches.get()
	}
	e.batch.Add(value, meta)
}

func (e *Emitter[T]) addRun(from *Batch[T], start, end int) {
	if e.batch == nil {
		e.batch = e.batches.get()
	}
	e.batch.Values, e.batch.Metas = append(e.batch.Values, from.Values[start:end]...), append(e.batch.Metas, from.Metas[start:end]...)
}

// AddChild adds a record's output. Finishing its envelope in place saves the processor a stall.
func (e *Emitter[T]) AddChild(value T, parent *Meta, salt uint64, index uint32) {
	e.Add(value, parent)
	e.batch.Metas[len(e.batch.Metas)-1].descend(parent, salt, index)
}

// Flush passes the records on, if there are at least so many.
func (e *Emitter[T]) Flush(atLeast int) error {
	if e.batch == nil || len(e.batch.Values) < atLeast {
		return nil
	}
	return e.flush()
}

func (e *Emitter[T]) flush() error {
	b := e.batch
	if t := e.wire.task; len(t.Env.Skip) > 0 {
		kept := Batch[T]{b.Values[:0], b.Metas[:0]}
		for i := range b.Values {
			if !t.Skips(&b.Metas[i]) {
				kept.Add(b.Values[i], &b.Metas[i])
			} else if err := t.Skip(e.node, &b.Metas[i], &b.Values[i]); err != nil {
				return err
			}
		}
		*b = kept
	}
	if err := e.wire.Push(b); err != nil {
		return err
	}
	b.Reset()
	e.batches.put(b)
	e.batch = nil
	return nil
}
