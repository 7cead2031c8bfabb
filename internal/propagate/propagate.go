// Package propagate carries traces in headers, both W3C's and Datadog's, and in a context.Context
// as OpenTelemetry does.
package propagate

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/span"
)

// NewTracer returns a tracer that gives its spans to export.
func NewTracer(sampler span.Sampler, now func() int64, export func([]span.Span)) *span.Tracer {
	tracer := &span.Tracer{
		Sampler: sampler, Now: now, Export: export, Inject: inject,
		Extract: func(headers []connect.Header) (span.Context, bool) { return Read(recordHeaders(headers)) },
	}
	tracer.Attach = func(ctx context.Context, c span.Context) context.Context {
		return attach(context.WithValue(ctx, tracerKey{}, tracer), c)
	}
	return tracer
}

type tracerKey struct{}

// TracerOf returns the tracer of the run that a context comes from, or nil.
func TracerOf(ctx context.Context) *span.Tracer {
	tracer, _ := ctx.Value(tracerKey{}).(*span.Tracer)
	return tracer
}

func attach(ctx context.Context, c span.Context) context.Context {
	// What does not parse is left out.
	state, _ := trace.ParseTraceState(c.State)
	bag, _ := baggage.Parse(baggageHeader(c))
	config := trace.SpanContextConfig{TraceID: trace.TraceID(c.Trace), SpanID: trace.SpanID(c.ID), TraceState: state}
	config.TraceFlags = config.TraceFlags.WithSampled(c.IsSampled)
	return baggage.ContextWithBaggage(trace.ContextWithSpanContext(ctx, trace.NewSpanContext(config)), bag)
}

// Current returns the span that is current in a context. Its ID is zero if there is none.
func Current(ctx context.Context) span.Context {
	current, bag := trace.SpanContextFromContext(ctx), baggage.FromContext(ctx)
	return span.Context{
		Ref: span.Ref{Trace: span.TraceID(current.TraceID()), ID: span.ID(current.SpanID())}, IsSampled: current.IsSampled(),
		Flow: bag.Member(span.FlowKey).Value(), Baggage: inOrder(bag.DeleteMember(span.FlowKey)), State: current.TraceState().String(),
	}
}

// inOrder spells baggage the same way on every replay. The library's order is that of a map.
func inOrder(bag baggage.Baggage) string {
	members := strings.Split(bag.String(), ",")
	slices.Sort(members)
	return strings.Join(members, ",")
}

// Read returns the span that some headers name, and whether they say if it is sampled. W3C's come
// before Datadog's.
func Read(headers propagation.TextMapCarrier) (c span.Context, isDecided bool) {
	given := headers.Get("baggage")
	if several, ok := headers.(propagation.ValuesGetter); ok { // HTTP may spread it over several lines
		given = strings.Join(several.Values("baggage"), ",")
	}
	bag, _ := baggage.Parse(given) // its propagator would print what does not parse
	ctx := propagation.TraceContext{}.Extract(baggage.ContextWithBaggage(context.Background(), bag), headers)
	if c = Current(ctx); c.ID != (span.ID{}) {
		return c, true
	}
	c.Ref, c.IsSampled, isDecided = readDatadog(headers)
	return c, isDecided
}

// Names are those of all the headers that [Write] may set.
var Names = []string{"traceparent", "tracestate", "baggage", datadogTrace, datadogParent, datadogPriority, datadogTags}

// Write gives the headers that name a span.
func Write(c span.Context, set func(name, value string)) {
	flags := "-00"
	if c.IsSampled {
		flags = "-01"
	}
	if set("traceparent", "00-"+c.Trace.String()+"-"+c.ID.String()+flags); c.State != "" {
		set("tracestate", c.State)
	}
	if bag := baggageHeader(c); bag != "" {
		set("baggage", bag)
	}
	writeDatadog(c, set)
}

func baggageHeader(c span.Context) string {
	if c.Flow == "" {
		return c.Baggage
	}
	// Past W3C's limit a reader drops it all, so the flow ID takes the place of the last members.
	const mostBytes = 8192
	members := strings.TrimSuffix(span.FlowKey+"="+url.PathEscape(c.Flow)+","+c.Baggage, ",")
	if len(members) <= mostBytes {
		return members
	}
	return members[:max(strings.LastIndexByte(members[:mostBytes+1], ','), 0)]
}

func inject(c span.Context, inherited []connect.Header) []connect.Header {
	headers := make([]connect.Header, 0, len(inherited)+len(Names))
	for _, h := range inherited {
		if !slices.ContainsFunc(Names, func(name string) bool { return strings.EqualFold(name, h.Key) }) {
			headers = append(headers, h)
		}
	}
	Write(c, func(name, value string) { headers = append(headers, connect.Header{Key: name, Value: []byte(value)}) })
	return headers
}

// recordHeaders is a carrier that is only read.
type recordHeaders []connect.Header

// Get returns the last of a name's values, as Kafka's clients do.
func (headers recordHeaders) Get(name string) string {
	for _, h := range slices.Backward(headers) {
		if strings.EqualFold(h.Key, name) {
			return string(h.Value)
		}
	}
	return ""
}

func (recordHeaders) Set(string, string) {}
func (recordHeaders) Keys() []string     { return nil }
