package task

import (
	"encoding/binary"
	"math/bits"

	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/state"
)

// AppendOrigin appends a short form of a record's origin, which sorts as [CompareOrigins] does.
func AppendOrigin(dst []byte, m *Meta) []byte {
	dst = appendSorting(binary.BigEndian.AppendUint32(dst, m.Source), uint64(m.Partition))
	if m.Offset < 0 {
		dst = binary.BigEndian.AppendUint64(append(dst, 0), uint64(m.Offset))
	} else {
		dst = appendSorting(dst, uint64(m.Offset)+1)
	}
	if m.Order == 0 && m.Lineage == 0 { // as it came from its source
		return append(dst, 0)
	}
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(append(dst, 1), m.Order), m.Lineage)
}

// appendSorting appends a number's length in bytes, and then those bytes.
func appendSorting(dst []byte, n uint64) []byte {
	var all [8]byte
	binary.BigEndian.PutUint64(all[:], n)
	size := (bits.Len64(n) + 7) / 8
	return append(append(dst, byte(size)), all[8-size:]...)
}

// Held keeps records in state until their turn comes: in event order if it has a gate, and else in
// the order of their arrival. Each has its own entry, so there can be more than fit in memory.
type Held[T any] struct {
	base  *Base
	queue *state.Queue[Stamped[T]]
	gate  *Gate[T]
	name  []byte
	// current is the record in hand.
	current Stamped[T]
}

// OpenHeld returns records that are held in a table. The gate may be nil.
func OpenHeld[T any](b *Base, table state.Table[Stamped[T]], gate *Gate[T]) *Held[T] {
	return &Held[T]{base: b, queue: state.OpenQueue(b.Task.Space, table), gate: gate}
}

// Hold adds the records of a batch, apart from any that are late.
func Hold[K, T any](h *Held[T], b *Keyed[K, T]) error {
	if h.gate != nil {
		h.gate.Start()
	}
	for i := range b.Values {
		value, meta := &b.Values[i], &b.Metas[i]
		if h.gate == nil {
			*h.queue.Add(h.base.Task.NextInSequence(), b.Routed(i), nil) = Stamped[T]{*meta, *value}
			continue
		}
		if inTime, err := h.gate.Admit(value, meta, instant.Add(meta.Time, 1)); err != nil {
			return err
		} else if inTime {
			h.name = AppendOrigin(h.name[:0], meta)
			*h.queue.Add(meta.Time, b.Routed(i), h.name) = Stamped[T]{*meta, *value}
		}
	}
	return h.base.Flush(1)
}

// Next returns the watermark at which the first record is released: just past its time, so that
// it follows the timers of that time. One that only waits is due before anything else.
func (h *Held[T]) Next() int64 {
	next := h.queue.Next()
	if h.gate == nil && next != instant.End {
		return instant.None
	}
	return instant.Add(next, 1)
}

// Release removes the first record. It is good until the next.
func (h *Held[T]) Release() (routed []byte, record *Stamped[T]) {
	var key []byte
	_, key, h.current = h.queue.Pop()
	if meta := &h.current.Meta; h.gate != nil {
		meta.Mark = meta.Time // the step has held the watermark back to just this
	}
	routed, _ = h.queue.Keys.Split(key)
	return routed, &h.current
}
