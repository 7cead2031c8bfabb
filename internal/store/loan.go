package store

import (
	"errors"
	"sync"
)

// ErrNotLent says that a store is not open, or not ready to be read.
var ErrNotLent = errors.New("the state is not open")

// A Loan lets any goroutine read a store for as long as its owner allows. The zero value has none.
type Loan struct {
	mu    sync.RWMutex
	store Store
}

// Lend makes a store the one to read.
func (l *Loan) Lend(s Store) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.store = s
}

// Recall waits for those who are reading, after which the store may be closed.
func (l *Loan) Recall() { l.Lend(nil) }

// Read shows what has been committed to a function, which should be brief.
func (l *Loan) Read(read func(View) error) error {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if l.store == nil {
		return ErrNotLent
	}
	view := l.store.View()
	defer view.Close()
	return read(view)
}
