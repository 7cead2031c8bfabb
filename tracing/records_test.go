package tracing_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/tracing"
	"github.com/weirstream/weir/tracing/tracetest"
	"github.com/weirstream/weir/weirtest"
)

type textContext = weir.Context[string, string]

var (
	in  = weir.NewSource("in", codec.Text())
	out = weir.NewSink("out", codec.Text())
)

const (
	traceA, traceB = "0af7651916cd43dd8448eb211c80319c", "1bf92f3577b34da6a3ce929d0e0e4736"
	parentID       = "00f067aa0ba902b7"
)

func byText(p *weir.Pipeline) weir.KeyedStream[string, string] {
	return weir.KeyBy(weir.Read(p, in), func(text string) string { return text[:1] })
}

func echo(c *textContext, text string) error {
	c.Emit(text)
	return nil
}

func echoing(p *weir.Pipeline) { weir.ProcessFunc("echo", byText(p), echo).To(out) }

// with returns a record with headers, given as names and values in turn.
func with(value string, headers ...string) weirtest.Record[string] {
	record := weirtest.Record[string]{Value: value}
	for pair := range slices.Chunk(headers, 2) {
		record.Headers = append(record.Headers, connect.Header{Key: pair[0], Value: []byte(pair[1])})
	}
	return record
}

func inTrace(value, trace string) weirtest.Record[string] {
	return with(value, "traceparent", "00-"+trace+"-"+parentID+"-01")
}

// header joins all the values of a name, so that a duplicate shows.
func header(record weirtest.Record[string], name string) string {
	var values []string
	for _, h := range record.Headers {
		if strings.EqualFold(h.Key, name) {
			values = append(values, string(h.Value))
		}
	}
	return strings.Join(values, " and ")
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

type batchEcho struct{}

func (batchEcho) ProcessBatch(b *weir.Batch[string, string, string]) error {
	for i := b.Len() - 1; i >= 0; i-- {
		b.At(i).Emit(b.Values()[i])
	}
	return nil
}

type bundleEcho struct {
	parents []weir.Parent
	texts   []string
}

func (f *bundleEcho) Process(c *textContext, text string) error {
	f.parents, f.texts = append(f.parents, c.Parent()), append(f.texts, text)
	return nil
}

func (f *bundleEcho) FinishBundle(c *weir.TaskContext[string]) error {
	for i, parent := range f.parents {
		c.EmitFor(parent, f.texts[i])
	}
	*f = bundleEcho{}
	return nil
}

func TestEachOutputOfABundleContinuesItsOwnTrace(t *testing.T) {
	for name, build := range map[string]func(*weir.Pipeline){
		"record": echoing,
		"batch": func(p *weir.Pipeline) {
			weir.ProcessBatch("echo", byText(p), func() batchEcho { return batchEcho{} }).To(out)
		},
		"bundle": func(p *weir.Pipeline) {
			weir.Process("echo", byText(p), func() *bundleEcho { return &bundleEcho{} }).To(out)
		},
	} {
		t.Run(name, func(t *testing.T) {
			var spans tracetest.Recorder
			r := weirtest.Run(t, build, spans.Record(), weirtest.InputRecords(in, inTrace("k"+traceA, traceA), inTrace("k"+traceB, traceB)))
			spans.WantTree(t, strings.Repeat("… read in\n  process echo\n    write out\n", 2))
			for _, record := range weirtest.Output(r, out).Raw() {
				want(t, "the trace", header(record, "traceparent")[3:35], record.Value[1:])
			}
		})
	}
}

func TestStepsThatShareAStreamAreSiblings(t *testing.T) {
	var spans tracetest.Recorder
	weirtest.Run(t, func(p *weir.Pipeline) {
		texts := weir.Read(p, in)
		for _, name := range []string{"a", "b"} {
			weir.ProcessFunc(name, texts, func(c *weir.Context[weir.NoKey, weir.None], _ string) error { return nil })
		}
	}, spans.Record(), weirtest.Input(in, "x"))
	spans.WantTree(t, "read in\n  process a\n  process b")
}

func TestTwoPipelinesJoinedByATopicHaveOneChainOfParents(t *testing.T) {
	var spans tracetest.Recorder
	first := weirtest.Run(t, echoing, spans.Record(), weirtest.Input(in, "x"))
	passed := weirtest.Output(first, out).Raw()[0]
	weirtest.Run(t, echoing, spans.Record(), weirtest.InputRecords(in, with("filler", "traceparent", "00-"+traceA+"-"+parentID+"-00"), weirtest.Record[string]{Value: "x", Headers: passed.Headers}))
	spans.WantTree(t, `
		read in
		  process echo
		    write out
		      read in
		        process echo
		          write out`)
	for _, s := range spans.Spans() {
		want(t, "the flow of "+s.Name, "flow.id="+s.FlowID, header(passed, "baggage"))
	}
	if flow := spans.Spans()[0].FlowID; !regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`).MatchString(flow) {
		t.Errorf("the flow ID %s is no UUID", flow)
	}
}

func TestDatadogHeadersGiveEverySpanAll128Bits(t *testing.T) {
	var spans tracetest.Recorder
	r := weirtest.Run(t, echoing, spans.Record(), weirtest.InputRecords(in, with("x",
		"X-Datadog-Trace-Id", "18446744073709551615", "x-datadog-parent-id", "255", "x-datadog-sampling-priority", "2",
		"x-datadog-tags", "_dd.p.dm=-4,_dd.p.tid=640cfd8d00000000", "baggage", "flow.id=order%2C7,tenant=t1", "other", "kept")))
	want(t, "the spans", len(spans.Spans()), 3)
	for _, s := range spans.Spans() {
		want(t, "the trace", s.TraceID, "640cfd8d00000000ffffffffffffffff")
		want(t, "the flow", s.FlowID, "order,7")
	}
	want(t, "the parent", spans.Spans("read in")[0].ParentID, "00000000000000ff")
	written := weirtest.Output(r, out).Raw()[0]
	for name, value := range map[string]string{
		"x-datadog-trace-id": "18446744073709551615", "x-datadog-tags": "_dd.p.tid=640cfd8d00000000", "x-datadog-sampling-priority": "1",
		"traceparent": "00-640cfd8d00000000ffffffffffffffff-" + spans.Spans("write out")[0].SpanID + "-01",
		"baggage":     "flow.id=order%2C7,tenant=t1", "other": "kept",
	} {
		want(t, name, header(written, name), value)
	}
}

func TestATraceThatIsNotSampledIsPassedOnWithNoSpans(t *testing.T) {
	var spans tracetest.Recorder
	r := weirtest.Run(t, echoing, spans.Record(), weirtest.InputRecords(in,
		with("a", "traceparent", "00-"+traceA+"-"+parentID+"-00", "tracestate", "v=1"),
		with("a", "x-datadog-trace-id", "7", "x-datadog-parent-id", "8", "x-datadog-sampling-priority", "-1")))
	spans.WantTree(t, "")
	written := weirtest.Output(r, out).Raw()
	want(t, "the trace", regexp.MustCompile(`^00-`+traceA+`-\w{16}-00$`).MatchString(header(written[0], "traceparent")), true)
	want(t, "its state", header(written[0], "tracestate"), "v=1")
	want(t, "Datadog's", header(written[1], "x-datadog-trace-id")+" "+header(written[1], "x-datadog-sampling-priority"), "7 0")
}

func TestHeadersThatMakeNoSenseStartANewTrace(t *testing.T) {
	var spans tracetest.Recorder
	weirtest.Run(t, echoing, spans.Record(), weirtest.InputRecords(in,
		with("a", "traceparent", "00-zz", "baggage", "\xff=,"),
		with("b", "x-datadog-trace-id", "18446744073709551616", "x-datadog-parent-id", "1"),
		with("c", "x-datadog-trace-id", "0", "x-datadog-parent-id", "1")))
	spans.WantTree(t, strings.Repeat("read in\n  process echo\n    write out\n", 3))
}

func TestWithTracingOffHeadersPassUnchangedAndSpansAreZero(t *testing.T) {
	r := weirtest.Run(t, func(p *weir.Pipeline) {
		weir.ProcessFunc("echo", byText(p), func(c *textContext, _ string) error {
			span := c.StartSpan("nothing")
			c.EnterSpan(span)
			c.FinishSpan(span)
			return echo(c, "span:"+span.String())
		}).To(out)
	}, weirtest.InputRecords(in, inTrace("x", traceA)))
	written := weirtest.Output(r, out).Raw()[0]
	want(t, "the record", fmt.Sprintf("%s %s", written.Value, written.Headers), fmt.Sprintf("span: %s", inTrace("", traceA).Headers))
}

func TestATimerContinuesTheTraceOfItsRecordAfterACrash(t *testing.T) {
	var spans tracetest.Recorder
	r := weirtest.Start(t, func(p *weir.Pipeline) {
		weir.ProcessFunc("remind", byText(p), func(c *textContext, _ string) error {
			c.SetTimer(weir.Timer{At: c.Now().Add(time.Minute), Clock: true})
			return nil
		}, weir.OnTimer(func(c *textContext, _ weir.Timer) error { return echo(c, c.Key()) })).To(out)
	}, spans.Record(), weirtest.Input(in, "x"))
	r.Crash()
	r.Advance(time.Minute)
	spans.WantTree(t, "read in\n  process remind\n    timer remind\n      write out")
}

func TestADeadLetterIsAFailedSpanInItsTrace(t *testing.T) {
	var spans tracetest.Recorder
	r := weirtest.Run(t, func(p *weir.Pipeline) {
		weir.Read(p, in).Check(func(text string) error { return errors.New("no " + text) }).To(out)
	}, spans.Record(), weirtest.Input(in, "secret"))
	r.DeadLetters().Reasons("rejected")
	spans.WantTree(t, "read in\n  write dead-letters (failed)")
	want(t, "the error", spans.Spans("write dead-letters")[0].Error, "rejected")
}

type refusing struct{}

func (refusing) RoundTrip(r *http.Request) (*http.Response, error) {
	return nil, fmt.Errorf("giving up on %v: %w", r.URL, syscall.ECONNREFUSED)
}

func TestTheSpansOfAFailedCallQuoteNoRecord(t *testing.T) {
	var spans tracetest.Recorder
	service := weir.NewResource("service", func(context.Context, struct{}) (*http.Client, error) {
		return &http.Client{Transport: tracing.Transport(refusing{})}, nil
	})
	r := weirtest.Run(t, func(p *weir.Pipeline) {
		weir.Call("ask", weir.Read(p, in), service, func(client *http.Client, ctx context.Context, text string) (string, error) {
			request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://service.test/"+text, nil)
			response, err := client.Do(request)
			if err != nil {
				return "", errors.New("no answer for " + text)
			}
			return text, response.Body.Close()
		}, weir.CallSettings{Attempts: 1}).Discard()
	}, spans.Record(), weirtest.Real(service), weirtest.Set("steps.ask.params.on_failure", "dead-letter"), weirtest.Input(in, "secret"))
	r.DeadLetters().Reasons("call-failed")
	want(t, "the request's error", spans.Spans("GET")[0].Error, syscall.ECONNREFUSED.Error())
	want(t, "the call's error", spans.Spans("call ask")[0].Error, "*errors.errorString")
}

// keepingSpans starts a span at "k+" and finishes it at "k-".
func keepingSpans(fail *bool) func(*weir.Pipeline) {
	open := weir.NewValue[weir.Span]("open")
	return func(p *weir.Pipeline) {
		weir.ProcessFunc("keep", byText(p), func(c *textContext, text string) error {
			if text[1] == '+' {
				open.Set(c, c.StartSpan("order"))
				return nil
			}
			span, _ := open.Get(c)
			c.FinishSpan(span, slog.Int("items", 3), slog.Any("error", errors.New("refunded")))
			if *fail {
				*fail = false
				return errors.New("once")
			}
			return nil
		}, weir.Uses(open)).To(out)
	}
}

func TestAnOpenSpanIsExportedOnceAndOnlyIfItsEpochCommits(t *testing.T) {
	var spans tracetest.Recorder
	r := weirtest.Start(t, keepingSpans(new(true)), spans.Record(), weirtest.AllowFailures(), weirtest.Input(in, "k+"))
	r.Advance(time.Hour)
	r.CrashAtCommit(1)
	weirtest.Send(r, in, "k-")
	want(t, "the crashes", r.Crashes(), 1)
	spans.WantTree(t, "read in\n  process keep\nread in\n  process keep\n    order (failed)")
	order := spans.Spans("order")[0]
	want(t, "the span", fmt.Sprint(order.End.Sub(order.Start), order.Attributes, order.Error), "1h0m0s map[items:3]refunded")
}

func TestAnOpenSpanInAHeaderIsFinishedByAnotherPipeline(t *testing.T) {
	var spans tracetest.Recorder
	withSpans := out.WithHeaders(func(token string, inherited []connect.Header) []connect.Header {
		return append(inherited, connect.Header{Key: "open-span", Value: []byte(token)})
	})
	first := weirtest.Run(t, func(p *weir.Pipeline) {
		weir.ProcessFunc("open", byText(p), func(c *textContext, _ string) error {
			span := c.StartSpan("order")
			c.EnterSpan(span)
			return echo(c, span.String())
		}).To(withSpans)
	}, spans.Record(), weirtest.Input(in, "x"))
	weirtest.Run(t, func(p *weir.Pipeline) {
		weir.ProcessFunc("close", byText(p), func(c *textContext, _ string) error {
			span, err := weir.ParseSpan(header(weirtest.Record[string]{Headers: c.Headers()}, "open-span"))
			c.FinishSpan(span)
			c.FinishSpan(weir.Span{TraceID: "damaged", Sampled: true})
			return err
		}).Discard()
	}, spans.Record(), weirtest.InputRecords(in, with("filler", "traceparent", "00-"+traceA+"-"+parentID+"-00"),
		weirtest.Record[string]{Value: "x", Headers: weirtest.Output(first, withSpans).Raw()[0].Headers}))
	spans.WantTree(t, "read in\n  process open\n    order\n      write out\n        read in\n          process close")
}

func TestABatchedCallIsMadeUnderOneSpanThatTheOthersLinkTo(t *testing.T) {
	var spans tracetest.Recorder
	service, failures := weir.NewResource("service", func(context.Context, struct{}) (int, error) { return 0, nil }), 1
	weirtest.Run(t, func(p *weir.Pipeline) {
		weir.CallBatch("ask", weir.Read(p, in), service, func(_ int, ctx context.Context, texts []string) ([]string, error) {
			if weirtest.Takes(ctx, time.Second); failures > 0 {
				failures--
				return nil, weir.Retryable(errors.New("busy"))
			}
			return texts, nil
		}, weir.CallSettings{Batch: 2}).Discard()
	}, spans.Record(), weirtest.Real(service), weirtest.Input(in, "a", "b"))
	calls := spans.Spans("call ask")
	want(t, "the links", fmt.Sprint(calls[0].Links, calls[1].Links), fmt.Sprintf("[] [%s]", calls[0].SpanID))
	want(t, "the failures", calls[0].Attributes["weir.failures"], any(int64(1)))
	want(t, "both attempts are timed", calls[0].End.Sub(calls[0].Start) >= 2*time.Second, true)
}

func FuzzParseSpan(f *testing.F) {
	f.Add(weir.Span{TraceID: traceA, SpanID: parentID, Name: "order", Start: 1}.String())
	f.Fuzz(func(t *testing.T, text string) {
		if span, err := weir.ParseSpan(text); err == nil {
			if back, err := weir.ParseSpan(span.String()); back != span || err != nil {
				t.Errorf("%+v came back as %+v, %v", span, back, err)
			}
		}
	})
}
