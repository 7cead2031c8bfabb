package state

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/weirstream/weir/internal/store"
)

// A watchedView notes the keys that are read.
type watchedView struct {
	store.View
	read [][]byte
}

func (v *watchedView) Get(key []byte) ([]byte, bool, error) {
	v.read = append(v.read, bytes.Clone(key))
	return v.View.Get(key)
}

type numberKeys [][]byte

func (k numberKeys) Routed(i int) []byte { return k[i] }

func TestABatchIsPrefetchedInOrderOnlyWhileItsStateIsUsed(t *testing.T) {
	const size = 80
	disk, def := storedNumbers(t, 1000)
	view := &watchedView{View: disk.View()}
	values := OpenValues(NewSpace(view, 0, 1), def)
	for batch, c := range []struct {
		isUsed     bool
		prefetches int
	}{{true, 0}, {true, size}, {false, size}, {false, 0}} {
		var keys numberKeys
		var routes []uint32
		for i := range size {
			routed, route := stringKeys.AppendRouted(nil, new(fmt.Sprint(batch*size+i)))
			keys, routes = append(keys, routed), append(routes, uint32(route))
		}
		view.read = nil
		values.Prefetch(routes, keys)
		if len(view.read) != c.prefetches || !slices.IsSortedFunc(view.read, bytes.Compare) {
			t.Errorf("batch %d made %d reads, want %d in order", batch, len(view.read), c.prefetches)
		}
		for i := 0; c.isUsed && i < size; i++ {
			if got := values.Get(keys[i]); got == nil || *got != batch*size+i {
				t.Fatalf("key %d has %v", batch*size+i, got)
			}
		}
	}
}

func TestAfterEvictionsMostNewKeysCostNoRead(t *testing.T) {
	const size = 5000
	disk, def := storedNumbers(t, 0)
	view := &watchedView{View: disk.View()}
	space, changes := NewSpace(view, 0, 1), new(store.Changes)
	values := OpenValues(space, def)
	key := func(i int) []byte {
		routed, _ := stringKeys.AppendRouted(nil, new(fmt.Sprint(i)))
		return routed
	}
	for i := range size {
		*values.Mut(key(i)) = i
	}
	space.Seal(changes)
	if err := disk.Commit([]*store.Changes{changes}); err != nil {
		t.Fatal(err)
	}
	view = &watchedView{View: disk.View()}
	space.Committed(view)
	all, _ := space.Bytes()
	space.Trim(all / 4)

	for i := range size {
		values.Get(key(size + i))
	}
	if len(view.read) > size/20 {
		t.Errorf("%d new keys took %d reads", size, len(view.read))
	}
	for i := range size {
		if got := values.Get(key(i)); got == nil || *got != i {
			t.Fatalf("key %d has %v", i, got)
		}
	}
}

func TestABudgetHoldsMoreValuesEncodedThanItCouldDecoded(t *testing.T) {
	const size, batch, budget = 20_000, 500, 640 << 10
	disk, def := storedNumbers(t, 0)
	view := &watchedView{View: disk.View()}
	space := NewSpace(view, 0, 1)
	values := OpenValues(space, def)
	reads := 0
	for i := range 2 * size {
		routed, _ := stringKeys.AppendRouted(nil, new(fmt.Sprint(i%size)))
		value := values.Mut(routed)
		if want := i / size * (i - size); *value != want {
			t.Fatalf("key %d has %d, want %d", i%size, *value, want)
		}
		if *value = i; i%batch > 0 {
			continue
		}
		changes := new(store.Changes)
		space.Seal(changes)
		if err := disk.Commit([]*store.Changes{changes}); err != nil {
			t.Fatal(err)
		}
		reads, view = reads+len(view.read), &watchedView{View: disk.View()}
		if space.Committed(view); !space.Trim(budget) {
			t.Fatalf("after %d writes, the cache does not fit its budget", i)
		}
	}
	if values.Len() > size/2 || reads > size/4 {
		t.Errorf("of %d values, %d are decoded, and %d were read from the store", size, values.Len(), reads)
	}
}

func TestShrinkingGivesBackTheRoomOfWhatWasRemoved(t *testing.T) {
	const size = 1000
	disk, def := storedNumbers(t, 0)
	space := NewSpace(disk.View(), 0, 1)
	queue := OpenQueue(space, def)
	routed, _ := stringKeys.AppendRouted(nil, new("key"))
	for i := range size {
		*queue.Add(int64(i), routed, nil) = i
	}
	for i := range size {
		if i == size-pageSlots {
			space.Shrink()
		}
		if queue.Next() != int64(i) {
			t.Fatalf("the next time is %d, want %d", queue.Next(), i)
		}
		if _, _, got := queue.Pop(); got != i {
			t.Fatalf("the value at %d is %d", i, got)
		}
	}
	if len(queue.pages) != 1 {
		t.Errorf("the queue has %d pages, want 1", len(queue.pages))
	}
}
