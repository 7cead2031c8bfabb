package window

import (
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/task"
)

// sessions keeps each key's open sessions in a map sorted by their ends, with a timer at each end.
// They never overlap, so those that some records touch stand together in it.
type sessions[K, T, A, R any] struct {
	*operator[K, T, A, R]
	open *state.Maps[cell[A]]
	ends *state.Queue[struct{}]
	// merged and taken are here so that they need not be allocated.
	merged, taken cell[A]
	sub           [state.TimeBytes]byte
}

func openSessions[K, T, A, R any](o *operator[K, T, A, R]) {
	s := &sessions[K, T, A, R]{operator: o, open: state.OpenMaps(o.Task.Space, o.cells), ends: state.OpenQueue(o.Task.Space, o.closers)}
	o.keep, o.warm = s.keep, func(routes []uint32, _ []task.Meta) { s.open.Warm(routes) }
	s.ends.Ahead = s.open.WarmFirst
	o.closeBy(s.ends.Next, func() {
		var end int64
		end, o.Key, _ = s.ends.Pop()
		s.take(end)
		o.close(&s.taken, end)
	})
	o.openEarlyTimers(s.find)
}

func (s *sessions[K, T, A, R]) find(end int64) *cell[A] {
	return s.open.Mut(s.Key, state.AppendTime(s.sub[:0], end))
}

// take moves a session out of the map.
func (s *sessions[K, T, A, R]) take(end int64) {
	sub := state.AppendTime(s.sub[:0], end)
	s.taken = *s.open.Get(s.Key, sub)
	s.open.Delete(s.Key, sub)
}

func (s *sessions[K, T, A, R]) keep(times extent) {
	end, isInside := times.last+s.cutter.size, false
	s.merged = cell[A]{Start: times.first}
	reach := end
	s.open.Scan(s.Key, state.AppendTime(s.sub[:0], times.first+1), func(sub []byte, session *cell[A]) bool {
		if session.Start >= reach {
			return false
		}
		sessionEnd := state.TimeOf(sub)
		end = max(end, sessionEnd)
		if isInside = session.Start <= times.first && sessionEnd >= reach; !isInside {
			s.mergeIn(sessionEnd)
		}
		return sessionEnd < reach
	})
	if isInside {
		s.fill(s.find(end), end)
		return
	}
	session := s.open.Add(s.Key, state.AppendTime(s.sub[:0], end))
	*session = s.merged
	s.ends.Add(end, s.Key, nil)
	s.fill(session, end)
}

// mergeIn moves a session into the one that is being made.
func (s *sessions[K, T, A, R]) mergeIn(end int64) {
	s.take(end)
	s.ends.Cancel(end, s.Key, nil)
	into, from := &s.merged, &s.taken
	switch s.disarm(from, end); {
	case s.isEmpty(from):
	case s.isEmpty(into):
		into.Acc = from.Acc
	default:
		s.merge(&into.Acc, &from.Acc)
	}
	if into.Since == 0 || from.Since != 0 && from.Since < into.Since {
		into.Since = from.Since
	}
	into.Start, into.Panes, into.Fresh = min(into.Start, from.Start), into.Panes+from.Panes, into.Fresh+from.Fresh
}
