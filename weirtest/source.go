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

// A logEntry is a record or a watermark. Most records are only a value, and have no detail.
type logEntry struct {
	value  []byte
	offset int64
	detail *entryDetail
	// decoded points to what the value decoded to when it was sent, until the engine takes that.
	decoded any
}

type entryDetail struct {
	record connect.Record
	// watermark, unless zero, makes the entry one.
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

func (l *partitionLog) addValue(value []byte) {
	l.entries = append(l.entries, logEntry{value: value, offset: l.records})
	l.records++
}

func (l *partitionLog) addRecord(record connect.Record) {
	l.entries = append(l.entries, logEntry{offset: l.records, detail: &entryDetail{record: record}})
	l.records++
}

func (l *partitionLog) addWatermark(to time.Time) {
	l.entries = append(l.entries, logEntry{detail: &entryDetail{watermark: to}})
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
		l.addWatermark(to)
	}
}

func (s *source) end() {
	if !s.hasEnded {
		s.used() // it takes a partition to tell the engine
		s.hasEnded = true
	}
}

// takeDecoded saves decoding a record twice. A replay decodes it anew, as it may have been changed.
func (s *source) takeDecoded(partition string, offset int64) (decoded any) {
	index, _ := strconv.Atoi(partition)
	entries := s.logs[index].entries[offset:] // only watermarks push a record back
	for entries[0].offset != offset || entries[0].detail != nil && !entries[0].detail.watermark.IsZero() {
		entries = entries[1:]
	}
	decoded, entries[0].decoded = entries[0].decoded, nil
	return decoded
}

func (*source) SetsWatermarks()    {}
func (*source) NumbersPartitions() {}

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
		switch entry := &r.log.entries[r.next]; {
		case entry.detail == nil:
			batch.AddValue(entry.offset, entry.value)
		case entry.detail.watermark.IsZero():
			batch.Add(entry.offset, entry.detail.record)
		default:
			batch.Watermark = entry.detail.watermark
		}
	}
	if r.source.hasEnded && r.next == len(r.log.entries) {
		return io.EOF
	}
	return nil
}

func (r *reader) Position() []byte { return binary.AppendUvarint(nil, uint64(r.next)) }
func (*reader) Close() error       { return nil }
