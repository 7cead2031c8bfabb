package yson

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"
	"unsafe"
)

// A writer appends scalars in one of the two forms.
type writer struct {
	out    []byte
	binary bool
}

func (w *writer) symbol(b byte) { w.out = append(w.out, b) }

func (w *writer) bool(b bool) {
	switch {
	case !w.binary:
		w.out = strconv.AppendBool(append(w.out, '%'), b)
	case b:
		w.symbol(trueMarker)
	default:
		w.symbol(falseMarker)
	}
}

func (w *writer) int(n int64) {
	if w.binary {
		w.out = binary.AppendVarint(append(w.out, intMarker), n)
	} else {
		w.out = strconv.AppendInt(w.out, n, 10)
	}
}

func (w *writer) uint(n uint64) {
	if w.binary {
		w.out = binary.AppendUvarint(append(w.out, uintMarker), n)
	} else {
		w.out = append(strconv.AppendUint(w.out, n, 10), 'u')
	}
}

func (w *writer) double(f float64) {
	switch {
	case w.binary:
		w.out = binary.LittleEndian.AppendUint64(append(w.out, doubleMarker), math.Float64bits(f))
	case math.IsNaN(f):
		w.out = append(w.out, "%nan"...)
	case math.IsInf(f, 1):
		w.out = append(w.out, "%inf"...)
	case math.IsInf(f, -1):
		w.out = append(w.out, "%-inf"...)
	default:
		w.out = appendFinite(w.out, f)
	}
}

// appendFinite writes the fewest digits that give f back, and never what would be read as an integer.
func appendFinite(dst []byte, f float64) []byte {
	if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, 'f', -1, 64)
	if bytes.IndexByte(dst[start:], '.') < 0 {
		dst = append(dst, ".0"...)
	}
	return dst
}

func (w *writer) string(s string) *fault {
	switch {
	case !w.binary:
		w.out = appendQuoted(w.out, s)
	case len(s) > maxStringBytes:
		return faultAt(noOffset, "a string of %d bytes is too long", len(s))
	default:
		w.out = append(binary.AppendVarint(append(w.out, stringMarker), int64(len(s))), s...)
	}
	return nil
}

func (w *writer) bytes(b []byte) *fault { return w.string(viewAsString(b)) }

// quoteFrom turns the bare bytes at the end of the output into a string, which spares
// a marshaler's text a buffer of its own.
func (w *writer) quoteFrom(start int) *fault {
	end := len(w.out)
	if err := w.bytes(w.out[start:end]); err != nil {
		return err
	}
	w.out = append(w.out[:start], w.out[end:]...)
	return nil
}

// viewAsString makes no copy, so b must not change while the string is in use.
func viewAsString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
