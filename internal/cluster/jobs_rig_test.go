package cluster_test

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/kafka/kafkatest"
	"github.com/weirstream/weir/spec"
)

// A deployment is a pipeline whose workers are jobs, on brokers that speak Kafka's protocol.
type deployment struct {
	*kafkatest.Cluster
	t     *testing.T
	names cluster.Names
	// in and out are topics.
	in, out  string
	build    build
	settings []string
	skip     []string
}

func deploy(t *testing.T, partitions int, build build, settings ...string) *deployment {
	t.Parallel()
	return deployOn(t, kafkatest.Start(t), partitions, build, settings...)
}

func deployOn(t *testing.T, c *kafkatest.Cluster, partitions int, build build, settings ...string) *deployment {
	d := &deployment{Cluster: c, t: t, names: cluster.NamesOf(c.Name("id")), in: c.Topic("in", partitions), out: c.Topic("out", 1), build: build}
	d.settings = slices.Concat([]string{"runtime.tasks=3", "runtime.epoch=10ms", "runtime.idle_epoch=10ms"}, settings)
	return d
}

func (d *deployment) config(until app.Until) app.Config {
	// The timeouts are long, so that a busy machine is no fault.
	s := &spec.Spec{ID: d.names.Group, Kafka: spec.Kafka{Brokers: d.Brokers, ConnectTimeout: time.Minute, TransactionTimeout: time.Minute}}
	set(d.t, s, "sources.in.from=kafka:"+d.in, "sinks.out.to=kafka:"+d.out)
	return app.Config{Spec: set(d.t, s, d.settings...), Until: until, Skip: d.skip}
}

func (d *deployment) start(until app.Until) *app.Job {
	d.t.Helper()
	job, err := app.Start(d.t.Context(), "test", d.build, d.config(until))
	must(d.t, err)
	d.t.Cleanup(func() { _ = job.Stop() })
	return job
}

// run runs some workers until they are done.
func (d *deployment) run(workers int, until app.Until) {
	d.t.Helper()
	jobs := make([]*app.Job, workers)
	for i := range jobs {
		jobs[i] = d.start(until)
	}
	for _, job := range jobs {
		must(d.t, d.wait(job))
	}
}

// patience is only so that a broken test ends.
const patience = 3 * time.Minute

func (d *deployment) wait(job *app.Job) error {
	d.t.Helper()
	select {
	case <-job.Done():
	case <-time.After(patience):
		d.t.Fatalf("the worker does not end: %+v", job.Status())
	}
	return job.Wait()
}

func (d *deployment) eventually(what string, holds func() bool) {
	d.t.Helper()
	for limit := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(limit) {
			d.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (d *deployment) output() []string { return kafkatest.Values(d.Read(d.out)) }

func (d *deployment) awaitOutput(want ...string) {
	d.t.Helper()
	d.eventually("there is output", func() bool { return d.Ends(d.out)[0] > 0 && len(d.output()) >= len(want) })
	wantAnyOrder(d.t, d.output(), want...)
}

func (d *deployment) letters(topic string) (letters []deadletter.Letter) {
	for _, record := range d.Read(topic) {
		letters = append(letters, deadletter.Letter{})
		must(d.t, json.Unmarshal(record.Value, &letters[len(letters)-1]))
	}
	return letters
}
