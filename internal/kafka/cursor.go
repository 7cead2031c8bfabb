package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/broker"
)

// A cursor has two ends. The fetcher fills its queue with batches, and the reader decompresses and
// decodes them one at a time, so that what waits in the queue is small.
type cursor struct {
	fetcher   *fetcher
	partition broker.Partition
	ready     func()
	// life ends at Close.
	life context.Context
	end  context.CancelFunc

	// The reader's end.
	position int64
	decoder  decoder
	// hasRecord says that the decoder holds a record that has not been visited.
	hasRecord bool
	readErr   error

	// The fetching end, which belongs to the goroutine that is finding its leader or fetching for it.
	topic    *broker.Topic
	leader   leader
	routedAt time.Time
	// isAtTail says that the last fetch found nothing further to ask for.
	isAtTail bool
	// servedAt is the number of the last response that had records for it.
	servedAt uint64
	gap      gap
	last     lastBatch
	patience patience

	// What the ends share, under the fetcher's lock.
	queue       []inBatch
	queuedBytes int
	// fetchedTo is the offset after all that was ever queued or passed over.
	fetchedTo int64
	// fetchErr comes after the queue.
	fetchErr error
	// isParked says that fetching has stopped until the reader makes room.
	isParked bool
}

func (c *client) Read(from broker.Partition, offset int64, ready func()) broker.Cursor {
	cur := &cursor{fetcher: c.fetcher, partition: from, ready: ready, position: offset, fetchedTo: offset, patience: patience{client: c}}
	cur.life, cur.end = context.WithCancel(c.life)
	if err := c.fetcher.add(cur); err != nil {
		cur.readErr = err
		ready()
	}
	return cur
}

func (c *cursor) Read(before int64, visit func(offset int64, record *connect.Record) (more bool)) error {
	d := &c.decoder
	for c.readErr == nil {
		if !c.hasRecord && d.left == 0 {
			batch, fetchedTo, err := c.fetcher.take(c)
			if batch == nil {
				*d = decoder{} // Let go of the last batch.
				c.position = max(c.position, min(fetchedTo, before))
				return err
			}
			c.failOn(d.open(batch))
			continue
		}
		if !c.hasRecord {
			if err := d.next(); err != nil {
				c.failOn(err)
				break
			}
			if d.offset < c.position { // A fetch starts at the start of a batch.
				continue
			}
		}
		if c.hasRecord = d.offset >= before; c.hasRecord {
			c.position = max(c.position, before)
			return nil
		}
		c.position = d.offset + 1
		if !visit(d.offset, &d.record) {
			return nil
		}
	}
	return c.readErr
}

func (c *cursor) failOn(err error) {
	if err != nil {
		c.readErr = fmt.Errorf("reading %s at offset %d: %w", nameOf(c.partition), c.position, err)
	}
}

func (c *cursor) Position() int64 { return c.position }

func (c *cursor) Close() {
	c.end()
	c.fetcher.remove(c)
	c.decoder, c.readErr = decoder{}, errors.New("the cursor is closed")
}
