package local

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/task"
)

// A Monitor keeps what an operator wants to know beyond the [Status]. The engine writes to it at
// each commit and a few times a second, and any goroutine may read it. The zero value is ready.
type Monitor struct {
	mu     sync.Mutex
	detail Detail
	// sampledAt belongs to the engine's goroutine.
	sampledAt int64
}

// A Detail is a monitor's snapshot.
type Detail struct {
	Sample
	// Flow counts the committed records that have left each port.
	Flow    map[*task.Port]int64
	Commits Commits
	// Failures and Letters hold the latest few, oldest first.
	Failures []Failure
	Letters  []Letter
}

// A Sample is how things stood between two rounds. It never changes.
type Sample struct {
	Partitions []PartitionSample
	// Sources and Steps hold the watermarks of those that have event time.
	Sources, Steps map[string]int64
	CachedBytes    int64
}

// A PartitionSample is how far a partition has been read, out of Size, in its connector's unit.
type PartitionSample struct {
	Source, Name   string
	Progress, Size int64
	// Watermark and QuietSince may be [instant.None].
	Watermark, QuietSince    int64
	IsFile, IsIdle, HasEnded bool
	// HoldsTime marks the one that is furthest behind, while timers or windows wait for event time.
	HoldsTime bool
}

// CommitBounds are the upper ends of the buckets into which commits are counted, in seconds.
var CommitBounds = [...]float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30}

// Commits describes those that have succeeded, each with the publishing of its output.
type Commits struct {
	Count uint64
	// Within counts those that took no more than each of [CommitBounds].
	Within      [len(CommitBounds)]uint64
	Total, Last time.Duration
	LastAt      time.Time
}

// A Failure is an error that has happened so many times running, the last of them at some time.
type Failure struct {
	At    time.Time
	Text  string
	Times int
}

// A Letter is the start of a dead letter, with the time of its commit.
type Letter struct {
	At time.Time
	deadletter.Letter
}

// Detail returns a snapshot.
func (m *Monitor) Detail() (d Detail) {
	m.update(func(own *Detail) {
		d = *own
		d.Flow, d.Failures, d.Letters = maps.Clone(d.Flow), slices.Clone(d.Failures), slices.Clone(d.Letters)
	})
	return d
}

func (m *Monitor) update(change func(*Detail)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.detail)
}

func withLatest[E any](recent []E, latest E) []E {
	const most = 32
	return append(slices.Delete(recent, 0, max(len(recent)+1-most, 0)), latest)
}

// noteFailure adds to the recent ones. One that is only known to last counts once.
func (e *Engine) noteFailure(err error, isNew bool) {
	if e.Monitor == nil || err == nil {
		return
	}
	failure := Failure{At: e.Now(), Text: err.Error(), Times: 1}
	e.Monitor.update(func(d *Detail) {
		if n := len(d.Failures); n == 0 || d.Failures[n-1].Text != failure.Text {
			d.Failures = withLatest(d.Failures, failure)
		} else if isNew {
			d.Failures[n-1].At = failure.At
			d.Failures[n-1].Times++
		}
	})
}

// monitored makes the write of the epoch that has just been sealed tell the monitor of it.
func (e *Engine) monitored(write func() error) func() error {
	if e.Monitor == nil {
		return write
	}
	flow := map[*task.Port]int64{}
	var letters []deadletter.Letter
	for _, w := range e.workers {
		w.Flow(flow)
		letters, w.tally.Letters = append(letters, w.tally.Letters...), nil
	}
	if e.IsEnding() {
		e.sample()
	}
	return func() error {
		started := e.Now()
		if err := write(); err != nil {
			return err
		}
		now := e.Now()
		e.Monitor.update(func(d *Detail) {
			for port, n := range d.Flow {
				flow[port] += n
			}
			for _, letter := range letters {
				d.Letters = withLatest(d.Letters, Letter{now, letter})
			}
			d.Flow = flow
			d.Commits.add(now, now.Sub(started))
		})
		return nil
	}
}

func (c *Commits) add(at time.Time, took time.Duration) {
	c.Count, c.Total, c.Last, c.LastAt = c.Count+1, c.Total+took, took, at
	for i, bound := range CommitBounds {
		if took.Seconds() <= bound {
			c.Within[i]++
		}
	}
}

func (e *Engine) sampleIfDue() {
	const every = 250 * time.Millisecond
	if e.Monitor != nil && e.now-e.Monitor.sampledAt >= int64(every) {
		e.sample()
	}
}

func (e *Engine) sample() {
	s, behind := Sample{Sources: map[string]int64{}, Steps: map[string]int64{}}, e.furthestBehind()
	for _, in := range e.inputs {
		if least, isKnown := s.Sources[in.Name]; in.hasWatermark && len(in.partitions) > 0 && (!isKnown || in.record.Watermark < least) {
			s.Sources[in.Name] = in.record.Watermark
		}
		for _, p := range in.partitions {
			if !p.isGone {
				s.Partitions = append(s.Partitions, p.sample(p == behind))
			}
		}
	}
	for _, w := range e.workers {
		s.CachedBytes += w.bytes
	}
	progress := make([]task.Progress, len(e.workers))
	for _, step := range e.Pipeline.Steps {
		for i, w := range e.workers {
			progress[i] = *w.ProgressOf(step.Node)
		}
		if len(progress) > 0 && slices.ContainsFunc(e.inputs, func(in *input) bool { return in.hasWatermark && slices.Contains(step.Sources, in.Source) }) {
			s.Steps[step.Node.Name] = task.Least(progress).Watermark
		}
	}
	e.Monitor.sampledAt = e.now
	e.Monitor.update(func(d *Detail) { d.Sample = s })
	e.noteFailure(e.trouble(), false)
}

func (p *partition) sample(holdsTime bool) PartitionSample {
	s := PartitionSample{
		Source: p.input.Name, Name: p.Name, Progress: p.Progress, Size: p.size, Watermark: instant.None,
		QuietSince: p.QuietSince, IsFile: p.File, IsIdle: p.isIdle, HasEnded: p.Ended, HoldsTime: holdsTime,
	}
	if p.input.hasWatermark {
		s.Watermark = p.Core.Watermark
	}
	return s
}
