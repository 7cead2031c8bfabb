package state

import "github.com/weirstream/weir/internal/instant"

// An expiry removes the values of a table when their TTL has passed. Each value has one timer.
type expiry[V any] struct {
	table  *table[V]
	timers *Queue[struct{}]
	owner  expiring
}

// An expiring state lets its expiry reach a value by its whole key.
type expiring interface {
	lookup(key []byte) Slot
	expire(key []byte)
}

type expirer interface {
	step() string
	next() int64
	expireNext()
}

// openExpiry returns nil if the table has no TTL.
func openExpiry[V any](t *table[V], owner expiring) *expiry[V] {
	if t.Format.TTL == 0 {
		return nil
	}
	e := &expiry[V]{t, openQueue(t.space, Table[struct{}]{Name: t.Name, Keys: t.Keys, Format: Nothing}, Expiries), owner}
	t.space.expirers = append(t.space.expirers, e)
	return e
}

// renew starts the TTL of a value that is about to be written.
func (e *expiry[V]) renew(slot Slot) {
	t := e.table
	l := t.lease(slot)
	l.expires = instant.Add(t.space.Now, t.Format.TTL)
	if t.isLive(slot) && l.armed != 0 {
		if l.armed <= l.expires {
			return
		}
		e.cancel(slot) // the TTL has been made shorter
	}
	e.arm(slot, l)
}

func (e *expiry[V]) arm(slot Slot, l *lease) {
	l.armed = min(l.expires, instant.Max)
	routed, rest := e.table.Keys.Split(e.table.Key(slot))
	e.timers.Mut(l.armed, routed, rest)
}

func (e *expiry[V]) cancel(slot Slot) {
	if e != nil {
		routed, rest := e.table.Keys.Split(e.table.Key(slot))
		e.timers.Cancel(e.table.lease(slot).armed, routed, rest)
	}
}

func (e *expiry[V]) step() string { return e.table.Name.Step }
func (e *expiry[V]) next() int64  { return e.timers.Next() }

func (e *expiry[V]) expireNext() {
	t := e.table
	at, key, _ := e.timers.Pop()
	slot := e.owner.lookup(key)
	if !t.isLive(slot) || t.lease(slot).armed != at {
		return // the timer is from before a run that had no TTL
	}
	if l := t.lease(slot); l.expires > t.space.Now {
		e.arm(slot, l)
		t.write(slot)
	} else {
		e.owner.expire(key)
	}
}

// NextExpiry returns when a value may next expire, or [instant.End].
func (s *Space) NextExpiry() int64 {
	next := instant.End
	for _, e := range s.expirers {
		next = min(next, e.next())
	}
	return next
}

// Expire handles up to limit values whose time has come, and returns how many.
// Unless it is nil, before is told the step of each.
func (s *Space) Expire(limit int, before func(step string)) (n int) {
	for _, e := range s.expirers {
		for ; n < limit && e.next() <= s.Now; n++ {
			if before != nil {
				before(e.step())
			}
			e.expireNext()
		}
	}
	return n
}
