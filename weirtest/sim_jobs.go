package weirtest

import "slices"

// A backlog is the [local.Scheduler] of one simulated process. It puts commits and calls off until
// the run picks them.
type backlog struct {
	run  *simRun
	jobs []*func()
}

// All runs jobs that share nothing but fakes, which see them in any order.
func (b *backlog) All(n int, job func(int)) {
	first := 0
	if c := b.run.chance; c != nil && n > 1 {
		first = c.schedule.IntN(n)
	}
	for i := range n {
		job((first + i) % n)
	}
}

func (b *backlog) Go(job func()) (wait func()) {
	if b.run.chance == nil {
		job()
		return func() {}
	}
	put := &job
	b.jobs = append(b.jobs, put)
	return func() { b.do(put) }
}

func (b *backlog) do(job *func()) {
	if i := slices.Index(b.jobs, job); i >= 0 {
		b.jobs = slices.Delete(b.jobs, i, i+1)
		b.run.runner.running.Store(nil) // or the step that ran last would answer for the job's fakes
		(*job)()
	}
}

// doAny reports whether there was a job to do.
func (b *backlog) doAny() bool {
	if len(b.jobs) == 0 {
		return false
	}
	b.do(b.jobs[b.run.chance.schedule.IntN(len(b.jobs))])
	return true
}

// doSome does one job after another, each at some rate.
func (b *backlog) doSome(rate float64) {
	for len(b.jobs) > 0 && b.run.chance.happens(rate) {
		b.doAny()
	}
}
