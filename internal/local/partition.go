package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/task"
)

// A partitionRecord is how far a partition has been read.
type partitionRecord struct {
	Name string
	File bool
	// The next record is Skip records after Position.
	Position []byte
	Skip     int
	Core     task.Partition
	// Progress is in the connector's unit, and Loaded says that it has passed LoadSize, which is
	// where the partition ended when it was first seen.
	Progress, LoadSize int64
	Loaded             bool
	// QuietSince is when the partition was first found to have no more records, or None.
	QuietSince int64
	// Ended is not stored: until its whole source has ended, a partition may turn out to have grown.
	Ended bool `cbor:"-"`
}

// A partition is one that the engine reads.
type partition struct {
	partitionRecord
	input  *input
	number uint32
	// sealed is the record as of the last seal, and changed says that it differs.
	sealed  partitionRecord
	changed bool

	size       int64
	sequential bool
	// isGone says that the source no longer lists the partition.
	isGone bool
	reader connect.Reader
	// kept holds the batches that a sequential partition may have to give again. Position is where
	// kept[next] starts, and was where kept[0] does at the last seal.
	kept []*batch
	next int

	// exhausted says that the last records have been read, and resting that none were there.
	exhausted, resting bool
	isIdle             bool
	// readAt numbers the round that last read it.
	readAt uint64
}

// A batch is the result of one read.
type batch struct {
	connect.Batch
	position []byte
	isLast   bool
}

var batches = sync.Pool{New: func() any { return new(batch) }}

// A chunk is a part of a batch on its way through the rounds.
type chunk struct {
	task.Chunk
	partition *partition
	// spent is the batch, if it can be reused once the chunk is decoded.
	spent *batch
	// watermark is the connector's, and progress is where the chunk ends.
	watermark, progress int64
	isLast, isBehind    bool
	err                 error
}

func (c *chunk) len() int { return c.To - c.From }

func (p *partition) origin() task.Origin {
	return task.Origin{Source: p.input.Name, Partition: p.Name, File: p.File}
}

func (p *partition) open(ctx context.Context, follow bool) (err error) {
	if p.reader, err = p.input.connector.Open(ctx, p.Name, p.Position, follow); err != nil {
		p.reader = nil
	}
	return err
}

func (p *partition) closeReader() error {
	if p.reader == nil {
		return nil
	}
	defer func() { p.reader = nil }()
	return p.reader.Close()
}

// read returns the partition's next chunk, of at most limit records.
func (p *partition) read(ctx context.Context, limit int) (*chunk, error) {
	if p.next == len(p.kept) {
		b, err := p.readBatch(ctx, p.Skip+limit)
		if err != nil {
			return nil, err
		}
		p.kept = append(p.kept, b)
	}
	b := p.kept[p.next]
	c := &chunk{partition: p, watermark: instant.None, progress: p.Progress}
	c.Chunk = task.Chunk{Raw: &b.Batch, From: min(p.Skip, len(b.Items)), To: min(p.Skip+limit, len(b.Items)), Partition: p.number}
	if p.Skip += c.len(); c.To < len(b.Items) {
		return c, nil
	}
	p.Position, p.Skip, p.next = b.position, p.Skip-len(b.Items), p.next+1
	if c.isBehind = b.Behind || len(b.Items) > 0; p.Skip > 0 && (b.isLast || !c.isBehind) {
		return nil, fmt.Errorf("%s is shorter than it was when it was last read: restore it, or start over with the reset command", p.Name)
	}
	c.progress, c.isLast, p.exhausted = max(b.Progress, p.Progress), b.isLast, b.isLast
	if !b.Watermark.IsZero() {
		c.watermark = instant.Clamp(b.Watermark)
	}
	if p.resting = len(b.Items) == 0 && c.watermark == instant.None; p.sequential && (!p.resting || b.isLast) {
		p.input.keptBytes.Add(int64(len(b.Data)))
	} else {
		p.next--
		p.kept, c.spent = p.kept[:p.next], b
	}
	return c, nil
}

func (p *partition) readBatch(ctx context.Context, limit int) (*batch, error) {
	b := batches.Get().(*batch)
	b.Reset()
	if p.reader == nil && p.input.follow && p.isAtListedEnd() {
		b.position, b.isLast = p.Position, false
		return b, nil
	}
	if p.reader == nil {
		if err := p.open(ctx, p.input.follow); err != nil {
			return nil, err
		}
	}
	err := p.reader.Read(ctx, &b.Batch, limit)
	if b.isLast = errors.Is(err, io.EOF); err != nil && !b.isLast {
		return nil, err
	}
	if b.position = p.reader.Position(); b.isLast {
		return b, p.closeReader()
	}
	return b, nil
}

// isAtListedEnd reports whether a partition, of a source that has many, had no more when it was last listed.
func (p *partition) isAtListedEnd() bool {
	return p.input.hasMany() && p.Position != nil && p.size > 0 && p.Progress == p.size && !p.Ended
}

// spareReader closes the reader if there may be more partitions than open files allowed, and
// opening it again is cheap.
func (p *partition) spareReader() error {
	if p.input.hasMany() && (!p.sequential || p.isAtListedEnd()) {
		return p.closeReader()
	}
	return nil
}

// seal forgets the batches that the sealed epoch has used up.
func (p *partition) seal() {
	p.sealed = *p.toStore()
	for _, b := range p.kept[:p.next] {
		batches.Put(b)
	}
	p.kept = append(p.kept[:0], p.kept[p.next:]...)
	p.changed, p.next = false, 0
}

// rewind goes back to the last seal.
func (p *partition) rewind() error {
	p.partitionRecord, p.exhausted, p.resting = p.sealed, p.sealed.Ended, false
	p.next, p.isIdle = 0, false
	if p.sequential {
		return nil
	}
	p.kept = nil
	return p.closeReader()
}
