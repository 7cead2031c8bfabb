package kafka

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/internal/broker"
)

// A lastBatch says where the last batch that a cursor fetched ends, and which leader wrote it.
// It is zero before the first.
type lastBatch struct {
	leaderEpoch int32
	end         int64
}

// checkKept makes one try to find out whether a new leader has all that was fetched. After an unclean
// election it has other records at those offsets, and to fetch on would pass over them with no error.
func (c *client) checkKept(ctx context.Context, p broker.Partition, by leader, last lastBatch) error {
	if last.end == 0 || last.leaderEpoch < 0 || last.leaderEpoch >= by.epoch {
		return nil
	}
	wanted := kmsg.NewOffsetForLeaderEpochRequestTopicPartition()
	wanted.Partition, wanted.CurrentLeaderEpoch, wanted.LeaderEpoch = int32(p.Index), by.epoch, last.leaderEpoch
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1 // That of a consumer.
	request.Topics = []kmsg.OffsetForLeaderEpochRequestTopic{{Topic: p.Topic, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{wanted}}}
	response, err := askNode[*kmsg.OffsetForLeaderEpochResponse](ctx, c.conn, by.node, request)
	if err == nil && (len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1) {
		err = errLeftOut
	}
	if err == nil {
		err = kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	}
	if err != nil {
		return explain(err, "checking the new leader of "+nameOf(p), onTopic("Describe", p.Topic))
	}
	// An answer about no epoch, or about a later one, says nothing of this one's end.
	kept := response.Topics[0].Partitions[0]
	if kept.LeaderEpoch < 0 || kept.LeaderEpoch > last.leaderEpoch || kept.EndOffset < 0 || kept.EndOffset >= last.end {
		return nil
	}
	return fmt.Errorf("the brokers have lost offsets %d to %d of %s after sending them, as in an unclean leader election: "+
		"a restart would pass over the records that now have those offsets, so for exact results start over with the reset command or a new id",
		kept.EndOffset, last.end-1, nameOf(p))
}
