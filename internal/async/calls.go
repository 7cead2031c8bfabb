package async

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/keys"
	"github.com/weirstream/weir/internal/task"
)

// A Caller answers some questions, in their order.
type Caller[Q, A any] func(ctx context.Context, questions []Q) ([]A, error)

// startCalls asks for a call for each batch of the records that are ready.
func (o *operator[K, T, Q, A, O]) startCalls() {
	t, s := o.Task, &o.settings
	o.resting = slices.DeleteFunc(o.resting, func(p *pending[T, A]) bool {
		if p.at > t.Turn.Now {
			t.WakeAt(p.at)
			return false
		}
		if p.alone {
			o.request([]*pending[T, A]{p})
		} else {
			o.ready = append(o.ready, p)
		}
		return true
	})
	for len(o.ready) > 0 {
		// A batch that would only queue behind others had better go on filling.
		if len(o.ready) < s.Batch && o.requested >= s.Concurrency {
			return
		}
		// A batch is worth waiting for only if more records can come.
		fullAt := instant.Add(o.ready[0].at, s.BatchWait)
		if len(o.ready) < s.Batch && fullAt > t.Turn.Now && o.hasRoom() && !o.Input().Ended {
			t.WakeAt(fullAt)
			return
		}
		n := min(len(o.ready), s.Batch)
		o.request(o.ready[:n:n])
		o.ready = o.ready[n:]
	}
}

func (o *operator[K, T, Q, A, O]) request(batch []*pending[T, A]) {
	if o.caller == nil {
		o.caller = o.Connect(o.Task)
	}
	questions := make([]Q, len(batch))
	for i, p := range batch {
		var key K
		if o.Shares {
			o.Keys.Decode(p.lane.routed[keys.RouteBytes:], &key)
		}
		questions[i] = o.Ask(key, p.Value)
	}
	env := o.Task.Env
	c := &call[Q, A]{caller: o.caller, questions: questions, timeout: o.settings.Timeout}
	c.info.IsLast = slices.ContainsFunc(batch, func(p *pending[T, A]) bool { return p.failures+1 >= o.settings.Attempts })
	c.info.IDs = func() (ids []string) {
		for _, p := range batch {
			ids = append(ids, env.ID(&p.Meta))
		}
		return ids
	}
	c.info.Logger = func() *slog.Logger { return env.Logger.With("step", o.Node.Name) }
	if env.Tracer != nil {
		o.trace(c, batch)
	}
	o.requested++
	o.Task.Request(&task.Call{Limits: o.limits, Do: c.do, Done: func() error { return o.done(batch, c.answers, c.err) }})
}

// A call is one attempt.
type call[Q, A any] struct {
	caller    Caller[Q, A]
	questions []Q
	timeout   time.Duration
	info      Info
	// attach, unless nil, adds the trace to the call's context.
	attach  func(context.Context) context.Context
	answers []A
	err     error
}

func (c *call[Q, A]) do(ctx context.Context) (takes time.Duration) {
	if c.attach != nil {
		ctx = c.attach(ctx)
	}
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, infoKey{}, &c.info), c.timeout)
	defer cancel()
	defer func() {
		if value := recover(); value != nil {
			c.err = task.Recovered(value)
		}
	}()
	c.err = task.Fatal(errGoexit)
	c.answers, c.err = c.caller(ctx, c.questions)
	switch {
	case c.info.Takes > c.timeout || c.err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		c.err = task.Retryable(timedOut(c.timeout))
	case c.err == nil && len(c.answers) != len(c.questions):
		c.err = task.Fatal(fmt.Errorf("the function was given %d and returned %d: it must return one for each, in their order",
			len(c.questions), len(c.answers)))
	}
	return min(c.info.Takes, c.timeout)
}

func (o *operator[K, T, Q, A, O]) done(batch []*pending[T, A], answers []A, err error) error {
	o.requested--
	for i, p := range batch {
		if o.takeInHand(p); err == nil {
			o.answered(p, answers[i])
		} else if err := o.failed(p, err, len(batch)); err != nil {
			return err
		}
	}
	o.Meta, o.Key = nil, nil
	return nil
}

func (o *operator[K, T, Q, A, O]) answered(p *pending[T, A], answer A) {
	served := []*pending[T, A]{p}
	if o.Shares {
		served = p.lane.records
	}
	if p.traced != nil {
		p.traced.end = o.Task.Env.Tracer.Now()
	}
	if o.cache != nil {
		*o.cache.Mut(p.lane.routed) = answer
	}
	for _, p := range served {
		p.answer = answer
		o.finish(p)
	}
}

// failed puts a record up for another attempt, or settles its fate.
func (o *operator[K, T, Q, A, O]) failed(p *pending[T, A], err error, batchSize int) error {
	s := &o.settings
	_, isPanic := errors.AsType[*task.Panic](err)
	if task.IsFatal(err) || isPanic && o.Task.Env.Strict {
		return task.Fatal(err)
	}
	isPassing := task.IsRetryable(err)
	isLast := p.failures+1 >= s.Attempts
	switch p.failures++; {
	case !isLast:
	case batchSize > 1 && !isPassing:
		p.alone = true
	case s.OnFailure == Wait || s.OnFailure == Stop && isPassing:
		if o.trouble == nil {
			o.Task.Env.LoggerFor(o.Task.Env.Logger, &p.Meta).Warn("calls are failing, and are being tried again", "step", o.Node.Name, "error", err)
		}
		if !p.isStuck {
			p.isStuck, o.stuck = true, o.stuck+1
		}
		o.trouble = fmt.Errorf("%s: %w", o.Node.Describe(), err)
	case s.OnFailure == Stop:
		return task.GaveUp(fmt.Errorf("%w\nThe call failed %d times. Nothing is lost: mend the cause and run again, "+
			"or add --skip %s to make the record a dead letter", err, p.failures, o.Task.Env.ID(&p.Meta)))
	default:
		p.err = err
		o.finish(p)
		return nil
	}
	p.at, o.resting = instant.Add(o.Task.Turn.Now, s.backoffAfter(p.failures)), append(o.resting, p)
	return nil
}
