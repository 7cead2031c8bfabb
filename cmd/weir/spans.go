package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/weirstream/weir/internal/guard"
	"github.com/weirstream/weir/internal/otlp"
	"github.com/weirstream/weir/tracing"
)

func spansCommand() *cobra.Command {
	var listen string
	command := &cobra.Command{
		Use:   "spans",
		Short: "Start and finish spans over HTTP, for programs that have no tracer",
		Long: "Start and finish spans over HTTP, for programs that have no tracer. It keeps nothing, so any copy of it,\n" +
			"or any pipeline, can finish a span. The OTEL_* variables say where spans go. It prints its address.\n\n" +
			"  POST /spans         {\"name\": \"order\", \"count\": 2}\n" +
			"  POST /spans/finish  {\"span\": \"...\"}\n\n" +
			"Beyond loopback it needs a token, in " + guard.TokenVariable + ".",
		Example: "  OTEL_EXPORTER_OTLP_ENDPOINT=http://localhost:4318 weir spans",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return serveSpans(command, listen) },
	}
	command.Flags().StringVar(&listen, "listen", "127.0.0.1:4319", "listen on `HOST:PORT`; port 0 takes a free one")
	return command
}

func serveSpans(command *cobra.Command, listen string) error {
	token := os.Getenv(guard.TokenVariable)
	if err := guard.CheckAddress(listen); err != nil {
		return fmt.Errorf("--listen %s: %w", listen, err)
	}
	if token == "" && !guard.IsLocal(listen) {
		return fmt.Errorf("--listen %s would let other machines write spans: set %s to a secret that callers must give", listen, guard.TokenVariable)
	}
	ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	logger := slog.New(slog.NewTextHandler(command.ErrOrStderr(), nil))
	tracer, err := tracing.New(ctx, tracing.Config{Service: "weir-spans", Logger: logger})
	if err != nil {
		return err
	} else if tracer == nil {
		return errors.New("spans would go nowhere: set OTEL_EXPORTER_OTLP_ENDPOINT to the collector's URL")
	}
	defer tracer.Close()
	server, err := guard.Listen(listen)
	if err != nil {
		return failure{err}
	}
	defer server.Close()
	server.Serve(guard.Private(token, spanService{(*otlp.Exporter)(tracer).Tracer()}.handler()), logger)
	command.Println(server.URL())
	<-ctx.Done()
	return nil
}
