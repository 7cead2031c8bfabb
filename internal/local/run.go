package local

import (
	"slices"
	"time"

	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/task"
)

// step does one round, and ends the epoch if it must end. It reports whether there was any work.
func (e *Engine) step() (worked bool, err error) {
	if err := e.openTasks(); err != nil {
		return false, err
	}
	e.completeVisitors()
	if err := e.noticeCommit(); err != nil {
		return false, err
	}
	if worked, err = e.round(false); err != nil {
		return false, err
	}
	fits := e.trim()
	if !fits && e.inFlight != nil {
		if err := e.awaitCommit(); err != nil {
			return false, err
		}
		fits = e.trim()
	}
	if err := e.firstError(); err != nil {
		return false, err
	}
	if e.isFull() || !fits && e.hasChanges() {
		return true, e.cut()
	}
	return worked, nil
}

// Run runs the pipeline on a real clock until it is over, or stop is closed. It commits before it
// returns, unless it fails or its context is cancelled.
func (e *Engine) Run(stop <-chan struct{}) error {
	r := runner{Engine: e, stop: stop, listedAt: e.now, timer: time.NewTimer(0)}
	defer r.timer.Stop()
	for {
		isOver, err := r.turn()
		if err != nil {
			err = e.recoverFrom(err)
		}
		if err != nil || isOver {
			return err
		}
	}
}

type runner struct {
	*Engine
	stop             <-chan struct{}
	timer            *time.Timer
	pollAt, listedAt int64
	loggedStall      int64
	// pollEvery grows while the sources are quiet.
	pollEvery time.Duration
}

func (r *runner) turn() (isOver bool, err error) {
	if err := r.ctx.Err(); err != nil {
		return true, err
	}
	r.readClock()
	select {
	case <-r.stop:
		return true, r.finish()
	default:
	}
	if isOver, err = r.isOver(); err != nil {
		return false, err
	} else if isOver {
		err := r.finish()
		return err == nil, err
	}
	if r.now < r.retry.resumeAt {
		r.sleep(r.retry.resumeAt)
		return false, nil
	}
	if err := r.pollIfDue(); err != nil {
		return false, err
	}
	read := r.epoch.records
	worked, err := r.step()
	if err != nil {
		return false, err
	}
	if r.epoch.records > read {
		r.pollEvery = 0
	}
	r.reportProgress()
	r.logStall()
	if !worked && r.Until == CaughtUp && !r.isBusy() {
		err := r.finish()
		return err == nil, err
	}
	settings := &r.Pipeline.Spec.Runtime
	cutAt := instant.Add(r.epoch.started, settings.Epoch)
	// The first commit comes early too, so that a run which keeps being killed still gets somewhere.
	if !worked || r.seals == 0 {
		cutAt = min(cutAt, instant.Add(r.epoch.started, settings.IdleEpoch))
	}
	switch {
	case r.inFlight != nil || worked && r.now < cutAt || !r.hasChanges():
		cutAt = instant.End
	case r.now >= cutAt:
		return false, r.cut()
	}
	if !worked && !r.isComplete() {
		r.sleep(min(cutAt, r.pollAt, r.nextWake()))
	}
	return false, nil
}

// isOver lets a cluster tend the shares, and reports whether there is nothing left but the last commit.
func (e *Engine) isOver() (bool, error) {
	if e.Cluster == nil || e.askedToStop {
		return e.isComplete() || e.askedToStop, nil
	}
	return e.Cluster.Tend()
}

func (r *runner) pollIfDue() error {
	const shortest, longest, eachPartition, listEvery = time.Millisecond, 25 * time.Millisecond, 100 * time.Microsecond, time.Second
	if !r.isWoken.Swap(false) && r.now < r.pollAt {
		return nil
	}
	partitions := 0
	for _, in := range r.inputs {
		partitions += len(in.partitions)
	}
	r.pollEvery = max(min(2*r.pollEvery, longest), shortest, time.Duration(partitions)*eachPartition)
	r.pollAt = instant.Add(r.now, r.pollEvery)
	list := r.Until == Stopped && r.now-r.listedAt >= int64(listEvery)
	if list {
		r.listedAt = r.now
	}
	// A run that takes what is there must not go back for more, or a busy source would keep it going.
	return r.poll(list, r.Until != CaughtUp)
}

// logStall says once that a partition has been holding time back for a while.
func (r *runner) logStall() {
	const patience = int64(30 * time.Second)
	if p := r.stalledBy(); p != nil && r.taskNow-p.QuietSince >= patience && r.loggedStall != p.QuietSince {
		r.loggedStall = p.QuietSince
		r.Logger.Warn(p.stall())
	}
}

func (r *runner) sleep(until int64) {
	r.timer.Reset(time.Duration(min(until, instant.Add(r.now, time.Second)) - r.now))
	select {
	case <-r.timer.C:
	case <-r.calls.signal:
	case <-r.stop:
	case <-r.ctx.Done():
	}
}

func (e *Engine) nextWake() int64 {
	next := e.calls.nextWake()
	for _, w := range e.workers {
		next = min(next, instant.Add(w.Wake, time.Duration(e.now-e.taskNow)))
	}
	return max(next, e.now)
}

// isBusy reports whether any task waits for a call or a commit.
func (e *Engine) isBusy() bool {
	return slices.ContainsFunc(e.workers, func(w *worker) bool { return w.IsBusy || w.AwaitsCommit })
}

// Settle does all that can be done without the clock moving, and commits it. It is Run for a clock
// that a test moves. It retries a failure at once, unless that asks to be waited out.
func (e *Engine) Settle() error {
	e.isSettling = true
	for {
		if e.readClock(); e.now < e.retry.resumeAt && task.IsRetryable(e.retry.trouble) {
			return nil
		}
		err := e.settle()
		if err == nil {
			return nil
		}
		if err := e.recoverFrom(err); err != nil {
			return err
		}
	}
}

func (e *Engine) settle() error {
	if e.IsEnding() || e.askedToStop {
		return e.finish()
	}
	if err := e.poll(true, true); err != nil {
		return err
	}
	for worked := true; worked; {
		var err error
		if err = e.ctx.Err(); err != nil {
			return err
		}
		if worked, err = e.step(); err != nil {
			return err
		}
		if e.askedToStop {
			break
		}
		if !worked && e.inFlight != nil { // a task may be waiting for it
			worked, err = true, e.awaitCommit()
		}
		if worked = e.calls.await() || worked; err != nil {
			return err
		}
	}
	// A start that found nothing to do can be made again.
	if e.hasChanges() && (e.shares[0].manifest.Epoch > 0 || e.hasDoneWork()) {
		if err := e.cut(); err != nil {
			return err
		}
	}
	e.reportProgress()
	return e.awaitCommit()
}

// NextWake returns the next time at which [Engine.Settle] would have something to do with no more
// input. It is centuries away if there is none.
func (e *Engine) NextWake() time.Time {
	next := e.nextWake()
	if e.now < e.retry.resumeAt && task.IsRetryable(e.retry.trouble) {
		next = e.retry.resumeAt
	}
	return instant.Time(next)
}

// IsWaiting reports whether a settled run has work in hand that only the clock holds up.
func (e *Engine) IsWaiting() bool {
	return !e.askedToStop && (e.isBusy() || e.now < e.retry.resumeAt && task.IsRetryable(e.retry.trouble))
}
