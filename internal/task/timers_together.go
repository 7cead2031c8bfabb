package task

import "github.com/weirstream/weir/internal/state"

// A gatheredTimer has left its queue, and waits for OnTimers.
type gatheredTimer struct {
	timer   Timer
	routed  []byte
	pending pendingTimer
}

// fireDue fires the next timer of a queue. For OnTimers it takes those that are due after it too, until
// a key repeats: that key's first timer may set or cancel one that comes before its second.
func (ts *timers) fireDue(queue *state.Queue[pendingTimer]) error {
	s := ts.step
	if s.Hooks.OnTimers == nil {
		return ts.fireNext(queue)
	}
	work, keys := s.due(s.Input()), map[string]bool{}
	nextIsOfNewKey := func() bool {
		routed, _ := s.Node.Keys.Split(queue.Peek())
		return !keys[string(routed)]
	}
	for more := true; more; more = len(keys) < BatchRecords && s.due(s.Input()) == work && nextIsOfNewKey() && s.Task.Spend() {
		if err := ts.fireNext(queue); err != nil {
			return err
		}
		keys[string(s.Key)] = true
	}
	return ts.fireGathered()
}

func (ts *timers) fireGathered() error {
	if len(ts.gathered) == 0 {
		return nil
	}
	s := ts.step
	s.Hook = "OnTimers"
	first := s.Task.Spans()
	for i := range ts.gathered {
		if meta := &ts.gathered[i].pending.Meta; s.Task.Traces(meta) {
			s.Task.Begin(meta, s.Node, "timer")
		}
	}
	err := s.Task.lasting(first, func() error { return s.Hooks.OnTimers(len(ts.gathered)) })
	ts.gathered, ts.firing = ts.gathered[:0], nil
	return err
}

// TakeTimer puts in hand one of the timers that OnTimers is called for.
func (s *Step) TakeTimer(i int) Timer {
	ts := s.timers
	g := &ts.gathered[i]
	ts.current, ts.pending, ts.firing = g.timer, g.pending, &ts.current
	s.Key, s.Meta = g.routed, &ts.pending.Meta
	return g.timer
}
