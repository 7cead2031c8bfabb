package memlog

import (
	"cmp"
	"slices"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/broker"
)

type cursor struct {
	log   *Log
	of    *partition
	next  int64
	ready func()
	err   error
}

// Read implements [broker.Client].
func (l *Log) Read(from broker.Partition, offset int64, ready func()) broker.Cursor {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := &cursor{log: l, next: offset, ready: ready}
	if c.of, c.err = l.partition(from); c.err == nil {
		c.of.cursors = append(c.of.cursors, c)
	}
	ready()
	return c
}

// find returns the index of the first entry from an offset on.
func (p *partition) find(offset int64) int {
	i, _ := slices.BinarySearchFunc(p.entries, offset, func(e entry, offset int64) int { return cmp.Compare(e.offset, offset) })
	return i
}

// stable returns the first offset of a transaction that is still open, or else the end.
func (p *partition) stable() int64 {
	if i := slices.IndexFunc(p.entries, entry.isPending); i >= 0 {
		return p.entries[i].offset
	}
	return p.end
}

func (e entry) isPending() bool { return e.of != nil && e.of.state == isOpen }
func (e entry) isVisible() bool { return e.of == nil || e.of.state == isCommitted }

func (c *cursor) Read(before int64, visit func(int64, *connect.Record) bool) error {
	c.log.mu.Lock()
	defer c.log.mu.Unlock()
	p := c.of
	switch {
	case c.err != nil:
		return c.err
	case c.next < p.first || c.next > p.end:
		return broker.ErrOutOfRange
	case c.next < min(p.end, before) && c.log.Stall != nil && c.log.Stall():
		c.ready()
		return nil
	}
	stop := min(p.end, before)
	for _, e := range p.entries[p.find(c.next):] {
		if e.offset >= stop || e.isPending() {
			stop = min(stop, e.offset)
			break
		}
		if c.next = e.offset + 1; e.isVisible() && !visit(e.offset, &e.Record) {
			return nil
		}
	}
	c.next = max(c.next, stop)
	return nil
}

func (c *cursor) Position() int64 { return c.next }

func (c *cursor) Close() {
	c.log.mu.Lock()
	defer c.log.mu.Unlock()
	if c.of != nil {
		c.of.cursors = slices.DeleteFunc(c.of.cursors, func(other *cursor) bool { return other == c })
	}
}
