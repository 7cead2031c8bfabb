package kafka

import (
	"encoding/binary"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/broker/brokertest"
	"github.com/weirstream/weir/internal/kafka/kafkatest"
)

// The fake broker shares the process, so set WEIR_TEST_BROKERS to see the client's own allocations.

const benchPartitions = 4

type bench struct {
	*testing.B
	client broker.Client
	member broker.Member
	leases []broker.Lease
	topic  string
	values [][]byte
}

func newBench(b *testing.B) *bench {
	cluster := kafkatest.Start(b)
	s := &bench{B: b, topic: cluster.Topic("t", benchPartitions)}
	var err error
	s.client, err = Connect(b.Context(), settingsFor(cluster.Brokers), slog.New(slog.DiscardHandler))
	s.must(err)
	b.Cleanup(s.client.Close)
	changed := make(chan struct{}, 10)
	membership := brokertest.Membership(s.topic, 0)
	membership.Changed = func() { changed <- struct{}{} }
	s.member, err = s.client.Join(b.Context(), membership)
	s.must(err)
	<-changed
	s.leases, err = s.member.Leases()
	s.must(err)

	random := rand.New(rand.NewPCG(1, 2))
	for range 1 << 16 {
		s.values = append(s.values, fmt.Appendf(nil, `{"user":"u%07d","page":"/items/%d","count":%d,"last_seen":%d}`,
			random.IntN(1e7), random.IntN(1e4), random.IntN(100), 17e11+random.Int64N(1e9)))
	}
	b.ReportAllocs()
	return s
}

func (s *bench) must(err error) {
	if err != nil {
		s.Fatal(err)
	}
}

// commit writes records of about 85 bytes, one partition after another as a changelog is written.
func (s *bench) commit(records int) map[broker.Partition]int64 {
	keys := make([]byte, 0, 8*records)
	ends, err := s.member.Commit(s.Context(), &broker.Transaction{
		Leases:  s.leases,
		Offsets: map[broker.Partition]broker.Offset{{Topic: s.topic}: {}},
		Records: func(yield func(*broker.Record) bool) {
			record, keys := broker.Record{Topic: s.topic}, keys
			for i := range records {
				keys = binary.BigEndian.AppendUint64(keys, uint64(i))
				record.Key, record.Value, record.Partition = keys[8*i:], s.values[i%len(s.values)], i*benchPartitions/records
				if !yield(&record) {
					return
				}
			}
		},
	})
	s.must(err)
	return ends
}

// follow opens a cursor, and returns the wait for it to reach an offset.
func (s *bench) follow(p broker.Partition) (cursor broker.Cursor, reach func(end int64)) {
	ready := make(chan struct{}, 1)
	cursor = s.client.Read(p, 0, func() {
		select {
		case ready <- struct{}{}:
		default:
		}
	})
	return cursor, func(end int64) {
		for s.must(cursor.Read(end, skipRecord)); cursor.Position() < end; s.must(cursor.Read(end, skipRecord)) {
			<-ready
		}
	}
}

func skipRecord(int64, *connect.Record) bool { return true }

const benchRecords = 1_000_000

func (s *bench) reportRate() {
	s.ReportMetric(benchRecords*float64(s.N)/s.Elapsed().Seconds(), "records/s")
}

func BenchmarkCommitAMillion(b *testing.B) {
	s := newBench(b)
	for b.Loop() {
		s.commit(benchRecords)
	}
	s.reportRate()
}

func BenchmarkReadAMillion(b *testing.B) {
	s := newBench(b)
	ends := s.commit(benchRecords)
	for b.Loop() {
		for p, end := range ends {
			cursor, reach := s.follow(p)
			reach(end)
			cursor.Close()
		}
	}
	s.reportRate()
}

// BenchmarkCommitToVisible times one record from the start of its commit until a cursor has it.
func BenchmarkCommitToVisible(b *testing.B) {
	s := newBench(b)
	p := broker.Partition{Topic: s.topic}
	cursor, reach := s.follow(p)
	defer cursor.Close()
	var total time.Duration
	for b.Loop() {
		start := time.Now()
		reach(s.commit(1)[p])
		total += time.Since(start)
		time.Sleep(20 * time.Millisecond) // Epochs leave the broker time to finish each transaction.
	}
	b.ReportMetric(total.Seconds()*1000/float64(b.N), "ms/commit")
}
