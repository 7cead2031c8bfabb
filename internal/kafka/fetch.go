package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/internal/broker"
)

const (
	responseBytes    = 4 << 20
	gapBelievedAfter = 3 * time.Second
)

// A fetch is one request to a broker, for some of the cursors whose partitions it leads.
type fetch struct {
	cursors   []*cursor
	bytesEach int
	wait      time.Duration
}

// fetched is what a fetch brought one cursor.
type fetched struct {
	batches []inBatch
	// next is the offset to fetch from.
	next     int64
	last     lastBatch
	isAtTail bool
	err      error
}

// send returns a result for each cursor.
func (f *fetch) send(ctx context.Context, conn *link, node int32) []fetched {
	results := make([]fetched, len(f.cursors))
	response, err := askNode[*kmsg.FetchResponse](ctx, conn, node, f.request())
	if err == nil && response.ErrorCode != 0 {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		for i, c := range f.cursors {
			results[i].err = explain(err, "reading "+nameOf(c.partition))
		}
		return results
	}

	answers := make(map[wirePartition]*kmsg.FetchResponseTopicPartition, len(f.cursors))
	totalBytes := 0
	for _, t := range response.Topics {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			answers[wirePartition{t.Topic, t.TopicID, p.Partition}] = p
			totalBytes += len(p.RecordBatches)
		}
	}
	// Until one partition has had records, no limit on size can be the reason for another to have none.
	isUnlimited := response.ThrottleMillis == 0
	for i, c := range f.cursors {
		answer := find(answers, c.partition, c.topic.ID)
		if answer == nil { // A broker that throttles leaves partitions out.
			results[i] = fetched{isAtTail: true}
			continue
		}
		results[i] = c.interpret(answer, isUnlimited)
		detach(results[i].batches, totalBytes)
		isUnlimited = isUnlimited && len(answer.RecordBatches) == 0
	}
	return results
}

// detach copies batches that are a small part of a response, so that a cursor which is not read does
// not keep alive the others' bytes, aborted ones, and the batch that the size limit cut off.
func detach(batches []inBatch, responseSize int) {
	size := 0
	for _, batch := range batches {
		size += len(batch)
	}
	for i := 0; size < responseSize/4 && i < len(batches); i++ {
		batches[i] = bytes.Clone(batches[i])
	}
}

func (f *fetch) request() *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel = readCommitted
	request.MaxWaitMillis, request.MinBytes, request.MaxBytes = millis(f.wait), 1, responseBytes
	request.SessionEpoch = -1 // In a fetch session the broker would choose the order.
	for _, c := range f.cursors {
		if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != c.partition.Topic {
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: c.partition.Topic, TopicID: c.topic.ID})
		}
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.CurrentLeaderEpoch = int32(c.partition.Index), c.leader.epoch
		p.FetchOffset, p.PartitionMaxBytes = c.fetchedTo, int32(f.bytesEach)
		t := &request.Topics[len(request.Topics)-1]
		t.Partitions = append(t.Partitions, p)
	}
	return request
}

func (c *cursor) interpret(answer *kmsg.FetchResponseTopicPartition, isUnlimited bool) (r fetched) {
	offset := c.fetchedTo
	if r.err = kerr.ErrorForCode(answer.ErrorCode); r.err == nil {
		r = committedBatches(answer.RecordBatches, offset, answer.AbortedTransactions)
	}
	if errors.Is(r.err, kerr.OffsetOutOfRange) {
		r.err = broker.ErrOutOfRange
	}
	if r.err != nil {
		doing := fmt.Sprintf("reading %s at offset %d", nameOf(c.partition), max(offset, r.next))
		r.err = explain(r.err, doing, onTopic("Read", c.partition.Topic))
		return r
	}
	if isUnlimited && len(answer.RecordBatches) == 0 && c.topic.IsCompacted && offset < answer.LastStableOffset {
		r.next = c.gap.sighted(offset, answer.LastStableOffset)
	}
	r.isAtTail = r.next >= answer.LastStableOffset || isUnlimited && r.next == offset
	return r
}

// A gap is a stretch at the end of a log for which a broker sends nothing.
//
// Compaction can leave one, though Kafka nearly always keeps the last batch's header. Slow tiered
// storage looks the same, and to pass over its records would lose them. So a gap is believed only
// in a compacted topic, and only when it has lasted.
type gap struct {
	from, to int64
	since    time.Time
}

// sighted returns the offset to go on from.
func (g *gap) sighted(from, to int64) int64 {
	if g.since.IsZero() || g.from != from {
		*g = gap{from, to, time.Now()}
	}
	if time.Since(g.since) < gapBelievedAfter {
		return from
	}
	return g.to
}

// A wirePartition is a partition as a response names it: by topic name or by topic ID, as its
// version has it.
type wirePartition struct {
	topic   string
	topicID [16]byte
	index   int32
}

func find[Answer any](answers map[wirePartition]*Answer, p broker.Partition, topicID [16]byte) *Answer {
	if answer := answers[wirePartition{topicID: topicID, index: int32(p.Index)}]; answer != nil {
		return answer
	}
	return answers[wirePartition{topic: p.Topic, index: int32(p.Index)}]
}
