package weir

import (
	"log/slog"

	"github.com/weirstream/weir/internal/span"
)

// A Span is a span of a trace that has started and not yet finished. It is a plain value, and nothing
// else remembers it: keep it in state, a record or a header, and finish it in any step of any process.
// Where tracing is off it is zero, and a zero Span does nothing.
type Span span.Open

// String returns the span as text that fits in a header.
func (s Span) String() string { return span.Open(s).Token() }

// ParseSpan reads what [Span.String] returns.
func ParseSpan(text string) (Span, error) {
	open, err := span.ParseToken(text)
	return Span(open), err
}

// StartSpan starts a span within the trace of the record in hand. It is exported when it is finished.
func (c *Context[K, O]) StartSpan(name string) Span {
	t := c.step.Task
	if t.Env.Tracer == nil {
		return Span{}
	}
	child, parent := t.Env.ChildOf(c.step.Meta, c.step.Node.Salt+uint64(t.NextInSequence()))
	return Span(span.Opened(child, parent, name, t.Env.Tracer.Now()))
}

// EnterSpan makes a span the parent of the records, timers and calls that follow from the record in hand.
func (c *Context[K, O]) EnterSpan(s Span) {
	if open, ok := c.opened(s); ok {
		c.step.Enter(open.Context)
	}
}

// FinishSpan ends a span, which is exported once this epoch has committed. An attribute whose value
// is an error marks it as failed.
func (s scope) FinishSpan(finished Span, attrs ...slog.Attr) {
	if open, ok := s.opened(finished); ok && open.IsSampled {
		open.Finish(s.step.Task.Env.Tracer.Now(), attrs)
		s.step.Task.AddSpan(open)
	}
}

// opened passes over a span that is damaged, which is no reason to stop a pipeline.
func (s scope) opened(given Span) (span.Span, bool) {
	if s.step.Task.Env.Tracer == nil || given == (Span{}) {
		return span.Span{}, false
	}
	open, err := span.Open(given).Span()
	if err != nil {
		s.Logger().Warn("a span is passed over", "error", err)
	}
	return open, err == nil
}
