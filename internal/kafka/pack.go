package kafka

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/weirstream/weir/internal/broker"
)

const (
	// batchBytes is also the least that a reader of the batch has to hold. It is just under a size of
	// buffer, so that the room which compression asks for does not take the next.
	batchBytes = 511 << 10
	roundBytes = 4 << 20
)

// A packer puts records into rounds of batches, with at most one batch for each partition. It fills
// one round while the last is written, so a transaction of any size needs the memory of two.
type packer struct {
	client *client
	write  func(context.Context, []*outBatch) error
	now    int64
	topics map[string]*packedTopic
	// topic is that of the last record, which the next is likely to share.
	topic *packedTopic

	filling      []*outBatch
	fillingBytes int
	// writing is the round whose outcome will come on written.
	writing []*outBatch
	written chan error
	ends    map[broker.Partition]int64
}

type packedTopic struct {
	name       string
	id         [16]byte
	batchBytes int
	// filling is by partition.
	filling []*outBatch
}

// pack writes records, and returns the offset after the last in each partition. It stops at the
// first error, and has nothing in flight when it returns.
func (c *client) pack(ctx context.Context, records iter.Seq[*broker.Record], write func(context.Context, []*outBatch) error) (map[broker.Partition]int64, error) {
	p := &packer{
		client:  c,
		write:   write,
		now:     time.Now().UnixMilli(),
		topics:  map[string]*packedTopic{},
		written: make(chan error, 1),
		ends:    map[broker.Partition]int64{},
	}
	var err error
	for record := range records {
		if err = p.add(ctx, record); err != nil {
			break
		}
	}
	if err == nil {
		err = p.flush(ctx)
	}
	if err = worse(err, p.await()); err != nil {
		return nil, err
	}
	return p.ends, nil
}

func (p *packer) add(ctx context.Context, record *broker.Record) error {
	if p.topic == nil || p.topic.name != record.Topic {
		if err := p.turnTo(ctx, record.Topic); err != nil {
			return err
		}
	}
	t := p.topic
	if record.Partition < 0 || record.Partition >= len(t.filling) {
		return fmt.Errorf("topic %q has no partition %d: it has %d", t.name, record.Partition, len(t.filling))
	}
	unixMillis := p.now
	if !record.Time.IsZero() {
		unixMillis = record.Time.UnixMilli()
	}
	for {
		b := t.filling[record.Partition]
		if b == nil {
			b = &outBatch{to: broker.Partition{Topic: t.name, Index: record.Partition}, topicID: t.id}
			t.filling[record.Partition], p.filling = b, append(p.filling, b)
		}
		before := len(b.data)
		fits := b.add(&record.Record, unixMillis, t.batchBytes)
		p.fillingBytes += len(b.data) - before
		if fits && p.fillingBytes < roundBytes {
			return nil
		}
		if err := p.flush(ctx); err != nil || fits {
			return err
		}
	}
}

func (p *packer) turnTo(ctx context.Context, name string) error {
	if p.topic = p.topics[name]; p.topic != nil {
		return nil
	}
	described, err := p.client.lastDescribed(ctx, name)
	if err != nil {
		return err
	}
	p.topic = &packedTopic{
		name:       name,
		id:         described.ID,
		batchBytes: min(batchBytes, described.MaxRecordBytes+framingBytes),
		filling:    make([]*outBatch, described.Partitions),
	}
	p.topics[name] = p.topic
	return nil
}

// flush starts to write the round that was being filled, once the last has been written.
func (p *packer) flush(ctx context.Context) error {
	if err := p.await(); err != nil || len(p.filling) == 0 {
		return err
	}
	round := p.filling
	for _, b := range round {
		p.topics[b.to.Topic].filling[b.to.Index] = nil
	}
	p.writing, p.filling, p.fillingBytes = round, nil, 0
	go func() { p.written <- p.write(ctx, round) }()
	return nil
}

func (p *packer) await() error {
	round := p.writing
	if round == nil {
		return nil
	}
	p.writing = nil
	if err := <-p.written; err != nil {
		return err // A request that was given up may still point to the buffers, so they are not reused.
	}
	for _, b := range round {
		p.ends[b.to] = b.end
		returnBuffer(b.data)
	}
	return nil
}
