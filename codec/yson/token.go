package yson

import (
	"bytes"
	"math"
	"strconv"
)

type tokenKind uint8

const (
	entityToken tokenKind = iota
	boolToken
	intToken
	uintToken
	doubleToken
	stringToken
	listToken // the opening bracket alone
	mapToken  // likewise
)

// A token is a scalar of either form, or the start of a list or map.
type token struct {
	kind    tokenKind
	escaped bool // text has escapes, all valid
	offset  int
	bits    uint64 // of a boolean or number
	text    []byte // of a string; part of the input
}

func (t *token) double() float64 { return math.Float64frombits(t.bits) }

// view returns a string's bytes, which may be part of the input.
func (t *token) view() []byte {
	if t.escaped {
		return t.ownBytes()
	}
	return t.text
}

// ownBytes returns a copy of a string's bytes, which is never nil.
func (t *token) ownBytes() []byte {
	if t.escaped {
		return appendUnescaped(make([]byte, 0, len(t.text)), t.text)
	}
	return bytes.Clone(t.text)
}

func (t *token) ownString() string {
	if t.escaped {
		return viewAsString(t.ownBytes())
	}
	return string(t.text)
}

// describe names the token in a message.
func (t *token) describe() string {
	switch t.kind {
	case entityToken:
		return "#"
	case boolToken:
		return "a boolean"
	case intToken:
		return strconv.FormatInt(int64(t.bits), 10)
	case uintToken:
		return strconv.FormatUint(t.bits, 10) + "u"
	case doubleToken:
		var w writer
		w.double(t.double())
		return string(w.out)
	case stringToken:
		return "a string"
	case listToken:
		return "a list"
	default:
		return "a map"
	}
}
