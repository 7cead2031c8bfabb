package weirtest

import (
	"context"
	"encoding/binary"
	"io"
	"strconv"
	"time"

	"github.com/weirstream/weir/connect"
)

// A source is a test's input: logs of encoded records and watermarks, which can be read again.
type source struct {
	name string
	// logs has one for each partition, which is nil until the partition is used.
	logs     []*partitionLog
	isLossy  bool
	hasEnded bool
}

type partitionLog struct {
	entries []logEntry
	records int64
}

// A logEntry is a record, or a watermark if that is not zero.
type logEntry struct {
	record    connect.Record
	offset    int64
	watermark time.Time
}

func (s *source) configure(partitions int, allExist, isLossy bool) {
	s.isLossy = isLossy
	for len(s.logs) < partitions {
		s.logs = append(s.logs, nil)
	}
	for i := 0; allExist && i < partitions; i++ {
		s.log(i)
	}
}

func (s *source) log(partition int) *partitionLog {
	if s.logs[partition] == nil {
		s.logs[partition] = new(partitionLog)
	}
	return s.logs[partition]
}

func (l *partitionLog) add(record connect.Record) {
	l.entries = append(l.entries, logEntry{record: record, offset: l.records})
	l.records++
}

// used returns the partitions that exist, of which there is then at least one.
func (s *source) used() (logs []*partitionLog) {
	for _, l := range s.logs {
		if l != nil {
			logs = append(logs, l)
		}
	}
	if logs == nil {
		return []*partitionLog{s.log(0)}
	}
	return logs
}

func (s *source) addWatermark(to time.Time) {
	if s.hasEnded {
		return
	}
	for _, l := range s.used() {
		l.entries = append(l.entries, logEntry{watermark: to})
	}
}

func (s *source) end() {
	if !s.hasEnded {
		s.used() // it takes a partition to tell the engine
		s.hasEnded = true
	}
}

func (*source) SetsWatermarks() {}

func (s *source) Partitions(context.Context) (partitions []connect.Partition, _ error) {
	for i, l := range s.logs {
		if l != nil {
			partitions = append(partitions, connect.Partition{Name: strconv.Itoa(i)})
		}
	}
	return partitions, nil
}

func (s *source) Open(_ context.Context, partition string, position []byte, _ bool) (connect.Reader, error) {
	index, err := strconv.Atoi(partition)
	next, _ := binary.Uvarint(position)
	return &reader{source: s, log: s.logs[index], next: int(next)}, err
}

type reader struct {
	source *source
	log    *partitionLog
	next   int
}

func (r *reader) Read(_ context.Context, batch *connect.Batch, limit int) error {
	for ; r.next < len(r.log.entries) && len(batch.Items) < limit && batch.Watermark.IsZero(); r.next++ {
		if entry := &r.log.entries[r.next]; entry.watermark.IsZero() {
			batch.Add(entry.offset, entry.record)
		} else {
			batch.Watermark = entry.watermark
		}
	}
	if r.source.hasEnded && r.next == len(r.log.entries) {
		return io.EOF
	}
	return nil
}

func (r *reader) Position() []byte { return binary.AppendUvarint(nil, uint64(r.next)) }
func (*reader) Close() error       { return nil }
