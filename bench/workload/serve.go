package workload

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
)

// InputTopic is what a job on topics reads.
func (j Job) InputTopic() string { return j.ID + "-input" }

// OutputTopic is what a job on topics writes.
func (j Job) OutputTopic() string { return j.ID + "-output" }

// Serve is workloads F and G. It runs the job's workers until the context ends or one of them fails.
// They share nothing but the process, so what one shuffles to another goes through the broker.
func (j Job) Serve(ctx context.Context) error {
	ctx, stopAll := context.WithCancel(ctx)
	defer stopAll()
	errs := make([]error, j.Workers)
	var workers sync.WaitGroup
	for worker := range errs {
		workers.Go(func() {
			defer stopAll()
			errs[worker] = j.work(ctx, worker)
		})
	}
	workers.Wait()
	return errors.Join(errs...)
}

func (j Job) work(ctx context.Context, worker int) error {
	build := countSuccesses
	if j.Kind == TopicWindows {
		build = func(p *weir.Pipeline) {
			sink := weir.NewSink("output", codec.JSON[WindowCount]()).WithKey(func(c WindowCount) string { return c.Key })
			countInWindows(p, eventSource).To(sink)
		}
	}
	settings := bindings("kafka:"+j.InputTopic(), "kafka:"+j.OutputTopic())
	settings.Kafka.Brokers = []string{j.Broker}
	job, err := app.Start(context.WithoutCancel(ctx), j.ID, build, app.Config{
		Spec: settings, State: filepath.Join(j.Dir, fmt.Sprint("state-", worker)), Until: app.UntilStopped,
	})
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
	case <-job.Done():
	}
	return job.Stop()
}
