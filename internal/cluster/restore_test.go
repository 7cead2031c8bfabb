package cluster_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/broker/memlog"
	"github.com/weirstream/weir/internal/store"
)

// runOnce has a worker take what there is and stop, and returns its disk.
func (r *rig) runOnce() *disk {
	r.t.Helper()
	w := r.start()
	r.settle()
	w.stop()
	return w.disk
}

func TestARestoreFinishesOnAChangelogThatEndsInAMarker(t *testing.T) {
	r := newRig(t, 1, counting)
	r.send(0, "a", "a")
	r.runOnce()
	r.start()
	r.send(0, "a")
	r.wantExactCounts()
}

func TestARestoreFinishesOnAChangelogThatEndsInAGap(t *testing.T) {
	r := newRig(t, 1, counting)
	a := r.start()
	r.send(0, "a", "a")
	r.settle()
	a.once(memlog.Written, func() error { return errCrash })
	r.send(0, "a")
	r.settle()
	a.member.TimeOut()
	r.log.Compact(names.State, true)
	r.start()
	r.wantExactCounts()
}

func TestTheChangelogIsReadFromItsStartThoughTheInputStartsAtTheNewest(t *testing.T) {
	r := newRig(t, 1, counting, "sources.in.start=newest")
	r.send(0, "a", "before")
	a := r.start()
	r.send(0, "a")
	r.settle()
	a.stop()
	r.send(0, "a")
	r.start()
	r.settle()
	r.wantOutput("a=1", "a=2")
}

func TestWorkersThatJoinOneByOneDuringARestoreAllFinish(t *testing.T) {
	r := newRig(t, 8, counting)
	r.sendToAll(manyKeys(200, 100)...)
	r.runOnce()
	r.sendToAll(manyKeys(200, 100)...)
	for range 4 {
		w := r.start()
		for share, end := range r.ends(names.State) {
			w.fetchable[changelog(share)] = end / 2
		}
		r.settle()
		if s := w.Status(); len(s.Shares) > 0 || s.Restored == 0 {
			t.Fatalf("the worker should be in the middle of its restores: %+v", s)
		}
	}
	for _, w := range r.workers {
		clear(w.fetchable)
	}
	r.wantExactCounts()
	for _, w := range r.workers {
		wantEqual(t, "a worker's shares", len(w.Status().Shares), 2)
	}
}

func TestAColdRestoreShowsProgressAndAKeptDiskReadsOnlyTheTail(t *testing.T) {
	const updates = 120_000
	r := newRig(t, 1, counting)
	r.send(0, manyKeys(updates, updates)...)
	r.runOnce()

	cold, end := r.start(), r.ends(names.State)[0]
	cold.fetchable[changelog(0)] = end/2 + 1
	r.settle()
	r.pass(5 * time.Second)
	wantEqual(t, "the progress", []int64{cold.Status().Restored, cold.Status().ToRestore}, []int64{end/2 + 1, end})
	wantSaid(t, &cold.logged, "msg=restoring", "percent=50")
	other := r.start()
	clear(cold.fetchable)
	r.settle()
	cold.stop()
	r.send(0, "k1", "k2")
	r.settle()
	other.stop()

	warm := r.startOn(cold.disk)
	r.send(0, "k1", "k2", "k119999")
	r.wantExactCounts()
	if cold.restored < updates || warm.restored == 0 || warm.restored > 20 {
		t.Errorf("the cold start read %d records and the warm one %d", cold.restored, warm.restored)
	}
}

func TestARestoreWaitsForAnEvictedWorkerThatCanStillCommit(t *testing.T) {
	r := newRig(t, 1, counting)
	a := r.start()
	r.settle()
	a.once(memlog.Fenced, func() error {
		a.member.Evict()
		b := r.start()
		r.settle()
		b.wantShares()
		return nil
	})
	r.send(0, "k", "k")
	r.settle()
	r.send(0, "k")
	r.wantExactCounts()
}

func TestARestoreSeesWhatCommittedBehindAnOpenTransaction(t *testing.T) {
	r := newRig(t, 1, counting)
	a := r.start()
	r.settle()
	a.isPaused = true
	a.evict()
	b := r.start()
	r.settle()

	a.isPaused, b.isPaused = false, true
	a.once(memlog.Written, func() error { return errCrash })
	r.send(0, "k", "k")
	r.settle()
	b.isPaused = false
	r.settle()
	b.stop()

	c := r.start()
	r.send(0, "k")
	r.settle()
	c.wantShares()
	a.member.TimeOut()
	r.wantExactCounts()
}

func TestARestoreReadsPastAStaleHighWatermark(t *testing.T) {
	// The last commit has three records at least, and a marker.
	for _, behind := range []int64{2, 3, 8} {
		t.Run(fmt.Sprint(behind, " behind"), func(t *testing.T) {
			r := newRig(t, 1, counting)
			a := r.start()
			for range 3 {
				r.send(0, "j", "k")
				r.settle()
			}
			a.crash()

			b, stale := r.start(), r.ends(names.State)[0]-behind
			b.staleEnds, b.fetchable[changelog(0)] = []int64{stale}, stale
			r.send(0, "j", "k")
			r.settle()
			b.wantShares()
			wantSaid(t, &b.logged, "lacks the last commit")

			clear(b.fetchable)
			r.wantExactCounts()
		})
	}
}

func TestARestoreDoesNotWaitForTheEndOfADeletedChangelog(t *testing.T) {
	r := newRig(t, 1, counting)
	r.send(0, manyKeys(50, 50)...)
	r.runOnce()
	r.create(broker.NewTopic{Name: "later", Partitions: 1}) // so that no topic's ID is given again
	dump := r.log.Dump()
	for _, topic := range []string{names.State, names.Shuffle, names.Control} {
		delete(dump.Topics, topic)
	}
	r.log = *memlog.Load(dump)
	if left, _ := r.log.Settled(t.Context(), names.Group, changelog(0)); left.At == 0 {
		t.Fatal("the group's offset should have outlived the topic")
	}
	w := r.start()
	r.settle()
	w.wantShares(0)
}

func TestOtherSharesRunDuringARestore(t *testing.T) {
	r := newRig(t, 2, counting)
	first, second := keyIn(0, 2), keyIn(1, 2)
	r.runOnce()
	a := r.start()
	a.fetchable[changelog(1)] = 0
	r.send(0, first, second)
	r.settle()
	a.wantShares(0)
	r.wantOutput(first + "=1")

	clear(a.fetchable)
	r.send(0, first, second)
	r.wantExactCounts()
}

func TestACancelledRestoreKeepsItsProgress(t *testing.T) {
	const entries, entryBytes = 20, 1 << 20 // a restore writes to its store once it has 16 MiB
	r := newRig(t, 1, keepingLast)
	a := r.start()
	for i := range entries {
		r.send(0, fmt.Sprintf("%02d:%s", i, strings.Repeat("x", entryBytes-3)))
	}
	r.settle()
	a.stop()

	b := r.start()
	b.fetchable[changelog(0)] = r.ends(names.State)[0] - 2
	r.settle()
	b.wantShares()
	b.stop()

	c := r.startOn(b.disk)
	r.send(0, "00", "19")
	r.settle()
	r.wantOutput(fmt.Sprint("00=", entryBytes), fmt.Sprint("19=", entryBytes))
	if c.restored >= b.restored {
		t.Errorf("the first restore read %d records, and the one that went on from it %d", b.restored, c.restored)
	}
}

func TestAStoreThatMayHaveMissedTombstonesIsWiped(t *testing.T) {
	r := newRig(t, 1, counting)
	r.send(0, "k")
	stale := r.runOnce()
	r.send(0, "k:forget")
	r.runOnce()
	r.now = r.now.Add(25 * time.Hour)
	r.log.Compact(names.State, true)

	r.startOn(stale)
	r.send(0, "k")
	r.settle()
	r.wantOutput("k=1", "k=1")
}

func TestAnOldStoreThatHasMissedNothingIsKept(t *testing.T) {
	r := newRig(t, 1, counting)
	r.send(0, "k")
	old := r.runOnce()
	r.now = r.now.Add(25 * time.Hour)
	w := r.startOn(old)
	r.send(0, "k")
	r.wantExactCounts()
	wantEqual(t, "the records that were restored", w.restored, 0)
}

// sibling returns a rig with other brokers, whose topics have the same IDs if they are made in the same order.
func (r *rig) sibling() *rig { return makeRig(r.t, r.shares, r.build) }

func TestAStoreOfAnotherChangelogIsWiped(t *testing.T) {
	other := newRig(t, 1, counting)
	other.send(0, "k")
	foreign := other.runOnce()

	r := other.sibling()
	r.create(broker.NewTopic{Name: "first", Partitions: 1})
	r.send(0, manyKeys(50, 50)...)
	r.runOnce()
	w := r.startOn(foreign)
	r.send(0, "k")
	r.wantExactCounts()
	wantSaid(t, &w.logged, "of another changelog")
}

func TestAStoreThatIsAheadOfItsChangelogIsWiped(t *testing.T) {
	lost := newRig(t, 1, counting)
	lost.send(0, manyKeys(50, 50)...)
	ahead := lost.runOnce()

	r := lost.sibling()
	r.send(0, "k1")
	r.runOnce()
	w := r.startOn(ahead)
	r.send(0, "k1", "k2")
	r.wantExactCounts()
	wantSaid(t, &w.logged, "ahead of the changelog")
}

func TestADamagedStoreIsWiped(t *testing.T) {
	r := newRig(t, 1, counting)
	r.send(0, "k")
	damaged := r.runOnce()
	s, err := damaged.Open(0)
	must(t, err)
	var damage store.Changes
	damage.Put(store.Changelog, nil, []byte("nonsense"))
	must(t, s.Commit([]*store.Changes{&damage}))

	r.startOn(damaged)
	r.send(0, "k")
	r.wantExactCounts()
}

func TestATrimmedChangelogIsNamed(t *testing.T) {
	r := newRig(t, 1, counting)
	r.send(0, "k")
	r.runOnce()
	r.purge(names.State, 0, 1)
	r.start()
	wantSaid(t, r.trySettle(), "cannot restore share 0", names.State)
}
