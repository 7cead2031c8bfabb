package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/internal/testkit"
	"github.com/weirstream/weir/weirtest"
)

// A Cluster is a pipeline's workers and topics, for one test.
type Cluster struct {
	t        testing.TB
	settings testkit.Settings
	// runner has no engine. It encodes what is sent to the topics, and checks what is read from them.
	runner *weirtest.Runner
	topics *topics
	files  *files
	// programs has the path of each main package that has been built.
	programs map[string]string

	workers  []*Worker
	schedule *schedule
	// hasEnded says that the workers run with --until end.
	hasEnded bool
}

const (
	defaultWorkers = 2
	defaultTimeout = 2 * time.Minute
)

// Start starts workers that follow their sources, as with --until stopped, and does not wait for them.
// They are stopped when the test ends.
func Start(t testing.TB, build func(*weir.Pipeline), options ...Option) *Cluster {
	t.Helper()
	c := prepare(t, build, options)
	c.startWorkers()
	return c
}

// Run runs a pipeline on the records given by [weirtest.Input], as with --until end, and returns when it
// is [Complete]. If the spec has an endless visitor, it returns when the pipeline is [CaughtUp].
func Run(t testing.TB, build func(*weir.Pipeline), options ...Option) *Cluster {
	t.Helper()
	c := prepare(t, build, options)
	c.hasEnded = true
	c.startWorkers()
	c.waitForEnd()
	return c
}

func prepare(t testing.TB, build func(*weir.Pipeline), options []Option) *Cluster {
	t.Helper()
	settings, err := withOptions(testkit.Settings{Timeout: defaultTimeout, Cluster: &testkit.Cluster{Program: "."}}, options)
	if err != nil {
		t.Fatalf("%v", err)
	}
	// Cleanups run in reverse: the workers stop, the runner looks for dead letters, and the logs are shown.
	c := &Cluster{t: t, settings: settings, files: newFiles(t), programs: map[string]string{}}
	c.topics = newTopics(t, &c.settings)
	c.runner = weirtest.Start(t, build, append(slices.Clip(options), func(s *testkit.Settings) { s.Remote = c.topics })...)
	c.schedule = newSchedule(c)
	t.Cleanup(c.tearDown)
	return c
}

func (c *Cluster) startWorkers() {
	c.t.Helper()
	n := defaultWorkers
	if given := c.settings.Cluster.Workers; given != nil {
		n = *given
	}
	for range n {
		c.AddWorker()
	}
}

// Workers returns the workers, whether they are running or not.
func (c *Cluster) Workers() []*Worker { return slices.Clone(c.workers) }

// AddWorker starts one more worker, on an empty disk. It takes the options that [Worker.Start] does.
func (c *Cluster) AddWorker(options ...Option) *Worker {
	c.t.Helper()
	w := &Worker{cluster: c, name: fmt.Sprint("worker-", len(c.workers)+1), settings: c.settings}
	c.workers = append(c.workers, w)
	w.Start(options...)
	return w
}

// Brokers returns the brokers' addresses, for a client of the test's own.
func (c *Cluster) Brokers() []string { return slices.Clone(c.topics.kafka.Brokers) }

// ID returns the pipeline's ID in this test, which names its group and its own topics.
func (c *Cluster) ID() string { return c.topics.names.Group }

// Topic returns the name of the topic of a source or a sink.
func (c *Cluster) Topic(of weirtest.Endpoint) string {
	c.t.Helper()
	id := testkit.IDOf(of)
	topic, ok := c.topics.byEndpoint[id]
	if !ok {
		c.t.Fatalf("the pipeline has no %s %q", id.Kind, id.Name)
	}
	return topic
}

// End ends every source at what it has been sent, which closes all windows and fires all timers.
// It starts the running workers again with --until end, and waits as [Run] does.
func (c *Cluster) End() {
	c.t.Helper()
	if !c.hasEnded {
		running := slices.DeleteFunc(c.Workers(), func(w *Worker) bool { return w.process == nil })
		c.stop(running...)
		c.waitForEmptyGroup()
		c.hasEnded = true
		for _, w := range running {
			w.Start()
		}
	}
	c.waitForEnd()
}

func (c *Cluster) waitForEnd() {
	c.t.Helper()
	for _, step := range c.topics.pipeline.Spec.Steps {
		if step.Visitor.Endless {
			c.Wait(CaughtUp)
			return
		}
	}
	c.Wait(Complete)
}

// CompleteVisitor tells the endless key visitor of a step to make its last pass once the input has
// ended. It does not wait for that: use Wait([Complete]).
func (c *Cluster) CompleteVisitor(step string) {
	c.t.Helper()
	c.Wait(Running) // the command needs the pipeline's own topics
	if err := c.call(&c.settings, append([]string{"complete", step}, c.specArguments(&c.settings)...)); err != nil {
		c.t.Fatalf("%v", err)
	}
}

// Validate checks a program against the running pipeline, as validate --brokers does before an
// upgrade. It takes the options that [Worker.Start] does, and its error holds what the command said.
func (c *Cluster) Validate(options ...Option) error {
	c.t.Helper()
	settings := c.changed(c.settings, options)
	return c.call(&settings, slices.Concat([]string{"validate"}, c.specArguments(&settings), c.topics.bindings()))
}

// changed returns a worker's settings with more options.
func (c *Cluster) changed(settings testkit.Settings, options []Option) testkit.Settings {
	c.t.Helper()
	settings, err := withOptions(settings, options)
	if err != nil {
		c.t.Fatalf("%v", err)
	}
	if len(settings.Inputs) != len(c.settings.Inputs) {
		c.t.Fatalf("weirtest.Input is for the start of a test: use e2e.Send")
	}
	return settings
}

func (c *Cluster) tearDown() {
	c.t.Helper()
	defer func() { // whatever else happens
		for _, w := range c.workers {
			w.discard()
		}
	}()
	if !c.t.Failed() && !c.t.Skipped() {
		c.schedule.checkThatItStruck()
	}
	if *pauseFlag && c.pause() || c.t.Failed() {
		return
	}
	c.stop(c.workers...)
}
