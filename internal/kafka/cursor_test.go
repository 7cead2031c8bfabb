package kafka

import (
	"crypto/rand"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/broker/brokertest"
	"github.com/weirstream/weir/internal/kafka/kafkatest"
)

// beginOther opens a transaction of franz-go's own producer, with one value.
func beginOther(r rig, other *kgo.Client, log broker.Partition, value string) {
	r.Helper()
	r.Must(other.BeginTransaction())
	r.Must(other.ProduceSync(r.Ctx, &kgo.Record{Topic: log.Topic, Value: []byte(value)}).FirstErr())
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return string(data)
}

func TestPositionPassesMarkersAndAbortedRecordsButNotAnOpenTransaction(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Start(t)
	r := newRig(t, cluster)
	log := broker.Partition{Topic: r.Topic(1)}
	a, b := cluster.Client(kgo.TransactionalID(cluster.Name("a"))), cluster.Client(kgo.TransactionalID(cluster.Name("b")))
	beginOther(r, a, log, "aborted")
	beginOther(r, b, log, "committed beside it")
	r.Must(b.EndTransaction(r.Ctx, kgo.TryCommit))
	r.Must(a.EndTransaction(r.Ctx, kgo.TryAbort))
	beginOther(r, a, log, "committed after it")
	r.Must(a.EndTransaction(r.Ctx, kgo.TryCommit))
	r.Await("the markers", func() bool { return r.Offset(log, broker.Newest) == 6 })
	beginOther(r, a, log, "open")
	if end := r.Offset(log, broker.Newest); end != 7 {
		t.Errorf("the newest offset is %d, want 7, which is beyond the open transaction", end)
	}

	cursor := r.Open(log, 0)
	r.WantValues(r.ReadTo(cursor, 6), "committed beside it", "committed after it")
	time.Sleep(2 * longPoll)
	r.Must(cursor.Read(100, func(int64, *connect.Record) bool { return true }))
	if cursor.Position() != 6 {
		t.Fatalf("the cursor is at %d, past the start of an open transaction", cursor.Position())
	}

	// Joining under the same ID aborts it, and the log then ends in that marker.
	membership := brokertest.Membership(log.Topic, 0)
	membership.TransactionID = cluster.Name("a")
	r.JoinAs(membership)
	r.WantValues(r.ReadTo(cursor, 8))
}

func TestPositionPassesWhatCompactionRemoved(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Fake(t)
	r := newRig(t, cluster)
	log := broker.Partition{Topic: cluster.Topic("t", 1, "cleanup.policy=compact")}
	for i, key := range strings.Fields("a b b b c") {
		cluster.Produce(log.Topic, kgo.KeyStringRecord(key, key+strconv.Itoa(i)))
	}
	cluster.Fake.Compact()
	cursor := r.Open(log, 0)
	r.WantValues(r.ReadTo(cursor, 2), "a0")
	if cursor.Position() != 2 {
		t.Errorf("a cursor that read up to 2, in a gap, is at %d", cursor.Position())
	}
	r.WantValues(r.ReadTo(cursor, 5), "b3", "c4")
}

func TestAnEmptyEndIsPassedOnlyInACompactedTopic(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Fake(t)
	r := newRig(t, cluster)
	compacted, plain := broker.Partition{Topic: cluster.Topic("c", 1, "cleanup.policy=compact")}, broker.Partition{Topic: r.Topic(1)}
	cluster.Fake.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.Fake.KeepControl()
		time.Sleep(5 * time.Millisecond)
		response := request.ResponseKind().(*kmsg.FetchResponse)
		for _, topic := range request.(*kmsg.FetchRequest).Topics {
			empty := kmsg.NewFetchResponseTopicPartition()
			empty.HighWatermark, empty.LastStableOffset = 12, 9
			response.Topics = append(response.Topics, kmsg.FetchResponseTopic{TopicID: topic.TopicID, Partitions: []kmsg.FetchResponseTopicPartition{empty}})
		}
		return response, nil, true
	})
	start := time.Now()
	stuck := r.Open(plain, 0)
	cursor := r.Open(compacted, 0)
	r.WantValues(r.ReadTo(cursor, 9))
	if took := time.Since(start); took < gapBelievedAfter {
		t.Errorf("the gap was believed after %s", took)
	}
	time.Sleep(2 * longPoll)
	for cursor, want := range map[broker.Cursor]int64{cursor: 9, stuck: 0} {
		if r.Must(cursor.Read(100, nil)); cursor.Position() != want {
			t.Errorf("a cursor is at %d, want %d", cursor.Position(), want)
		}
	}
}

func TestInputThatAgesOutUnderACursorIsAnErrorByName(t *testing.T) {
	t.Parallel()
	r := newRig(t, kafkatest.Start(t))
	log := broker.Partition{Topic: r.Topic(1)}
	r.Append(log, slices.Repeat([]string{noise(512 << 10)}, 10)...)
	cursor := r.Open(log, 0)
	r.ReadTo(cursor, 1)
	r.Must(r.Client.Purge(r.Ctx, map[broker.Partition]int64{log: 9}))

	var err error
	next := int64(1)
	r.Await("an error", func() bool {
		err = cursor.Read(100, func(offset int64, _ *connect.Record) bool {
			if offset != next {
				t.Fatalf("the cursor went from %d to %d", next, offset)
			}
			next++
			return true
		})
		return err != nil
	})
	wantError(t, err, nameOf(log), "offset "+strconv.FormatInt(next, 10))
	if !errors.Is(err, broker.ErrOutOfRange) {
		t.Errorf("got %v, want ErrOutOfRange", err)
	}
}

func TestATopicThatIsMadeAgainIsAnError(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Start(t)
	r := newRig(t, cluster)
	w, topic := newWorker(r), cluster.Topic("t", 2)
	early, late := broker.Partition{Topic: topic}, broker.Partition{Topic: topic, Index: 1}
	r.Append(early, "old")
	cursor := r.Open(early, 0)
	r.WantValues(r.ReadTo(cursor, 1), "old")

	_, err := cluster.Admin.DeleteTopic(r.Ctx, topic)
	r.Must(err)
	other := r.Another()
	r.Await("the topic to go", func() bool { return !cluster.HasTopic(topic) })
	r.Must(other.Client.Create(r.Ctx, broker.NewTopic{Name: topic, Partitions: 2}))
	other.Append(early, "new", "newer")
	other.Append(late, "new")

	wantError(t, r.ReadError(cursor), topic)
	wantError(t, r.ReadError(r.Open(late, 0)), topic, "deleted and made again")
	_, err = w.Commit(r.Ctx, w.Transaction(w.leases, 0, brokertest.Records(late, "misplaced")...))
	wantError(t, err, topic, "deleted and made again")
}

func TestATopicThatIsDeletedIsAnError(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Start(t)
	r := newRig(t, cluster)
	w, log := newWorker(r), broker.Partition{Topic: cluster.Topic("t", 1)}
	r.Append(log, "a")
	cursor := r.Open(log, 0)
	r.ReadTo(cursor, 1)
	_, err := cluster.Admin.DeleteTopic(r.Ctx, log.Topic)
	r.Must(err)
	if err := r.ReadError(cursor); !errors.Is(err, broker.ErrNoTopic) {
		t.Errorf("reading gave %v, want ErrNoTopic", err)
	}
	transaction := w.Transaction(w.leases, 0, brokertest.Records(w.first, "a")...)
	transaction.Offsets[log] = broker.Offset{At: 1}
	if _, err := w.Commit(r.Ctx, transaction); !errors.Is(err, broker.ErrNoTopic) {
		t.Errorf("committing its offset gave %v, want ErrNoTopic", err)
	}
}

func TestANewCursorDoesNotWaitForALongPoll(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Fake(t)
	r := newRig(t, cluster)
	quiet := broker.Partition{Topic: r.Topic(2)}
	full := broker.Partition{Topic: quiet.Topic, Index: 1}
	backlog := slices.Repeat([]string{noise(512 << 10)}, 8)
	r.Append(full, backlog...)
	poll := setTrap(t, cluster, func(request *kmsg.FetchRequest) bool { return request.MaxWaitMillis > 0 })
	r.Open(quiet, 0)
	poll.await(r)
	start := time.Now()
	r.WantValues(r.ReadAll(full), backlog...)
	if took := time.Since(start); took > 8*time.Second {
		t.Errorf("reading took %s, as long as the poll takes to time out", took)
	}
}

func TestAnUnreadCursorFetchesLittleAndNothingTwice(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Fake(t)
	r := newRig(t, cluster)
	log := broker.Partition{Topic: r.Topic(1)}
	backlog := slices.Repeat([]string{noise(100 << 10)}, 60)
	r.Append(log, backlog...)
	var furthest atomic.Int64
	furthest.Store(-1)
	observe(cluster, func(request kmsg.Request) {
		if fetch, ok := request.(*kmsg.FetchRequest); ok {
			if offset := fetch.Topics[0].Partitions[0].FetchOffset; offset <= furthest.Swap(offset) && offset < 60 {
				t.Errorf("offset %d was fetched again", offset)
			}
		}
	})
	cursor := r.Open(log, 0)
	r.Await("a fetch", func() bool { return furthest.Load() >= 0 })
	time.Sleep(3 * longPoll)
	if offset := furthest.Load(); offset*100<<10 > mostPrefetchBytes {
		t.Errorf("a cursor that nobody reads has asked for offset %d", offset)
	}
	r.WantValues(r.ReadTo(cursor, 60), backlog...)
}

type countingListener struct {
	net.Listener
	accepted *atomic.Int64
}

func (l countingListener) Accept() (net.Conn, error) {
	defer l.accepted.Add(1)
	return l.Listener.Accept()
}

func TestHundredsOfCursorsShareConnectionsAndFollowTheirLeaders(t *testing.T) {
	t.Parallel()
	const brokers, partitions = 3, 300
	var connections atomic.Int64
	cluster := kafkatest.Fake(t, kfake.NumBrokers(brokers), kfake.ListenFn(func(network, _ string) (net.Listener, error) {
		listener, err := net.Listen(network, "127.0.0.1:0")
		return countingListener{listener, &connections}, err
	}))
	w := newWorker(newRig(t, cluster))
	topic := w.Topic(partitions)
	before := connections.Load()
	var cursors []broker.Cursor
	for i := range partitions {
		cursors = append(cursors, w.Open(broker.Partition{Topic: topic, Index: i}, 0))
	}
	for round := range 3 {
		var records []*broker.Record
		for i := range partitions {
			records = append(records, brokertest.Records(broker.Partition{Topic: topic, Index: i}, strconv.Itoa(i+round))...)
		}
		ends := w.Write(w.leases, records...)
		for i, cursor := range cursors {
			w.WantValues(w.ReadTo(cursor, ends[broker.Partition{Topic: topic, Index: i}]), strconv.Itoa(i+round))
		}
		cluster.Fake.ShufflePartitionLeaders()
		cluster.Fake.RehashCoordinators()
	}
	if made := connections.Load() - before; made > 12*brokers {
		t.Errorf("%d connections were made", made)
	}
}

func TestBatchesLargerThanAResponseArriveBesideOthers(t *testing.T) {
	t.Parallel()
	r := newRig(t, kafkatest.Start(t))
	busy := broker.Partition{Topic: "large-" + rand.Text()}
	large := broker.Partition{Topic: busy.Topic, Index: 1}
	r.Must(r.Client.Create(r.Ctx, broker.NewTopic{Name: busy.Topic, Partitions: 2, MaxRecordBytes: 8 << 20}))
	r.Append(busy, slices.Repeat([]string{noise(600 << 10)}, 12)...)
	r.Append(large, noise(5<<20), noise(5<<20))
	first, second := r.Open(busy, 0), r.Open(large, 0)
	r.Await("both cursors to reach their ends", func() bool {
		for _, cursor := range []broker.Cursor{first, second} {
			r.Must(cursor.Read(100, func(int64, *connect.Record) bool { return true }))
		}
		return first.Position() == 12 && second.Position() == 2
	})
}
