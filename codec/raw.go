package codec

import (
	"fmt"
	"unicode/utf8"
)

// Text returns a codec for records that are UTF-8 text. It trims and escapes nothing.
// Invalid UTF-8 is an error in both directions; [Bytes] carries it.
func Text() Codec[string] { return textCodec{} }

type textCodec struct{}

func (textCodec) Name() string { return "text" }

func (textCodec) Encode(dst []byte, v *string) ([]byte, error) {
	if !utf8.ValidString(*v) {
		return dst, notTextError(*v)
	}
	return append(dst, *v...), nil
}

func (textCodec) Decode(data []byte, v *string) error {
	if !utf8.Valid(data) {
		return notTextError(string(data))
	}
	*v = string(data)
	return nil
}

func notTextError(s string) error {
	offset := 0
	for {
		r, size := utf8.DecodeRuneInString(s[offset:])
		if r == utf8.RuneError && size <= 1 {
			return fmt.Errorf("text: invalid UTF-8 at byte %d; use codec.Bytes for other encodings and binary data", offset)
		}
		offset += size
	}
}

// Bytes returns a codec that passes records through unchanged.
// A record has no way to be nil, so a nil slice comes back empty.
func Bytes() Codec[[]byte] { return bytesCodec{} }

type bytesCodec struct{}

func (bytesCodec) Name() string { return "bytes" }

func (bytesCodec) Encode(dst []byte, v *[]byte) ([]byte, error) { return append(dst, *v...), nil }

func (bytesCodec) Decode(data []byte, v *[]byte) error {
	*v = append([]byte{}, data...)
	return nil
}
