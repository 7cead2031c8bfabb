package tracing_test

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/internal/otlp"
	"github.com/weirstream/weir/internal/span"
	"github.com/weirstream/weir/spec"
	"github.com/weirstream/weir/tracing"
)

// A collector counts spans by service and name, and keeps the IDs of their traces.
type collector struct {
	collectorpb.UnimplementedTraceServiceServer
	mu     sync.Mutex
	counts map[string]int
	traces map[string]bool
	// hasAll is closed by a span with no name, which a test sends last.
	hasAll chan struct{}
	// partly, unless nil, is the answer to the first request.
	partly *collectorpb.ExportTracePartialSuccess
}

func (c *collector) Export(_ context.Context, request *collectorpb.ExportTraceServiceRequest) (*collectorpb.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, group := range request.GetResourceSpans() {
		var resource []string
		for _, pair := range group.GetResource().GetAttributes() {
			resource = append(resource, pair.GetValue().GetStringValue())
		}
		for _, s := range group.GetScopeSpans()[0].GetSpans() {
			if s.GetName() == "" {
				close(c.hasAll)
				continue
			}
			c.counts[strings.Join(resource, " ")+": "+s.GetName()]++
			c.traces[hex.EncodeToString(s.GetTraceId())] = true
		}
	}
	response := &collectorpb.ExportTraceServiceResponse{PartialSuccess: c.partly}
	c.partly = nil
	return response, nil
}

func newCollector(t *testing.T) *collector {
	t.Setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "120000") // a request that was made again would count twice
	return &collector{counts: map[string]int{}, traces: map[string]bool{}, hasAll: make(chan struct{})}
}

func collectOverHTTP(t *testing.T) *collector {
	c := newCollector(t)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var request collectorpb.ExportTraceServiceRequest
		body, _ := io.ReadAll(r.Body)
		if err := proto.Unmarshal(body, &request); err != nil || r.URL.Path != "/v1/traces" || r.Header.Get("dd-api-key") != "k" {
			t.Errorf("got a request for %s with %v: %v", r.URL, r.Header, err)
		}
		_, _ = c.Export(r.Context(), &request)
	}))
	t.Cleanup(server.Close)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "dd-api-key=k")
	return c
}

func collectOverGRPC(t *testing.T) *collector {
	c, server, listener := newCollector(t), grpc.NewServer(), listen(t)
	collectorpb.RegisterTraceServiceServer(server, c)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://"+listener.Addr().String())
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
	return c
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// run runs a pipeline on some lines with the tracer that the environment gives. It waits for
// a collector that is not nil, since on a busy machine Close could give that up.
func run(t *testing.T, c *collector, build func(*weir.Pipeline), lines string) (output, log string) {
	t.Helper()
	var stdout, logged bytes.Buffer
	logger := slog.New(slog.NewTextHandler(&logged, nil))
	tracer, err := tracing.New(t.Context(), tracing.Config{Service: "echoes", Logger: logger})
	if err != nil {
		t.Fatal(err)
	}
	job, err := app.Start(t.Context(), "test", build, app.Config{
		Spec: &spec.Spec{Sources: map[string]spec.Source{"in": {From: "-"}}}, Stdin: strings.NewReader(lines), Stdout: &stdout, Tracer: tracer, Logger: logger,
	})
	if err == nil {
		err = job.Wait()
	}
	if c != nil {
		(*otlp.Exporter)(tracer).Tracer().Export([]span.Span{{}})
		select {
		case <-c.hasAll:
		case <-time.After(2 * time.Minute):
			t.Error("the last span never came")
		}
	}
	if tracer.Close(); err != nil {
		t.Fatal(err)
	}
	return stdout.String(), logged.String()
}

func TestEverySpanReachesTheCollector(t *testing.T) {
	for name, collect := range map[string]func(*testing.T) *collector{"HTTP": collectOverHTTP, "gRPC": collectOverGRPC} {
		t.Run(name, func(t *testing.T) {
			c := collect(t)
			t.Setenv("OTEL_RESOURCE_ATTRIBUTES", "deployment=test")
			run(t, c, echoing, strings.Repeat("x\n", 3000))
			want(t, "the spans", fmt.Sprint(c.counts), "map[test echoes: process echo:3000 test echoes: read in:3000 test echoes: write out:3000]")
			want(t, "the traces", len(c.traces), 3000)
		})
	}
}

func TestOnlyTheSpansThatACollectorRejectsAreLost(t *testing.T) {
	c := collectOverGRPC(t)
	c.mu.Lock()
	c.partly = &collectorpb.ExportTracePartialSuccess{RejectedSpans: 2, ErrorMessage: "too old"}
	c.mu.Unlock()
	// It takes two requests, so the first has been answered when the last span comes.
	if _, log := run(t, c, echoing, strings.Repeat("x\n", 1000)); !strings.Contains(log, "too old (2 spans rejected)\" dropped=2\n") {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestSamplingKeepsWholeTracesAndEveryLogLineHasIDs(t *testing.T) {
	c := collectOverHTTP(t)
	t.Setenv("OTEL_SERVICE_NAME", "named")
	t.Setenv("OTEL_TRACES_SAMPLER", "parentbased_traceidratio")
	t.Setenv("OTEL_TRACES_SAMPLER_ARG", "0.1")
	service := weir.NewResource("service", func(context.Context, struct{}) (int, error) { return 0, nil })
	_, log := run(t, c, func(p *weir.Pipeline) {
		logged := weir.ProcessFunc("log", byText(p), func(c *textContext, text string) error {
			c.Logger().Info("seen")
			return echo(c, text)
		})
		weir.Call("ask", logged, service, func(_ int, ctx context.Context, text string) (string, error) {
			weir.CallLogger(ctx).Info("asked")
			return text, nil
		}).To(out)
	}, strings.Repeat("x\n", 5000))

	kept := len(c.traces)
	if kept < 350 || kept > 650 { // seven standard deviations
		t.Errorf("%d of 5000 traces were kept", kept)
	}
	want(t, "the spans", fmt.Sprint(c.counts), fmt.Sprintf("map[named: call ask:%d named: process log:%[1]d named: read in:%[1]d named: write out:%[1]d]", kept))
	lines, exported := map[string]int{}, 0
	for line := range strings.Lines(log) {
		_, ids, isOfRecord := strings.Cut(line, " trace_id=")
		if !isOfRecord { // such as a warning of slowness
			continue
		}
		_, flow, _ := strings.Cut(line, " flow_id=")
		if lines[ids[:32]+flow]++; c.traces[ids[:32]] {
			exported++
		}
	}
	want(t, "the traces in the log", len(lines), 5000)
	want(t, "the lines of those that were kept", exported, 2*kept)
}

func TestADeadCollectorCostsOnlySpans(t *testing.T) {
	for _, kind := range []string{"silent", "gone"} {
		t.Run(kind, func(t *testing.T) {
			listener := listen(t) // it accepts nothing
			if t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://"+listener.Addr().String()); kind == "gone" {
				_ = listener.Close()
			}
			lines := strings.Repeat("x\n", 150_000) // more spans than the queue holds
			started := time.Now()
			output, log := run(t, nil, echoing, lines)
			mostWarnings := 2 + int(time.Since(started)/time.Minute)
			want(t, "the output is whole", output == lines, true)
			if !strings.Contains(log, "dropped=450000") || strings.Count(log, "dropped=") > mostWarnings {
				t.Errorf("the log is:\n%s", log)
			}
		})
	}
}

func TestTheEnvironmentTurnsTracingOnOrIsRefusedByName(t *testing.T) {
	const on = "OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:1 "
	for settings, outcome := range map[string]string{
		"":                                "off",
		on:                                "on",
		on + "OTEL_SDK_DISABLED=TRUE":     "off",
		on + "OTEL_TRACES_EXPORTER=none":  "off",
		"OTEL_TRACES_EXPORTER=zipkin":     "OTEL_TRACES_EXPORTER",
		on + "OTEL_TRACES_SAMPLER=jaeger": "OTEL_TRACES_SAMPLER is",
		on + "OTEL_TRACES_SAMPLER=traceidratio OTEL_TRACES_SAMPLER_ARG=1%":  "OTEL_TRACES_SAMPLER_ARG",
		on + "OTEL_TRACES_SAMPLER=traceidratio OTEL_TRACES_SAMPLER_ARG=NaN": "OTEL_TRACES_SAMPLER_ARG",
		on + "OTEL_EXPORTER_OTLP_PROTOCOL=http/json":                        "OTEL_EXPORTER_OTLP_PROTOCOL",
		"OTEL_TRACES_EXPORTER=otlp":                                         "no collector is named",
		"OTEL_EXPORTER_OTLP_ENDPOINT=unix:///absent":                        "must be URLs",
		on + "OTEL_EXPORTER_OTLP_CERTIFICATE=absent.pem":                    "OTEL_EXPORTER_OTLP_CERTIFICATE",
		on + "OTEL_EXPORTER_OTLP_TRACES_CERTIFICATE=http.go":                "OTEL_EXPORTER_OTLP_TRACES_CERTIFICATE",
		on + "OTEL_EXPORTER_OTLP_CLIENT_KEY=absent.pem":                     "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE",
		"OTEL_EXPORTER_OTLP_ENDPOINT=127.0.0.1:1":                           "must be URLs",
		"OTEL_EXPORTER_OTLP_ENDPOINT=localhost:1":                           "must be URLs",
	} {
		t.Run(settings, func(t *testing.T) {
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "")
			for setting := range strings.FieldsSeq(settings) {
				name, value, _ := strings.Cut(setting, "=")
				t.Setenv(name, value)
			}
			tracer, err := tracing.New(t.Context(), tracing.Config{})
			t.Cleanup(tracer.Close)
			got := map[bool]string{true: "on", false: "off"}[tracer != nil]
			if err == nil && got != outcome || err != nil && (len(outcome) < 4 || !strings.Contains(err.Error(), outcome)) {
				t.Errorf("tracing is %s, with the error %v, want %s", got, err, outcome)
			}
		})
	}
}
