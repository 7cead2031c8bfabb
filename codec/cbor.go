package codec

import "github.com/fxamacker/cbor/v2"

var cborEnc, _ = cbor.EncOptions{Sort: cbor.SortBytewiseLexical, Time: cbor.TimeRFC3339Nano}.EncMode()

// CBOR returns the default codec for state and shuffles.
func CBOR[T any]() Codec[T] { return cborCodec[T]{} }

type cborCodec[T any] struct{}

func (cborCodec[T]) Encode(dst []byte, v *T) ([]byte, error) {
	b, err := cborEnc.Marshal(v)
	if err != nil {
		return dst, err
	}
	return append(dst, b...), nil
}

func (cborCodec[T]) Decode(data []byte, v *T) error { return cbor.Unmarshal(data, v) }
