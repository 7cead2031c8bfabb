package kafka

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

const (
	// The first pause is short because each transaction may find the last one still being closed.
	firstPause   = 2 * time.Millisecond
	longestPause = 500 * time.Millisecond
	// outageAfter is how long something must keep failing to be more than a change of leader.
	outageAfter = time.Second
)

// An outage lasts from when one piece of work is held up until none is.
type outage struct {
	logger *slog.Logger

	mu     sync.Mutex
	heldUp int
	since  time.Time
	cause  error
}

func (o *outage) current() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.cause
}

// A patience paces the tries of one piece of work, and tells the client's outage about them.
type patience struct {
	client   *client
	since    time.Time
	pause    time.Duration
	isHeldUp bool
}

// wait pauses after a failed try. It fails if there is to be no other.
func (p *patience) wait(ctx context.Context, cause error) error {
	if p.since.IsZero() {
		p.since = time.Now()
	}
	if time.Since(p.since) >= outageAfter {
		p.report(cause)
	}
	p.pause = min(max(2*p.pause, firstPause), longestPause)
	timer := time.NewTimer(p.pause)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-p.client.life.Done():
		return errClosed
	case <-ctx.Done():
		return fmt.Errorf("%w while waiting for Kafka (%v)", ctx.Err(), cause)
	}
}

func (p *patience) report(cause error) {
	o := &p.client.outage
	o.mu.Lock()
	defer o.mu.Unlock()
	if !p.isHeldUp {
		p.isHeldUp = true
		o.heldUp++
	}
	if o.cause == nil {
		o.since = p.since
		o.logger.Warn("work is held up by Kafka; waiting and trying again", "error", cause.Error())
	}
	o.cause = fmt.Errorf("waiting for Kafka: %v", cause)
}

// finish ends a run of tries. Work that was given up says nothing about the brokers.
func (p *patience) finish(hasSucceeded bool) {
	o := &p.client.outage
	o.mu.Lock()
	defer o.mu.Unlock()
	if p.isHeldUp {
		o.heldUp--
	}
	if hasSucceeded && o.heldUp == 0 && o.cause != nil {
		o.cause = nil
		o.logger.Info("Kafka is working again", "after", time.Since(o.since).Round(time.Millisecond))
	}
	*p = patience{client: p.client}
}

// retry calls try until its error is not transient.
func (c *client) retry(ctx context.Context, try func() error) error {
	return c.retryIf(ctx, isTransient, try)
}

func (c *client) retryIf(ctx context.Context, mayRetry func(error) bool, try func() error) (err error) {
	p := patience{client: c, since: time.Now()}
	defer func() { p.finish(err == nil) }()
	for {
		if err = try(); err == nil || !mayRetry(err) {
			return err
		}
		if err = p.wait(ctx, err); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
}
