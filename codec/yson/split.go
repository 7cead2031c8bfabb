package yson

import (
	"encoding/binary"
	"errors"
)

var errLostFraming = errors.New("yson: invalid binary length or varint, so the end of the record cannot be found")

// Split is a [bufio.SplitFunc] that cuts a list fragment, the form of a YSON file, into its items.
// Each item, text, binary or mixed, ends at a semicolon, which the last one may lack. A record is
// a part of data, without that semicolon and the space around it.
//
// Split follows strings and brackets and checks nothing else, so that a bad item becomes one bad
// record for Decode to refuse. So do an empty item and one that the end of the input cuts short.
// An item with an unclosed bracket or quote takes in the items after it. The only error is a binary
// string length or varint that cannot be valid, after which nothing tells where the next item starts.
func Split(data []byte, atEOF bool) (advance int, record []byte, err error) {
	start := 0
	for start < len(data) && isSpace(data[start]) {
		start++
	}
	if start == len(data) {
		return start, nil, nil
	}
	// Space is trimmed by tracking the end, since the last bytes of a binary value may look like it.
	end, depth := start, 0
	for pos := start; pos < len(data); {
		b := data[pos]
		pos++
		switch b {
		case ' ', '\t', '\n', '\v', '\f', '\r':
			continue
		case ';':
			if depth == 0 {
				return pos, data[start:end], nil
			}
		case '[', '{', '<':
			depth++
		case ']', '}', '>':
			depth = max(depth-1, 0)
		case '"', stringMarker, intMarker, uintMarker, doubleMarker:
			length := payloadLength(b, data[pos:])
			if length < 0 {
				return 0, nil, errLostFraming
			}
			pos += length
		}
		end = pos
	}
	if !atEOF {
		return 0, nil, nil
	}
	return len(data), data[start:end], nil
}

// payloadLength says how much of rest belongs to the scalar that began with first:
// all of it if the scalar is cut short, and a negative number if it is invalid.
func payloadLength(first byte, rest []byte) int {
	switch first {
	case '"':
		if length := quotedLength(rest); length >= 0 {
			return length + 1
		}
	case doubleMarker:
		return min(doubleBytes, len(rest))
	case stringMarker:
		if length, width := stringLength(rest); width < 0 {
			return width
		} else if width > 0 && length <= len(rest)-width {
			return width + length
		}
	default:
		if _, width := binary.Uvarint(rest); width != 0 {
			return width
		}
	}
	return len(rest)
}
