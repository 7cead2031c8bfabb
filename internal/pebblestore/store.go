// Package pebblestore keeps committed epochs on disk, in Pebble.
package pebblestore

import (
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weirstream/weir/internal/store"
)

// Options say how a store is kept.
type Options struct {
	// Temporary says that the store will not be opened again, so that nothing need be synced.
	Temporary bool
	// ReadOnly opens a store that exists, and changes nothing in it.
	ReadOnly bool
	// FS is the file system. The default is the real one.
	FS vfs.FS
	// IngestBytes is the size from which a commit is written as tables. The default suits a disk.
	IngestBytes int

	// shelf is that of a store which is only a copy of what is durable elsewhere.
	shelf *Shelf
}

// A Store is a [store.Store] in a folder, which it keeps to itself.
//
// Pebble treats a failed write to its log or manifest as the end of the process, and retries a
// failed flush for ever. A library can do neither. So the first such failure breaks the store: the
// goroutine that met it is parked, as if the machine had stopped there, and every commit from then
// on returns the cause. A broken store keeps its lock, as nothing can make Pebble let go of its files.
type Store struct {
	db      *pebble.DB
	dir     string
	config  Options
	options *pebble.Options
	lock    *pebble.Lock
	// commits is the number of the last commit, in the chain that [Store.link] keeps.
	commits uint64

	breakOnce sync.Once
	broken    chan struct{}
	cause     error
}

// ErrLocked says that another run has the folder.
var ErrLocked = errors.New("is in use by another run")

// Open opens the store in a folder, and makes both if need be.
func Open(dir string, config Options) (*Store, error) {
	if config.FS == nil {
		config.FS = vfs.Default
	}
	if config.Temporary {
		config.FS = unsyncedFS{config.FS}
	}
	if config.IngestBytes == 0 {
		config.IngestBytes = 2 << 20
	}
	s := &Store{dir: dir, config: config, broken: make(chan struct{})}
	var err error
	if s.lock, err = lockFolder(config.FS, dir); err != nil {
		return nil, err
	}
	s.options = s.pebbleOptions()
	err = s.guard(func() (err error) {
		if !config.ReadOnly {
			if err := markFormat(config.FS, dir); err != nil {
				return err
			}
		}
		if s.db, err = pebble.Open(dir, s.options); err != nil {
			return markLostFiles(err)
		}
		if err := s.checkChain(); err != nil || config.ReadOnly {
			return err
		}
		return s.removeStaged()
	})
	if err != nil {
		_ = s.Close() // the error that matters is the first
		return nil, s.describe(err)
	}
	return s, nil
}

// lockFolder makes the folder if need be. It refuses a newer format first, since taking the lock writes.
func lockFolder(files vfs.FS, dir string) (*pebble.Lock, error) {
	if err := checkFormat(files, dir); err != nil {
		return nil, err
	}
	if err := makeDurably(files, dir); err != nil {
		return nil, describe(dir, err)
	}
	lock, err := pebble.LockDirectory(dir, files)
	// Any error from the lock itself, rather than from making its file, means that it is held.
	if _, isFile := errors.AsType[*fs.PathError](err); isFile {
		return nil, describe(dir, err)
	} else if err != nil {
		return nil, fmt.Errorf("the state in %s %w: wait for that one to end, or give this one its own folder", dir, ErrLocked)
	}
	return lock, nil
}

// makeDurably makes a folder and its parents, so that a power cut cannot take them away again.
func makeDurably(files vfs.FS, dir string) error {
	parent := files.PathDir(dir)
	if _, err := files.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := makeDurably(files, parent); err != nil {
		return err
	}
	if err := files.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return syncFolder(files, parent)
}

func (s *Store) pebbleOptions() *pebble.Options {
	o := &pebble.Options{
		FS: orderedFS{s.config.FS}, Lock: s.lock, Logger: logger{s}, DisableWAL: s.config.Temporary, ReadOnly: s.config.ReadOnly,
		// Pinned, so that a newer Pebble never changes what is on disk by itself.
		FormatMajorVersion: pebble.FormatVirtualSSTables,
		CacheSize:          64 << 20,
		MemTableSize:       16 << 20,
		// Each large commit rewrites much of the state, so compacting several at once saves the most.
		L0CompactionThreshold:      16,
		L0StopWritesThreshold:      48,
		LBaseMaxBytes:              256 << 20,
		CompactionConcurrencyRange: func() (int, int) { return 1, max(1, runtime.GOMAXPROCS(0)/2) },
		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) {
				if !errors.Is(err, pebble.ErrCancelledCompaction) {
					s.park(err)
				}
			},
			// The read that met the damage returns it.
			DataCorruption: func(pebble.DataCorruptionInfo) {},
		},
	}
	if shelf := s.config.shelf; shelf != nil {
		o.Cache, o.CacheSize, o.MemTableSize = shelf.cache, 0, 4<<20
	}
	o.TargetFileSizes[0] = 8 << 20
	for level := range o.Levels {
		o.Levels[level].IndexBlockSize = 256 << 10 // so that a look-up goes through one index, not two
		o.Levels[level].FilterPolicy = bloom.FilterPolicy(10)
		o.Levels[level].Compression = func() *sstable.CompressionProfile { return sstable.NoCompression }
	}
	// Unpacking a block is much of the cost of a look-up, and worth it only for a large saving.
	bottom := *sstable.SnappyCompression
	bottom.MinReductionPercent = 50
	o.Levels[len(o.Levels)-1].Compression = func() *sstable.CompressionProfile { return &bottom }
	o.EnsureDefaults()
	return o
}

type logger struct{ store *Store }

func (logger) Infof(string, ...any)                {}
func (logger) Errorf(string, ...any)               {}
func (l logger) Fatalf(format string, args ...any) { l.store.park(causeIn(format, args)) }

func causeIn(format string, args []any) error {
	for _, arg := range args {
		if err, ok := arg.(error); ok {
			return err
		}
	}
	return fmt.Errorf(format, args...)
}

func (s *Store) breakWith(cause error) {
	s.breakOnce.Do(func() {
		s.cause = cause
		close(s.broken)
	})
}

func (s *Store) park(cause error) {
	s.breakWith(cause)
	select {}
}

// guard runs a call into Pebble that may be parked, or wait for a goroutine that is.
func (s *Store) guard(call func() error) error {
	select {
	case <-s.broken:
		return s.cause
	default:
	}
	done := make(chan error, 1)
	go func() {
		defer func() {
			if value := recover(); value != nil {
				s.breakWith(causeIn("%v", []any{value}))
			}
		}()
		done <- call()
	}()
	select {
	case err := <-done:
		return err
	case <-s.broken:
		return s.cause
	}
}

// Commit implements [store.Store].
func (s *Store) Commit(changes []*store.Changes) error {
	size := 0
	for _, list := range changes {
		size += list.Bytes()
	}
	write := s.apply
	if size >= s.config.IngestBytes {
		write = s.ingest
	}
	if err := s.guard(func() error { return write(s.link(changes)) }); err != nil {
		return s.describe(err)
	}
	s.commits++
	return nil
}

func (s *Store) apply(changes []*store.Changes) error {
	batch := s.db.NewBatch()
	if err := merge(changes, func(key, value []byte, isDelete bool) error {
		if isDelete {
			return batch.Delete(key, nil)
		}
		return batch.Set(key, value, nil)
	}); err != nil {
		return err
	}
	if err := batch.Commit(&pebble.WriteOptions{Sync: !s.config.Temporary && s.config.shelf == nil}); err != nil {
		return err
	}
	return batch.Close()
}

// Close implements [store.Store]. Every view must have been closed. That a store is broken is for
// the commit that needed it to say.
func (s *Store) Close() error {
	err := s.guard(func() (err error) {
		if s.db != nil {
			err = s.db.Close()
		}
		return errors.Join(err, s.lock.Close())
	})
	select {
	case <-s.broken:
		return nil
	default:
		return err
	}
}
