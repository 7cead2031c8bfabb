// Package workload holds the jobs by which Weir's speed is judged, as pipelines that use the public
// API with default settings and durable state. Some have a floor too: the same work written by hand,
// with no checkpoints, which is what any engine adds to.
package workload

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
)

// A Kind says what a job does. The peers know the same names.
type Kind string

// The kinds of job.
const (
	Counting Kind = "count"
	// LargeCounting is Counting with more state than a peer can keep on its heap.
	LargeCounting Kind = "large-count"
	Windows       Kind = "windows"
	Lines         Kind = "lines"
	Q1            Kind = "q1"
	Q3            Kind = "q3"
	Q5            Kind = "q5"
	Q8            Kind = "q8"
	Q11           Kind = "q11"
	TopicLines    Kind = "topic-lines"
	TopicWindows  Kind = "topic-windows"
	Tests         Kind = "tests"
	Simulations   Kind = "simulations"
)

// OnTopics reports whether a job of this kind is one for [Job.Serve], and not for [Job.Prepare].
func (k Kind) OnTopics() bool { return k == TopicLines || k == TopicWindows }

// HasFloor reports whether a job of this kind has [Sides.Floor].
func (k Kind) HasFloor() bool { return k == Counting || k == Windows || k == Lines || k == Tests }

// A Job is one run of one workload.
type Job struct {
	Kind          Kind
	Records, Keys int
	Seed          uint64
	// Skewed gives one key half the records.
	Skewed bool
	// Repeats is how many tests or simulated runs there are, each of all the records.
	Repeats int

	// Dir is an empty folder for the run's state and output. Input is one that [Job.WriteRequests] has filled.
	Dir, Input string

	// ID names a job on topics: its consumer group, its input and its output.
	ID, Broker string
	Workers    int
}

// Sides are the ways to do a job. Each returns the digest of its output, unless it writes that to
// [Job.Output].
type Sides struct{ Weir, Floor func() (Digest, error) }

// Prepare does the part of a job that is not to be timed.
func (j Job) Prepare() (Sides, error) {
	switch j.Kind {
	case Counting, LargeCounting:
		return runningCount(j), nil
	case Windows:
		return windowedCount(j), nil
	case Lines:
		return jsonLines(j)
	case Q1, Q3, Q5, Q8, Q11:
		return query(j), nil
	case Tests:
		return tests(j), nil
	case Simulations:
		return simulations(j), nil
	}
	return Sides{}, fmt.Errorf("no job of kind %q runs to an end", j.Kind)
}

// Output is the folder of the files that a job writes, if it writes any.
func (j Job) Output() string { return filepath.Join(j.Dir, "output") }

// run runs a pipeline to its end, and returns what it gave to [sumUp].
func (j Job) run(build func(*weir.Pipeline), config app.Config) (Digest, error) {
	config.State = filepath.Join(j.Dir, "state")
	job, err := app.Start(context.Background(), "workload", build, config)
	if err != nil {
		return Digest{}, err
	}
	if err := job.Wait(); err != nil {
		return Digest{}, err
	}
	counts := job.Status().Total
	if len(counts.DeadLetters) > 0 {
		return Digest{}, fmt.Errorf("there were dead letters: %v", counts.DeadLetters)
	}
	return Digest{counts.Counters["check.count"], uint64(counts.Counters["check.sum"])}, nil
}

func cores() int { return runtime.GOMAXPROCS(0) }
