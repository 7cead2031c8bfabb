// Package store is the seam between the engine and the ordered key-value store that holds its
// committed epochs.
package store

import "encoding/binary"

// A Store holds what has been committed.
type Store interface {
	// View returns a reader that sees at least every commit that has returned.
	View() View
	// Commit applies all the changes, durably, or none. No key is in them twice. After an error
	// either may have happened, and the store must be opened again to find out.
	Commit(changes []*Changes) error
	Close() error
}

// A View reads a store. It belongs to one goroutine at a time, and may be used during a commit.
type View interface {
	// Get returns the value of a key. The bytes are good until the view's next call.
	Get(key []byte) (value []byte, found bool, err error)
	// Scan visits the keys in [from, to) in order, until visit returns false. The bytes are good
	// during the visit, which must not use the view.
	Scan(from, to []byte, visit func(key, value []byte) bool) error
	Close()
}

// A Prefix is the first four bytes of a key, and says which table the key is in.
type Prefix uint32

// PrefixBytes is the length of an encoded Prefix.
const PrefixBytes = 4

// The runtime's own tables. Those of state and timers lie between FirstState and LastState.
const (
	Manifest Prefix = iota
	Catalog
	Positions
	// Outbox is special: a commit that changes it names every key that it has, so a store may drop
	// the old ones wholesale.
	Outbox
	// Changelog says how much of its changelog a cluster's store holds, and is not in that itself.
	Changelog
	// LoggedOutbox is the outbox of a cluster's share. A restore brings it back key by key.
	LoggedOutbox

	FirstState Prefix = 1 << 8
	LastState  Prefix = 1<<32 - 2
)

// Key appends the prefix and then rest to dst.
func (p Prefix) Key(dst, rest []byte) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(p)), rest...)
}

// PrefixOf returns the table that a key is in.
func PrefixOf(key []byte) Prefix { return Prefix(binary.BigEndian.Uint32(key)) }

// Bounds returns the range of all the table's keys.
func (p Prefix) Bounds() (from, to []byte) {
	return p.Key(nil, nil), (p + 1).Key(nil, nil)
}

// IsEmpty reports whether the table has no keys.
func IsEmpty(v View, p Prefix) (bool, error) {
	empty := true
	from, to := p.Bounds()
	err := v.Scan(from, to, func(_, _ []byte) bool {
		empty = false
		return false
	})
	return empty, err
}
