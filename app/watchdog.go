package app

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weirstream/weir/internal/local"
)

// A watchdog is the scheduler through which the engine calls the pipeline's functions. It counts the
// starts and ends of rounds, so its count is odd while one goes on.
type watchdog struct {
	*local.Cores
	count atomic.Uint64
}

func (d *watchdog) All(n int, job func(int)) {
	d.count.Add(1)
	defer d.count.Add(1)
	d.Cores.All(n, job)
}

// watch fails the run if a function hangs, and warns of one that may. It counts ticks rather than
// reading the clock, so that a process which was paused has not hung.
func (j *Job) watch(dog *watchdog) (stop func()) {
	const ticks, ticksToWarn = 30, 3
	timeout, over := j.setup.pipeline.Spec.Runtime.HangTimeout, make(chan struct{})
	go func() {
		ticker := time.NewTicker(max(timeout/ticks, time.Millisecond))
		defer ticker.Stop()
		for last, still := uint64(0), 0; still < ticks; {
			select {
			case <-over:
				return
			case <-ticker.C:
			}
			count := dog.count.Load() + 2*j.beats.Load() // beats leave it odd or even
			if still++; count != last || count%2 == 0 {
				last, still = count, 0
			} else if still == ticksToWarn {
				j.setup.Logger.Warn(j.busyFunction("a function or source")+" is slow to return", "runtime.hang_timeout", timeout)
			}
		}
		j.giveUp(timeout)
	}()
	return func() { close(over) }
}

func (j *Job) giveUp(timeout time.Duration) {
	busy := j.busyFunction("a function or source")
	j.setup.Logger.Debug("the run hangs", "goroutines", strings.Join(j.stacks(), "\n\n"))
	if j.hasOpened() && j.setup.isWorker() {
		j.running.(clustered).Resign() // its heartbeats would keep its shares for ever
	}
	j.hung <- fmt.Errorf("%s has not returned for %v. Nothing is lost: mend the cause, "+
		"or raise runtime.hang_timeout if it only needs longer", busy, timeout)
}

// labelled marks a goroutine and all that it starts as this job's, since several may share a process.
func (j *Job) labelled(ctx context.Context, work func()) {
	pprof.Do(ctx, pprof.Labels("weir.job", j.label()), func(context.Context) { work() })
}

func (j *Job) label() string { return fmt.Sprintf("job-%p", j) }

// stacks returns those of the job's goroutines, innermost call first.
func (j *Job) stacks() (own []string) {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // a builder takes everything
	for stack := range strings.SplitSeq(profile.String(), "\n\n") {
		if strings.Contains(stack, `"`+j.label()+`"`) {
			own = append(own, stack)
		}
	}
	return own
}

var stackFrame = regexp.MustCompile(`(?m)^#\t0x\w+\t+(.+)\+0x\w+\t+(.+)$`)

// isEngine tells the frames that call the user's functions. It goes by the file, since a closure
// that is inlined takes its caller's name.
func isEngine(fileAndLine string) bool {
	_, here, _, _ := runtime.Caller(0)
	inModule, ok := strings.CutPrefix(fileAndLine, path.Dir(path.Dir(here))+"/")
	folder, _, hasFolder := strings.Cut(inModule, "/")
	return ok && !strings.Contains(inModule, "_test.go:") &&
		(!hasFolder || slices.Contains([]string{"internal", "window", "codec", "protoparse"}, folder))
}

// busyFunction names the user's function that a task is in, and its line, or else returns a stand-in.
// Reading that from the stacks costs a running pipeline nothing.
func (j *Job) busyFunction(standIn string) string {
	for _, stack := range j.stacks() {
		if !strings.Contains(stack, "weir/internal/task.") {
			continue
		}
		outermost := ""
		for _, frame := range stackFrame.FindAllStringSubmatch(stack, -1) {
			if isEngine(frame[2]) {
				break
			}
			outermost = fmt.Sprintf("the function %s, at %s,", path.Base(frame[1]), path.Base(frame[2]))
		}
		if outermost != "" {
			return outermost
		}
	}
	return standIn
}
