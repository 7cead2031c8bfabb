package kafkatest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Topic makes a topic and returns its name, which is [Cluster.Name] of base. The topic keeps records
// of any age, unless one of the settings, each written NAME=VALUE, says otherwise.
func (c *Cluster) Topic(base string, partitions int, settings ...string) string {
	c.t.Helper()
	name := c.Name(base)
	configs := map[string]*string{"retention.ms": new("-1")}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = &value
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if _, err := c.Admin.CreateTopic(ctx, int32(partitions), -1, configs, name); err != nil {
		c.t.Fatalf("cannot make the topic %s at %s: %v", name, c.List(), err)
	}
	c.Ends(name) // waits for each partition to have a leader
	return name
}

// HasTopic reports whether a topic exists.
func (c *Cluster) HasTopic(topic string) (exists bool) {
	c.t.Helper()
	c.retry("list the topics", func(ctx context.Context) error {
		names, err := c.topicNames(ctx)
		exists = slices.Contains(names, topic)
		return err
	})
	return exists
}

// topicNames asks the brokers, where the admin client might answer from its cache.
func (c *Cluster) topicNames(ctx context.Context) (names []string, err error) {
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, c.client)
	if err != nil {
		return nil, err
	}
	for _, topic := range metadata.Topics {
		names = append(names, *topic.Topic)
	}
	return names, nil
}

// Produce writes records to a topic, each to the partition that it names, outside any transaction.
func (c *Cluster) Produce(topic string, records ...*kgo.Record) {
	c.t.Helper()
	for _, record := range records {
		record.Topic = topic
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := c.client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		c.t.Fatalf("cannot write to the topic %s: %v", topic, err)
	}
}

// ProduceValues writes records that are only values to one partition.
func (c *Cluster) ProduceValues(topic string, partition int, values ...string) {
	c.t.Helper()
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Partition: int32(partition), Value: []byte(value)}
	}
	c.Produce(topic, records...)
}

// Ends returns the high watermark of each partition, which lies beyond open transactions.
func (c *Cluster) Ends(topic string) []int64 {
	c.t.Helper()
	return c.offsets(topic, c.Admin.ListEndOffsets)
}

func (c *Cluster) offsets(topic string, list func(context.Context, ...string) (kadm.ListedOffsets, error)) (offsets []int64) {
	c.t.Helper()
	c.retry("list the offsets of the topic "+topic, func(ctx context.Context) error {
		listed, err := list(ctx, topic)
		if err != nil {
			return err
		}
		if err := listed.Error(); err != nil {
			return err
		}
		if offsets = make([]int64, len(listed[topic])); len(offsets) == 0 {
			return errors.New("it has no partitions")
		}
		for i := range offsets {
			offsets[i] = listed[topic][int32(i)].Offset
		}
		return nil
	})
	return offsets
}

// Committed returns a group's offsets, not waiting for open transactions.
func (c *Cluster) Committed(group string) (offsets kadm.OffsetResponses) {
	c.t.Helper()
	c.retry("fetch the offsets of the group "+group, func(ctx context.Context) (err error) {
		if offsets, err = c.Admin.FetchOffsets(ctx, group); err != nil {
			if errors.Is(err, kerr.GroupIDNotFound) {
				return nil
			}
			return err
		}
		return offsets.Error()
	})
	return offsets
}

// Read returns every record that a topic has now, as a read_committed consumer sees it, by partition
// and then by offset. It waits for open transactions to end.
func (c *Cluster) Read(topic string) []*kgo.Record {
	c.t.Helper()
	return c.ReadRange(topic, c.offsets(topic, c.Admin.ListStartOffsets), c.Ends(topic))
}

// ReadRange is like [Cluster.Read] for the offsets of each partition from one up to another.
func (c *Cluster) ReadRange(topic string, from, before []int64) []*kgo.Record {
	c.t.Helper()
	unread := map[int32]kgo.Offset{}
	for i := range before {
		if from[i] < before[i] {
			unread[int32(i)] = kgo.NewOffset().At(from[i])
		}
	}
	if len(unread) == 0 {
		return nil
	}
	// A transaction's marker may be the last thing in a partition, so only with markers is the end seen.
	reader := c.newClient(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: unread}),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(100*time.Millisecond))
	defer reader.Close()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	byPartition := make([][]*kgo.Record, len(before))
	var trouble error
	for len(unread) > 0 {
		fetches := reader.PollFetches(ctx)
		if ctx.Err() != nil {
			c.t.Fatalf("cannot read the topic %s up to %v in %v; is a transaction open? The last error was: %v", topic, before, patience, trouble)
		}
		fetches.EachError(func(_ string, _ int32, err error) { trouble = err })
		fetches.EachRecord(func(r *kgo.Record) {
			if r.Offset < before[r.Partition] && !r.Attrs.IsControl() {
				byPartition[r.Partition] = append(byPartition[r.Partition], r)
			}
			if r.Offset+1 >= before[r.Partition] {
				delete(unread, r.Partition)
			}
		})
	}
	return slices.Concat(byPartition...)
}

// Values returns the records' values.
func Values(records []*kgo.Record) []string {
	values := make([]string, len(records))
	for i, record := range records {
		values[i] = string(record.Value)
	}
	return values
}
