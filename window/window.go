// Package window groups a stream's records by time, and aggregates each group.
//
// Which records a window gets does not depend on timing. Each record is judged by its mark: the
// watermark of its own source partition just before it was read. It is late for tumbling and
// sliding windows if the earliest of them ends at or before its mark, and for a session if its time
// is before its mark. A late record is a dead letter, unless [weir.Late] takes it.
package window

import (
	"fmt"
	"time"

	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/plan"
)

// Windows says how time is cut, and when a window gives results.
type Windows struct {
	// A session's gap is its size.
	size, slide, offset time.Duration
	isSession, onClock  bool

	early      early
	discarding bool
	earlyIsOdd bool
}

// early holds the triggers of early panes. Zero is none.
type early struct {
	count        int64
	after, quiet time.Duration
}

// Tumbling returns windows of one size that follow each other with no gap. They are aligned to the
// Unix epoch, so that windows of 24 hours are UTC days.
func Tumbling(size time.Duration) Windows { return Sliding(size, size) }

// Sliding returns windows of one size, of which one starts at every multiple of slide.
// What a record costs does not grow with the number of windows that it is in, unless they have
// early panes.
func Sliding(size, slide time.Duration) Windows { return Windows{size: size, slide: slide} }

// Session returns windows that each hold a key's records for as long as they are less than gap
// apart. A session ends gap after its last record.
func Session(gap time.Duration) Windows { return Windows{size: gap, slide: gap, isSession: true} }

// Offset returns the same tumbling or sliding windows, starting later by d.
func (w Windows) Offset(d time.Duration) Windows {
	w.offset = d
	return w
}

// OnClock returns the same windows on the clock: each record is in those of the time at which it
// reaches the step, and none is late. The results have no event time.
func (w Windows) OnClock() Windows {
	w.onClock = true
	return w
}

// EarlyEvery returns the same windows with an early pane after every n records.
//
// A pane is a result that comes before its window closes. If a window has several triggers, the
// first to be met gives the pane and starts them all afresh. What early panes hold depends on the
// order in which records arrive.
func (w Windows) EarlyEvery(n int) Windows {
	w.early.count, w.earlyIsOdd = int64(n), w.earlyIsOdd || n <= 0
	return w
}

// EarlyAfter returns the same windows with an early pane d after the first record that is in no
// pane yet, by the clock.
func (w Windows) EarlyAfter(d time.Duration) Windows {
	w.early.after, w.earlyIsOdd = d, w.earlyIsOdd || d <= 0 || d > longest
	return w
}

// EarlyWhenQuiet returns the same windows with an early pane once no record has come for d, by the clock.
func (w Windows) EarlyWhenQuiet(d time.Duration) Windows {
	w.early.quiet, w.earlyIsOdd = d, w.earlyIsOdd || d <= 0 || d > longest
	return w
}

// Discarding returns the same windows with panes that each hold only the records since the one
// before, and no last pane if there are none. Otherwise each holds all the window's records so far.
func (w Windows) Discarding() Windows {
	w.discarding = true
	return w
}

func (w Windows) hasEarlyPanes() bool { return w.early != early{} }

// longest keeps the end of every window within the times that can be represented.
const longest = 10 * 365 * 24 * time.Hour

func (w Windows) check(step *plan.Step) {
	switch {
	case w.size <= 0 || w.size > longest:
		step.Problem("has windows of %v: they must be longer than 0 and at most ten years", w.size)
	case w.slide <= 0 || w.slide > w.size:
		step.Problem("has windows of %v that slide by %v: the slide must be longer than 0, and no longer than they are", w.size, w.slide)
	case w.isSession && w.offset != 0:
		step.Problem("has sessions with an offset, but sessions start with their records")
	case w.earlyIsOdd:
		step.Problem("has early panes whose count or time is not above 0, or is over ten years")
	}
}

// layout describes how the windows' state is kept. It must not change under state that is stored.
func (w Windows) layout() string {
	text := fmt.Sprintf("windows of %v every %v, offset by %v", w.size, w.slide, w.offset)
	switch {
	case w.isSession:
		text = fmt.Sprintf("sessions with a gap of %v", w.size)
	case w.isSliced():
		text = "sliced " + text
	}
	if w.discarding { // it decides whether an accumulator still holds what its panes gave
		text += ", discarding"
	}
	if w.onClock {
		return text + ", on the clock"
	}
	return text
}

// isSliced says that overlapping windows share the state of their records.
func (w Windows) isSliced() bool { return w.slide < w.size && !w.hasEarlyPanes() }

// A cutter is the arithmetic of windows, in nanoseconds.
type cutter struct {
	size, slide, offset int64
	// No window starts or ends inside a slice. In sessions, no slice has a gap inside it.
	slice int64
	// Windows end so long after the multiples of slide.
	phase int64
}

func (w Windows) cutter() cutter {
	c := cutter{size: int64(w.size), slide: int64(w.slide), offset: int64(w.offset % w.slide), slice: int64(w.slide)}
	for rest := c.size % c.slice; rest != 0; {
		c.slice, rest = rest, c.slice%rest
	}
	c.phase = (c.offset + c.size) % c.slide
	return c
}

// sliceOf returns the start of the slice that holds a time.
func (c *cutter) sliceOf(at int64) int64 { return instant.Floor(at-c.offset, c.slice) + c.offset }

// firstEnd returns the end of the earliest window that holds a time.
func (c *cutter) firstEnd(at int64) int64 {
	return instant.Floor(at-c.phase, c.slide) + c.phase + c.slide
}

// A Result is the aggregate of one key's records in one window. Its event time is the window's last
// nanosecond.
type Result[K, R any] struct {
	Key K `json:"key"`
	// The window holds the times from Start up to, and without, End.
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	Value R         `json:"value"`
	// Pane counts the window's earlier results, and Early says that the window is still open.
	Pane  int  `json:"pane,omitzero"`
	Early bool `json:"early,omitzero"`
}
