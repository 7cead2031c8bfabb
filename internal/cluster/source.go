package cluster

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/task"
)

// A source is one that reads a topic.
type source struct {
	*plan.Source
	start sourceStart
	// present holds the partitions' ends as of the worker's start.
	present []int64
	// stops, unless nil, holds the offsets to read no further than. In a finite source they are its end.
	stops             []int64
	isFinite, mayLose bool
	latest            atomic.Pointer[listing]
}

// A listing is the ends of a topic's partitions, as they were at some time or later.
type listing struct {
	ends []int64
	at   time.Time
}

// shareOf returns the share that reads a partition.
func (s *source) shareOf(partition, shares int) int {
	if s.start.IsByKey {
		return task.Origin{Source: s.Name, Partition: strconv.Itoa(partition)}.Route().Task(shares)
	}
	return partition % shares
}

// A sourcePart is the connector for the partitions of a source that one share reads.
type sourcePart struct {
	*source
	worker *Worker
	share  int
}

func (sourcePart) NumbersPartitions() {}

func (s sourcePart) Partitions(context.Context) (partitions []connect.Partition, _ error) {
	for i, end := range s.latest.Load().ends {
		if s.shareOf(i, s.worker.site.Shares) != s.share {
			continue
		}
		if s.stops != nil {
			end = s.stops[i]
		}
		partitions = append(partitions, connect.Partition{Name: strconv.Itoa(i), Size: end, Start: positionOf(s.start.Offsets[i])})
	}
	return partitions, nil
}

func (sourcePart) PositionAt(offset int64) []byte { return positionOf(offset) }

func positionOf(offset int64) []byte { return binary.AppendVarint(nil, offset) }

func (s sourcePart) Open(_ context.Context, partition string, position []byte, _ bool) (connect.Reader, error) {
	index, err := strconv.Atoi(partition)
	r := &reader{sourcePart: s, from: broker.Partition{Topic: s.start.Topic.Name, Index: index}, stop: math.MaxInt64}
	if r.next, _ = binary.Varint(position); s.stops != nil {
		r.stop = s.stops[index]
	}
	r.fetch()
	return r, err
}

type reader struct {
	sourcePart
	from       broker.Partition
	next, stop int64
	// cursor is nil if there was nothing to read.
	cursor broker.Cursor
}

func (r *reader) fetch() {
	if r.next < r.stop {
		r.cursor = r.worker.site.Client.Read(r.from, r.next, r.worker.engine.Wake)
	}
}

func (r *reader) Read(ctx context.Context, batch *connect.Batch, limit int) error {
	if r.next < r.stop {
		err := r.cursor.Read(r.stop, func(offset int64, record *connect.Record) bool {
			batch.Add(offset, withOwnTime(*record))
			return len(batch.Items) < limit && len(batch.Data) < connect.BatchBytes
		})
		if r.next = r.cursor.Position(); errors.Is(err, broker.ErrOutOfRange) {
			err = r.passLoss(ctx)
		}
		if err != nil {
			return err
		}
	}
	if batch.Progress = r.next; r.isFinite && r.next >= r.stop {
		return io.EOF
	}
	batch.Behind = len(batch.Items) == 0 && !r.isCaughtUp()
	return nil
}

// isCaughtUp takes the brokers' word for it, since a fetch that is slow also brings nothing.
func (r *reader) isCaughtUp() bool {
	latest := r.latest.Load()
	return r.next >= latest.ends[r.from.Index] && r.worker.Engine.Now().Sub(latest.at) < 3*watchEvery
}

// passLoss goes on from the oldest record, if the spec allows that.
func (r *reader) passLoss(ctx context.Context) error {
	oldest, err := r.worker.site.Client.Offsets(ctx, r.from.Topic, broker.Oldest)
	if err != nil {
		return err
	}
	first := oldest[r.from.Index]
	if first <= r.next {
		return fmt.Errorf("partition %d of topic %s now ends before offset %d, which was read: the brokers have lost records; start over with the reset command or a new id",
			r.from.Index, r.from.Topic, r.next)
	}
	lost := fmt.Sprintf("offsets %d to %d in partition %d of topic %s were deleted before they were read", r.next, first-1, r.from.Index, r.from.Topic)
	if !r.mayLose {
		return fmt.Errorf("%s: raise the topic's retention, and set sources.%s.allow_missing=true to go on without them", lost, r.Name)
	}
	r.worker.Engine.Logger.Warn(lost, "source", r.Name)
	r.cursor.Close()
	r.next, r.cursor = first, nil
	r.fetch()
	return nil
}

// withOwnTime undoes what a sink does to a time that its topic would not keep.
func withOwnTime(r connect.Record) connect.Record {
	if last := len(r.Headers) - 1; last >= 0 && r.Headers[last].Key == timeHeader {
		if at, err := time.Parse(time.RFC3339, string(r.Headers[last].Value)); err == nil {
			r.Time, r.Headers = at, slices.Clip(r.Headers[:last])
		}
	}
	return r
}

func (r *reader) Position() []byte { return positionOf(r.next) }

func (r *reader) Close() error {
	if r.cursor != nil {
		r.cursor.Close()
	}
	return nil
}
