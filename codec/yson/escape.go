package yson

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	hexDigits = "0123456789ABCDEF"

	// An escape of one letter stands for the byte at the same index.
	escapeLetters = `"\nrtabfv'?`
	escapedBytes  = "\"\\\n\r\t\a\b\f\v'?"
)

// appendQuoted keeps printable UTF-8 as it is, and escapes all else, so the result is one valid line.
func appendQuoted(dst []byte, s string) []byte {
	dst = append(dst, '"')
	copied := 0
	for i := 0; i < len(s); {
		b := s[i]
		if ' ' <= b && b <= '~' && b != '"' && b != '\\' {
			i++
			continue
		}
		if r, width := utf8.DecodeRuneInString(s[i:]); width > 1 && strconv.IsPrint(r) {
			i += width
			continue
		}
		dst = append(dst, s[copied:i]...)
		i++
		copied = i
		dst = appendEscape(dst, b, i < len(s) && digitValue(s[i]) < 16)
	}
	return append(append(dst, s[copied:]...), '"')
}

func appendEscape(dst []byte, b byte, beforeHexDigit bool) []byte {
	switch b {
	case '"', '\\', '\n', '\r', '\t':
		return append(dst, '\\', escapeLetters[strings.IndexByte(escapedBytes, b)])
	}
	if beforeHexDigit { // in C, \x would take that digit too
		return append(dst, '\\', '0'+b>>6, '0'+b>>3&7, '0'+b&7)
	}
	return append(dst, '\\', 'x', hexDigits[b>>4], hexDigits[b&15])
}

// appendUnescaped needs text whose escapes have all passed readEscape.
func appendUnescaped(dst, text []byte) []byte {
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 {
			return append(dst, text...)
		}
		var width int
		dst, width = readEscape(append(dst, text[:i]...), text[i+1:])
		text = text[i+1+width:]
	}
}

// readEscape appends what the escape after a backslash stands for. Its width is 0 if it is invalid.
// YTsaurus drops the backslash of an unknown escape, which would turn "C:\data" into "C:data" unseen.
func readEscape(dst, text []byte) (_ []byte, width int) {
	if len(text) == 0 {
		return dst, 0
	}
	if i := strings.IndexByte(escapeLetters, text[0]); i >= 0 {
		return append(dst, escapedBytes[i]), 1
	}
	switch text[0] {
	case 'x':
		if n, digits := readDigits(text[1:], 16, 2); digits > 0 {
			return append(dst, byte(n)), 1 + digits
		}
	case 'u', 'U':
		want := 4
		if text[0] == 'U' {
			want = 8
		}
		if n, digits := readDigits(text[1:], 16, want); digits == want && utf8.ValidRune(rune(n)) {
			return utf8.AppendRune(dst, rune(n)), 1 + digits
		}
	default:
		if n, digits := readDigits(text, 8, 3); digits > 0 && n <= 0xFF {
			return append(dst, byte(n)), digits
		}
	}
	return dst, 0
}

func readDigits(text []byte, base uint32, maxDigits int) (n uint32, digits int) {
	for digits < min(maxDigits, len(text)) && digitValue(text[digits]) < base {
		n = n*base + digitValue(text[digits])
		digits++
	}
	return n, digits
}

// digitValue is 16 for what is not a hexadecimal digit.
func digitValue(b byte) uint32 {
	switch {
	case isDigit(b):
		return uint32(b - '0')
	case 'a' <= b && b <= 'f':
		return uint32(b-'a') + 10
	case 'A' <= b && b <= 'F':
		return uint32(b-'A') + 10
	}
	return 16
}
