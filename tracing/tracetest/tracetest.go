// Package tracetest shows a test the spans that a pipeline would export.
package tracetest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirstream/weir/internal/propagate"
	"github.com/weirstream/weir/internal/span"
	"github.com/weirstream/weir/internal/testkit"
	"github.com/weirstream/weir/weirtest"
)

// A Recorder collects the spans of one or more pipelines. The zero value is ready to use.
type Recorder struct {
	mu    sync.Mutex
	spans []span.Span
}

// Record is the option that makes weirtest.Start or weirtest.Run trace into the recorder. It samples
// every record, except one whose headers say that its trace is not sampled.
func (r *Recorder) Record() weirtest.Option {
	return func(s *testkit.Settings) {
		s.Tracer = func(now func() time.Time) *span.Tracer {
			return propagate.NewTracer(span.NewSampler(1), func() int64 { return now().UnixNano() }, func(spans []span.Span) {
				r.mu.Lock()
				defer r.mu.Unlock()
				r.spans = append(r.spans, spans...)
			})
		}
	}
}

// A Span is one that was exported. Its IDs are in hexadecimal, and its times are the test's clock's.
type Span struct {
	Name                              string
	TraceID, SpanID, ParentID, FlowID string
	Start, End                        time.Time
	Attributes                        map[string]any
	// Links has the IDs of the spans that it links to.
	Links []string
	// Error is empty unless the span failed.
	Error string
}

// Spans returns those with any of some names, or else all, in the order of their export.
func (r *Recorder) Spans(names ...string) (spans []Span) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.spans {
		if len(names) > 0 && !slices.Contains(names, s.Name) {
			continue
		}
		shown := Span{
			Name: s.Name, TraceID: s.Trace.String(), SpanID: s.ID.String(), FlowID: s.Flow,
			Start: time.Unix(0, s.Start).UTC(), End: time.Unix(0, s.End).UTC(), Attributes: map[string]any{}, Error: s.Error,
		}
		if s.Parent != (span.ID{}) {
			shown.ParentID = s.Parent.String()
		}
		for _, attr := range s.Attrs {
			shown.Attributes[attr.Key] = attr.Value
		}
		for _, link := range s.Links {
			shown.Links = append(shown.Links, link.ID.String())
		}
		spans = append(spans, shown)
	}
	return spans
}

// Tree draws the spans, each indented under its parent, with "(failed)" and "(2 links)" where those
// apply. A span whose parent was not recorded starts with "… ". Siblings are in the order of their
// drawings, so that the tree does not depend on which task ran first.
func (r *Recorder) Tree() string {
	type id struct{ trace, span string }
	spans, children, isRecorded := r.Spans(), map[id][]Span{}, map[id]bool{}
	for _, s := range spans {
		isRecorded[id{s.TraceID, s.SpanID}] = true
	}
	for _, s := range spans {
		parent := id{s.TraceID, s.ParentID}
		if !isRecorded[parent] && s.ParentID != "" {
			s.Name = "… " + s.Name
		}
		if !isRecorded[parent] {
			parent = id{}
		}
		children[parent] = append(children[parent], s)
	}
	var draw func(parent id, indent string) string
	draw = func(parent id, indent string) string {
		var drawn []string
		for _, s := range children[parent] {
			drawn = append(drawn, indent+s.line()+"\n"+draw(id{s.TraceID, s.SpanID}, indent+"  "))
		}
		slices.Sort(drawn)
		return strings.Join(drawn, "")
	}
	return draw(id{}, "")
}

func (s Span) line() string {
	line := s.Name
	if s.Error != "" {
		line += " (failed)"
	}
	switch len(s.Links) {
	case 0:
		return line
	case 1:
		return line + " (1 link)"
	}
	return fmt.Sprintf("%s (%d links)", line, len(s.Links))
}

// WantTree fails the test unless [Recorder.Tree] gives this. Blank lines, and tabs at the start of a
// line, do not count.
func (r *Recorder) WantTree(t testing.TB, want string) {
	t.Helper()
	var plain strings.Builder
	for line := range strings.Lines(want) {
		if line = strings.TrimRight(strings.TrimLeft(line, "\t"), " \r\n"); line != "" {
			plain.WriteString(line + "\n")
		}
	}
	if got := r.Tree(); got != plain.String() {
		t.Errorf("the spans are\n%s\nwant\n%s", cmp.Or(got, "none\n"), cmp.Or(plain.String(), "none\n"))
	}
}
