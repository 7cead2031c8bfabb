package e2e

import (
	"fmt"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/weirtest"
)

// Send writes values, in order, to partition 0 of a source's topic. Unlike [weirtest.Send], it does
// not wait for the pipeline to process them.
func Send[T any](c *Cluster, to *weir.Source[T], values ...T) {
	c.t.Helper()
	SendTo(c, to, 0, values...)
}

// SendTo is [Send] for any partition.
func SendTo[T any](c *Cluster, to *weir.Source[T], partition int, values ...T) {
	c.t.Helper()
	weirtest.SendTo(c.open(to.Name()), to, partition, values...)
}

// SendRecords sends records with keys, times and headers, and tombstones, to any partitions at once.
// Kafka keeps times to the millisecond, and gives a record with none the time of sending.
func SendRecords[T any](c *Cluster, to *weir.Source[T], records ...weirtest.Record[T]) {
	c.t.Helper()
	weirtest.SendRecords(c.open(to.Name()), to, records...)
}

// SendBytes sends records that are already encoded, or not properly, to partition 0.
func SendBytes[T any](c *Cluster, to *weir.Source[T], records ...[]byte) {
	c.t.Helper()
	weirtest.SendBytes(c.open(to.Name()), to, records...)
}

// open returns the runner, for a source that still takes records.
func (c *Cluster) open(source string) *weirtest.Runner {
	c.t.Helper()
	if c.hasEnded || c.topics.pipeline.Spec.Sources[source].Finite {
		c.t.Fatalf("source %q has ended, and takes no more: give its records with weirtest.Input", source)
	}
	return c.runner
}

// Output waits until the pipeline is [CaughtUp], and takes what has been committed to a sink since it
// was last taken. The records of one partition are in order. A tombstone has the zero value.
func Output[T any](c *Cluster, of *weir.Sink[T]) weirtest.Records[T] {
	c.t.Helper()
	c.Wait(CaughtUp)
	return weirtest.Output(c.runner, of)
}

// WaitForOutput is [Output] for records that the clock brings on, as from a timer or a visitor.
// It waits until there are at least n to take.
func WaitForOutput[T any](c *Cluster, of *weir.Sink[T], n int) weirtest.Records[T] {
	c.t.Helper()
	c.Topic(of)
	c.waitUntil(func(p *progress) string {
		if got := c.topics.fetch(of.Name()); got < n {
			lack := fmt.Sprintf("sink %q has %d of the %d records that the test waits for", of.Name(), got, n)
			if p.isComplete() {
				c.t.Fatalf("%s, and the pipeline is complete", lack)
			}
			return lack
		}
		return ""
	})
	return weirtest.Output(c.runner, of)
}

// DeadLetters waits until the pipeline is [CaughtUp], and takes the dead letters that have been made
// since they were last taken. Any that are never taken fail the test when it ends.
func (c *Cluster) DeadLetters() weirtest.Letters {
	c.t.Helper()
	c.Wait(CaughtUp)
	return c.runner.DeadLetters()
}
