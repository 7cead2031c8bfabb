package window

import (
	"errors"
	"fmt"
	"time"

	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/deep"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/keys"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/task"
)

// A combiner aggregates records before the shuffle, and sends one part for each key and window.
// It lets the watermark pass until that would close a window of which it holds a part.
type combiner[K, T, A any] struct {
	task    *task.Task
	at      *task.Place
	windows Windows
	keyer   *task.Keyer[K, T]
	add     func(*A, *T, *task.Meta)
	sender  *task.Sender[plan.NoKey, A]
	input   *task.Progress

	// parts is keyed by a window's end and a routed key.
	parts    state.Slots[A]
	firstEnd int64
	// room is how many more records it takes before it sends what it has.
	room int

	// The records of one warm batch that are on time: their indexes, and their keys in parts.
	indexes []int
	hashes  []uint32
	keys    []byte
	ends    []int
}

const (
	mostParts = 1 << 18
	// An accumulator that points to other memory may grow with each record.
	mostRecordsInGrowingParts = 1 << 16
)

func (c *combiner[K, T, A]) reset() {
	c.parts.Reset()
	if c.firstEnd, c.room = instant.End, 1<<62; deep.CanChange[A]() {
		c.room = mostRecordsInGrowingParts
	}
}

func (c *combiner[K, T, A]) receive(b *task.Batch[T]) error {
	for from := 0; from < len(b.Values); from += state.WarmBatch {
		if err := c.assign(b, from, min(from+state.WarmBatch, len(b.Values))); err != nil {
			return err
		}
		c.parts.Warm(c.hashes)
		start := 0
		for n, i := range c.indexes {
			key := c.keys[start:c.ends[n]]
			slot := c.parts.Find(c.hashes[n], key)
			if slot == state.NoSlot {
				slot = c.parts.Insert(c.hashes[n], key)
			}
			c.at.Meta, start = &b.Metas[i], c.ends[n]
			c.add(c.parts.Value(slot), &b.Values[i], c.at.Meta)
		}
	}
	if c.room -= len(b.Values); c.room <= 0 || c.parts.Len() >= mostParts {
		return c.flush()
	}
	return nil
}

// assign finds the window and the key of some records, and turns the late ones away.
func (c *combiner[K, T, A]) assign(b *task.Batch[T], from, to int) (err error) {
	c.indexes, c.hashes, c.keys, c.ends = c.indexes[:0], c.hashes[:0], c.keys[:0], c.ends[:0]
	start, end := instant.End, instant.End
	for i := from; i < to && err == nil; i++ {
		value, meta := &b.Values[i], &b.Metas[i]
		if meta.Time == instant.None {
			err = c.task.Reject(c.at.Node, meta, deadletter.BadTime, errNoTime, value)
			continue
		}
		if meta.Time < start || meta.Time >= end { // most records are in the window of the one before
			end = c.windows.endOf(meta.Time)
			start, c.firstEnd = end-int64(c.windows.size), min(c.firstEnd, end)
		}
		if mark := max(meta.Mark, c.input.Watermark); end <= mark {
			err = c.task.Reject(c.at.Node, meta, deadletter.Late, lateError(end, mark), value)
			continue
		}
		timed := state.AppendTime(c.keys, end)
		var key []byte
		if _, key, err = c.keyer.Key(c.task, timed, value, meta); len(key) > len(timed) {
			c.keys, c.indexes, c.ends = key, append(c.indexes, i), append(c.ends, len(key))
			c.hashes = append(c.hashes, state.QueueHash(end, uint32(keys.RouteOf(key[len(timed):]))))
		}
	}
	return err
}

var errNoTime = errors.New("the record has no event time: emit it with EmitFor, to give it that of a parent")

func lateError(end, mark int64) error {
	return fmt.Errorf("its window ended at %s, and the watermark had reached %s",
		instant.Time(end).Format(time.RFC3339Nano), instant.Time(mark).Format(time.RFC3339Nano))
}

func (c *combiner[K, T, A]) flush() error {
	for slot := range state.Slot(c.parts.Len()) {
		key := c.parts.Key(slot)
		routed := key[state.TimeBytes:]
		meta := resultMeta(c.at.Node.Salt, routed, state.TimeOf(key))
		c.at.Meta = &meta
		if err := c.sender.Send(plan.NoKey{}, routed, c.parts.Value(slot), &meta); err != nil {
			return err
		}
	}
	c.reset()
	return nil
}

// resultMeta is the envelope of a window's result, and of each part on its way there.
func resultMeta(salt uint64, routed []byte, end int64) task.Meta {
	meta := task.Unparented(salt, routed, end)
	meta.Time, meta.Mark = end-1, end-1
	return meta
}

func (c *combiner[K, T, A]) advance(inputs []task.Progress) (task.Progress, error) {
	// An idle input stops holding time back, so others could close the windows of what it holds.
	if input := inputs[0]; c.parts.Len() > 0 && (c.task.Turn.Flush || input.Idle || input.Watermark >= c.firstEnd) {
		if err := c.flush(); err != nil {
			return input, err
		}
	}
	if c.parts.Len() > 0 {
		c.task.Hold()
	}
	return c.sender.Advance(inputs)
}
