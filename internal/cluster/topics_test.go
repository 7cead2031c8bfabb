package cluster_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/internal/broker"
)

func TestInputThatHasAgedOutStopsTheWorkerUnlessItMayBeMissing(t *testing.T) {
	const lost = "offsets 1 to 2 in partition 0 of topic in were deleted before they were read"
	r := newRig(t, 1, copying)
	r.send(0, "a")
	r.runOnce()
	r.send(0, "b", "c", "d")
	r.purge("in", 0, 3)
	a := r.start()
	wantSaid(t, r.trySettle(), lost, "sources.in.allow_missing=true")
	a.crash()
	r.wantOutput("a")

	r.settings = []string{"sources.in.allow_missing=true"}
	b := r.start()
	r.settle()
	r.wantOutput("a", "d")
	wantSaid(t, &b.logged, "level=WARN", lost)
}

func TestCompactionOfRecordsThatWereReadSkipsNoneThatWereNot(t *testing.T) {
	r := newRig(t, 1, func(p *weir.Pipeline) {
		weir.ProcessFunc("check", weir.Read(p, in), func(c *weir.Context[weir.NoKey, string], record string) error {
			if record == "bad" {
				return errors.New("it is bad")
			}
			c.Emit(record)
			return nil
		}).To(out)
	})
	a := r.start()
	// The retries commit the start of a batch, and leave the rest.
	r.send(0, "a", "a", "a", "bad", "b", "c")
	wantSaid(t, r.trySettle(), "it is bad")
	a.crash()
	r.wantOutput("a", "a", "a")

	r.log.Compact("in", false)
	r.build = func(p *weir.Pipeline) {
		weir.ProcessFunc("check", weir.Read(p, in), func(c *weir.Context[weir.NoKey, string], record string) error {
			c.Emit(record)
			return nil
		}).To(out)
	}
	r.start()
	r.settle()
	r.wantOutput("a", "a", "a", "bad", "b", "c")
}

func TestATopicThatHasChangedIsRefusedByRunningAndStartingWorkers(t *testing.T) {
	for _, topic := range []string{"in", names.Shuffle, names.State} {
		for said, change := range map[string]func(*broker.Topic){
			"had 2 partitions and now has 3":  func(t *broker.Topic) { t.Partitions++ },
			"has been deleted and made again": func(t *broker.Topic) { t.ID[15]++ },
		} {
			t.Run(topic+" "+said, func(t *testing.T) {
				r := newRig(t, 2, counting)
				r.start()
				r.settle()
				r.alter[topic], r.now = change, r.now.Add(time.Minute)
				wantSaid(t, r.trySettle(), "topic "+topic+" "+said, "start over with the reset command or a new id")
				_, err := r.tryStart(newDisk())
				wantSaid(t, err, "topic "+topic+" "+said)
			})
		}
	}
}

func TestASinkThatGainsPartitionsStopsTheWorkersThatPlaceKeysByTheOldNumber(t *testing.T) {
	r := newRig(t, 1, copying)
	a := r.start()
	r.settle()
	r.alter["out"], r.now = func(t *broker.Topic) { t.Partitions++ }, r.now.Add(time.Minute)
	wantSaid(t, r.trySettle(), `sink "out"`, "had 1 partitions and now has 2", "start the worker again")
	a.crash()
	r.start()
	r.pass(time.Minute)
}

func TestASourceThatGainsPartitionsDuringAStartIsRefused(t *testing.T) {
	r := newRig(t, 2, counting)
	r.alter["in"] = func(t *broker.Topic) { t.Partitions-- }
	_, err := r.tryStart(newDisk())
	wantSaid(t, err, "topic in gained partitions")
	clear(r.alter)
	r.start()
	r.sendToAll("a")
	r.wantExactCounts()
}

func TestAnOwnTopicThatCouldLoseRecordsIsRefused(t *testing.T) {
	r := newRig(t, 1, counting)
	r.create(broker.NewTopic{Name: names.State, Partitions: 1})
	_, err := r.tryStart(newDisk())
	wantSaid(t, err, names.State, "cleanup.policy=compact")

	r.alter[names.Shuffle] = func(t *broker.Topic) { t.MaxAge = time.Hour }
	_, err = r.tryStart(newDisk())
	wantSaid(t, err, names.Shuffle, "retention.ms=-1")

	r.alter[names.Shuffle] = func(t *broker.Topic) { t.IsTrimmed = true }
	_, err = r.tryStart(newDisk())
	wantSaid(t, err, names.Shuffle, "retention.bytes=-1")
}

func TestTheShuffleTopicIsPurgedOfWhatHasCommittedAndNoMore(t *testing.T) {
	r := newRig(t, 2, counting)
	r.start()
	b := r.start()
	r.send(0, keyIn(1, 2))
	r.settle()
	committed := r.ends(names.Shuffle)[1]

	b.isPaused = true
	r.send(0, keyIn(1, 2))
	r.settle()
	b.isPaused, r.now = false, r.now.Add(time.Minute)
	b.compute()
	wantEqual(t, "the oldest parcel", r.offsets(names.Shuffle, broker.Oldest)[1], committed)
	b.crash()
	r.wantExactCounts()
	r.pass(time.Minute)
	wantEqual(t, "the oldest parcels", r.offsets(names.Shuffle, broker.Oldest), r.ends(names.Shuffle))
}

func TestAPausedWorkerWhoseParcelsAnotherHasPurgedJoinsAgain(t *testing.T) {
	r := newRig(t, 2, counting)
	a := r.start()
	r.start()
	r.settle()
	a.isPaused = true
	a.evict()
	r.start()
	r.sendToAll(manyKeys(20, 7)...)
	r.settle()
	r.pass(time.Minute)

	a.isPaused = false
	a.compute()
	wantSaid(t, &a.logged, "uncommitted work was dropped")
	a.staleLeases = nil
	r.sendToAll(manyKeys(20, 7)...)
	r.wantExactCounts()
}

func TestParcelsThatAreDeletedUnreadStopTheWorker(t *testing.T) {
	r := newRig(t, 2, counting)
	r.start()
	b := r.start()
	r.settle()
	b.isPaused = true
	r.send(0, keyIn(1, 2))
	r.settle()
	r.purge(names.Shuffle, 1, r.ends(names.Shuffle)[1])
	b.isPaused = false
	wantSaid(t, r.trySettle(), "partition 1 of topic "+names.Shuffle, "only Weir may")
}

func TestKeyedOutputGoesWhereJavasClientPutsIt(t *testing.T) {
	t.Parallel()
	// The hashes are those of murmur2 in Kafka's own tests.
	hashes := map[string]int32{"21": -973932308, "foobar": -790332482, "a-little-bit-long-string": -985981536, "abc": 479470107}
	const partitions = 7
	r := makeRig(t, 1, func(p *weir.Pipeline) { weir.Read(p, in).To(out.WithKey(keyOf)) })
	r.create(broker.NewTopic{Name: "wide", Partitions: partitions})
	r.sink = "wide"
	r.start()
	for key, hash := range hashes {
		r.send(0, key)
		r.settle()
		if want := int(hash&0x7fffffff) % partitions; !slices.Contains(r.read("wide", want), key) {
			t.Errorf("%s is not in partition %d", key, want)
		}
	}
}

func TestOneKeyInEveryPartitionIsCountedInOnePlace(t *testing.T) {
	r := newRig(t, 3, counting)
	for range 3 {
		r.start()
	}
	r.sendToAll("u")
	r.wantExactCounts()
}

func TestRecordsKeepTheirOrderAsSharesPartAndMeet(t *testing.T) {
	r := newRig(t, 2, func(p *weir.Pipeline) {
		weir.ProcessFunc("pass", byKey(p), func(c *wordContext, record string) error {
			c.Emit(record)
			return nil
		}).To(out)
	})
	send := func() {
		r.send(0, fmt.Sprint(keyIn(1, 2), ":", len(r.sent)))
		r.settle()
	}
	a := r.start()
	send()
	b := r.start()
	send()
	b.isPaused, a.fetchable[inbox(1)] = true, r.ends(names.Shuffle)[1]
	send()
	b.crash()
	r.settle()
	send() // both shares are now in one worker, and a parcel is still on its way
	clear(a.fetchable)
	send()
	wantEqual(t, "the output", r.output(), r.sent)
}
