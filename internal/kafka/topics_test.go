package kafka

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/broker/brokertest"
	"github.com/weirstream/weir/internal/kafka/kafkatest"
	"github.com/weirstream/weir/spec"
)

func TestOwnTopicsKeepTheirRecordsInSmallSegments(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Start(t)
	r := newRig(t, cluster)
	for _, policy := range []string{"compact", "delete"} {
		name := cluster.Name(policy)
		r.Must(r.Client.Create(r.Ctx, broker.NewTopic{Name: name, Partitions: 1, IsCompacted: policy == "compact"}))
		got, err := r.internals().configOf(r.Ctx, name)
		r.Must(err)
		for key, want := range map[string]string{"cleanup.policy": policy, "retention.ms": "-1", "retention.bytes": "-1", "segment.bytes": "67108864"} {
			if got[key] != want {
				t.Errorf("%s is %q, want %q", key, got[key], want)
			}
		}
	}
}

func TestTooManyCopiesAreNamed(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Start(t)
	r := newRig(t, cluster, func(s *spec.Kafka) { s.Replication = 99 })
	wantError(t, r.Client.Create(r.Ctx, broker.NewTopic{Name: cluster.Name("t"), Partitions: 1}), "kafka.replication", cluster.Name("t"))
}

func TestDescribeReadsATopicsLimits(t *testing.T) {
	const day, usualBytes = 24 * time.Hour, 1048588 - framingBytes
	for _, test := range []struct {
		changes map[string]string
		want    broker.Topic
	}{
		{nil, broker.Topic{IsTrimmed: true, MaxRecordBytes: usualBytes, MaxAge: 7 * day, MaxAhead: time.Hour}},
		{map[string]string{"message.timestamp.type": "LogAppendTime", "max.message.bytes": "1128"}, broker.Topic{IsTrimmed: true, MaxRecordBytes: 1000}},
		{map[string]string{"retention.ms": "-1", "message.timestamp.after.max.ms": "9223372036854775807"}, broker.Topic{MaxRecordBytes: usualBytes}},
		{map[string]string{"message.timestamp.before.max.ms": "2000"}, broker.Topic{IsTrimmed: true, MaxRecordBytes: usualBytes, MaxAge: 2 * time.Second, MaxAhead: time.Hour}},
		{map[string]string{"message.timestamp.difference.max.ms": "1000"}, broker.Topic{IsTrimmed: true, MaxRecordBytes: usualBytes, MaxAge: time.Second, MaxAhead: time.Second}},
		{map[string]string{"retention.ms": "-1", "retention.bytes": "1000"}, broker.Topic{IsTrimmed: true, MaxRecordBytes: usualBytes, MaxAhead: time.Hour}},
		{map[string]string{"cleanup.policy": "compact"}, broker.Topic{MaxRecordBytes: usualBytes, IsCompacted: true, TombstoneLife: day, MaxAhead: time.Hour}},
		{map[string]string{"cleanup.policy": "compact,delete"}, broker.Topic{IsTrimmed: true, MaxRecordBytes: usualBytes, IsCompacted: true, TombstoneLife: day, MaxAge: 7 * day, MaxAhead: time.Hour}},
	} {
		config := maps.Clone(defaultConfig)
		maps.Copy(config, test.changes)
		if got := describe(layout{}, config); got != test.want {
			t.Errorf("with %v got %+v, want %+v", test.changes, got, test.want)
		}
	}
}

func TestBatchesFitAUsersTopic(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Start(t)
	w := newWorker(newRig(t, cluster))
	log := broker.Partition{Topic: cluster.Topic("small", 1, "max.message.bytes=4096")}
	topic, err := w.Client.Describe(w.Ctx, log.Topic)
	w.Must(err)
	var values []string
	for size := range 100 {
		values = append(values, noise(size*10))
	}
	values = slices.Insert(values, 50, noise(topic.MaxRecordBytes))
	w.Write(w.leases, brokertest.Records(log, values...)...)
	w.WantValues(w.ReadAll(log), values...)

	_, err = w.Commit(w.Ctx, w.Transaction(w.leases, 0, brokertest.Records(log, noise(5000))...))
	wantError(t, err, nameOf(log), "max.message.bytes")
	wantError(t, w.Client.Append(w.Ctx, brokertest.Records(broker.Partition{Topic: log.Topic, Index: 1}, "a")[0]), "has no partition 1")
}
