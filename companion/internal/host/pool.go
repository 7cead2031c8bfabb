// Package host runs the Python processes of one script, and calls them.
//
// A process keeps nothing: each call carries the state that it needs. So any process can take any call,
// and a call whose process is lost is simply made again. A process has one call at a time, so that a
// crash has one suspect, and since Python would not run two at once anyway.
package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weirstream/weir/companion/internal/flowpb"
	"github.com/weirstream/weir/internal/pulse"
	"github.com/weirstream/weir/internal/task"
)

// Config says what a pool runs. No field may be zero.
type Config struct {
	Interpreter, Script string
	Processes           int
	// Timeout bounds a call.
	Timeout time.Duration
}

const (
	// A process that has been quiet for trustedFor must answer a probe before it is given work.
	trustedFor   = time.Second
	probeTimeout = 10 * time.Second
	// leastStartTimeout leaves time for imports, however short calls are.
	leastStartTimeout = time.Minute
)

// A Pool starts processes as calls need them. It is safe for concurrent use.
type Pool struct {
	config Config
	// busy has an element for each process that a caller holds.
	busy      chan struct{}
	hasServed atomic.Bool

	mu       sync.Mutex
	idle     []*process
	isClosed bool
}

// A CallError is a failure that something in the call may have caused. Other errors blame no record.
type CallError struct {
	text   string
	isLost bool
}

func (e *CallError) Error() string { return e.text }

// NewPool returns a pool that has no process yet, or says what is missing for one.
func NewPool(config Config) (*Pool, error) {
	if _, err := exec.LookPath(config.Interpreter); err != nil {
		return nil, fmt.Errorf("there is no Python interpreter %q (%w): install Python 3.9 or later, "+
			"or set the resource's interpreter", config.Interpreter, errors.Unwrap(err))
	}
	if _, err := os.Stat(config.Script); errors.Is(err, fs.ErrNotExist) {
		folder, _ := os.Getwd()
		return nil, fmt.Errorf("there is no script %s, seen from %s: run in its folder, or set the resource's script", config.Script, folder)
	}
	return &Pool{config: config, busy: make(chan struct{}, config.Processes)}, nil
}

// Check fails unless the script starts and has a computation.
func (pool *Pool) Check(ctx context.Context, logger *slog.Logger, computation string) error {
	return pool.with(ctx, logger, func(p *process) error {
		if !slices.Contains(p.computations, computation) {
			return task.Fatal(fmt.Errorf("%s has no computation %q, only %q: add it there, or name another with companion.Computation",
				pool.config.Script, computation, p.computations))
		}
		return nil
	})
}

// Call processes a batch. If its process is lost, it tries once more on another.
func (pool *Pool) Call(ctx context.Context, logger *slog.Logger, job *flowpb.Job, request *flowpb.BatchRequest) (results *flowpb.Results, err error) {
	call := func(p *process) error {
		limited, cancel := context.WithTimeout(ctx, pool.config.Timeout)
		defer cancel()
		if results, err = p.process(limited, job, request); err != nil {
			return pool.explain(ctx, p, err)
		}
		return nil
	}
	err = pool.with(ctx, logger, call)
	if failed, ok := errors.AsType[*CallError](err); ok && failed.isLost {
		logger.Warn("a call to Python is made again, in another process", "error", err)
		err = pool.with(ctx, logger, call)
	}
	return results, err
}

// explain puts the error of a call in words, and kills the process unless it has answered.
func (pool *Pool) explain(ctx context.Context, p *process, err error) error {
	if answer := status.Convert(err); answer.Code() == codes.Aborted { // which only the launcher gives
		return &CallError{text: "Python failed: " + strings.TrimPrefix(answer.Message(), "Error processing batch: ")}
	}
	how := p.putDown(err, pool.config.Timeout)
	if ctx.Err() != nil {
		return task.Blameless(context.Cause(ctx))
	}
	return &CallError{text: "the Python process was lost: " + how, isLost: true}
}

// putDown kills a process that gave an error in place of an answer, and says what became of it.
func (p *process) putDown(err error, timeout time.Duration) string {
	defer p.kill()
	switch code := status.Code(err); {
	case code == codes.DeadlineExceeded || errors.Is(err, context.DeadlineExceeded):
		return fmt.Sprintf("it did not answer within %v; if it needs longer, raise the resource's timeout", timeout)
	case code != codes.Canceled && !errors.Is(err, context.Canceled) && p.endsWithin(grace):
		return p.epitaph()
	}
	return err.Error()
}

// with lends a healthy process to some work.
func (pool *Pool) with(ctx context.Context, logger *slog.Logger, work func(*process) error) error {
	select {
	case pool.busy <- struct{}{}:
		defer func() { <-pool.busy }()
	case <-ctx.Done():
		return task.Blameless(context.Cause(ctx))
	}
	// The search for a record that hangs waits out many timeouts, which must not add up to a hang of the run.
	defer pulse.Beat(ctx)
	p, err := pool.take(ctx, logger)
	if err != nil {
		return task.Blameless(err)
	}
	defer pool.giveBack(p)
	return work(p)
}

func (pool *Pool) take(ctx context.Context, logger *slog.Logger) (*process, error) {
	for p := pool.popIdle(); p != nil; p = pool.popIdle() {
		p.logger.Store(logger)
		if !p.hasEnded() && time.Since(p.lastAnswer) < trustedFor {
			return p, nil
		}
		timeout := min(probeTimeout, pool.config.Timeout)
		limited, cancel := context.WithTimeout(ctx, timeout)
		err := p.probe(limited)
		if cancel(); err == nil {
			return p, nil
		}
		how := p.putDown(err, timeout)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		logger.Warn("an idle Python process is replaced", "pid", p.command.Process.Pid, "error", how)
	}
	return pool.start(ctx, logger)
}

func (pool *Pool) start(ctx context.Context, logger *slog.Logger) (*process, error) {
	wasKilled := false
	p, err := spawn(pool.config, logger)
	if err == nil {
		timeout := max(pool.config.Timeout, leastStartTimeout)
		limited, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if err = p.connect(limited); err == nil {
			pool.hasServed.Store(true)
			logger.Info("a Python process has started", "script", pool.config.Script, "pid", p.command.Process.Pid)
			return p, nil
		}
		wasLate := limited.Err() != nil
		err = errors.New(p.putDown(err, timeout))
		wasKilled = !wasLate && !p.command.ProcessState.Exited()
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	err = fmt.Errorf("cannot start %s: %w", pool.config.Script, err)
	if wasKilled || pool.hasServed.Load() { // the cause may pass
		return nil, err
	}
	return nil, task.Fatal(err)
}

// popIdle returns the process that was used last, so that no more are kept warm than are needed.
func (pool *Pool) popIdle() (p *process) {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if last := len(pool.idle) - 1; last >= 0 {
		p, pool.idle = pool.idle[last], pool.idle[:last]
	}
	return p
}

func (pool *Pool) giveBack(p *process) {
	pool.mu.Lock()
	isKept := !pool.isClosed && !p.hasEnded()
	if isKept {
		pool.idle = append(pool.idle, p)
	}
	pool.mu.Unlock()
	if !isKept {
		p.kill()
	}
}

// Close ends the idle processes, and waits for them. One that is in a call ends after that.
func (pool *Pool) Close() {
	pool.mu.Lock()
	pool.isClosed = true
	pool.mu.Unlock()
	var all sync.WaitGroup
	for p := pool.popIdle(); p != nil; p = pool.popIdle() {
		all.Go(p.dismiss)
	}
	all.Wait()
}
