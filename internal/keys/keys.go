// Package keys gives keys their canonical encoding, which never changes.
//
// An integer of any width is eight big-endian bytes, with the sign bit flipped if it is signed.
// A boolean is one byte, and a byte array is its bytes. A string has 0xFF put after each zero
// byte, and ends in 0x00 0x01. A struct is its fields in order. So encodings sort as their keys
// do, and none is a prefix of another.
package keys

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unsafe"
)

// MaxBytes is the size of the largest encoded key.
const MaxBytes = 64 << 10

type kind uint8

const (
	signed kind = iota
	unsigned
	boolean
	text
	byteArray
)

type field struct {
	kind         kind
	offset, size uintptr
}

// A Layout describes the encoding of one key type.
type Layout struct {
	fields []field
	shape  string
	typ    reflect.Type
}

// A Codec encodes and decodes keys of type K.
type Codec[K any] struct{ *Layout }

// For returns the codec of K, or says why K cannot be a key.
func For[K any]() (Codec[K], error) {
	layout := &Layout{typ: reflect.TypeFor[K]()}
	shape, err := layout.add(layout.typ, 0)
	if err != nil {
		return Codec[K]{layout}, fmt.Errorf(
			"%v cannot be a key, because %w: use strings, integers, booleans, byte arrays and structs of them", layout.typ, err)
	}
	layout.shape = shape
	return Codec[K]{layout}, nil
}

func (l *Layout) add(t reflect.Type, offset uintptr) (shape string, err error) {
	leaf := func(k kind, shape string) (string, error) {
		l.fields = append(l.fields, field{k, offset, t.Size()})
		return shape, nil
	}
	switch t.Kind() {
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return leaf(signed, "int"+strconv.Itoa(t.Bits()))
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return leaf(unsigned, "uint"+strconv.Itoa(t.Bits()))
	case reflect.Bool:
		return leaf(boolean, "bool")
	case reflect.String:
		return leaf(text, "string")
	case reflect.Array:
		if t.Elem().Kind() == reflect.Uint8 {
			return leaf(byteArray, fmt.Sprintf("[%d]byte", t.Len()))
		}
	case reflect.Struct:
		var parts []string
		for f := range t.Fields() {
			if f.Name == "_" {
				continue
			}
			part, err := l.add(f.Type, offset+f.Offset)
			if err != nil {
				return "", err
			}
			// Fields are encoded by place, so their names are what shows that two were swapped.
			parts = append(parts, f.Name+" "+part)
		}
		return "{" + strings.Join(parts, "; ") + "}", nil
	}
	return "", fmt.Errorf("%v has no canonical encoding", t)
}

// Shape describes the encoding. Keys of two types mean the same if their shapes are equal.
func (l *Layout) Shape() string { return l.shape }

// Append appends the encoding of *key to dst.
func (c Codec[K]) Append(dst []byte, key *K) []byte { return c.append(dst, unsafe.Pointer(key)) }

// Decode reads the encoding at the start of src into *key, and returns what follows it.
// src must hold a whole encoding.
func (c Codec[K]) Decode(src []byte, key *K) (rest []byte) { return c.decode(src, unsafe.Pointer(key)) }

// Value decodes the key at the start of src.
func (l *Layout) Value(src []byte) any {
	key := reflect.New(l.typ)
	l.decode(src, key.UnsafePointer())
	return key.Elem().Interface()
}

// Len returns the length of the encoding at the start of src.
func (l *Layout) Len(src []byte) int {
	n := 0
	for _, f := range l.fields {
		n += f.encodedLen(src[n:])
	}
	return n
}

var (
	stringEnd   = []byte{0, 1}
	escapedZero = []byte{0, 0xFF}
)

func (f field) encodedLen(src []byte) int {
	switch f.kind {
	case text:
		return bytes.Index(src, stringEnd) + len(stringEnd)
	case signed, unsigned:
		return 8
	default:
		return int(f.size)
	}
}

func (l *Layout) append(dst []byte, key unsafe.Pointer) []byte {
	for _, f := range l.fields {
		p := unsafe.Add(key, f.offset)
		switch f.kind {
		case text:
			s := *(*string)(p)
			if strings.IndexByte(s, 0) >= 0 {
				s = strings.ReplaceAll(s, "\x00", string(escapedZero))
			}
			dst = append(append(dst, s...), 0, 1)
		case signed:
			unused := 64 - 8*f.size
			dst = binary.BigEndian.AppendUint64(dst, uint64(int64(load(p, f.size)<<unused)>>unused)^1<<63)
		case unsigned:
			dst = binary.BigEndian.AppendUint64(dst, load(p, f.size))
		default:
			dst = append(dst, unsafe.Slice((*byte)(p), f.size)...)
		}
	}
	return dst
}

func (l *Layout) decode(src []byte, key unsafe.Pointer) []byte {
	for _, f := range l.fields {
		p, n := unsafe.Add(key, f.offset), f.encodedLen(src)
		switch f.kind {
		case text:
			s := string(src[:n-len(stringEnd)])
			if bytes.IndexByte(src, 0) < len(s) {
				s = strings.ReplaceAll(s, string(escapedZero), "\x00")
			}
			*(*string)(p) = s
		case signed:
			put(p, f.size, binary.BigEndian.Uint64(src)^1<<63)
		case unsigned:
			put(p, f.size, binary.BigEndian.Uint64(src))
		default:
			copy(unsafe.Slice((*byte)(p), f.size), src)
		}
		src = src[n:]
	}
	return src
}

func load(p unsafe.Pointer, size uintptr) uint64 {
	switch size {
	case 8:
		return *(*uint64)(p)
	case 4:
		return uint64(*(*uint32)(p))
	case 2:
		return uint64(*(*uint16)(p))
	default:
		return uint64(*(*uint8)(p))
	}
}

func put(p unsafe.Pointer, size uintptr, n uint64) {
	switch size {
	case 8:
		*(*uint64)(p) = n
	case 4:
		*(*uint32)(p) = uint32(n)
	case 2:
		*(*uint16)(p) = uint16(n)
	default:
		*(*uint8)(p) = uint8(n)
	}
}
