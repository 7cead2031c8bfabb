package window

import (
	"fmt"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/task"
)

// Aggregate adds a step that gives a result for each key and window with records, when the window
// closes. A stream with no keys counts as having one, of type [weir.NoKey].
//
// Records are aggregated before the shuffle, so a hot key is no bottleneck, unless the windows have
// early panes or a source has idle_after. The results keep their keys, so a step that follows needs
// no new shuffle.
func Aggregate[K, T, A, R any](name string, in weir.Input[K, T], w Windows, a Aggregator[T, A, R]) weir.KeyedStream[K, Result[K, R]] {
	return aggregate(task.Calling(), name, in, w, a)
}

// Count is [Aggregate] for the number of records.
func Count[K, T any](name string, in weir.Input[K, T], w Windows) weir.KeyedStream[K, Result[K, int64]] {
	return aggregate(task.Calling(), name, in, w, Counting[T]())
}

// A definition is a step of windows, as every task shares it.
type definition[K, T, A, R any] struct {
	Windows
	Aggregator[T, A, R]
	keyer *task.Keyer[K, T]
	step  *plan.Step

	// The step's input carries parts that a combiner made, or else records.
	combines func() bool
	in, out  *task.Port
	late     func() *task.Port

	cells                        state.Table[cell[A]]
	slices                       foldTables[A]
	closers, earlyTimers, linked state.Table[struct{}]
}

func aggregate[K, T, A, R any](site task.Caller, name string, in weir.Input[K, T], w Windows, a Aggregator[T, A, R]) weir.KeyedStream[K, Result[K, R]] {
	keyed := keyedOf(site, in)
	step := keyed.Unordered().Plan().NewStep(site, name)
	if w.check(step); w.hasEarlyPanes() {
		step.Traits |= task.ByOrder
	} else if w.onClock {
		step.Traits |= task.ByClock
	}
	a.check(step)
	d := &definition[K, T, A, R]{Windows: w, Aggregator: a, keyer: keyed.Keyer(), step: step, combines: func() bool { return false }}
	step.Node.Keys = d.keyer.Codec.Layout
	accumulators := d.declareState()

	if keyed.IsPlaced() || w.hasEarlyPanes() {
		d.in = keyed.Feed(step, true)
	} else {
		d.feedThroughCombiner(keyed, accumulators)
	}
	if !w.onClock {
		d.late = plan.AddGate(step, step.Node, keyed.Stream())
	}
	if step.Add(d.open); w.onClock {
		step.OnClock()
	}
	out := plan.Output[Result[K, R]](step)
	d.out = out.Port()
	return weir.KeyedStream[K, Result[K, R]](plan.Placed(out, func(r Result[K, R]) K { return r.Key }))
}

// keyedOf gives a stream that has no keys the same key for every record.
func keyedOf[K, T any](site task.Caller, in weir.Input[K, T]) plan.Keyed[K, T] {
	if keyed, ok := any(in).(weir.KeyedStream[K, T]); ok {
		return plan.Keyed[K, T](keyed)
	}
	return any(plan.AsOne(site, plan.Stream[T](any(in).(weir.Stream[T])))).(plan.Keyed[K, T])
}

// declareState returns the codec of the accumulators.
func (d *definition[K, T, A, R]) declareState() codec.Codec[A] {
	const name = "@windows"
	accumulators := plan.DeclareState(d.step, name, d.layout(), state.Format[A]{Codec: d.codec, Version: 1})
	if d.isSliced() {
		d.slices = declareFold(d.step, accumulators)
	} else {
		d.cells = task.StateOf(d.step.Node, name, state.Format[cell[A]]{Codec: cellCodec[A]{accumulators.Format.Codec}, Version: 1})
	}
	if d.isSliced() || d.isSession {
		d.closers = plan.DeclareState(d.step, "@ends", "timers", state.Nothing)
	}
	if d.early.after > 0 || d.early.quiet > 0 {
		d.earlyTimers = plan.DeclareState(d.step, "@early", "timers", state.Nothing)
	}
	d.linked = plan.DeclareState(d.step, "@links", "links to traces", state.Nothing)
	d.step.States[len(d.step.States)-1].IsCache = true
	return accumulators.Format.Codec
}

// feedThroughCombiner leaves it to the spec whether the shuffle carries parts or records. Where a
// source can go idle, only the step itself can tell that a record is late, so it must get them whole.
func (d *definition[K, T, A, R]) feedThroughCombiner(keyed plan.Keyed[K, T], accumulators codec.Codec[A]) {
	step, from, edge := d.step, keyed.Stream().Port(), new(task.Edge)
	parts := &task.Shuffle[plan.NoKey, A]{Edge: edge, Codec: accumulators}
	records := &task.Shuffle[K, T]{Edge: edge, Codec: keyed.Codec()}
	d.combines = func() bool { return d.onClock || !step.MayIdle() }
	step.Bound = func([]any) error {
		if checker, ok := records.Codec.(codec.Checker); ok && !d.combines() {
			if err := checker.Check(); err != nil {
				return fmt.Errorf("with idle_after, step %q shuffles its records whole: %w", step.Node.Name, err)
			}
		}
		return nil
	}
	sender := &task.Node{Kind: "step", Name: step.Node.Name, Site: step.Node.Site, Keys: step.Node.Keys, Inputs: []*task.Port{from}}
	var late func() *task.Port
	if !d.onClock {
		late = plan.AddGate(step, sender, keyed.Stream())
	}
	sender.Open = func(t *task.Task) (task.Operator, error) {
		if !d.combines() {
			return d.keyer.OpenShuffle(t, from, records), nil
		}
		return openCombiner(d, t, from, parts, late), nil
	}
	layout := func() plan.Layout {
		if !d.combines() {
			return plan.LayoutOf(0, records.Codec)
		}
		return plan.LayoutOf(1, parts.Codec) // the version tells parts from records of the same type
	}
	d.in = plan.Receive(step, sender, plan.Shuffle{Edge: edge, Layout: layout}, func(t *task.Task, out *task.Port) task.Operator {
		if !d.combines() {
			return records.OpenReceiver(t, out)
		}
		return parts.OpenReceiver(t, out)
	})
}

// closes returns the watermark from which a record of some time is late.
func (w *Windows) closes(c *cutter, at int64) int64 {
	if w.isSession {
		return at + 1
	}
	return c.firstEnd(at)
}
