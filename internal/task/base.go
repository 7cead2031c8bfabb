package task

import (
	"fmt"

	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/state"
)

// A Base is what every step stands on: the progress of its inputs, the work that falls due as time
// moves, and its outputs.
type Base struct {
	*Place
	Task *Task
	// OnTime is due by the watermark, and OnClock by the clock. In a tie, the earlier listed goes first.
	OnTime, OnClock []Due

	// inputs points to the progress of each input, and promised to the step's own.
	inputs   []*Progress
	promised *Progress
	// mayGoOn says that the runtime can keep the step from ending.
	mayGoOn bool
	outputs []interface{ Flush(int) error }
}

// Due is work that comes in time order, such as a queue of timers.
type Due struct {
	// Next returns the time at which the first piece is due, or [instant.End].
	// The output of a piece that is due by the watermark is at most 1 ns before that.
	Next func() int64
	// Do does that piece.
	Do func() error
}

// OpenBase starts the node that is being opened as a step.
func OpenBase(t *Task) *Base {
	b := &Base{Place: t.Here(), Task: t}
	b.promised = t.ProgressOf(b.Node)
	for _, input := range b.Node.Inputs {
		b.inputs = append(b.inputs, t.ProgressOf(input.Node))
	}
	return b
}

// AddOutput returns an emitter that the step flushes.
func AddOutput[T any](b *Base, port *Port) *Emitter[T] {
	e := NewEmitter[T](b.Task, port)
	b.outputs = append(b.outputs, e)
	return e
}

// Flush passes on each output that has at least so many records.
func (b *Base) Flush(atLeast int) error {
	for _, output := range b.outputs {
		if err := output.Flush(atLeast); err != nil {
			return err
		}
	}
	return nil
}

// StateOf describes one of a step's states.
func StateOf[V any](step *Node, name string, format state.Format[V]) state.Table[V] {
	return state.Table[V]{Name: state.Name{Step: step.Name, State: name}, Keys: step.Keys, Format: format}
}

// InputWatermark returns the watermark of the input with that index.
func (b *Base) InputWatermark(input int) int64 {
	if input < 0 || input >= len(b.inputs) {
		Abort(Fatal(fmt.Errorf("there is no input %d: the step has %d, counted from 0", input, len(b.inputs))))
	}
	return b.inputs[input].Watermark
}

// Input returns the progress of all the inputs together.
func (b *Base) Input() Progress {
	var few [4]Progress
	all := few[:0]
	for i, p := range b.inputs {
		if all = append(all, *p); b.Node.Inputs[i].Untimed {
			all[i].Watermark, all[i].Idle = instant.End, false
		}
	}
	input := Least(all)
	input.Watermark = max(input.Watermark, b.promised.Watermark)
	input.Ended = input.Ended && (!b.mayGoOn || !b.Task.Env.Endless[b.Node.Name])
	return input
}

// Promised returns the watermark below which the step may emit nothing.
func (b *Base) Promised() int64 { return b.promised.Watermark }

func earliest(all []Due) (first *Due, at int64) {
	at = instant.End
	for i := range all {
		if next := all[i].Next(); next < at {
			first, at = &all[i], next
		}
	}
	return first, at
}

// due returns the work that should be done now, or nil.
func (b *Base) due(input Progress) *Due {
	if first, at := earliest(b.OnTime); first != nil && at <= input.Watermark {
		return first
	}
	if first, at := earliest(b.OnClock); at <= b.Task.Turn.Now || input.Ended {
		return first
	}
	return nil
}

// DoDue does as much of what is due as the turn allows.
func (b *Base) DoDue(input Progress) error {
	for work := b.due(input); work != nil && b.Task.Spend(); work = b.due(input) {
		if err := work.Do(); err != nil {
			return err
		}
		if err := b.Flush(BatchRecords); err != nil {
			return err
		}
	}
	return nil
}

// Promise returns the progress that the step can pass on, given what it has yet to do and a
// watermark that it must not pass, and asks to be woken for the rest.
func (b *Base) Promise(input Progress, hold int64) Progress {
	b.takeIdleInputsAlong(input.Watermark)
	_, wake := earliest(b.OnClock)
	_, next := earliest(b.OnTime)
	b.Task.AwaitsTime = b.Task.AwaitsTime || next != instant.End
	progress := input
	progress.Watermark = min(input.Watermark, instant.Add(next, -1), hold)
	// Were it idle while it holds time back, what follows would move on with the step's other tasks.
	progress.Idle = input.Idle && progress.Watermark == input.Watermark
	if b.due(input) != nil {
		wake, progress.Idle, progress.Loaded = instant.None, false, false
		if input.Ended { // what follows must see the end of time and the end of the stream as one event
			progress = *b.promised
		}
	}
	b.Task.WakeAt(wake)
	return progress
}

// takeIdleInputsAlong keeps the watermark of several inputs from falling when one of them wakes.
// The step's own promise cannot, as it may be held behind the time that the step has closed.
func (b *Base) takeIdleInputsAlong(watermark int64) {
	for i, p := range b.inputs {
		if p.Idle && len(b.inputs) > 1 && !b.Node.Inputs[i].Untimed {
			p.Watermark = max(p.Watermark, watermark)
		}
	}
}

// Advance is the [Operator] of a step that has nothing to do but what falls due.
func (b *Base) Advance([]Progress) (Progress, error) {
	input := b.Input()
	if err := b.DoDue(input); err != nil {
		return input, err
	}
	return b.Promise(input, instant.End), b.Flush(1)
}
