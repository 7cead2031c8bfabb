// Package instant is time as the engine keeps it: Unix nanoseconds in an int64.
package instant

import (
	"math"
	"time"
)

const (
	// None is the time of a record that has none, and the watermark before time has started.
	None int64 = math.MinInt64
	// End is the watermark of a stream that has ended, and the time of what will never happen.
	End int64 = math.MaxInt64

	// Min and Max bound the times that records and timers may have: the years 1700 to 2249.
	Min int64 = minSeconds * 1e9
	Max int64 = maxSeconds*1e9 - 1

	minSeconds = -8520336000
	maxSeconds = 8835955200
)

// Range describes Min and Max in a message.
const Range = "the years 1700 to 2249"

// Of converts a time, and reports whether it lies between Min and Max. The zero time does not.
func Of(t time.Time) (int64, bool) {
	if seconds := t.Unix(); seconds < minSeconds || seconds >= maxSeconds {
		return None, false
	}
	return t.UnixNano(), true
}

// Clamp converts a time, and moves it to Min or Max if it lies beyond them.
func Clamp(t time.Time) int64 {
	at, inRange := Of(t)
	switch {
	case inRange:
		return at
	case t.Unix() < 0:
		return Min
	}
	return Max
}

// Time converts back, to UTC. None gives the zero time.
func Time(at int64) time.Time {
	if at == None {
		return time.Time{}
	}
	return time.Unix(0, at).UTC()
}

// Add returns at+d, or None or End if that overflows. None and End stay as they are.
func Add(at int64, d time.Duration) int64 {
	sum := at + int64(d)
	switch {
	case at == None || at == End:
		return at
	case d > 0 && sum < at:
		return End
	case d < 0 && sum > at:
		return None
	}
	return sum
}

// Floor rounds a time down to a multiple of a length.
func Floor(at, length int64) int64 {
	into := at % length
	if into < 0 {
		into += length
	}
	return at - into
}
