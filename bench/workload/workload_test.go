package workload

import (
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/weirstream/weir/app"
)

func requests(tb testing.TB, events *Events, files int) Workload {
	tb.Helper()
	dir := tb.TempDir()
	if err := WriteRequests(events, dir, files); err != nil {
		tb.Fatal(err)
	}
	return JSONLines(dir, events.Count)
}

func skewed(events *Events) *Events {
	events.Skewed = true
	return events
}

// A measurement is of one run of one side.
type measurement struct {
	took        time.Duration
	allocations uint64
	sum         uint64
}

func measure(tb testing.TB, side func(string) (Check, error)) (m measurement) {
	tb.Helper()
	dir := tb.TempDir()
	runtime.GC()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start := time.Now()
	check, err := side(dir)
	m.took = time.Since(start)
	runtime.ReadMemStats(&after)
	if m.allocations = after.Mallocs - before.Mallocs; err == nil {
		m.sum, err = check()
	}
	if err == nil {
		err = os.RemoveAll(dir)
	}
	if err != nil {
		tb.Fatal(err)
	}
	return m
}

func TestWeirAndTheLoopsAgree(t *testing.T) {
	for _, w := range []Workload{
		RunningCount(NewEvents(50_000, 1000, 1), app.Config{}),
		WindowedCount(skewed(NewEvents(1_100_000, 1000, 2))),
		requests(t, NewEvents(10_000, 100, 3), 3),
	} {
		if weir, loop := measure(t, w.Weir), measure(t, w.Loop); weir.sum != loop.sum || loop.sum == 0 {
			t.Errorf("workload %s: Weir's checksum is %x, and the loop's %x", w.Name, weir.sum, loop.sum)
		}
	}
}

func TestTheEngineAllocatesNothingPerRecord(t *testing.T) {
	const records = 2_000_000
	for _, w := range []Workload{RunningCount(NewEvents(records, 1000, 1), app.Config{}), WindowedCount(NewEvents(records, 1000, 1))} {
		// What it does allocate is for the start, and for each batch of thousands.
		if each := float64(measure(t, w.Weir).allocations) / records; each > 0.02 {
			t.Errorf("workload %s: %.3f allocations for each record", w.Name, each)
		}
	}
}

// compare runs the two sides in turn, and reports their medians.
func compare(b *testing.B, w Workload) {
	var weir, loop []time.Duration
	var last measurement
	for b.Loop() {
		last = measure(b, w.Weir)
		floor := measure(b, w.Loop)
		if last.sum != floor.sum {
			b.Fatalf("Weir's checksum is %x, and the loop's %x", last.sum, floor.sum)
		}
		weir, loop = append(weir, last.took), append(loop, floor.took)
	}
	rate := func(runs []time.Duration) float64 {
		slices.Sort(runs)
		return float64(w.Records) / runs[len(runs)/2].Seconds() / 1e6
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(rate(weir), "weir-M/s")
	b.ReportMetric(rate(loop), "loop-M/s")
	b.ReportMetric(100*rate(weir)/rate(loop), "%-of-loop")
	b.ReportMetric(float64(last.allocations)/float64(w.Records), "allocs/record")
}

func BenchmarkA(b *testing.B) {
	b.Run("uniform", func(b *testing.B) { compare(b, RunningCount(NewEvents(20e6, 1e6, 1), app.Config{})) })
	b.Run("skewed", func(b *testing.B) { compare(b, RunningCount(skewed(NewEvents(20e6, 1e6, 1)), app.Config{})) })
	b.Run("tenfold", func(b *testing.B) { compare(b, RunningCount(NewEvents(200e6, 1e6, 1), app.Config{})) })
}

func BenchmarkB(b *testing.B) {
	b.Run("uniform", func(b *testing.B) { compare(b, WindowedCount(NewEvents(20e6, 100e3, 1))) })
	b.Run("skewed", func(b *testing.B) { compare(b, WindowedCount(skewed(NewEvents(20e6, 100e3, 1)))) })
	b.Run("tenfold", func(b *testing.B) { compare(b, WindowedCount(NewEvents(200e6, 100e3, 1))) })
}

func BenchmarkC(b *testing.B) {
	b.Run("uniform", func(b *testing.B) { compare(b, requests(b, NewEvents(5e6, 100e3, 1), 1)) })
	b.Run("skewed", func(b *testing.B) { compare(b, requests(b, skewed(NewEvents(5e6, 100e3, 1)), 1)) })
	b.Run("500-files", func(b *testing.B) { compare(b, requests(b, NewEvents(5e6, 100e3, 1), 500)) })
}
