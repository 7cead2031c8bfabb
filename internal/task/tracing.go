package task

import (
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"

	"github.com/weirstream/weir/internal/span"
)

// IsSampled reports whether the record carries a span that will be exported.
func (m *Meta) IsSampled() bool { return m.Extra != nil && span.IsSampled(m.Extra.Trace) }

// Traces reports whether work on a record gets spans. State may hold sampled records from a run that traced.
func (t *Task) Traces(meta *Meta) bool { return meta.IsSampled() && t.Env.Tracer != nil }

func (m *Meta) setTrace(c *span.Context) {
	extra := Extra{Trace: c.Encode()}
	if m.Extra != nil {
		extra.Key, extra.Headers = m.Extra.Key, m.Extra.Headers
	}
	m.Extra = &extra
}

// rootWord is a word of the IDs of a trace that starts at a record's origin. They are the same on
// each replay, and a record that is not sampled need carry nothing.
func (e *Env) rootWord(m *Meta, word uint64) uint64 {
	return mix(mix(mix(e.Incarnation+word)^(uint64(m.Source)<<32|uint64(m.Partition))) + uint64(m.Offset)*0x9E3779B97F4A7C15)
}

func (e *Env) root(m *Meta) (c span.Context) {
	var flow [16]byte
	for word, into := range [...][]byte{c.Trace[8:], c.Trace[:], c.ID[:], flow[:], flow[8:]} {
		binary.BigEndian.PutUint64(into, max(e.rootWord(m, uint64(word)), 1))
	}
	c.Flow = span.UUID(flow)
	return c
}

// TraceOf returns a record's place in its trace.
func (e *Env) TraceOf(m *Meta) span.Context {
	if m.Extra != nil {
		if c, ok := span.Decode(m.Extra.Trace); ok {
			return c
		}
	}
	return e.root(m)
}

// ContextFor returns the run's context, with a record's trace if it has one. m may be nil.
func (e *Env) ContextFor(m *Meta) context.Context {
	if e.Tracer == nil || m == nil {
		return e.Context
	}
	return e.Tracer.Attach(e.Context, e.TraceOf(m))
}

// LoggerFor adds a record's trace to a logger. m may be nil.
func (e *Env) LoggerFor(logger *slog.Logger, m *Meta) *slog.Logger {
	if e.Tracer == nil || m == nil {
		return logger
	}
	c := e.TraceOf(m)
	return logger.With(c.LogAttrs()...)
}

// ChildOf returns the context of a node's span for a record. Its ID is the same on each replay.
func (e *Env) ChildOf(m *Meta, salt uint64) (c span.Context, parent span.ID) {
	c = e.TraceOf(m)
	parent = c.ID
	binary.BigEndian.PutUint64(c.ID[:], max(mix(mix(binary.BigEndian.Uint64(parent[:])+salt)^m.Lineage^e.rootWord(m, 0)), 1))
	return c, parent
}

// Begin adds a span to the open epoch, and makes it the record's. The envelope must be the caller's
// own. The span ends as it starts, and the pointer is good until the next.
func (t *Task) Begin(meta *Meta, node *Node, verb string) *span.Span {
	c, parent := t.Env.ChildOf(meta, node.Salt)
	return t.begin(meta, c, parent, verb+" "+node.Title())
}

func (t *Task) begin(meta *Meta, c span.Context, parent span.ID, name string) *span.Span {
	meta.setTrace(&c)
	now := t.Env.Tracer.Now()
	return t.AddSpan(span.Span{Context: c, Parent: parent, Name: name, Kind: span.Internal, Start: now, End: now})
}

// AddSpan adds a span to the open epoch.
func (t *Task) AddSpan(s span.Span) *span.Span {
	t.tally.Spans = append(t.tally.Spans, s)
	return &t.tally.Spans[len(t.tally.Spans)-1]
}

// Spans returns how many the open epoch holds.
func (t *Task) Spans() int { return len(t.tally.Spans) }

// BeginTrace starts a trace at a record that has no parent, if it is sampled or has links.
func (t *Task) BeginTrace(meta *Meta, node *Node, verb string, links []span.Ref) {
	if tracer := t.Env.Tracer; tracer != nil && (len(links) > 0 || tracer.Keeps(t.Env.rootWord(meta, 0))) {
		// The origin of such a record is a short hash, which another may share.
		c := t.Env.root(&Meta{Partition: meta.Partition, Offset: meta.Offset ^ int64(meta.Lineage)})
		c.IsSampled = true
		binary.BigEndian.PutUint64(c.Trace[8:], t.Env.rootWord(meta, 0))
		t.begin(meta, c, span.ID{}, verb+" "+node.Title()).Links = links
	}
}

// traceRead gives a source record its trace: the one in its headers, or else a new one.
func (t *Task) traceRead(meta *Meta, source *Node) {
	env, hasHeaders := t.Env, len(meta.Headers()) > 0
	if !hasHeaders && !env.Tracer.Keeps(env.rootWord(meta, 0)) {
		return
	}
	c, parent, isDecided := env.root(meta), span.ID{}, false
	if hasHeaders {
		var given span.Context
		if given, isDecided = env.Tracer.Extract(meta.Headers()); given.ID != parent {
			c.Trace, c.State, c.IsSampled, parent = given.Trace, given.State, given.IsSampled, given.ID
		}
		if c.Baggage = given.Baggage; given.Flow != "" {
			c.Flow = given.Flow
		}
	}
	if !isDecided || env.Tracer.IgnoresParents {
		c.IsSampled = env.Tracer.Keeps(c.Trace.Low())
	}
	if !c.IsSampled {
		meta.setTrace(&c)
		return
	}
	s := t.begin(meta, c, parent, "read "+source.Name)
	s.Kind, s.Attrs = span.Consumer, []span.Attr{{Key: "weir.partition", Value: env.Origin(meta.Source, meta.Partition).Partition}, {Key: "weir.offset", Value: meta.Offset}}
}

// lasting makes the spans that have begun from some index on last as long as a call.
func (t *Task) lasting(first int, call func() error) error {
	last := t.Spans()
	err := call()
	if first < last {
		now := t.Env.Tracer.Now()
		for i := first; i < last; i++ {
			t.tally.Spans[i].End = now
		}
	}
	return err
}

// Traced runs a call of the function within a span for the record in hand.
func (s *Step) Traced(verb string, call func() error) error {
	s.ownMeta()
	s.Task.Begin(s.Meta, s.Node, verb)
	return s.Task.lasting(s.Task.Spans()-1, call)
}

// TracedBatch runs a batch function within a span for each record that is sampled. It gives the call
// envelopes of its own, since other nodes may get the same batch.
func (s *Step) TracedBatch(metas []Meta, call func(metas []Meta) error) error {
	first := s.Task.Spans()
	s.batchMetas = append(s.batchMetas[:0], metas...)
	for i := range s.batchMetas {
		if meta := &s.batchMetas[i]; meta.IsSampled() {
			s.Task.Begin(meta, s.Node, "process")
		}
	}
	return s.Task.lasting(first, func() error { return call(s.batchMetas) })
}

// Enter makes a span the parent of what the record in hand goes on to cause.
func (s *Step) Enter(c span.Context) {
	s.ownMeta()
	s.Meta.setTrace(&c)
}

func (s *Step) ownMeta() { s.tracedMeta = *s.Meta; s.Meta = &s.tracedMeta }

func (e *Env) describeTrace(m *Meta) string {
	if e.Tracer == nil {
		return ""
	}
	c := e.TraceOf(m)
	return fmt.Sprintf("trace_id=%s flow_id=%q", c.Trace, c.Flow)
}
