package workload

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"

	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/tracing"
)

// scraped gathers the run's metrics ten times a second, which is far more often than Prometheus would.
func scraped(b *testing.B, config *app.Config) (finish func()) {
	registry := prometheus.NewRegistry()
	ctx, stop := context.WithCancel(b.Context())
	config.Registry = registry
	go func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			if _, err := registry.Gather(); err != nil {
				b.Error(err)
			}
		}
	}()
	return stop
}

// traced samples 1%, and sends the spans to a collector in this process that reads and drops them.
func traced(b *testing.B, config *app.Config) (finish func()) {
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	var log strings.Builder
	tracer, err := tracing.New(b.Context(), tracing.Config{
		Client: otlptracehttp.NewClient(otlptracehttp.WithEndpointURL(collector.URL)), Ratio: 0.01, Logger: slog.New(slog.NewTextHandler(&log, nil)),
	})
	if config.Tracer = tracer; err != nil {
		b.Fatal(err)
	}
	return func() {
		tracer.Close()
		if collector.Close(); log.Len() > 0 {
			b.Fatal(log.String())
		}
	}
}

// BenchmarkObserved runs workload C plain, with metrics and with tracing in turn. It gives the median
// of what each adds to the time of the plain run beside it.
func BenchmarkObserved(b *testing.B) {
	j := Job{Kind: Lines, Records: 5e6, Keys: 100_000, Seed: 1, Input: b.TempDir()}
	if err := j.WriteRequests(1); err != nil {
		b.Fatal(err)
	}
	seconds := func(observe func(*testing.B, *app.Config) func()) float64 {
		j.Dir = b.TempDir()
		defer func() { _ = os.RemoveAll(j.Dir) }()
		config := app.Config{Spec: bindings(filepath.Join(j.Input, "*.jsonl"), filepath.Join(j.Dir, "counts.jsonl"))}
		runtime.GC()
		start, finish := time.Now(), observe(b, &config)
		if _, err := j.run(countSuccesses, config); err != nil {
			b.Fatal(err)
		}
		finish()
		return time.Since(start).Seconds()
	}
	var metrics, traces []float64
	for b.Loop() {
		withMetrics, plain, withTraces := seconds(scraped), seconds(func(*testing.B, *app.Config) func() { return func() {} }), seconds(traced)
		metrics, traces = append(metrics, withMetrics/plain), append(traces, withTraces/plain)
	}
	b.ReportMetric(0, "ns/op")
	for unit, ratios := range map[string][]float64{"%-for-metrics": metrics, "%-for-tracing": traces} {
		b.ReportMetric(100*(slices.Sorted(slices.Values(ratios))[len(ratios)/2]-1), unit)
	}
}
