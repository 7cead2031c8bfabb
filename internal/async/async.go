// Package async is the step that calls other systems without waiting for them.
//
// A record stays in state from its arrival until its output is emitted, so an epoch can commit with
// calls in flight, and after a crash they are made again. A bounded window of the oldest records is
// at work, and the rest wait in a backlog, which makes the runtime stop reading.
package async

import (
	"math"

	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/keys"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/task"
)

// A Step asks a question of type Q for each record of type T, gets an answer of type A, and makes
// an output of type O.
type Step[K, T, Q, A, O any] struct {
	Ask func(key K, record T) Q
	// Connect returns what makes a call. It runs in the task, and the result outside.
	Connect func(t *task.Task) Caller[Q, A]
	Join    func(record T, answer A) O
	// Fallback may be nil.
	Fallback func(record T, why error) O

	// InTurn allows each key one call at a time. Otherwise only the outputs keep their order.
	InTurn bool
	// Shares says that the question is the key, so that one answer serves all its waiting records.
	Shares bool

	Keys            keys.Codec[K]
	In, Out         *task.Port
	Backlog, Window state.Table[task.Stamped[T]]
	Holds           state.Table[struct{}]
	// Cache is used if Shares is set and the settings have a TTL.
	Cache state.Table[A]
}

// A pending record is one in the window.
type pending[T, A any] struct {
	task.Stamped[T]
	number int64
	lane   *lane[T, A]

	failures int
	// alone says that it must have a call to itself, to show whether it spoilt a batch.
	alone bool
	// isStuck says that its attempts are used up, and it is being tried again all the same.
	isStuck bool
	// at is when it became ready for a call, or will be again after a failure.
	at     int64
	isDone bool
	answer A
	err    error
	// traced is nil unless the record is sampled and has had a call.
	traced *tracedCall
}

// A lane is the pending records of one key, in order.
type lane[T, A any] struct {
	routed  []byte
	records []*pending[T, A]
}

type operator[K, T, Q, A, O any] struct {
	*task.Base
	*Step[K, T, Q, A, O]
	settings Settings
	limits   *task.Limits
	caller   Caller[Q, A]
	out      *task.Emitter[O]

	// Both queues are by the number of each record's arrival. holds has each record at its mark.
	backlog, window *state.Queue[task.Stamped[T]]
	holds           *state.Queue[struct{}]
	cache           *state.Values[A]

	lanes map[string]*lane[T, A]
	// room is for more records in the window, and roomToAsk for more that have no answer yet.
	room, roomToAsk int
	// ready is waiting for a call, resting for its backoff, and finished has lanes that can emit.
	ready, resting []*pending[T, A]
	finished       []*lane[T, A]
	// requested counts the calls that have been asked for and are not done.
	requested int
	// trouble is the latest failure of the stuck records.
	trouble error
	stuck   int
	// loadedAt, unless 0, is where the input's loaded marker stands among the records' numbers.
	loadedAt int64
}

// Open makes the step's operator.
func (s *Step[K, T, Q, A, O]) Open(t *task.Task, settings Settings) task.Operator {
	b := task.OpenBase(t)
	o := &operator[K, T, Q, A, O]{
		Base: b, Step: s, settings: settings, out: task.AddOutput[O](b, s.Out), lanes: map[string]*lane[T, A]{},
		limits:  &task.Limits{Step: b.Node.Name, Concurrency: settings.Concurrency, Rate: settings.Rate},
		backlog: state.OpenQueue(t.Space, s.Backlog), window: state.OpenQueue(t.Space, s.Window), holds: state.OpenQueue(t.Space, s.Holds),
	}
	// Several rounds of calls are ready, so that none waits for the task. Many more may be answered and
	// wait behind a slow one, which would otherwise idle the rest.
	round := int64(settings.Concurrency) * int64(settings.Batch)
	o.roomToAsk = int(min(max(8*round, 256), math.MaxInt32))
	o.room = max(o.roomToAsk, int(min(64*round, 1<<16)))
	if s.Shares && settings.Cache > 0 {
		cache := s.Cache
		cache.Format.TTL = settings.Cache
		o.cache = state.OpenValues(t.Space, cache)
	}
	// What was at work goes back to the backlog, where its numbers put it first.
	for o.window.Next() != instant.End {
		number, routed, record := o.window.Pop()
		*o.backlog.Add(number, routed, nil) = record
	}
	task.WireOf[task.Keyed[K, T]](t, s.In).Connect(b.Place, o.receive)
	return o.advance
}

func (o *operator[K, T, Q, A, O]) receive(b *task.Keyed[K, T]) error {
	var name [state.TimeBytes]byte
	floor := o.Input().Watermark
	for i := range b.Values {
		number, record := o.Task.NextInSequence(), task.Stamped[T]{Meta: b.Metas[i], Value: b.Values[i]}
		record.Meta.Mark = max(record.Meta.Mark, floor)
		*o.backlog.Add(number, b.Routed(i), nil) = record
		o.holds.Add(record.Meta.Mark, b.Routed(i), state.AppendTime(name[:0], number))
	}
	return nil
}

func (o *operator[K, T, Q, A, O]) advance([]task.Progress) (task.Progress, error) {
	t := o.Task
	for o.admit(); len(o.finished) > 0 && t.Spend(); o.admit() {
		if err := o.emitNext(); err != nil {
			return task.Progress{}, err
		}
	}
	o.startCalls()
	progress := o.Input()
	if progress.Loaded && o.loadedAt == 0 {
		o.loadedAt = t.NextInSequence()
	}
	if len(o.lanes) > 0 {
		if t.Busy(o.trouble); o.backlog.Next() != instant.End {
			t.Fill()
		}
		// Short of the end of time, too, or what follows would begin to close.
		progress = task.Progress{Watermark: min(progress.Watermark, o.holds.Next(), instant.Max)}
		if o.Input().Ended {
			progress.Watermark = o.Promised()
		}
		// A table that waited for a moment with no calls might wait for ever.
		progress.Loaded = o.loadedAt != 0 && o.window.Next() > o.loadedAt
	}
	return progress, o.Flush(1)
}

func (o *operator[K, T, Q, A, O]) hasRoom() bool { return o.room > 0 && o.roomToAsk > 0 }

// admit moves records from the backlog into the window while it has room.
func (o *operator[K, T, Q, A, O]) admit() {
	for o.hasRoom() && o.backlog.Next() != instant.End {
		o.room, o.roomToAsk = o.room-1, o.roomToAsk-1
		number, routed, record := o.backlog.Pop()
		*o.window.Add(number, routed, nil) = record
		l := o.lanes[string(routed)]
		if l == nil {
			l = &lane[T, A]{routed: append([]byte(nil), routed...)}
			o.lanes[string(routed)] = l
		}
		p := &pending[T, A]{Stamped: record, number: number, lane: l}
		if l.records = append(l.records, p); len(l.records) == 1 || !o.InTurn {
			o.begin(p)
		}
	}
}

// begin makes a record ready for its call, unless it needs none.
func (o *operator[K, T, Q, A, O]) begin(p *pending[T, A]) {
	if o.Task.Skips(&p.Meta) {
		o.finish(p)
		return
	}
	if o.cache != nil {
		if cached := o.cache.Get(p.lane.routed); cached != nil {
			p.answer = *cached
			o.finish(p)
			return
		}
	}
	p.at, o.ready = o.Task.Turn.Now, append(o.ready, p)
}

func (o *operator[K, T, Q, A, O]) finish(p *pending[T, A]) {
	if o.roomToAsk++; p.isStuck {
		if o.stuck--; o.stuck == 0 {
			o.trouble = nil
		}
	}
	if p.isDone = true; p.lane.records[0] == p {
		o.finished = append(o.finished, p.lane)
	}
}

// takeInHand makes a record the one to blame. The key is named only if it is the user's.
func (o *operator[K, T, Q, A, O]) takeInHand(p *pending[T, A]) {
	if o.Meta, o.Key = &p.Meta, nil; o.InTurn {
		o.Key = p.lane.routed
	}
}

// emitNext gives the output of the first record of a lane.
func (o *operator[K, T, Q, A, O]) emitNext() error {
	l := o.finished[0]
	p := l.records[0]
	o.finished, l.records, o.room = o.finished[1:], l.records[1:], o.room+1
	var name [state.TimeBytes]byte
	o.window.Cancel(p.number, l.routed, nil)
	o.holds.Cancel(p.Meta.Mark, l.routed, state.AppendTime(name[:0], p.number))
	switch {
	case len(l.records) == 0:
		delete(o.lanes, string(l.routed))
	case l.records[0].isDone:
		o.finished = append(o.finished, l)
	case o.InTurn:
		o.begin(l.records[0])
	}

	if o.takeInHand(p); o.Task.Traces(&p.Meta) {
		o.addSpan(p)
	}
	switch {
	case o.Task.Skips(&p.Meta):
		return o.Task.Skip(o.Node, &p.Meta, &p.Value)
	case p.err == nil:
		o.out.AddChild(o.Join(p.Value, p.answer), &p.Meta, o.Node.Salt, 0)
	case o.settings.OnFailure == Fallback:
		o.out.AddChild(o.Fallback(p.Value, p.err), &p.Meta, o.Node.Salt, 0)
	default:
		return o.Task.Reject(o.Node, &p.Meta, deadletter.CallFailed, p.err, &p.Value)
	}
	return o.Flush(task.BatchRecords)
}
