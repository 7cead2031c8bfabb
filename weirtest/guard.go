package weirtest

import (
	"errors"
	"iter"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weirstream/weir/internal/task"
)

var (
	errExited = errors.New("the goroutine was ended")
	errHung   = errors.New("the time is up")
)

// guarded runs something that calls user code. It ends the test if that hangs or ends its goroutine.
func (g *rig) guarded(work func() error) error {
	g.t.Helper()
	if g.isAbandoned.Load() {
		g.t.FailNow()
	}
	// The work runs as a coroutine, which wakes no thread and stays on a warm core. Whichever of the
	// work and the timer is first hands control back.
	var isDecided atomic.Bool
	next, stop := iter.Pull(func(yield func(error) bool) {
		decide := func(err error) {
			if isDecided.CompareAndSwap(false, true) {
				yield(err)
			}
		}
		growStack()
		timer, err := time.AfterFunc(g.settings.Timeout, func() { decide(errHung) }), errExited
		defer func() {
			// Tasks catch their own panics. This is for the rest, such as a resource's Close.
			if value := recover(); value != nil {
				err = task.Recovered(value)
			}
			timer.Stop()
			decide(err)
		}()
		err = work()
	})
	switch err, _ := next(); {
	case errors.Is(err, errExited):
		defer stop() // which ends this goroutine too
		g.abandon("%s ended its goroutine, as t.Fatal and a mock's unexpected call do", g.whatRuns())
	case errors.Is(err, errHung):
		g.abandon("%s is still running after %v: it hangs, or needs a longer weirtest.Timeout", g.whatRuns(), g.settings.Timeout)
	default:
		stop()
		return err
	}
	return nil
}

func (g *rig) whatRuns() string {
	if node := g.running.Load(); node != nil {
		return node.Describe()
	}
	return "the pipeline"
}

func (g *rig) abandon(format string, args ...any) {
	g.t.Helper()
	g.isAbandoned.Store(true)
	g.cancel()
	g.t.Fatalf(format, args...)
}

// failed deals with an error that has ended the run. Mistakes in the program are never allowed.
func (g *rig) failed(err error) {
	g.t.Helper()
	if err == nil {
		return
	}
	g.err = err
	if failure, inTask := errors.AsType[*task.Failure](err); g.settings.AllowFailures && (!inTask || !failure.Fatal) {
		g.errIsSeen = false
		return
	}
	g.errIsSeen = true
	if panicked, ok := errors.AsType[*task.Panic](err); ok {
		g.t.Fatalf("%v\n%s", err, userFrames(panicked.Stack))
	}
	g.t.Fatalf("%v", err)
}

// userFrames cuts a stack down to what lies between the panic and the engine.
func userFrames(stack []byte) string {
	_, frames, _ := strings.Cut(string(stack), "\npanic(")
	lines := strings.SplitAfter(frames, "\n")
	lines = lines[min(2, len(lines)):]
	isEngine := func(line string) bool {
		rest, _ := strings.CutPrefix(line, "github.com/weirstream/weir")
		return strings.HasPrefix(rest, ".") || strings.HasPrefix(rest, "/internal/") || strings.HasPrefix(rest, "/weirtest.")
	}
	if i := slices.IndexFunc(lines, isEngine); i > 0 {
		lines = lines[:i]
	}
	return strings.TrimSuffix(strings.Join(lines, ""), "\n")
}

// Err returns the error that ended the run, if any. It is for tests that have [AllowFailures].
func (g *rig) Err() error {
	g.errIsSeen = true
	return g.err
}

// finish closes what the test opened, and reports what it should have looked at.
func (g *rig) finish(closeEngine func() error) {
	g.t.Helper()
	defer g.cancel()
	if g.isAbandoned.Load() {
		return
	}
	if err := g.guarded(func() error { return errors.Join(closeEngine(), g.closeParts()) }); err != nil {
		g.t.Errorf("%v", err)
	}
	if g.err != nil && !g.errIsSeen {
		g.t.Errorf("the run failed, and the test never called Err: %v", g.err)
	}
	if unseen := g.letters.unread(); len(unseen) > 0 {
		g.t.Errorf("%s that the test did not expect; check them with DeadLetters:\n%s",
			counted(len(unseen), "dead letter"), strings.TrimSuffix(listed(unseen, describeLetter), "\n"))
	}
}

func (g *rig) closeParts() error {
	var errs []error
	if g.pipeline != nil {
		errs = append(errs, g.pipeline.Resources.Close())
	}
	if g.store != nil {
		errs = append(errs, g.store.Close())
		g.store = nil
	}
	return errors.Join(errs...)
}

// growStack makes room for the engine while the stack is still cheap to move.
//
//go:noinline
func growStack() {
	var frame [12 << 10]byte
	touch(frame[:])
}

//go:noinline
func touch([]byte) {}
