package weir

import (
	"fmt"
	"time"

	"github.com/weirstream/weir/internal/join"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/task"
)

// An Interval says how far apart in event time two records may be and still match. It holds when
//
//	left's time + From <= right's time < left's time + To
//
// so Interval{To: time.Minute} is the minute that starts with the left record. Either may be negative.
type Interval struct{ From, To time.Duration }

// JoinWithin adds a step that gives join of each pair of records, one from each side, that have the
// same key and match in time. A pair's event time is the later of the two.
//
// A record is late if its time is before its mark. Others wait in state until the watermark shows
// that no more can match them.
func JoinWithin[K, L, R, O any](name string, left KeyedStream[K, L], right KeyedStream[K, R], within Interval, join func(L, R) O) Stream[O] {
	if join == nil {
		return joinStreams[K, L, R, O](task.Calling(), name, left, right, within, false, nil)
	}
	return joinStreams(task.Calling(), name, left, right, within, false, func(l L, r R, _ bool) O { return join(l, r) })
}

// LeftJoinWithin is [JoinWithin], except that a left record which nothing has matched by then is
// joined to a zero one, with found false, at its own event time.
func LeftJoinWithin[K, L, R, O any](
	name string, left KeyedStream[K, L], right KeyedStream[K, R], within Interval, join func(left L, right R, found bool) O,
) Stream[O] {
	return joinStreams(task.Calling(), name, left, right, within, true, join)
}

func joinStreams[K, L, R, O any](
	site task.Caller, name string, left KeyedStream[K, L], right KeyedStream[K, R], within Interval, isLeft bool, f func(L, R, bool) O,
) Stream[O] {
	step := left.records().Plan().NewStep(site, name)
	if f == nil {
		step.Problem("is given a nil function")
	}
	if within.From >= within.To || within.From < -join.Longest || within.To > join.Longest {
		step.Problem("joins within %+v: From must be less than To, and both within ten years", within)
	}
	// What waits in state is released by timers that were set for this interval.
	kind := fmt.Sprintf("a side of a join from %v to %v, keeping unmatched records: %v", within.From, within.To, isLeft)
	j := &join.Join[K, L, R, O]{
		From: int64(within.From), To: int64(within.To), IsLeft: isLeft, Func: f,
		Left: joinSide(step, "left", kind, left), Right: joinSide(step, "right", kind, right),
	}
	step.Add(j.Open)
	out := plan.Output[O](step)
	j.Out = out.Port()
	return Stream[O](out)
}

func joinSide[K, T any](step *plan.Step, name, kind string, in KeyedStream[K, T]) join.Side[T] {
	keyed := plan.Keyed[K, T](in)
	side := join.Side[T]{In: keyed.Feed(step, false), Late: plan.AddGate(step, step.Node, in.records())}
	side.Records = plan.DeclareStamped(step, "@"+name, kind, keyed.OwnCodec())
	side.Timers = plan.DeclareState(step, "@"+name+"-timers", "timers", state.Nothing)
	return side
}
