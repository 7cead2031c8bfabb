// Package memlog is the broker seam in memory, for simulations. Nothing in it waits, or happens by
// itself: its owner evicts members, times transactions out and compacts topics.
package memlog

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/broker"
)

// A Log is a cluster of brokers, and a client of it. The zero value is empty.
type Log struct {
	// Now, unless nil, gives the time of a record that has none.
	Now func() time.Time
	// Stall, unless nil, may make a read find that nothing has arrived yet.
	Stall func() bool

	mu     sync.Mutex
	topics map[string]*topic
	groups map[string]*group
	// open holds transactions, by their IDs.
	open   map[string]*transaction
	serial uint64
}

type topic struct {
	broker.Topic
	partitions []*partition
}

type partition struct {
	// entries has no element for a marker, or for what has been compacted or purged.
	entries    []entry
	first, end int64
	cursors    []*cursor
}

type entry struct {
	connect.Record
	offset int64
	// of is nil outside a transaction.
	of *transaction
}

func (l *Log) partition(p broker.Partition) (*partition, error) {
	if t := l.topics[p.Topic]; t != nil && p.Index < len(t.partitions) {
		return t.partitions[p.Index], nil
	}
	return nil, fmt.Errorf("%s: %w", p.Topic, broker.ErrNoTopic)
}

// Describe implements [broker.Client].
func (l *Log) Describe(_ context.Context, name string) (broker.Topic, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, err := l.partition(broker.Partition{Topic: name}); err != nil {
		return broker.Topic{}, err
	}
	return l.topics[name].Topic, nil
}

// Create implements [broker.Client].
func (l *Log) Create(_ context.Context, n broker.NewTopic) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.topics == nil {
		l.topics, l.groups, l.open = map[string]*topic{}, map[string]*group{}, map[string]*transaction{}
	}
	if l.topics[n.Name] != nil {
		return nil
	}
	t := &topic{Topic: broker.Topic{Partitions: n.Partitions, MaxRecordBytes: n.MaxRecordBytes, IsCompacted: n.IsCompacted, TombstoneLife: 24 * time.Hour}}
	l.serial++
	binary.BigEndian.PutUint64(t.ID[:], l.serial)
	for range n.Partitions {
		t.partitions = append(t.partitions, new(partition))
	}
	l.topics[n.Name] = t
	return nil
}

// Offsets implements [broker.Client].
func (l *Log) Offsets(_ context.Context, name string, at int64) (offsets []int64, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, err := l.partition(broker.Partition{Topic: name}); err != nil {
		return nil, err
	}
	for _, p := range l.topics[name].partitions {
		offset := p.end
		if at == broker.Oldest {
			offset = p.first
		} else if i := slices.IndexFunc(p.entries, func(e entry) bool { return at == broker.Newest || e.Time.UnixMilli() >= at }); i >= 0 && at >= 0 {
			offset = p.entries[i].offset
		}
		offsets = append(offsets, offset)
	}
	return offsets, nil
}

// Append implements [broker.Client].
func (l *Log) Append(_ context.Context, r *broker.Record) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	p, err := l.add(r, nil)
	if err == nil {
		p.announce()
	}
	return err
}

func (l *Log) add(r *broker.Record, of *transaction) (*partition, error) {
	p, err := l.partition(broker.Partition{Topic: r.Topic, Index: r.Partition})
	if err != nil {
		return nil, err
	}
	if len(r.Key)+len(r.Value) > l.topics[r.Topic].MaxRecordBytes {
		return nil, fmt.Errorf("a record is %w for topic %s", connect.ErrTooLarge, r.Topic)
	}
	e := entry{connect.Record{Key: bytes.Clone(r.Key), Time: r.Time, Tombstone: r.Tombstone}, p.end, of}
	if !r.Tombstone {
		e.Value = append([]byte{}, r.Value...)
	}
	for _, h := range r.Headers {
		e.Headers = append(e.Headers, connect.Header{Key: h.Key, Value: bytes.Clone(h.Value)})
	}
	if e.Time.IsZero() && l.Now != nil {
		e.Time = l.Now()
	}
	p.entries, p.end = append(p.entries, e), p.end+1
	return p, nil
}

func (p *partition) announce() {
	for _, c := range p.cursors {
		c.ready()
	}
}

// Purge implements [broker.Client].
func (l *Log) Purge(_ context.Context, before map[broker.Partition]int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for which, offset := range before {
		p, err := l.partition(which)
		if err != nil {
			return err
		}
		p.first = max(p.first, offset)
		p.entries = p.entries[p.find(p.first):]
	}
	return nil
}

// Compact removes from a topic the committed records that later ones have replaced, and if asked
// the tombstones too.
func (l *Log) Compact(name string, dropsTombstones bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.topics[name].partitions {
		stable, latest := p.stable(), map[string]int64{}
		for _, e := range p.entries[:p.find(stable)] {
			if e.isVisible() {
				latest[string(e.Key)] = e.offset
			}
		}
		p.entries = slices.DeleteFunc(slices.Clone(p.entries), func(e entry) bool {
			return e.offset < stable && (!e.isVisible() || latest[string(e.Key)] != e.offset || e.Tombstone && dropsTombstones)
		})
	}
}

// Committed implements [broker.Client].
func (l *Log) Committed(_ context.Context, name string) (map[broker.Partition]broker.Offset, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if g := l.groups[name]; g != nil {
		return maps.Clone(g.offsets), nil
	}
	return nil, nil
}

// Trouble implements [broker.Client].
func (*Log) Trouble() error { return nil }

// Close implements [broker.Client]. The log keeps what it has.
func (*Log) Close() {}
