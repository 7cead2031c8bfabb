// Package otlp sends spans to a collector, beside the pipeline and never in its way.
package otlp

import (
	"context"
	"log/slog"
	"regexp"
	"strconv"
	"sync"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"

	"github.com/weirstream/weir/internal/propagate"
	"github.com/weirstream/weir/internal/span"
)

const (
	// mostQueued is a few epochs at their largest. What comes beyond it is dropped.
	mostQueued, mostQueuedBytes = 1 << 18, 128 << 20
	// These keep a request well under the 4 MiB that gRPC servers take.
	batchSpans, batchBytes = 2048, 2 << 20
	// Few spans wait this long for company.
	lingering = 200 * time.Millisecond
	// Closing waits so long for each request, and so long for all.
	lastRequestWait, closeWait = 2 * time.Second, 10 * time.Second
)

// An Exporter queues spans and uploads them. Any goroutine may use it.
type Exporter struct {
	tracer   *span.Tracer
	client   otlptrace.Client
	resource *resourcepb.Resource
	logger   *slog.Logger
	cancel   context.CancelFunc
	// wake says that there are spans, and uploaded that the collector has taken some.
	wake, uploaded chan struct{}
	closing, done  chan struct{}
	closeOnce      sync.Once

	mu           sync.Mutex
	queue        [][]span.Span
	queued, lost int
	queuedBytes  int
	warnedAt     time.Time
}

// Start takes the client over.
func Start(ctx context.Context, client otlptrace.Client, attributes map[string]string, sampler span.Sampler, logger *slog.Logger) (*Exporter, error) {
	if err := client.Start(ctx); err != nil {
		return nil, err
	}
	e := &Exporter{
		client: client, resource: resourceOf(attributes), logger: logger,
		wake: make(chan struct{}, 1), uploaded: make(chan struct{}, 1), closing: make(chan struct{}), done: make(chan struct{}),
	}
	e.tracer = propagate.NewTracer(sampler, func() int64 { return time.Now().UnixNano() }, e.enqueue)
	ctx, e.cancel = context.WithCancel(context.WithoutCancel(ctx))
	go e.run(ctx)
	return e, nil
}

// Tracer returns what a run traces with, which is nil for a nil exporter.
func (e *Exporter) Tracer() *span.Tracer {
	if e == nil {
		return nil
	}
	return e.tracer
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (e *Exporter) enqueue(spans []span.Span) {
	size := 0
	for i := range spans {
		size += sizeOf(&spans[i])
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.queued >= mostQueued || e.queuedBytes >= mostQueuedBytes {
		e.lose(len(spans), "the collector does not keep up: sample less, with OTEL_TRACES_SAMPLER")
		return
	}
	e.queue, e.queued, e.queuedBytes = append(e.queue, spans), e.queued+len(spans), e.queuedBytes+size
	signal(e.wake)
}

// sizeOf is roughly what a span takes, in memory or in a request.
func sizeOf(s *span.Span) int {
	const spanBytes, partBytes = 200, 32
	size := spanBytes + partBytes*(len(s.Attrs)+len(s.Links)) + len(s.Name) + len(s.Error) + len(s.Flow) + len(s.Baggage) + len(s.State)
	for _, attr := range s.Attrs {
		text, _ := attr.Value.(string)
		size += len(attr.Key) + len(text)
	}
	return size
}

// lose is called under the lock.
func (e *Exporter) lose(spans int, why string) {
	if e.lost += spans; time.Since(e.warnedAt) >= time.Minute {
		e.logger.Warn("spans are being dropped, and the pipeline goes on", "why", why, "dropped", e.lost)
		e.warnedAt = time.Now()
	}
}

// take fills a batch from the queue.
func (e *Exporter) take(batch []span.Span) []span.Span {
	e.mu.Lock()
	defer e.mu.Unlock()
	for size := 0; len(e.queue) > 0 && len(batch) < batchSpans && size < batchBytes; {
		n := 0
		for ; n < min(len(e.queue[0]), batchSpans-len(batch)) && size < batchBytes; n++ {
			each := sizeOf(&e.queue[0][n])
			size, e.queuedBytes = size+each, e.queuedBytes-each
		}
		batch, e.queued = append(batch, e.queue[0][:n]...), e.queued-n
		if e.queue[0] = e.queue[0][n:]; len(e.queue[0]) == 0 {
			e.queue[0], e.queue = nil, e.queue[1:]
		}
	}
	return batch
}

func (e *Exporter) run(ctx context.Context) {
	defer close(e.done)
	var batch []span.Span
	for isLast := false; !isLast; {
		select {
		case <-e.wake:
		case <-e.closing:
		}
		select {
		case <-time.After(lingering):
		case <-e.closing:
			isLast = true
		}
		for batch = e.take(batch[:0]); len(batch) > 0; batch = e.take(batch[:0]) {
			err := e.client.UploadTraces(ctx, encode(e.resource, batch))
			lost, isTaken := outcomeOf(err, len(batch))
			if lost > 0 {
				e.mu.Lock()
				e.lose(lost, err.Error())
				e.mu.Unlock()
			}
			if !isTaken {
				signal(e.wake) // the rest must not wait for new spans, which may never come
				break
			}
			signal(e.uploaded)
		}
	}
}

// partialSuccess matches the error that the clients make of that answer. Its type is not exported.
var partialSuccess = regexp.MustCompile(`(?s)OTLP partial success: .* \((\d+) spans rejected\)`)

// outcomeOf says how many of a request's spans are lost, and whether the collector took the request.
func outcomeOf(err error, spans int) (lost int, isTaken bool) {
	if err == nil {
		return 0, true
	}
	match := partialSuccess.FindStringSubmatch(err.Error())
	if match == nil {
		return spans, false
	}
	rejected, _ := strconv.Atoi(match[1]) // one that is too large is the largest
	return min(rejected, spans), true
}

// Close sends what is queued, for as long as the collector answers promptly.
func (e *Exporter) Close() {
	e.closeOnce.Do(func() {
		close(e.closing)
		deadline := time.After(closeWait)
		for isWaiting := true; isWaiting; {
			isWaiting = false
			select {
			case <-e.uploaded:
				isWaiting = true
			case <-e.done:
			case <-deadline:
			case <-time.After(lastRequestWait):
			}
		}
		e.cancel()
		<-e.done
		ctx, cancel := context.WithTimeout(context.Background(), lastRequestWait)
		defer cancel()
		_ = e.client.Stop(ctx) // it has nothing left to send
		e.mu.Lock()
		defer e.mu.Unlock()
		if lost := e.lost + e.queued; lost > 0 {
			e.logger.Warn("some spans never reached the collector", "dropped", lost)
		}
	})
}
