package workload

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/window"
)

const windowSize = 10 * time.Second

// WindowedCount is workload B: a count for each key of some events, in windows of event time.
func WindowedCount(events *Events) Workload {
	return Workload{
		Name: "B", Records: events.Count,
		Weir: func(dir string) (Check, error) {
			sum, err := run(dir, func(p *weir.Pipeline) {
				all := weir.Read(p, weir.NewSource[Event]("events", events), weir.EventTime(Event.time).MaxDelay(time.Second))
				counts := window.Count("count", weir.KeyBy(all, Event.key), window.Tumbling(windowSize))
				sums := weir.Map(counts, func(r window.Result[string, int64]) uint64 { return checksum(r.Key, r.Start.UnixMicro(), r.Value) })
				sumUp(sums, func(sum uint64) uint64 { return sum })
			}, app.Config{Sources: map[string]connect.Source{"events": events}})
			return known(sum), err
		},
		Loop: func(string) (Check, error) { return known(countWindows(events)), nil },
	}
}

// countWindows counts on each core, and the last core to leave a window merges the cores' counts.
func countWindows(events *Events) uint64 {
	const size = int64(windowSize / time.Microsecond)
	var (
		total   atomic.Uint64
		mu      sync.Mutex
		parts   = map[int64][]map[string]int64{}
		workers sync.WaitGroup
	)
	merge := func(start int64, all []map[string]int64) {
		for _, part := range all[1:] {
			for key, n := range part {
				all[0][key] += n
			}
		}
		sum := uint64(0)
		for key, n := range all[0] {
			sum += checksum(key, start, n)
		}
		total.Add(sum)
	}
	leave := func(start int64, counts map[string]int64) {
		mu.Lock()
		all := append(parts[start], counts)
		if parts[start] = all; len(all) == cores() {
			delete(parts, start)
		}
		mu.Unlock()
		if len(all) == cores() {
			merge(start, all)
		}
	}
	for core := range cores() {
		workers.Go(func() {
			start, counts := int64(startMicros), map[string]int64{}
			for i := core; i < events.Count; i += cores() {
				event := events.At(i)
				if event.Micros >= start+size {
					keys := len(counts)
					leave(start, counts)
					start, counts = event.Micros-event.Micros%size, make(map[string]int64, keys)
				}
				counts[event.Key]++
			}
			leave(start, counts)
		})
	}
	workers.Wait()
	for start, all := range parts {
		merge(start, all)
	}
	return total.Load()
}
