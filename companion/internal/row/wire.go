package row

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// A kind is the byte that says what a cell holds.
type kind byte

const (
	null      kind = 0x02
	signed    kind = 0x03
	unsigned  kind = 0x04
	double    kind = 0x05
	boolean   kind = 0x06
	text      kind = 0x10
	nested    kind = 0x11
	composite kind = 0x12
)

// kindNames has the types as a schema spells them.
var kindNames = map[kind]string{signed: "int64", unsigned: "uint64", double: "double", boolean: "boolean", text: "string", nested: "any"}

// A cell is one value of a row. A number is in bits, as the wire has it, and anything else in data.
type cell struct {
	column uint64
	kind   kind
	bits   uint64
	data   []byte
}

// appendHeader starts a row: its version, which is always 0, and how many cells follow.
func appendHeader(dst []byte, cells int) []byte {
	return protowire.AppendVarint(append(dst, 0), uint64(cells))
}

// Empty returns a row with no cells.
func Empty() []byte { return appendHeader(nil, 0) }

func (c cell) appendTo(dst []byte) []byte {
	dst = append(protowire.AppendVarint(dst, c.column), byte(c.kind))
	switch c.kind {
	case null:
		return dst
	case double:
		return binary.LittleEndian.AppendUint64(dst, c.bits)
	case text, nested:
		return protowire.AppendBytes(dst, c.data)
	}
	return protowire.AppendVarint(dst, c.bits)
}

// scalar returns the value of a cell that is neither null nor nested.
func (c cell) scalar() any {
	switch c.kind {
	case signed:
		return protowire.DecodeZigZag(c.bits)
	case unsigned:
		return c.bits
	case double:
		return math.Float64frombits(c.bits)
	case boolean:
		return c.bits != 0
	}
	return string(c.data)
}

var errCut = errors.New("the row is cut short, or has a number of more than 64 bits")

// eachCell parses a row. The cells share its memory.
func eachCell(data []byte, visit func(cell) error) error {
	version, n := protowire.ConsumeVarint(data)
	if n < 0 {
		return errCut
	}
	if version != 0 {
		return fmt.Errorf("the row has version %d, and only 0 is known", version)
	}
	count, m := protowire.ConsumeVarint(data[n:])
	if m < 0 {
		return errCut
	}
	data = data[n+m:]
	for range count {
		c, rest, err := cutCell(data)
		if err == nil {
			err = visit(c)
		}
		if err != nil {
			return err
		}
		data = rest
	}
	if len(data) > 0 {
		return fmt.Errorf("the row has %d bytes after its last value", len(data))
	}
	return nil
}

func cutCell(data []byte) (c cell, rest []byte, err error) {
	var n int
	if c.column, n = protowire.ConsumeVarint(data); n < 0 || n == len(data) {
		return c, nil, errCut
	}
	switch c.kind, data = kind(data[n]), data[n+1:]; c.kind {
	case null:
		n = 0
	case signed, unsigned, boolean:
		c.bits, n = protowire.ConsumeVarint(data)
	case double:
		c.bits, n = protowire.ConsumeFixed64(data)
	case composite: // it is YSON too
		c.kind = nested
		fallthrough
	case text, nested:
		c.data, n = protowire.ConsumeBytes(data)
	default:
		return c, nil, fmt.Errorf("the row has a value of the unknown type %#02x", byte(c.kind))
	}
	if n < 0 {
		return c, nil, errCut
	}
	return c, data[n:], nil
}
