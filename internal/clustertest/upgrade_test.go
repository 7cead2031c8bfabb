package clustertest_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstream/weir/internal/clustertest"
	"github.com/weirstream/weir/internal/kafka/kafkatest"
	"github.com/weirstream/weir/weirtest/e2e"
)

// keepSending writes events to all partitions at a steady rate, whatever the test is doing, until stop
// is called. That returns how many were written.
func keepSending(t testing.TB, c *e2e.Cluster, perSecond int, event func(i int) string) (stop func() int) {
	const period = 10 * time.Millisecond
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers()...), kgo.DefaultProduceTopic(c.Topic(clustertest.Events)),
		kgo.RecordPartitioner(kgo.RoundRobinPartitioner()), kgo.ProducerLinger(0))
	check(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var sending sync.WaitGroup
	sent := 0
	sending.Go(func() {
		defer client.Close()
		for tick := time.Tick(period); ctx.Err() == nil; <-tick {
			records := make([]*kgo.Record, perSecond/int(time.Second/period))
			for i := range records {
				records[i] = kgo.StringRecord(event(sent + i))
			}
			// Not the context that stop cancels, which would leave it open whether these were written.
			if err := client.ProduceSync(t.Context(), records...).FirstErr(); err != nil {
				if t.Context().Err() == nil {
					t.Errorf("cannot send: %v", err)
				}
				return
			}
			sent += len(records)
		}
	})
	stop = func() int {
		cancel()
		sending.Wait()
		return sent
	}
	t.Cleanup(func() { stop() })
	return stop
}

func TestWorkersRollToANewStateVersionUnderLightLoad(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs the compiler")
	}
	t.Parallel()
	rollUnderLoad(t, 500, 20)
}

func TestWorkersRollToANewStateVersionUnderLoad(t *testing.T) {
	kafkatest.NeedReal(t)
	rollUnderLoad(t, 20_000, 5000)
}

func rollUnderLoad(t *testing.T, perSecond, users int) {
	c := e2e.Start(t, clustertest.Pipelines["counting"], running("counting", e2e.Workers(3))...)
	c.Wait(e2e.Running)
	stop := keepSending(t, c, perSecond, func(i int) string { return fmt.Sprintf(`{"user":"user-%d"}`, i%users) })
	var got []clustertest.Count
	// takeUntil returns once counts have come from a version, which shows that the pipeline is not stalled.
	takeUntil := func(version int) {
		for fromVersion := 0; fromVersion < users; {
			for _, count := range e2e.WaitForOutput(c, clustertest.Counts, users).Values() {
				if got = append(got, count); count.Version == version {
					fromVersion++
				}
			}
		}
	}
	upgrade := e2e.Env(clustertest.Choice, "counting-v2")
	check(t, c.Validate(upgrade))
	for _, w := range c.Workers() {
		takeUntil(1) // the old version goes on for as long as one worker has it
		w.Stop()
		w.Start(upgrade)
	}
	takeUntil(2)
	c.Wait(e2e.Running)
	sent := stop()
	got = append(got, e2e.Output(c, clustertest.Counts).Values()...)

	if len(got) != sent {
		t.Errorf("got %d counts for %d events", len(got), sent)
	}
	last := map[string]clustertest.Count{}
	for _, count := range got {
		if before := last[count.User]; count.N != before.N+1 || count.Version < before.Version {
			t.Fatalf("%+v follows %+v", count, before)
		}
		last[count.User] = count
	}
	for i := range users {
		user := fmt.Sprint("user-", i)
		if want := int64((sent - i + users - 1) / users); last[user].N != want {
			t.Fatalf("the last count of %s is %d, want %d", user, last[user].N, want)
		}
	}
	if err := c.Validate(); err == nil {
		t.Errorf("validate lets the old program back onto the new state")
	}
}
