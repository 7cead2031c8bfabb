package async

import (
	"context"
	"log/slog"
	"slices"

	"github.com/weirstream/weir/internal/span"
)

// A tracedCall is what a record's span will say of its attempts. The span's ID does not depend on
// them, so a call that is made again after a crash has the same parent.
type tracedCall struct {
	start, end int64
	// leader is the span that a batch's call was made under.
	leader span.Ref
}

// trace makes a call carry the span of its first sampled record, or else the trace of its first.
func (o *operator[K, T, Q, A, O]) trace(c *call[Q, A], batch []*pending[T, A]) {
	env := o.Task.Env
	leader := batch[max(slices.IndexFunc(batch, func(p *pending[T, A]) bool { return p.Meta.IsSampled() }), 0)]
	current, _ := env.ChildOf(&leader.Meta, o.Node.Salt)
	for _, p := range batch {
		if p.traced == nil && p.Meta.IsSampled() {
			p.traced = &tracedCall{start: env.Tracer.Now()}
		}
		if p.traced != nil && p != leader {
			p.traced.leader = current.Ref
		}
	}
	plain := c.info.Logger
	c.info.Logger = func() *slog.Logger { return plain().With(current.LogAttrs()...) }
	c.attach = func(ctx context.Context) context.Context { return env.Tracer.Attach(ctx, current) }
}

// addSpan is called when a record's output is due. One that a cache answered has had no call.
func (o *operator[K, T, Q, A, O]) addSpan(p *pending[T, A]) {
	s := o.Task.Begin(o.Meta, o.Node, "call")
	if p.err != nil {
		s.Error = span.Cause(p.err)
	}
	if p.traced == nil {
		return
	}
	if s.Start = p.traced.start; p.traced.end != 0 {
		s.End = p.traced.end
	}
	if p.failures > 0 {
		s.Attrs = []span.Attr{{Key: "weir.failures", Value: int64(p.failures)}}
	}
	if p.traced.leader != (span.Ref{}) {
		s.Links = []span.Ref{p.traced.leader}
	}
}
