package local

import (
	"sync/atomic"
	"time"

	"github.com/weirstream/weir/internal/task"
)

// A pace is how many records a chunk holds. Large chunks are efficient, but an epoch cannot end
// until those in flight are done. So they start small, and grow while rounds stay short and light.
//
// Work can also turn slow, or its state large, all at once. A round that runs far over is then cut
// short, and the epoch is done again at a lower pace.
type pace struct {
	records int
	// ceiling falls after an overrun, and doubles with each commit.
	ceiling int

	// The rounds since records last changed: how many, the longest, and whether any read in full.
	rounds  int
	longest time.Duration
	filled  bool
}

func newPace(records int) pace { return pace{records: max(records, 1), ceiling: task.BatchRecords} }

// observe adjusts the pace after a round. A change takes depth rounds to reach the last stage.
func (p *pace) observe(took, epoch time.Duration, isHeavy bool, depth int) {
	p.rounds, p.longest = p.rounds+1, max(p.longest, took)
	next := p.records
	switch {
	case took > epoch/2 || isHeavy:
		next /= 2
	case p.rounds < depth || !p.filled:
		return
	case p.longest < epoch/8:
		next *= 4
	default:
		next += next/4 + 1
	}
	*p = pace{records: min(max(next, 1), p.ceiling), ceiling: p.ceiling}
}

func (p *pace) overran() {
	lower := max(p.records/16, 1)
	*p = pace{records: lower, ceiling: lower}
}

func (p *pace) committed() { p.ceiling = min(2*p.ceiling, task.BatchRecords) }

// roundTime is what the pace measures rounds against.
func (e *Engine) roundTime() time.Duration { return max(e.Pipeline.Spec.Runtime.Epoch, time.Second) }

// limitRound arranges for the next round to be cut short if it runs far over, unless there is no
// lower pace to go to, or a test is in charge. It returns what to call after the round.
func (e *Engine) limitRound() (after func()) {
	e.env.DirtyLimit = 0
	if e.isSettling || e.rounds.pace.records == 1 {
		return func() {}
	}
	e.env.DirtyLimit = max(int64(e.Pipeline.Spec.Runtime.StateBudget), 64<<20)
	// A flag of its own, so that a timer which fires just too late cannot spoil the next round.
	overrun := new(atomic.Bool)
	e.env.Overrun = overrun
	timer := time.AfterFunc(2*e.roundTime(), func() { overrun.Store(true) })
	return func() {
		timer.Stop()
		e.env.Overrun = nil
	}
}
