package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/internal/broker"
)

var _ broker.Admin = (*client)(nil)

func (c *client) Members(ctx context.Context, group string) (members int, err error) {
	request := kmsg.NewPtrDescribeGroupsRequest()
	request.Groups = []string{group}
	err = c.retry(ctx, func() error {
		response, err := ask[*kmsg.DescribeGroupsResponse](ctx, c.conn, request)
		if err == nil && len(response.Groups) != 1 {
			err = errLeftOut
		}
		if err == nil {
			members, err = len(response.Groups[0].Members), kerr.ErrorForCode(response.Groups[0].ErrorCode)
		}
		if errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		return explain(err, fmt.Sprintf("describing group %q", group), onGroup("Describe", group))
	})
	return members, err
}

func (c *client) DeleteGroup(ctx context.Context, group string) error {
	request := kmsg.NewPtrDeleteGroupsRequest()
	request.Groups = []string{group}
	return c.retry(ctx, func() error {
		response, err := ask[*kmsg.DeleteGroupsResponse](ctx, c.conn, request)
		if err == nil && len(response.Groups) != 1 {
			err = errLeftOut
		}
		if err == nil {
			err = kerr.ErrorForCode(response.Groups[0].ErrorCode)
		}
		if errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		return explain(err, fmt.Sprintf("deleting group %q", group), onGroup("Delete", group))
	})
}

func (c *client) DeleteTopic(ctx context.Context, topic string) error {
	request := kmsg.NewPtrDeleteTopicsRequest()
	request.TopicNames, request.Topics = []string{topic}, []kmsg.DeleteTopicsRequestTopic{{Topic: &topic}} // for old and new brokers
	request.TimeoutMillis = millis(brokerTimeout)
	err := c.retry(ctx, func() error {
		response, err := ask[*kmsg.DeleteTopicsResponse](ctx, c.conn, request)
		if err == nil && len(response.Topics) != 1 {
			err = errLeftOut
		}
		if err == nil {
			err = codeError(response.Topics[0].ErrorCode, response.Topics[0].ErrorMessage)
		}
		if errors.Is(err, kerr.UnknownTopicOrPartition) {
			return nil
		}
		return explain(err, fmt.Sprintf("deleting topic %q", topic), onTopic("Delete", topic))
	})
	if err != nil {
		return err
	}
	// A run that starts at once must not find it still there.
	return c.retry(ctx, func() error {
		_, err := c.lookUp(ctx, topic)
		if err == nil {
			return transient{fmt.Errorf("topic %q has yet to go", topic)}
		} else if errors.Is(err, broker.ErrNoTopic) {
			return nil
		}
		return err
	})
}
