package cluster_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/broker/memlog"
	"github.com/weirstream/weir/internal/store"
)

var phases = map[string]memlog.Phase{"begun": memlog.Begun, "written": memlog.Written, "fenced": memlog.Fenced, "committed": memlog.Committed}

func times(n int, record string) []string { return slices.Repeat([]string{record}, n) }

func TestAPausedWorkersWriteIsRefusedOnceAnotherHasGoneOn(t *testing.T) {
	r := newRig(t, 1, counting)
	a := r.start()
	r.send(0, times(5, "k")...)
	r.settle()
	a.isPaused = true
	a.evict()
	r.start()
	r.send(0, times(5, "k")...)
	r.wantExactCounts()

	a.resumeUnaware()
	r.wantExactCounts()
	wantSaid(t, &a.logged, "uncommitted work was dropped")
}

func TestAnEvictedWorkerCannotCommitATimersOutput(t *testing.T) {
	r := newRig(t, 1, reminding(time.Minute))
	a := r.start()
	r.send(0, "k")
	r.settle()
	a.isPaused = true
	a.evict()
	r.start()
	r.pass(time.Minute)
	if _, has := r.begun[len(r.begun)-1].Offsets[inbox(0)]; !has {
		t.Error("the timer's transaction has no offset for the brokers to fence it by")
	}

	a.resumeUnaware()
	r.settle()
	r.wantOutput("k")
}

func TestACrashWithTheDiskKeptCountsEachRecordOnce(t *testing.T) {
	for name, phase := range phases {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1, counting)
			a := r.start()
			r.send(0, times(5, "k")...)
			r.settle()
			a.once(phase, func() error { return errCrash })
			r.send(0, times(3, "k")...)
			r.settle()
			r.startOn(a.disk)
			r.wantExactCounts()
			r.send(0, "k")
			r.wantExactCounts()
		})
	}
}

func TestTheStoreIsWrittenOnceAndOnlyAfterTheCommitIsConfirmed(t *testing.T) {
	r := newRig(t, 1, counting)
	a := r.start()
	r.settle()
	stored := func() (entries []string) {
		s, err := a.disk.Open(0)
		must(t, err)
		must(t, s.View().Scan(nil, store.LastState.Key(nil, nil), func(key, value []byte) bool {
			entries = append(entries, fmt.Sprintf("%x=%x", key, value))
			return true
		}))
		return entries
	}
	before, writes := stored(), a.disk.writes
	a.once(memlog.Committed, func() error {
		wantEqual(t, "the store before the brokers' reply", stored(), before)
		return nil
	})
	r.send(0, "k")
	a.compute()
	r.wantExactCounts()
	wantEqual(t, "the writes that hold the changes and their offset", a.disk.writes-writes, 1)
}

func TestACommitWhoseReplyIsLostTakesEffectOnce(t *testing.T) {
	for name, phase := range phases {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 2, counting)
			a := r.start()
			r.start()
			r.settle()
			a.once(phase, func() error {
				a.member.TimeOut()
				return broker.ErrInDoubt
			})
			r.sendToAll(manyKeys(20, 7)...)
			r.settle()
			r.sendToAll(manyKeys(20, 7)...)
			r.wantExactCounts()
			a.wantShares(0)
		})
	}
}

func TestTheNextEpochIsDiscardedWithTheOneThatFails(t *testing.T) {
	var processed []string
	r := newRig(t, 1, func(p *weir.Pipeline) {
		weir.ProcessFunc("count", byKey(p), func(c *wordContext, record string) error {
			processed = append(processed, record)
			return count(c, record)
		}, weir.Uses(seen)).To(out)
	})
	a := r.start()
	r.settle()
	r.send(0, "k:first")
	a.compute()
	a.putsOff = true
	must(t, a.move(true))
	r.send(0, "k:second")
	a.compute()

	a.once(memlog.Fenced, func() error {
		wantEqual(t, "what was computed while the first committed", processed, []string{"k:first", "k:second"})
		a.member.TimeOut()
		return nil
	})
	r.wantExactCounts()
	wantEqual(t, "what was computed", processed, []string{"k:first", "k:second", "k:first", "k:second"})
}

func TestRecordsInHandWhenAShareIsRevokedEachHaveOneEffect(t *testing.T) {
	for rounds := range 5 { // fetched, decoded, shuffled and counted
		t.Run(fmt.Sprint("after ", rounds, " rounds"), func(t *testing.T) {
			r := newRig(t, 2, counting)
			a := r.start()
			r.settle()
			r.sendToAll(manyKeys(30, 7)...)
			for range rounds {
				must(t, a.move(false))
			}
			b := r.start()
			r.wantExactCounts()
			b.wantShares(1)
		})
	}
}

func TestATransactionIsOpenedOnlyForASealedEpochAndHoldsOnlyTheSharesThatChanged(t *testing.T) {
	r := newRig(t, 3, counting)
	a := r.start()
	r.settle()
	before, begun := r.ends(names.State), len(r.begun)
	r.pass(time.Hour)
	r.send(0, keyIn(2, 3))
	a.compute()
	wantEqual(t, "the transactions before the epoch's end", len(r.begun), begun)

	r.wantExactCounts()
	var grown []int
	for share, end := range r.ends(names.State) {
		if end > before[share] {
			grown = append(grown, share)
		}
	}
	wantEqual(t, "the shares with a new checkpoint", grown, []int{0, 2})
	wantEqual(t, "the lag tools' offset", r.begun[begun].Offsets[broker.Partition{Topic: "in"}].At, 1)
}

func TestPositionsComeFromCheckpointsWhateverTheGroupsOffsetsSay(t *testing.T) {
	r := newRig(t, 2, counting)
	a := r.start()
	r.sendToAll("a", "b")
	r.settle()
	a.stop()
	r.sendToAll("a", "b")
	r.resetOffset(0, 0)
	r.resetOffset(1, 4)
	r.start()
	r.wantExactCounts()
}

func TestAnEntryTooLargeForTheChangelogIsNamedBeforeATransactionOpens(t *testing.T) {
	r := newRig(t, 1, keepingLast)
	r.create(broker.NewTopic{Name: names.State, Partitions: 1, IsCompacted: true, MaxRecordBytes: 2000})
	r.start()
	r.settle()
	begun := len(r.begun)
	r.send(0, "big:"+strings.Repeat("x", 2000))
	r.workers[0].compute()
	wantSaid(t, r.trySettle(), `state "last" of step "keep"`, "big", names.State, "max.message.bytes")
	wantEqual(t, "the transactions", len(r.begun), begun)
}

func TestAParcelTooLargeForTheShuffleTopicIsNamedBeforeATransactionOpens(t *testing.T) {
	r := newRig(t, 2, counting)
	r.create(broker.NewTopic{Name: names.Shuffle, Partitions: 2, MaxRecordBytes: 2000})
	a := r.start()
	r.start()
	r.settle()
	begun := len(r.begun)
	r.send(0, keyIn(1, 2)+":"+strings.Repeat("x", 2000))
	a.compute()
	wantSaid(t, r.trySettle(), "shuffled records", names.Shuffle, "max.message.bytes")
	wantEqual(t, "the transactions", len(r.begun), begun)
}

func TestAShuffledRecordOverTheLimitIsADeadLetterWhereverItsKeyIs(t *testing.T) {
	r := newRig(t, 2, func(p *weir.Pipeline) {
		swollen := weir.ProcessFunc("swell", weir.Read(p, in), func(c *weir.Context[weir.NoKey, string], key string) error {
			c.Emit(key + ":" + strings.Repeat("x", connect.MaxRecordBytes))
			c.Emit(key)
			return nil
		})
		weir.ProcessFunc("count", weir.KeyBy(swollen, keyOf), count, weir.Uses(seen)).To(out)
	})
	r.start()
	r.start()
	r.settle()
	r.send(0, keyIn(0, 2), keyIn(1, 2))
	r.wantExactCounts()
	wantEqual(t, "the dead letters", len(r.read(names.DeadLetters, 0)), 2)
}
