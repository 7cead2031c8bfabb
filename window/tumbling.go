package window

import (
	"github.com/weirstream/weir"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/keys"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/task"
)

func aggregate[K, T, A, R any](site task.Caller, name string, in weir.Input[K, T], w Windows, a Aggregator[T, A, R]) weir.KeyedStream[K, Result[K, R]] {
	keyed := keyedOf(site, in)
	records, keyer := keyed.Stream().Port(), keyed.Keyer()
	step := keyed.Stream().Plan().NewStep(site, name)
	step.NeedsTime, step.Node.Keys = true, keyer.Codec.Layout
	if w.check(step); a.add == nil || a.merge == nil {
		step.Problem("is given a nil function")
	}
	table := plan.DeclareState(step, "@windows", w.String(), state.Format[A]{Codec: a.codec, Version: 1})

	shuffle := &task.Shuffle[plan.NoKey, A]{Codec: table.Format.Codec}
	parts := plan.Receive(step, &task.Node{
		Kind: "step", Name: name, Site: site, Keys: step.Node.Keys, Inputs: []*task.Port{records},
		Open: func(t *task.Task) (task.Operator, error) {
			c := &combiner[K, T, A]{
				task: t, at: t.Here(), windows: w, keyer: keyer, add: a.add, sender: shuffle.OpenSender(t), input: t.ProgressOf(records.Node),
			}
			c.reset()
			task.WireOf[task.Batch[T]](t, records).Connect(c.at, c.receive)
			return c.advance, nil
		},
	}, shuffle)

	var out plan.Stream[Result[K, R]]
	step.Add(func(t *task.Task) (task.Operator, error) {
		s := &tumbling[K, T, A, R]{
			task: t, at: t.Here(), windows: w, aggregator: a, keys: keyer.Codec, promised: t.ProgressOf(step.Node),
			open: state.OpenQueue(t.Space, table), out: task.NewEmitter[Result[K, R]](t, out.Port()),
		}
		task.WireOf[task.Keyed[plan.NoKey, A]](t, parts).Connect(s.at, s.receive)
		return s.advance, nil
	})
	out = plan.Output[Result[K, R]](step)
	return weir.KeyedStream[K, Result[K, R]](plan.Placed(out, func(r Result[K, R]) K { return r.Key }))
}

// keyedOf gives a stream that has no keys the same key for every record.
func keyedOf[K, T any](site task.Caller, in weir.Input[K, T]) plan.Keyed[K, T] {
	if keyed, ok := any(in).(weir.KeyedStream[K, T]); ok {
		return plan.Keyed[K, T](keyed)
	}
	return any(plan.AsOne(site, plan.Stream[T](any(in).(weir.Stream[T])))).(plan.Keyed[K, T])
}

// tumbling keeps each open window's accumulator in a queue, at the window's end. The queue is both
// its state and its timers.
type tumbling[K, T, A, R any] struct {
	task       *task.Task
	at         *task.Place
	windows    Windows
	aggregator Aggregator[T, A, R]
	keys       keys.Codec[K]
	promised   *task.Progress
	open       *state.Queue[A]
	out        *task.Emitter[Result[K, R]]
	// closing is the window in hand. It is here so that it need not be allocated.
	closing A
	meta    task.Meta
}

func (s *tumbling[K, T, A, R]) receive(b *task.Keyed[plan.NoKey, A]) error {
	for i := range b.Values {
		s.at.Meta, s.at.Key = &b.Metas[i], b.Routed(i)
		end := s.at.Meta.Time + 1
		if end <= s.promised.Watermark {
			if err := s.task.Reject(s.at.Node, s.at.Meta, deadletter.Late, lateError(end, s.promised.Watermark), &b.Values[i]); err != nil {
				return err
			}
		} else if acc, isNew := s.open.Mut(end, s.at.Key, nil); isNew {
			*acc = b.Values[i]
		} else {
			s.aggregator.merge(acc, &b.Values[i])
		}
	}
	return nil
}

func (s *tumbling[K, T, A, R]) advance(inputs []task.Progress) (task.Progress, error) {
	progress := inputs[0]
	isDue := func() bool { return s.open.Next() <= min(progress.Watermark, instant.End-1) }
	for isDue() && s.task.Spend() {
		var end int64
		end, s.at.Key, s.closing = s.open.Pop()
		s.meta, s.at.Meta = resultMeta(s.at.Node.Salt, s.at.Key, end), &s.meta
		result := Result[K, R]{Start: instant.Time(end - int64(s.windows.size)), End: instant.Time(end), Value: s.aggregator.result(&s.closing)}
		s.keys.Decode(s.at.Key[keys.RouteBytes:], &result.Key)
		s.out.Add(result, &s.meta)
		if err := s.out.Flush(task.BatchRecords); err != nil {
			return progress, err
		}
	}
	if isDue() {
		if progress.Ended {
			progress = *s.promised
		}
		progress.Watermark, progress.Idle = min(progress.Watermark, s.open.Next()-1), false
	}
	return progress, s.out.Flush(1)
}
