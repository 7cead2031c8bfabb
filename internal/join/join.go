// Package join matches the records of two keyed streams that are close in event time.
//
// Each side keeps its records in a map sorted by time. A record that arrives is paired with those
// of the other side that it matches, so each pair is made once, by whichever came second.
package join

import (
	"encoding/binary"
	"time"

	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/span"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/task"
)

// Longest bounds an interval, so that adding it to any event time cannot overflow.
const Longest = 10 * 365 * 24 * time.Hour

// A Join pairs left and right where left's time + From <= right's time < left's time + To.
type Join[K, L, R, O any] struct {
	From, To int64
	// IsLeft says that a left record with no match has an output too.
	IsLeft bool
	Func   func(left L, right R, found bool) O
	Left   Side[L]
	Right  Side[R]
	Out    *task.Port
}

// A Side is one input of a join.
type Side[T any] struct {
	In      *task.Port
	Late    func() *task.Port
	Records state.Table[task.Stamped[T]]
	Timers  state.Table[struct{}]
}

// A side holds the records that may still be matched.
type side[T any] struct {
	base    *task.Base
	gate    *task.Gate[T]
	records *state.Maps[task.Stamped[T]]
	// Records are dropped a slice of time at once. Each slice of each key has a timer, which is due
	// life after the slice's last nanosecond.
	timers      *state.Queue[struct{}]
	slice, life int64
	sub         []byte
}

// matched is kept in the mark of a stored left record, which has no other use.
const matched = instant.End

func openSide[T any](b *task.Base, def Side[T], slice, life int64, dropping func(*task.Stamped[T])) *side[T] {
	s := &side[T]{
		base: b, gate: task.OpenGate[T](b, def.Late()), slice: slice, life: life,
		records: state.OpenMaps(b.Task.Space, def.Records), timers: state.OpenQueue(b.Task.Space, def.Timers),
	}
	s.timers.Ahead = s.records.WarmFirst
	b.OnTime = append(b.OnTime, task.Due{Next: s.timers.Next, Do: func() error {
		at, routed, _ := s.timers.Pop()
		b.Key = routed
		return s.within(routed, at-life-slice+1, at-life+1, func(sub []byte, record *task.Stamped[T]) error {
			dropping(record)
			s.records.Delete(routed, sub)
			return nil
		})
	}})
	return s
}

// within visits a key's records whose times are in [from, to).
func (s *side[T]) within(routed []byte, from, to int64, visit func(sub []byte, record *task.Stamped[T]) error) (err error) {
	var start [state.TimeBytes]byte
	s.records.Scan(routed, state.AppendTime(start[:0], from), func(sub []byte, record *task.Stamped[T]) bool {
		if state.TimeOf(sub) >= to {
			return false
		}
		if err = visit(sub, record); err == nil {
			err = s.base.Flush(task.BatchRecords)
		}
		return err == nil
	})
	return err
}

// receive calls match with each record that is in time, and then keeps it.
func receive[K, T any](s *side[T], in *task.Port, match func(routed []byte, record *task.Stamped[T]) error) {
	var record task.Stamped[T]
	task.WireOf[task.Keyed[K, T]](s.base.Task, in).Connect(s.base.Place, func(b *task.Keyed[K, T]) error {
		s.gate.Start()
		for i := range b.Values {
			routed, meta := b.Routed(i), &b.Metas[i]
			s.base.Key, s.base.Meta = routed, meta
			inTime, err := s.gate.Admit(&b.Values[i], meta, instant.Add(meta.Time, 1))
			if inTime {
				record = task.Stamped[T]{Meta: *meta, Value: b.Values[i]}
				record.Meta.Mark = meta.Time
				err = match(routed, &record)
				s.keep(routed, &record)
			}
			if err != nil {
				return err
			}
		}
		return s.base.Flush(1)
	})
}

func (s *side[T]) keep(routed []byte, record *task.Stamped[T]) {
	at := record.Meta.Time
	s.sub = task.AppendOrigin(state.AppendTime(s.sub[:0], at), &record.Meta)
	*s.records.Add(routed, s.sub) = *record
	s.timers.Mut(instant.Floor(at, s.slice)+s.slice-1+s.life, routed, nil)
}

// tracePair lets a pair go on in its left record's trace, with a link to the right's. If only the
// right's is sampled, that gets the span, and ends there.
func tracePair(b *task.Base, pair, right *task.Meta) {
	switch t := b.Task; {
	case t.Traces(pair):
		t.Begin(pair, b.Node, "join").Links = []span.Ref{t.Env.TraceOf(right).Ref}
	case t.Traces(right):
		t.Begin(new(right.Child(pair.Lineage, 0)), b.Node, "join").Links = []span.Ref{t.Env.TraceOf(pair).Ref}
	}
}

// Open makes the join's operator.
func (j *Join[K, L, R, O]) Open(t *task.Task) (task.Operator, error) {
	b := task.OpenBase(t)
	out := task.AddOutput[O](b, j.Out)
	pair := func(l *task.Stamped[L], r *task.Stamped[R]) {
		// The pair's ID must not show which came first.
		digest := r.Meta.Digest()
		meta := l.Meta.Child(b.Node.Salt^binary.BigEndian.Uint64(digest[:]), 0)
		meta.Time = max(l.Meta.Time, r.Meta.Time)
		meta.Mark = meta.Time
		tracePair(b, &meta, &r.Meta)
		out.Add(j.Func(l.Value, r.Value, true), &meta)
	}
	// A left record whose fate is an output must not wait for its slice.
	slice := min(j.To-j.From, int64(Longest)/10)
	leftSlice, unmatched := slice, func(*task.Stamped[L]) {}
	if j.IsLeft {
		leftSlice, unmatched = 1, func(l *task.Stamped[L]) {
			if b.Meta = &l.Meta; l.Meta.Mark != matched {
				var none R
				meta := l.Meta.Child(b.Node.Salt, 0)
				if t.Traces(&meta) {
					t.Begin(&meta, b.Node, "join")
				}
				out.Add(j.Func(l.Value, none, false), &meta)
			}
		}
	}
	// The first watermark at which no record that is in time can match one at t is t+life.
	left, right := openSide(b, j.Left, leftSlice, j.To, unmatched), openSide(b, j.Right, slice, 1-j.From, func(*task.Stamped[R]) {})

	receive[K](left, j.Left.In, func(routed []byte, l *task.Stamped[L]) error {
		return right.within(routed, l.Meta.Time+j.From, l.Meta.Time+j.To, func(_ []byte, r *task.Stamped[R]) error {
			l.Meta.Mark = matched
			pair(l, r)
			return nil
		})
	})
	receive[K](right, j.Right.In, func(routed []byte, r *task.Stamped[R]) error {
		return left.within(routed, r.Meta.Time-j.To+1, r.Meta.Time-j.From+1, func(sub []byte, l *task.Stamped[L]) error {
			if pair(l, r); j.IsLeft && l.Meta.Mark != matched {
				left.records.Mut(routed, sub).Meta.Mark = matched
			}
			return nil
		})
	})
	return func([]task.Progress) (task.Progress, error) {
		input := b.Input()
		if err := b.DoDue(input); err != nil {
			return input, err
		}
		hold := instant.End
		if j.IsLeft {
			hold = instant.Add(left.timers.Next(), time.Duration(-j.To))
		}
		return b.Promise(input, hold), b.Flush(1)
	}, nil
}
