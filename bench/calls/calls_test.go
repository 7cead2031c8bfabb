package calls

import (
	"flag"
	"testing"
	"time"
)

var length = flag.Duration("length", time.Second, "how long each load would take at its bound")

// mostPerSecond keeps short the loads whose bound is beyond what the cores can do.
const mostPerSecond = 150_000

func loads(latencies []time.Duration, concurrencies []int, length time.Duration) (all []Load) {
	for _, isKeyed := range []bool{true, false} {
		for _, varies := range []bool{false, true} {
			for _, latency := range latencies {
				for _, concurrency := range concurrencies {
					perSecond := min(float64(concurrency)/latency.Seconds(), mostPerSecond)
					all = append(all, Load{isKeyed, concurrency, latency, varies, int(perSecond * length.Seconds())})
				}
			}
		}
	}
	return all
}

func BenchmarkCalls(b *testing.B) {
	for _, load := range loads([]time.Duration{time.Millisecond, 10 * time.Millisecond, 50 * time.Millisecond}, []int{8, 64, 1000}, *length) {
		b.Run(load.String(), func(b *testing.B) {
			var sum Result
			for b.Loop() {
				r, err := load.Run(b.Context(), b.TempDir())
				if err != nil {
					b.Fatal(err)
				}
				sum = Result{sum.Latency + r.Latency, sum.CallsPerSecond + r.CallsPerSecond, sum.Steady + r.Steady, sum.Whole + r.Whole}
			}
			runs := float64(b.N)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(sum.Steady/runs, "%steady")
			b.ReportMetric(sum.Whole/runs, "%whole")
			b.ReportMetric(sum.CallsPerSecond/runs, "calls/s")
			b.ReportMetric(sum.Latency.Seconds()*1000/runs, "ms/call")
		})
	}
}

func TestEachKindOfLoadIsAnsweredWithinItsBound(t *testing.T) {
	for _, load := range loads([]time.Duration{time.Millisecond}, []int{8}, 20*time.Millisecond) {
		r, err := load.Run(t.Context(), t.TempDir())
		if err != nil || !(r.Steady > 0 && r.Steady <= 100 && r.Whole > 0 && r.Whole <= 100) {
			t.Errorf("%v: got %+v and the error %v", load, r, err)
		}
	}
}

func TestSharesAreOfConcurrencyOverLatency(t *testing.T) {
	// Two places: one is always busy, and the other for half the time until the last call starts.
	s := &sleeper{starts: []time.Duration{10, 10, 30}, ends: []time.Duration{30, 20, 60}}
	if r := s.result(2, 100); r.Steady != 75 || r.Whole != 30 || r.Latency != 20 {
		t.Errorf("got %+v", r)
	}
}
