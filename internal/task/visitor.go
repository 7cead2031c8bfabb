package task

import (
	"bytes"
	"cmp"
	"math/bits"
	"slices"
	"time"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/keys"
	"github.com/weirstream/weir/internal/state"
)

// Visits is the state in which a step keeps its visitor's progress.
const Visits = "@visits"

// A Visitable state can list its keys.
type Visitable interface {
	StoredKeys(after []byte, limit int) [][]byte
	Has(routed []byte) bool
}

// A visitor goes through a step's keys a key group at a time. Each group has one entry in a queue,
// at the time when its turn comes, which holds the last key visited in that turn. The turns are
// spread over the period, which paces a pass, and they belong to groups rather than to tasks, so
// they go on exactly after a crash, with any number of tasks.
type visitor struct {
	step   *Step
	period int64
	turns  *state.Queue[[]byte]
	// plannedAt is the clock of the last run, or [instant.End] before the first.
	plannedAt int64
	// page holds the next keys of the group in hand.
	page [][]byte
	// listedIn is the epoch that had last committed when the page was listed.
	listedIn uint32
	meta     Meta
	// lastPass is saved in the checkpoint. awaited is the commit that the last pass must see.
	lastPass *int64
	awaited  uint32
}

// The stages of the last pass.
const (
	passNotBegun = iota
	// passAwaited is stored by the very commit that it waits for.
	passAwaited
	passBegun
)

// lastTurn is the time of every group's turn in the last pass.
const lastTurn = instant.None + 1

var noKeys, _ = keys.For[struct{}]()

// OpenVisitor makes a step call OnVisit with each key that has state, once in each period.
func (s *Step) OpenVisitor(period time.Duration) {
	table := StateOf(s.Node, Visits, state.Format[[]byte]{Codec: codec.Bytes(), Trusted: true})
	table.Keys = noKeys.Layout
	s.visitor = &visitor{step: s, period: int64(period), plannedAt: instant.End, turns: state.OpenQueue(s.Task.Space, table), lastPass: &s.saved.LastPass}
	s.mayGoOn = true
}

// turnAfter returns the next time at which a group's turn comes. Each group has a fixed place in the
// period, and reversing the bits of its number lets the tasks alternate.
func (v *visitor) turnAfter(now int64, group byte) int64 {
	offset := v.period / keys.Groups * int64(bits.Reverse8(group))
	return instant.Floor(now-offset, v.period) + offset + v.period
}

// A turn is a group's entry in the queue.
type turn struct {
	at   int64
	last []byte
}

// replan replaces the turn of each of the task's groups. One that has none is given at [instant.End].
func (v *visitor) replan(change func(group byte, old turn) turn) {
	var old [keys.Groups]*turn
	for v.turns.Next() != instant.End {
		at, group, last := v.turns.Pop()
		old[group[0]] = &turn{at, last}
	}
	t := v.step.Task
	for group := keys.FirstGroup(t.Index, t.Stage.Tasks); group < keys.FirstGroup(t.Index+1, t.Stage.Tasks); group++ {
		next := change(byte(group), *cmp.Or(old[group], &turn{at: instant.End}))
		*v.turns.Add(next.at, []byte{byte(group), 0, 0, 0}, nil) = next.last
	}
	v.page = nil
}

// visitDue visits keys as their turns come, while the input goes on.
func (v *visitor) visitDue() error {
	t := v.step.Task
	now := t.Turn.Now
	if now < v.plannedAt { // the stored turns may be from another period, or a clock that was wrong
		v.replan(func(group byte, old turn) turn {
			if old.at > now {
				old.at = v.turnAfter(now, group)
			}
			return old
		})
	}
	v.plannedAt = now
	err := v.visitUntil(now)
	t.WakeAt(v.turns.Next())
	return err
}

// finish makes the last pass, and reports whether that is done. It starts once the state is all in
// the store, since that is where keys are listed from.
func (v *visitor) finish() (isDone bool, err error) {
	t := v.step.Task
	if *v.lastPass == passNotBegun {
		*v.lastPass, v.awaited = passAwaited, t.Space.Open()
	}
	if *v.lastPass == passAwaited {
		if !t.AwaitCommit(v.awaited) {
			return false, nil
		}
		*v.lastPass = passBegun
		v.replan(func(byte, turn) turn { return turn{at: lastTurn} })
	}
	err = v.visitUntil(lastTurn)
	return v.turns.Next() == instant.End, err
}

func (v *visitor) visitUntil(until int64) error {
	t := v.step.Task
	for v.turns.Next() <= until && t.Spend() {
		// A group with no keys opens no bundle.
		if !v.findKey() {
			continue
		}
		if err := v.step.Bundle(func() error {
			for more := true; more; more = v.turns.Next() <= until && t.Spend() && v.findKey() {
				if err := v.step.Visit(v.page[0], v.turns.Next()); err != nil {
					return err
				}
				at, group, _ := v.turns.Pop()
				*v.turns.Add(at, group, nil), v.page = v.page[0], v.page[1:]
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// findKey puts the next key of the first turn at the start of the page. If the turn has no more, it
// ends the turn and returns false.
func (v *visitor) findKey() bool {
	if committed := v.step.Task.Space.LastCommitted(); v.listedIn != committed {
		v.page, v.listedIn = nil, committed
	}
	at, group, last := v.turns.Pop()
	for after := last; ; {
		if len(v.page) == 0 {
			if v.page = v.list(group[0], after); len(v.page) == 0 {
				break
			}
		}
		if slices.ContainsFunc(v.step.visitable, func(s Visitable) bool { return s.Has(v.page[0]) }) {
			*v.turns.Add(at, group, nil) = last
			return true
		}
		after, v.page = v.page[0], v.page[1:]
	}
	if at != lastTurn { // passes that were missed are not made up for
		v.turns.Add(v.turnAfter(v.step.Task.Turn.Now, group[0]), group, nil)
	}
	return false
}

// list returns the next few keys of a group that are in any of the step's states.
func (v *visitor) list(group byte, after []byte) (page [][]byte) {
	const pageKeys = 256
	if len(after) == 0 {
		after = []byte{group}
	}
	for _, s := range v.step.visitable {
		page = append(page, s.StoredKeys(after, pageKeys)...)
	}
	slices.SortFunc(page, bytes.Compare)
	page = slices.CompactFunc(page, bytes.Equal)
	return page[:min(len(page), pageKeys)] // beyond that, one state's page may have ended before another's
}

// Visit calls OnVisit for a routed key, in the turn at some time.
func (s *Step) Visit(routed []byte, at int64) error {
	meta := &s.visitor.meta
	*meta = Unparented(s.Node.Salt^1, routed, at)
	meta.Time, meta.Mark = instant.None, s.Promised()
	if s.Hook, s.Key, s.Meta, s.Emitted = "OnVisit", routed, meta, 0; s.Task.Skips(meta) {
		return s.Task.Skip(s.Node, meta, s.Visiting())
	}
	s.Observe("OnVisit")
	s.Task.BeginTrace(meta, s.Node, "visit", nil)
	if err := s.Hooks.OnVisit(); err != nil {
		return err
	}
	return s.Flush(BatchRecords)
}

// Visiting describes the visit in hand, for a dead letter.
func (s *Step) Visiting() any { return map[string]any{"visit": s.Node.Keys.Text(s.Key)} }

// VisitNow calls OnVisit for a routed key that a test gives.
func (s *Step) VisitNow(routed []byte) error {
	s.Task.enter(s.Place)
	return s.Bundle(func() error { return s.Visit(routed, s.Task.NextInSequence()) })
}
