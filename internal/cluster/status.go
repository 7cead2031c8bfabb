package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weirstream/weir/internal/inspect"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/store"
)

// A Status is a snapshot of a worker. Its counts are those of its own shares.
type Status struct {
	local.Status
	// Shares lists those that it runs.
	Shares []int
	// Restored is how many offsets of their changelogs the others have read, out of ToRestore.
	Restored, ToRestore int64
	// Restoring describes each of those, and AllShares counts the pipeline's.
	Restoring []Restore
	AllShares int
	// IsJoining says that it has just started, and may yet be given its first share.
	IsJoining bool
}

// A Restore is how many offsets of its changelog a share has read, out of Size. That is 0 until it is known.
type Restore struct {
	Share      int
	Done, Size int64
}

// A report is what the engine's goroutine has found for others to read.
type report struct {
	mu                 sync.Mutex
	shares             []int
	running, restoring []*tenure
	isComplete         bool
	loggedAt           time.Time
	logged             []int
}

// Status returns a snapshot. Any goroutine may ask.
func (w *Worker) Status() Status {
	s := Status{Status: w.engine.Status()}
	s.Trouble = cmp.Or(w.Client.Trouble(), s.Trouble)
	w.report.mu.Lock()
	defer w.report.mu.Unlock()
	s.Shares, s.WasComplete, s.Complete = slices.Clone(w.report.shares), w.wasComplete, w.wasComplete || w.report.isComplete
	s.Restored, s.ToRestore = restored(w.report.restoring)
	for i, t := range w.report.restoring {
		done, size := restored(w.report.restoring[i : i+1])
		s.Restoring = append(s.Restoring, Restore{t.lease.Partition, done, size})
	}
	// One that gets none is a spare, or waits for older workers to leave, which they do only once it is ready.
	isYoung := w.Engine.Now().Sub(w.watch.startedAt) < w.site.Pipeline.Spec.Kafka.SessionTimeout
	s.AllShares, s.IsJoining = w.site.Shares, isYoung && len(s.Shares) == 0
	return s
}

// End returns where a partition of a source ends, as the brokers last said. The engine's own figure
// stands still while it is held up. Any goroutine may ask.
func (w *Worker) End(source string, partition int) int64 {
	for _, s := range w.site.sources {
		if s.Name == source && s.stops != nil {
			return s.stops[partition]
		} else if s.Name == source {
			return s.latest.Load().ends[partition]
		}
	}
	return 0
}

// Read is [store.Loan.Read] for the share that has a key. Any goroutine may call it.
func (w *Worker) Read(key inspect.Key, read func(store.View) error) error {
	share, loan := key.Share(w.site.Shares), new(store.Loan)
	w.report.mu.Lock()
	running, why := slices.Clone(w.report.shares), "which another worker has: ask that one, or use the command \"state get\""
	if i := slices.Index(running, share); i >= 0 {
		loan = &w.report.running[i].loan
	} else if slices.ContainsFunc(w.report.restoring, func(t *tenure) bool { return t.lease.Partition == share }) {
		why = "which this worker is restoring: try again later"
	}
	w.report.mu.Unlock()
	err := loan.Read(read)
	if errors.Is(err, store.ErrNotLent) {
		return fmt.Errorf("%w here: the key is in share %d, %s. This worker runs shares %v", err, share, why, running)
	}
	return err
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
	r.shares, r.running, r.restoring = r.shares[:0], r.running[:0], r.restoring[:0]
	for share, t := range w.tenures {
		if t != nil && t.isRunning {
			r.shares, r.running = append(r.shares, share), append(r.running, t)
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
