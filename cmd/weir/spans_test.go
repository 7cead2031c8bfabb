package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weirstream/weir/internal/propagate"
	"github.com/weirstream/weir/internal/span"
)

// post asks a new service, at some time, so that nothing can be remembered between requests.
func post(now int64, path, body string, headers ...string) (response *httptest.ResponseRecorder, exported []span.Span) {
	tracer := propagate.NewTracer(span.NewSampler(1), func() int64 { return now }, func(spans []span.Span) { exported = append(exported, spans...) })
	request, response := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)), httptest.NewRecorder()
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	spanService{tracer}.handler().ServeHTTP(response, request)
	return response, exported
}

func startSpans(t *testing.T, body string, headers ...string) []startedSpan {
	t.Helper()
	var started startResponse
	response, exported := post(1000, "/spans", body, headers...)
	if err := json.Unmarshal(response.Body.Bytes(), &started); err != nil || len(exported) > 0 {
		t.Fatalf("got %s, and the spans %v", response.Body, exported)
	}
	return started.Spans
}

func TestOneServiceFinishesASpanThatAnotherStarted(t *testing.T) {
	started := startSpans(t, `{"name":"order","count":2}`)
	if len(started) != 2 || started[0].TraceID == started[1].TraceID || started[0].FlowID == started[1].FlowID {
		t.Fatalf("got %+v, want two spans in flows of their own", started)
	}
	second := started[1]
	if inPipeline, err := span.ParseToken(second.Span); err != nil || second.Headers["traceparent"] != "00-"+inPipeline.TraceID+"-"+inPipeline.SpanID+"-01" {
		t.Errorf("a pipeline reads %+v, %v, and the headers are %v", inPipeline, err, second.Headers)
	}
	_, exported := post(5000, "/spans/finish", `{"span":"`+second.Span+`","error":"refunded","attributes":{"paid":true}}`)
	if len(exported) != 1 {
		t.Fatalf("got the spans %+v", exported)
	}
	s := exported[0]
	if got, want := fmt.Sprintln(s.Name, s.Trace, s.ID, s.Flow, s.Start, s.End, s.Error, s.Attrs),
		fmt.Sprintln("order", second.TraceID, second.SpanID, second.FlowID, 1000, 5000, "refunded", "[{paid true}]"); got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestAttributesKeepTheirTypes(t *testing.T) {
	open := startSpans(t, `{"name":"order"}`)[0].Span
	for given, want := range map[string]any{
		`9007199254740993`: int64(9007199254740993), `2.5`: 2.5, `"7"`: "7", `[1,2]`: "[1,2]", `18446744073709551616`: "18446744073709551616",
	} {
		_, exported := post(5000, "/spans/finish", `{"span":"`+open+`","attributes":{"a":`+given+`}}`)
		if got := exported[0].Attrs[0].Value; got != want {
			t.Errorf("%s is exported as the %T %[2]v", given, got)
		}
	}
}

func TestSpansStartUnderTheCallersOwn(t *testing.T) {
	started := startSpans(t, `{"name":"order","flow_id":"f"}`, "x-datadog-trace-id", "1", "x-datadog-parent-id", "2", "x-datadog-sampling-priority", "0")[0]
	open, err := span.ParseToken(started.Span)
	if err != nil || open.TraceID != fmt.Sprintf("%032x", 1) || open.ParentID != fmt.Sprintf("%016x", 2) || open.FlowID != "f" {
		t.Errorf("got %+v, %v", open, err)
	}
	if response, exported := post(0, "/spans/finish", `{"span":"`+started.Span+`"}`); response.Code != http.StatusOK || len(exported) > 0 {
		t.Errorf("a span that is not sampled gave status %d and the spans %v", response.Code, exported)
	}
}

func TestAWrongRequestForSpansIsRefusedWithItsCause(t *testing.T) {
	for _, c := range [][3]string{
		{"/spans", `{}`, "needs a name"},
		{"/spans", `{"name":"a","count":1001}`, "from 1 to 1000"},
		{"/spans", `{"name":"a","amount":2}`, "amount"},
		{"/spans", `{"name":"` + strings.Repeat("a", 1<<17) + `"}`, "too large"},
		{"/spans/finish", `{}`, "span must be"},
		{"/spans/finish", `{"span":"e30"}`, "damaged"},
	} {
		if response, _ := post(0, c[0], c[1]); response.Code != http.StatusBadRequest || !strings.Contains(response.Body.String(), c[2]) {
			t.Errorf("%.40s gave status %d and %s", c[1], response.Code, response.Body)
		}
	}
}

func TestSpansNeedsACollectorAndBeyondLoopbackAToken(t *testing.T) {
	for _, variable := range []string{"WEIR_TOKEN", "OTEL_TRACES_EXPORTER", "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"} {
		t.Setenv(variable, "")
	}
	for address, remedy := range map[string]string{":0": "set WEIR_TOKEN", "127.0.0.1:0": "set OTEL_EXPORTER_OTLP_ENDPOINT"} {
		var stderr bytes.Buffer
		if code := run([]string{"spans", "--listen", address}, &stderr, &stderr); code != 2 || !strings.Contains(stderr.String(), remedy) {
			t.Errorf("%s gave exit code %d and %s", address, code, &stderr)
		}
	}
}
