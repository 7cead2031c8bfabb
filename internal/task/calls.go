package task

import "context"

// A Call is work that a task cannot wait for. The runtime does it elsewhere, while epochs go on.
//
// A call is not stored. The operator that asks for one keeps what it needs in state until the
// call is done, and asks again when it is opened.
type Call struct {
	// Do runs outside the task, perhaps on another goroutine. It must not panic.
	Do func(ctx context.Context)
	// Done runs inside the task, in the first run after the runtime reports that Do has returned.
	Done func() error

	at *Place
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

// Finish reports that a call's Do has returned.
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
