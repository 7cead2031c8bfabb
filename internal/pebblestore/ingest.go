package pebblestore

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weirstream/weir/internal/store"
)

// merge sorts lists of changes, and visits them all in key order.
func merge(changes []*store.Changes, visit func(key, value []byte, isDelete bool) error) error {
	type cursor struct {
		list *store.Changes
		next int
		key  []byte
	}
	var cursors []cursor
	var sorting sync.WaitGroup
	for _, list := range changes {
		if list.Len() > 0 {
			cursors = append(cursors, cursor{list: list})
			sorting.Go(list.Sort)
		}
	}
	sorting.Wait()
	for i := range cursors {
		cursors[i].key, _, _ = cursors[i].list.At(0)
	}
	// Tasks own ranges of keys, so the lists seldom take turns.
	for len(cursors) > 0 {
		slices.SortFunc(cursors, func(a, b cursor) int { return bytes.Compare(a.key, b.key) })
		c := &cursors[0]
		for ; c.next < c.list.Len(); c.next++ {
			c.list.Warm(c.next)
			key, value, isDelete := c.list.At(c.next)
			if c.key = key; len(cursors) > 1 && bytes.Compare(key, cursors[1].key) > 0 {
				break
			}
			if err := visit(key, value, isDelete); err != nil {
				return err
			}
		}
		if c.next == c.list.Len() {
			cursors = cursors[1:]
		}
	}
	return nil
}

const stagedPrefix = "staged-"

// ingest commits by writing sorted tables and adding them to the store at once. A batch would
// write every byte twice, to the log and then to a table.
//
// The outbox is replaced whole in each commit, so its old tables are cut out rather than compacted.
func (s *Store) ingest(changes []*store.Changes) error {
	tables := stagedTables{store: s}
	from, to := store.Outbox.Bounds()
	err := merge(changes, tables.add)
	if err = cmp.Or(err, tables.finish()); err == nil && tables.hasOutbox {
		_, err = s.db.IngestAndExcise(context.Background(), tables.paths, nil, nil, pebble.KeyRange{Start: from, End: to})
	} else if err == nil {
		err = s.db.Ingest(context.Background(), tables.paths)
	}
	if err != nil {
		_ = s.removeStaged() // to give the room back; the next start tries again
	}
	return err
}

// stagedTables writes sorted changes to files. Each of the store's tables gets files of its own,
// so that one that is rewritten often does not drag the others through compactions.
type stagedTables struct {
	store     *Store
	paths     []string
	writer    *sstable.Writer
	prefix    store.Prefix
	size      int
	hasOutbox bool
}

func (t *stagedTables) add(key, value []byte, isDelete bool) error {
	const fileBytes = 32 << 20
	if prefix := store.PrefixOf(key); t.writer == nil || prefix != t.prefix || t.size >= fileBytes {
		if err := t.start(prefix); err != nil {
			return err
		}
	}
	if t.size += len(key) + len(value); isDelete {
		return t.writer.Delete(key)
	}
	return t.writer.Set(key, value)
}

func (t *stagedTables) start(prefix store.Prefix) error {
	if err := t.finish(); err != nil {
		return err
	}
	s := t.store
	path := s.config.FS.PathJoin(s.dir, fmt.Sprintf("%s%d", stagedPrefix, len(t.paths)))
	file, err := s.config.FS.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	t.paths, t.prefix, t.size, t.hasOutbox = append(t.paths, path), prefix, 0, t.hasOutbox || prefix == store.Outbox
	t.writer = sstable.NewWriter(objstorageprovider.NewFileWritable(buffered(file)), s.options.MakeWriterOptions(0, s.db.TableFormat()))
	return nil
}

func (t *stagedTables) finish() error {
	if t.writer == nil {
		return nil
	}
	defer func() { t.writer = nil }()
	return t.writer.Close()
}

func (s *Store) removeStaged() error {
	names, err := s.config.FS.List(s.dir)
	for _, name := range names {
		if strings.HasPrefix(name, stagedPrefix) {
			err = errors.Join(err, s.config.FS.Remove(s.config.FS.PathJoin(s.dir, name)))
		}
	}
	return err
}

// A bufferedFile gathers Pebble's 4 KiB writes into fewer system calls.
type bufferedFile struct {
	vfs.File
	buffer *bufio.Writer
}

func buffered(file vfs.File) vfs.File { return bufferedFile{file, bufio.NewWriterSize(file, 256<<10)} }

func (f bufferedFile) Write(p []byte) (int, error) { return f.buffer.Write(p) }

func (f bufferedFile) Sync() error {
	if err := f.buffer.Flush(); err != nil {
		return err
	}
	return f.File.Sync()
}
