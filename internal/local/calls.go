package local

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/task"
)

// calls makes the calls that tasks ask for, within each step's limits. The limits are kept here,
// not in the tasks, so that one busy task can use all of them, and so that calls still count while
// they outlive a task that has failed.
type calls struct {
	// signal has a value if the engine should look for finished calls, or a finished commit.
	signal chan struct{}
	// waits holds how to wait for each goroutine that the scheduler may have put off.
	waits []func()

	mu       sync.Mutex
	gates    []*gate
	finished []*request
	// slow holds the calls that have returned, but are over only at a later time on a test's clock.
	slow    []*request
	running sync.WaitGroup
}

type request struct {
	*task.Call
	worker *worker
	gate   *gate
	// life is cancelled once the task has been closed.
	life   context.Context
	overAt int64
}

// A gate holds one step's calls until its limits let them start.
type gate struct {
	task.Limits
	queue    []*request
	inFlight int
	// nextAt is when the next call is due at the steady rate. It may start slack sooner.
	nextAt, interval, slack int64
}

func newGate(limits task.Limits, now int64) *gate {
	g := &gate{Limits: limits}
	if limits.Rate == 0 {
		return g
	}
	// No thread wakes on time for every call of a high rate, so those may catch up a little.
	// The interval allows for that, and so no second holds more than the rate.
	if limits.Rate > 50 {
		g.slack = int64(10 * time.Millisecond)
	}
	g.interval = int64(math.Ceil(float64(int64(time.Second)+g.slack) / limits.Rate))
	g.nextAt = now + g.interval + g.slack // the run before may have made a call just now
	return g
}

// opensAt returns when the gate could let a call start, or End if that depends on another's ending.
func (g *gate) opensAt() int64 {
	if len(g.queue) == 0 || g.inFlight >= g.Concurrency {
		return instant.End
	}
	if g.interval == 0 {
		return instant.None
	}
	return g.nextAt - g.slack
}

func (g *gate) take(now int64) *request {
	if g.opensAt() > now {
		return nil
	}
	r := g.queue[0]
	g.queue[0], g.queue = nil, g.queue[1:]
	g.inFlight, g.nextAt = g.inFlight+1, max(g.nextAt, now)+g.interval
	return r
}

func (e *Engine) request(w *worker, call *task.Call) {
	c := &e.calls
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.gates, func(g *gate) bool { return g.Step == call.Limits.Step })
	if i < 0 {
		i, c.gates = len(c.gates), append(c.gates, newGate(*call.Limits, e.steady(e.openedAt)))
	}
	c.gates[i].queue = append(c.gates[i].queue, &request{Call: call, worker: w, gate: c.gates[i], life: w.share.life})
}

// tendCalls starts the calls that may start, and tells the tasks of those that are over.
func (e *Engine) tendCalls() {
	c := &e.calls
	if len(c.gates) == 0 {
		return
	}
	c.mu.Lock()
	c.slow = slices.DeleteFunc(c.slow, func(r *request) bool {
		if r.overAt <= e.now {
			c.end(r)
		}
		return r.overAt <= e.now
	})
	var starting []*request
	// The turn's time may be from before a wait for a commit, and a rate is kept by when calls do start.
	now := e.steady(e.Now())
	for _, g := range c.gates {
		for r := g.take(now); r != nil; r = g.take(now) {
			starting = append(starting, r)
		}
	}
	c.mu.Unlock()

	for _, r := range starting {
		c.running.Add(1)
		if wait := e.Scheduler.Go(func() { e.makeCalls(r) }); e.isSettling {
			c.waits = append(c.waits, wait)
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.finished {
		if !r.isCancelled() {
			r.worker.Finish(r.Call)
		}
	}
	clear(c.finished)
	c.finished = c.finished[:0]
}

// makeCalls goes on to the next call itself, so that the place of one that ends is never idle.
func (e *Engine) makeCalls(r *request) {
	c := &e.calls
	defer c.running.Done()
	for r != nil {
		r = e.makeCall(r)
	}
}

func (e *Engine) makeCall(r *request) (next *request) {
	c, more, returned := &e.calls, time.Duration(0), false
	defer func() { // deferred, because user code can end its goroutine
		c.mu.Lock()
		defer c.mu.Unlock()
		defer c.wake()
		now := e.steady(e.Now())
		if more > 0 {
			r.overAt, c.slow = instant.Add(now, more), append(c.slow, r)
		} else if c.end(r); returned {
			next = r.gate.take(now)
		}
	}()
	more = r.Do(r.life)
	returned = true
	return nil
}

func (c *calls) end(r *request) {
	r.gate.inFlight--
	c.finished = append(c.finished, r)
}

func (c *calls) wake() {
	select {
	case c.signal <- struct{}{}:
	default:
	}
}

// nextWake returns when the clock alone will let a call start or end.
func (c *calls) nextWake() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := instant.End
	for _, g := range c.gates {
		next = min(next, g.opensAt())
	}
	for _, r := range c.slow {
		next = min(next, r.overAt)
	}
	return next
}

// await waits for the calls that have been started, and reports whether there were any.
func (c *calls) await() bool {
	waits := c.waits
	c.waits = nil
	for _, wait := range waits {
		wait()
	}
	return len(waits) > 0
}

// forget drops the calls of tasks that have been closed. Those in flight have been cancelled.
func (c *calls) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, g := range c.gates {
		g.queue = slices.DeleteFunc(g.queue, (*request).isCancelled)
	}
	c.slow = slices.DeleteFunc(c.slow, func(r *request) bool {
		if r.isCancelled() {
			c.end(r)
		}
		return r.isCancelled()
	})
}

func (r *request) isCancelled() bool { return r.life.Err() != nil }
