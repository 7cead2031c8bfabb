package task

import (
	"errors"
	"fmt"
	"time"

	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/instant"
)

// A Gate turns away the records that a step which works on event time cannot take.
type Gate[T any] struct {
	base *Base
	// late is nil unless the pipeline takes the late records as a stream.
	late *Emitter[T]
	// floor is the watermark as of the batch in hand.
	floor int64
}

// OpenGate returns a gate. Its port may be nil.
func OpenGate[T any](b *Base, late *Port) *Gate[T] {
	g := &Gate[T]{base: b}
	if late != nil {
		g.late = AddOutput[T](b, late)
	}
	return g
}

// Start is called before each batch.
func (g *Gate[T]) Start() { g.floor = g.base.Input().Watermark }

// Admit reports whether a record is in time: whether its mark is before the time that would close
// it. Only where partitions go idle can the step's own watermark be the later, and then that counts.
func (g *Gate[T]) Admit(value *T, meta *Meta, closes int64) (bool, error) {
	if closes > max(meta.Mark, g.floor) && meta.Time != instant.None {
		return true, nil
	}
	return false, g.turnAway(value, meta)
}

var errNoTime = errors.New("the record has no event time: emit it with EmitFor, to give it that of a parent")

func (g *Gate[T]) turnAway(value *T, meta *Meta) error {
	b, late := g.base, *meta
	late.Mark = max(meta.Mark, g.floor)
	switch {
	case meta.Time == instant.None:
		return b.Task.Reject(b.Node, meta, deadletter.BadTime, errNoTime, value)
	case g.late != nil:
		g.late.Add(*value, &late)
		return nil
	}
	return b.Task.Reject(b.Node, meta, deadletter.Late, LateError(&late), value)
}

// LateError says why a record is late.
func LateError(meta *Meta) error {
	return fmt.Errorf("its time is %s, and the watermark had reached %s",
		instant.Time(meta.Time).Format(time.RFC3339Nano), instant.Time(meta.Mark).Format(time.RFC3339Nano))
}
