package window

import (
	"fmt"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/keys"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/task"
)

// A Trail is a record with the aggregate of its key's recent records.
type Trail[K, T, R any] struct {
	Key    K `json:"key"`
	Record T `json:"record"`
	Value  R `json:"value"`
}

// Trailing adds a step that answers, for each record, a question about "the last ten minutes, as of
// this record". It aggregates the record itself and those of its key that come before it in event
// order and are less than length older.
//
// Like [weir.KeyedStream.InEventOrder], it holds each record until the watermark is past its time,
// and a record is late if its time is before its mark. What one costs does not grow with length.
func Trailing[K, T, A, R any](name string, in weir.Input[K, T], length time.Duration, a Aggregator[T, A, R]) weir.KeyedStream[K, Trail[K, T, R]] {
	site := task.Calling()
	keyed := keyedOf(site, in)
	step := keyed.Stream().Plan().NewStep(site, name)
	Tumbling(length).check(step)
	a.check(step)

	port, late := keyed.Feed(step, true), plan.AddGate(step, step.Node, keyed.Stream())
	waiting := plan.DeclareStamped(step, "@held", "records in event order", keyed.OwnCodec())
	tables := declareFold(step, plan.DeclareState(step, "@slices", fmt.Sprintf("the last %v", length), state.Format[A]{Codec: a.codec, Version: 1}))
	timers := plan.DeclareState(step, "@ends", "timers", state.Nothing)

	var out plan.Stream[Trail[K, T, R]]
	step.Add(func(t *task.Task) (task.Operator, error) {
		b := task.OpenBase(t)
		tr := &trailing[K, T, A, R]{
			Base: b, Aggregator: a, length: int64(length), keys: keyed.Keyer().Codec, out: task.AddOutput[Trail[K, T, R]](b, out.Port()),
			held: task.OpenHeld(b, waiting, task.OpenGate[T](b, late())), folder: openFolder(t, tables, a.merge), ends: state.OpenQueue(t.Space, timers),
		}
		b.OnTime = []task.Due{{Next: tr.held.Next, Do: tr.release}, {Next: tr.ends.Next, Do: tr.forget}}
		task.WireOf[task.Keyed[K, T]](t, port).Connect(b.Place, func(batch *task.Keyed[K, T]) error { return task.Hold(tr.held, batch) })
		return b.Advance, nil
	})
	out = plan.Output[Trail[K, T, R]](step)
	return weir.KeyedStream[K, Trail[K, T, R]](plan.Placed(out, func(t Trail[K, T, R]) K { return t.Key }))
}

// trailing has a slice for each time at which a key has records. They are forgotten a length of
// time at once, by a timer that is due when the last of them has fallen out of reach.
type trailing[K, T, A, R any] struct {
	*task.Base
	Aggregator[T, A, R]
	length int64
	keys   keys.Codec[K]
	held   *task.Held[T]
	folder *folder[A]
	ends   *state.Queue[struct{}]
	out    *task.Emitter[Trail[K, T, R]]
	total  A
}

func (t *trailing[K, T, A, R]) release() error {
	routed, record := t.held.Release()
	if t.Key, t.Meta = routed, &record.Meta; t.Task.Skips(t.Meta) {
		return t.Task.Skip(t.Node, t.Meta, &record.Value)
	}
	if t.Task.Traces(t.Meta) {
		t.Task.Begin(t.Meta, t.Node, "window")
	}
	at := record.Meta.Time
	own, isNew := t.folder.slice(routed, at)
	if t.add(own, &record.Value, t.Meta); isNew {
		t.ends.Mut(instant.Floor(at, t.length)+2*t.length, routed, nil)
	}
	// More records may come with this very time, so its slice stays out of the folder's range.
	var zero A
	t.total = zero
	t.folder.fold(routed, at-t.length+1, at, &t.total)
	t.merge(&t.total, own)
	if why := t.whyNoResult(&t.total); why != nil {
		return t.Task.Reject(t.Node, t.Meta, deadletter.TooLarge, why, &record.Value)
	}

	trail := Trail[K, T, R]{Record: record.Value, Value: t.result(&t.total)}
	t.keys.Decode(routed[keys.RouteBytes:], &trail.Key)
	t.out.AddChild(trail, t.Meta, t.Node.Salt, 0)
	return nil
}

func (t *trailing[K, T, A, R]) forget() error {
	at, routed, _ := t.ends.Pop()
	t.folder.drop(routed, at-2*t.length, at-t.length)
	return nil
}
