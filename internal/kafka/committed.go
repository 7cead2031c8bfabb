package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/internal/broker"
)

func (c *client) Committed(ctx context.Context, group string) (map[broker.Partition]broker.Offset, error) {
	return c.committed(ctx, group, nil)
}

func (c *client) Settled(ctx context.Context, group string, in broker.Partition) (broker.Offset, error) {
	offsets, err := c.committed(ctx, group, []kmsg.OffsetFetchRequestGroupTopic{{Topic: in.Topic, Partitions: []int32{int32(in.Index)}}})
	return offsets[in], err
}

// committed returns all of a group's offsets as they are, or else only some, once those have settled.
// In a group that is at work, they would never all be settled at once.
func (c *client) committed(ctx context.Context, group string, only []kmsg.OffsetFetchRequestGroupTopic) (offsets map[broker.Partition]broker.Offset, err error) {
	err = c.retry(ctx, func() error {
		offsets, err = c.fetchCommitted(ctx, group, only)
		if errors.Is(err, kerr.GroupIDNotFound) {
			offsets, err = map[broker.Partition]broker.Offset{}, nil
		}
		return explain(err, fmt.Sprintf("reading the offsets of group %q", group), onGroup("Describe", group))
	})
	return offsets, err
}

func (c *client) fetchCommitted(ctx context.Context, group string, only []kmsg.OffsetFetchRequestGroupTopic) (map[broker.Partition]broker.Offset, error) {
	wanted := kmsg.NewOffsetFetchRequestGroup()
	wanted.Group, wanted.Topics = group, only
	request := kmsg.NewPtrOffsetFetchRequest()
	request.RequireStable = only != nil
	request.Groups = []kmsg.OffsetFetchRequestGroup{wanted}
	response, err := ask[*kmsg.OffsetFetchResponse](ctx, c.conn, request)
	if err != nil {
		return nil, err
	}
	if len(response.Groups) != 1 {
		return nil, errLeftOut
	}
	if err := kerr.ErrorForCode(response.Groups[0].ErrorCode); err != nil {
		return nil, err
	}
	offsets := map[broker.Partition]broker.Offset{}
	for _, t := range response.Groups[0].Topics {
		for _, p := range t.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return nil, err
			}
			if p.Offset < 0 {
				continue
			}
			offset := broker.Offset{At: p.Offset}
			if p.Metadata != nil {
				offset.Note = *p.Metadata
			}
			offsets[broker.Partition{Topic: t.Topic, Index: int(p.Partition)}] = offset
		}
	}
	return offsets, nil
}
