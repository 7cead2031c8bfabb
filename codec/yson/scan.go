package yson

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"strconv"
	"unicode/utf8"
)

// scan reads the next token into r.token.
func (r *reader) scan() *fault {
	if !r.skipSpace() {
		return r.cutShort()
	}
	first := r.data[r.pos]
	r.token = token{offset: r.pos}
	r.pos++
	switch first {
	case '#':
		r.token.kind = entityToken
	case '[':
		r.token.kind = listToken
	case '{':
		r.token.kind = mapToken
	case falseMarker:
		r.token.kind = boolToken
	case trueMarker:
		r.token.kind, r.token.bits = boolToken, 1
	case intMarker:
		n, width := binary.Varint(r.data[r.pos:])
		return r.takeVarint(intToken, uint64(n), width)
	case uintMarker:
		n, width := binary.Uvarint(r.data[r.pos:])
		return r.takeVarint(uintToken, n, width)
	case doubleMarker:
		return r.scanBinaryDouble()
	case stringMarker:
		return r.scanBinaryString()
	case '"':
		return r.scanQuoted()
	case '%':
		return r.scanLiteral()
	default:
		return r.scanBare(first)
	}
	return nil
}

func (r *reader) takeVarint(kind tokenKind, bits uint64, width int) *fault {
	switch {
	case width == 0:
		return r.cutShort()
	case width < 0:
		return faultAt(r.token.offset, "varint overflows 64 bits")
	}
	r.token.kind, r.token.bits = kind, bits
	r.pos += width
	return nil
}

func (r *reader) scanBinaryDouble() *fault {
	if len(r.data)-r.pos < doubleBytes {
		return r.cutShort()
	}
	r.token.kind, r.token.bits = doubleToken, binary.LittleEndian.Uint64(r.data[r.pos:])
	r.pos += doubleBytes
	return nil
}

func (r *reader) scanBinaryString() *fault {
	length, width := stringLength(r.data[r.pos:])
	start := r.pos + width
	switch {
	case width < 0:
		return faultAt(r.token.offset, "invalid string length")
	case width == 0 || length > len(r.data)-start:
		return r.cutShort()
	}
	r.pos = start + length
	r.token.kind, r.token.text = stringToken, r.data[start:r.pos]
	return nil
}

func (r *reader) scanQuoted() *fault {
	rest := r.data[r.pos:]
	length := quotedLength(rest)
	if length < 0 {
		return r.cutShort()
	}
	text := rest[:length]
	for checked := 0; ; {
		i := bytes.IndexByte(text[checked:], '\\')
		if i < 0 {
			break
		}
		backslash := checked + i
		var discarded [utf8.UTFMax]byte
		_, width := readEscape(discarded[:0], text[backslash+1:])
		if width == 0 {
			return faultAt(r.pos+backslash, "invalid escape")
		}
		r.token.escaped = true
		checked = backslash + 1 + width
	}
	r.token.kind, r.token.text = stringToken, text
	r.pos += length + 1
	return nil
}

// quotedLength finds the quote that closes a string, in what follows the opening one, or returns -1.
func quotedLength(text []byte) int {
	for from := 0; ; {
		i := bytes.IndexByte(text[from:], '"')
		if i < 0 {
			return -1
		}
		quote, backslashes := from+i, 0
		for backslashes < quote && text[quote-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return quote
		}
		from = quote + 1
	}
}

// word takes the rest of a number or literal, and whatever sticks to it, so that 12ab is not read as 12.
func (r *reader) word() []byte {
	for r.pos < len(r.data) && (continuesIdentifier(r.data[r.pos]) || r.data[r.pos] == '+') {
		r.pos++
	}
	return r.data[r.token.offset:r.pos]
}

func (r *reader) scanLiteral() *fault {
	t := &r.token
	switch word := r.word(); string(word) {
	case "%false":
		t.kind = boolToken
	case "%true":
		t.kind, t.bits = boolToken, 1
	case "%nan":
		t.kind, t.bits = doubleToken, math.Float64bits(math.NaN())
	case "%inf", "%+inf":
		t.kind, t.bits = doubleToken, math.Float64bits(math.Inf(1))
	case "%-inf":
		t.kind, t.bits = doubleToken, math.Float64bits(math.Inf(-1))
	default:
		return faultAt(t.offset, "invalid literal %q", excerpt(word))
	}
	return nil
}

func (r *reader) scanBare(first byte) *fault {
	switch {
	case isDigit(first) || first == '-' || first == '+':
		return r.scanNumber()
	case !startsIdentifier(first):
		r.pos--
		return r.unexpected("a value")
	}
	for r.pos < len(r.data) && continuesIdentifier(r.data[r.pos]) {
		r.pos++
	}
	r.token.kind, r.token.text = stringToken, r.data[r.token.offset:r.pos]
	return nil
}

func (r *reader) scanNumber() *fault {
	word := r.word()
	var err error
	r.token.kind, r.token.bits, err = parseNumber(viewAsString(word))
	switch {
	case err == nil:
		return nil
	case errors.Is(err, strconv.ErrRange):
		return faultAt(r.token.offset, "%s is out of range", excerpt(word))
	}
	return faultAt(r.token.offset, "invalid number %q", excerpt(word))
}

func parseNumber(word string) (kind tokenKind, bits uint64, err error) {
	digits, unsigned := word, word[len(word)-1] == 'u'
	if unsigned {
		digits = word[:len(word)-1]
	}
	isDouble := false
	for i := range len(digits) {
		switch b := digits[i]; {
		case b == '.' || b == 'e' || b == 'E':
			isDouble = true
		case !isDigit(b) && b != '+' && b != '-': // strconv would take hexadecimal, underscores and "inf"
			return 0, 0, strconv.ErrSyntax
		}
	}
	switch {
	case isDouble && !unsigned:
		f, err := strconv.ParseFloat(digits, 64)
		return doubleToken, math.Float64bits(f), err
	case digits[0] == '-' && !unsigned:
		n, err := strconv.ParseInt(digits, 10, 64)
		return intToken, uint64(n), err
	case digits[0] == '+':
		digits = digits[1:]
	}
	bits, err = strconv.ParseUint(digits, 10, 64)
	if unsigned || bits > math.MaxInt64 { // the format's documentation lets a uint64 go without its u
		return uintToken, bits, err
	}
	return intToken, bits, err
}
