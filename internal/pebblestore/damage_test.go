package pebblestore

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weirstream/weir/internal/store"
)

// Each file is damaged in each way. The store may then lack its last commits, as after a crash, but
// must say so if it lacks any other.
func TestDamagedStoreIsRefusedOrHasItsFirstCommits(t *testing.T) {
	const commits = 6
	whole := t.TempDir()
	s, err := Open(whole, Options{IngestBytes: 1000})
	must(t, err)
	for i := range byte(commits) {
		changes, size := new(store.Changes), 10
		if i < commits-2 { // these are tables, which the manifest lists, and the rest are in the log
			size = 1000
		}
		changes.Put(store.FirstState, []byte{i}, make([]byte, size))
		must(t, s.Commit([]*store.Changes{changes}))
	}
	must(t, s.Close())
	files, err := os.ReadDir(whole)
	must(t, err)

	for _, file := range files {
		data, err := os.ReadFile(filepath.Join(whole, file.Name()))
		must(t, err)
		half := len(data) / 2
		for how, damaged := range map[string][]byte{
			"removed": nil, "cut short": data[:half], "changed": append(append(bytes.Clone(data[:half]), "junk"...), data[min(half+4, len(data)):]...),
		} {
			dir := t.TempDir()
			must(t, os.CopyFS(dir, os.DirFS(whole)))
			if must(t, os.Remove(filepath.Join(dir, file.Name()))); how != "removed" {
				must(t, os.WriteFile(filepath.Join(dir, file.Name()), damaged, 0o600))
			}
			kept, err := keptCommits(dir)
			if err != nil && (!strings.Contains(err.Error(), "is damaged") || strings.Contains(err.Error(), "\n")) ||
				err == nil && len(kept) > 0 && int(kept[len(kept)-1]) != len(kept)-1 {
				t.Errorf("with %s %s: got commits %v and %v", file.Name(), how, kept, err)
			}
		}
	}
}

func keptCommits(dir string) (kept []byte, err error) {
	// Nothing needs to reach the disk.
	s, err := Open(dir, Options{FS: unsyncedFS{vfs.Default}})
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, s.Close()) }()
	view := s.View()
	defer view.Close()
	from, to := store.FirstState.Bounds()
	err = view.Scan(from, to, func(key, _ []byte) bool {
		kept = append(kept, key[len(key)-1])
		return true
	})
	return kept, err
}
