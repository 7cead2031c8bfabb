package store

import (
	"bytes"
	"sync"

	"github.com/tidwall/btree"
)

// Memory is a store for tests. It keeps its contents when closed, as a disk would.
// The zero value is empty.
type Memory struct {
	mu      sync.RWMutex
	entries btree.Map[string, []byte]
}

// View implements [Store].
func (m *Memory) View() View { return memoryView{m} }

// Commit implements [Store].
func (m *Memory) Commit(changes []*Changes) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, list := range changes {
		for i := range list.Len() {
			if key, value, isDelete := list.At(i); isDelete {
				m.entries.Delete(string(key))
			} else {
				m.entries.Set(string(key), bytes.Clone(value))
			}
		}
	}
	return nil
}

// Close implements [Store].
func (*Memory) Close() error { return nil }

type memoryView struct{ *Memory }

func (v memoryView) Get(key []byte) ([]byte, bool, error) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	value, found := v.entries.Get(string(key))
	return value, found, nil
}

func (v memoryView) Scan(from, to []byte, visit func(key, value []byte) bool) error {
	v.mu.RLock()
	defer v.mu.RUnlock()
	v.entries.Ascend(string(from), func(key string, value []byte) bool {
		return key < string(to) && visit([]byte(key), value)
	})
	return nil
}

func (memoryView) Close() {}
