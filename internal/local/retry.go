package local

import (
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/task"
)

// A retry shrinks epochs after a failure, so that the work around it can commit and a record that
// always fails ends up alone. Each epoch that commits doubles them again.
type retry struct {
	// limit is the size of the next epoch, or 0 for no limit.
	limit   int
	backoff backoff.ExponentialBackOff
	// resumeAt is the clock time before which nothing is tried.
	resumeAt int64
	// alone counts the failures in epochs of one record, by what failed, since the last commit.
	alone      map[string]int
	aloneTotal int
	// trouble is the latest failure, until work commits again.
	trouble error
}

const (
	attemptsAlone = 3
	// One source record can cause many, of which a different one fails each time.
	mostAttemptsAlone = 25
	// An epoch of this many records is limited by time and bytes long before.
	unlimited = 1 << 26
)

func newRetry() retry {
	return retry{
		backoff:  backoff.ExponentialBackOff{InitialInterval: 4 * time.Millisecond, Multiplier: 2, MaxInterval: 10 * time.Second},
		resumeAt: instant.None,
	}
}

func (r *retry) succeeded(didWork bool) {
	if !didWork || r.limit == 0 {
		return
	}
	r.backoff.Reset()
	if r.limit, r.alone, r.aloneTotal, r.trouble = 2*r.limit, nil, 0, nil; r.limit > unlimited {
		r.limit = 0
	}
}

// failed notes a failure in an epoch that had done so much work. It returns how long to wait, or
// the error that ends the run.
func (r *retry) failed(err error, work int) (time.Duration, error) {
	failure, inTask := errors.AsType[*task.Failure](err)
	isRetryable := task.IsRetryable(err)
	if _, inCommit := err.(commitError); inCommit || inTask && (failure.Fatal || failure.GaveUp) || !inTask && !isRetryable {
		return 0, err
	}
	wasAlone, isFirst := r.limit == 1, r.trouble == nil
	r.limit, r.trouble = max(work/4, 1), err
	var wait time.Duration
	if !isFirst { // most failures are rare ones, which waiting would only make dear
		wait = r.backoff.NextBackOff()
	}
	if isRetryable {
		return wait, nil
	}
	const longestWait, waitAlone = 250 * time.Millisecond, 50 * time.Millisecond
	if wait = min(wait, longestWait); !wasAlone {
		return wait, nil
	}
	if r.alone == nil {
		r.alone = map[string]int{}
	}
	what := failure.Where + failure.ID
	r.alone[what]++
	if r.aloneTotal++; r.alone[what] < attemptsAlone && r.aloneTotal < mostAttemptsAlone {
		return max(wait, waitAlone), nil
	}
	if failure.ID == "" {
		return 0, fmt.Errorf("%w\nIt failed %d times running. Nothing is lost: mend the cause and run again", err, r.aloneTotal)
	}
	return 0, fmt.Errorf("%w\nThe record failed %d times alone. Nothing is lost: mend the cause and run again, "+
		"or add --skip %s to make it a dead letter", err, r.alone[what], failure.ID)
}

// recoverFrom undoes the open epoch after a failure, or returns the error that ends the run.
func (e *Engine) recoverFrom(failure error) error {
	e.updateStatus(func(s *Status) { s.Trouble = failure })
	if e.FailFast || e.ctx.Err() != nil {
		return failure
	}
	work := e.epoch.records
	for _, w := range e.workers {
		work = max(work, w.timers+w.turn.Timers-w.Turn.Timers)
	}
	wait, err := e.retry.failed(failure, work)
	if err != nil {
		return err
	}
	if err := e.awaitCommit(); err != nil {
		return err
	}
	if err := e.closeTasks()(); err != nil {
		e.Logger.Warn("a function that was being discarded failed to tear down", "error", err)
	}
	for _, in := range e.inputs {
		if err := in.rewind(); err != nil {
			return fmt.Errorf("source %q: %w", in.Name, err)
		}
	}
	e.outbox.Drop()
	e.rounds.undecoded = nil
	e.readClock()
	e.epoch, e.retry.resumeAt = epoch{started: e.now}, instant.Add(e.now, wait)
	retries := int64(0)
	e.updateStatus(func(s *Status) {
		s.Retries++
		retries = s.Retries
	})
	// Every slow retry is logged, and ever fewer of the quick ones.
	if wait >= time.Second || retries&(retries-1) == 0 {
		e.Logger.Warn("uncommitted work was undone, and will be tried again", "error", failure, "retries", retries, "wait", wait)
	}
	return nil
}
