package task

import (
	"context"
	"time"
)

// A Call is work that a task cannot wait for. The runtime does it elsewhere, while epochs go on.
//
// A call is not stored. The operator that asks for one keeps what it needs in state until the
// call is done, and asks again when it is opened.
type Call struct {
	// Do runs outside the task, perhaps on another goroutine. It must not panic. It returns how much
	// longer the call is to take, which is 0 unless a test's fake has asked to be slow.
	Do func(ctx context.Context) time.Duration
	// Done runs inside the task, in the first run after the runtime reports that the call is over.
	Done func() error
	// Limits is shared by all the calls that count against it, from whichever task.
	Limits *Limits

	at *Place
}

// Limits bound the calls of one step.
type Limits struct {
	// Step is the step's name.
	Step        string
	Concurrency int
	// Rate, unless 0, is how many calls may start in any second.
	Rate float64
}

// Request asks the runtime to make a call.
func (t *Task) Request(call *Call) {
	call.at = t.at
	t.requested = append(t.requested, call)
}

// Requested hands over the calls that are to be made.
func (t *Task) Requested() []*Call {
	calls := t.requested
	t.requested = nil
	return calls
}

// Finish reports that a call is over.
func (t *Task) Finish(call *Call) { t.finished = append(t.finished, call) }

func (t *Task) finishCalls() error {
	calls := t.finished
	t.finished = nil
	for _, call := range calls {
		t.enter(call.at)
		if err := call.Done(); err != nil {
			return t.failure(err)
		}
	}
	return nil
}
