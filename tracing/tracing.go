// Package tracing follows each record through a pipeline and on to other services, and exports the
// spans over OTLP.
//
// A program that calls app.Main needs only the standard OTEL_* variables. One that calls app.Start
// gives it a [Tracer]. Either can use [Client], so that its HTTP calls carry the trace. Spans of
// one's own are weir.Span values, and package tracetest shows spans to a test.
package tracing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"

	"github.com/weirstream/weir/internal/otlp"
)

// Config says where spans go.
type Config struct {
	// Service is the service's name, unless OTEL_SERVICE_NAME gives one.
	Service string
	// Client, from otlptracehttp or otlptracegrpc, becomes the tracer's. If it is nil, the
	// OTEL_EXPORTER_OTLP_* variables say where the collector is.
	Client otlptrace.Client
	// Ratio is the part of new traces to keep, up to 1. If it is 0, OTEL_TRACES_SAMPLER decides.
	Ratio float64
	// Logger is told of spans that are dropped.
	Logger *slog.Logger
}

// A Tracer exports the spans of any number of runs. It queues them, and drops those that the
// collector does not take in time.
type Tracer otlp.Exporter

// New returns a tracer, or nil if neither the config nor the environment names a collector. A nil
// tracer is one that is off.
func New(ctx context.Context, config Config) (*Tracer, error) {
	client, err := config.Client, error(nil)
	if client == nil {
		if client, err = clientFromEnvironment(); client == nil {
			return nil, err
		}
	}
	sampler, samplerErr := samplerFor(config.Ratio)
	described, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", cmp.Or(config.Service, "weir"))), resource.WithFromEnv())
	if err != nil {
		err = errors.New("OTEL_RESOURCE_ATTRIBUTES must be KEY=VALUE, with commas between them")
	}
	if err = errors.Join(samplerErr, err); err != nil {
		return nil, err
	}
	attributes := map[string]string{}
	for _, pair := range described.Attributes() {
		attributes[string(pair.Key)] = pair.Value.AsString()
	}
	exporter, err := otlp.Start(ctx, client, attributes, sampler, cmp.Or(config.Logger, slog.New(slog.DiscardHandler)))
	if err != nil {
		return nil, fmt.Errorf("cannot start to export spans: %w", err)
	}
	return (*Tracer)(exporter), nil
}

// Close sends the last spans, once the runs are over. It waits 2 s at most for a collector that does
// not answer, and 10 s for one that does.
func (t *Tracer) Close() {
	if t != nil {
		(*otlp.Exporter)(t).Close()
	}
}
