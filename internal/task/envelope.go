package task

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math/bits"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect"
)

// Meta is the envelope of a record: all that the engine knows of it besides its value.
type Meta struct {
	// Time is the event time, or [instant.None].
	Time int64
	// Mark is the watermark of the record's source partition just before it was read. Lateness is
	// judged by it, and so does not depend on timing.
	Mark int64

	// Source, Partition and Offset name the source record that this one descends from.
	// What has no such ancestor has Source 0, and uses the other two only to be unique.
	Source, Partition uint32
	Offset            int64
	// Lineage hashes the steps and emit indexes that lead here from that record.
	Lineage uint64
	// Order holds those emit indexes in a form that sorts.
	Order uint64

	// Extra is nil for most records. Descendants share it, so it is never changed.
	Extra *Extra
}

// Extra is the part of an envelope that few records have.
type Extra struct {
	// Key is the key that the source record had in its connector.
	Key     []byte
	Headers []connect.Header
	// Trace is an encoded [span.Context].
	Trace []byte
	// Links are the encoded spans of the records that went into a part of a window.
	Links []byte `cbor:",omitempty"`
}

// newExtraIn takes its memory from a block, so that keyed records cost no allocation each.
func newExtraIn(block *[]Extra, extra Extra) *Extra {
	if len(*block) == cap(*block) {
		*block = make([]Extra, 0, min(2*cap(*block)+1, 64))
	}
	*block = append(*block, extra)
	return &(*block)[len(*block)-1]
}

// Child returns the envelope of the record's output with the given index, at a step with that salt.
func (m *Meta) Child(salt uint64, index uint32) Meta {
	child := *m
	child.descend(m, salt, index)
	return child
}

func (m *Meta) descend(parent *Meta, salt uint64, index uint32) {
	m.Lineage = mix(parent.Lineage + salt + uint64(index)*0x9E3779B97F4A7C15)
	m.Order = appendOrder(parent.Order, index)
}

// mix is a bijection in which each bit of x moves about half the bits of the result.
func mix(x uint64) uint64 {
	x = (x ^ x>>32) * 0xD6E8FEB86659FD93
	x = (x ^ x>>32) * 0xD6E8FEB86659FD93
	return x ^ x>>32
}

// appendOrder adds an index to a list that fills a word from the top, with its length in bits in
// the low byte. An index of n bits is written as n ones, a zero and the bits after its first, so
// lists compare as numbers. One that does not fit fills the word, and Lineage breaks the tie.
func appendOrder(order uint64, index uint32) uint64 {
	const room = 56
	used, width := order&0xFF, uint64(bits.Len32(index))
	code, codeBits := uint64(0), uint64(1)
	if width > 0 {
		code, codeBits = (1<<width-1)<<width|uint64(index)&^(1<<(width-1)), 2*width
	}
	order = order&^0xFF | (code<<(64-codeBits)>>used)&^0xFF
	return order | min(used+codeBits, room)
}

// Headers returns the record's headers.
func (m *Meta) Headers() []connect.Header {
	if m.Extra == nil {
		return nil
	}
	return m.Extra.Headers
}

// A Stamped value has an envelope. It is how a record or a timer waits in state.
type Stamped[T any] struct {
	Meta  Meta
	Value T
}

// StampedCodec stores an envelope, and then its value through another codec.
type StampedCodec[T any] struct{ Value codec.Codec[T] }

const metaBytes = 48

var extraCodec = codec.CBOR[Extra]()

// Encode implements [codec.Codec].
func (c StampedCodec[T]) Encode(dst []byte, s *Stamped[T]) ([]byte, error) {
	m := &s.Meta
	for _, word := range [...]uint64{
		uint64(m.Time), uint64(m.Mark), uint64(m.Source)<<32 | uint64(m.Partition), uint64(m.Offset), m.Lineage, m.Order,
	} {
		dst = binary.BigEndian.AppendUint64(dst, word)
	}
	var extra []byte
	if m.Extra != nil {
		var err error
		if extra, err = extraCodec.Encode(nil, m.Extra); err != nil {
			return dst, err
		}
	}
	dst = append(binary.AppendUvarint(dst, uint64(len(extra))), extra...)
	return c.Value.Encode(dst, &s.Value)
}

// Decode implements [codec.Codec].
func (c StampedCodec[T]) Decode(data []byte, s *Stamped[T]) error {
	size, n := binary.Uvarint(data[min(metaBytes, len(data)):])
	if n <= 0 || size > uint64(len(data)-metaBytes-n) {
		return errors.New("the record's envelope is damaged")
	}
	word := func(i int) uint64 { return binary.BigEndian.Uint64(data[8*i:]) }
	s.Meta = Meta{
		Time: int64(word(0)), Mark: int64(word(1)), Source: uint32(word(2) >> 32), Partition: uint32(word(2)),
		Offset: int64(word(3)), Lineage: word(4), Order: word(5),
	}
	rest := data[metaBytes+n:]
	if size > 0 {
		s.Meta.Extra = new(Extra)
		if err := extraCodec.Decode(rest[:size], s.Meta.Extra); err != nil {
			return err
		}
	}
	return c.Value.Decode(rest[size:], &s.Value)
}

// CompareOrigins orders records by source, partition, offset and emit order. It does not depend on
// timing, and only a record compares equal to itself.
func CompareOrigins(a, b *Meta) int {
	switch {
	case a.Source != b.Source:
		return cmp.Compare(a.Source, b.Source)
	case a.Partition != b.Partition:
		return cmp.Compare(a.Partition, b.Partition)
	case a.Offset != b.Offset:
		return cmp.Compare(a.Offset, b.Offset)
	}
	return cmp.Or(cmp.Compare(a.Order, b.Order), cmp.Compare(a.Lineage, b.Lineage))
}
