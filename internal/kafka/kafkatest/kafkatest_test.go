package kafkatest_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstream/weir/internal/kafka/kafkatest"
)

func wantValues(t *testing.T, c *kafkatest.Cluster, topic string, want ...string) {
	t.Helper()
	if got := kafkatest.Values(c.Read(topic)); !slices.Equal(got, want) {
		t.Errorf("read %q, want %q", got, want)
	}
}

func TestReadGivesWhatCommittedAndEndsAfterAnAbort(t *testing.T) {
	c := kafkatest.Start(t)
	topic := c.Topic("t", 3)
	wantValues(t, c, topic)
	c.ProduceValues(topic, 1, "plain")
	writer := c.Client(kgo.TransactionalID(c.Name("writer")), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	for _, transaction := range []struct {
		value string
		end   kgo.TransactionEndTry
	}{{"committed", kgo.TryCommit}, {"aborted", kgo.TryAbort}} {
		if err := writer.BeginTransaction(); err != nil {
			t.Fatal(err)
		}
		if err := writer.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte(transaction.value)}).FirstErr(); err != nil {
			t.Fatal(err)
		}
		if err := writer.EndTransaction(t.Context(), transaction.end); err != nil {
			t.Fatal(err)
		}
	}
	wantValues(t, c, topic, "committed", "plain")
	if offsets := c.Committed(c.Name("no-group")); len(offsets) != 0 {
		t.Errorf("a group that never was has the offsets %v", offsets)
	}
}

func TestATestRemovesItsOwnTopicsOnly(t *testing.T) {
	outer := kafkatest.Start(t)
	kept := outer.Topic("t", 1)
	var removed string
	t.Run("inner", func(t *testing.T) { removed = kafkatest.Connect(t, outer.Brokers).Topic("t", 1) })
	for deadline := time.Now().Add(time.Minute); outer.HasTopic(removed); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s is still there", removed)
		}
	}
	if !outer.HasTopic(kept) {
		t.Errorf("%s is gone", kept)
	}
}
