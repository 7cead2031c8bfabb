package tracing_test

import (
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/connect/file"
	"github.com/weirstream/weir/spec"
	"github.com/weirstream/weir/tracing"
)

// An ownSink has all the optional methods of the built-in sinks that have no place for headers.
type ownSink struct {
	connect.Sink
	isTraced atomic.Bool
}

func (s *ownSink) Framed(connect.Framing) connect.Sink    { return s }
func (*ownSink) Encode(dst []byte, _ any) ([]byte, error) { return append(dst, 'x'), nil }

func (s *ownSink) Frame(payload []byte, r *connect.Record) ([]byte, error) {
	s.isTraced.Store(slices.ContainsFunc(r.Headers, func(h connect.Header) bool { return h.Key == "traceparent" }))
	return s.Sink.Frame(payload, r)
}

func TestAUsersOwnSinkIsGivenTheTrace(t *testing.T) {
	collectOverHTTP(t)
	tracer, err := tracing.New(t.Context(), tracing.Config{})
	must(t, err)
	defer tracer.Close()
	sink := &ownSink{Sink: file.StreamSink("out", io.Discard)}
	job, err := app.Start(t.Context(), "test", echoing, app.Config{
		Spec: &spec.Spec{Sources: map[string]spec.Source{"in": {From: "-"}}}, Stdin: strings.NewReader("x\n"),
		Sinks: map[string]connect.Sink{"out": sink}, Tracer: tracer,
	})
	must(t, err)
	must(t, job.Wait())
	want(t, "the record has a traceparent", sink.isTraced.Load(), true)
}
