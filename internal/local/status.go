package local

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/task"
)

// A Status is a snapshot of a run.
type Status struct {
	// Run counts what this run has committed, and Total what all runs on this state have.
	Run, Total Counts
	// Epochs counts this run's commits, and Retries the times that it undid uncommitted work.
	Epochs, Retries int64
	// Trouble is the latest failure, until work commits again.
	Trouble error
	// Stall says which quiet partition keeps timers or windows waiting, if one does.
	Stall string
	// Progress is how far the sources have been read, out of Size, in their connectors' unit.
	// Size is 0 if that of any partition is unknown.
	Progress, Size int64
	// Complete says that the pipeline has ended for good, and WasComplete that it had before this run.
	Complete, WasComplete bool
	// AskedToStop says that a function has asked for the run to stop, and that this has committed.
	AskedToStop bool
}

// Counts are numbers of records.
type Counts struct {
	// Read is by source, Written by sink and DeadLetters by reason.
	Read, Written, DeadLetters Tally
	// Counters are those of user code, by step, a dot and name.
	Counters Tally
}

// A Tally holds a number for each name.
type Tally map[string]int64

// Sum adds the numbers up.
func (t Tally) Sum() (sum int64) {
	for _, n := range t {
		sum += n
	}
	return sum
}

func (t *Tally) add(name string, n int64) {
	if *t == nil {
		*t = Tally{}
	}
	(*t)[name] += n
}

func (c *Counts) tallies() [4]*Tally {
	return [...]*Tally{&c.Read, &c.Written, &c.DeadLetters, &c.Counters}
}

func (c *Counts) add(more Counts) {
	for i, tally := range more.tallies() {
		for name, n := range *tally {
			c.tallies()[i].add(name, n)
		}
	}
}

func (c *Counts) addTally(t task.Tally) {
	for reason, n := range t.DeadLetters {
		c.DeadLetters.add(string(reason), n)
	}
	for name, n := range t.Counters {
		c.Counters.add(name[0]+"."+name[1], n)
	}
}

func (c *Counts) clone() Counts {
	return Counts{maps.Clone(c.Read), maps.Clone(c.Written), maps.Clone(c.DeadLetters), maps.Clone(c.Counters)}
}

// Status returns a snapshot. Any goroutine may ask.
func (e *Engine) Status() Status {
	e.statusMu.Lock()
	defer e.statusMu.Unlock()
	s := e.status
	s.Run, s.Total = s.Run.clone(), s.Total.clone()
	if outage := e.sinkOutage.Load(); outage != nil {
		s.Trouble = *outage
	}
	return s
}

func (e *Engine) updateStatus(change func(*Status)) {
	e.statusMu.Lock()
	defer e.statusMu.Unlock()
	change(&e.status)
}

func (e *Engine) reportProgress() {
	var progress, size int64
	isKnown := true
	for _, in := range e.inputs {
		for _, p := range in.partitions {
			progress, size = progress+p.Progress, size+max(p.size, p.Progress)
			isKnown = isKnown && (p.size > 0 || p.Progress == 0)
		}
	}
	e.sampleIfDue()
	stall := ""
	if p := e.stalledBy(); p != nil {
		stall = p.stall()
	}
	e.updateStatus(func(s *Status) {
		s.Stall, s.Trouble = stall, e.trouble()
		if s.Progress, s.Size = progress, size; !isKnown {
			s.Size = 0
		}
	})
}

// stalledBy returns the partition that is furthest behind, if it is quiet and some task waits for time.
func (e *Engine) stalledBy() *partition {
	if e.Until == End {
		return nil
	}
	behind := e.furthestBehind()
	if behind == nil || behind.QuietSince == instant.None || behind.isIdle && behind.input.settings.AdvanceWhenIdle {
		return nil
	}
	return behind
}

// furthestBehind returns the partition that holds event time back, if some task waits for that.
func (e *Engine) furthestBehind() (behind *partition) {
	if !slices.ContainsFunc(e.workers, func(w *worker) bool { return w.AwaitsTime }) {
		return nil
	}
	// An idle partition is to blame only if all are.
	for _, in := range e.inputs {
		if !in.hasWatermark || !in.HasTime || !e.timesAKeyedStep(in) {
			continue
		}
		for _, p := range in.partitions {
			if p.Ended || p.isGone {
				continue
			}
			if behind == nil || behind.isIdle && !p.isIdle || behind.isIdle == p.isIdle && p.Core.Watermark < behind.Core.Watermark {
				behind = p
			}
		}
	}
	return behind
}

// timesAKeyedStep is false for a source that holds nothing back, such as one that only writes a latest-value table.
func (e *Engine) timesAKeyedStep(in *input) bool {
	return slices.ContainsFunc(e.Pipeline.Steps, func(s *plan.Step) bool { return s.Node.Keys != nil && slices.Contains(s.Sources, in.Source) })
}

func (p *partition) stall() string {
	at, remedy := "at its start", "idle_after"
	if p.Core.Watermark != instant.None {
		at = "at " + instant.Time(p.Core.Watermark).Format(time.RFC3339Nano)
	}
	if p.isIdle {
		remedy = "advance_when_idle"
	}
	return fmt.Sprintf("event time stands %s, because partition %s of source %q has been quiet since %s; sources.%[3]s.%[5]s lets it move",
		at, p.Name, p.input.Name, instant.Time(p.QuietSince).Format(time.RFC3339), remedy)
}

func (e *Engine) trouble() error {
	for _, w := range e.workers {
		if w.Trouble != nil {
			return w.Trouble
		}
	}
	return e.retry.trouble
}
