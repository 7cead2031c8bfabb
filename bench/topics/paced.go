package topics

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Latency sends so many requests at a steady rate, and times each from when it was due until its
// result is visible. So a sender that is held up makes the figure worse, not better.
func (p *Pair) Latency(ctx context.Context, records, perSecond int, cpu CPUMeter) (result Result, _ error) {
	first := p.nextEvent
	p.nextEvent += records
	dueAfter := func(i int) time.Duration { return time.Duration(i) * time.Second / time.Duration(perSecond) }

	// A user's n-th result answers their n-th request.
	unanswered, want := map[string][]time.Duration{}, 0
	for i := range records {
		if request := p.events.RequestAt(first + i); request.Succeeded() {
			unanswered[request.User] = append(unanswered[request.User], dueAfter(i))
			want++
		}
	}
	cpuBefore, err := cpu()
	if err != nil {
		return result, err
	}

	ctx, fail := context.WithCancelCause(ctx)
	var sender sync.WaitGroup
	defer sender.Wait()
	defer fail(nil)
	failOn := func(_ *kgo.Record, err error) {
		if err != nil {
			fail(err)
		}
	}
	start := time.Now()
	sender.Go(func() {
		for i := 0; i < records && ctx.Err() == nil; i++ {
			if wait := dueAfter(i) - time.Since(start); wait > 0 {
				// A request to the broker for each record would take the cores from the engine.
				time.Sleep(max(wait, 2*time.Millisecond))
			}
			record, err := p.inputAt(first + i)
			if failOn(record, err); err == nil {
				p.client.Produce(context.WithoutCancel(ctx), record, failOn)
			}
		}
	})

	var latencies []time.Duration
	result.Output, err = p.readOutput(ctx, want, make(offsets, p.partitions), func(r *kgo.Record, arrived time.Time) {
		if due := unanswered[string(r.Key)]; len(due) > 0 {
			latencies, unanswered[string(r.Key)] = append(latencies, arrived.Sub(start)-due[0]), due[1:]
		}
	})
	if err != nil {
		return result, err
	}
	if want == 0 || len(latencies) != want {
		return result, errors.New("the results do not answer the requests")
	}
	slices.Sort(latencies)
	result.Took, result.P99 = time.Since(start), latencies[len(latencies)*99/100]
	result.CPUSeconds, err = cpu()
	result.CPUSeconds -= cpuBefore
	return result, err
}
