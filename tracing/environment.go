package tracing

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"

	"github.com/weirstream/weir/internal/span"
)

func word(variable string) string { return strings.ToLower(strings.TrimSpace(os.Getenv(variable))) }

// clientFromEnvironment returns nil if tracing is off. The clients read the other variables themselves.
func clientFromEnvironment() (otlptrace.Client, error) {
	endpoint := cmp.Or(word("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), word("OTEL_EXPORTER_OTLP_ENDPOINT"))
	switch exporter := word("OTEL_TRACES_EXPORTER"); {
	case word("OTEL_SDK_DISABLED") == "true" || exporter == "none" || exporter == "" && endpoint == "":
		return nil, nil
	case exporter != "" && exporter != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %q: use otlp or none", exporter)
	}
	// The clients would pass over such an address, and send to their default.
	if address, err := url.Parse(endpoint); endpoint != "" && (err != nil || address.Host == "" && address.Scheme != "unix") {
		return nil, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT and OTEL_EXPORTER_OTLP_TRACES_ENDPOINT must be URLs, as in http://localhost:4318")
	}
	switch protocol := cmp.Or(word("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), word("OTEL_EXPORTER_OTLP_PROTOCOL")); protocol {
	case "", "http/protobuf":
		return otlptracehttp.NewClient(), nil
	case "grpc":
		return otlptracegrpc.NewClient(), nil
	default:
		return nil, fmt.Errorf("the OTLP protocol is %q: set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf or grpc", protocol)
	}
}

func samplerFor(ratio float64) (sampler span.Sampler, err error) {
	if ratio != 0 {
		return samplerOf(ratio, "tracing.Config.Ratio")
	}
	name, heedsParents := strings.CutPrefix(cmp.Or(word("OTEL_TRACES_SAMPLER"), "parentbased_always_on"), "parentbased_")
	switch name {
	case "always_on":
		ratio = 1
	case "always_off":
	case "traceidratio":
		if ratio, err = strconv.ParseFloat(cmp.Or(word("OTEL_TRACES_SAMPLER_ARG"), "1"), 64); err != nil {
			ratio = -1
		}
	default:
		return sampler, fmt.Errorf("OTEL_TRACES_SAMPLER is %q: use always_on, always_off or traceidratio, each with or without parentbased_ before it", word("OTEL_TRACES_SAMPLER"))
	}
	sampler, err = samplerOf(ratio, "OTEL_TRACES_SAMPLER_ARG")
	sampler.IgnoresParents = !heedsParents
	return sampler, err
}

func samplerOf(ratio float64, setting string) (span.Sampler, error) {
	if ratio >= 0 && ratio <= 1 {
		return span.NewSampler(ratio), nil
	}
	return span.Sampler{}, fmt.Errorf("%s must be a number from 0 to 1, such as 0.01", setting)
}
