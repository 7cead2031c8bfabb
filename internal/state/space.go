// Package state keeps a task's keyed state and timers: decoded in a write-back cache with a memory
// budget, over a view of the store.
//
// Everything is built on one flat hash table. An entry that changes is dirty until the epoch is
// sealed, when it is encoded once, and pinned until that epoch has committed. Only then may it be
// evicted, so a miss can always be answered from the store.
//
// Reads cannot return errors, because user code calls them in the middle of an expression.
// A read that fails panics with an [*Error], which the task recovers.
package state

import (
	"fmt"

	"github.com/weirstream/weir/internal/keys"
	"github.com/weirstream/weir/internal/store"
)

// A Space is all the state of one task.
type Space struct {
	// Now is the task's clock, in Unix nanoseconds. A write lives for its TTL from then.
	Now int64
	// Strict passes each sealed value through its codec, and fails if it comes back changed.
	Strict bool
	// IsAlone says that the stage's other tasks have other stores.
	IsAlone bool

	view        store.View
	task, tasks int
	caches      []cache
	expirers    []expirer
	// Epochs are counted from 1 within a space's life.
	sealed, committed uint32
	failed            *Error
	storeKey          []byte
	isIndirect        bool
	// budget is that of the last trim.
	budget int64
}

// A cache is a table as its space sees it.
type cache interface {
	seal(changes *store.Changes)
	onCommit()
	recycle()
	bytes() (all, dirty int64)
	evict(fraction float64)
	spare() int64
	shrink()
}

// NewSpace returns the state of one of a stage's tasks.
func NewSpace(view store.View, task, tasks int) *Space {
	return &Space{view: view, task: task, tasks: tasks}
}

// An Error is a failure to read or write state.
type Error struct {
	Name Name
	// Key is the routed key whose value is at fault. It is nil if the store is.
	Key     []byte
	KeyText string
	Err     error
}

func (e *Error) Error() string { return fmt.Sprintf("state %q: %v", e.Name.State, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

func (s *Space) fail(err *Error) {
	s.failed = err
	panic(err)
}

// Err returns the failure that the space has had, if any. User code may have recovered the panic.
func (s *Space) Err() *Error { return s.failed }

// Seal encodes all that changed since the last seal. The last sealed epoch must have committed.
func (s *Space) Seal(changes *store.Changes) {
	s.sealed++
	for _, c := range s.caches {
		c.seal(changes)
	}
}

// Committed unpins the sealed epoch. The space takes the view, which must show that epoch.
func (s *Space) Committed(view store.View) {
	s.view.Close()
	s.view, s.committed = view, s.sealed
	for _, c := range s.caches {
		c.onCommit()
	}
	s.Recycle()
}

// Open returns the number of the open epoch.
func (s *Space) Open() uint32 { return s.sealed + 1 }

// LastCommitted returns the number of the last epoch that has committed.
func (s *Space) LastCommitted() uint32 { return s.committed }

// Recycle lets the memory of cleared values be used again. No pointer to a value may be held.
func (s *Space) Recycle() {
	for _, c := range s.caches {
		c.recycle()
	}
}

// Bytes estimates the memory of the cache, and of the part that changed since the last seal.
func (s *Space) Bytes() (all, dirty int64) {
	for _, c := range s.caches {
		a, d := c.bytes()
		all, dirty = all+a, dirty+d
	}
	return all, dirty
}

// IsIndirect reports whether any state has values whose size can vary.
func (s *Space) IsIndirect() bool { return s.isIndirect }

// Trim evicts until the cache is well inside the budget, and reports whether it now fits.
// If not, too much is pinned, and only a commit will help.
func (s *Space) Trim(budget int64) bool {
	all, _ := s.Bytes()
	if all <= budget {
		return true
	}
	s.budget = budget
	fraction := 1 - 0.9*float64(budget)/float64(all)
	for _, c := range s.caches {
		c.evict(fraction)
	}
	s.Recycle()
	all, _ = s.Bytes()
	return all <= budget
}

// Close releases the view.
func (s *Space) Close() { s.view.Close() }

func (s *Space) owns(route keys.Route) bool { return route.Task(s.tasks) == s.task }

// bounds returns the range of the store in which a table holds this task's routed keys.
func (s *Space) bounds(table store.Prefix) (from, to []byte) {
	from = table.Key(nil, []byte{byte(keys.FirstGroup(s.task, s.tasks))})
	if next := keys.FirstGroup(s.task+1, s.tasks); next < keys.Groups {
		return from, table.Key(nil, []byte{byte(next)})
	}
	_, to = table.Bounds()
	return from, to
}

func (s *Space) scan(name Name, from, to []byte, visit func(key, value []byte) bool) {
	err := s.view.Scan(from, to, func(key, value []byte) bool { return visit(key[store.PrefixBytes:], value) })
	if err != nil {
		s.fail(&Error{Name: name, Err: err})
	}
}
