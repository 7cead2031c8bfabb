package operators

import (
	"context"
	"fmt"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/bench/workload"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/spec"
)

type (
	event       = workload.Event
	keyedEvents = weir.KeyedStream[string, event]
)

// Events are this far apart in event time.
const step = 10 * time.Microsecond

func keyOf(e event) string     { return e.Key }
func timeOf(e event) time.Time { return time.UnixMicro(e.Micros) }

// numberOf counts up with the events.
func numberOf(e event) int64 { return e.Micros / step.Microseconds() }

// A job is a pipeline that is being wired, and the generated sources that it reads.
type job struct {
	*weir.Pipeline
	sources map[string]connect.Source
}

func (j job) read(name string, events *workload.Events, timing ...weir.Timing[event]) weir.Stream[event] {
	j.sources[name] = events
	return weir.Read(j.Pipeline, weir.NewSource[event](name, events), timing...)
}

type counter[T any] struct{}

func (counter[T]) ProcessBatch(b *weir.Batch[weir.NoKey, T, weir.None]) error {
	b.Count("outputs", int64(b.Len()))
	return nil
}

// count ends a pipeline, at next to no cost.
func count[T any](out weir.Records[T]) {
	weir.ProcessBatch("end", weir.Map(out, func(T) struct{} { return struct{}{} }), func() counter[struct{}] { return counter[struct{}]{} })
}

// run runs a pipeline to its end with its state in dir, and returns how many records it read and gave.
func run(dir string, runtime spec.Runtime, wire func(job)) (read, outputs int64, err error) {
	sources := map[string]connect.Source{}
	build := func(p *weir.Pipeline) { wire(job{p, sources}) }
	started, err := app.Start(context.Background(), "operators", build, app.Config{State: dir, Sources: sources, Spec: &spec.Spec{Runtime: runtime}})
	if err != nil {
		return 0, 0, err
	}
	if err := started.Wait(); err != nil {
		return 0, 0, err
	}
	counts := started.Status().Total
	if len(counts.DeadLetters) > 0 {
		return 0, 0, fmt.Errorf("there were dead letters: %v", counts.DeadLetters)
	}
	return counts.Read.Sum(), counts.Counters["end.outputs"], nil
}
