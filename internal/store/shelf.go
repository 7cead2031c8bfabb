package store

import (
	"maps"
	"slices"
	"sync"
)

// A MemoryShelf is the disk of a cluster's worker, for tests. The zero value is empty.
type MemoryShelf struct {
	mu     sync.Mutex
	stores map[int]*Memory
}

// Open returns a share's store, which is empty if there was none.
func (s *MemoryShelf) Open(share int) (Store, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stores == nil {
		s.stores = map[int]*Memory{}
	}
	if s.stores[share] == nil {
		s.stores[share] = new(Memory)
	}
	return s.stores[share], nil
}

// Wipe removes a share's store.
func (s *MemoryShelf) Wipe(share int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.stores, share)
	return nil
}

// Shares lists those that have a store.
func (s *MemoryShelf) Shares() []int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.stores))
}
