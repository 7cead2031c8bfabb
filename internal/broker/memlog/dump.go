package memlog

import (
	"encoding/binary"
	"time"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/broker"
)

// A Dump is what a log has committed, as plain values. Fixtures keep it as JSON, so its fields keep their names.
type Dump struct {
	Topics map[string]DumpedTopic
	Groups map[string]DumpedGroup
}

// A DumpedTopic has its settings and its partitions.
type DumpedTopic struct {
	Settings   broker.Topic
	Partitions []DumpedPartition
}

// A DumpedPartition has the offsets from First to End, not all of which have a record.
type DumpedPartition struct {
	First, End int64
	Records    []DumpedRecord
}

// A DumpedRecord is a record and its offset.
type DumpedRecord struct {
	Offset     int64
	Key, Value []byte           `json:",omitzero"`
	Time       time.Time        `json:",omitzero"`
	Headers    []connect.Header `json:",omitzero"`
	Tombstone  bool             `json:",omitzero"`
}

// A DumpedGroup shares out so many partitions, and has offsets by topic and partition.
type DumpedGroup struct {
	Partitions int
	Offsets    map[string]map[int]broker.Offset
}

// Dump returns what the log holds, as if every open transaction were aborted.
func (l *Log) Dump() Dump {
	l.mu.Lock()
	defer l.mu.Unlock()
	d := Dump{map[string]DumpedTopic{}, map[string]DumpedGroup{}}
	for name, t := range l.topics {
		dumped := DumpedTopic{Settings: t.Topic}
		for _, p := range t.partitions {
			var records []DumpedRecord
			for _, e := range p.entries {
				if e.isVisible() {
					records = append(records, DumpedRecord{e.offset, e.Key, e.Value, e.Time, e.Headers, e.Tombstone})
				}
			}
			dumped.Partitions = append(dumped.Partitions, DumpedPartition{p.first, p.end, records})
		}
		d.Topics[name] = dumped
	}
	for name, g := range l.groups {
		offsets := map[string]map[int]broker.Offset{}
		for p, offset := range g.offsets {
			if offsets[p.Topic] == nil {
				offsets[p.Topic] = map[int]broker.Offset{}
			}
			offsets[p.Topic][p.Index] = offset
		}
		d.Groups[name] = DumpedGroup{len(g.holders), offsets}
	}
	return d
}

// Load returns a log that holds a dump, and whose groups have no members.
func Load(d Dump) *Log {
	l := &Log{topics: map[string]*topic{}, groups: map[string]*group{}, open: map[string]*transaction{}}
	for name, dumped := range d.Topics {
		t := &topic{Topic: dumped.Settings}
		for _, from := range dumped.Partitions {
			p := &partition{first: from.First, end: from.End}
			for _, r := range from.Records {
				record := connect.Record{Key: r.Key, Value: r.Value, Time: r.Time, Headers: r.Headers, Tombstone: r.Tombstone}
				p.entries = append(p.entries, entry{Record: record, offset: r.Offset})
			}
			t.partitions = append(t.partitions, p)
		}
		l.topics[name], l.serial = t, max(l.serial, binary.BigEndian.Uint64(t.ID[:]))
	}
	for name, dumped := range d.Groups {
		g := &group{holders: make([]holder, dumped.Partitions), offsets: map[broker.Partition]broker.Offset{}}
		for topic, offsets := range dumped.Offsets {
			for index, offset := range offsets {
				g.offsets[broker.Partition{Topic: topic, Index: index}] = offset
			}
		}
		l.groups[name] = g
	}
	return l
}
