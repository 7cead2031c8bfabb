// Tally is the pipeline that is run on Postgres under faults. It keeps each key's count in external
// state, appends each count to one table and upserts it into another.
package main

import (
	"strings"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
)

type total struct{ N int64 }

// A count of zero says that the key is forgotten.
type count struct {
	Key string
	N   int64
}

// forget starts a line that deletes its key. Any other line is a key to count.
const forget = "-"

var (
	lines   = weir.NewSource("lines", codec.Text())
	history = weir.NewSink("history", codec.JSON[count]())
	latest  = weir.NewSink("latest", codec.JSON[count]()).
		WithKey(func(c count) string { return c.Key }).
		WithTombstones(func(c count) bool { return c.N == 0 })
	totals = weir.NewValue[total]("totals").External()
)

func build(p *weir.Pipeline) {
	byKey := weir.KeyBy(weir.Read(p, lines), func(line string) string { return strings.TrimPrefix(line, forget) })
	counts := weir.ProcessFunc("tally", byKey, func(c *weir.Context[string, count], line string) error {
		if strings.HasPrefix(line, forget) {
			totals.Clear(c)
			c.Emit(count{Key: c.Key()})
			return nil
		}
		t := totals.Mut(c)
		t.N++
		c.Emit(count{c.Key(), t.N})
		return nil
	}, weir.Uses(totals))
	counts.To(history)
	counts.To(latest)
}

func main() { app.Main("tally", build) }
