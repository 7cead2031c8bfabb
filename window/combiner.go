package window

import (
	"github.com/weirstream/weir/internal/deep"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/keys"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/span"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/task"
)

// A combiner aggregates records before the shuffle, into one part for each key and slice of time.
// It lets the watermark pass until that would make a part late.
//
// A part's envelope has the time of its first record as its mark, and of its last as its time.
type combiner[K, T, A any] struct {
	*task.Base
	windows Windows
	cutter  cutter
	keyer   *task.Keyer[K, T]
	add     func(*A, *T, *task.Meta)
	sender  *task.Sender[plan.NoKey, A]
	// gate is nil on the clock, where the receiver decides the time.
	gate *task.Gate[T]

	// parts is keyed by a slice's start and a routed key. Only sessions need extents, by slot.
	parts   state.Slots[A]
	extents []extent
	// links holds, by slot, the encoded spans of a part's first records that are sampled.
	links map[state.Slot][]byte
	// closes is the watermark at which the earliest part would be late.
	closes int64
	// room is how many more records it takes before it sends what it has.
	room int

	// The records of one warm batch that are in time: their indexes, and their keys in parts.
	indexes []int
	hashes  []uint32
	keys    []byte
	ends    []int
	slots   []state.Slot
}

// An extent is the times of the first and the last of some records.
type extent struct{ first, last int64 }

const (
	mostParts = 1 << 18
	// An accumulator that points to other memory may grow with each record.
	mostRecordsInGrowingParts = 1 << 16
)

func openCombiner[K, T, A, R any](
	d *definition[K, T, A, R], t *task.Task, from *task.Port, shuffle *task.Shuffle[plan.NoKey, A], late func() *task.Port,
) task.Operator {
	c := &combiner[K, T, A]{
		Base: task.OpenBase(t), windows: d.Windows, cutter: d.cutter(), keyer: d.keyer, add: d.add, sender: shuffle.OpenSender(t),
	}
	if late != nil {
		c.gate = task.OpenGate[T](c.Base, late())
	}
	c.reset()
	task.WireOf[task.Batch[T]](t, from).Connect(c.Place, c.receive)
	return c.advance
}

func (c *combiner[K, T, A]) reset() {
	if c.parts.Reset(); c.Task.Env.Tracer != nil {
		c.links = map[state.Slot][]byte{}
	}
	if c.extents, c.closes, c.room = c.extents[:0], instant.End, 1<<30; deep.CanChange[A]() {
		c.room = mostRecordsInGrowingParts
	}
}

func (c *combiner[K, T, A]) receive(b *task.Batch[T]) error {
	if c.gate != nil {
		c.gate.Start()
	}
	for from := 0; from < len(b.Values); from += state.WarmBatch {
		if err := c.assign(b, from, min(from+state.WarmBatch, len(b.Values))); err != nil {
			return err
		}
		c.slots = c.parts.Place(c.slots[:0], c.hashes, c.keys, c.ends)
		for n, i := range c.indexes {
			slot := c.slots[n]
			if c.Meta = &b.Metas[i]; c.windows.isSession {
				c.widen(slot, c.Meta.Time)
			}
			if c.add(c.parts.Value(slot), &b.Values[i], c.Meta); c.Task.Traces(c.Meta) && len(c.links[slot]) < mostLinks*span.RefBytes {
				c.links[slot] = append(c.links[slot], linksIn(c.Meta)...)
			}
		}
	}
	if c.room -= len(b.Values); c.room <= 0 || c.parts.Len() >= mostParts {
		if err := c.send(); err != nil {
			return err
		}
	}
	return c.Flush(1)
}

func (c *combiner[K, T, A]) widen(slot state.Slot, at int64) {
	if int(slot) == len(c.extents) {
		c.extents = append(c.extents, extent{at, at})
	}
	s := &c.extents[slot]
	s.first, s.last = min(s.first, at), max(s.last, at)
}

// assign finds the slice and the key of some records, and turns the late ones away.
func (c *combiner[K, T, A]) assign(b *task.Batch[T], from, to int) (err error) {
	c.indexes, c.hashes, c.keys, c.ends = c.indexes[:0], c.hashes[:0], c.keys[:0], c.ends[:0]
	slice, closes := instant.Max+1, instant.None
	for i := from; i < to && err == nil; i++ {
		value, meta := &b.Values[i], &b.Metas[i]
		if c.gate != nil {
			// Most records are in the slice of the one before.
			if at := max(meta.Time, instant.Min); at < slice || at >= slice+c.cutter.slice || c.windows.isSession {
				slice, closes = c.cutter.sliceOf(at), c.windows.closes(&c.cutter, at)
			}
			var inTime bool
			if inTime, err = c.gate.Admit(value, meta, closes); !inTime {
				continue
			}
		}
		c.closes = min(c.closes, closes)
		timed := state.AppendTime(c.keys, slice)
		var key []byte
		if _, key, err = c.keyer.Unrouted(c.Task, timed, value, meta); len(key) > len(timed) {
			c.keys, c.indexes, c.ends = key, append(c.indexes, i), append(c.ends, len(key))
		}
	}
	start := 0
	for _, end := range c.ends {
		key := c.keys[start:end]
		c.hashes, start = append(c.hashes, state.QueueHash(state.TimeOf(key), uint32(keys.SetRoute(key[state.TimeBytes:])))), end
	}
	return err
}

func (c *combiner[K, T, A]) send() error {
	var meta task.Meta
	c.Meta = nil // no one record is to blame for a part
	for slot := range state.Slot(c.parts.Len()) {
		key := c.parts.Key(slot)
		if meta.Mark, meta.Time = state.TimeOf(key), state.TimeOf(key); c.windows.isSession {
			meta.Mark, meta.Time = c.extents[slot].first, c.extents[slot].last
		}
		if meta.Extra = nil; len(c.links) > 0 && c.links[slot] != nil {
			meta.Extra = &task.Extra{Links: c.links[slot]}
		}
		if err := c.sender.Send(plan.NoKey{}, key[state.TimeBytes:], c.parts.Value(slot), &meta); err != nil {
			return err
		}
	}
	c.reset()
	return nil
}

func (c *combiner[K, T, A]) advance(inputs []task.Progress) (task.Progress, error) {
	if c.parts.Len() > 0 && (c.Task.Turn.Flush || inputs[0].Watermark >= c.closes) {
		if err := c.send(); err != nil {
			return inputs[0], err
		}
	}
	if c.parts.Len() > 0 {
		c.Task.Hold()
	}
	return c.sender.Advance(inputs)
}
