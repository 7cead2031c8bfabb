package task

import (
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/state"
)

// A Timer belongs to the key in hand, and is identified by Name, At and Clock.
type Timer struct {
	Name  string
	At    int64
	Clock bool
	// EventTime is the time of its outputs. In a timer that is being set, [instant.None] asks for
	// the default.
	EventTime int64
}

// The states in which a step keeps its timers. Users' names cannot start with @.
const (
	EventTimers = "@event-timers"
	ClockTimers = "@clock-timers"
	TimerHolds  = "@timer-holds"
)

// DroppedTimers names the counter of clock timers that were set after the end.
const DroppedTimers = "clock timers dropped at the end"

const maxRearms = 10_000

// A pendingTimer has the envelope of its outputs' parent. Its value counts the timers before it
// that each set the next with no chance of input between.
type pendingTimer = Stamped[int]

var timerFormat = state.Format[pendingTimer]{Codec: StampedCodec[int]{codec.CBOR[int]()}, Trusted: true}

type timers struct {
	step         *Step
	event, clock *state.Queue[pendingTimer]
	// holds has an entry, at its mark, for each timer whose outputs will be behind its own time.
	holds *state.Queue[struct{}]

	firing        *Timer
	current       Timer
	pending       pendingTimer
	name, holdKey []byte
	gathered      []gatheredTimer
}

// OpenTimers lets a step set timers.
func (s *Step) OpenTimers() {
	queue := func(name string) *state.Queue[pendingTimer] {
		return state.OpenQueue(s.Task.Space, StateOf(s.Node, name, timerFormat))
	}
	s.timers = &timers{
		step: s, event: queue(EventTimers), clock: queue(ClockTimers),
		holds: state.OpenQueue(s.Task.Space, StateOf(s.Node, TimerHolds, state.Nothing)),
	}
	due := func(queue *state.Queue[pendingTimer]) Due {
		return Due{Next: queue.Next, Do: func() error { return s.timers.fireDue(queue) }}
	}
	s.OnTime, s.OnClock = append(s.OnTime, due(s.timers.event)), append(s.OnClock, due(s.timers.clock))
}

func (s *Step) timersFor(timer Timer) (*timers, *state.Queue[pendingTimer]) {
	ts := s.timers
	switch {
	case s.Key == nil:
		Abort(Fatal(fmt.Errorf("timer %q belongs to no key: key the step's input with weir.KeyBy", timer.Name)))
	case ts == nil:
		Abort(Fatal(fmt.Errorf("timer %q has no handler: give the function an OnTimer method", timer.Name)))
	}
	if ts.name = append(ts.name[:0], timer.Name...); timer.Clock {
		return ts, ts.clock
	}
	return ts, ts.event
}

// SetTimer sets a timer for the key in hand, in place of any with the same identity.
func (s *Step) SetTimer(timer Timer) {
	ts, queue := s.timersFor(timer)
	input := s.Input()
	if timer.Clock && timer.At <= s.Task.Turn.Now { // it fires wherever the bundle happens to end
		s.Task.Note(s.Node, ByOrder)
	} else if timer.Clock {
		s.Task.Note(s.Node, ByClock)
	}
	if standstill := s.Task.Env.Standstill; !timer.Clock && len(standstill) > 0 && standstill[s.Node.Name] != "" {
		Abort(Fatal(fmt.Errorf("event timer %q would never fire: %s", timer.Name, standstill[s.Node.Name])))
	}
	if timer.Clock && input.Ended {
		s.Task.Count(s.Node, DroppedTimers, 1)
		return
	}
	if o := s.Task.Env.Observer; o != nil {
		o.TimerChanged(s, timer, true)
	}
	if timer.EventTime == instant.None {
		timer.EventTime = ts.defaultEventTime(timer, input)
	}
	next := pendingTimer{Meta: s.Meta.Child(s.Node.Salt^xxh3.HashString(timer.Name)^mix(uint64(timer.At)), 0), Value: ts.rearms(timer, input)}
	if timer.Clock { // its time may differ on a replay, so it is numbered as an output is
		next.Meta = s.Meta.Child(s.Node.Salt, s.Emitted)
		s.Emitted++
	}
	next.Meta.Time, next.Meta.Mark = timer.EventTime, max(timer.EventTime, s.Meta.Mark, s.Promised())

	pending, isNew := queue.Mut(timer.At, s.Key, ts.name)
	if !isNew {
		ts.release(timer, s.Key, &pending.Meta)
	}
	if *pending = next; holds(timer, &next.Meta) {
		ts.holds.Mut(next.Meta.Mark, s.Key, ts.holdName(timer))
	}
}

// defaultEventTime is an event timer's own time, and for a clock timer its setter's. A clock timer
// that another sets catches up with the watermark, or a periodic one would hold time back for ever.
func (ts *timers) defaultEventTime(timer Timer, input Progress) int64 {
	setter := ts.step.Meta.Time
	switch {
	case !timer.Clock:
		return timer.At
	case ts.firing != nil && setter != instant.None:
		return max(setter, min(input.Watermark, instant.Max))
	}
	return setter
}

func (ts *timers) rearms(timer Timer, input Progress) int {
	if ts.firing == nil || timer.Clock != ts.firing.Clock {
		return 0
	}
	if timer.At > ts.firing.At && (timer.Clock || input.Watermark != instant.End) {
		return 0
	}
	if ts.pending.Value >= maxRearms {
		Abort(Fatal(fmt.Errorf("timer %q has set itself again %d times while time stood still or had ended: "+
			"set it for a later time, and not at all once c.Ending() is true", timer.Name, maxRearms)))
	}
	return ts.pending.Value + 1
}

// CancelTimer removes a timer of the key in hand, if it is set.
func (s *Step) CancelTimer(timer Timer) {
	ts, queue := s.timersFor(timer)
	if pending, found := queue.Cancel(timer.At, s.Key, ts.name); found {
		ts.release(timer, s.Key, &pending.Meta)
	}
	if o := s.Task.Env.Observer; o != nil {
		o.TimerChanged(s, timer, false)
	}
}

func holds(timer Timer, meta *Meta) bool {
	return meta.Time != instant.None && (timer.Clock || meta.Mark < timer.At)
}

func (ts *timers) holdName(timer Timer) []byte {
	domain := byte('e')
	if timer.Clock {
		domain = 'c'
	}
	ts.holdKey = append(append(state.AppendTime(ts.holdKey[:0], timer.At), domain), timer.Name...)
	return ts.holdKey
}

func (ts *timers) release(timer Timer, key []byte, meta *Meta) {
	if holds(timer, meta) {
		ts.holds.Cancel(meta.Mark, key, ts.holdName(timer))
	}
}

// hold returns the least mark of the timers whose outputs will be behind their own times.
func (ts *timers) hold() int64 {
	if ts == nil {
		return instant.End
	}
	return ts.holds.Next()
}

func (ts *timers) fireNext(queue *state.Queue[pendingTimer]) error {
	at, key, pending := queue.Pop()
	routed, name := ts.step.Node.Keys.Split(key)
	if string(name) != ts.current.Name {
		ts.current.Name = string(name)
	}
	timer := Timer{Name: ts.current.Name, At: at, Clock: queue == ts.clock, EventTime: pending.Meta.Time}
	ts.release(timer, routed, &pending.Meta)
	return ts.fire(timer, routed, pending)
}

func (ts *timers) fire(timer Timer, routed []byte, pending pendingTimer) error {
	s := ts.step
	ts.current, ts.pending, ts.firing = timer, pending, &ts.current
	s.Hook, s.Key, s.Meta, s.Emitted = "OnTimer", routed, &ts.pending.Meta, 0
	s.Meta.Mark = max(s.Meta.Mark, s.promised.Watermark)
	if s.Task.Skips(s.Meta) {
		ts.firing = nil
		return s.Task.Skip(s.Node, s.Meta, s.Firing())
	}
	if s.Hooks.OnTimers != nil {
		ts.gathered, ts.firing = append(ts.gathered, gatheredTimer{timer, routed, ts.pending}), nil
		return nil
	}
	s.Observe("OnTimer")
	defer func() { ts.firing = nil }()
	if s.Task.Traces(s.Meta) {
		return s.Traced("timer", func() error { return s.Hooks.OnTimer(timer) })
	}
	return s.Hooks.OnTimer(timer)
}

// Fire calls OnTimer for a timer that a test gives, and removes it if it was set.
func (s *Step) Fire(timer Timer, routed []byte, meta Meta) error {
	s.Task.enter(s.Place)
	return s.Bundle(func() error {
		s.Key = routed
		ts, queue := s.timersFor(timer)
		if pending, found := queue.Cancel(timer.At, routed, ts.name); found {
			ts.release(timer, routed, &pending.Meta)
			meta = pending.Meta
		}
		timer.EventTime = meta.Time
		if err := ts.fire(timer, routed, pendingTimer{Meta: meta}); err != nil {
			return err
		}
		return ts.fireGathered()
	})
}

// Firing describes the timer in hand, for a dead letter.
func (s *Step) Firing() any {
	timer := s.timers.current
	return map[string]any{"timer": timer.Name, "at": instant.Time(timer.At), "key": s.Node.Keys.Text(s.Key)}
}
