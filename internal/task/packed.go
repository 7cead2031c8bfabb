package task

import (
	"encoding/binary"
	"fmt"

	"github.com/weirstream/weir/internal/keys"
	"github.com/weirstream/weir/internal/pack"
)

// Packed is a shuffle's records as they cross between processes. Each is its envelope, as a change
// from the one before, and then its routed key and its encoded value.
type Packed struct {
	Data []byte
	// The receiver takes the records from index From to To.
	From, To int
}

// An envelope starts with a varint of these flags and one of the change in its offset.
// The fields that are flagged follow, in this order.
const (
	newTime = 1 << iota
	newMark
	newOrigin
	newLineage
	newOrder
	newExtra
	noExtra
)

// packedBytes is the size at which packed records are passed on.
const packedBytes = 256 << 10

type packer struct {
	Packed
	last Meta
}

func (p *packer) add(meta *Meta, routed, value []byte) {
	last, at := &p.last, len(p.Data)
	flags, data := byte(0), binary.AppendVarint(append(p.Data, 0), meta.Offset-last.Offset)
	if meta.Time != last.Time {
		flags, data = flags|newTime, binary.AppendVarint(data, meta.Time-last.Time)
	}
	if meta.Mark != last.Mark {
		flags, data = flags|newMark, binary.AppendVarint(data, meta.Mark-last.Mark)
	}
	if meta.Source != last.Source || meta.Partition != last.Partition {
		flags, data = flags|newOrigin, binary.BigEndian.AppendUint64(data, uint64(meta.Source)<<32|uint64(meta.Partition))
	}
	if meta.Lineage != last.Lineage {
		flags, data = flags|newLineage, binary.BigEndian.AppendUint64(data, meta.Lineage)
	}
	if meta.Order != last.Order {
		flags, data = flags|newOrder, binary.BigEndian.AppendUint64(data, meta.Order)
	}
	switch extra := meta.Extra; extra {
	case last.Extra:
	case nil:
		flags |= noExtra
	default:
		flags, data = flags|newExtra, pack.AppendHeaders(pack.AppendBytes(data, extra.Key), extra.Headers)
		data = pack.AppendBytes(pack.AppendBytes(data, extra.Trace), extra.Links)
	}
	data[at] = flags
	p.Data, p.To, p.last = pack.AppendBytes(pack.AppendBytes(data, routed), value), p.To+1, *meta
}

type unpacker struct {
	pack.Reader
	meta   Meta
	extras []Extra
}

// next moves the envelope on to that of the next record.
func (u *unpacker) next() (routed, value []byte) {
	meta, flags := &u.meta, u.Uvarint()
	meta.Offset += u.Varint()
	if flags&newTime != 0 {
		meta.Time += u.Varint()
	}
	if flags&newMark != 0 {
		meta.Mark += u.Varint()
	}
	if flags&newOrigin != 0 {
		origin := u.Uint64()
		meta.Source, meta.Partition = uint32(origin>>32), uint32(origin)
	}
	if flags&newLineage != 0 {
		meta.Lineage = u.Uint64()
	}
	if flags&newOrder != 0 {
		meta.Order = u.Uint64()
	}
	if flags&newExtra != 0 {
		meta.Extra = newExtraIn(&u.extras, Extra{Key: u.Bytes(), Headers: u.Headers(), Trace: u.Bytes(), Links: u.Bytes()})
	} else if flags&noExtra != 0 {
		meta.Extra = nil
	}
	if routed, value = u.Bytes(), u.Bytes(); len(routed) < keys.RouteBytes {
		u.Err = pack.ErrDamaged
	}
	return routed, value
}

// unpack adds records to a batch.
func (s *Shuffle[K, T]) unpack(t *Task, p *Packed, b *Keyed[K, T]) error {
	u := unpacker{Reader: pack.Reader{Rest: p.Data}}
	var value, zero T
	for i := range p.To {
		routed, encoded := u.next()
		if u.Err != nil {
			return Fatal(Blameless(fmt.Errorf("cannot read a shuffled record: %w", u.Err)))
		}
		if i < p.From {
			continue
		}
		value, t.at.Meta = zero, &u.meta
		err := s.Codec.Decode(encoded, &value)
		switch {
		case t.Skips(&u.meta): // it may have been sent before the run was told
			err = t.Skip(t.at.Node, &u.meta, &value)
		case err == nil:
			b.AddRouted(routed, value, &u.meta)
		}
		if err != nil {
			return fmt.Errorf("cannot decode a shuffled record: %w", err)
		}
	}
	t.at.Meta = nil
	return nil
}
