// Package window groups a stream's records by time, and aggregates each group.
//
// Which records a window gets does not depend on timing. Each record is judged by the watermark of
// its own source partition just before it was read, and is late if its window ends at or before
// that. A late record is a dead letter.
package window

import (
	"fmt"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/task"
)

// Windows says how time is cut.
type Windows struct {
	size, offset time.Duration
}

// Tumbling returns windows of one size that follow each other with no gap. They are aligned to the
// Unix epoch, so that windows of 24 hours are UTC days.
func Tumbling(size time.Duration) Windows { return Windows{size: size} }

// Offset returns the same windows, starting later by d.
func (w Windows) Offset(d time.Duration) Windows {
	w.offset = d
	return w
}

// longest keeps the end of every window within the times that can be represented.
const longest = 10 * 365 * 24 * time.Hour

func (w Windows) check(step *plan.Step) {
	if w.size <= 0 || w.size > longest {
		step.Problem("has windows of %v: they must be longer than 0 and at most ten years", w.size)
	}
}

func (w Windows) String() string {
	return fmt.Sprintf("tumbling windows of %v, offset by %v", w.size, w.offset)
}

// endOf returns the end of the window that holds a time.
func (w Windows) endOf(at int64) int64 {
	size := int64(w.size)
	into := (at - int64(w.offset)%size) % size
	if into < 0 {
		into += size
	}
	return at - into + size
}

// A Result is the aggregate of one key's records in one window. Its event time is the window's last
// nanosecond.
type Result[K, R any] struct {
	Key K `json:"key"`
	// The window holds the times from Start up to, and without, End.
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	Value R         `json:"value"`
}

// Aggregate adds a step that gives one result for each key and window with records, when the
// watermark reaches the window's end. Records are aggregated before the shuffle, so a hot key is no
// bottleneck, and the results keep their keys, so a step that follows needs no new shuffle.
func Aggregate[K, T, A, R any](name string, in weir.Input[K, T], w Windows, a Aggregator[T, A, R]) weir.KeyedStream[K, Result[K, R]] {
	return aggregate(task.Calling(), name, in, w, a)
}

// Count is [Aggregate] for the number of records.
func Count[K, T any](name string, in weir.Input[K, T], w Windows) weir.KeyedStream[K, Result[K, int64]] {
	return aggregate(task.Calling(), name, in, w, Fold(func(n *int64, _ T) { *n++ }, func(n, more *int64) { *n += *more }))
}
