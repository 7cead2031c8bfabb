package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/internal/broker"
)

// An identity is what brokers know a producer by. They refuse one whose epoch has been passed.
type identity struct {
	id    int64
	epoch int16
}

// A writer numbers its batches, so that a broker takes each once however often it is sent.
// After an error it needs a new identity.
type writer struct {
	client *client
	conn   *link
	// transactionID is nil outside transactions.
	transactionID *string
	identity      identity
	sequences     map[broker.Partition]int32
	// doublings is how often the transaction timeout has been doubled. Brokers learn of it with a new identity.
	doublings int
}

func (w *writer) timeout() time.Duration { return w.client.settings.TransactionTimeout << w.doublings }

func (w *writer) become(next identity) {
	if next != w.identity || w.sequences == nil {
		w.identity, w.sequences = next, map[broker.Partition]int32{}
	}
}

// renew gets a new identity. A coordinator gives one only when it has finished the transactional
// ID's last transaction, by aborting it unless it was committing.
func (w *writer) renew(ctx context.Context) error {
	return w.client.retry(ctx, func() error {
		request := kmsg.NewPtrInitProducerIDRequest()
		request.TransactionalID = w.transactionID
		request.TransactionTimeoutMillis = millis(w.timeout())
		response, err := ask[*kmsg.InitProducerIDResponse](ctx, w.conn, request)
		if err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		}
		switch {
		case err == nil:
			w.sequences = nil
			w.become(identity{response.ProducerID, response.ProducerEpoch})
		case errors.Is(err, kerr.InvalidTransactionTimeout):
			return fmt.Errorf("the brokers do not allow a kafka.transaction_timeout of %s: keep it within their transaction.max.timeout.ms", w.timeout())
		case isStaleProducer(err): // It raced with the timeout of the last transaction.
			err = transient{err}
		}
		return w.explain(err, "starting a producer")
	})
}

// isStaleProducer says whether brokers refused a request for who sent it, so that it may succeed
// under a new identity. A transaction's timeout shows in all these ways.
func isStaleProducer(err error) bool {
	return isAny(err, kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidProducerIDMapping, kerr.UnknownProducerID,
		kerr.InvalidTxnState, kerr.TransactionAbortable, kerr.OutOfOrderSequenceNumber, kerr.DuplicateSequenceNumber)
}

func (w *writer) explain(err error, doing string, needs ...permission) error {
	if w.transactionID != nil {
		needs = append(needs, onTransactionID(*w.transactionID))
	}
	return explain(err, doing, needs...)
}

// write sends batches, at most one for each partition, until brokers have taken them all.
func (w *writer) write(ctx context.Context, batches []*outBatch) error {
	for _, b := range batches {
		sequence := w.sequences[b.to]
		b.seal(w.identity, sequence, w.transactionID != nil)
		w.sequences[b.to] = (sequence + b.count) & math.MaxInt32
	}
	left := slices.Clone(batches)
	return w.client.retry(ctx, func() error {
		err := w.writeOnce(ctx, left)
		left = slices.DeleteFunc(left, func(b *outBatch) bool { return b.end > 0 })
		// A silent leader uses up a transaction's time, so the next try may be another transaction's.
		for _, b := range left {
			w.client.cacheOf(b.to.Topic).isDoubted.Store(true)
		}
		return err
	})
}

func (w *writer) writeOnce(ctx context.Context, batches []*outBatch) error {
	byNode := map[int32][]*outBatch{}
	for _, b := range batches {
		leader, err := w.client.leaderOf(ctx, b.to, b.topicID, usualAge)
		if err != nil {
			return err
		}
		byNode[leader.node] = append(byNode[leader.node], b)
	}
	var requests sync.WaitGroup
	var mu sync.Mutex
	var worst error
	for node, batches := range byNode {
		requests.Go(func() {
			err := w.writeTo(ctx, node, batches)
			mu.Lock()
			defer mu.Unlock()
			worst = worse(worst, err)
		})
	}
	requests.Wait()
	return worst
}

// worse returns the error that leaves less hope, so that a refusal is not hidden by a delay.
func worse(a, b error) error {
	rank := func(err error) int {
		switch {
		case err == nil:
			return 0
		case isTransient(err), errors.Is(err, kerr.OperationNotAttempted):
			return 1
		case isStaleProducer(err):
			return 2
		}
		return 3
	}
	if rank(b) > rank(a) {
		return b
	}
	return a
}

func (w *writer) writeTo(ctx context.Context, node int32, batches []*outBatch) error {
	request := kmsg.NewPtrProduceRequest()
	request.TransactionID, request.Acks, request.TimeoutMillis = w.transactionID, -1, millis(brokerTimeout)
	for _, b := range batches {
		i := slices.IndexFunc(request.Topics, func(t kmsg.ProduceRequestTopic) bool { return t.Topic == b.to.Topic })
		if i < 0 {
			i = len(request.Topics)
			request.Topics = append(request.Topics, kmsg.ProduceRequestTopic{Topic: b.to.Topic, TopicID: b.topicID})
		}
		t := &request.Topics[i]
		t.Partitions = append(t.Partitions, kmsg.ProduceRequestTopicPartition{Partition: int32(b.to.Index), Records: b.data})
	}
	response, err := askNode[*kmsg.ProduceResponse](ctx, w.conn, node, request)
	if err != nil {
		return explain(err, "writing to "+nameOf(batches[0].to))
	}

	answers := make(map[wirePartition]*kmsg.ProduceResponseTopicPartition, len(batches))
	for _, t := range response.Topics {
		for i := range t.Partitions {
			answers[wirePartition{t.Topic, t.TopicID, t.Partitions[i].Partition}] = &t.Partitions[i]
		}
	}
	var worst error
	for _, b := range batches {
		answer := find(answers, b.to, b.topicID)
		switch {
		case answer == nil:
			err = errLeftOut
		case answer.ErrorCode == 0:
			b.end = answer.BaseOffset + int64(b.count)
			continue
		default:
			err = codeError(answer.ErrorCode, answer.ErrorMessage)
		}
		if isAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge) {
			err = reworded{fmt.Sprintf("a batch of %d bytes is too large: raise the topic's max.message.bytes", len(b.data)), err}
		}
		worst = worse(worst, w.explain(err, "writing to "+nameOf(b.to), onTopic("Write", b.to.Topic)))
	}
	return worst
}

func (c *client) Append(ctx context.Context, record *broker.Record) error {
	return c.AppendAll(ctx, []*broker.Record{record})
}

func (c *client) AppendAll(ctx context.Context, records []*broker.Record) error {
	return c.retryIf(ctx, isStaleProducer, func() error {
		w := c.idleAppender.Swap(nil)
		if w == nil {
			w = &writer{client: c, conn: c.conn}
			if err := w.renew(ctx); errors.Is(err, kerr.ClusterAuthorizationFailed) {
				// Kafka starts a producer for anyone who may write to some topic.
				return explain(kerr.TopicAuthorizationFailed, "", onTopic("Write", records[0].Topic))
			} else if err != nil {
				return err
			}
		}
		_, err := c.pack(ctx, slices.Values(records), w.write)
		if err == nil {
			c.idleAppender.Store(w)
		}
		return err
	})
}
