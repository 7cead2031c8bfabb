package clustertest_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weirstream/weir/internal/clustertest"
	"github.com/weirstream/weir/internal/kafka/kafkatest"
	"github.com/weirstream/weir/weirtest"
	"github.com/weirstream/weir/weirtest/e2e"
)

const benchmarkPartitions = 6

// startMeasured starts workers with no settings, on a broker that has Kafka's own timings.
func startMeasured(b *testing.B, workers int) *e2e.Cluster {
	broker := kafkatest.Private(b, "transaction.abort.timed.out.transaction.cleanup.interval.ms=10000", "group.initial.rebalance.delay.ms=3000")
	c := e2e.Start(b, clustertest.Pipelines["counting"], running("counting",
		e2e.Brokers(broker.Brokers...), e2e.Workers(workers), weirtest.Partitions(clustertest.Events, benchmarkPartitions))...)
	c.Wait(e2e.Running)
	return c
}

// probe returns once new events have passed through every task: there are so many that none is left out.
func probe(c *e2e.Cluster) {
	events, _ := clustertest.Load(300, 300, benchmarkPartitions)
	e2e.SendRecords(c, clustertest.Events, events...)
	e2e.WaitForOutput(c, clustertest.Counts, len(events))
}

// BenchmarkFailover measures from a signal to one of three workers, under load, until all tasks give
// output again. Run it with -benchtime 10x, say.
func BenchmarkFailover(b *testing.B) {
	for _, way := range []struct {
		name string
		end  func(*e2e.Worker)
	}{{"kill", (*e2e.Worker).Kill}, {"stop", (*e2e.Worker).Stop}} {
		b.Run(way.name, func(b *testing.B) {
			c := startMeasured(b, 3)
			keepSending(b, c, 5000, func(i int) string { return fmt.Sprintf(`{"user":"load-%d","quiet":true}`, i%10_000) })
			var times []time.Duration
			for b.Loop() {
				probe(c)
				w, signalled := c.Workers()[len(times)%3], time.Now()
				way.end(w)
				probe(c)
				times = append(times, time.Since(signalled))
				w.Start()
				c.Wait(e2e.Running)
			}
			slices.Sort(times)
			b.ReportMetric(0, "ns/op") // which would count the restarts too
			b.ReportMetric(times[len(times)/2].Seconds(), "s-median")
			b.ReportMetric(times[len(times)-1].Seconds(), "s-worst")
		})
	}
}

// BenchmarkRestore measures how fast one worker rebuilds its state on an empty disk. The time runs from
// when it is given its tasks until they all give output.
func BenchmarkRestore(b *testing.B) {
	const entries = 2_000_000
	c := startMeasured(b, 1)
	for partition := range benchmarkPartitions {
		var events []clustertest.Event
		for i := partition; i < entries; i += benchmarkPartitions {
			events = append(events, clustertest.Event{User: fmt.Sprint("stored-", i), IsQuiet: true})
		}
		e2e.SendTo(c, clustertest.Events, partition, events...)
	}
	c.Wait(e2e.CaughtUp)
	w := c.Workers()[0]
	for b.Loop() {
		b.StopTimer()
		w.Stop()
		w.Wipe()
		w.Start()
		c.Wait(e2e.Running)
		b.StartTimer()
		probe(c)
	}
	b.ReportMetric(float64(entries*b.N)/b.Elapsed().Seconds(), "entries/s")
}
