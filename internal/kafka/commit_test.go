package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/broker/brokertest"
	"github.com/weirstream/weir/internal/kafka/kafkatest"
	"github.com/weirstream/weir/spec"
)

func isOld(t *testing.T) bool { return strings.Contains(t.Name(), "/old") }

func TestRecordsAreInTheLogBeforeOffsetsAreSent(t *testing.T) {
	withEitherProtocol(t, func(t *testing.T, cluster *kafkatest.Cluster) {
		w := newWorker(newRig(t, cluster))
		var mu sync.Mutex
		var seen []string
		observe(cluster, func(request kmsg.Request) {
			if key := kmsg.Key(request.Key()); key >= kmsg.InitProducerID && key <= kmsg.TxnOffsetCommit {
				mu.Lock()
				defer mu.Unlock()
				seen = append(seen, fmt.Sprint(key.Name(), " ", request.GetVersion()))
			}
		})
		write, offsets := setTrap[*kmsg.ProduceRequest](t, cluster), setTrap[*kmsg.TxnOffsetCommitRequest](t, cluster)
		wait := w.start(w.Ctx, "a")
		if version := write.await(w.rig).Version; version < 12 != isOld(t) {
			t.Errorf("records were sent in version %d", version)
		}
		time.Sleep(100 * time.Millisecond)
		if len(offsets.caught) > 0 {
			t.Fatal("the offsets overtook the records")
		}
		write.letThrough()
		offsets.await(w.rig)
		if end := w.Offset(w.other, broker.Newest); end != 1 {
			t.Errorf("the log ends at %d when the offsets arrive", end)
		}
		offsets.letThrough()
		w.Must(wait())

		mu.Lock()
		defer mu.Unlock()
		want := []string{"TxnOffsetCommit 5", "EndTxn 5"}
		if isOld(t) {
			want = []string{"AddPartitionsToTxn 3", "AddOffsetsToTxn 4", "TxnOffsetCommit 4", "EndTxn 4"}
		}
		if seen = slices.Compact(seen); !slices.Equal(seen, want) {
			t.Errorf("the requests were %q, want %q", seen, want)
		}
	})
}

func TestAnEvictedWorkerCannotCommit(t *testing.T) {
	withEitherProtocol(t, func(t *testing.T, cluster *kafkatest.Cluster) {
		evictDuringCommit := func(tamper func(*kmsg.TxnOffsetCommitRequest)) (worker, error) {
			w := newWorker(newRig(t, cluster))
			offsets := setTrap[*kmsg.TxnOffsetCommitRequest](t, cluster)
			wait := w.start(w.Ctx, "late")
			tamper(offsets.await(w.rig))
			evict(w.rig, cluster, w.first.Topic)
			offsets.letThrough()
			return w, wait()
		}
		w, err := evictDuringCommit(func(*kmsg.TxnOffsetCommitRequest) {})
		w.wantDoubt(err)
		w.wantCommitted()

		// The control: without the generation, nothing stops the same commit.
		w, err = evictDuringCommit(func(r *kmsg.TxnOffsetCommitRequest) { r.MemberID, r.Generation = "", noGeneration })
		w.Must(err)
		w.wantCommitted("late")
	})
}

func TestASettledOffsetWaitsForTheTransactionThatSentIt(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Fake(t)
	w := newWorker(newRig(t, cluster))
	reader := w.Another()
	end := setTrap[*kmsg.EndTxnRequest](t, cluster)
	wait := w.start(w.Ctx, "a")
	end.await(w.rig)

	var asked atomic.Int32
	observe(cluster, func(request kmsg.Request) {
		if kmsg.Key(request.Key()) == kmsg.OffsetFetch {
			asked.Add(1)
		}
	})
	settled := make(chan broker.Offset, 1)
	go func() {
		offset, _ := reader.Client.Settled(w.Ctx, w.first.Topic, w.first) // an error leaves it zero
		settled <- offset
	}()
	w.Await("an answer, or a second try", func() bool { return len(settled) > 0 || asked.Load() > 1 })
	end.letThrough()
	w.Must(wait())
	if offset := <-settled; offset.At != 1 {
		t.Errorf("the settled offset is %d, want 1", offset.At)
	}
}

func TestATransactionWithoutOffsetsIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorker(newRig(t, kafkatest.Start(t)))
	transaction := w.Transaction(w.leases, 0, brokertest.Records(w.first, "unfenced")...)
	transaction.Offsets = nil
	_, err := w.Commit(w.Ctx, transaction)
	wantError(t, err, "no offset")
	w.wantCommitted()
}

func TestOnePartitionsRefusalAbortsTheWholeTransaction(t *testing.T) {
	for key, refusal := range map[kmsg.Key]*kerr.Error{kmsg.Produce: kerr.InvalidRecord, kmsg.TxnOffsetCommit: kerr.OffsetMetadataTooLarge} {
		t.Run(key.Name(), func(t *testing.T) {
			withEitherProtocol(t, func(t *testing.T, cluster *kafkatest.Cluster) {
				w := newWorker(newRig(t, cluster))
				cluster.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Partitions: []int32{1}, Err: refusal})
				err := w.commit("half")
				wantError(t, err, nameOf(w.other), refusal.Message)
				if errors.Is(err, broker.ErrInDoubt) {
					t.Errorf("the error is not final: %v", err)
				}
				if w.Offset(w.first, broker.Newest) != 2 {
					t.Error("the other partition does not hold a record and the marker that aborts it")
				}
				w.wantCommitted()
			})
		})
	}
}

func TestARefusalInAnEarlyRoundIsNotForgotten(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Fake(t)
	w := newWorker(newRig(t, cluster))
	refuse(cluster, kmsg.Produce, kerr.InvalidRecord)
	records := append(brokertest.Records(w.first, strings.Repeat("x", roundBytes/8), "second round"), brokertest.Records(w.other, "b")...)
	_, err := w.Commit(w.Ctx, w.Transaction(w.leases, 0, records...))
	wantError(t, err, "INVALID_RECORD")
	w.wantCommitted()
}

func TestAnUnrelatedRebalanceMeansWritingAgain(t *testing.T) {
	withEitherProtocol(t, func(t *testing.T, cluster *kafkatest.Cluster) {
		w := newWorker(newRig(t, cluster))
		offsets := setTrap[*kmsg.TxnOffsetCommitRequest](t, cluster)
		wait := w.start(w.Ctx, "once")
		offsets.await(w.rig)
		synced := setTrap[*kmsg.SyncGroupRequest](t, cluster)
		refuse(cluster, kmsg.Heartbeat, kerr.RebalanceInProgress)
		synced.await(w.rig)
		synced.letThrough()
		offsets.letThrough()
		w.Must(wait())
		if end := w.Offset(w.first, broker.Newest); end != 4 {
			t.Errorf("the log ends at %d, want a record and a marker twice", end)
		}
		w.wantCommitted("once")
	})
}

func TestPassingRefusalsAreRiddenOut(t *testing.T) {
	withEitherProtocol(t, func(t *testing.T, cluster *kafkatest.Cluster) {
		w := newWorker(newRig(t, cluster))
		refusals := map[kmsg.Key][]*kerr.Error{
			kmsg.Produce: {kerr.ConcurrentTransactions, kerr.NotLeaderForPartition, kerr.NotEnoughReplicas, kerr.RequestTimedOut,
				kerr.InvalidProducerEpoch, kerr.TransactionAbortable, kerr.OutOfOrderSequenceNumber},
			kmsg.TxnOffsetCommit: {kerr.ConcurrentTransactions, kerr.NotCoordinator, kerr.RebalanceInProgress, kerr.ProducerFenced, kerr.InvalidTxnState},
			kmsg.EndTxn:          {kerr.ConcurrentTransactions, kerr.CoordinatorLoadInProgress},
		}
		if isOld(t) {
			refusals[kmsg.AddPartitionsToTxn] = []*kerr.Error{kerr.ConcurrentTransactions, kerr.ProducerFenced}
			refusals[kmsg.AddOffsetsToTxn] = []*kerr.Error{kerr.ConcurrentTransactions, kerr.InvalidProducerIDMapping}
		}
		var want []string
		for key, errs := range refusals {
			for _, refusal := range errs {
				fault, value := refuse(cluster, key, refusal), key.Name()+" "+refusal.Message
				if err := w.commit(value); err != nil || fault.Hits() == 0 {
					t.Fatalf("%s was given %d times, and the commit gave %v", value, fault.Hits(), err)
				}
				want = append(want, value)
			}
		}
		w.wantCommitted(want...)
	})
}

func TestABatchWhoseAnswerIsLostIsWrittenOnce(t *testing.T) {
	withEitherProtocol(t, func(t *testing.T, cluster *kafkatest.Cluster) {
		w := newWorker(newRig(t, cluster))
		loseAnswer := func(write func() error) {
			trap, outcome := setTrap[*kmsg.ProduceRequest](t, cluster), make(chan error, 1)
			go func() { outcome <- write() }()
			replay(w.rig, cluster, trap.await(w.rig))
			trap.hangUp()
			w.Must(<-outcome)
		}
		loseAnswer(func() error { return w.commit("committed") })
		loseAnswer(func() error { return w.Client.Append(w.Ctx, brokertest.Records(w.first, "appended")[0]) })
		w.WantValues(w.ReadAll(w.first), "committed", "appended")
	})
}

func TestAnUnansweredEndIsInDoubtAndSettled(t *testing.T) {
	withEitherProtocol(t, func(t *testing.T, cluster *kafkatest.Cluster) {
		w := newWorker(newRig(t, cluster))
		for _, value := range []string{"arrived", "never arrived"} {
			end := setTrap[*kmsg.EndTxnRequest](t, cluster)
			wait := w.start(w.Ctx, value)
			if request := end.await(w.rig); value == "arrived" {
				replay(w.rig, cluster, request)
			}
			end.hangUp()
			w.wantDoubt(wait())
			if log := cluster.Fake.PartitionInfo(w.first.Topic, 0); log.LastStableOffset != log.HighWatermark {
				t.Errorf("the transaction whose end %s is still open", value)
			}
		}
		w.Must(w.commit("next"))
		w.wantCommitted("arrived", "next")
	})
}

func TestShutdownDoesNotInterruptTheEnd(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Fake(t)
	w := newWorker(newRig(t, cluster))
	end := setTrap[*kmsg.EndTxnRequest](t, cluster)
	ctx, cancel := context.WithCancel(w.Ctx)
	wait := w.start(ctx, "a")
	end.await(w.rig)
	cancel()
	time.Sleep(50 * time.Millisecond)
	end.letThrough()
	w.Must(wait())
	w.wantCommitted("a")
}

func TestAnInterruptedCommitLeavesNoTransactionOpen(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Fake(t)
	for _, want := range []error{context.Canceled, broker.ErrInDoubt} {
		w := newWorker(newRig(t, cluster, func(s *spec.Kafka) { s.TransactionTimeout = 10 * time.Minute }))
		busy := cluster.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.TxnOffsetCommit}, Err: kerr.ConcurrentTransactions, Count: -1})
		ctx, cancel := context.WithCancel(w.Ctx)
		wait := w.start(ctx, "a")
		w.Must(busy.Wait(w.Ctx, 1))
		if want == context.Canceled {
			cancel()
		} else {
			w.Close()
		}
		if err := wait(); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
		cancel()
		busy.Remove()
		w.wantCommitted()
	}
}

func TestATransactionThatTimesOutIsWrittenAgain(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) *kafkatest.Cluster{
		"usual": func(t *testing.T) *kafkatest.Cluster { return kafkatest.Start(t) },
		"old":   func(t *testing.T) *kafkatest.Cluster { return kafkatest.Fake(t, oldTransactions()) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorker(newRig(t, start(t), func(s *spec.Kafka) { s.TransactionTimeout = 1500 * time.Millisecond }))
			large := strings.Repeat("x", batchBytes)
			transaction, passes := w.Transaction(w.leases, 0), 0
			transaction.Records = func(yield func(*broker.Record) bool) {
				passes++
				for _, record := range brokertest.Records(w.first, large, "last") {
					if !yield(record) {
						return
					}
				}
				// The first record has been sent. The process now stalls until the broker aborts.
				w.Await("the transaction to time out", func() bool { return passes > 1 || w.Offset(w.first, broker.Newest) == 2 })
			}
			_, err := w.Commit(w.Ctx, transaction)
			w.Must(err)
			w.WantValues(w.ReadAll(w.first), large, "last")
		})
	}
}

func TestATransactionThatOutlastsItsTimeoutAsksForMoreTime(t *testing.T) {
	t.Parallel()
	const timeout = 1500 * time.Millisecond
	cluster := kafkatest.Fake(t)
	w := newWorker(newRig(t, cluster, func(s *spec.Kafka) { s.TransactionTimeout = timeout }))
	var asked atomic.Int32
	cluster.Fake.ControlKey(kmsg.InitProducerID.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		asked.CompareAndSwap(0, request.(*kmsg.InitProducerIDRequest).TransactionTimeoutMillis)
		return nil, nil, false
	})
	transaction := w.Transaction(w.leases, 0, brokertest.Records(w.first, strings.Repeat("x", batchBytes), "last")...)
	records := transaction.Records
	transaction.Records = func(yield func(*broker.Record) bool) {
		records(yield)
		w.Await("the transaction to time out", func() bool { return asked.Load() > 0 || w.Offset(w.first, broker.Newest) == 2 })
	}
	_, err := w.Commit(w.Ctx, transaction)
	if w.Must(err); asked.Load() != millis(2*timeout) {
		t.Errorf("the second try asked for %d ms, want twice %v", asked.Load(), timeout)
	}
}

func TestADelayedEndCannotCommitTheNextTransaction(t *testing.T) {
	withEitherProtocol(t, func(t *testing.T, cluster *kafkatest.Cluster) {
		// The second transaction fails after its records are written, so it must never show.
		delayEnd := func(tamper func(delayed *kmsg.EndTxnRequest, epoch int16)) worker {
			w := newWorker(newRig(t, cluster))
			end := setTrap[*kmsg.EndTxnRequest](t, cluster)
			wait := w.start(w.Ctx, "first")
			delayed := *end.await(w.rig)
			end.hangUp()
			w.wantDoubt(wait())

			offsets := setTrap[*kmsg.TxnOffsetCommitRequest](t, cluster)
			wait = w.start(w.Ctx, "second")
			tamper(&delayed, offsets.await(w.rig).ProducerEpoch)
			replay(w.rig, cluster, &delayed)
			w.Release(w.leases[0])
			offsets.hangUp()
			w.wantDoubt(wait())
			return w
		}
		delayEnd(func(*kmsg.EndTxnRequest, int16) {}).wantCommitted()
		// The control: had the producer kept its epoch, the delayed request would have struck.
		delayEnd(func(delayed *kmsg.EndTxnRequest, epoch int16) { delayed.ProducerEpoch = epoch }).wantCommitted("second")
	})
}

func TestOldTransactionsAreWarnedOfOnce(t *testing.T) {
	withEitherProtocol(t, func(t *testing.T, cluster *kafkatest.Cluster) {
		r := newRig(t, cluster)
		newWorker(r)
		newWorker(r)
		if n := r.log.count("transaction.version"); n > 1 || n == 1 != isOld(t) {
			t.Errorf("the log is:\n%s", r.log)
		}
	})
}
