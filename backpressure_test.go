package weir_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/spec"
)

const backlogRecords = 2000

// A backlog is a source whose two partitions each have an event a second. One is far ahead, and the
// other is found empty at first, so that it is on its way to being idle when the sink blocks.
type backlog struct{ hasFilled atomic.Bool }

func (*backlog) Partitions(context.Context) ([]connect.Partition, error) {
	return []connect.Partition{{Name: "ahead"}, {Name: "behind"}}, nil
}

func (b *backlog) Open(_ context.Context, partition string, _ []byte, _ bool) (connect.Reader, error) {
	return &backlogReader{backlog: b, key: partition}, nil
}

type backlogReader struct {
	*backlog
	key  string
	next int
}

func (r *backlogReader) Read(_ context.Context, batch *connect.Batch, limit int) error {
	start, end := 10*backlogRecords, backlogRecords
	if r.key == "behind" {
		if start = 0; !r.hasFilled.Load() {
			return nil
		}
	}
	for ; r.next < end && len(batch.Items) < limit; r.next++ {
		batch.AddValue(int64(r.next), fmt.Appendf(nil, `{"key":%q,"second":%d}`, r.key, start+r.next))
	}
	return nil
}

func (r *backlogReader) Position() []byte { return binary.AppendUvarint(nil, uint64(r.next)) }
func (*backlogReader) Close() error       { return nil }

// A blockingSink says when it is first given output, and then waits to be let go.
type blockingSink struct {
	isBlocked, letGo chan struct{}
	once             sync.Once
}

func (*blockingSink) Frame(payload []byte, r *connect.Record) ([]byte, error) {
	return append(payload, r.Value...), nil
}

func (s *blockingSink) Open(context.Context, []byte) (connect.Writer, error) { return s, nil }
func (*blockingSink) Position() []byte                                       { return []byte{} }
func (*blockingSink) Close() error                                           { return nil }

func (s *blockingSink) Publish(_ context.Context, payloads [][]byte) error {
	if len(payloads) == 0 { // as at the start
		return nil
	}
	s.once.Do(func() {
		close(s.isBlocked)
		<-s.letGo
	})
	return nil
}

func TestABlockedSinkMakesNoPartitionIdleAndNoRecordLate(t *testing.T) {
	const idleAfter = 10 * time.Second
	built, err := plan.Build(func(p *plan.Pipeline) {
		all := weir.Read((*weir.Pipeline)(p), events, weir.EventTime(event.time).MaxDelay(0))
		weir.Map(all, event.key).To(lines)
		weir.Distinct("strict", weir.KeyBy(all, event.key), time.Nanosecond).Discard()
	})
	if err != nil {
		t.Fatal(err)
	}
	pipeline, err := built.Bind(&spec.Spec{
		Sources: map[string]spec.Source{"events": {IdleAfter: idleAfter}}, Runtime: spec.Runtime{Tasks: 2, EpochRecords: 100},
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	var elapsed atomic.Int64
	source, sink := new(backlog), &blockingSink{isBlocked: make(chan struct{}), letGo: make(chan struct{})}
	engine, err := local.Open(t.Context(), local.Config{
		Pipeline: pipeline, Store: new(store.Memory), Until: local.Stopped, Logger: slog.New(slog.DiscardHandler),
		Sources: map[string]connect.Source{"events": source},
		Sinks:   map[string]connect.Sink{"lines": sink, deadletter.Sink: connect.Discard},
		Now:     func() time.Time { return clockStart.Add(time.Duration(elapsed.Load())) },
		// This one publishes on the engine's goroutine, so the sink stops it at the same place each time.
		Scheduler: local.Serial{},
	})
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		<-sink.isBlocked
		source.hasFilled.Store(true)
		elapsed.Store(int64(3 * idleAfter))
		close(sink.letGo)
	}()
	if err := errors.Join(engine.Settle(), engine.Settle(), engine.Close()); err != nil {
		t.Fatal(err)
	}
	counts := engine.Status().Total
	same(t, "records read", counts.Read.Sum(), 2*backlogRecords)
	same(t, "dead letters", counts.DeadLetters, nil)
}
