package app

import "github.com/weirstream/weir/internal/local"

// A Status is a snapshot of a job. It shares no memory with the job.
type Status struct {
	// Run counts what this run has committed, and Total what all runs on this state have.
	Run, Total Counts
	// Epochs counts this run's commits, and Retries the times that it undid uncommitted work.
	Epochs, Retries int64
	// Trouble is the latest failure, until work commits again. It shows an outage being waited out.
	Trouble error
	// Stall says which quiet partition keeps timers or windows waiting for event time, if one does.
	Stall string
	// Progress is how far the sources have been read, out of Size, in their connectors' unit, which
	// for files is bytes. Size is 0 if it is unknown, as for a stream.
	Progress, Size int64
	// Complete says that the pipeline has ended for good, and WasComplete that it had before this run.
	Complete, WasComplete bool
	// AskedToStop says that the run has stopped because a function asked it to.
	AskedToStop bool

	// Shares lists those that a cluster's worker runs, and its Total counts only theirs.
	Shares []int
	// Restored is how many offsets of their changelogs its other shares have read, out of ToRestore.
	Restored, ToRestore int64
}

// Counts are numbers of records.
type Counts struct {
	// Read is by source, and Written by sink, that of the dead letters included. DeadLetters is by
	// reason, as package deadletter names them.
	Read, Written, DeadLetters Tally
	// Counters are those of the pipeline's functions, by step, a dot and name.
	Counters Tally
}

// A Tally holds a number for each name. A name whose number is 0 may be missing.
type Tally map[string]int64

// Sum adds the numbers up.
func (t Tally) Sum() int64 { return local.Tally(t).Sum() }

// Status returns a snapshot. Once the job is done, that is its final one.
func (j *Job) Status() Status {
	if !j.hasOpened() {
		return Status{}
	}
	s := j.running.status()
	return Status{
		Run: countsOf(s.Run), Total: countsOf(s.Total), Epochs: s.Epochs, Retries: s.Retries, Trouble: s.Trouble, Stall: s.Stall,
		Progress: s.Progress, Size: s.Size, Complete: s.Complete, WasComplete: s.WasComplete, AskedToStop: s.AskedToStop,
		Shares: s.Shares, Restored: s.Restored, ToRestore: s.ToRestore,
	}
}

func countsOf(c local.Counts) Counts {
	return Counts{Read: Tally(c.Read), Written: Tally(c.Written), DeadLetters: Tally(c.DeadLetters), Counters: Tally(c.Counters)}
}
