package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/internal/broker"
)

// A producer makes the requests of a transaction.
//
// Under transaction.version 2, brokers add partitions to a transaction by themselves and each
// transaction has an epoch of its own. Under the older protocol one epoch spans many, so a request
// that was held up in the network could act on a later transaction. Hence no request but a numbered
// batch is sent again unless it was answered: the producer is renewed instead, which ends the epoch.
type producer struct {
	writer
	group         string
	isOldProtocol bool
	// isSettled says that no transaction is open or in doubt, and that the identity is good.
	isSettled bool
	// added holds the partitions of the open transaction, under the old protocol.
	added map[broker.Partition]bool
}

// oldProtocolVersions are the last versions of requests that do not imply transaction.version 2.
var oldProtocolVersions = map[kmsg.Key]int16{kmsg.Produce: 11, kmsg.AddPartitionsToTxn: 3, kmsg.TxnOffsetCommit: 4, kmsg.EndTxn: 4}

func (c *client) newProducer(ctx context.Context, membership broker.Membership) (*producer, error) {
	isNew, err := c.hasNewTransactions(ctx)
	if err != nil {
		return nil, err
	}
	var options []kgo.Opt
	if !isNew {
		options = append(options, kgo.MaxVersions(versions(oldProtocolVersions)))
		c.warnOldTransactions.Do(func() {
			c.logger.Warn("the Kafka cluster lacks transaction.version=2, which guards against delayed requests and saves two round trips a commit; enable it on Kafka 4")
		})
	}
	conn, err := c.open(options...)
	if err != nil {
		return nil, err
	}
	p := &producer{
		writer:        writer{client: c, conn: conn, transactionID: &membership.TransactionID},
		group:         membership.Group,
		isOldProtocol: !isNew,
		added:         map[broker.Partition]bool{},
	}
	if err := p.settle(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return p, nil
}

func (c *client) hasNewTransactions(ctx context.Context) (has bool, err error) {
	err = c.retry(ctx, func() error {
		response, err := ask[*kmsg.ApiVersionsResponse](ctx, c.conn, kmsg.NewPtrApiVersionsRequest())
		if err != nil {
			return explain(err, "asking for the cluster's features")
		}
		has = slices.ContainsFunc(response.FinalizedFeatures, func(f kmsg.ApiVersionsResponseFinalizedFeature) bool {
			return f.Name == "transaction.version" && f.MaxVersionLevel >= 2
		})
		return nil
	})
	return has, err
}

// settle aborts the transaction that may be open, or waits for it if it is committing.
func (p *producer) settle(ctx context.Context) error {
	if p.isSettled {
		return nil
	}
	err := p.renew(ctx)
	p.isSettled = err == nil
	return err
}

// fitTimeout follows how long a transaction took. A short timeout makes a failover quick, but a
// transaction that needs longer would never commit.
func (p *producer) fitTimeout(took time.Duration) {
	const longest = 2 * time.Minute
	switch {
	case took >= p.timeout() && 2*p.timeout() <= longest:
		p.doublings, p.isSettled = p.doublings+1, false
	case p.isSettled && p.doublings > 0 && took < p.timeout()/8:
		p.doublings, p.isSettled = p.doublings-1, false
	}
}

func (p *producer) begin() {
	p.isSettled = false
	clear(p.added)
}

// step does a part of a transaction, for no longer than the transaction can last.
func (p *producer) step(ctx context.Context, do func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, p.timeout())
	defer cancel()
	err := do(limited)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return transient{fmt.Errorf("kafka.transaction_timeout has passed: %v", err)}
	}
	return err
}

func (p *producer) writeRound(ctx context.Context, batches []*outBatch) error {
	return p.step(ctx, func(ctx context.Context) error {
		if p.isOldProtocol {
			if err := p.client.retryIf(ctx, isBusy, func() error { return p.addPartitions(ctx, batches) }); err != nil {
				return err
			}
		}
		return p.write(ctx, batches)
	})
}

func (p *producer) addPartitions(ctx context.Context, batches []*outBatch) error {
	byTopic := map[string][]int32{}
	for _, b := range batches {
		if !p.added[b.to] {
			byTopic[b.to.Topic] = append(byTopic[b.to.Topic], int32(b.to.Index))
		}
	}
	if len(byTopic) == 0 {
		return nil
	}
	request := kmsg.NewPtrAddPartitionsToTxnRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch = *p.transactionID, p.identity.id, p.identity.epoch
	for topic, partitions := range byTopic {
		request.Topics = append(request.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: topic, Partitions: partitions})
	}
	const doing = "adding partitions to a transaction"
	response, err := ask[*kmsg.AddPartitionsToTxnResponse](ctx, p.conn, request)
	if err != nil {
		return p.explain(err, doing)
	}
	for _, t := range response.Topics {
		for _, answer := range t.Partitions {
			if answer.ErrorCode != 0 {
				refusal := p.explain(p.topicError(ctx, t.Topic, answer.ErrorCode), doing, onTopic("Write", t.Topic))
				if err == nil || answer.ErrorCode != kerr.OperationNotAttempted.Code && errors.Is(err, kerr.OperationNotAttempted) {
					err = refusal
				}
			}
		}
	}
	if err == nil {
		for _, b := range batches {
			p.added[b.to] = true
		}
	}
	return err
}

// topicError tells a topic that was deleted from one that a coordinator has yet to hear of.
func (p *producer) topicError(ctx context.Context, topic string, code int16) error {
	if code == kerr.UnknownTopicOrPartition.Code {
		if _, err := p.client.layoutOf(ctx, topic, ageAfterFailure); errors.Is(err, broker.ErrNoTopic) {
			return err
		}
	}
	return kerr.ErrorForCode(code)
}

func (p *producer) addGroup(ctx context.Context) error {
	request := kmsg.NewPtrAddOffsetsToTxnRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch = *p.transactionID, p.identity.id, p.identity.epoch
	request.Group = p.group
	response, err := ask[*kmsg.AddOffsetsToTxnResponse](ctx, p.conn, request)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	return p.explain(err, "adding offsets to a transaction", onGroup("Read", p.group))
}

// commitOffsets has the group's coordinator check the standing that it is given at each try.
func (p *producer) commitOffsets(ctx context.Context, offsets map[broker.Partition]broker.Offset, current func() (standing, error)) error {
	return p.step(ctx, func(ctx context.Context) error {
		if p.isOldProtocol {
			if err := p.client.retryIf(ctx, isBusy, func() error { return p.addGroup(ctx) }); err != nil {
				return err
			}
		}
		return p.client.retryIf(ctx, isBusy, func() error {
			as, err := current()
			if err != nil {
				return err
			}
			return p.sendOffsets(ctx, offsets, as)
		})
	})
}

func (p *producer) sendOffsets(ctx context.Context, offsets map[broker.Partition]broker.Offset, as standing) error {
	request := kmsg.NewPtrTxnOffsetCommitRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch = *p.transactionID, p.identity.id, p.identity.epoch
	request.Group, request.MemberID, request.Generation, request.InstanceID = p.group, as.memberID, as.generation, p.client.instanceID()
	byTopic := map[string][]kmsg.TxnOffsetCommitRequestTopicPartition{}
	for partition, offset := range offsets {
		entry := kmsg.NewTxnOffsetCommitRequestTopicPartition()
		entry.Partition, entry.Offset, entry.Metadata = int32(partition.Index), offset.At, &offset.Note
		byTopic[partition.Topic] = append(byTopic[partition.Topic], entry)
	}
	for topic, partitions := range byTopic {
		request.Topics = append(request.Topics, kmsg.TxnOffsetCommitRequestTopic{Topic: topic, Partitions: partitions})
	}
	response, err := ask[*kmsg.TxnOffsetCommitResponse](ctx, p.conn, request)
	if err != nil {
		return p.explain(err, "committing offsets", onGroup("Read", p.group))
	}
	if response.Version < 3 {
		return errors.New("the brokers cannot fence a worker that has lost its tasks: upgrade them to Kafka 3.1 or later")
	}
	answered := 0
	for _, t := range response.Topics {
		for _, answer := range t.Partitions {
			answered++
			if answer.ErrorCode != 0 {
				doing := "committing the offset of " + nameOf(broker.Partition{Topic: t.Topic, Index: int(answer.Partition)})
				err = worse(err, p.explain(p.topicError(ctx, t.Topic, answer.ErrorCode), doing, onGroup("Read", p.group), onTopic("Read", t.Topic)))
			}
		}
	}
	if err == nil && answered < len(offsets) {
		return errLeftOut
	}
	return err
}

// commit ends the transaction. After any error it may have committed all the same.
// It takes no context, since giving up early would turn a commit into a doubt.
func (p *producer) commit() error {
	isNotInFlight := func(err error) bool { return isBusy(err) || isUnsent(err) }
	return p.step(context.Background(), func(ctx context.Context) error {
		return p.client.retryIf(ctx, isNotInFlight, func() error {
			request := kmsg.NewPtrEndTxnRequest()
			request.TransactionalID, request.ProducerID, request.ProducerEpoch = *p.transactionID, p.identity.id, p.identity.epoch
			request.Commit = true
			response, err := ask[*kmsg.EndTxnResponse](ctx, p.conn, request)
			if err == nil {
				err = kerr.ErrorForCode(response.ErrorCode)
			}
			if err != nil {
				return p.explain(err, "ending a transaction")
			}
			if response.Version >= 5 && response.ProducerID >= 0 {
				p.become(identity{response.ProducerID, response.ProducerEpoch})
			}
			p.isSettled = true
			return nil
		})
	})
}
