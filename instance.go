package weir

import (
	"iter"
	"reflect"
	"slices"

	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/task"
)

// An instance is the typed side of one task's [task.Step]: the contexts that its function is given.
type instance[K, O any] struct {
	step    *task.Step
	record  Context[K, O]
	keyless TaskContext[O]
}

func openInstance[K, O any](t *task.Task, declared *plan.Step, out *task.Port, hasTimers bool) *instance[K, O] {
	s := task.OpenStep(t)
	for _, bind := range declared.Binders {
		bind(s)
	}
	if hasTimers {
		s.OpenTimers()
	}
	shared, output := scope{s}, task.OpenOutput[O](s, out, nil)
	return &instance[K, O]{step: s, record: Context[K, O]{scope: shared, out: output}, keyless: TaskContext[O]{shared, output}}
}

// handle makes a handler out of what takes the batches of an input, one bundle each.
func handle[F, K, I, O any](in Input[K, I], open func(*instance[K, O], F) func(*task.Keyed[K, I]) error) Handler[F, K, O] {
	feed := func(step *plan.Step, isOnly bool) func(*instance[K, O], F) {
		step.Function.Inputs = append(step.Function.Inputs, reflect.TypeFor[I]())
		keyed, hasKeys := in.keyed()
		if !hasKeys {
			in.records().FeedUnkeyed(step)
			return func(i *instance[K, O], f F) {
				receive := open(i, f)
				var b task.Keyed[K, I]
				task.WireOf[task.Batch[I]](i.step.Task, in.records().Port()).Connect(i.step.Place, func(plain *task.Batch[I]) error {
					b.Batch = *plain
					return receive(&b)
				})
			}
		}
		port := keyed.Feed(step, isOnly)
		return func(i *instance[K, O], f F) {
			task.WireOf[task.Keyed[K, I]](i.step.Task, port).Connect(i.step.Place, open(i, f))
		}
	}
	return Handler[F, K, O]{in.records().Plan(), feed}
}

// A cursor is the record of a batch that a function has in hand.
type cursor[K, I, O any] struct {
	*instance[K, O]
	batch *task.Keyed[K, I]
	index int
}

func (c *cursor[K, I, O]) moveTo(i int) {
	s, b := c.step, c.batch
	if c.index, s.Meta = i, &b.Metas[i]; b.Keys != nil {
		s.Key, c.record.key = b.Routed(i), &b.Keys[i]
	}
}

// bundles returns what runs each batch as a bundle.
func (c *cursor[K, I, O]) bundles(work func() error) func(*task.Keyed[K, I]) error {
	content := func() any { return c.batch.Values[c.index] }
	return func(b *task.Keyed[K, I]) error {
		if len(b.Values) == 0 {
			return nil
		}
		c.batch, c.step.Content = b, content
		return c.step.Bundle(work)
	}
}

func perRecord[F, K, I, O any](in Input[K, I], method func(F) func(*Context[K, O], I) error) Handler[F, K, O] {
	return handle(in, func(instance *instance[K, O], f F) func(*task.Keyed[K, I]) error {
		c, s, process := &cursor[K, I, O]{instance: instance}, instance.step, method(f)
		return c.bundles(func() error {
			for i := range c.batch.Values {
				if i%state.WarmBatch == 0 {
					if err := s.Flush(task.BatchRecords); err != nil {
						return err
					}
					s.Warm(c.batch.Routes, i)
				}
				c.moveTo(i)
				s.Emitted = 0
				s.Observe("Process")
				if err := process(&c.record, c.batch.Values[i]); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func perBatch[K, I, O any, F BatchFunction[K, I, O]](in Input[K, I]) Handler[F, K, O] {
	return handle(in, func(instance *instance[K, O], f F) func(*task.Keyed[K, I]) error {
		b := &Batch[K, I, O]{scope: instance.record.scope, cursor: cursor[K, I, O]{instance: instance}}
		return b.cursor.bundles(func() error {
			b.emitted = slices.Grow(b.emitted[:0], b.Len())[:b.Len()]
			clear(b.emitted)
			b.cursor.moveTo(0)
			instance.step.Emitted = 0
			instance.step.Observe("ProcessBatch")
			return f.ProcessBatch(b)
		})
	})
}

// A Batch is the records of one bundle, in order, with keys mixed. It is good only during the call
// that it is given to. Where the bundles are cut differs from run to run.
type Batch[K, I, O any] struct {
	scope
	cursor cursor[K, I, O]
	// emitted counts each record's outputs, which are numbered by it.
	emitted []uint32
}

// Len returns the number of records.
func (b *Batch[K, I, O]) Len() int { return len(b.cursor.batch.Values) }

// Values returns the records, which must not be changed or kept.
func (b *Batch[K, I, O]) Values() []I { return slices.Clip(b.cursor.batch.Values) }

// At returns the context of the record at index i. There is one context, and this moves it: what
// an earlier call returned is now that of this record too.
func (b *Batch[K, I, O]) At(i int) *Context[K, O] {
	c := &b.cursor
	b.emitted[c.index] = c.step.Emitted
	c.moveTo(i)
	c.step.Emitted = b.emitted[i]
	return &c.record
}

// All yields each record with its context, as [Batch.At] gives it.
func (b *Batch[K, I, O]) All() iter.Seq2[*Context[K, O], I] {
	return func(yield func(*Context[K, O], I) bool) {
		for i, value := range b.Values() {
			if i%state.WarmBatch == 0 {
				b.cursor.step.Warm(b.cursor.batch.Routes, i)
			}
			if !yield(b.At(i), value) {
				return
			}
		}
	}
}
