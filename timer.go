package weir

import (
	"fmt"
	"time"

	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/keys"
	"github.com/weirstream/weir/internal/task"
)

// A Timer asks for a call to OnTimer, with the same key, once a time is reached. A key's timers fire
// in time order, and survive a crash. Name, At and Clock identify one among those of its key.
//
// When every source has ended, all event timers fire, and so do the clock timers that are pending.
// Clock timers that are set after that are counted and dropped.
type Timer struct {
	Name string
	At   time.Time
	// Clock makes the timer follow the clock, instead of the watermark.
	Clock bool
	// EventTime is that of the timer's outputs, and the step's watermark waits for it. The default
	// is At, or for a clock timer the event time of what set it. An event timer's cannot be after At.
	EventTime time.Time
}

// SetTimer sets a timer for the key in hand, in place of any with the same identity.
func (c *Context[K, O]) SetTimer(t Timer) { c.step.SetTimer(t.inner()) }

// CancelTimer removes a timer of the key in hand, if it is set.
func (c *Context[K, O]) CancelTimer(t Timer) { c.step.CancelTimer(t.inner()) }

func (t Timer) inner() task.Timer {
	at, atIsValid := instant.Of(t.At)
	eventTime, eventTimeIsValid := instant.Of(t.EventTime)
	switch {
	case !atIsValid || !eventTimeIsValid && !t.EventTime.IsZero():
		task.Abort(fmt.Errorf("timer %q, set for %v, has a time outside %s", t.Name, t.At, instant.Range))
	case !t.Clock && eventTime > at:
		task.Abort(fmt.Errorf("timer %q has the event time %v, which is after it fires at %v", t.Name, t.EventTime, t.At))
	case len(t.Name) > keys.MaxBytes:
		task.Abort(fmt.Errorf("timer %.100q has a name of %d bytes, and the limit is %d", t.Name, len(t.Name), keys.MaxBytes))
	}
	return task.Timer{Name: t.Name, At: at, Clock: t.Clock, EventTime: eventTime}
}

func timerFrom(t task.Timer) Timer {
	return Timer{Name: t.Name, At: instant.Time(t.At), Clock: t.Clock, EventTime: instant.Time(t.EventTime)}
}
