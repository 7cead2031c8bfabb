package pebblestore

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weirstream/weir/internal/store"
)

// A Shelf is the folder of a cluster's worker, with a store for each share that it has had.
// Those are copies of the changelog, so their commits do not wait for the disk.
type Shelf struct {
	// Name is the worker's. It stays with the folder.
	Name string

	dir         string
	isTemporary bool
	lock        *pebble.Lock
	cache       *pebble.Cache
}

// OpenShelf makes the folder if need be, and keeps it to itself.
func OpenShelf(dir string, isTemporary bool) (*Shelf, error) {
	lock, err := lockFolder(vfs.Default, dir)
	if err != nil {
		return nil, err
	}
	if err := markFormat(vfs.Default, dir); err != nil {
		return nil, cmp.Or(describe(dir, err), lock.Close())
	}
	path := filepath.Join(dir, "name")
	name, err := os.ReadFile(path)
	if len(name) == 0 && (err == nil || errors.Is(err, fs.ErrNotExist)) {
		name = []byte(rand.Text())
		err = os.WriteFile(path, name, 0o600)
	}
	if err != nil {
		return nil, cmp.Or(describe(dir, err), lock.Close())
	}
	return &Shelf{Name: string(name), dir: dir, isTemporary: isTemporary, lock: lock, cache: pebble.NewCache(128 << 20)}, nil
}

func (s *Shelf) path(share int) string { return filepath.Join(s.dir, strconv.Itoa(share)) }

// Open opens a share's store, which is empty if there was none.
func (s *Shelf) Open(share int) (store.Store, error) {
	opened, err := Open(s.path(share), Options{Temporary: s.isTemporary, shelf: s})
	if err != nil {
		return nil, err
	}
	return opened, nil
}

// Wipe removes a share's store, which must be closed. A crash cannot leave part of it in use.
func (s *Shelf) Wipe(share int) error {
	doomed := s.path(share) + ".wiped"
	err := os.RemoveAll(doomed)
	if err == nil {
		err = os.Rename(s.path(share), doomed)
	}
	if err = cmp.Or(err, os.RemoveAll(doomed)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return describe(s.dir, err)
	}
	return nil
}

// Shares lists those that have a store.
func (s *Shelf) Shares() (shares []int) {
	entries, _ := os.ReadDir(s.dir) // the list is only a hint to the balancer
	for _, entry := range entries {
		if share, err := strconv.Atoi(entry.Name()); err == nil {
			shares = append(shares, share)
		}
	}
	return shares
}

// Close lets go of the folder. Every store must have been closed.
func (s *Shelf) Close() error {
	s.cache.Unref()
	return s.lock.Close()
}
