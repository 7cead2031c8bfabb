// Package pack has the pieces that the runtimes' binary formats are made of.
package pack

import (
	"encoding/binary"
	"errors"

	"github.com/weirstream/weir/connect"
)

// AppendBytes appends a varint, which is 0 for nil and else the length plus 1, and then the bytes.
func AppendBytes(dst, data []byte) []byte {
	if data == nil {
		return append(dst, 0)
	}
	return append(binary.AppendUvarint(dst, uint64(len(data))+1), data...)
}

// AppendString appends what [Reader.Bytes] reads.
func AppendString(dst []byte, text string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))+1), text...)
}

// AppendHeaders appends their number, and then each one's key and value.
func AppendHeaders(dst []byte, headers []connect.Header) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(headers)))
	for _, h := range headers {
		dst = AppendBytes(AppendString(dst, h.Key), h.Value)
	}
	return dst
}

// ErrDamaged says that some bytes are not what was appended.
var ErrDamaged = errors.New("the bytes are damaged")

// A Reader takes values from the front of some bytes. After an error it gives zeros.
type Reader struct {
	Rest []byte
	Err  error
}

func (r *Reader) fail() { r.Rest, r.Err = nil, ErrDamaged }

// Uvarint reads what [binary.AppendUvarint] appends.
func (r *Reader) Uvarint() uint64 {
	value, n := binary.Uvarint(r.Rest)
	if n <= 0 {
		r.fail()
		return 0
	}
	r.Rest = r.Rest[n:]
	return value
}

// Varint reads what [binary.AppendVarint] appends.
func (r *Reader) Varint() int64 {
	zigzag := r.Uvarint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// Uint64 reads eight bytes, big-endian.
func (r *Reader) Uint64() uint64 {
	if word := r.take(8); word != nil {
		return binary.BigEndian.Uint64(word)
	}
	return 0
}

// Bytes returns a part of the reader's own.
func (r *Reader) Bytes() []byte {
	if size := r.Uvarint(); size > 0 {
		return r.take(size - 1)
	}
	return nil
}

func (r *Reader) take(n uint64) (taken []byte) {
	if n > uint64(len(r.Rest)) {
		r.fail()
		return nil
	}
	taken, r.Rest = r.Rest[:n:n], r.Rest[n:]
	return taken
}

// Headers returns headers whose values are parts of the reader's bytes.
func (r *Reader) Headers() (headers []connect.Header) {
	for n := r.Uvarint(); n > 0 && r.Err == nil; n-- {
		headers = append(headers, connect.Header{Key: string(r.Bytes()), Value: r.Bytes()})
	}
	return headers
}
