package cluster

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/weirstream/weir/internal/local"
)

// A Status is a snapshot of a worker. Its counts are those of its own shares.
type Status struct {
	local.Status
	// Shares lists those that it runs.
	Shares []int
	// Restored is how many offsets of their changelogs the others have read, out of ToRestore.
	Restored, ToRestore int64
}

// A report is what the engine's goroutine has found for others to read.
type report struct {
	mu         sync.Mutex
	shares     []int
	restoring  []*tenure
	isComplete bool
	loggedAt   time.Time
	logged     []int
}

// Status returns a snapshot. Any goroutine may ask.
func (w *Worker) Status() Status {
	s := Status{Status: w.engine.Status()}
	s.Trouble = cmp.Or(w.Client.Trouble(), s.Trouble)
	w.report.mu.Lock()
	defer w.report.mu.Unlock()
	s.Shares, s.WasComplete, s.Complete = slices.Clone(w.report.shares), w.wasComplete, w.wasComplete || w.report.isComplete
	s.Restored, s.ToRestore = restored(w.report.restoring)
	return s
}

func restored(tenures []*tenure) (done, all int64) {
	for _, t := range tenures {
		end := t.end.Load() // it is set last
		if first := t.first.Load(); end > 0 {
			done, all = done+t.at.Load()-first, all+end-first
		}
	}
	return done, all
}

// reportShares brings the status up to date, and logs what the worker has once that has settled.
func (w *Worker) reportShares() {
	const logEvery = 2 * time.Second
	r, now := &w.report, w.Engine.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.shares, r.restoring = r.shares[:0], r.restoring[:0]
	for share, t := range w.tenures {
		if t != nil && t.isRunning {
			r.shares = append(r.shares, share)
		} else if t != nil {
			r.restoring = append(r.restoring, t)
		}
	}
	switch done, all := restored(r.restoring); {
	case len(r.restoring) == 0:
		if r.loggedAt = now; !slices.Equal(r.shares, r.logged) {
			r.logged = slices.Clone(r.shares)
			w.Engine.Logger.Info("running", "shares", r.logged, "of", len(w.tenures))
		}
	case all > 0 && now.Sub(r.loggedAt) >= logEvery && now.Sub(r.restoring[0].startedAt) >= logEvery:
		r.loggedAt = now
		w.Engine.Logger.Info("restoring", "shares", len(r.restoring), "percent", 100*done/all, "offsets_left", all-done)
	}
}

func (r *report) complete() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.isComplete = true
}
