package weir

import (
	"iter"
	"reflect"
	"slices"
	"strconv"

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

// A wiring is what a step's inputs need to know of each other.
type wiring struct {
	// isAlone says that no other input needs the step to have a stage of its own.
	isAlone bool
	// hasTables makes records wait until those are loaded, and hasAsOf until their time has come.
	hasTables, hasAsOf bool
}

// handle makes a handler out of what works through a batch of an input.
func handle[F, K, I, O any](in Input[K, I], together bool, open func(*instance[K, O], F) func(*task.Keyed[K, I]) error) Handler[F, K, O] {
	add := func(step *plan.Step, w wiring) func(*instance[K, O], F) {
		step.Function.Inputs = append(step.Function.Inputs, reflect.TypeFor[I]())
		step.Function.SeesBundles = together
		keyed, hasKeys := in.keyed()
		if !hasKeys {
			in.base().FeedUnkeyed(step)
			return func(i *instance[K, O], f F) {
				receive := task.Feed[K, I]{Work: open(i, f)}.Open(i.step)
				var b task.Keyed[K, I]
				task.WireOf[task.Batch[I]](i.step.Task, in.base().Port()).Connect(i.step.Place, func(plain *task.Batch[I]) error {
					b.Batch = *plain
					return receive(&b)
				})
			}
		}
		feed := task.Feed[K, I]{InEventOrder: keyed.IsInEventOrder() || w.hasAsOf, Together: together}
		connect := addFeed(step, keyed, keyed.Feed(step, w.isAlone), feed, w.hasTables)
		return func(i *instance[K, O], f F) { connect(i.step, open(i, f)) }
	}
	return Handler[F, K, O]{in.base().Plan(), add}
}

// addFeed declares what the step's latest input needs, and returns what connects it in a task.
func addFeed[K, T any](
	step *plan.Step, in plan.Keyed[K, T], port *task.Port, feed task.Feed[K, T], waits bool,
) func(*task.Step, func(*task.Keyed[K, T]) error) {
	name, late := "@held-"+strconv.Itoa(len(step.Node.Inputs)-1), func() *task.Port { return nil }
	if feed.InEventOrder {
		feed.Held = new(plan.DeclareStamped(step, name, "records in event order", in.OwnCodec()))
		late = plan.AddGate(step, step.Node, in.Stream())
	} else if waits {
		feed.Held = new(plan.DeclareStamped(step, name, "records that wait for a table", in.OwnCodec()))
	}
	return func(s *task.Step, work func(*task.Keyed[K, T]) error) {
		opened := feed
		opened.Work, opened.Late = work, late()
		task.WireOf[task.Keyed[K, T]](s.Task, port).Connect(s.Place, opened.Open(s))
	}
}

// A cursor is the record of a batch that a function has in hand.
type cursor[K, I, O any] struct {
	*instance[K, O]
	batch *task.Keyed[K, I]
	index int
}

func (c *cursor[K, I, O]) moveTo(i int) {
	s, b := c.step, c.batch
	if c.index, s.Meta, c.record.key = i, &b.Metas[i], nil; i < len(b.Keys) {
		c.record.key = &b.Keys[i]
	}
	if i < len(b.Routes) {
		s.Key = b.Routed(i)
	}
}

// over returns what puts the cursor on each batch, and does some work there.
func (c *cursor[K, I, O]) over(work func() error) func(*task.Keyed[K, I]) error {
	content := func() any { return c.batch.Values[c.index] }
	return func(b *task.Keyed[K, I]) error {
		if len(b.Values) == 0 {
			return nil
		}
		c.batch, c.step.Content = b, content
		return work()
	}
}

func perRecord[F, K, I, O any](in Input[K, I], method func(F) func(*Context[K, O], I) error) Handler[F, K, O] {
	return handle(in, false, func(instance *instance[K, O], f F) func(*task.Keyed[K, I]) error {
		c, s, process := &cursor[K, I, O]{instance: instance}, instance.step, method(f)
		return c.over(func() error {
			for i := range c.batch.Values {
				if i%state.WarmBatch == 0 {
					if err := s.Flush(task.BatchRecords); err != nil {
						return err
					}
					s.Warm(c.batch.Routes, c.batch, i)
				}
				c.moveTo(i)
				s.Emitted = 0
				s.Observe("Process")
				var err error
				if s.Task.Traces(s.Meta) {
					err = s.Traced("process", func() error { return process(&c.record, c.batch.Values[c.index]) })
				} else {
					err = process(&c.record, c.batch.Values[i])
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func perBatch[K, I, O any, F BatchFunction[K, I, O]](in Input[K, I]) Handler[F, K, O] {
	return handle(in, true, func(instance *instance[K, O], f F) func(*task.Keyed[K, I]) error {
		return new(Batch[K, I, O]).calling(instance, "ProcessBatch", func(b *Batch[K, I, O]) error {
			if instance.step.Task.Env.Tracer == nil {
				return f.ProcessBatch(b)
			}
			traced := *b.cursor.batch
			return instance.step.TracedBatch(traced.Metas, func(metas []task.Meta) error {
				traced.Metas, b.cursor.batch = metas, &traced
				b.cursor.moveTo(0)
				return f.ProcessBatch(b)
			})
		})
	})
}

// calling returns what fills b with each batch of records, and calls a hook with it.
func (b *Batch[K, I, O]) calling(instance *instance[K, O], hook string, f func(*Batch[K, I, O]) error) func(*task.Keyed[K, I]) error {
	b.scope, b.cursor.instance = instance.record.scope, instance
	return b.cursor.over(func() error {
		b.emitted = slices.Grow(b.emitted[:0], b.Len())[:b.Len()]
		clear(b.emitted)
		b.cursor.moveTo(0)
		instance.step.Warm(b.cursor.batch.Routes, b.cursor.batch, 0)
		instance.step.Emitted = 0
		instance.step.Observe(hook)
		return f(b)
	})
}

// A Batch is the records of one bundle, in order, with keys mixed. It is good only during the call
// that it is given to. Where the bundles are cut differs from run to run.
type Batch[K, I, O any] struct {
	scope
	cursor cursor[K, I, O]
	// emitted counts each record's outputs, which are numbered by it.
	emitted []uint32
	// ofTimers says that the step must be told which of them is in hand.
	ofTimers bool
}

// Len returns the number of records.
func (b *Batch[K, I, O]) Len() int { return len(b.cursor.batch.Values) }

// Values returns the records, which must not be changed or kept.
func (b *Batch[K, I, O]) Values() []I { return slices.Clip(b.cursor.batch.Values) }

// At returns the context of the record at index i. There is one context, and this moves it: what
// an earlier call returned is now that of this record too.
func (b *Batch[K, I, O]) At(i int) *Context[K, O] {
	c := &b.cursor
	c.step.Task.CheckTime()
	b.emitted[c.index] = c.step.Emitted
	if b.ofTimers {
		c.step.TakeTimer(i)
	}
	c.moveTo(i)
	c.step.Emitted = b.emitted[i]
	return &c.record
}

// All yields each record with its context, as [Batch.At] gives it.
func (b *Batch[K, I, O]) All() iter.Seq2[*Context[K, O], I] {
	return func(yield func(*Context[K, O], I) bool) {
		for i, value := range b.Values() {
			if i%state.WarmBatch == 0 && i > 0 {
				b.cursor.step.Warm(b.cursor.batch.Routes, b.cursor.batch, i)
			}
			if !yield(b.At(i), value) {
				return
			}
		}
	}
}
