package weir

import (
	"time"

	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/task"
)

// Distinct adds a step that passes on a key's first record, and drops those whose event times are
// less than within after it. The next one after that is a first again. It takes the records
// [KeyedStream.InEventOrder], so which ones pass does not depend on timing.
func Distinct[K, T any](name string, in KeyedStream[K, T], within time.Duration) KeyedStream[K, T] {
	seen := NewValue[bool]("seen")
	return distinct(task.Calling(), name, in.InEventOrder(), within, seen, func(c *Context[K, T]) {
		c.SetTimer(Timer{At: instant.Time(instant.Clamp(c.Time().Add(within)))})
	}, OnTimer(func(c *Context[K, T], _ Timer) error {
		seen.Clear(c)
		return nil
	}))
}

// DistinctOnClock is [Distinct] by arrival and the clock. It needs no event time and adds no delay,
// but which of a key's records comes first is promised only within a source partition.
func DistinctOnClock[K, T any](name string, in KeyedStream[K, T], within time.Duration) KeyedStream[K, T] {
	return distinct(task.Calling(), name, in, within, NewValue[bool]("seen").WithTTL(max(within, 0)), func(*Context[K, T]) {}, OrderDependent())
}

func distinct[K, T any](
	site task.Caller, name string, in KeyedStream[K, T], within time.Duration, seen *Value[bool], onFirst func(*Context[K, T]), option Option,
) KeyedStream[K, T] {
	if within <= 0 {
		in.base().Plan().Problem(site, "step %q drops records within %v, which must be longer than 0", name, within)
	}
	out := addFunc(site, name, in, func(c *Context[K, T], record T) error {
		if _, isRepeat := seen.Get(c); !isRepeat {
			seen.Set(c, true)
			onFirst(c)
			c.Emit(record)
		}
		return nil
	}, Uses(seen), option)
	return KeyedStream[K, T](plan.Keyed[K, T](in).After(out.base()))
}
