package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/internal/broker"
)

// Isolation levels.
const (
	readUncommitted = 0
	readCommitted   = 1
)

func (c *client) Offsets(ctx context.Context, topic string, at int64) (offsets []int64, err error) {
	if at < broker.Oldest { // Kafka gives other meanings to these, and has no earlier times.
		at = broker.Oldest
	}
	err = c.retry(ctx, func() error {
		// The ends come first, or a record written between the two requests would be passed over.
		if offsets, err = c.listOffsets(ctx, topic, min(at, broker.Newest), 0); err != nil || at < 0 {
			return err
		}
		found, err := c.listOffsets(ctx, topic, at, usualAge)
		for i := range min(len(found), len(offsets)) {
			if found[i] >= 0 {
				offsets[i] = found[i]
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return offsets, nil
}

func (c *client) listOffsets(ctx context.Context, topic string, at int64, maxAge time.Duration) ([]int64, error) {
	found, err := c.layoutOf(ctx, topic, maxAge)
	if err != nil {
		return nil, err
	}
	byNode := map[int32][]kmsg.ListOffsetsRequestTopicPartition{}
	for i := range found.leaders {
		leader, err := found.leaderOf(broker.Partition{Topic: topic, Index: i})
		if err != nil {
			return nil, err
		}
		wanted := kmsg.NewListOffsetsRequestTopicPartition()
		wanted.Partition, wanted.CurrentLeaderEpoch, wanted.Timestamp = int32(i), leader.epoch, at
		byNode[leader.node] = append(byNode[leader.node], wanted)
	}
	offsets := make([]int64, len(found.leaders))
	for node, partitions := range byNode {
		if err := c.listOffsetsOn(ctx, node, topic, partitions, offsets); err != nil {
			return nil, explain(err, fmt.Sprintf("listing the offsets of topic %q", topic), onTopic("Describe", topic))
		}
	}
	return offsets, nil
}

func (c *client) listOffsetsOn(ctx context.Context, node int32, topic string, partitions []kmsg.ListOffsetsRequestTopicPartition, offsets []int64) error {
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel, request.TimeoutMillis = readUncommitted, millis(brokerTimeout)
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: topic, Partitions: partitions}}
	response, err := askNode[*kmsg.ListOffsetsResponse](ctx, c.conn, node, request)
	if err != nil {
		return err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != len(partitions) {
		return errLeftOut
	}
	for _, p := range response.Topics[0].Partitions {
		if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
			return err
		}
		if p.Partition < 0 || int(p.Partition) >= len(offsets) {
			return errLeftOut
		}
		offsets[p.Partition] = p.Offset
	}
	return nil
}

func (c *client) Purge(ctx context.Context, before map[broker.Partition]int64) error {
	maxAge := usualAge
	return c.retry(ctx, func() error {
		defer func() { maxAge = ageAfterFailure }()
		type destination struct {
			node  int32
			topic string
		}
		wanted := map[destination][]kmsg.DeleteRecordsRequestTopicPartition{}
		for p, offset := range before {
			if offset <= 0 { // To Kafka, -1 means everything.
				continue
			}
			topic, err := c.lastDescribed(ctx, p.Topic)
			if err != nil {
				return err
			}
			leader, err := c.leaderOf(ctx, p, topic.ID, maxAge)
			if err != nil {
				return err
			}
			to := destination{leader.node, p.Topic}
			wanted[to] = append(wanted[to], kmsg.DeleteRecordsRequestTopicPartition{Partition: int32(p.Index), Offset: offset})
		}
		for to, partitions := range wanted {
			if err := c.purgeOn(ctx, to.node, to.topic, partitions); err != nil {
				return explain(err, fmt.Sprintf("purging topic %q", to.topic), onTopic("Delete", to.topic))
			}
		}
		return nil
	})
}

func (c *client) purgeOn(ctx context.Context, node int32, topic string, partitions []kmsg.DeleteRecordsRequestTopicPartition) error {
	request := kmsg.NewPtrDeleteRecordsRequest()
	request.Topics = []kmsg.DeleteRecordsRequestTopic{{Topic: topic, Partitions: partitions}}
	request.TimeoutMillis = millis(brokerTimeout)
	response, err := askNode[*kmsg.DeleteRecordsResponse](ctx, c.conn, node, request)
	if err != nil {
		return err
	}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			// Some brokers call an offset out of range if the records before it have gone already.
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil && !errors.Is(err, kerr.OffsetOutOfRange) {
				return err
			}
		}
	}
	return nil
}
