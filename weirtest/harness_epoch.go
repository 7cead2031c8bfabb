package weirtest

import (
	"math"

	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/internal/task"
)

func (h *Harness[K, I, O]) openTask() (err error) {
	stage := &task.Stage{Name: h.step.Node.Name, Tasks: 1}
	for _, input := range h.step.Node.Inputs {
		stage.Nodes = append(stage.Nodes, input.Node)
	}
	stage.Nodes = append(stage.Nodes, h.step.Node)
	if h.task, err = task.Open(&h.env, task.Seat{Stage: stage}, h.store.View(), h.checkpoint); err != nil {
		return err
	}
	return h.task.Run(h.turn())
}

func (h *Harness[K, I, O]) closeTask() error {
	if h.task == nil {
		return nil
	}
	defer func() { h.task = nil }()
	h.task.Space.Close()
	return h.task.TearDown()
}

func (h *Harness[K, I, O]) turn() task.Turn {
	return task.Turn{Now: instant.Clamp(h.now), Timers: math.MaxInt, Flush: true}
}

// call runs one epoch, in which work, if any, gives the task its input.
func (h *Harness[K, I, O]) call(work func() error) Result[O] {
	h.t.Helper()
	if h.err != nil && !h.errIsSeen {
		h.t.Errorf("a call failed, and the test never called Err: %v", h.err)
	}
	h.err = nil
	h.observer.reset()
	h.failed(h.guarded(func() error { return h.closingOnError(h.epoch(work)) }))
	return resultOf[O](&h.rig, &h.observer)
}

// closingOnError undoes the open epoch after an error, as a runtime does.
func (h *Harness[K, I, O]) closingOnError(err error) error {
	if err != nil {
		h.observer.reset()
		_ = h.closeTask() // the error that matters is the first
	}
	return err
}

func (h *Harness[K, I, O]) epoch(work func() error) error {
	if h.task == nil {
		if err := h.openTask(); err != nil {
			return err
		}
	}
	if h.mayHaveSeeds { // they must outlast a failure of this call
		if err := h.commit(); err != nil {
			return err
		}
	}
	if work != nil {
		h.task.Finish(&task.Call{Done: work})
	}
	for {
		if err := h.task.Run(h.turn()); err != nil {
			return err
		}
		h.observer.requests.Commit = h.observer.requests.Commit || h.task.Requests.Commit
		h.observer.requests.Stop = h.observer.requests.Stop || h.task.Requests.Stop
		if err := h.commit(); err != nil || h.task.Wake != instant.None {
			return err
		}
	}
}

func (h *Harness[K, I, O]) commit() error {
	h.mayHaveSeeds = false
	changes := new(store.Changes)
	checkpoint, tally, err := h.task.Seal(changes)
	if err == nil {
		err = h.store.Commit([]*store.Changes{changes})
	}
	if err != nil {
		return err
	}
	h.checkpoint = checkpoint
	h.observer.count(tally)
	h.task.Committed(h.store.View())
	h.task.Written(func(o task.Output) { err = h.writer.Publish(h.ctx, [][]byte{o.Payload}) })
	return err
}
