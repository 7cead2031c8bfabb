package tracing_test

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/internal/kafka/kafkatest"
	"github.com/weirstream/weir/spec"
	"github.com/weirstream/weir/tracing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// An agent is Datadog's test agent, on loopback.
type agent struct {
	t         *testing.T
	apm, otlp string
}

func startAgent(t *testing.T) agent {
	if _, err := exec.LookPath("ddapm-test-agent"); err != nil && os.Getenv("WEIR_TEST_PYTHON") != "required" || testing.Short() {
		t.Skip(`it needs ddtrace and ddapm-test-agent: run export PATH="$(scripts/python env):$PATH", and leave out -short`)
	}
	// Another test may take a port before the agent has it, and then the agent is started again.
	for range 3 {
		listeners, ports := []net.Listener{listen(t), listen(t), listen(t)}, []string{}
		for _, listener := range listeners {
			ports = append(ports, fmt.Sprint(listener.Addr().(*net.TCPAddr).Port))
			must(t, listener.Close())
		}
		command := exec.CommandContext(t.Context(), "ddapm-test-agent", "--host", "127.0.0.1", "--port", ports[0], "--otlp-http-port", ports[1], "--otlp-grpc-port", ports[2])
		command.Env, command.Dir = []string{"PATH=" + os.Getenv("PATH"), "PYTHONUNBUFFERED=1", "HOME=" + t.TempDir()}, t.TempDir()
		stdout, err := command.StdoutPipe()
		must(t, err)
		must(t, command.Start())
		t.Cleanup(func() { _ = command.Wait() })
		if _, err := stdout.Read(make([]byte, 1)); err == nil { // it prints once it listens
			return agent{t, "http://127.0.0.1:" + ports[0], "http://127.0.0.1:" + ports[1]}
		}
	}
	t.Fatal("the agent does not start")
	return agent{}
}

type datadogsView struct {
	Trace, Span, Flow string
	Priority          int
	Headers           map[string]string
}

// ddtrace asks Datadog's tracer, which knows only one style of headers.
func (a agent) ddtrace(style string, arguments ...string) (view datadogsView) {
	a.t.Helper()
	command := exec.CommandContext(a.t.Context(), "python3", append([]string{"-B", "testdata/datadog.py"}, arguments...)...)
	command.Stderr, command.Env = a.t.Output(), []string{
		"PATH=" + os.Getenv("PATH"), "DD_TRACE_PROPAGATION_STYLE=" + style + ",baggage", "DD_TRACE_AGENT_URL=" + a.apm,
		"DD_INSTRUMENTATION_TELEMETRY_ENABLED=false", "DD_REMOTE_CONFIGURATION_ENABLED=false", "DD_CRASHTRACKING_ENABLED=false",
	}
	answer, err := command.Output()
	must(a.t, err)
	must(a.t, json.Unmarshal(answer, &view))
	return view
}

// chain returns the received spans of a trace, from the last of some name up to the first parent that is missing.
func (a agent) chain(trace, last string) (names []string, firstParent string) {
	response, err := http.Get(a.otlp + "/test/session/traces")
	must(a.t, err)
	defer func() { _ = response.Body.Close() }()
	type received struct {
		Name   string
		Trace  []byte `json:"trace_id"`
		ID     []byte `json:"span_id"`
		Parent []byte `json:"parent_span_id"`
	}
	var requests []struct {
		Groups []struct {
			Resource struct {
				Attributes []struct {
					Value struct {
						Text string `json:"string_value"`
					}
				}
			}
			Scopes []struct{ Spans []received } `json:"scope_spans"`
		} `json:"resource_spans"`
	}
	must(a.t, json.NewDecoder(response.Body).Decode(&requests))
	byID := map[string]received{}
	for _, request := range requests {
		for _, group := range request.Groups {
			for _, s := range group.Scopes[0].Spans {
				if hex.EncodeToString(s.Trace) != trace {
					continue
				}
				s.Name = group.Resource.Attributes[0].Value.Text + ": " + s.Name
				if byID[hex.EncodeToString(s.ID)] = s; s.Name == last {
					firstParent = hex.EncodeToString(s.ID)
				}
			}
		}
	}
	for s, found := byID[firstParent]; found; s, found = byID[firstParent] {
		names, firstParent = append(names, s.Name), hex.EncodeToString(s.Parent)
	}
	return names, firstParent
}

// serveTraced starts a service that OpenTelemetry's own SDK traces, and returns the headers that it gets.
func (a agent) serveTraced() (url string, headers <-chan http.Header) {
	exporter, err := otlptracehttp.New(a.t.Context(), otlptracehttp.WithEndpointURL(a.otlp+"/v1/traces"))
	must(a.t, err)
	provider := sdktrace.NewTracerProvider(sdktrace.WithSyncer(exporter), sdktrace.WithResource(resource.NewSchemaless(attribute.String("service.name", "service"))))
	got := make(chan http.Header, 16)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, span := provider.Tracer("test").Start(propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header)), "answer")
		span.End()
		got <- r.Header
	}))
	a.t.Cleanup(server.Close)
	return server.URL, got
}

func (a agent) runWorker(kafka *kafkatest.Cluster, name string, build func(*weir.Pipeline), from, to string) {
	client := otlptracehttp.NewClient(otlptracehttp.WithEndpointURL(a.otlp + "/v1/traces"))
	tracer, err := tracing.New(a.t.Context(), tracing.Config{Service: name, Client: client})
	must(a.t, err)
	a.t.Cleanup(tracer.Close)
	job, err := app.Start(a.t.Context(), kafka.Name(name), build, app.Config{Tracer: tracer, Until: app.UntilEnd, Spec: &spec.Spec{
		Kafka:   spec.Kafka{Brokers: kafka.Brokers, ConnectTimeout: time.Minute, TransactionTimeout: time.Minute},
		Sources: map[string]spec.Source{"in": {From: "kafka:" + from}}, Sinks: map[string]spec.Sink{"out": {To: to}},
	}})
	must(a.t, err)
	must(a.t, job.Wait())
}

func TestDatadogsTraceGoesThroughTwoPipelinesAndAService(t *testing.T) {
	a, kafka := startAgent(t), kafkatest.Start(t)
	url, requests := a.serveTraced()
	orders, checked, started := kafka.Topic("orders", 1), kafka.Topic("checked", 1), map[string]datadogsView{}
	styles := []string{"datadog", "tracecontext"}
	for _, style := range styles {
		record := &kgo.Record{Value: []byte("x")}
		started[style] = a.ddtrace(style)
		for name, value := range started[style].Headers {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
		}
		kafka.Produce(orders, record)
	}
	service := weir.NewResource("service", func(context.Context, struct{}) (*http.Client, error) { return tracing.Client(), nil })
	a.runWorker(kafka, "first", echoing, orders, "kafka:"+checked)
	a.runWorker(kafka, "second", func(p *weir.Pipeline) {
		weir.Call("ask", byText(p), service, func(client *http.Client, ctx context.Context, text string) (string, error) {
			request, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
			response, err := client.Do(request)
			if err != nil {
				return "", err
			}
			return text, response.Body.Close()
		}).To(out)
	}, checked, "discard:")

	for _, style := range styles {
		names, firstParent := a.chain(started[style].Trace, "service: answer")
		for deadline := time.Now().Add(time.Minute); len(names) < 7 && time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
			names, firstParent = a.chain(started[style].Trace, "service: answer")
		}
		want(t, "the chain from "+style, strings.Join(names, " < "),
			"service: answer < second: GET < second: call ask < second: read in < first: write out < first: process echo < first: read in")
		want(t, "its first parent", firstParent, started[style].Span)

		sent := map[string]string{}
		for name, values := range <-requests {
			sent[name] = values[0]
		}
		text, err := json.Marshal(sent)
		must(t, err)
		read := a.ddtrace(style, string(text))
		want(t, "what ddtrace reads as "+style, fmt.Sprintln(read.Trace, read.Span, read.Flow, read.Priority),
			fmt.Sprintln(started[style].Trace, sent["Traceparent"][36:52], "order 7", 1))
	}
}
