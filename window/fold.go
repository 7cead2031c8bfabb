package window

import (
	"slices"

	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/task"
)

// A folder aggregates a range of slices that moves forward in time, at a constant cost for each
// slice and each result, however many slices the range holds.
//
// It is a queue made of two stacks. Each slice before the boundary has been merged with all those
// that follow it up to the boundary, and a running total holds those after it. So the range is its
// first slice merged with that total. When the range has passed the boundary, a new one is made.
type folder[A any] struct {
	slices *state.Maps[A]
	// fronts has the boundary in Start, and in Since where the running total has got to.
	fronts *state.Values[cell[A]]
	merge  func(acc, other *A)
	stack  []*A
	sub    [state.TimeBytes]byte
}

type foldTables[A any] struct {
	slices state.Table[A]
	fronts state.Table[cell[A]]
}

func declareFold[A any](step *plan.Step, slices state.Table[A]) foldTables[A] {
	const name = "@fronts"
	step.AddState(name, plan.StateInfo{Kind: "running totals"})
	return foldTables[A]{slices, task.StateOf(step.Node, name, state.Format[cell[A]]{Codec: cellCodec[A]{slices.Format.Codec}, Version: 1})}
}

func openFolder[A any](t *task.Task, tables foldTables[A], merge func(acc, other *A)) *folder[A] {
	return &folder[A]{slices: state.OpenMaps(t.Space, tables.slices), fronts: state.OpenValues(t.Space, tables.fronts), merge: merge}
}

// slice returns a slice for changing, and whether it is new. No range may have reached it yet.
func (f *folder[A]) slice(routed []byte, start int64) (acc *A, isNew bool) {
	before := f.slices.Len(routed)
	acc = f.slices.Mut(routed, state.AppendTime(f.sub[:0], start))
	return acc, f.slices.Len(routed) > before
}

// each visits the slices that start in [from, to).
func (f *folder[A]) each(routed []byte, from, to int64, visit func(sub []byte, acc *A) bool) {
	f.slices.Scan(routed, state.AppendTime(f.sub[:0], from), func(sub []byte, acc *A) bool {
		return state.TimeOf(sub) < to && visit(sub, acc)
	})
}

// fold merges the slices that start in [from, to) into an accumulator. Neither may be less than it
// was in the key's last call.
func (f *folder[A]) fold(routed []byte, from, to int64, into *A) {
	const fewSlices = 8
	isFirst := f.fronts.Get(routed) == nil
	if isFirst && f.slices.Len(routed) <= fewSlices { // merging them all costs less than keeping totals
		f.each(routed, from, to, func(_ []byte, acc *A) bool {
			f.merge(into, acc)
			return true
		})
		return
	}
	front := f.fronts.Mut(routed)
	if isFirst || from >= front.Start {
		f.each(routed, from, to, func(sub []byte, _ *A) bool {
			f.stack = append(f.stack, f.slices.Mut(routed, sub))
			return true
		})
		for i := range slices.Backward(f.stack[min(1, len(f.stack)):]) {
			f.merge(f.stack[i], f.stack[i+1])
		}
		*front, f.stack = cell[A]{Start: to, Since: to}, f.stack[:0]
	} else {
		f.each(routed, front.Since, to, func(_ []byte, acc *A) bool {
			f.merge(&front.Acc, acc)
			front.Fresh++
			return true
		})
		front.Since = to
	}
	f.each(routed, from, front.Start, func(_ []byte, acc *A) bool {
		f.merge(into, acc)
		return false
	})
	if front.Fresh > 0 {
		f.merge(into, &front.Acc)
	}
}

// drop removes the slices that start in [from, to), and returns the start of the next, or [instant.End].
func (f *folder[A]) drop(routed []byte, from, to int64) (next int64) {
	next = instant.End
	f.each(routed, from, instant.End, func(sub []byte, _ *A) bool {
		if start := state.TimeOf(sub); start >= to {
			next = start
			return false
		}
		return f.slices.Delete(routed, sub)
	})
	if next == instant.End {
		f.fronts.Clear(routed)
	}
	return next
}

// openSlices keeps overlapping windows as slices, so that a record is added to only one accumulator.
// Each slice sets the timer of its first window, and each window that of the next.
func openSlices[K, T, A, R any](o *operator[K, T, A, R]) {
	f, ends, c := openFolder(o.Task, o.slices, o.merge), state.OpenQueue(o.Task.Space, o.closers), o.cutter
	o.keep = func(times extent) {
		acc, isNew := f.slice(o.Key, c.sliceOf(times.first))
		if o.absorb(acc, isNew); isNew {
			ends.Mut(c.firstEnd(times.first), o.Key, nil)
		}
	}
	o.warm = func(routes []uint32, _ []task.Meta) { f.slices.Warm(routes) }
	ends.Ahead = f.slices.WarmFirst
	total := new(A)
	o.closeBy(ends.Next, func() {
		var end int64
		var zero A
		end, o.Key, _ = ends.Pop()
		start := end - c.size
		*total = zero
		f.fold(o.Key, start, end, total)
		o.emit(start, end, total, 0, false)
		if o.links.dropBefore(o.Key, start+c.slide); f.drop(o.Key, start, start+c.slide) < end {
			ends.Mut(end+c.slide, o.Key, nil)
		}
	})
}
