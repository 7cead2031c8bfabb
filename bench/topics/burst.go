package topics

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstream/weir/bench/workload"
)

// Throughput times the job's records, from when they all become visible at once until the last result does.
func (p *Pair) Throughput(ctx context.Context, cpu CPUMeter) (Result, error) {
	result, wasWhole, err := p.burst(ctx, p.job.Records, cpu)
	if err == nil && !wasWhole {
		err = errors.New("results were still to come when the clock was stopped: the engine has aborted transactions, or stalled")
	}
	return result, err
}

// burst writes records in one transaction, so that the engine sees none while they are being loaded.
// It reads the results only afterwards, which leaves the cores to the engine and the broker.
// wasWhole says that all the results were there at the time that it gives.
func (p *Pair) burst(ctx context.Context, records int, cpu CPUMeter) (result Result, wasWhole bool, err error) {
	first := p.nextEvent
	p.nextEvent += records
	want := p.countResults(first, p.nextEvent)
	inputEnds, err := p.load(ctx, first, p.nextEvent)
	if err != nil {
		return result, false, fmt.Errorf("loading %s: %w", p.job.InputTopic(), err)
	}
	cpuBefore, err := cpu()
	if err != nil {
		return result, false, err
	}
	start := time.Now()
	if err := p.loader.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return result, false, err
	}

	ctx, fail := context.WithCancelCause(ctx)
	var closing sync.WaitGroup
	defer closing.Wait()
	defer fail(nil)
	if p.job.Kind == workload.TopicWindows {
		// The gap outlasts any grace that an engine needs.
		p.nextEvent += p.job.Records + 2*eventsPerWindow
		closer := p.events.At(p.nextEvent)
		closing.Go(func() { fail(p.closeWindows(ctx, inputEnds, closer.Micros)) })
	}

	// Transaction markers take offsets too, so the count can be met a little early.
	const quiet = 500 * time.Millisecond
	var ends offsets
	err = poll(ctx, fmt.Sprintf("%d results in %s", want, p.job.OutputTopic()), pollEvery, func() (bool, error) {
		now, err := p.visibleOutput(ctx)
		if err != nil || now.sum() < p.read.sum()+int64(want) {
			return false, err
		}
		if now.sum() > ends.sum() {
			ends, result.Took = now, time.Since(start)
			result.CPUSeconds, err = cpu()
			result.CPUSeconds -= cpuBefore
		}
		return time.Since(start) > result.Took+quiet, err
	})
	if err != nil {
		return result, false, err
	}
	wasWhole = true
	result.Output, err = p.readOutput(ctx, want, ends, func(r *kgo.Record, _ time.Time) {
		wasWhole = wasWhole && r.Offset < ends[r.Partition]
	})
	return result, wasWhole, err
}

var eventsPerWindow = int(workload.WindowSize / workload.Job{Records: 1}.Span())

// countResults returns how many results the events from one index up to another should give.
func (p *Pair) countResults(first, end int) (results int) {
	lastWindow := map[string]int{}
	for i := first; i < end; i++ {
		if p.job.Kind == workload.TopicLines {
			if p.events.RequestAt(i).Succeeded() {
				results++
			}
		} else if key, window := p.events.At(i).Key, 1+i/eventsPerWindow; lastWindow[key] != window {
			lastWindow[key] = window
			results++
		}
	}
	return results
}

func (p *Pair) inputAt(i int) (*kgo.Record, error) {
	var value any = p.events.At(i)
	if p.job.Kind == workload.TopicLines {
		value = p.events.RequestAt(i)
	}
	data, err := json.Marshal(value)
	return &kgo.Record{Partition: int32(i % p.partitions), Value: data}, err
}

// load writes events in a transaction that it leaves open, and returns where they end.
func (p *Pair) load(ctx context.Context, first, end int) (offsets, error) {
	if err := p.loader.BeginTransaction(); err != nil {
		return nil, err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	ends := make(offsets, p.partitions)
	written := func(r *kgo.Record, err error) { // never called concurrently
		if err != nil {
			fail(err)
		} else {
			ends[r.Partition] = r.Offset + 1
		}
	}
	var writers sync.WaitGroup
	for writer := range p.partitions {
		writers.Go(func() {
			for i := first + writer; i < end && ctx.Err() == nil; i += p.partitions {
				if record, err := p.inputAt(i); err != nil {
					fail(err)
				} else {
					p.loader.Produce(ctx, record, written)
				}
			}
		})
	}
	writers.Wait()
	return ends, errors.Join(p.loader.Flush(ctx), context.Cause(ctx))
}

// A closer is an event that is there only to move time. Its results are passed over.
const closerPrefix = "#"

func isCloser(key []byte) bool { return bytes.HasPrefix(key, []byte(closerPrefix)) }

// closeWindows sends closers until the context ends. It first waits for the engine to commit all its
// input: in Kafka Streams, a closer from one partition would make the rest of the others late.
func (p *Pair) closeWindows(ctx context.Context, inputEnds offsets, micros int64) error {
	err := poll(ctx, "the input to be committed", pollEvery, func() (bool, error) {
		fetched, err := p.admin.FetchOffsets(ctx, p.job.ID)
		committed := make(offsets, p.partitions)
		for partition, offset := range fetched[p.job.InputTopic()] {
			committed[partition] = offset.At
		}
		return committed.reach(inputEnds), err
	})
	if err != nil {
		return err
	}
	// Kafka Streams looks for closed windows only when a record comes, and not at each one.
	return poll(ctx, "windows to close", 5*pollEvery, func() (bool, error) {
		// So many keys reach every partition past the shuffle.
		closers := make([]*kgo.Record, 16*p.partitions)
		for i := range closers {
			data, err := json.Marshal(workload.Event{Key: fmt.Sprint(closerPrefix, i), Micros: micros})
			if err != nil {
				return false, err
			}
			closers[i] = &kgo.Record{Partition: int32(i % p.partitions), Value: data}
		}
		return false, p.client.ProduceSync(context.WithoutCancel(ctx), closers...).FirstErr()
	})
}
