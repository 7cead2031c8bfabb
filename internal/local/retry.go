package local

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/task"
)

// work is the size of an epoch: the records that it read, and the most timers that any task fired.
type work struct{ records, timers int }

// A retry shrinks epochs after a failure, so that the work around it can commit and a record that
// always fails ends up alone. Each epoch that commits doubles them again.
type retry struct {
	// limit is the size of the next epoch, where 0 is no limit.
	limit work
	// resumeAt is the time before which nothing is tried.
	resumeAt int64

	// trouble is the latest failure, until work of the kind that it struck commits again.
	// running counts the failures in that time, and runningAlone those in the smallest epochs.
	trouble               error
	struckRecords         bool
	running, runningAlone int
	// culprits is by step and record. It outlasts commits, since other work may go on all the while.
	culprits map[string]*culprit
}

type culprit struct{ failures, alone, besideTimers int }

const (
	attemptsAlone = 3
	// Timers may fall due too fast for a record ever to be quite alone.
	attemptsBesideTimers = 10
	// One source record can cause many, of which a different one fails each time.
	mostAttemptsAlone = 25
	// An epoch this large is limited by time and bytes long before.
	unlimited    = 1 << 26
	mostCulprits = 4096
)

func (r *retry) succeeded(done work) {
	grow := func(limit *int, done int) {
		if done > 0 {
			*limit *= 2
		}
		if *limit > unlimited {
			*limit = 0
		}
	}
	grow(&r.limit.records, done.records)
	grow(&r.limit.timers, done.timers)
	if done.records > 0 || done.timers > 0 && !r.struckRecords {
		r.trouble, r.running, r.runningAlone = nil, 0, 0
		delete(r.culprits, "")
	}
}

// failed notes a failure in an epoch of some size. It returns how long to wait, or the error that
// ends the run.
func (r *retry) failed(err error, done work) (time.Duration, error) {
	failure, inTask := errors.AsType[*task.Failure](err)
	isRetryable := task.IsRetryable(err)
	if _, inCommit := err.(commitError); inCommit || inTask && (failure.Fatal || failure.GaveUp) || !inTask && !isRetryable {
		return 0, err
	}
	r.limit = work{max(done.records/4, 1), max(done.timers/4, 1)}
	r.trouble, r.struckRecords, r.running = err, done.records > 0, r.running+1
	id := ""
	if inTask && failure.ID != "" {
		id = failure.Where + failure.ID
	}
	if r.culprits == nil || len(r.culprits) >= mostCulprits {
		r.culprits = map[string]*culprit{}
	}
	if r.culprits[id] == nil {
		r.culprits[id] = new(culprit)
	}
	c := r.culprits[id]
	c.failures++
	wait := backoff(max(r.running, c.failures))
	if isRetryable {
		return wait, nil
	}
	const longestWait, waitAlone = 250 * time.Millisecond, 50 * time.Millisecond
	if wait = min(wait, longestWait); done.records > 1 {
		return wait, nil
	}
	if c.besideTimers++; done.timers <= 1 {
		c.alone, r.runningAlone = c.alone+1, r.runningAlone+1
	}
	if c.alone < attemptsAlone && c.besideTimers < attemptsBesideTimers && r.runningAlone < mostAttemptsAlone {
		return max(wait, waitAlone), nil
	}
	if id == "" {
		return 0, fmt.Errorf("%w\nIt failed %d times running. Nothing is lost: mend the cause and run again", err, c.failures)
	}
	return 0, fmt.Errorf("%w\nThe record failed %d times alone. Nothing is lost: mend the cause and run again, "+
		"or add --skip %s to make it a dead letter", err, c.besideTimers, failure.ID)
}

// backoff does not wait after a first failure. Most are rare ones, which waiting would only make dear.
func backoff(failures int) time.Duration {
	if failures <= 1 {
		return 0
	}
	return min(time.Millisecond<<min(failures, 20), 10*time.Second)
}

// epochLimit is how many records the open epoch may read, and how many timers each task may fire.
func (e *Engine) epochLimit() work {
	least := func(a, b int) int { return min(cmp.Or(a, math.MaxInt), cmp.Or(b, math.MaxInt)) }
	given := e.Pipeline.Spec.Runtime.EpochRecords
	return work{least(given, e.retry.limit.records), least(given, e.retry.limit.timers)}
}

// epochWork returns the size of the open epoch, with what a task that failed had done.
func (e *Engine) epochWork() work {
	done := work{records: e.epoch.records}
	for _, w := range e.workers {
		if done.timers = max(done.timers, w.timers); w.err != nil {
			done.timers = max(done.timers, w.timers+w.turn.Timers-w.Turn.Timers)
		}
	}
	return done
}

// recoverFrom undoes the open epoch after a failure, or returns the error that ends the run.
func (e *Engine) recoverFrom(failure error) error {
	if errors.Is(failure, task.ErrOverrun) {
		e.rounds.pace.overran()
		e.Logger.Debug("the work in flight was too much, and is done again in smaller steps")
		return e.rollBack(0)
	}
	e.updateStatus(func(s *Status) { s.Trouble = failure })
	e.noteFailure(failure, true)
	if e.FailFast || e.ctx.Err() != nil {
		return failure
	}
	wait, err := e.retry.failed(failure, e.epochWork())
	if err != nil {
		return err
	}
	retries := int64(0)
	e.updateStatus(func(s *Status) {
		s.Retries++
		retries = s.Retries
	})
	// Every slow retry is logged, and ever fewer of the quick ones.
	if wait >= time.Second || retries&(retries-1) == 0 {
		e.Logger.Warn("uncommitted work was undone, and will be tried again", "error", failure, "retries", retries, "wait", wait)
	}
	return e.rollBack(wait)
}

// rollBack goes back to the last commit, to go on after a wait.
func (e *Engine) rollBack(wait time.Duration) error {
	if err := e.awaitCommit(); err != nil {
		return err
	}
	e.warnOfTearDown(e.closeTasks(e.shares...)())
	for _, s := range e.shares {
		if err := s.rewind(); err != nil {
			return err
		}
	}
	e.mayReroute = e.Cluster != nil
	e.rounds.undecoded = nil
	e.readClock()
	e.epoch, e.retry.resumeAt = epoch{started: e.now}, instant.Add(e.now, wait)
	return nil
}
