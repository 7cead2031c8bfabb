package tracing

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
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
	case endpoint == "": // the clients would try TLS where the specification has plain HTTP
		return nil, errors.New("OTEL_TRACES_EXPORTER is otlp, and no collector is named: set OTEL_EXPORTER_OTLP_ENDPOINT, as in http://localhost:4318")
	}
	if err := errors.Join(checkCertificates("OTEL_EXPORTER_OTLP_"), checkCertificates("OTEL_EXPORTER_OTLP_TRACES_")); err != nil {
		return nil, err
	}
	protocol := cmp.Or(word("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), word("OTEL_EXPORTER_OTLP_PROTOCOL"))
	// The clients would pass over such an address, and send to their default.
	if address, err := url.Parse(endpoint); err != nil || address.Host == "" && (address.Scheme != "unix" || protocol != "grpc") {
		return nil, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT and OTEL_EXPORTER_OTLP_TRACES_ENDPOINT must be URLs, as in http://localhost:4318")
	}
	switch protocol {
	case "", "http/protobuf":
		return otlptracehttp.NewClient(), nil
	case "grpc":
		return otlptracegrpc.NewClient(), nil
	default:
		return nil, fmt.Errorf("the OTLP protocol is %q: set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf or grpc", protocol)
	}
}

// checkCertificates refuses those that the clients would go on without, trusting the system's authorities instead.
func checkCertificates(prefix string) error {
	path := func(name string) string { return strings.TrimSpace(os.Getenv(prefix + name)) }
	if authorities := path("CERTIFICATE"); authorities != "" {
		if text, err := os.ReadFile(authorities); err != nil || !x509.NewCertPool().AppendCertsFromPEM(text) {
			return fmt.Errorf("%sCERTIFICATE must name a readable file of PEM certificates, which %s is not", prefix, authorities)
		}
	}
	if certificate, key := path("CLIENT_CERTIFICATE"), path("CLIENT_KEY"); certificate != "" || key != "" {
		if _, err := tls.LoadX509KeyPair(certificate, key); err != nil {
			return fmt.Errorf("%sCLIENT_CERTIFICATE and %[1]sCLIENT_KEY must name a pair of PEM files: %w", prefix, err)
		}
	}
	return nil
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
