package local

import "github.com/weirstream/weir/internal/task"

// Choices are what a simulation decides within a round, where a real run leaves it to chance.
type Choices interface {
	// Delay reports whether a task that could run should sit this round out.
	Delay() bool
	// Shuffle reorders the tasks whose results are about to be moved along.
	Shuffle(n int, swap func(i, j int))
}

// A Journal is told how epochs begin and end, so that it knows what of its record has committed.
type Journal interface {
	Recorder() task.Recorder
	// Opened says that a share of so many tasks starts from its last commit, and Sealed that some have been sealed.
	Opened(share int, origin func(source, partition uint32) task.Origin, tasks int)
	Sealed(shares []int)
}

// IsEnding reports whether the last epoch that was sealed completes the pipeline.
func (e *Engine) IsEnding() bool { return e.Cluster == nil && e.shares[0].manifest.Complete }

// A Move is what a simulation has the engine do next, where [Engine.Run] goes by the clock.
type Move struct {
	// Chunk is how many records a chunk may hold, and so how many timers a task may fire.
	Chunk int
	// Evict empties the caches of all that is not pinned, and Cut ends the epoch after the round.
	Evict, Cut bool
}

// Play makes a move, and deals with a failure as [Engine.Run] does, except that it does not wait.
// It reports whether anything was done, or could have been.
func (e *Engine) Play(move Move) (worked bool, err error) {
	e.isSettling, e.rounds.pace = true, newPace(move.Chunk)
	e.readClock()
	if worked, err = e.play(move); err != nil {
		return true, e.recoverFrom(err)
	}
	return worked, nil
}

func (e *Engine) play(move Move) (worked bool, err error) {
	if isOver, err := e.isOver(); err != nil {
		return false, err
	} else if isOver {
		return false, e.finish()
	}
	if err := e.poll(false, true); err != nil {
		return false, err
	}
	if worked, err = e.step(); err != nil {
		return false, err
	}
	e.calls.waits = nil // the simulation runs the calls in its own time
	for i := 0; move.Evict && i < len(e.workers); i++ {
		w := e.workers[i]
		if err := w.Guard(func() { w.Space.Trim(0); w.Space.Shrink() }); err != nil {
			return false, err
		}
	}
	if move.Cut && e.hasChanges() {
		return true, e.cut()
	}
	return worked || e.isComplete(), nil
}

// mayReorder reports whether a task's results can be late. Those of a source's tasks cannot, since
// they may hold consecutive chunks of one partition.
func (e *Engine) mayReorder(stage *task.Stage) bool {
	for _, in := range e.inputs {
		if in.Edge.To == stage {
			return in.Pinned || e.Cluster != nil
		}
	}
	return true
}

// shuffleReady reorders the ready tasks that may be.
func (e *Engine) shuffleReady() {
	ready := e.rounds.ready
	e.Choices.Shuffle(len(ready), func(i, j int) {
		if e.mayReorder(ready[i].Stage) && e.mayReorder(ready[j].Stage) {
			ready[i], ready[j] = ready[j], ready[i]
		}
	})
}
