package otlp

import (
	"maps"
	"slices"
	"strings"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/weirstream/weir/internal/span"
)

func resourceOf(attributes map[string]string) *resourcepb.Resource {
	resource := &resourcepb.Resource{}
	for _, key := range slices.Sorted(maps.Keys(attributes)) {
		resource.Attributes = append(resource.Attributes, attribute(key, attributes[key]))
	}
	return resource
}

// encode makes a request that points into the spans.
func encode(resource *resourcepb.Resource, spans []span.Span) []*tracepb.ResourceSpans {
	scope := &tracepb.ScopeSpans{Scope: &commonpb.InstrumentationScope{Name: "github.com/weirstream/weir"}, Spans: make([]*tracepb.Span, len(spans))}
	block := make([]tracepb.Span, len(spans))
	for i := range spans {
		s, out := &spans[i], &block[i]
		out.TraceId, out.SpanId, out.TraceState, out.Name = s.Trace[:], s.ID[:], text(s.State), text(s.Name)
		out.Kind, out.StartTimeUnixNano, out.EndTimeUnixNano = tracepb.Span_SpanKind(s.Kind), uint64(s.Start), uint64(max(s.Start, s.End))
		if s.Parent != (span.ID{}) {
			out.ParentSpanId = s.Parent[:]
		}
		out.Attributes = append(make([]*commonpb.KeyValue, 0, 1+len(s.Attrs)), attribute(span.FlowKey, s.Flow))
		for _, attr := range s.Attrs {
			out.Attributes = append(out.Attributes, attribute(attr.Key, attr.Value))
		}
		for j := range s.Links {
			out.Links = append(out.Links, &tracepb.Span_Link{TraceId: s.Links[j].Trace[:], SpanId: s.Links[j].ID[:]})
		}
		if scope.Spans[i] = out; s.Error != "" {
			out.Status = &tracepb.Status{Code: tracepb.Status_STATUS_CODE_ERROR, Message: text(s.Error)}
		}
	}
	return []*tracepb.ResourceSpans{{Resource: resource, ScopeSpans: []*tracepb.ScopeSpans{scope}}}
}

func attribute(key string, given any) *commonpb.KeyValue {
	// One allocation rather than three.
	all := new(struct {
		pair  commonpb.KeyValue
		value commonpb.AnyValue
		text  commonpb.AnyValue_StringValue
	})
	switch given := given.(type) {
	case string:
		all.text.StringValue, all.value.Value = text(given), &all.text
	case int64:
		all.value.Value = &commonpb.AnyValue_IntValue{IntValue: given}
	case float64:
		all.value.Value = &commonpb.AnyValue_DoubleValue{DoubleValue: given}
	case bool:
		all.value.Value = &commonpb.AnyValue_BoolValue{BoolValue: given}
	}
	all.pair.Key, all.pair.Value = text(key), &all.value
	return &all.pair
}

// text keeps one long or invalid string from costing the whole request.
func text(s string) string {
	const mostBytes = 1024
	return strings.ToValidUTF8(s[:min(len(s), mostBytes)], "\uFFFD")
}
