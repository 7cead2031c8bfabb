package kafka

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/broker"
)

// Where the fields of a batch's header start, in Kafka's record format 2.
const (
	atLength      = 8
	atLeaderEpoch = 12
	atMagic       = 16
	atChecksum    = 17
	atAttributes  = 21
	atLastDelta   = 23
	atBaseTime    = 27
	atMaxTime     = 35
	atProducerID  = 43
	atCount       = 57
	atRecords     = 61
)

// The bits of a batch's attributes.
const (
	codecBits        = 0x07
	appendTimeBit    = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
)

const (
	recordFormat = 2
	// compressFromBytes is the size below which compression saves too little to pay.
	compressFromBytes = 1 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// An outBatch is records on their way to one partition.
type outBatch struct {
	to      broker.Partition
	topicID [16]byte
	// data starts with room for the header.
	data              []byte
	count             int32
	baseTime, maxTime int64
	// end is the offset after the last record, once a broker has taken the batch, and until then 0.
	end int64
}

// add appends a record, unless the batch has others and would outgrow the limit.
func (b *outBatch) add(r *connect.Record, unixMillis int64, limit int) (fits bool) {
	if b.count == 0 {
		b.baseTime, b.maxTime = unixMillis, unixMillis
	}
	value := r.Value
	if r.Tombstone {
		value = nil
	}
	timeDelta := unixMillis - b.baseTime
	size := 1 + varintSize(timeDelta) + varintSize(int64(b.count)) + fieldSize(len(r.Key)) + fieldSize(len(value)) + varintSize(int64(len(r.Headers)))
	for _, h := range r.Headers {
		size += fieldSize(len(h.Key)) + fieldSize(len(h.Value))
	}
	total := max(len(b.data), atRecords) + varintSize(int64(size)) + size
	if total > limit && b.count > 0 {
		return false
	}
	if total > cap(b.data) {
		larger := takeBuffer(total)[:max(len(b.data), atRecords)]
		copy(larger, b.data)
		returnBuffer(b.data)
		b.data = larger
	}

	data := binary.AppendVarint(b.data, int64(size))
	data = append(data, 0) // A record's attributes are unused.
	data = binary.AppendVarint(data, timeDelta)
	data = binary.AppendVarint(data, int64(b.count))
	data = appendField(data, r.Key, r.Key == nil)
	data = appendField(data, value, r.Tombstone)
	data = binary.AppendVarint(data, int64(len(r.Headers)))
	for _, h := range r.Headers {
		data = append(binary.AppendVarint(data, int64(len(h.Key))), h.Key...)
		data = appendField(data, h.Value, h.Value == nil)
	}
	b.data = data
	b.count++
	b.maxTime = max(b.maxTime, unixMillis)
	return true
}

func varintSize(n int64) int { return (bits.Len64(uint64(n<<1^n>>63)|1) + 6) / 7 }

// fieldSize holds for a null field too, whose length of -1 takes one byte as 0 does.
func fieldSize(length int) int { return varintSize(int64(length)) + length }

func appendField(data, field []byte, isNull bool) []byte {
	if isNull {
		return append(data, 1) // The varint for -1.
	}
	return append(binary.AppendVarint(data, int64(len(field))), field...)
}

// seal compresses the records and fills in the header.
func (b *outBatch) seal(by identity, sequence int32, isTransactional bool) {
	var attributes uint16
	if isTransactional {
		attributes = transactionalBit
	}
	if b.compress() {
		attributes |= uint16(kgo.CodecSnappy)
	}
	order := binary.BigEndian
	header := order.AppendUint64(b.data[:0], 0) // The broker sets the offset,
	header = order.AppendUint32(header, uint32(len(b.data)-atLeaderEpoch))
	header = order.AppendUint32(header, 1<<32-1) // and its epoch.
	header = append(header, recordFormat, 0, 0, 0, 0)
	header = order.AppendUint16(header, attributes)
	header = order.AppendUint32(header, uint32(b.count-1))
	header = order.AppendUint64(header, uint64(b.baseTime))
	header = order.AppendUint64(header, uint64(b.maxTime))
	header = order.AppendUint64(header, uint64(by.id))
	header = order.AppendUint16(header, uint16(by.epoch))
	header = order.AppendUint32(header, uint32(sequence))
	order.PutUint32(b.data[len(header):], uint32(b.count))
	order.PutUint32(b.data[atChecksum:], crc32.Checksum(b.data[atAttributes:], castagnoli))
}

// compress uses Snappy, the cheapest of Kafka's codecs to write, if that makes the batch smaller.
func (b *outBatch) compress() (isCompressed bool) {
	records := b.data[atRecords:]
	if len(records) < compressFromBytes {
		return false
	}
	room := atRecords + s2.MaxEncodedLen(len(records))
	packed := takeBuffer(room)[:room]
	packed = packed[:atRecords+len(s2.EncodeSnappy(packed[atRecords:], records))]
	if isCompressed = len(packed) < len(b.data); isCompressed {
		b.data, packed = packed, b.data
	}
	returnBuffer(packed)
	return isCompressed
}

// Buffers come in powers of two, so that a quiet partition does not sit on a busy one's.
const (
	smallestBufferBits = 12
	largestBufferBits  = 20
)

var buffers [largestBufferBits + 1]sync.Pool

func takeBuffer(capacity int) []byte {
	class := max(bits.Len(uint(capacity-1)), smallestBufferBits)
	if class > largestBufferBits {
		return make([]byte, 0, capacity)
	}
	if buffer, ok := buffers[class].Get().(*[]byte); ok {
		return (*buffer)[:0]
	}
	return make([]byte, 0, 1<<class)
}

func returnBuffer(buffer []byte) {
	if size := cap(buffer); size > 0 && size <= 1<<largestBufferBits {
		buffers[bits.Len(uint(size-1))].Put(&buffer)
	}
}
