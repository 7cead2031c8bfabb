package task

import (
	"errors"

	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/store"
)

// Signals are what a task's operators tell the runtime in a run. Each says it again in every run.
type Signals struct {
	// Wake is the clock time from which the task has timers to handle. It is [instant.None] if some
	// are overdue whatever the clock says, and [instant.End] if there are none.
	Wake int64
	// IsFull says that reading should wait for the task.
	IsFull bool
	// IsBusy says that it has records whose calls are not done, and Trouble why, if they keep failing.
	IsBusy  bool
	Trouble error
	// AwaitsTime says that it has timers or windows that only the watermark can release.
	AwaitsTime bool
	// AwaitsCommit says that it cannot go on until the open epoch has committed.
	AwaitsCommit bool

	// holding says that it has records outside state, and needs a flush before the seal.
	holding bool
}

// Requests are what functions have asked of the runtime since the last seal.
type Requests struct{ Commit, Stop bool }

// WakeAt asks for a run at a clock time.
func (t *Task) WakeAt(at int64) { t.Wake = min(t.Wake, at) }

// Spend takes one timer from the turn. If there is none left, it asks for another run.
func (t *Task) Spend() bool {
	if t.Turn.Timers <= 0 {
		t.Wake = instant.None
		return false
	}
	t.CheckTime()
	t.Turn.Timers--
	return true
}

// Hold says that an operator has records outside state.
func (t *Task) Hold() { t.holding = true }

// Fill says that an operator has as much work waiting as it should.
func (t *Task) Fill() { t.IsFull = true }

// Busy says that an operator has calls to finish, and what keeps failing, if anything.
func (t *Task) Busy(trouble error) {
	if t.IsBusy = true; trouble != nil {
		t.Trouble = trouble
	}
}

// AwaitCommit reports whether one of the space's epochs has committed. If not, it asks for that.
func (t *Task) AwaitCommit(epoch uint32) bool {
	isCommitted := t.Space.LastCommitted() >= epoch
	t.AwaitsCommit = t.AwaitsCommit || !isCommitted
	return isCommitted
}

// Committed tells the task that its sealed epoch has committed. It takes the view, which shows that.
func (t *Task) Committed(view store.View) {
	if t.Space.Committed(view); t.AwaitsCommit {
		t.Wake, t.AwaitsCommit = instant.None, false
	}
}

// ErrOverrun says that a task gave up a run that was taking too much time or memory.
var ErrOverrun = errors.New("the run took too long")

// CheckTime is called before each call to user code, which may have turned slow.
func (t *Task) CheckTime() {
	if t.Env.Overrun != nil && t.Env.Overrun.Load() {
		Abort(ErrOverrun)
	}
}

// CheckRoom is called now and then by a step whose state may have turned large.
func (t *Task) CheckRoom() {
	if limit := t.Env.DirtyLimit; limit > 0 && t.Space.IsIndirect() {
		if _, dirty := t.Space.Bytes(); dirty > limit {
			Abort(ErrOverrun)
		}
	}
}
