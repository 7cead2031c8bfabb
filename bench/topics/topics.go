// Package topics feeds and times a pipeline that runs between two topics. It sees only the broker,
// so it treats every engine alike, and leaves start-up and warm-up out for all of them.
package topics

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstream/weir/bench/workload"
)

// pollEvery bounds the error of a time that is taken by asking the broker.
const pollEvery = 10 * time.Millisecond

// A Pair is the input and output topics of one run.
type Pair struct {
	job        workload.Job
	events     *workload.Events
	partitions int

	// client writes outside transactions and reads the output; loader writes in them.
	client, loader *kgo.Client
	admin          *kadm.Client

	// nextEvent is the index of the first event that has not been sent.
	nextEvent int
	// read holds, for each partition of the output, the first offset that has not been read.
	read offsets
}

// A Result is what one run has measured.
type Result struct {
	Took time.Duration
	// CPUSeconds is what the engine has used in that time.
	CPUSeconds float64
	// P99 is the latency of a paced run.
	P99    time.Duration
	Output workload.Digest
}

// A CPUMeter returns the CPU seconds that the engine has used so far.
type CPUMeter func() (float64, error)

// Create makes a job's topics.
func Create(ctx context.Context, job workload.Job, partitions int) (*Pair, error) {
	connect := func(options ...kgo.Opt) (*kgo.Client, error) {
		return kgo.NewClient(append(options, kgo.SeedBrokers(job.Broker), kgo.RecordPartitioner(kgo.ManualPartitioner()),
			kgo.DefaultProduceTopic(job.InputTopic()), kgo.ProducerBatchCompression(kgo.Lz4Compression()),
			kgo.MetadataMinAge(100*time.Millisecond))...)
	}
	client, err := connect(kgo.ProducerLinger(0), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return nil, err
	}
	loader, err := connect(kgo.TransactionalID(job.ID+"-loader"), kgo.TransactionTimeout(10*time.Minute),
		kgo.ProducerBatchMaxBytes(256<<10))
	if err != nil {
		client.Close()
		return nil, err
	}
	p := &Pair{
		job: job, events: job.Events(), partitions: partitions,
		client: client, loader: loader, admin: kadm.NewClient(client), read: make(offsets, partitions),
	}
	// The records' times are years old.
	keep := map[string]*string{"retention.ms": kadm.StringPtr("-1")}
	made, err := p.admin.CreateTopics(ctx, int32(partitions), 1, keep, job.InputTopic(), job.OutputTopic())
	if err = errors.Join(err, made.Error()); err != nil {
		return nil, errors.Join(fmt.Errorf("making the topics of %s: %w", job.ID, err), p.Delete(ctx))
	}
	client.AddConsumeTopics(job.OutputTopic())
	return p, nil
}

// Delete removes the topics, and those that the engine has made.
func (p *Pair) Delete(ctx context.Context) error {
	defer p.client.Close()
	p.loader.Close()
	p.client.PurgeTopicsFromConsuming(p.job.OutputTopic())
	all, err := kadm.NewClient(p.client).ListTopics(ctx)
	if err != nil {
		return err
	}
	var ours []string
	for name := range all {
		if strings.Contains(name, p.job.ID) {
			ours = append(ours, name)
		}
	}
	_, err = p.admin.DeleteTopics(ctx, ours...)
	return err
}

// WarmUp waits until the engine's group has so many members at work, and puts some records through it.
func (p *Pair) WarmUp(ctx context.Context, members, records int) error {
	if err := p.awaitGroup(ctx, members); err != nil {
		return err
	}
	if _, _, err := p.burst(ctx, records, func() (float64, error) { return 0, nil }); err != nil {
		return fmt.Errorf("warming up: %w", err)
	}
	return p.awaitGroup(ctx, members)
}

func (p *Pair) awaitGroup(ctx context.Context, members int) error {
	return poll(ctx, fmt.Sprintf("%d members of group %s to have tasks", members, p.job.ID), 5*pollEvery, func() (bool, error) {
		// The group, and even its coordinator, may not exist yet.
		groups, _ := p.admin.DescribeGroups(ctx, p.job.ID)
		group, working := groups[p.job.ID], 0
		for _, member := range group.Members {
			if assigned, ok := member.Assigned.AsConsumer(); ok && len(assigned.Topics) > 0 {
				working++
			}
		}
		return group.State == "Stable" && working == members, nil
	})
}

func poll(ctx context.Context, what string, every time.Duration, isDone func() (bool, error)) error {
	for {
		done, err := isDone()
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		if err != nil {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
		if done {
			return nil
		}
		time.Sleep(every)
	}
}

// offsets holds one for each partition of a topic.
type offsets []int64

func (o offsets) sum() (sum int64) {
	for _, offset := range o {
		sum += offset
	}
	return sum
}

func (o offsets) reach(other offsets) bool {
	for i := range o {
		if o[i] < other[i] {
			return false
		}
	}
	return true
}

// visibleOutput returns how far a read_committed consumer could read the output.
func (p *Pair) visibleOutput(ctx context.Context) (offsets, error) {
	listed, err := p.admin.ListCommittedOffsets(ctx, p.job.OutputTopic())
	if err = errors.Join(err, listed.Error()); err != nil {
		return nil, err
	}
	ends := make(offsets, p.partitions)
	listed.Each(func(o kadm.ListedOffset) { ends[o.Partition] = o.Offset })
	return ends, nil
}

// readOutput reads committed results until it has at least so many and has come to some offsets.
// It calls each with every one, and the time at which that arrived.
func (p *Pair) readOutput(ctx context.Context, want int, upTo offsets, each func(*kgo.Record, time.Time)) (digest workload.Digest, _ error) {
	for digest.Count < int64(want) || !p.read.reach(upTo) {
		fetches := p.client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return digest, fmt.Errorf("after %d of %d results: %w", digest.Count, want, errors.Join(err, context.Cause(ctx)))
		}
		now := time.Now()
		fetches.EachRecord(func(r *kgo.Record) {
			p.read[r.Partition] = r.Offset + 1
			if !r.Attrs.IsControl() && !isCloser(r.Key) {
				digest.AddBytes(r.Value)
				each(r, now)
			}
		})
	}
	if digest.Count > int64(want) {
		return digest, fmt.Errorf("there are %d results, and should be %d", digest.Count, want)
	}
	return digest, nil
}
