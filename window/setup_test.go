package window_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/weirtest"
	"github.com/weirstream/weir/window"
)

// The property tests of this package are in the root one, where they share a driver with the joins'.

// A reading has a time in seconds from the start of 2001.
type reading struct {
	Key    string
	Second int
	N      int64
}

func second(n int) time.Time { return time.Date(2001, 1, 1, 0, 0, n, 0, time.UTC) }

func (r reading) key() string     { return r.Key }
func (r reading) time() time.Time { return second(r.Second) }
func (r reading) number() int64   { return r.N }

var (
	readings = weir.NewSource("readings", codec.JSON[reading]())
	lines    = weir.NewSink("lines", codec.Text())

	tenSeconds = window.Tumbling(10 * time.Second)
)

func keyed(p *weir.Pipeline) weir.KeyedStream[string, reading] {
	return weir.KeyBy(weir.Read(p, readings, weir.EventTime(reading.time)), reading.key)
}

func text(r window.Result[string, int64]) string {
	line := fmt.Sprintf("%s %v-%v: %d", r.Key, r.Start.Sub(second(0)).Seconds(), r.End.Sub(second(0)).Seconds(), r.Value)
	if r.Early {
		return line + " so far"
	}
	return line
}

func summing(w window.Windows) func(*weir.Pipeline) {
	return func(p *weir.Pipeline) {
		weir.Map(window.Aggregate("sum", keyed(p), w, window.Sum(reading.number)), text).To(lines)
	}
}

func wantStored(t *testing.T, r *weirtest.Runner, want map[string]int) {
	t.Helper()
	if got := r.Stored(); fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("the store holds %v, want %v", got, want)
	}
}
