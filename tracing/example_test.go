package tracing_test

import (
	"context"
	"log"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"

	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/tracing"
)

// A program that embeds a pipeline keeps one trace in a hundred.
func ExampleNew() {
	ctx := context.Background()
	client := otlptracehttp.NewClient(otlptracehttp.WithEndpointURL("http://localhost:4318/v1/traces"))
	tracer, err := tracing.New(ctx, tracing.Config{Service: "echoes", Client: client, Ratio: 0.01})
	if err != nil {
		log.Fatal(err)
	}
	defer tracer.Close()

	job, err := app.Start(ctx, "echoes", echoing, app.Config{Tracer: tracer})
	if err == nil {
		err = job.Wait()
	}
	log.Print(err)
}
