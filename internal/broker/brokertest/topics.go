package brokertest

import (
	"bytes"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/broker"
)

func describeMakesNoTopic(r *Rig) {
	name := newName()
	for range 2 {
		if _, err := r.Client.Describe(r.Ctx, name); !errors.Is(err, broker.ErrNoTopic) {
			r.Fatalf("got %v, want ErrNoTopic", err)
		}
	}
	if err := r.Client.Trouble(); err != nil {
		r.Errorf("a missing topic counts as an outage: %v", err)
	}
}

func createKeepsATopicThatExists(r *Rig) {
	name := newName()
	r.Must(r.Client.Create(r.Ctx, broker.NewTopic{Name: name, Partitions: 3, IsCompacted: true, MaxRecordBytes: 2 << 20}))
	first, err := r.Client.Describe(r.Ctx, name)
	r.Must(err)
	if first.Partitions != 3 || !first.IsCompacted || first.TombstoneLife <= 0 || first.MaxRecordBytes < 2<<20 || first.MaxAge != 0 {
		r.Errorf("the topic is described as %+v", first)
	}

	other := r.Another()
	r.Must(other.Client.Create(r.Ctx, broker.NewTopic{Name: name, Partitions: 5, MaxRecordBytes: 1 << 20}))
	second, err := other.Client.Describe(r.Ctx, name)
	r.Must(err)
	if second != first {
		r.Errorf("a second Create changed the topic from %+v to %+v", first, second)
	}
	plain, err := r.Client.Describe(r.Ctx, r.Topic(1))
	r.Must(err)
	if plain.ID == first.ID || plain.IsCompacted || plain.MaxAge != 0 {
		r.Errorf("another topic is described as %+v", plain)
	}
}

func offsetsFindsEndsAndTimes(r *Rig) {
	topic, start := r.Topic(2), time.Now().Add(-time.Hour).UnixMilli()
	for i, record := range Records(broker.Partition{Topic: topic, Index: 1}, "a", "b", "c") {
		record.Time = time.UnixMilli(start + int64(i)*10)
		r.Must(r.Client.Append(r.Ctx, record))
	}
	for at, want := range map[int64]int64{broker.Oldest: 0, broker.Newest: 3, 0: 0, start: 0, start + 1: 1, start + 20: 2, start + 21: 3} {
		got, err := r.Client.Offsets(r.Ctx, topic, at)
		r.Must(err)
		if !slices.Equal(got, []int64{0, want}) {
			r.Errorf("at %d, with the first record at %d, the offsets are %v, want [0 %d]", at, start, got, want)
		}
	}
}

func recordsComeBackAsWritten(r *Rig) {
	topic, then := r.Topic(1), time.Now().Add(-time.Hour).Truncate(time.Millisecond)
	log := broker.Partition{Topic: topic}
	want := []connect.Record{
		{Value: []byte("no key"), Time: then},
		{Key: []byte{}, Value: []byte("an empty key"), Time: then.Add(-time.Minute)},
		{Key: []byte("a nil value"), Time: then},
		{Key: []byte("an empty value"), Value: []byte{}, Time: then},
		{Key: []byte("a tombstone"), Tombstone: true, Time: then},
		{Value: []byte("headers"), Time: then, Headers: []connect.Header{{Key: "a", Value: []byte("1")}, {Key: "a", Value: []byte("2")}, {Key: "b"}}},
		{Value: []byte("other headers"), Time: then, Headers: []connect.Header{{Key: "c", Value: []byte("3")}}},
		{Value: []byte("the time of writing")},
	}
	var records []*broker.Record
	for _, record := range want {
		records = append(records, &broker.Record{Topic: topic, Record: record})
		r.Must(r.Client.Append(r.Ctx, records[len(records)-1]))
	}
	member := r.Join(topic, 0)
	member.Write(member.Hold(0), records...)

	got := r.ReadAll(log)
	if len(got) != 2*len(want) {
		r.Fatalf("read %d records, want %d", len(got), 2*len(want))
	}
	for i, record := range got {
		want := want[i%len(want)]
		if want.Time.IsZero() && time.Since(record.Time).Abs() < 10*time.Minute {
			want.Time = record.Time
		}
		if diff := cmp.Diff(want, record, cmp.Comparer(bytes.Equal)); diff != "" || (want.Key == nil) != (record.Key == nil) {
			r.Errorf("record %d has the key %#v, and differs by (-want +got):\n%s", i, record.Key, diff)
		}
	}
}

func theLargestRecordFits(r *Rig) {
	log := broker.Partition{Topic: newName()}
	r.Must(r.Client.Create(r.Ctx, broker.NewTopic{Name: log.Topic, Partitions: 1, MaxRecordBytes: 17 << 20}))
	topic, err := r.Client.Describe(r.Ctx, log.Topic)
	r.Must(err)
	largest := connect.Record{Key: []byte("k"), Headers: []connect.Header{{Key: "h", Value: []byte("v")}}}
	largest.Value = noise(topic.MaxRecordBytes - 3 - broker.HeaderBytes)

	member := r.Join(log.Topic, 0)
	member.Write(member.Hold(0), Records(log, "before")[0], &broker.Record{Topic: log.Topic, Record: largest}, Records(log, "after")[0])
	r.WantValues(r.ReadAll(log), "before", string(largest.Value), "after")
}

// noise returns bytes that do not compress.
func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data) // It never fails.
	return data
}

func readStopsWhereItIsTold(r *Rig) {
	log := broker.Partition{Topic: r.Topic(1)}
	member := r.Join(log.Topic, 0)
	end := member.Write(member.Hold(0), Records(log, "a", "b", "c", "d", "e")...)[log]

	cursor := r.Open(log, end-4)
	if cursor.Position() != end-4 {
		r.Errorf("a cursor opened at %d is at %d", end-4, cursor.Position())
	}
	r.WantValues(r.ReadTo(cursor, end-3), "b")
	r.WantValues(r.ReadTo(cursor, end-4))
	if cursor.Position() != end-3 {
		r.Errorf("a cursor that read up to %d is at %d", end-3, cursor.Position())
	}
	var visited []int64
	r.Await("a record", func() bool {
		r.Must(cursor.Read(end, func(offset int64, _ *connect.Record) bool {
			visited = append(visited, offset)
			return false
		}))
		return len(visited) > 0
	})
	if !slices.Equal(visited, []int64{end - 3}) || cursor.Position() != end-2 {
		r.Errorf("a read that was cut short at %d visited %v, and left the cursor at %d", end-3, visited, cursor.Position())
	}
	r.WantValues(r.ReadTo(cursor, end), "d", "e")

	cursor.Close()
	r.WantValues(r.ReadTo(r.Open(log, end-5), end), "a", "b", "c", "d", "e")
}

func readyIsCalledForNewRecords(r *Rig) {
	log := broker.Partition{Topic: r.Topic(1)}
	var isReady atomic.Bool
	cursor := r.Client.Read(log, 0, func() { isReady.Store(true) })
	defer cursor.Close()
	for i := range int64(3) {
		r.Append(log, "a")
		r.Await("ready to announce a record", func() bool {
			if isReady.Swap(false) {
				r.Must(cursor.Read(1<<62, func(int64, *connect.Record) bool { return true }))
			}
			return cursor.Position() == i+1
		})
	}
}

func anUnreadCursorHoldsNoOtherUp(r *Rig) {
	topic := r.Topic(2)
	unread, read := broker.Partition{Topic: topic}, broker.Partition{Topic: topic, Index: 1}
	backlog := slices.Repeat([]string{string(noise(512 << 10))}, 10)
	r.Append(unread, backlog...)
	waiting := r.Open(unread, 0)

	cursor := r.Open(read, 0)
	for i, value := range strings.Fields("a b c") {
		r.Append(read, value)
		r.WantValues(r.ReadTo(cursor, int64(i+1)), value)
	}
	r.WantValues(r.ReadTo(waiting, int64(len(backlog))), backlog...)
}

func offsetsOutsideTheLogAreErrors(r *Rig) {
	log := broker.Partition{Topic: r.Topic(1)}
	r.Append(log, "a", "b", "c")
	r.Must(r.Client.Purge(r.Ctx, map[broker.Partition]int64{log: 2}))
	r.Must(r.Client.Purge(r.Ctx, map[broker.Partition]int64{log: 1}))
	if oldest := r.Offset(log, broker.Oldest); oldest != 2 {
		r.Errorf("after a purge before 2 the oldest offset is %d", oldest)
	}
	for _, offset := range []int64{1, 4} {
		cursor := r.Open(log, offset)
		if err := r.ReadError(cursor); !errors.Is(err, broker.ErrOutOfRange) {
			r.Errorf("reading at %d: got %v, want ErrOutOfRange", offset, err)
		}
		cursor.Close()
	}
	r.WantValues(r.ReadAll(log), "c")
}
