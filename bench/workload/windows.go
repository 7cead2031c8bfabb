package workload

import (
	"sync"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/window"
)

// WindowSize is that of workload B.
const WindowSize = 10 * time.Second

// A WindowCount is how often a key was seen in one window.
type WindowCount struct {
	Key         string `json:"key"`
	StartMicros int64  `json:"start"`
	Count       int64  `json:"count"`
}

func (c WindowCount) checksum() uint64 { return checksum(c.Key, c.StartMicros, c.Count) }

func countInWindows(p *weir.Pipeline, source *weir.Source[Event]) weir.Stream[WindowCount] {
	events := weir.Read(p, source, weir.EventTime(Event.time).MaxDelay(time.Second))
	counts := window.Count("count", weir.KeyBy(events, Event.key), window.Tumbling(WindowSize))
	return weir.Map(counts, func(r window.Result[string, int64]) WindowCount {
		return WindowCount{r.Key, r.Start.UnixMicro(), r.Value}
	})
}

// windowedCount is workload B: a count for each key of some events, in windows of event time.
func windowedCount(j Job) Sides {
	events := j.Events()
	return Sides{
		Weir: func() (Digest, error) {
			return runGenerated(j, events, func(p *weir.Pipeline, source *weir.Source[Event]) {
				sumUp(countInWindows(p, source), WindowCount.checksum)
			})
		},
		Floor: func() (Digest, error) { return countWindows(events, j.Records), nil },
	}
}

// countWindows counts on each core, and the last core to leave a window merges the cores' counts.
func countWindows(events *Events, records int) Digest {
	const size = int64(WindowSize / time.Microsecond)
	var (
		output  sharedDigest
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
		var results Digest
		for key, n := range all[0] {
			results.add(checksum(key, start, n))
		}
		output.merge(results)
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
			for i, step := core, cores(); i < records; i += step {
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
	return output.total
}
