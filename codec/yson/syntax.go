package yson

import (
	"encoding/binary"
	"math"
)

// The bytes that start a scalar in binary YSON. Brackets, separators and # are the same in both forms.
const (
	stringMarker = 0x01 // then the length as a zigzag varint, then the bytes
	intMarker    = 0x02 // then a zigzag varint
	doubleMarker = 0x03 // then doubleBytes, little-endian
	falseMarker  = 0x04
	trueMarker   = 0x05
	uintMarker   = 0x06 // then a varint
)

const (
	doubleBytes    = 8
	maxStringBytes = math.MaxInt32 // the length of a binary string is a signed 32-bit number
)

func isSpace(b byte) bool  { return b == ' ' || '\t' <= b && b <= '\r' }
func isDigit(b byte) bool  { return '0' <= b && b <= '9' }
func isLetter(b byte) bool { return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' }

func startsIdentifier(b byte) bool { return isLetter(b) || b == '_' }

// continuesIdentifier allows %, as YTsaurus's parser does, though its documentation does not.
func continuesIdentifier(b byte) bool {
	return startsIdentifier(b) || isDigit(b) || b == '.' || b == '-' || b == '%'
}

// stringLength reads the length that follows a stringMarker, and how many bytes that took.
// The width is 0 if data ends first, and negative if no string can have that length.
func stringLength(data []byte) (length, width int) {
	n, width := binary.Varint(data)
	if n < 0 || n > maxStringBytes {
		return 0, -1
	}
	return int(n), width
}
