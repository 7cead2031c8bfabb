package formats

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"

	"github.com/weirstream/weir/codec/yson"
	"github.com/weirstream/weir/connect"
)

// listFragment is the form of a YSON file, whose items may be text, binary or both.
var listFragment = connect.Framing{
	Name:        "yson",
	Append:      func(payload, value []byte) []byte { return append(append(payload, value...), ";\n"...) },
	NewSplitter: func(limit int) connect.Splitter { return &fragmentSplitter{limit: limit} },
}

type fragmentSplitter struct {
	limit int
	// passing follows an item that is over the limit.
	passing *itemScan
}

func (s *fragmentSplitter) Split(data []byte, atEnd bool) (connect.Frame, error) {
	if s.passing != nil {
		return s.pass(data, atEnd)
	}
	if space := len(data) - len(bytes.TrimLeft(data, " \t\n\v\f\r")); space > 0 {
		return connect.Frame{Kind: connect.FillerFrame, Size: space}, nil
	}
	isFull := len(data) > s.limit
	size, item, err := yson.Split(data[:min(len(data), s.limit+len(";"))], atEnd && !isFull)
	switch {
	case size > 0:
		return connect.Frame{Kind: connect.RecordFrame, Size: size, Value: item}, nil
	case err == nil && isFull:
		s.passing = new(itemScan)
		return s.pass(data, atEnd)
	}
	return connect.Frame{}, err
}

func (s *fragmentSplitter) pass(data []byte, atEnd bool) (connect.Frame, error) {
	size, hasEnded, err := s.passing.advance(data)
	switch {
	case err != nil || size == 0 && !atEnd:
		return connect.Frame{}, err
	case size == 0:
		return connect.Frame{}, errEndlessItem
	case hasEnded:
		s.passing = nil
	}
	return piece(data[:size], hasEnded), nil
}

var (
	errEndlessItem = errors.New("yson: the item is over the size limit and has no end, so it is cut short " +
		"or has an unclosed bracket or quote; mend it, or fetch the file again")
	errBadVarint = errors.New("yson: a binary length or varint is invalid, so the end of the item cannot be found; fetch the file again")
)

// The first bytes of binary scalars.
const (
	stringMarker = 0x01
	intMarker    = 0x02
	doubleMarker = 0x03
	uintMarker   = 0x06
)

// An itemScan finds the end of an item from piece to piece, where [yson.Split] needs all of it at once.
type itemScan struct {
	depth             int
	inQuotes, escaped bool
	// payload is how many bytes of a binary scalar are still to come.
	payload int
}

// advance takes as much of data as it can. It leaves a varint that is not all there.
func (s *itemScan) advance(data []byte) (size int, hasEnded bool, err error) {
	for size < len(data) {
		if s.payload > 0 {
			skipped := min(s.payload, len(data)-size)
			s.payload, size = s.payload-skipped, size+skipped
			continue
		}
		switch b := data[size]; {
		case s.inQuotes:
			s.inQuotes, s.escaped = s.escaped || b != '"', !s.escaped && b == '\\'
		case b == '"':
			s.inQuotes = true
		case b == ';' && s.depth == 0:
			return size + 1, true, nil
		case b == '[' || b == '{' || b == '<':
			s.depth++
		case b == ']' || b == '}' || b == '>':
			s.depth = max(s.depth-1, 0)
		case b == doubleMarker:
			s.payload = 8
		case b == stringMarker || b == intMarker || b == uintMarker:
			n, width := binary.Varint(data[size+1:])
			if width < 0 || b == stringMarker && (n < 0 || n > math.MaxInt32) {
				return 0, false, errBadVarint
			} else if width == 0 {
				return size, false, nil
			}
			if s.payload = width; b == stringMarker {
				s.payload += int(n)
			}
		}
		size++
	}
	return size, false, nil
}
