package kafka

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/kafka/kafkatest"
)

func assorted() []connect.Record {
	now := time.Now().Truncate(time.Millisecond)
	return []connect.Record{
		{Key: []byte("k"), Value: bytes.Repeat([]byte("compressible "), 500), Time: now},
		{Key: []byte{}, Value: []byte{}, Time: now.Add(-24 * time.Hour)},
		{Tombstone: true, Time: now.Add(time.Minute), Headers: []connect.Header{{Key: "null"}, {Key: "", Value: []byte{}}}},
	}
}

func TestRecordsMeanTheSameToAnotherClient(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Start(t)
	w := newWorker(newRig(t, cluster))
	want := assorted()
	var ours []*broker.Record
	for _, record := range want {
		ours = append(ours, &broker.Record{Topic: w.first.Topic, Record: record})
	}
	w.Write(w.leases, ours...)

	theirs := cluster.Read(w.first.Topic)
	var got []connect.Record
	for _, r := range theirs {
		record := connect.Record{Key: r.Key, Value: r.Value, Time: r.Timestamp, Tombstone: r.Value == nil}
		for _, h := range r.Headers {
			record.Headers = append(record.Headers, connect.Header(h))
		}
		got = append(got, record)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("what franz-go reads differs (-want +got):\n%s", diff)
	}

	codecs := []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
	for _, codec := range codecs {
		var copies []*kgo.Record
		for _, r := range theirs {
			copies = append(copies, &kgo.Record{Topic: r.Topic, Partition: 1, Key: r.Key, Value: r.Value, Timestamp: r.Timestamp, Headers: r.Headers})
		}
		other := cluster.Client(kgo.ProducerBatchCompression(codec), kgo.RecordPartitioner(kgo.ManualPartitioner()))
		w.Must(other.ProduceSync(w.Ctx, copies...).FirstErr())
	}
	if diff := cmp.Diff(slices.Repeat(want, len(codecs)), w.ReadAll(w.other)); diff != "" {
		t.Errorf("what franz-go wrote differs (-want +got):\n%s", diff)
	}
}

func sealed(records ...connect.Record) []byte {
	var b outBatch
	for _, record := range records {
		b.add(&record, record.Time.UnixMilli(), batchBytes)
	}
	b.seal(identity{}, 0, false)
	return b.data
}

func withChecksum(batch []byte) []byte {
	binary.BigEndian.PutUint32(batch[atChecksum:], crc32.Checksum(batch[atAttributes:], castagnoli))
	return batch
}

func TestOddBatches(t *testing.T) {
	whole := sealed(assorted()...)
	changed := func(at int, to byte) []byte {
		batch := slices.Clone(whole)
		batch[at] = to
		return batch
	}
	for name, test := range map[string]struct {
		data []byte
		kept int
		next int64
		err  string
	}{
		"cut off after a whole one": {data: slices.Concat(whole, whole[:len(whole)-1]), kept: 1, next: 3},
		"emptied by compaction":     {data: withChecksum(changed(atRecords-1, 0)), next: 3},
		"damaged":                   {data: changed(atRecords+5, ^whole[atRecords+5]), err: "checksum"},
		"in an old format":          {data: changed(atMagic, 1), err: "format 1"},
		"of negative length":        {data: changed(atLength, 0xff), err: "malformed"},
	} {
		got := committedBatches(test.data, 0, nil)
		kept, next, err := got.batches, got.next, got.err
		if len(kept) != test.kept || next != test.next || (err == nil) != (test.err == "") || err != nil && !strings.Contains(err.Error(), test.err) {
			t.Errorf("%s: kept %d batches up to %d, with the error %v", name, len(kept), next, err)
		}
	}
}

func TestABrokersTimeReplacesTheWriters(t *testing.T) {
	records := assorted()
	batch := sealed(records...)
	batch[atAttributes+1] |= appendTimeBit
	var d decoder
	if err := d.open(batch); err != nil {
		t.Fatal(err)
	}
	for range records {
		if err := d.next(); err != nil || !d.record.Time.Equal(records[2].Time) {
			t.Errorf("the time is %v with the error %v, want the batch's latest", d.record.Time, err)
		}
	}
}

func FuzzDecodingStaysInBounds(f *testing.F) {
	records := sealed(assorted()[1:]...)[atRecords:]
	for i := range records {
		f.Add(records[:i])
		f.Add(slices.Concat(records[:i], []byte{0x7e}, records[i+1:]))
	}
	f.Fuzz(func(t *testing.T, records []byte) {
		d := decoder{data: slices.Clip(records), left: 2}
		for d.left > 0 && d.next() == nil {
			if d.at > len(records) {
				t.Fatalf("a record ends at %d of %d bytes", d.at, len(records))
			}
		}
	})
}
