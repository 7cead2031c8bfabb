package window

import (
	"encoding/binary"
	"errors"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/task"
)

// A cell is the state of one open window.
type cell[A any] struct {
	Start int64
	// Panes counts the results so far, and Fresh the records and parts since the last.
	Panes, Fresh int64
	// Since is when the first fresh record came, and EarlyAt is the time of the window's clock timer.
	// Both are 0 if there is none.
	Since, EarlyAt int64
	Acc            A
}

func (c *cell[A]) numbers() [5]*int64 {
	return [...]*int64{&c.Start, &c.Panes, &c.Fresh, &c.Since, &c.EarlyAt}
}

type cellCodec[A any] struct{ acc codec.Codec[A] }

func (cc cellCodec[A]) Encode(dst []byte, c *cell[A]) ([]byte, error) {
	for _, number := range c.numbers() {
		dst = binary.AppendVarint(dst, *number)
	}
	return cc.acc.Encode(dst, &c.Acc)
}

func (cc cellCodec[A]) Decode(data []byte, c *cell[A]) error {
	for _, number := range c.numbers() {
		var n int
		if *number, n = binary.Varint(data); n <= 0 {
			return errors.New("the stored window is damaged")
		}
		data = data[n:]
	}
	return cc.acc.Decode(data, &c.Acc)
}

// isEmpty reports whether a cell's accumulator holds no record.
func (o *operator[K, T, A, R]) isEmpty(c *cell[A]) bool {
	return c.Fresh == 0 && (c.Panes == 0 || o.discarding)
}

// fill adds what has arrived to a window, and gives an early pane if one is due.
func (o *operator[K, T, A, R]) fill(c *cell[A], end int64) {
	o.absorb(&c.Acc, o.isEmpty(c))
	triggers := &o.early
	if c.Fresh++; triggers.count > 0 && c.Fresh >= triggers.count {
		o.emitEarly(c, end)
	}
	if o.panes == nil {
		return
	}
	now, at := o.Task.Turn.Now, instant.End
	if c.Since == 0 && c.Fresh > 0 {
		c.Since = now
	}
	if triggers.after > 0 && c.Fresh > 0 {
		at = c.Since + int64(triggers.after)
	}
	if triggers.quiet > 0 && c.Fresh > 0 {
		at = min(at, now+int64(triggers.quiet))
	}
	if at != c.EarlyAt {
		if o.disarm(c, end); at != instant.End {
			var name [state.TimeBytes]byte
			o.panes.Mut(at, o.Key, state.AppendTime(name[:0], end))
			c.EarlyAt = at
		}
	}
}

// disarm cancels a window's clock timer.
func (o *operator[K, T, A, R]) disarm(c *cell[A], end int64) {
	if c.EarlyAt != 0 && o.panes != nil {
		var name [state.TimeBytes]byte
		o.panes.Cancel(c.EarlyAt, o.Key, state.AppendTime(name[:0], end))
	}
	c.EarlyAt = 0
}

func (o *operator[K, T, A, R]) emitEarly(c *cell[A], end int64) {
	pane := new(A)
	if o.discarding {
		*pane, c.Acc = c.Acc, *pane
	} else {
		o.merge(pane, &c.Acc) // a copy, as the window goes on
	}
	o.emit(c.Start, end, pane, c.Panes, true)
	c.Panes, c.Fresh, c.Since = c.Panes+1, 0, 0
}

// close gives the last result of a window that has been removed from state.
func (o *operator[K, T, A, R]) close(c *cell[A], end int64) {
	if o.disarm(c, end); !o.isEmpty(c) {
		o.emit(c.Start, end, &c.Acc, c.Panes, false)
	}
	o.links.dropBefore(o.Key, end-o.cutter.size+o.cutter.slide)
}

// openEarlyTimers lets the clock give early panes. find returns the window of the key in hand.
func (o *operator[K, T, A, R]) openEarlyTimers(find func(end int64) *cell[A]) {
	if o.earlyTimers.Keys == nil {
		return
	}
	o.panes = state.OpenQueue(o.Task.Space, o.earlyTimers)
	o.OnClock = append(o.OnClock, task.Due{Next: o.panes.Next, Do: func() error {
		at, key, _ := o.panes.Pop()
		routed, name := o.Node.Keys.Split(key)
		o.Key, o.Meta = routed, nil
		c := find(state.TimeOf(name))
		if c.EarlyAt = 0; at <= o.Task.Turn.Now { // else the input has ended, and the window is about to close
			o.emitEarly(c, state.TimeOf(name))
		}
		return nil
	}})
}

// openFixed keeps each open window in a queue, at its end. The queue is both state and timers.
func openFixed[K, T, A, R any](o *operator[K, T, A, R]) {
	open := state.OpenQueue(o.Task.Space, o.cells)
	find := func(end int64) *cell[A] {
		c, _ := open.Mut(end, o.Key, nil)
		c.Start = end - o.cutter.size
		return c
	}
	o.keep = func(times extent) {
		for end := o.cutter.firstEnd(times.first); end-o.cutter.size <= times.first; end += o.cutter.slide {
			o.fill(find(end), end)
		}
	}
	o.warm = func(routes []uint32, metas []task.Meta) {
		var hashes [state.WarmBatch]uint32
		for i, route := range routes {
			at := max(metas[i].Time, instant.Min)
			if o.onClock {
				at = o.Task.Turn.Now
			}
			hashes[i] = state.QueueHash(o.cutter.firstEnd(at), route)
		}
		open.Warm(hashes[:len(routes)])
	}
	var closing cell[A]
	o.closeBy(open.Next, func() {
		var end int64
		end, o.Key, closing = open.Pop()
		o.close(&closing, end)
	})
	o.openEarlyTimers(find)
}
