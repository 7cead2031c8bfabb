// Package headroom keeps Go's collector from doubling a large heap. It changes the whole process, and
// so is not for a pipeline that is embedded.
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
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for ticks, percent := time.Tick(100*time.Millisecond), usualPercent; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		metrics.Read(live)
		if next := percentFor(live[0].Value.Uint64()); next != percent {
			percent = next
			debug.SetGCPercent(percent)
		}
	}
}

const (
	garbageBytes = 192 << 20
	// Below leastPercent, collecting would take more time than the work.
	usualPercent, leastPercent = 100, 15
)

func percentFor(liveBytes uint64) int {
	return int(max(min(100*garbageBytes/max(liveBytes, 1), usualPercent), leastPercent))
}
