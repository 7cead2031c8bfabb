package local

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// A Scheduler decides where and when the engine's work is done. The engine itself is one goroutine.
type Scheduler interface {
	// All runs n jobs that share nothing, in any order or at once, and returns when all have.
	All(n int, job func(i int))
	// Go starts a job that goes on beside the engine. The engine calls wait before it blocks on the
	// job's result, for a scheduler that has put the job off.
	Go(job func()) (wait func())
}

// Serial runs every job at once, on the caller's goroutine.
type Serial struct{}

// All implements [Scheduler].
func (Serial) All(n int, job func(int)) {
	for i := range n {
		job(i)
	}
}

// Go implements [Scheduler].
func (Serial) Go(job func()) func() {
	job()
	return func() {}
}

// Cores runs jobs on all cores. The caller of All works too, so a round is never held up by a
// helper that the commit has pushed off its core.
type Cores struct {
	current atomic.Pointer[round]
	wake    chan struct{}
	helpers sync.WaitGroup
}

type round struct {
	job           func(int)
	jobs          int64
	taken, undone atomic.Int64
	done          chan struct{}
}

// Rounds follow each other within microseconds, and waking a thread takes longer than that.
// So a goroutine that waits yields this many times before it sleeps.
const spins = 300

// NewCores starts a helper for each core but one.
func NewCores() *Cores {
	c := &Cores{wake: make(chan struct{}, runtime.GOMAXPROCS(0)-1)}
	for range cap(c.wake) {
		c.helpers.Go(c.help)
	}
	return c
}

func (c *Cores) help() {
	var last *round
	for range c.wake {
		for idle := 0; idle < spins; idle++ {
			if r := c.current.Load(); r != last {
				r.work()
				last, idle = r, 0
			}
			runtime.Gosched()
		}
	}
}

func (r *round) work() {
	for i := r.taken.Add(1) - 1; i < r.jobs; i = r.taken.Add(1) - 1 {
		r.run(int(i))
	}
}

func (r *round) run(i int) {
	defer func() { // deferred, because user code can end its goroutine
		if r.undone.Add(-1) == 0 {
			close(r.done)
		}
	}()
	r.job(i)
}

// All implements [Scheduler].
func (c *Cores) All(n int, job func(int)) {
	if n <= 1 {
		Serial{}.All(n, job)
		return
	}
	r := &round{job: job, jobs: int64(n), done: make(chan struct{})}
	r.undone.Store(int64(n))
	c.current.Store(r)
	for range min(n-1, cap(c.wake)) {
		select {
		case c.wake <- struct{}{}:
		default:
		}
	}
	r.work()
	for idle := 0; idle < spins && r.undone.Load() > 0; idle++ {
		runtime.Gosched()
	}
	<-r.done
}

// Go implements [Scheduler].
func (*Cores) Go(job func()) func() {
	go job()
	return func() {}
}

// Close ends the helpers.
func (c *Cores) Close() {
	close(c.wake)
	c.helpers.Wait()
}
