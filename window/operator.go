package window

import (
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/keys"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/task"
)

// An operator is one task's instance of a step of windows. It takes records or parts, and leaves it
// to its keeper which windows they go to and when those close.
type operator[K, T, A, R any] struct {
	*task.Base
	*definition[K, T, A, R]
	cutter  cutter
	results *task.Emitter[Result[K, R]]
	// keep puts what has arrived, for the key in hand, into the windows of its times.
	keep func(extent)
	// warm gets the keeper ready for a few keys and times.
	warm func(routes []uint32, metas []task.Meta)

	// What has arrived is a record or a part.
	record *T
	part   *A
	// panes is nil unless early panes go by the clock.
	panes *state.Queue[struct{}]
	links *links
	// resultMeta is the envelope of the result in hand.
	resultMeta task.Meta
}

func (d *definition[K, T, A, R]) open(t *task.Task) (task.Operator, error) {
	o := &operator[K, T, A, R]{Base: task.OpenBase(t), definition: d, cutter: d.cutter()}
	o.results = task.AddOutput[Result[K, R]](o.Base, d.out)
	if t.Env.Tracer != nil {
		o.links = &links{spans: state.OpenMaps(t.Space, d.linked)}
	}
	switch {
	case d.isSession:
		openSessions(o)
	case d.isSliced():
		openSlices(o)
	default:
		openFixed(o)
	}
	if d.combines() {
		task.WireOf[task.Keyed[plan.NoKey, A]](t, d.in).Connect(o.Place, o.receiveParts)
		return o.Advance, nil
	}
	var gate *task.Gate[T]
	if !d.onClock {
		gate = task.OpenGate[T](o.Base, d.late())
	}
	task.WireOf[task.Keyed[K, T]](t, d.in).Connect(o.Place, func(b *task.Keyed[K, T]) error { return o.receiveRecords(gate, b) })
	return o.Advance, nil
}

// closeBy lists the work that closes windows, by the watermark or by the clock.
func (o *operator[K, T, A, R]) closeBy(next func() int64, closeNext func()) {
	due := task.Due{Next: next, Do: func() error {
		o.Meta = nil
		closeNext()
		return nil
	}}
	if o.onClock {
		o.OnClock = append(o.OnClock, due)
	} else {
		o.OnTime = append(o.OnTime, due)
	}
}

func (o *operator[K, T, A, R]) receiveRecords(gate *task.Gate[T], b *task.Keyed[K, T]) error {
	if gate != nil {
		gate.Start()
	}
	for i := range b.Values {
		o.warmFrom(i, b.Routes, b.Metas)
		o.Meta, o.Key, o.record = &b.Metas[i], b.Routed(i), &b.Values[i]
		at := o.Task.Turn.Now
		if gate != nil {
			at = o.Meta.Time
			if inTime, err := gate.Admit(o.record, o.Meta, o.closes(&o.cutter, max(at, instant.Min))); err != nil {
				return err
			} else if !inTime {
				continue
			}
		}
		o.link(o.Meta, at)
		o.keep(extent{at, at})
	}
	return o.Flush(1)
}

func (o *operator[K, T, A, R]) receiveParts(b *task.Keyed[plan.NoKey, A]) error {
	closed := o.Input().Watermark
	for i := range b.Values {
		o.warmFrom(i, b.Routes, b.Metas)
		o.Key, o.part = b.Routed(i), &b.Values[i]
		times := extent{b.Metas[i].Mark, b.Metas[i].Time}
		if o.onClock {
			times = extent{o.Task.Turn.Now, o.Task.Turn.Now}
		} else if o.closes(&o.cutter, times.first) <= closed {
			// Only a source that was added to a running pipeline can be so far behind.
			meta := task.Unparented(o.Node.Salt, o.Key, o.Task.NextInSequence())
			meta.Time, meta.Mark = times.first, closed
			content := map[string]any{"key": o.Node.Keys.Text(o.Key), "aggregate": o.part}
			if err := o.Task.Reject(o.Node, &meta, deadletter.Late, task.LateError(&meta), content); err != nil {
				return err
			}
			continue
		}
		o.link(&b.Metas[i], times.first)
		o.keep(times)
	}
	return nil
}

func (o *operator[K, T, A, R]) link(meta *task.Meta, at int64) {
	if o.links != nil && linksIn(meta) != nil {
		o.links.add(o.Key, o.cutter, at, linksIn(meta))
	}
}

func (o *operator[K, T, A, R]) warmFrom(i int, routes []uint32, metas []task.Meta) {
	if i%state.WarmBatch == 0 {
		end := min(i+state.WarmBatch, len(routes))
		o.warm(routes[i:end], metas[i:end])
	}
}

// absorb adds what has arrived to an accumulator. A part goes to only one.
func (o *operator[K, T, A, R]) absorb(acc *A, isEmpty bool) {
	switch {
	case o.part == nil:
		o.add(acc, o.record, o.Meta)
	case isEmpty:
		*acc = *o.part
	default:
		o.merge(acc, o.part)
	}
}

// emit gives a result for the key in hand. The accumulator must not be changed afterwards.
func (o *operator[K, T, A, R]) emit(start, end int64, acc *A, pane int64, isEarly bool) {
	salt := o.Node.Salt
	if isEarly {
		salt += 1 + uint64(pane)
	}
	meta := &o.resultMeta
	*meta = task.Unparented(salt, o.Key, end)
	if meta.Time, meta.Mark = end-1, end-1; o.onClock {
		meta.Time, meta.Mark = instant.None, o.Promised()
	}
	if o.links != nil {
		o.Task.BeginTrace(meta, o.Node, "window", o.links.within(o.Key, start, end))
	}
	if why := o.whyNoResult(acc); why != nil {
		content := map[string]any{"key": o.Node.Keys.Value(o.Key[keys.RouteBytes:]), "start": instant.Time(start), "end": instant.Time(end)}
		if err := o.Task.Reject(o.Node, meta, deadletter.TooLarge, why, content); err != nil {
			task.Abort(err)
		}
		return
	}
	result := Result[K, R]{Start: instant.Time(start), End: instant.Time(end), Value: o.result(acc), Pane: int(pane), Early: isEarly}
	o.keyer.Codec.Decode(o.Key[keys.RouteBytes:], &result.Key)
	o.results.Add(result, meta)
}
