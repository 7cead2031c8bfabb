package pebblestore

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weirstream/weir/internal/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func dump(t *testing.T, s store.Store) (all []string) {
	view := s.View()
	defer view.Close()
	for i := range 300 { // before and after a scan, since one iterator serves both
		value, found, err := view.Get((store.FirstState + 1).Key(nil, fmt.Append(nil, i)))
		all = append(all, fmt.Sprint(string(value), found))
		if must(t, err); i == 150 {
			from, _ := store.Outbox.Bounds()
			_, to := store.FirstState.Bounds()
			must(t, view.Scan(from, to, func(key, value []byte) bool {
				all = append(all, fmt.Sprintf("%x=%s", key, value))
				return true
			}))
		} else if i%100 == 1 { // an open start must neither lose the end nor leave it on the look-ups
			must(t, view.Scan(nil, store.FirstState.Key(nil, []byte("2")), func(key, _ []byte) bool {
				if store.PrefixOf(key) != store.Manifest {
					all = append(all, fmt.Sprintf("%x", key))
				}
				return true
			}))
		}
	}
	return all
}

func TestBothWaysOfCommittingMatchTheMemoryStore(t *testing.T) {
	dir, random, memory := t.TempDir(), rand.New(rand.NewPCG(1, 1)), new(store.Memory)
	for range 3 {
		disk, err := Open(dir, Options{IngestBytes: 4000})
		must(t, err)
		for epoch := range 8 {
			lists, share := []*store.Changes{{}, {}, {}}, random.IntN(100)
			for i := range 300 {
				list, table, key := lists[random.IntN(3)], store.FirstState+store.Prefix(i%2), fmt.Append(nil, i)
				if i < 5 {
					table = store.Outbox
				} else if random.IntN(100) > share {
					continue
				}
				if random.IntN(3) == 0 {
					list.Delete(table, key)
				} else {
					list.Put(table, key, fmt.Append(nil, epoch, i))
				}
			}
			must(t, errors.Join(disk.Commit(lists), memory.Commit(lists)))
			if got, want := dump(t, disk), dump(t, memory); !slices.Equal(got, want) {
				t.Fatalf("the store has\n%q\nwant\n%q", got, want)
			}
		}
		must(t, disk.Close())
	}
}

func TestAFolderHasOneStoreAtATime(t *testing.T) {
	dir := t.TempDir()
	first, err := Open(dir, Options{})
	must(t, err)
	if _, err := Open(dir, Options{}); !errors.Is(err, ErrLocked) {
		t.Errorf("a second opening gave %v", err)
	}
	must(t, first.Close())
	second, err := Open(dir, Options{})
	must(t, err)
	must(t, second.Close())
}
