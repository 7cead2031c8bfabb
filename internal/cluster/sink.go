package cluster

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/murmur"
	"github.com/weirstream/weir/internal/pack"
	"github.com/weirstream/weir/internal/task"
)

// timeHeader holds a record's time where the topic's own field cannot.
const timeHeader = "weir-time"

// A sink frames records for a topic. They join the epoch's transaction, so it publishes nothing itself.
type sink struct {
	connect.Sink
	name  string
	topic broker.Topic
}

func (s *sink) Partitions() int { return s.topic.Partitions }

func (s *sink) Frame(payload []byte, r *connect.Record) ([]byte, error) {
	value, partition := r.Value, r.Partition
	if r.Tombstone {
		value = nil
	} else if value == nil {
		value = []byte{}
	}
	size := len(r.Key) + len(value) + broker.HeaderBytes + len(timeHeader) + len(time.RFC3339Nano)
	for _, h := range r.Headers {
		size += broker.HeaderBytes + len(h.Key) + len(h.Value)
	}
	switch {
	case size > s.topic.MaxRecordBytes:
		return nil, fmt.Errorf("the record is %w for topic %s: about %d bytes, and its max.message.bytes allows %d",
			connect.ErrTooLarge, s.name, size, s.topic.MaxRecordBytes)
	case r.Key == nil && s.topic.IsCompacted:
		return nil, task.Fatal(task.Blameless(fmt.Errorf("topic %s is compacted, so its records need keys: make the sink WithKey", s.name)))
	case r.Key != nil && partition == connect.AnyPartition:
		partition = murmur.Partition(r.Key, s.topic.Partitions)
	}
	payload = binary.AppendVarint(binary.AppendVarint(payload, int64(partition)), r.Time.Unix())
	payload = binary.AppendUvarint(payload, uint64(r.Time.Nanosecond()))
	return pack.AppendHeaders(pack.AppendBytes(pack.AppendBytes(payload, r.Key), value), r.Headers), nil
}

// each yields the records of a share's payload. Those that nothing else places all go to one
// partition, which keeps their order.
func (s *sink) each(payload []byte, share int, now time.Time, yield func(*broker.Record) bool) bool {
	earliest, latest := time.UnixMilli(1), time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
	if s.topic.MaxAge > 0 && s.topic.MaxAge/2 < now.Sub(earliest) { // a record that is nearly too old would not be there for long
		earliest = now.Add(-s.topic.MaxAge / 2)
	}
	if s.topic.MaxAhead > 0 {
		latest = now.Add(s.topic.MaxAhead / 2)
	}
	record := broker.Record{Topic: s.name}
	for from := (pack.Reader{Rest: payload}); len(from.Rest) > 0; {
		r := &record.Record
		r.Partition, r.Time = int(from.Varint()), time.Unix(from.Varint(), int64(from.Uvarint()))
		r.Key, r.Value, r.Headers = from.Bytes(), from.Bytes(), from.Headers()
		if r.Tombstone = r.Value == nil; r.Partition == connect.AnyPartition {
			r.Partition = share % s.topic.Partitions
		}
		if !r.Time.IsZero() && (r.Time.Before(earliest) || r.Time.After(latest)) {
			r.Headers = append(r.Headers, connect.Header{Key: timeHeader, Value: r.Time.UTC().AppendFormat(nil, time.RFC3339Nano)})
			r.Time = time.Time{}
		}
		if !yield(&record) {
			return false
		}
	}
	return true
}
