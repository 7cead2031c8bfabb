package topics

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/weirstream/weir/bench/workload"
	"github.com/weirstream/weir/internal/kafka/kafkatest"
)

const warmUp = 500

func noCPU() (float64, error) { return 0, nil }

// serve starts a job's workers and warms them up.
func serve(t *testing.T, job workload.Job) (context.Context, *Pair) {
	t.Helper()
	t.Parallel()
	job.ID, job.Broker, job.Dir = "job", kafkatest.Fake(t).Brokers[0], t.TempDir()
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(stop)
	pair, err := Create(ctx, job, 2)
	if err != nil {
		t.Fatal(err)
	}
	served := make(chan error, 1)
	go func() {
		defer stop()
		served <- job.Serve(ctx)
	}()
	t.Cleanup(func() {
		if err := <-served; err != nil {
			t.Error(err)
		}
		if err := pair.Delete(context.Background()); err != nil {
			t.Error(err)
		}
	})
	if err := pair.WarmUp(ctx, job.Workers, warmUp); err != nil {
		t.Fatal(err)
	}
	return ctx, pair
}

// countsAfterWarmUp is the naive form of a job on requests.
func countsAfterWarmUp(job workload.Job) (want workload.Digest) {
	events, counts := job.Events(), map[string]int{}
	for i := range warmUp + job.Records {
		if request := events.RequestAt(i); request.Status == 200 {
			if counts[request.User]++; i >= warmUp {
				want.AddBytes(fmt.Appendf(nil, `{"key":%q,"count":%d}`, request.User, counts[request.User]))
			}
		}
	}
	return want
}

func TestLinesOnTwoWorkers(t *testing.T) {
	job := workload.Job{Kind: workload.TopicLines, Records: 3000, Keys: 100, Seed: 1, Workers: 2}
	ctx, pair := serve(t, job)
	// On a busy machine the clock may be stopped early, which is no matter here.
	got, _, err := pair.burst(ctx, job.Records, noCPU)
	if want := countsAfterWarmUp(job); err != nil || got.Output != want {
		t.Errorf("got %v and error %v; want %v", got.Output, err, want)
	}
}

func TestWindows(t *testing.T) {
	job := workload.Job{Kind: workload.TopicWindows, Records: 3000, Keys: 1000, Seed: 2, Workers: 1}
	ctx, pair := serve(t, job)
	pair.nextEvent = 10*eventsPerWindow - job.Records/2 // so that the records are in two windows
	counts := map[workload.Event]int{}
	for i := range job.Records {
		event := pair.events.At(pair.nextEvent + i)
		counts[workload.Event{Key: event.Key, Micros: event.Micros / 10e6 * 10e6}]++
	}
	var want workload.Digest
	for window, count := range counts {
		want.AddBytes(fmt.Appendf(nil, `{"key":%q,"start":%d,"count":%d}`, window.Key, window.Micros, count))
	}
	if got, _, err := pair.burst(ctx, job.Records, noCPU); err != nil || got.Output != want {
		t.Errorf("got %v and error %v; want %v", got.Output, err, want)
	}
}

func TestLatency(t *testing.T) {
	job := workload.Job{Kind: workload.TopicLines, Records: 300, Keys: 50, Seed: 3, Workers: 1}
	ctx, pair := serve(t, job)
	got, err := pair.Latency(ctx, job.Records, 1000, noCPU)
	if want := countsAfterWarmUp(job); err != nil || got.Output != want {
		t.Errorf("got %v and error %v; want %v", got.Output, err, want)
	}
	if got.Took < 290*time.Millisecond || got.P99 <= 0 || got.P99 > got.Took {
		t.Errorf("0.3 s of records took %v, with a p99 of %v", got.Took, got.P99)
	}
}
