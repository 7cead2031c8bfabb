package kafka

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/connect"
)

var (
	errMalformed = errors.New("a batch of records is malformed")
	decompressor = kgo.DefaultDecompressor()
)

// An inBatch is a whole batch as a broker sent it, with a checksum that has been verified.
type inBatch []byte

func (b inBatch) int64At(at int) int64 { return int64(binary.BigEndian.Uint64(b[at:])) }
func (b inBatch) int32At(at int) int32 { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b inBatch) attributes() uint16   { return binary.BigEndian.Uint16(b[atAttributes:]) }

// end is the offset after the batch. It stays the same when compaction removes the last records.
func (b inBatch) end() int64 { return b.int64At(0) + int64(b.int32At(atLastDelta)) + 1 }

type abortedTransaction = kmsg.FetchResponseTopicPartitionAbortedTransaction

// committedBatches splits what was fetched from an offset, and keeps the batches that have committed
// records. With an error, the result covers what came before it.
func committedBatches(data []byte, offset int64, aborted []abortedTransaction) (r fetched) {
	slices.SortFunc(aborted, func(a, b abortedTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	isAborting := map[int64]bool{}
	for r.next = offset; len(data) > atMagic; {
		size := atLeaderEpoch + int(inBatch(data).int32At(atLength))
		if size > len(data) { // The size limit cut it off.
			break
		}
		if format := data[atMagic]; format != recordFormat {
			r.err = fmt.Errorf("the records are in format %d, from before Kafka 0.11: start after them, or copy them to a new topic", format)
			return r
		}
		if size < atRecords {
			r.err = errMalformed
			return r
		}
		batch := inBatch(data[:size:size])
		data = data[size:]
		if crc32.Checksum(batch[atAttributes:], castagnoli) != uint32(batch.int32At(atChecksum)) {
			r.err = errors.New("a batch of records does not match its checksum: check the broker's disk")
			return r
		}

		for len(aborted) > 0 && aborted[0].FirstOffset < batch.end() {
			isAborting[aborted[0].ProducerID] = true
			aborted = aborted[1:]
		}
		producer := batch.int64At(atProducerID)
		switch attributes := batch.attributes(); {
		case attributes&controlBit != 0:
			if isAborting[producer] && isAbortMarker(batch) {
				delete(isAborting, producer)
			}
		case attributes&transactionalBit != 0 && isAborting[producer]:
		case batch.int32At(atCount) > 0 && batch.end() > offset:
			r.batches = append(r.batches, batch)
		}
		r.next, r.last = max(r.next, batch.end()), lastBatch{batch.int32At(atLeaderEpoch), batch.end()}
	}
	return r
}

func isAbortMarker(batch inBatch) bool {
	var d decoder
	if d.open(batch) != nil || d.left == 0 || d.next() != nil {
		return false
	}
	// A marker's key is a version and then a type.
	return len(d.record.Key) >= 4 && binary.BigEndian.Uint16(d.record.Key[2:]) == uint16(kmsg.ControlRecordKeyTypeAbort)
}

// A decoder goes through the records of a batch. They point into it, or into its decompressed copy.
type decoder struct {
	offset int64
	record connect.Record

	left                 int32
	data                 []byte
	at                   int
	isMalformed          bool
	baseOffset, baseTime int64
	hasOneTime           bool
	// spareHeaders is cut up among records and never reused, since a reader may keep their headers.
	spareHeaders []connect.Header
}

func (d *decoder) open(batch inBatch) error {
	*d = decoder{baseOffset: batch.int64At(0), baseTime: batch.int64At(atBaseTime)}
	if batch.attributes()&appendTimeBit != 0 {
		d.baseTime, d.hasOneTime = batch.int64At(atMaxTime), true
	}
	data, err := decompressor.Decompress(batch[atRecords:], kgo.CompressionCodecType(batch.attributes()&codecBits))
	if err != nil {
		return fmt.Errorf("decompressing a batch of records: %w", err)
	}
	d.data, d.left = data, max(batch.int32At(atCount), 0)
	return nil
}

// next decodes a record. There must be one left.
func (d *decoder) next() error {
	size := d.varint()
	start := d.at
	d.at++ // A record's attributes are unused.
	unixMillis := d.baseTime + d.varint()
	if d.hasOneTime {
		unixMillis = d.baseTime
	}
	d.offset = d.baseOffset + d.varint()
	r := &d.record
	r.Time = time.Time{}
	if unixMillis != -1 { // That means none.
		r.Time = time.UnixMilli(unixMillis)
	}
	r.Key = d.field()
	r.Value = d.field()
	r.Tombstone = r.Value == nil
	if count := d.varint(); count == 0 {
		r.Headers = nil
	} else {
		r.Headers = d.headers(count, r.Headers)
	}
	d.left--
	if d.isMalformed || int64(d.at-start) != size {
		return errMalformed
	}
	return nil
}

func (d *decoder) headers(count int64, previous []connect.Header) []connect.Header {
	if count < 0 || count > int64(len(d.data)-d.at)/2 {
		d.isMalformed = true
		return nil
	}
	if int(count) > len(d.spareHeaders) {
		d.spareHeaders = make([]connect.Header, max(count, min(count*int64(d.left), 256)))
	}
	headers := d.spareHeaders[:count:count]
	d.spareHeaders = d.spareHeaders[count:]
	for i := range headers {
		if key := d.field(); i < len(previous) && previous[i].Key == string(key) {
			headers[i].Key = previous[i].Key
		} else {
			headers[i].Key = string(key)
		}
		headers[i].Value = d.field()
	}
	return headers
}

func (d *decoder) varint() int64 {
	var n uint64
	for at, shift := d.at, 0; at < len(d.data) && shift < 64; at, shift = at+1, shift+7 {
		b := d.data[at]
		n |= uint64(b&0x7f) << shift
		if b < 0x80 {
			d.at = at + 1
			return int64(n>>1) ^ -int64(n&1)
		}
	}
	d.isMalformed = true
	return -1
}

// field returns nil for a null field alone.
func (d *decoder) field() []byte {
	length := d.varint()
	if length < 0 {
		return nil
	}
	if length > int64(len(d.data)-d.at) {
		d.isMalformed = true
		return nil
	}
	start := d.at
	d.at += int(length)
	return d.data[start:d.at:d.at]
}
