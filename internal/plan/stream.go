package plan

import (
	"reflect"
	"slices"
	"time"

	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/formats"
	"github.com/weirstream/weir/internal/task"
)

// A Stream is a port whose records have type T.
type Stream[T any] struct {
	plan *Plan
	port *task.Port
}

// Plan returns the stream's plan.
func (s Stream[T]) Plan() *Plan {
	if s.plan == nil {
		panic("weir: a zero Stream was used: streams come from weir.Read and from other streams")
	}
	return s.plan
}

// Port returns the stream's port.
func (s Stream[T]) Port() *task.Port { return s.port }

// A SourceHandle is a source that no pipeline has read yet.
type SourceHandle[T any] struct {
	name   string
	format task.SourceFormat[T]
}

// NewSourceHandle returns a source.
func NewSourceHandle[T any](name string, format task.SourceFormat[T]) *SourceHandle[T] {
	return &SourceHandle[T]{name, format}
}

// Name returns the source's name.
func (h *SourceHandle[T]) Name() string { return h.name }

// Format returns how the source's records become values.
func (h *SourceHandle[T]) Format() task.SourceFormat[T] { return h.format }

// Read adds a source, whose handle is the user's form of h. eventTime and maxDelay may be nil.
func Read[T any](p *Plan, site task.Caller, handle any, h *SourceHandle[T], eventTime task.EventTime[T], maxDelay *time.Duration) Stream[T] {
	p.CheckName(site, "source", h.name)
	p.CheckCodec(site, "source", h.name, h.format.Codec)
	for _, other := range p.Sources {
		switch {
		case other.Handle == handle:
			p.Problem(site, "source %q is already read, at %v: use that stream twice", h.name, other.Node.Site)
		case other.Name != h.name && task.SourceHash(other.Name) == task.SourceHash(h.name):
			p.Problem(site, "the names of sources %q and %q have the same hash: change one", h.name, other.Name)
		default:
			p.checkUnique(site, "source", h.name, other.Node.Site, other.Name)
		}
	}
	if maxDelay != nil && *maxDelay < 0 {
		p.Problem(site, "source %q has a negative max delay", h.name)
	}
	n := p.add(&task.Node{Kind: "source", Name: h.name, Site: site})
	out := p.output(n)
	source := &Source{Source: task.NewSource(out, h.format, eventTime), Name: h.name, Handle: handle}
	source.MaxDelay = maxDelay
	n.head, n.receives, n.sources = "source/"+h.name, source.Edge, []*Source{source}
	n.heads = []string{n.head}
	p.Sources = append(p.Sources, source)
	return Stream[T]{p, out}
}

// A SinkHandle is a sink that no pipeline has written yet.
type SinkHandle[T any] struct {
	name   string
	format task.SinkFormat[T]
}

// NewSinkHandle returns a sink.
func NewSinkHandle[T any](name string, format task.SinkFormat[T]) *SinkHandle[T] {
	return &SinkHandle[T]{name, format}
}

// Name returns the sink's name.
func (h *SinkHandle[T]) Name() string { return h.name }

// Format returns how the sink's values become records.
func (h *SinkHandle[T]) Format() task.SinkFormat[T] { return h.format }

// A sinkUse is the Handle of a [Sink]: the user's, which all plans share, and its format in this one.
type sinkUse struct {
	handle any
	format formats.Output
}

// SinkFormat returns the format of a sink that the plan has, or else that of the dead letters.
func (p *Plan) SinkFormat(name string) formats.Output {
	for _, sink := range p.Sinks {
		if sink.Name == name {
			return sink.Handle.(sinkUse).format
		}
	}
	return formats.Letters
}

// SourceFormat returns the format of a source that the plan has.
func (p *Plan) SourceFormat(name string) formats.Input {
	return p.Sources[slices.IndexFunc(p.Sources, func(s *Source) bool { return s.Name == name })].Format
}

// To writes a stream to a sink, whose handle is the user's form of h.
func (s Stream[T]) To(site task.Caller, handle any, h *SinkHandle[T]) {
	p := s.Plan()
	if !slices.ContainsFunc(p.Sinks, func(other *Sink) bool { return other.Handle.(sinkUse).handle == handle }) {
		p.CheckName(site, "sink", h.name)
		p.CheckCodec(site, "sink", h.name, h.format.Codec)
		if h.format.IsTombstone != nil && h.format.Key == nil {
			p.Problem(site, "sink %q has tombstones, but no keys for them to delete: add WithKey", h.name)
		}
		if isDeadLetters(h.name) {
			p.Problem(site, "sink %q is built in, and is written by c.Reject alone", deadletter.Sink)
		}
		for _, other := range p.Sinks {
			p.checkUnique(site, "sink", h.name, other.site, other.Name)
		}
		p.Sinks = append(p.Sinks, &Sink{h.name, sinkUse{handle, formats.NewSink(h.format.Codec)}, reflect.TypeFor[T](), site})
	}
	n := p.add(&task.Node{Kind: "sink", Name: h.name, Site: site, Inputs: []*task.Port{s.port}})
	n.Open = func(t *task.Task) (task.Operator, error) {
		format := h.format
		format.Codec = p.SinkFormat(h.name).(*formats.Sink[T]).Codec
		task.OpenSink(t, s.port, format)
		return nil, nil
	}
}

// Discard lets a stream's records go nowhere.
func (s Stream[T]) Discard() { s.Plan().ports[s.port].optional = true }

// An Operation is a stateless node with one input.
type Operation struct {
	Kind string
	Site task.Caller
	// Missing says that the user's function is nil.
	Missing bool
	// Mints says that the outputs get new IDs.
	Mints bool
	Open  func(t *task.Task, in, out *task.Port)
}

// Apply adds an operation that makes records of type U.
func Apply[U, T any](s Stream[T], op Operation) Stream[U] {
	p := s.Plan()
	if op.Missing {
		p.Problem(op.Site, "%s is given a nil function", op.Kind)
	}
	n := p.add(&task.Node{Kind: op.Kind, Site: op.Site, Inputs: []*task.Port{s.port}})
	addPort := p.passage
	if op.Mints {
		addPort = p.output
	}
	out := addPort(n)
	n.Open = func(t *task.Task) (task.Operator, error) {
		op.Open(t, s.port, out)
		return nil, nil
	}
	return Stream[U]{p, out}
}

// Merge adds a node that passes on the records of several streams.
func Merge[T any](site task.Caller, streams []Stream[T]) Stream[T] {
	p := streams[0].Plan()
	var ins []*task.Port
	for _, s := range streams {
		ins = append(ins, s.distinctFrom(site, ins).port)
	}
	n := p.add(&task.Node{Kind: "Merge", Site: site, Inputs: ins})
	out := p.passage(n)
	n.Open = func(t *task.Task) (task.Operator, error) {
		task.OpenMerge[T](t, ins, out)
		return nil, nil
	}
	return Stream[T]{p, out}
}

// distinctFrom makes sure that no record of the stream shares its ID with one of the other ports'.
func (s Stream[T]) distinctFrom(site task.Caller, others []*task.Port) Stream[T] {
	taken := s.Plan().mintersOf(others)
	if !slices.ContainsFunc(s.plan.mintersOf([]*task.Port{s.port}), func(m *task.Port) bool { return slices.Contains(taken, m) }) {
		return s
	}
	return Apply[T](s, Operation{Kind: "the fork", Site: site, Mints: true, Open: task.OpenRename[T]})
}
