package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/inspect"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/otlp"
	"github.com/weirstream/weir/internal/pulse"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/internal/task"
)

// ErrStopTimeout says that a stop gave up waiting for the last commit. What was not committed is done
// again by the next run. The state folder stays locked until whatever hangs has returned.
var ErrStopTimeout = errors.New("the run did not stop in time")

var (
	errStoppedEarly = errors.New("the run was stopped before it had started")
	errGoexit       = errors.New("a function ended its goroutine with runtime.Goexit, as t.Fatal does: return an error instead")
)

// A Job is a run of a pipeline. Any goroutine may call its methods.
type Job struct {
	setup *setup
	// temporary is the store's folder, if the run has no state folder.
	temporary string
	// running is set before opened is closed. Neither happens if the run cannot open.
	running running
	opened  chan struct{}
	// hung gets an error if the watchdog gives up on a function.
	hung chan error
	// owedOutput says that the last run committed output which it may not have written.
	owedOutput atomic.Bool
	// stop asks for a last commit, and abort gives up whatever is in progress.
	stop, abort context.CancelFunc

	// ended is closed once all that the run opened is closed, and result is how it went.
	ended  chan struct{}
	result error
	// done and err are what callers see: the same, unless a stop runs out of time.
	done chan struct{}
	err  error

	// handler is made when it is first needed.
	handler func() http.Handler
	// beats counts the signs of life that functions give within a round.
	beats *atomic.Uint64
}

// running is the embedded runtime's engine, or a cluster's worker.
type running interface {
	Run(stop <-chan struct{}) error
	CompleteVisitor(step string) error
	Close() error
	Read(inspect.Key, func(store.View) error) error
	status() cluster.Status
}

// Start builds a pipeline and starts to run it. The name identifies its state, unless the spec has an ID.
//
// It returns once the state, the inputs and the outputs are open, or with an error if they cannot
// be. A mistake in the wiring, the spec or the config is a [*UsageError]. No output file is made or
// emptied until every check that can come first has passed.
//
// Cancelling ctx stops the job as [Job.Stop] does. Its values reach the pipeline's functions.
func Start(ctx context.Context, name string, build func(*weir.Pipeline), config Config) (*Job, error) {
	wired, err := wire(build)
	if err != nil {
		return nil, err
	}
	s, err := prepare(ctx, name, wired, config, toRun)
	if err != nil {
		return nil, err
	}
	j, err := launch(ctx, s)
	if err != nil {
		return nil, err
	}
	select {
	case <-j.opened:
	case <-j.done:
		if j.err != nil && !j.hasOpened() {
			return nil, j.err
		}
	}
	return j, nil
}

// Wait waits until the run is over and has closed all that it opened, and returns why it failed, if
// it did. A stop is no failure: [Status.Complete] tells whether the pipeline reached its end.
func (j *Job) Wait() error {
	<-j.done
	return j.err
}

// Stop ends the run and returns what [Job.Wait] does. It commits the work in hand and closes no
// window or timer, so a later run on the same state goes on from there.
//
// If that takes longer than the spec's runtime.stop_timeout, Stop cancels the context that the
// pipeline's functions have, and returns [ErrStopTimeout] even if they ignore that.
func (j *Job) Stop() error {
	j.stop()
	return j.Wait()
}

// CompleteVisitor tells the endless key visitor of a step to make its last pass once the input has
// ended, so that the pipeline can complete. Once that has committed, it holds for later runs too.
// On Kafka it tells all the workers.
func (j *Job) CompleteVisitor(step string) error {
	if !j.hasOpened() {
		return errStoppedEarly
	}
	return j.running.CompleteVisitor(step)
}

func (j *Job) hasOpened() bool { return isClosed(j.opened) }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Done is closed when [Job.Wait] would return.
func (j *Job) Done() <-chan struct{} { return j.done }

// launch starts a job, and does not wait for it to open.
func launch(ctx context.Context, s *setup) (*Job, error) {
	if err := ctx.Err(); err != nil {
		return nil, fmt.Errorf("%w: %w", errStoppedEarly, err)
	}
	temporary, err := s.makeTemporary()
	if err != nil {
		return nil, err
	}
	stopping, stop := context.WithCancel(ctx)
	beats := new(atomic.Uint64)
	life, abort := context.WithCancel(pulse.Counted(context.WithoutCancel(ctx), beats))
	j := &Job{
		setup: s, temporary: temporary, stop: stop, abort: abort, beats: beats,
		opened: make(chan struct{}), hung: make(chan error, 1), ended: make(chan struct{}), done: make(chan struct{}),
	}
	shown := j.describe(stopping.Done())
	j.handler = sync.OnceValue(func() http.Handler { return shown.Handler(s.Token) })
	unregister, err := s.register(shown)
	if err != nil {
		stop()
		abort()
		return nil, errors.Join(err, j.removeTemporary())
	}
	go j.labelled(life, func() { j.work(life, stopping) })
	go func() {
		defer close(j.done)
		defer stop()
		defer unregister()
		j.err = j.supervise(stopping)
	}()
	return j, nil
}

// work is the engine's goroutine. User code runs on it and can end it, so each close is deferred.
func (j *Job) work(life, stopping context.Context) {
	defer close(j.ended)
	defer j.abort()
	defer j.attempt(j.removeTemporary)
	defer j.attempt(j.setup.closeTables)
	work := j.workAlone
	if j.setup.isWorker() {
		work = j.workInCluster
	}
	j.attempt(func() error { return work(life, stopping) })
}

// drive opens a runtime and runs it. detach ends the time in which a stop aborts, and reports whether none did.
func (j *Job) drive(stopping context.Context, detach func() bool, open func(local.Scheduler) (running, error)) {
	dog := new(watchdog)
	defer j.watch(dog)()
	defer j.attempt(j.setup.pipeline.Resources.Close)
	defer j.attempt(func() error {
		if j.running == nil {
			return nil
		}
		return j.running.Close()
	})
	// The cores close first: if this goroutine ends in the middle of a round, they are still at work.
	dog.Cores = local.NewCores()
	defer dog.Close()

	j.attempt(func() (err error) {
		if j.running, err = open(dog); !detach() {
			return fmt.Errorf("%w: %w", errStoppedEarly, stopping.Err())
		} else if err != nil {
			return err
		}
		close(j.opened)
		return j.running.Run(stopping.Done())
	})
}

func (s *setup) engineConfig(scheduler local.Scheduler) local.Config {
	return local.Config{
		Pipeline: s.pipeline, Skip: s.skip, Now: time.Now, Scheduler: scheduler, Logger: s.Logger, FirstBatch: 1,
		Tracer: (*otlp.Exporter)(s.Tracer).Tracer(), Monitor: &s.monitor,
	}
}

// attempt keeps the first error, since those that follow mostly repeat it.
func (j *Job) attempt(call func() error) {
	err := errGoexit
	defer func() {
		if value := recover(); value != nil {
			err = task.Recovered(value)
		}
		j.result = cmp.Or(j.result, err)
	}()
	err = call()
}

func (j *Job) removeTemporary() error {
	if j.temporary == "" {
		return nil
	}
	if err := os.RemoveAll(j.temporary); err != nil {
		return fmt.Errorf("cannot remove the temporary state: %w", err)
	}
	return nil
}

// supervise waits for the run's result, but after a stop only for so long.
func (j *Job) supervise(stopping context.Context) error {
	select {
	case <-j.ended:
		return j.result
	case err := <-j.hung:
		j.abort()
		_ = j.removeTemporary() // the process may be about to exit
		return err
	case <-stopping.Done():
	}
	timeout := j.setup.pipeline.Spec.Runtime.StopTimeout
	if j.endsWithin(timeout) {
		return j.result
	}
	busy := j.busyFunction("a function, source, sink or commit")
	// Code that heeds its context gets a moment to return, so that the state is free for the next run.
	const moment = 250 * time.Millisecond
	if j.abort(); !j.endsWithin(moment) {
		_ = j.removeTemporary() // the process may be about to exit; if not, work tries again
	} else if j.result == nil {
		return nil
	}
	return fmt.Errorf("%w: %s was still busy after %v. "+
		"Nothing is lost: run again, and raise runtime.stop_timeout if it only needs longer", ErrStopTimeout, busy, timeout)
}

func (j *Job) endsWithin(limit time.Duration) bool {
	select {
	case <-j.ended:
		return true
	case <-time.After(limit):
		return false
	}
}
