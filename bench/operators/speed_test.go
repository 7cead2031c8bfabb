package operators

import (
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/bench/workload"
	"github.com/weirstream/weir/spec"
	"github.com/weirstream/weir/window"
)

const (
	keys = 1000
	// maxDelay keeps 10,000 events waiting, in the operators that wait for the watermark.
	maxDelay = 100 * time.Millisecond
	// A slide holds ten events of each key.
	slide = 100 * time.Millisecond
)

type operator struct {
	name string
	wire func(j job, in keyedEvents)
}

func windows(w window.Windows) func(job, keyedEvents) {
	return func(_ job, in keyedEvents) { count(window.Count("step", in, w)) }
}

func oneIn(n int64) func(event) bool     { return func(e event) bool { return numberOf(e)%n == 0 } }
func allBut(n int64) func(event) bool    { return func(e event) bool { return numberOf(e)%n != 0 } }
func apart(left, right event) int64      { return left.Micros - right.Micros }
func leftApart(l, r event, _ bool) int64 { return apart(l, r) }

// nearby is short, or a hot key's pairs would swamp the cost of finding them.
var nearby = weir.Interval{From: -4 * step, To: 4 * step}

// rows returns a table with a row for nearly every key.
func rows(j job) *weir.Table[string, event] {
	return weir.NewTable("rows", weir.KeyBy(j.read("rows", workload.NewEvents(5*keys, keys, 1)), keyOf))
}

func pass(c *weir.Context[string, int64], e event) error {
	c.Emit(e.Micros)
	return nil
}

var (
	latest = weir.NewValue[int64]("latest")
	recent = weir.NewList[int64]("recent")
	byTime = weir.NewMap[int64, int64]("by-time")
)

func keeping(keep func(*weir.Context[string, int64], event), state weir.Usable) func(job, keyedEvents) {
	return func(_ job, in keyedEvents) {
		count(weir.ProcessFunc("step", in, func(c *weir.Context[string, int64], e event) error {
			keep(c, e)
			return pass(c, e)
		}, weir.Uses(state)))
	}
}

// waiting gives every record a key and a timer of its own, and none is due until the input ends.
func waiting(_ job, in keyedEvents) {
	count(weir.ProcessFunc("step", weir.KeyBy(in, numberOf), func(c *weir.Context[int64, int64], e event) error {
		c.SetTimer(weir.Timer{At: timeOf(e).Add(time.Hour)})
		return nil
	}, weir.OnTimer(func(c *weir.Context[int64, int64], _ weir.Timer) error {
		c.Emit(c.Key())
		return nil
	})))
}

// A sweeper stores a key for every record, and its last pass visits them all.
type sweeper struct{}

func (sweeper) Process(c *weir.Context[int64, int64], e event) error {
	latest.Set(c, e.Micros)
	return nil
}

func (sweeper) OnVisit(c *weir.Context[int64, int64]) error {
	c.Emit(c.Key())
	return nil
}

var operators = []operator{
	{"value", keeping(func(c *weir.Context[string, int64], e event) { latest.Set(c, e.Micros) }, latest)},
	{"list", keeping(func(c *weir.Context[string, int64], e event) {
		if recent.Append(c, e.Micros); recent.Len(c) > 100 {
			recent.DropFirst(c, 1)
		}
	}, recent)},
	{"map", keeping(func(c *weir.Context[string, int64], e event) { byTime.Set(c, numberOf(e)%97, e.Micros) }, byTime)},
	{"timers", waiting},
	{"visitor", func(_ job, in keyedEvents) {
		count(weir.Process("step", weir.KeyBy(in, numberOf), func() sweeper { return sweeper{} }, weir.Uses(latest), weir.VisitEvery(time.Hour)))
	}},
	{"tumbling", windows(window.Tumbling(slide))},
	{"sliding-2", windows(window.Sliding(2*slide, slide))},
	{"sliding-100", windows(window.Sliding(100*slide, slide))},
	{"session", windows(window.Session(slide / 5))},
	{"early-panes", windows(window.Tumbling(10 * slide).EarlyEvery(10).EarlyWhenQuiet(time.Minute))},
	{"trailing", func(_ job, in keyedEvents) { count(window.Trailing("step", in, 5*slide, window.Counting[event]())) }},
	{"join-within", func(_ job, in keyedEvents) {
		count(weir.JoinWithin("step", in.Filter(oneIn(2)), in.Filter(allBut(2)), nearby, apart))
	}},
	{"left-join-within", func(_ job, in keyedEvents) {
		count(weir.LeftJoinWithin("step", in.Filter(oneIn(2)), in.Filter(allBut(2)), nearby, leftApart))
	}},
	{"table", func(j job, in keyedEvents) { count(weir.Join("step", in, rows(j), apart)) }},
	{"broadcast-table", func(j job, in keyedEvents) { count(weir.Join("step", in, rows(j).Broadcast(), apart)) }},
	{"as-of-table", func(_ job, in keyedEvents) {
		count(weir.Join("step", in.Filter(allBut(10)), weir.NewTable("rows", in.Filter(oneIn(10))).AsOf(), apart))
	}},
	{"event-order", func(_ job, in keyedEvents) { count(weir.ProcessFunc("step", in.InEventOrder(), pass)) }},
	{"distinct", func(_ job, in keyedEvents) { count(weir.Distinct("step", in, slide)) }},
	{"distinct-on-clock", func(_ job, in keyedEvents) { count(weir.DistinctOnClock("step", in, 10*time.Millisecond)) }},
}

// nanosEach runs an operator on so many events, and returns what each took.
func (o operator) nanosEach(tb testing.TB, records int, hasHotKey bool) float64 {
	tb.Helper()
	events, dir := workload.NewEvents(records, keys, 1), tb.TempDir()
	events.Skewed = hasHotKey
	runtime.GC()
	start := time.Now()
	read, outputs, err := run(dir, spec.Runtime{}, func(j job) {
		o.wire(j, weir.KeyBy(j.read("events", events, weir.EventTime(timeOf).MaxDelay(maxDelay)), keyOf))
	})
	took := time.Since(start)
	if err == nil {
		err = os.RemoveAll(dir)
	}
	if err != nil || read < int64(records) || outputs == 0 {
		tb.Fatalf("%s read %d records and gave %d: %v", o.name, read, outputs, err)
	}
	return float64(took.Nanoseconds()) / float64(read)
}

func TestEachOperatorRuns(t *testing.T) {
	for _, o := range operators {
		o.nanosEach(t, 2000, true)
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// BenchmarkOperator gives the time for each record at two sizes. A growth near 1, or below, is flat.
func BenchmarkOperator(b *testing.B) {
	const records = 200_000
	for _, o := range operators {
		for _, spread := range []string{"uniform", "hot-key"} {
			b.Run(o.name+"/"+spread, func(b *testing.B) {
				var small, large []float64
				for b.Loop() {
					small = append(small, o.nanosEach(b, records, spread == "hot-key"))
					large = append(large, o.nanosEach(b, 10*records, spread == "hot-key"))
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(median(small), "ns/record")
				b.ReportMetric(median(large), "ns/record-tenfold")
				b.ReportMetric(median(large)/median(small), "growth")
			})
		}
	}
}
