package local

import (
	"sync"

	"github.com/weirstream/weir/internal/task"
)

// calls tracks the work that tasks have asked to be done beside them.
type calls struct {
	// signal has a value if the engine should look for finished calls, or a finished commit.
	signal chan struct{}
	// pending holds, for each call that its task has not been told of, how to wait for it.
	pending map[*task.Call]func()

	mu       sync.Mutex
	finished []finishedCall
}

type finishedCall struct {
	worker *worker
	call   *task.Call
}

func (e *Engine) call(w *worker, call *task.Call) {
	c, ctx := &e.calls, e.life
	if c.pending == nil {
		c.pending = map[*task.Call]func(){}
	}
	c.pending[call] = e.Scheduler.Go(func() {
		call.Do(ctx)
		c.mu.Lock()
		c.finished = append(c.finished, finishedCall{w, call})
		c.mu.Unlock()
		c.wake()
	})
}

func (c *calls) wake() {
	select {
	case c.signal <- struct{}{}:
	default:
	}
}

func (c *calls) deliver() {
	if len(c.pending) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range c.finished {
		if _, isCurrent := c.pending[f.call]; isCurrent {
			delete(c.pending, f.call)
			f.worker.Finish(f.call)
		}
	}
	c.finished = nil
}

// forget drops the calls of tasks that are being closed.
func (c *calls) forget() { clear(c.pending) }
