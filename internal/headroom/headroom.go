// Package headroom sizes the garbage that Go's collector allows by what a collection costs, and not by
// the size of the heap. It changes the whole process, and so is not for a pipeline that is embedded.
package headroom

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Keep adjusts the collector until the context ends, unless the environment has settings for it.
func Keep(ctx context.Context) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	for ticks, percent := time.Tick(100*time.Millisecond), usualPercent; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		metrics.Read(heap)
		if next := percentFor(heap[0].Value.Uint64(), heap[1].Value.Uint64()); next != percent {
			percent = next
			debug.SetGCPercent(percent)
		}
	}
}

const (
	leastGarbage, mostGarbage = 64 << 20, 192 << 20
	// Below leastPercent, collecting would take more time than the work.
	usualPercent, leastPercent, mostPercent = 100, 15, 400
)

// percentFor allows as much garbage as there is memory to scan. Most state and output has no pointers.
func percentFor(liveBytes, scannedBytes uint64) int {
	garbage := min(max(scannedBytes, leastGarbage), mostGarbage)
	return int(min(max(100*garbage/max(liveBytes, 1), leastPercent), mostPercent))
}
