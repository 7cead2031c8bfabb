package otlp

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/weirstream/weir/internal/span"
)

// A collector refuses its first requests, and those that a gRPC server would find too large.
type collector struct {
	otlptrace.Client
	refusals, taken int
}

func (*collector) Start(context.Context) error { return nil }
func (*collector) Stop(context.Context) error  { return nil }

func (c *collector) UploadTraces(_ context.Context, request []*tracepb.ResourceSpans) error {
	if c.refusals--; c.refusals >= 0 || proto.Size(request[0]) > 4<<20 {
		return errors.New("refused")
	}
	c.taken += len(request[0].GetScopeSpans()[0].GetSpans())
	return nil
}

func start(t *testing.T, c *collector) *Exporter {
	e, err := Start(t.Context(), c, nil, span.Sampler{}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return e
}

// taken returns how many spans reach a collector while the exporter is open.
func taken(t *testing.T, c *collector, epochs ...[]span.Span) (n int) {
	synctest.Test(t, func(t *testing.T) {
		e := start(t, c)
		defer e.Close()
		synctest.Wait()
		for _, spans := range epochs {
			e.Tracer().Export(spans)
		}
		time.Sleep(time.Minute)
		synctest.Wait()
		n = c.taken
	})
	return n
}

func TestSpansBehindARequestThatFailedAreSentThoughNoMoreCome(t *testing.T) {
	if n := taken(t, &collector{refusals: 1}, make([]span.Span, batchSpans+1)); n != 1 {
		t.Errorf("%d spans were taken, want 1", n)
	}
}

func TestLargeSpansGoInSmallerRequests(t *testing.T) {
	large := span.Span{Attrs: slices.Repeat([]span.Attr{{Key: "note", Value: strings.Repeat("x", 1000)}}, 3)}
	if n := taken(t, &collector{}, slices.Repeat([]span.Span{large}, batchSpans)); n != batchSpans {
		t.Errorf("%d spans were taken, want %d", n, batchSpans)
	}
}

func TestTheQueueIsBoundedInBytes(t *testing.T) {
	large := []span.Span{{Context: span.Context{Baggage: strings.Repeat("x", 1<<20)}}}
	if n := taken(t, &collector{}, slices.Repeat([][]span.Span{large}, 1000)...); n == 0 || n > 128 {
		t.Errorf("%d spans of 1 MiB were queued", n)
	}
}

func TestCloseSendsWhatIsQueued(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &collector{}
		e := start(t, c)
		e.Tracer().Export(make([]span.Span, 3*batchSpans))
		if e.Close(); c.taken != 3*batchSpans {
			t.Errorf("%d spans were taken, want %d", c.taken, 3*batchSpans)
		}
	})
}
