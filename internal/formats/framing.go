package formats

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect"
)

// framingOf says how a codec's records lie in a file.
func framingOf(c any) connect.Framing {
	if table, ok := c.(interface{ Framing() connect.Framing }); ok {
		return table.Framing()
	}
	name := nameOf(c)
	if name == "yson" || name == "yson-binary" {
		return listFragment
	}
	if _, ok := c.(codec.Binary); ok {
		return connect.Framing{
			Name: cmp.Or(name, "length-delimited"), Binary: true, Append: appendDelimited,
			NewSplitter: func(limit int) connect.Splitter { return &delimitedSplitter{limit: limit} },
		}
	}
	return connect.Framing{}
}

var errWideText = errors.New("it has a zero byte at its start, so it is binary, UTF-32, or UTF-16 with no byte-order mark; " +
	"save it as UTF-8, or as UTF-16 with a mark")

// refusingOtherEncodings stops what would else pass for valid UTF-8, with a zero beside each letter.
func refusingOtherEncodings(framing connect.Framing) connect.Framing {
	next := framing.Look
	framing.Look = func(start []byte, atEnd bool) (connect.Verdict, error) {
		const unitBytes = 2
		switch {
		case bytes.IndexByte(start[:min(len(start), unitBytes)], 0) >= 0:
			return connect.Unsure, errWideText
		case len(start) < unitBytes && !atEnd:
			return connect.Unsure, nil
		case next != nil:
			return next(start, atEnd)
		}
		return connect.IsUsual, nil
	}
	return framing
}

func appendDelimited(payload, value []byte) []byte {
	return append(binary.AppendUvarint(payload, uint64(len(value))), value...)
}

var (
	errBadLength = errors.New("its length is not a varint of at most 2 GiB, so the file is damaged or is not length-delimited; " +
		"fetch it again, or choose the codec that wrote it")
	errCutShort = errors.New("wait until the file is complete or fetch it again, and check that it is length-delimited")
)

// A delimitedSplitter cuts records that each follow their length as a varint.
type delimitedSplitter struct {
	limit int
	// passing is how much is left of a record that is over the limit.
	passing int
}

func (s *delimitedSplitter) Split(data []byte, atEnd bool) (connect.Frame, error) {
	if s.passing > 0 {
		return s.pass(data, atEnd)
	}
	length, width := binary.Uvarint(data)
	switch size := width + int(length); {
	case width < 0 || length > math.MaxInt32:
		return connect.Frame{}, errBadLength
	case width == 0 && atEnd && len(data) > 0:
		return connect.Frame{}, fmt.Errorf("it is cut short inside its length; %w", errCutShort)
	case width == 0:
		return connect.Frame{}, nil
	case int(length) > s.limit:
		s.passing = int(length)
		return connect.Frame{Kind: connect.PieceFrame, Size: width}, nil
	case size <= len(data):
		return connect.Frame{Kind: connect.RecordFrame, Size: size, Value: data[width:size]}, nil
	default:
		return connect.Frame{}, lacking(size-len(data), atEnd)
	}
}

func (s *delimitedSplitter) pass(data []byte, atEnd bool) (connect.Frame, error) {
	if len(data) == 0 {
		return connect.Frame{}, lacking(s.passing, atEnd)
	}
	size := min(s.passing, len(data))
	s.passing -= size
	return piece(data[:size], s.passing == 0), nil
}

func lacking(bytes int, atEnd bool) error {
	if !atEnd {
		return nil
	}
	return fmt.Errorf("it is cut short by %d bytes; %w", bytes, errCutShort)
}

func piece(data []byte, isLast bool) connect.Frame {
	if isLast {
		return connect.Frame{Kind: connect.LastPiece, Size: len(data), Value: data}
	}
	return connect.Frame{Kind: connect.PieceFrame, Size: len(data), Value: data}
}
