package cluster_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/internal/kafka/kafkatest"
)

func TestCountsStayExactWhileLeadersAndCoordinatorsMove(t *testing.T) {
	t.Parallel()
	d := deployOn(t, kafkatest.Fake(t, kfake.NumBrokers(3)), 3, counting)
	refusals := []kfake.Fault{
		{Keys: []kmsg.Key{kmsg.Produce}, Topic: d.names.State, Err: kerr.NotEnoughReplicas},
		{Keys: []kmsg.Key{kmsg.Produce}, Topic: d.out, Err: kerr.ConcurrentTransactions},
		{Keys: []kmsg.Key{kmsg.TxnOffsetCommit}, Err: kerr.CoordinatorLoadInProgress},
		{Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.CoordinatorNotAvailable},
		{Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.InvalidProducerEpoch},
		{Keys: []kmsg.Key{kmsg.Fetch}, Topic: d.names.Shuffle, Err: kerr.UnknownLeaderEpoch},
	}
	jobs := []*app.Job{d.start(app.UntilStopped), d.start(app.UntilStopped)}
	d.eventually("every share has started", func() bool { return len(d.Committed(d.names.Group)[d.names.Shuffle]) == 3 })
	var sent []string
	for _, refusal := range refusals {
		fault, before := d.Fake.Fault(refusal), d.Ends(d.out)[0]
		for partition := range 3 {
			d.ProduceValues(d.in, partition, manyKeys(100, 20)...)
			sent = append(sent, manyKeys(100, 20)...)
			d.Fake.ShufflePartitionLeaders()
			d.Fake.RehashCoordinators()
		}
		d.eventually("the pipeline has moved on", func() bool { return fault.Hits() > 0 && d.Ends(d.out)[0] > before })
	}
	must(t, jobs[0].Stop())
	d.Fake.ShufflePartitionLeaders()
	d.eventually("all is counted", func() bool { return len(d.output()) >= len(sent) })
	must(t, jobs[1].Stop())
	wantCounts(t, d.output(), sent)
}
